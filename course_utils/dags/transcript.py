"""What the tasks of a run print, kept apart from what Airflow logs."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from airflow.sdk._shared.secrets_masker import redact

from course_utils.failures import is_students

MAX_OUTPUT = 100_000
_SHELL_REMARKS = ("Tmp dir root location", "Running command", "Output:", "Command exited with")


class Transcript:
    def __init__(self, output: Path) -> None:
        """`output` is the file that this process prints to."""
        self.output = output
        self.log: list[str] = []

    def take_log(self) -> str:
        text, self.log = "\n".join(self.log), []
        return str(redact(text))[-MAX_OUTPUT:]

    def take_printed(self) -> str:
        sys.stdout.flush()
        return str(redact(take_output(self.output)))

    @contextlib.contextmanager
    def collecting_logs(self) -> Iterator[None]:
        """Keep Airflow's log apart from what tasks print."""
        import structlog

        def collect(_logger: Any, level: str, entry: Any) -> Any:
            if level != "debug":
                text = str(entry.get("event", ""))
                with contextlib.suppress(TypeError, ValueError):
                    text %= entry.get("positional_args") or ()
                self._note(
                    level, str(entry.get("logger_name") or entry.get("logger") or getattr(_logger, "name", "")), text
                )
            raise structlog.DropEvent

        transcript = self

        class Collector(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                transcript._note(record.levelname.lower(), record.name, record.getMessage())

        # Loggers that are already in use share this very list.
        processors = structlog.get_config()["processors"]
        processors.insert(0, collect)
        with mock.patch.object(logging.root, "handlers", [Collector(logging.INFO)]):
            yield
        processors.remove(collect)

    def _note(self, level: str, logger: str, text: str) -> None:
        # A shell command's output reaches Airflow's log, but to its author it is what the task printed.
        from_shell = logger.endswith("SubprocessHook") and level == "info" and not text.startswith(_SHELL_REMARKS)
        if from_shell or _logged_by_student():
            print(text)
        elif len(self.log) < 2_000 and not text.startswith(("::", "[DAG TEST]")):
            self.log.append(f"{level}: {text[:2_000]}")


def _logged_by_student() -> bool:
    frame: Any = sys._getframe(3)
    while frame and any(part in frame.f_code.co_filename for part in ("logging", "structlog")):
        frame = frame.f_back
    return bool(frame) and is_students(frame.f_code.co_filename)


def take_output(path: Path) -> str:
    """What was printed since the last call, with the middle cut out of a flood."""
    with path.open("r+b") as file:
        text = file.read(MAX_OUTPUT)
        size = file.seek(0, os.SEEK_END)
        if size > MAX_OUTPUT:
            file.seek(size - MAX_OUTPUT // 10)
            text = text[: MAX_OUTPUT // 2] + b"\n[... output cut ...]\n" + file.read()
        file.truncate(0)
    return text.decode(errors="replace")
