"""Runs one test function against the student's work."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from course_utils.checks.work import Ask, NotAttemptedError, Work, problem_text
from course_utils.model.finding import Finding

STOPPED = "Your cell stopped with"

type Status = Literal["right", "not_yet", "not_attempted"]
type Test = Callable[[Work], object]


@dataclass(frozen=True)
class Verdict:
    exercise: str
    status: Status
    messages: tuple[str, ...]
    earned: float
    """The points of the parts that passed. It matters only if the status is not "right"."""
    findings: tuple[Finding, ...]


class Judge:
    """Judges the tests of one notebook, in order."""

    def __init__(self) -> None:
        self._lost_marks: dict[str, bool] = {}

    def verdict(self, exercise: str, test: Test, ask: Ask, *, visible: bool) -> Verdict:
        verdict, offered = _attempt(exercise, test, ask, {}, visible=visible)
        needed = {name: source for name, source in offered.items() if self._lost_marks.get(name)}
        if verdict.status == "not_yet" and needed:
            second, _ = _attempt(exercise, test, ask, needed, visible=visible)
            verdict = max(second, verdict, key=lambda each: (each.status == "right", each.earned))
        if not visible:
            self._lost_marks[exercise] = verdict.status != "right"
        return verdict


def _attempt(
    exercise: str, test: Test, ask: Ask, stand_ins: dict[str, str], *, visible: bool
) -> tuple[Verdict, dict[str, str]]:
    """The verdict, and the stand-ins that the test offered."""
    work = Work(ask)
    ask("begin", {"exercise": exercise})
    try:
        for name, source in stand_ins.items():
            ask("stand_in", {"name": name, "source": source})
        with work.part(0):
            test(work)
        messages = list(dict.fromkeys(map(problem_text, work.problems)))
        untouched = not work.earned and all(isinstance(problem, NotAttemptedError) for problem in work.problems)
        findings: list[Finding] = []
        with contextlib.suppress(AssertionError):
            answer = work.answer() if messages else None
            if answer and (name := answer.overwritten):
                messages.insert(0, f"The line `{name} = ...` below your answer replaces it. Delete that line.")
                untouched = False
            elif answer and (error := answer.error):
                stopped = f"{STOPPED} {' '.join(str(error).split()).rstrip('.')[:300]}. {error.advice}"
                # What is missing, and with nothing earned everything else, only follows from the error.
                others = (
                    problem for problem in work.problems if work.earned and not isinstance(problem, NotAttemptedError)
                )
                messages = [stopped.strip(), *dict.fromkeys(map(problem_text, others))]
                untouched = False
            elif visible and not (messages and untouched):
                findings = [
                    found for name in work.dags_seen for found in work.findings(name) if found.rule != "no_tasks"
                ]
    finally:
        ask("end", {})
    status: Status = "right" if not messages else "not_attempted" if untouched else "not_yet"
    return Verdict(exercise, status, tuple(messages), work.earned, tuple(findings)), work.stand_ins
