"""Runs one test function against the student's work."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from course_utils.checks.work import Ask, NotAttemptedError, Work, problem_text
from course_utils.model.finding import Finding

STOPPED = "Your cell stopped with"

type Test = Callable[[Work], object]


@dataclass(frozen=True)
class Verdict:
    exercise: str
    status: Literal["right", "not_yet", "not_attempted"]
    messages: tuple[str, ...]
    earned: float
    """The points of the parts that passed. It matters only if the status is not "right"."""
    findings: tuple[Finding, ...]


def judge(exercise: str, test: Test, ask: Ask, *, visible: bool) -> Verdict:
    work = Work(ask)
    ask("begin", {"exercise": exercise})
    try:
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
    if not messages:
        return Verdict(exercise, "right", (), work.earned, tuple(findings))
    return Verdict(exercise, "not_attempted" if untouched else "not_yet", tuple(messages), work.earned, tuple(findings))
