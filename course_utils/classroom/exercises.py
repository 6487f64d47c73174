"""Reads a graded notebook as a list of exercises, with nothing secret left in them."""

import re
from dataclasses import dataclass, field
from typing import Any

from course_utils.classroom.leaks import Secrets
from course_utils.grading.master import is_answer, is_locked, is_test, points_of
from course_utils.notebook_file import Cell, grade_id_of, joined, nbgrader_of, verdicts_in

_LEFT_OUT = "[This was left out, because it quotes a hidden test.]"


@dataclass
class Exercise:
    title: str
    grade_ids: list[str] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    """The student's answer and what ran after it, up to its tests."""
    messages: list[str] = field(default_factory=list)
    note: str = ""
    attempted: bool = True


def exercises_of(cells: list[Cell], secrets: Secrets) -> list[Exercise]:
    exercises: list[Exercise] = []
    heading = ""
    pending: list[Cell] = []
    for cell in cells:
        grade_id = grade_id_of(cell)
        graded = bool(points_of(cell))
        if cell["cell_type"] == "markdown" and not is_answer(cell):
            heading = next(reversed(re.findall(r"^#+ +(.+)", cell["source"], re.MULTILINE)), heading)
        starts_one = is_answer(cell) or nbgrader_of(cell).get("task") or (graded and not exercises)
        if starts_one:
            exercises.append(Exercise(heading or str(grade_id), cells=[cell] * is_answer(cell)))
            heading, pending = "", []
        elif cell["cell_type"] == "code" and not is_test(cell):
            pending.append(cell | {"source": ""} if is_locked(cell) else cell)
        if grade_id and (starts_one or graded):
            exercises[-1].grade_ids.append(grade_id)
        if graded and is_test(cell):
            exercises[-1].cells += pending
            pending = []
            _read_verdict(cell, exercises[-1], secrets)
    return exercises


def _read_verdict(cell: Cell, exercise: Exercise, secrets: Secrets) -> None:
    messages: list[str] = []
    for verdict in (verdicts := verdicts_in(cell)):
        exercise.attempted = verdict["status"] != "not_attempted"
        exercise.note = str(verdict.get("note", exercise.note))
        messages += verdict["messages"] if exercise.attempted else []
    # An ordinary test's traceback and printing would show its code, so only its message is kept.
    for output in () if verdicts else cell.get("outputs", ()):
        if output["output_type"] == "error":
            told = output["evalue"] if output["ename"] in ("AssertionError", "Stopped", "CheckFailed") else ""
            messages.append(told or f"A test failed with {output['ename']}.")
        elif output.get("name") == "stderr":
            messages.append("A warning was printed while a test ran, which nbgrader counts as a failure.")
    exercise.messages += [_LEFT_OUT if secrets.quoted_in(text) else text for text in map(str, messages)]


def without_secrets(output: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    parts = (output.get("text"), output.get("evalue"), output.get("traceback"), *output.get("data", {}).values())
    if secrets.quoted_in(re.sub(r"\x1b\[[\d;]*m", "", "".join(map(joined, parts)))):
        return {"output_type": "stream", "name": "stdout", "text": _LEFT_OUT}
    return output
