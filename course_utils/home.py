"""Where the course keeps things, so that a student's ~/airflow is left alone."""

import os
import sys
from pathlib import Path

import platformdirs

START_PAGE = "start_here.ipynb"


def airflow_home() -> Path:
    chosen = os.environ.get("COURSE_AIRFLOW_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("airflow-workbook")


def enclosing_workbook() -> Path | None:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.exists(folder / START_PAGE)), None)


def dags_folder() -> Path:
    """Where DAG files are saved, and where Airflow's commands look for them."""
    return (enclosing_workbook() or Path.cwd()) / "dags"


def use_course_home() -> None:
    """Point this process and its children at the course's home. Airflow reads this once, on import."""
    os.environ["AIRFLOW_HOME"] = str(airflow_home())
    os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = str(dags_folder())
    os.environ.setdefault("AIRFLOW__CORE__LOAD_EXAMPLES", "False")
    # The IOMETE plugin's own old import would otherwise open the output of every `airflow` command.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:::iomete_airflow_plugin.hook")
    # Each would lead Airflow's commands back to the database of another installation.
    for name in ("AIRFLOW_CONFIG", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC"):
        os.environ.pop(name, None)
    # `!airflow` in a cell must find this environment's command, activated or not.
    commands, path = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)
    if not path.startswith(commands + os.pathsep):
        os.environ["PATH"] = commands + os.pathsep + path


def bypass_proxy_for_loopback() -> None:
    """Where a proxy is set, HTTP clients would send it even what is meant for this machine."""
    import urllib.request

    direct = urllib.request.getproxies_environment().get("no", "").split(",")
    os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, [*direct, "127.0.0.1"])))
