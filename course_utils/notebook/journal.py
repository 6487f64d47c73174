"""Remembers the cells that a kernel has run."""

import ast
import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from course_utils.dags import rebuilding
from course_utils.failures import failure_of
from course_utils.model.observed import Failure

MAX_ENTRIES = 1_000
_NO_ANSWER = re.compile(r"(\w+ = )*\.\.\.|raise NotImplementedError\(\)|(show_[a-z]+|run_dag|save_dag|diagnose)\(.*\)")


@dataclass
class Entry:
    source: str
    cell_id: str | None
    count: int
    error: Failure | None = None
    checked: str | None = None
    """The exercise that this cell checked, if it is a check."""
    built: list[tuple[Any, int]] = field(default_factory=list)
    """The tasks and groups that it made, each with the line of its top-level statement."""

    @property
    def is_blank(self) -> bool:
        """True for a cell that answers nothing: comments, placeholders, nbgrader's stub, or a look at a DAG."""
        try:
            statements = ast.parse(self.source).body
        except SyntaxError, ValueError:
            return False
        return all(_NO_ANSWER.fullmatch(ast.unparse(statement)) for statement in statements)


class Journal:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.entries: list[Entry] = []
        self.current: Entry | None = None
        self.dags: dict[str, Any] = {}
        """The newest DAG with each id."""

    def begin(self, source: str, cell_id: str | None, count: int) -> None:
        for earlier in self.entries:
            if earlier.cell_id == cell_id if cell_id else earlier.source == source:
                rebuilding.take_back([node for node, _ in earlier.built])
                if cell_id:
                    self.entries.remove(earlier)
                    break
        self.current = Entry(source, cell_id, count)
        self.entries = [*self.entries[-MAX_ENTRIES:], self.current]

    def end(self, error: BaseException | None) -> None:
        if self.current:
            self.current.error = failure_of(error) if error else None
        self.current = None

    def note_built(self, node: Any) -> None:
        self.dags |= {dag.dag_id: dag for dag in rebuilding.dags_among([node])}
        if not self.current:
            return
        frame: Any = sys._getframe()
        while frame and not (frame.f_globals is self.shell.user_ns and frame.f_code.co_name == "<module>"):
            frame = frame.f_back
        self.current.built.append((node, frame.f_lineno if frame else 0))

    @contextlib.contextmanager
    def undone_afterwards(self) -> Iterator[None]:
        """A check may run the student's code again, but must leave their DAGs as they were."""
        current, dags, self.current = self.current, dict(self.dags), (scratch := Entry("", None, -1))
        try:
            yield
        finally:
            rebuilding.take_back([node for node, _ in scratch.built])
            self.current, self.dags = current, dags

    def note_check(self, exercise: str) -> None:
        if not self.current:  # the grader judges from outside, between two cells
            self.entries.append(Entry("", None, -1))
        self.entries[-1].checked = exercise

    def answer_to(self, exercise: str) -> list[Entry]:
        """The cells that answer an exercise: from its own cell, or else from the check before, up to its check."""
        own = [index for index, entry in enumerate(self.entries) if entry.cell_id == exercise]
        others = [index for index, entry in enumerate(self.entries) if entry.checked not in (None, exercise)]
        start = own[-1] if own else others[-1] + 1 if others else 0
        end = next((index for index in others if index > start), None)
        return [entry for entry in self.entries[start:end] if not entry.checked]

    def printed_by(self, entry: Entry) -> str:
        outputs = self.shell.history_manager.outputs.get(entry.count, ())
        return "".join("".join(output.bundle["stream"]) for output in outputs if output.output_type == "out_stream")


_journal: Journal | None = None


def start(shell: Any) -> Journal:
    global _journal
    _journal = Journal(shell)
    return _journal


def active() -> Journal | None:
    return _journal


def forget() -> None:
    if _journal:
        _journal.entries.clear()
        _journal.dags.clear()
        _journal.shell.history_manager.outputs.clear()
