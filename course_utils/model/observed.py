"""What a test learns from calling a student's function, reading a cell or loading a folder."""

from typing import Any

from course_utils.model.dag import Snapshot
from course_utils.model.explanations import explain
from course_utils.model.plain import Index, record


@record
class Failure:
    """An exception, with the part of its traceback that the student wrote."""

    type: str
    message: str
    traceback: str = ""

    @property
    def advice(self) -> str:
        """What the error means and what to do, where it is a known one."""
        return explain(str(self))

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@record
class Call:
    returned: Any
    printed: str
    error: Failure | None


@record
class Answer:
    """The cells in which the student answered an exercise, as they last ran."""

    source: str
    printed: str
    error: Failure | None
    overwritten: str
    """A variable that was given a value, and then the starter's `...` again."""


@record
class Folder:
    """What a real DagBag makes of a file or folder."""

    dags: Index[Snapshot]
    import_errors: dict[str, str]
