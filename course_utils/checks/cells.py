"""The two decorators that test cells use."""

import contextvars
import os
import sys
from collections.abc import Callable
from typing import Any

from course_utils.checks.verdict import Judge, Test, Verdict
from course_utils.errors import CourseError
from course_utils.model import plain
from course_utils.notebook import journal
from course_utils.widgets import views
from course_utils.widgets.view import publish

HEADLINES = {"right": "Right.", "not_yet": "Not yet.", "not_attempted": "Not attempted."}

outside_judge: contextvars.ContextVar[Callable[[str, Test, bool], None] | None] = contextvars.ContextVar(
    "outside_judge", default=None
)
"""Set by the grader, which runs test cells in its own process."""

_kernels_judge = Judge()


class CheckFailed(CourseError):
    """How nbgrader learns that a cell did not pass."""


def check(exercise: str) -> Callable[[Test], None]:
    """Run the decorated function at once as the visible check of the answer cell with this grade id."""
    return lambda test: (outside_judge.get() or _judge_in_kernel)(exercise, test, True)


def hidden_test(exercise: str) -> Callable[[Test], None]:
    """Run the decorated function at once, and give this cell the points of the parts that pass."""
    return lambda test: (outside_judge.get() or _judge_in_kernel)(exercise, test, False)


def describe(verdict: Verdict) -> tuple[str, str, dict[str, Any]]:
    """A verdict as plain text, as HTML, and as the metadata that progress, feedback and reports read."""
    said = "\n".join([*verdict.messages, verdict.note]).strip()
    text, html = views.message(verdict.status, HEADLINES[verdict.status], said, verdict.findings)
    facts = {"exercise": verdict.exercise, "status": verdict.status, "messages": list(verdict.messages)}
    if verdict.note:
        facts["note"] = verdict.note
    return text, str(html), {"course_utils": facts}


def _judge_in_kernel(exercise: str, test: Test, visible: bool) -> None:
    from course_utils.checks.observer import Observer

    if not (cells := journal.active()):
        raise CourseError("Checks run inside a notebook. From a terminal, use `course check NOTEBOOK`.")
    observer = Observer(cells)
    # The round trip makes a test see exactly what it would see under the grader.
    verdict = _kernels_judge.verdict(
        exercise, test, lambda *request: plain.loads(plain.dumps(observer.serve(*request))), visible=visible
    )
    publish(*describe(verdict))
    # A student at the keyboard needs no error on top of the message; nbgrader reads nothing else.
    if verdict.status == "right" or (visible and "NBGRADER_EXECUTION" not in os.environ):
        return
    if verdict.earned and not visible:
        sys.displayhook(verdict.earned)
    else:
        raise CheckFailed(" ".join([HEADLINES[verdict.status], *verdict.messages]))
