"""`course airflow`: real Airflow on loopback, for as long as the command runs."""

import contextlib
import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import psutil

from course_utils.errors import CourseError
from course_utils.home import airflow_home, bypass_proxy_for_loopback

USER = "student"
START_SECONDS = 180
# `airflow standalone` would also start log servers, which listen on every interface.
_SERVICES = {"api-server": (), "scheduler": ("--skip-serve-logs",), "dag-processor": ()}
_PARTS = {"metadatabase": "database", "scheduler": "scheduler", "dag_processor": "DAG processor"}


def serve(workbook: Path, port: int | None, say: Callable[[str], None]) -> None:
    if not workbook.is_dir():
        raise CourseError(f"There is no workbook at {workbook}. Run this in yours, or name it: course airflow DIR")
    (dags := workbook / "dags").mkdir(exist_ok=True)
    home = airflow_home()
    (home / "logs").mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    running: dict[str, subprocess.Popen[bytes]] = {}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with open(home / "services.lock", "a+") as lock, contextlib.suppress(KeyboardInterrupt):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise CourseError(
                f"The course's Airflow is already running, at {lock.read()}. Stop that one first."
            ) from None
        address = f"http://127.0.0.1:{(port := _free_port(port))}"
        lock.truncate(0)
        print(address, end="", file=lock, flush=True)
        password = _password(home / "passwords.json")
        bypass_proxy_for_loopback()
        environment = _environment(home, dags, port, address)

        def start(name: str, *arguments: str) -> subprocess.Popen[bytes]:
            with _log_of(name).open("wb") as log:
                command = [sys.executable, "-P", "-m", "airflow", name, *arguments]
                running[name] = subprocess.Popen(
                    command,
                    cwd=home,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            return running[name]

        try:
            say("Preparing the database ...")
            if start("db", "migrate").wait():
                raise _stopped("db")
            del running["db"]
            say("Starting the API server, the scheduler and the DAG processor ...")
            for name, arguments in _SERVICES.items():
                start(name, *arguments)
            _wait_until_healthy(address, running, say)
            say(f"\nAirflow is ready: {address}\n  user:     {USER}\n  password: {password}\n")
            empty = "" if any(dags.glob("*.py")) else " It is empty: save a DAG there with save_dag(...)."
            say(f"It reads {dags}.{empty}\nPress Ctrl-C to stop.")
            while True:
                _require_alive(running)
                time.sleep(0.5)
        finally:
            _stop(list(running.values()))
    with contextlib.suppress(OSError):  # the terminal may be gone
        say("Airflow has stopped.")


def _free_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted or 0))
        except (OSError, OverflowError) as error:
            raise CourseError(f"Port {wanted} cannot be used ({error}). Leave --port out to get a free one.") from None
        return int(probe.getsockname()[1])


def _password(path: Path) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError):
        return str(json.loads(path.read_bytes())[USER])
    path.write_text(json.dumps({USER: (password := secrets.token_urlsafe(9))}))
    return password


def _environment(home: Path, dags: Path, port: int, address: str) -> dict[str, str]:
    settings = {
        "CORE__DAGS_FOLDER": dags,
        "CORE__LOAD_EXAMPLES": False,
        "CORE__PARALLELISM": 2,
        "CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": False,
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / "passwords.json",
        "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
        "API__HOST": "127.0.0.1",
        "API__PORT": port,
        "API__BASE_URL": address,
        "API__ENABLE_SWAGGER_UI": False,  # it loads from a CDN
        "API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
        "SCHEDULER__ENABLE_HEALTH_CHECK": False,
        "DAG_PROCESSOR__REFRESH_INTERVAL": 10,
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 15,
    }
    # Settings meant for another Airflow could open other ports, or another database.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW__")}
    return kept | {f"AIRFLOW__{name}": str(value) for name, value in settings.items()}


def _log_of(name: str) -> Path:
    return airflow_home() / "logs" / f"{name}.log"


def _stopped(name: str) -> CourseError:
    lines = _log_of(name).read_text(errors="replace").strip().splitlines()
    causes = [line for line in lines if "Error" in line or "Exception" in line] or lines or ["It gave no reason."]
    return CourseError(f"`airflow {name}` stopped: {causes[-1].strip()[:500]}\nIts log is {_log_of(name)}")


def _require_alive(running: dict[str, subprocess.Popen[bytes]]) -> None:
    for name, process in running.items():
        if process.poll() is not None:
            raise _stopped(name)


def _wait_until_healthy(address: str, running: dict[str, subprocess.Popen[bytes]], say: Callable[[str], None]) -> None:
    waiting = dict(_PARTS)
    deadline = time.monotonic() + START_SECONDS
    while waiting:
        _require_alive(running)
        if time.monotonic() > deadline:
            logs = airflow_home() / "logs"
            raise CourseError(
                f"After {START_SECONDS} s, these are not healthy: {', '.join(waiting.values())}. See {logs}."
            )
        with (
            contextlib.suppress(OSError, ValueError),
            urllib.request.urlopen(f"{address}/api/v2/monitor/health", timeout=5) as reply,
        ):
            for part, health in json.load(reply).items():
                if part in waiting and health["status"] == "healthy":
                    say(f"  ✓ {waiting.pop(part)}")
        time.sleep(0.3)


def _stop(services: list[subprocess.Popen[bytes]]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # a second Ctrl-C must not cut this short
        signal.signal(stop, signal.SIG_IGN)
    family: list[psutil.Process] = []
    for service in services:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(service.pid)
            family += [process, *process.children(recursive=True)]
        service.terminate()
    for survivor in psutil.wait_procs(family, timeout=8)[1]:
        with contextlib.suppress(psutil.Error):
            survivor.kill()
    for service in services:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(service.pid, signal.SIGKILL)
    psutil.wait_procs(family, timeout=3)
