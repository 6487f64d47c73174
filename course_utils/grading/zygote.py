"""The process that imports Airflow once and forks a fresh kernel for each submission.

It never sees a test or a submission: those go straight to the forked kernels.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import tempfile
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from course_utils import forked
from course_utils.grading.channel import Channel
from course_utils.grading.confinement import SCRATCH, Jail, limit_resources
from course_utils.grading.limits import SUBMISSION_BYTES, Limits
from course_utils.home import use_course_home

if TYPE_CHECKING:
    from course_utils.grading.kernel import StudentKernel

_WARM_UP = """
import course_utils, course_utils.checks.observer
from airflow.sdk import DAG
from airflow.providers.standard.operators.python import PythonOperator
with DAG("warm_up", schedule="@daily") as dag:
    PythonOperator(task_id="task", python_callable=print)
course_utils.show_graph(dag), course_utils.show_defaults(dag)
1 / 0
"""


def main(control: socket.socket, handover: socket.socket, confined: bool) -> None:
    """Orders come over `control`; the sockets of new kernels come over `handover`."""
    orders = Channel(control, longest=SUBMISSION_BYTES)
    try:
        jail = Jail(control) if confined else None
        if jail:
            _prove(jail)
    except Exception as error:
        orders.send("cannot confine", f"{type(error).__name__}: {error}")
        return
    _settle_in(SCRATCH if jail else Path.cwd())
    kernel = _start_kernel()
    children: list[int] = []
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            match orders.receive():
                case "prepare", private, modules, runs:
                    for path in private if jail else ():
                        jail.hide(Path(path))  # type: ignore[union-attr]
                    _preload(modules, runs)
                    orders.send("ready", None)
                case "fork", limits:
                    children = [pid for pid in children if not os.waitpid(pid, os.WNOHANG)[0]]
                    [descriptor] = socket.recv_fds(handover, 1, 1)[1]
                    if not (pid := jail.fork() if jail else forked.fork()):
                        control.close()
                        handover.close()
                        _be_a_kernel(kernel, socket.socket(fileno=descriptor), jail, Limits(*limits))
                    os.close(descriptor)
                    children.append(pid)
    for pid in children:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def _prove(jail: Jail) -> None:
    """Find out now, and not with each submission, whether the system allows the last step."""
    reader, writer = os.pipe()
    if not (pid := jail.fork()):
        try:
            jail.lock_in(Limits())
        except Exception as error:
            os.write(writer, str(error).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as complaints:
        complaint = complaints.read()
    os.waitpid(pid, 0)
    if complaint:
        raise OSError(complaint)


def _settle_in(scratch: Path) -> None:
    for name in ("work", "home/airflow", "tmp"):
        (scratch / name).mkdir(parents=True, exist_ok=True)
    os.chdir(scratch / "work")
    os.environ.update(HOME=f"{scratch}/home", TMPDIR=f"{scratch}/tmp", COURSE_AIRFLOW_HOME=f"{scratch}/home/airflow")
    tempfile.tempdir = None
    use_course_home()


def _start_kernel() -> StudentKernel:
    from course_utils.grading.kernel import StudentKernel
    from course_utils.notebook import hooks, journal
    from course_utils.widgets import view

    gc.disable()  # nothing that is imported is garbage
    kernel = StudentKernel()
    view.live_widgets = False
    hooks.install(kernel.shell)
    kernel.shell.run_cell(_WARM_UP)
    kernel.shell.reset(aggressive=False)
    journal.forget()
    return kernel


def _preload(modules: list[str], runs: bool) -> None:
    from course_utils import pages
    from course_utils.notebook import journal

    for name in modules:
        with contextlib.suppress(Exception):  # the student's own import will say what is wrong
            importlib.import_module(name)
    pages.precompile("course_utils.widgets")
    if runs:
        from course_utils.dags import run

        run.rehearse(Path(tempfile.gettempdir()))
    journal.forget()
    gc.freeze()


def _be_a_kernel(kernel: StudentKernel, connection: socket.socket, jail: Jail | None, limits: Limits) -> NoReturn:
    try:
        os.setsid()
        connection.sendall(os.getpid().to_bytes(8))
        channel = Channel(connection, longest=2 * SUBMISSION_BYTES)
        if jail:
            jail.lock_in(limits)
        limit_resources(limits)
        _settle_in(SCRATCH if jail else Path(tempfile.mkdtemp()))
        files: dict[str, Any] = channel.receive()[0]
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
        os.dup2(0, 2)  # both are /dev/null from here on: the parent's log is not the student's to fill
        gc.enable()
        kernel.serve(channel)
    finally:
        os._exit(0)


if __name__ == "__main__":
    # sys.stderr will be the kernel's, and the grader reads the real one.
    sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.__stderr__)
    main(socket.socket(fileno=int(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])), sys.argv[3] == "confined")
    os._exit(0)
