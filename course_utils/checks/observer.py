"""Answers a test's requests, inside the kernel that holds the student's work. It holds no test and no answer."""

import contextlib
import io
import os
import re
import sqlite3
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from course_utils import forked
from course_utils.dags.snapshot import is_dag, is_uncalled_dag_function, renamed, snapshot
from course_utils.dags.values import moment_of, to_plain
from course_utils.diagnosis import examine
from course_utils.errors import CourseError
from course_utils.failures import failure_of
from course_utils.model.dag import Snapshot
from course_utils.model.finding import Finding
from course_utils.model.observed import Answer, Call, Failure, Folder
from course_utils.model.run import Run
from course_utils.model.schedule import Schedule
from course_utils.notebook.journal import Entry, Journal
from course_utils.notebook_file import code_of

MAX_FILE = 5_000_000
MAX_PRINTED = 100_000
LOAD_SECONDS = 20


class _MissingError(Exception):
    """The student has not made what a test asks for."""


class Observer:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.namespace: dict[str, Any] = journal.shell.user_ns
        self.exercise = ""
        self._cleanup = contextlib.ExitStack()
        self._with_stand_ins: Answer | None = None

    def serve(self, request: str, arguments: dict[str, Any]) -> tuple[str, Any]:
        """("ok", plain data), or ("missing" or "refused", the reason)."""
        try:
            # nbgrader gives no marks to a test cell that writes to stderr, whoever wrote it.
            with _captured():
                return "ok", getattr(self, f"_{request}")(**arguments)
        except _MissingError as missing:
            return "missing", str(missing)
        except CourseError as error:
            return "refused", str(error)
        except (Exception, SystemExit) as error:
            failure = failure_of(error)
            where = f" at `{failure.traceback.splitlines()[-1].strip()}`" if failure.traceback else ""
            return "refused", f"Looking at your work raised {failure}{where}. {failure.advice}".strip()

    def _begin(self, exercise: str) -> None:
        self.exercise = exercise
        self.journal.note_check(exercise)

    def _end(self) -> None:
        self._with_stand_ins = None
        self._cleanup.close()

    def _stand_in(self, sources: dict[str, str]) -> None:
        """Until the test ends, it is as if the answer had been run with these doubles."""
        self._cleanup.enter_context(mock.patch.dict(self.namespace))
        self._cleanup.enter_context(self.journal.undone_afterwards())
        for name, source in sources.items():
            exec(textwrap.dedent(source), scope := dict(self.namespace))
            self.namespace[name] = scope[name]
        self._with_stand_ins = self._run_again(self._cells(), self.namespace)

    def _run_again(self, cells: list[Entry], namespace: dict[str, Any]) -> Answer:
        errors = []
        with _captured() as printed:
            for cell in cells:
                try:
                    code = code_of(cell.source)
                    exec(compile(code, self.journal.shell.compile.cache(code, cell.count), "exec"), namespace)
                except (Exception, SystemExit) as error:
                    errors.append(failure_of(error))
        return self._answer_from(cells, printed.getvalue(), errors)

    def _cells(self) -> list[Entry]:
        return [entry for entry in self.journal.answer_to(self.exercise) if not entry.is_blank]

    def _answer(self) -> Answer:
        if self._with_stand_ins:
            return self._with_stand_ins
        cells = self._cells()
        printed = "".join(map(self.journal.printed_by, cells))
        return self._answer_from(cells, printed, [cell.error for cell in cells if cell.error])

    def _answer_from(self, cells: list[Entry], printed: str, errors: list[Failure]) -> Answer:
        source = "\n".join(cell.source for cell in cells)
        error = next((error for error in errors if error.type != "NotImplementedError"), None)
        return Answer(source, printed[:MAX_PRINTED], error, self._overwritten(source))

    def _overwritten(self, source: str) -> str:
        for placeholder in re.finditer(r"^(\w+) = \.\.\.", source, re.MULTILINE):
            name, above = placeholder[1], source[: placeholder.start()]
            if self.namespace.get(name) is Ellipsis and re.search(
                rf"^{name} = (?!\.)| as {name}:", above, re.MULTILINE
            ):
                return name
        return ""

    def _printed_with_dag_id(self, old: str, new: str) -> str:
        # Cells that did not print the id are left alone: in a live kernel, they may be slow or have effects.
        cells = [cell for cell in self._cells() if self._with_stand_ins or old in self.journal.printed_by(cell)]
        with renamed(old, new), self.journal.undone_afterwards():
            return self._run_again(cells, dict(self.namespace)).printed

    def _lookup(self, name: str) -> Any:
        head, *attributes = name.split(".")
        value = self.namespace.get(head, ...)
        if value is Ellipsis:
            raise _MissingError(f"`{head}` is not defined yet.")
        for attribute in attributes:
            if not hasattr(value, attribute):
                raise CourseError(f"`{head}` is of type {type(value).__name__}, which has no `{attribute}`.")
            value = getattr(value, attribute)
        return value

    def _value(self, name: str) -> Any:
        value = self._lookup(name)
        return snapshot(value) if is_dag(value) else to_plain(value)

    def _evaluate(self, expression: str) -> Any:
        return to_plain(eval(expression, dict(self.namespace)))

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        function = self._lookup(name)
        if not callable(function):
            raise CourseError(f"`{name}` should be a function, but it is of type {type(function).__name__}.")
        if getattr(function, "_airflow_is_task_decorator", False):
            function = function.function
        returned = failure = None
        with _captured() as printed, self.journal.undone_afterwards():
            try:
                returned = function(*args, **kwargs)
            except (Exception, SystemExit) as error:
                failure = failure_of(error)
        plain = snapshot(returned) if is_dag(returned) else to_plain(returned)
        return Call(plain, printed.getvalue()[:MAX_PRINTED], failure)

    def _find_dag(self, name: str) -> Any:
        value = self.namespace.get(name, ...)
        if is_dag(value):
            return value
        if name in self.journal.dags:
            return self.journal.dags[name]
        if is_uncalled_dag_function(value):
            raise CourseError(
                f"`{name}` is a @dag function that has not built a DAG called {name}. Call it: `{name}()`."
            )
        if value is Ellipsis:
            raise _MissingError(f"There is no DAG called `{name}` yet.")
        raise CourseError(f"`{name}` should be a DAG, but it is of type {type(value).__name__}.")

    def _dag(self, name: str) -> Snapshot:
        return snapshot(self._find_dag(name))

    def _findings(self, name: str) -> list[Finding]:
        return list(examine(self._dag(name)))

    def _run(self, name: str, file: str | None, history: str | None, timeout: float, **options: Any) -> Run:
        from course_utils.dags import engine, loading, run

        def run_it(dag: Any) -> Run:
            return run.run_dag(dag, run.request_for(**options), history=history, timeout=timeout)

        def run_from_file() -> Run:
            bag = loading.bag_of(Path(str(file)).absolute())
            if name not in bag.dags:
                cause = "".join(bag.import_errors.values()).strip().rpartition("\n")[2]
                raise CourseError(f"Airflow finds no DAG called {name} in {file}. {cause}".strip())
            return run_it(bag.dags[name])

        if file is None:
            return run_it(self._find_dag(name))
        if not os.path.exists(file):
            raise _MissingError(f"There is no `{file}` yet.")
        engine.prepare()
        return forked.call(run_from_file, seconds=timeout + LOAD_SECONDS)

    def _schedule(self, name: str, now: Any) -> Schedule:
        from course_utils.dags.schedule import forecast, plan_of

        return forecast(plan_of(self._find_dag(name)), moment_of(now))

    def _load(self, path: str, safe_mode: bool) -> Folder:
        from course_utils.dags import loading

        if not os.path.exists(path):
            raise _MissingError(f"There is no `{path}` yet.")
        loading.preload()
        return forked.call(
            lambda: loading.read_folder(Path(path).absolute(), safe_mode=safe_mode), seconds=LOAD_SECONDS
        )

    @staticmethod
    def _require(path: str) -> Path:
        if not os.path.exists(path):
            raise CourseError(f"There is no file or folder `{os.path.basename(path)}`.")
        return Path(path).absolute()

    def _folder(self) -> str:
        return self._cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))

    @staticmethod
    def _write(path: str, content: str | bytes, modified: float | None) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
        if modified is not None:
            os.utime(path, (modified, modified))

    def _read(self, path: str) -> bytes:
        with self._require(path).open("rb") as file:
            return file.read(MAX_FILE)

    @staticmethod
    def _files(folder: str) -> list[str]:
        return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())

    def _query(self, path: str, sql: str) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self._require(path), autocommit=True)) as connection:
            return connection.execute(sql).fetchmany(10_000)


@contextlib.contextmanager
def _captured() -> Iterator[io.StringIO]:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        yield printed
