"""The `work` that a test receives. Each method asks the student's kernel for plain data."""

import contextlib
import datetime as dt
from collections.abc import Callable, Iterator
from typing import Any

from course_utils.model.dag import Snapshot
from course_utils.model.finding import Finding
from course_utils.model.observed import Answer, Call, Folder
from course_utils.model.plain import NotFoundError
from course_utils.model.run import Run
from course_utils.model.schedule import Schedule

type Ask = Callable[[str, dict[str, Any]], tuple[str, Any]]


class NotAttemptedError(AssertionError):
    """There is nothing to judge yet, which is not the same as wrong."""


class Work:
    def __init__(self, ask: Ask) -> None:
        self._send = ask
        self.earned = 0.0
        self.problems: list[BaseException] = []
        self.dags_seen: dict[str, None] = {}
        self.stand_ins: dict[str, tuple[str, str]] = {}
        """For each name, the exercise that should have defined it, and the source of its double."""

    def _ask(self, request: str, expected: type = object, /, **arguments: Any) -> Any:
        status, content = self._send(request, arguments)
        if status != "ok":
            raise (NotAttemptedError if status == "missing" else AssertionError)(str(content))
        assert isinstance(content, expected), "The kernel gave an answer of the wrong kind."
        return content

    @contextlib.contextmanager
    def part(self, points: float) -> Iterator[None]:
        """The asserts in this block earn `points` together. If one fails, the test goes on with the next block."""
        try:
            yield
        except Exception as problem:
            self.problems.append(problem)
        else:
            self.earned += points

    @staticmethod
    def attempted(condition: object, hint: str = "") -> None:
        """Stop with "not attempted" unless the condition holds. For exercises that start from given code."""
        if not condition:
            raise NotAttemptedError(hint)

    def stand_in(self, name: str, source: str, *, exercise: str | None = None) -> None:
        """Offer a double for the variable `name`, from an earlier exercise whose id is `exercise`, or else `name`.

        If that exercise's test failed and this one does too, the answer and the test are run again with the double,
        and the better result counts. The student's kernel sees `source`, so make it work for this test only.
        """
        self.stand_ins[name] = exercise or name, source

    def value(self, name: str) -> Any:
        """A variable, or `variable.attribute`. A DAG comes as a Snapshot, and a task as a TaskHandle."""
        return self._ask("value", name=name)

    def evaluate(self, expression: str) -> Any:
        """The value of an expression in the student's kernel. Keep the expected result out of it."""
        return self._ask("evaluate", expression=expression)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Call:
        """Call one of the student's functions; for a @task, the function inside."""
        return self._ask("call", Call, name=name, args=args, kwargs=kwargs)  # type: ignore[no-any-return]

    def answer(self) -> Answer:
        """The source, printed text and error of the cells that answer this exercise."""
        return self._ask("answer", Answer)  # type: ignore[no-any-return]

    def printed_with_dag_id(self, old: str, new: str) -> str:
        """What the answer would print if the DAG `old` were called `new`."""
        return str(self._ask("printed_with_dag_id", old=old, new=new))

    def dag(self, name: str) -> Snapshot:
        """The DAG in the variable `name`, or else the newest one with that id."""
        seen: Snapshot = self._ask("dag", Snapshot, name=name)
        self.dags_seen[name] = None
        return seen

    def findings(self, name: str) -> list[Finding]:
        """What `diagnose` says about a DAG, apart from old spellings."""
        return list(self._ask("findings", list, name=name))

    def run(
        self, name: str, *, file: str | None = None, history: str | None = None, timeout: float = 15, **options: Any
    ) -> Run:
        """Run a DAG with the options of `run_dag`. With `file`, it is loaded from that file or folder."""
        options = {"file": file, "history": history, "timeout": timeout, **options}
        return self._ask("run", Run, name=name, **options)  # type: ignore[no-any-return]

    def schedule(self, name: str, now: dt.datetime | str) -> Schedule:
        """When a DAG would run if it were unpaused at `now`."""
        return self._ask("schedule", Schedule, name=name, now=now)  # type: ignore[no-any-return]

    def load(self, path: str, *, safe_mode: bool = True) -> Folder:
        """What a real DagBag finds in a file or folder."""
        return self._ask("load", Folder, path=path, safe_mode=safe_mode)  # type: ignore[no-any-return]

    def folder(self) -> str:
        """A new empty folder, removed when the test ends."""
        return str(self._ask("folder"))

    def write(self, path: str, content: str | bytes, *, modified: dt.datetime | None = None) -> None:
        """Write a file. Use a path under `folder()`, so that none of the student's is replaced."""
        self._ask("write", path=path, content=content, modified=modified and modified.timestamp())

    def read(self, path: str) -> str:
        return bytes(self._ask("read", bytes, path=path)).decode(errors="replace")

    def files(self, folder: str) -> list[str]:
        """The files in and below a folder, relative to it."""
        return list(self._ask("files", list, folder=folder))

    def query(self, path: str, sql: str) -> list[tuple[Any, ...]]:
        """Run one statement on an SQLite file."""
        return list(self._ask("query", list, path=path, sql=sql))


def problem_text(problem: BaseException) -> str:
    """What the student is told. The text of an unplanned error could quote the test, so it is left out."""
    if isinstance(problem, AssertionError | NotFoundError):
        return str(problem)[:1_000] or "One of the requirements is not met."
    return f"Your work does not have the form that the exercise asks for ({type(problem).__name__})."
