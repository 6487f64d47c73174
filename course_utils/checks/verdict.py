"""Runs one test function against the student's work."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from course_utils.checks.work import Ask, NotAttemptedError, Work, problem_text
from course_utils.model.finding import Finding

STOPPED = "Your cell stopped with"
STOOD_IN = "An earlier slip costs marks only once, so this answer was marked with a stand-in for {}."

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
    note: str
    """Explains marks that the saved outputs would not."""


class Judge:
    """Judges the tests of one notebook, in order."""

    def __init__(self) -> None:
        self._failed_unaided: dict[str, bool] = {}

    def verdict(self, exercise: str, test: Test, ask: Ask, *, visible: bool) -> Verdict:
        verdict, offered = _attempt(exercise, test, ask, {}, visible=visible)
        needed = {name: source for name, (earlier, source) in offered.items() if self._failed_unaided.get(earlier)}
        if not visible:
            self._failed_unaided[exercise] = verdict.status != "right"
        if verdict.status == "not_yet" and needed:
            second, _ = _attempt(exercise, test, ask, needed, visible=visible)
            if (second.earned, second.messages) != (verdict.earned, verdict.messages):
                verdict = max(second, verdict, key=lambda each: (each.status == "right", each.earned))
        return verdict


def _attempt(
    exercise: str, test: Test, ask: Ask, stand_ins: dict[str, str], *, visible: bool
) -> tuple[Verdict, dict[str, tuple[str, str]]]:
    """The verdict, and the stand-ins that the test offered."""
    work = Work(ask)
    ask("begin", {"exercise": exercise})
    try:
        if stand_ins:
            ask("stand_in", {"sources": stand_ins})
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
    note = STOOD_IN.format(", ".join(f"`{name}`" for name in stand_ins)) if stand_ins else ""
    return Verdict(exercise, status, tuple(messages), work.earned, tuple(findings), note), work.stand_ins
