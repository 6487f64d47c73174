"""The grader's side of its kernels: start, ask, watch and end."""

import contextlib
import dataclasses
import os
import signal
import site
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import psutil

from course_utils.errors import CourseError
from course_utils.grading.channel import Channel
from course_utils.grading.limits import MB, MESSAGE_BYTES, Limits

_GRACE_SECONDS = 1.5
_WATCH_EVERY = 0.25


class CannotConfineError(CourseError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"This system cannot confine students' code ({self.cause}). That needs Linux 5.13 or later with Landlock "
            "and unprivileged user namespaces; `course doctor` says more. To grade all the same, with each submission "
            "free to do whatever you can, pass --unconfined (to nbgrader: --CourseGrader.unconfined=True)."
        )


class KernelLostError(Exception):
    """The kernel is gone. The message completes "The cell ..."."""


class KernelInterruptedError(Exception):
    """The kernel ran out of time, and took the interrupt."""


class KernelFactory:
    """Starts the parent process at once, so that Airflow is imported while the caller does other things."""

    def __init__(self, *, confined: bool) -> None:
        self.confined = confined
        self._lock = threading.Lock()
        self._prepared: set[object] = set()
        self._folder = tempfile.TemporaryDirectory(prefix="course-grader-", ignore_cleanup_errors=True)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        (control, their_control), (self._handover, their_handover) = socket.socketpair(), socket.socketpair()
        self._orders = Channel(control, longest=MB)
        with their_control, their_handover, open(os.devnull, "r+b") as nothing:
            descriptors = [their_control.fileno(), their_handover.fileno()]
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "course_utils.grading.zygote",
                    *map(str, descriptors),
                    "confined" * confined,
                ],
                pass_fds=descriptors,
                cwd=self._folder.name,
                # Nothing of the instructor's environment goes along.
                env={
                    "PATH": f"/usr/local/bin{os.pathsep}{os.defpath}",
                    "LANG": "C.UTF-8",
                    "PYTHONUSERBASE": site.getuserbase(),
                    "NBGRADER_EXECUTION": "autograde",
                    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
                },
                stdin=nothing,
                stdout=nothing,
                stderr=self._log,
                start_new_session=True,
            )

    def prepare(self, private: Iterable[Path] = (), modules: Iterable[str] = (), *, runs: bool = False) -> None:
        """Hide these paths, import these modules, and get ready to run DAGs if `runs`."""
        order = ("prepare", tuple(str(path.resolve()) for path in (*private, Path.home())), tuple(modules), runs)
        with self._lock:
            if order in self._prepared:
                return
            with contextlib.suppress(ConnectionError):  # if it has given up, its reason is waiting to be read
                self._orders.send(*order)
            try:
                status, reason = self._orders.receive()
            except EOFError, ConnectionError:
                raise self._broken() from None
            if status != "ready":
                raise CannotConfineError(reason)
            self._prepared.add(order)

    def start(self, files: dict[str, bytes], limits: Limits) -> Kernel:
        ours, theirs = socket.socketpair()
        if self.confined:  # in there it is process 1, so the system has to tell us its real number
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        with self._lock, theirs, contextlib.suppress(OSError):
            self._orders.send("fork", dataclasses.astuple(limits))
            socket.send_fds(self._handover, [b"k"], [theirs.fileno()])
        greeting, credentials, _, _ = ours.recvmsg(8, socket.CMSG_SPACE(12))
        if not greeting:
            ours.close()
            raise self._broken()
        process = psutil.Process(
            struct.unpack("3i", credentials[0][2])[0] if self.confined else int.from_bytes(greeting)
        )
        channel = Channel(ours, longest=MESSAGE_BYTES)
        channel.send(files)
        return Kernel(channel, process, limits, self.confined)

    def _broken(self) -> CourseError:
        self._log.seek(0)
        return CourseError(
            f"The process that starts kernels has ended.\n{self._log.read()[-2_000:].decode(errors='replace')}"
        )

    def close(self) -> None:
        self._orders.close()
        self._handover.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5 if self._prepared else 0)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._log.close()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Kernel:
    def __init__(self, channel: Channel, process: psutil.Process, limits: Limits, confined: bool) -> None:
        self._channel = channel
        self._process = process
        self._limits = limits
        self._confined = confined
        self.statements_started = 0

    def ask(self, *request: object, seconds: float) -> Any:
        """The kernel's reply. Raises KernelInterruptedError or KernelLostError."""
        self.statements_started = 0
        try:
            self._channel.send(*request, seconds=seconds)
            with contextlib.suppress(TimeoutError):
                return self._await_reply(seconds)
            self._process.send_signal(signal.SIGINT)
            self._await_reply(_GRACE_SECONDS)
            raise KernelInterruptedError(f"ran for more than {seconds:.0f} seconds")
        except TimeoutError:
            raise KernelLostError(f"ran for more than {seconds:.0f} seconds and could not be interrupted") from None
        except EOFError, OSError, psutil.Error:
            raise KernelLostError("ended the kernel") from None
        except ValueError, TypeError:
            raise KernelLostError("made the kernel send something too large or unreadable") from None

    def _await_reply(self, seconds: float) -> Any:
        now = time.monotonic()
        deadline, next_look = now + seconds, now + _WATCH_EVERY
        while (now := time.monotonic()) < deadline:
            if now >= next_look:
                self._enforce_limits()
                next_look = time.monotonic() + _WATCH_EVERY
            with contextlib.suppress(TimeoutError):
                kind, content = self._channel.receive(_WATCH_EVERY)
                if kind == "reply":
                    return content
                self.statements_started += 1
        raise TimeoutError

    def _enforce_limits(self) -> None:
        """Rlimits bind each process alone, and root's not at all; this looks at the whole family."""
        if self._process.status() == psutil.STATUS_ZOMBIE:
            raise EOFError
        family = [self._process, *self._process.children(recursive=True)]
        if len(family) > self._limits.processes:
            raise KernelLostError(f"started more than {self._limits.processes} processes")
        for measure in ("rss", "pss" if sys.platform == "linux" else "rss"):  # the exact one is slow
            used = 0
            for process in family:
                with contextlib.suppress(psutil.Error):
                    used += getattr(process.memory_info() if measure == "rss" else process.memory_full_info(), measure)
            if used <= self._limits.memory_mb * MB:
                return
        raise KernelLostError(f"used more than {self._limits.memory_mb:,} MB of memory")

    def close(self) -> None:
        with contextlib.suppress(psutil.Error):
            for process in [*([] if self._confined else self._process.children(recursive=True)), self._process]:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self._channel.close()
