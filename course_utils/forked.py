"""Do work in a forked copy of this process, so that nothing it does can harm the original."""

import asyncio
import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NoReturn

import psutil

from course_utils.errors import CourseError
from course_utils.model import plain

type Send = Callable[[object], None]


class ChildEndedError(CourseError):
    """The forked copy stopped before its work was done."""


class ChildTimeoutError(ChildEndedError):
    """The forked copy was stopped at its time limit."""


def fork() -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # a kernel always has threads
        return os.fork()


def stream(work: Callable[[Send], None], *, seconds: float, output: Path | None = None) -> Generator[Any]:
    """Yield the plain data that `work` sends. Its printing goes to `output`, and its processes end with it."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    parent = os.getpid()
    pid = fork()
    if not pid:
        reader.close()
        _be_the_child(work, lambda message: writer.send_bytes(plain.dumps(message)), output, parent)
    writer.close()
    deadline = time.monotonic() + seconds
    status = None
    try:
        while time.monotonic() < deadline:
            if reader.poll(0.05):
                with contextlib.suppress(EOFError):
                    kind, content = plain.loads(reader.recv_bytes())
                    if kind == "done":
                        return
                    if kind == "error":
                        raise CourseError(content)
                    yield content
                    continue
            # A grandchild may hold the pipe open, so its closing is not the sign to wait for.
            ended, code = os.waitpid(pid, os.WNOHANG)
            if ended:
                status = os.waitstatus_to_exitcode(code)
                raise ChildEndedError(f"ended its process ({describe_exit(status)})")
        raise ChildTimeoutError(f"was still running after {seconds:g} seconds")
    finally:
        reader.close()
        _end_tree(pid, reaped=status is not None)


def call[T](work: Callable[[], T], *, seconds: float) -> T:
    """The plain data that `work` returns in a forked copy."""
    [result] = stream(lambda send: send(work()), seconds=seconds)
    return result  # type: ignore[no-any-return]


def describe_exit(status: int) -> str:
    return f"killed by {signal.Signals(-status).name}" if status < 0 else f"exit code {status}"


def _be_the_child(work: Callable[[Send], None], send: Send, output: Path | None, parent: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        gc.freeze()  # a collection would copy every page of the parent
        gc.set_threshold(50_000)
        asyncio._set_running_loop(None)  # the kernel's loop did not come along
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _redirect_streams(output)
        _end_with(parent)
        work(lambda message: send(("message", message)))
        send(("done", None))
    except CourseError as error:
        send(("error", str(error)))
    except SystemExit as request:
        os._exit(request.code if isinstance(request.code, int) else 1)
    except BaseException as error:
        traceback.print_exc()
        send(("error", f"{type(error).__name__}: {error}"))
    finally:
        os._exit(0)


def _end_with(parent: int) -> None:
    """Restarting a kernel must not leave its hung task running."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _redirect_streams(output: Path | None) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    target = os.open(output or os.devnull, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(target, 1)
    os.dup2(target, 2)
    fresh = open(target, "w", buffering=1, encoding="utf-8", errors="replace")  # noqa: SIM115
    # Loggers hold on to the kernel's stream objects, whose thread did not come along.
    for stale in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            vars(stale).update(write=fresh.write, flush=fresh.flush)
    sys.stdout = sys.stderr = fresh


def _end_tree(pid: int, *, reaped: bool) -> None:
    # BashOperator starts a session of its own, which killing the group would miss.
    with contextlib.suppress(psutil.Error):
        for process in [] if reaped else psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    if not reaped:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
