"""Grades one submission. It needs no file and no database, so it can run on any machine."""

import hashlib
from dataclasses import dataclass
from typing import Any

from course_utils.grading import intake
from course_utils.grading.execution import execute
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.limits import Limits
from course_utils.grading.master import Master, is_answer, is_locked
from course_utils.grading.repair import new_cell, notes_of
from course_utils.grading.sanitising import clean_html
from course_utils.notebook_file import Notebook, grade_id_of, nbgrader_of
from course_utils.pages import prose

NOTES_CELL = "grading-notes"


@dataclass(frozen=True)
class Marks:
    """What the gradebook is told about one notebook."""

    scores: dict[str, float | None]
    """None where a person has to mark."""
    unanswered: dict[str, bool]
    bases: dict[str, str]
    """For each graded cell, a digest of the answer that its mark is about."""
    notes: list[list[str]]


def grade(master: Master, submitted: dict[str, bytes], factory: KernelFactory, limits: Limits) -> dict[str, Notebook]:
    """Each of the assignment's notebooks, repaired and run."""
    files = intake.working_files(master, submitted)
    notebooks = {}
    for wanted in master.notebooks:
        notebooks[wanted.name] = notebook = intake.take_in(master, wanted, submitted)
        execute(notebook, wanted, files, factory, limits)
    return notebooks


def conclude(notebook: Notebook) -> Marks:
    """Read the marks as nbgrader does, and put the notes where Formgrader shows them."""
    from nbformat import NotebookNode, from_dict
    from nbgrader.utils import compute_checksum, determine_grade

    notes = notes_of(notebook)
    readable = all(kind != "unreadable" for kind, _ in notes)
    scores: dict[str, float | None] = {}
    unanswered, bases = {}, {}
    lost_marks = False
    basis = hashlib.sha256()
    for cell in notebook["cells"]:
        if is_answer(cell):
            basis = hashlib.sha256()
        if not is_locked(cell):
            basis.update(cell["source"].encode())
        if (grade_id := grade_id_of(cell)) is None:
            continue
        node: Any = NotebookNode(cell | {"metadata": from_dict(cell["metadata"])})
        node["outputs"] = list(map(NotebookNode, cell.get("outputs", ())))
        if is_answer(cell):
            unanswered[grade_id] = readable and compute_checksum(node) == nbgrader_of(cell).get("checksum")
        if nbgrader_of(cell).get("grade") or nbgrader_of(cell).get("task"):
            score, points = determine_grade(node) if nbgrader_of(cell).get("grade") else (None, 0)
            scores[grade_id], bases[grade_id] = score if readable else None, basis.hexdigest()[:16]
            lost_marks |= score is not None and score < points
    notes[:] = [["look" if kind == "doubt" else kind, text] for kind, text in notes if kind != "doubt" or lost_marks]
    if notes:
        items = clean_html("".join(f"<li>{prose(' '.join(text.split()))}</li>" for _, text in notes))
        summary = new_cell("markdown", f"<div><b>Notes from grading</b><ul>{items}</ul></div>")
        notebook["cells"].insert(0, summary | {"id": NOTES_CELL})
    return Marks(scores, unanswered, bases, notes)
