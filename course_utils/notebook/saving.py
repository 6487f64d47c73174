"""Saves a notebook's DAG as a file, and proves that the file builds the same DAG."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from course_utils.code_reading import global_names
from course_utils.dags import engine
from course_utils.dags.snapshot import require_dag, snapshot
from course_utils.errors import CourseError
from course_utils.home import dags_folder
from course_utils.model import plain
from course_utils.model.dag import Function, Snapshot
from course_utils.model.observed import Folder
from course_utils.notebook import journal, slicing
from course_utils.ruff_tool import ruff

LOAD_SECONDS = 120
_LOADER = """
import pathlib, sys
from course_utils.dags.loading import read_folder
from course_utils.model.plain import dumps
pathlib.Path(sys.argv[2]).write_bytes(dumps(read_folder(pathlib.Path(sys.argv[1]))))
"""


def save_dag(dag: Any, path: str | os.PathLike[str] | None, *, overwrite: bool) -> Path:
    dag = require_dag(dag)
    if not (cells := journal.active()):
        raise CourseError("save_dag works in a notebook, where it gathers the cells that built the DAG.")
    target = Path(path) if path else dags_folder()
    if target.suffix != ".py":
        target /= f"{dag.dag_id}.py"
    if target.exists() and not overwrite and not _is_untouched(target):
        raise CourseError(
            f"{target} holds work that save_dag did not write. Choose another path, or pass overwrite=True."
        )
    draft = slicing.source_of(dag, cells)
    if "get_ipython" in global_names(draft)[1]:
        raise CourseError("The DAG's code uses a notebook command (% or !), which a DAG file cannot run.")
    text = ruff("format", text=ruff("check", "--select", "I,F401,F811", "--fix-only", text=draft))
    target.parent.mkdir(parents=True, exist_ok=True)
    _prove(text, snapshot(dag), target)
    target.write_text(_heading(text) + text, encoding="utf-8")
    engine.install_home_database()
    return target


def _heading(text: str) -> str:
    return f"# An Airflow DAG, saved from a notebook (checksum {hashlib.sha256(text.encode()).hexdigest()[:8]}).\n"


def _is_untouched(path: Path) -> bool:
    heading, _, text = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    return heading + "\n" == _heading(text)


def _prove(text: str, original: Snapshot, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        draft, report = Path(folder, target.name), Path(folder, "report")
        draft.write_text(_heading(text) + text, encoding="utf-8")
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(target.parent), os.getenv("PYTHONPATH", "")])}
        try:
            subprocess.run(
                [sys.executable, "-c", _LOADER, draft, report],
                capture_output=True,
                timeout=LOAD_SECONDS,
                env=environment,
            )
            loaded: Folder = plain.loads(report.read_bytes())
        except subprocess.TimeoutExpired, FileNotFoundError:
            raise CourseError("Nothing was saved: loading the file hung or ended the process.") from None
    if loaded.import_errors:
        cause = next(iter(loaded.import_errors.values())).strip().splitlines()[-1]
        raise CourseError(f"Nothing was saved, because Airflow could not load the file: {cause}")
    if original.dag_id not in loaded.dags:
        raise CourseError(f"Nothing was saved: Airflow would not find {original.dag_id}. Keep it in a global variable.")
    ours, theirs = _essentials(original), _essentials(loaded.dags[original.dag_id])
    if different := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise CourseError(
            f"Nothing was saved: in a fresh process, the same code gives another {different[0]}. Avoid values that "
            "change, such as now(); or restart the kernel and run the cells from the top."
        )


def _essentials(dag: Snapshot) -> dict[str, object]:
    found: dict[str, object] = {
        name: getattr(dag, name) for name in ("schedule", "start_date", "end_date", "catchup", "params")
    }
    for task_id, task in dag.tasks.items():
        found[f"set of tasks before {task_id}"] = task.upstream
        for name, argument in task.given.items():
            value = argument.value
            found[f"{name} for {task_id}"] = value.name if isinstance(value, Function) else repr(value)
    return found
