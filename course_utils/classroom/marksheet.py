"""Reads everyone's marks for an assignment from the gradebook, in a few queries."""

import contextlib
import datetime as dt
from dataclasses import dataclass, field

from sqlalchemy import func, select

from course_utils.grading import records as tables
from course_utils.grading.course import Course
from course_utils.grading.records import Records


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip() or self.id


@dataclass(frozen=True)
class Mark:
    score: float
    points: float
    waiting: bool


@dataclass
class Result:
    """One student's submission. Marks and comments are by notebook and grade id."""

    student: Student
    assignment: str
    timestamp: dt.datetime | None
    seconds_late: float
    notes: list[list[str]]
    penalty: float = 0
    marks: dict[tuple[str, str], Mark] = field(default_factory=dict)
    comments: dict[tuple[str, str], str] = field(default_factory=dict)
    fingerprints: set[str] = field(default_factory=set)

    def marks_for(self, notebook: str, grade_ids: list[str]) -> list[Mark]:
        return [self.marks[notebook, grade_id] for grade_id in grade_ids if (notebook, grade_id) in self.marks]

    @property
    def points(self) -> float:
        return sum(mark.points for mark in self.marks.values())

    @property
    def score(self) -> float:
        return max(sum(mark.score for mark in self.marks.values()) - self.penalty, 0)

    @property
    def status(self) -> str:
        if not any(mark.waiting and mark.points for mark in self.marks.values()):
            return "graded"
        return "unreadable" if any(kind == "unreadable" for kind, _ in self.notes) else "waiting for manual grading"


def read_students(course: Course) -> dict[str, Student]:
    with course.gradebook() as book:
        rows = book.db.execute(select(tables.students).order_by(tables.students.c.id))
        return {row.id: Student(*(value or "" for value in row)) for row in rows}


def read_results(course: Course, assignment: str, only: str | None = None) -> dict[str, Result]:
    """By student. Empty for an assignment that was never released."""
    students = read_students(course)
    with course.gradebook() as book:
        if not book.db.scalar(select(tables.assignments.c.id).filter_by(name=assignment)):
            return {}
    with contextlib.closing(Records(course, assignment)) as records, records.engine.connect() as db:
        records.apply_late_policy()
        receipts = records.receipts()
        submissions, notebooks = tables.submissions, tables.submitted_notebooks
        theirs = (
            select(submissions.c.student_id, submissions.c.timestamp, notebooks.c.notebook_id)
            .join(notebooks, notebooks.c.assignment_id == submissions.c.id)
            .where(
                submissions.c.assignment_id == records.assignment.id,
                submissions.c.student_id == (only or submissions.c.student_id),
            )
        )
        names = {notebook_id: name for name, notebook_id in records.notebook_ids.items()}
        cells = {cell.id: (names[key], cell.name) for key, found in records.cells.items() for cell in found}
        points = {
            row.id: row.max_score
            for table in (tables.grade_cells, tables.task_cells)
            for row in db.execute(select(table))
        }
        results: dict[str, Result] = {}
        for student, timestamp, _, penalty in db.execute(theirs.add_columns(notebooks.c.late_submission_penalty)):
            receipt = receipts[student]
            result = Result(students[student], assignment, timestamp, receipt.seconds_late, receipt.notes)
            result.fingerprints = set(filter(None, receipt.fingerprints))
            results.setdefault(student, result).penalty += penalty or 0
        grades, comments = tables.grades, tables.comments
        columns = grades.c.cell_id, tables.score_of_grade, grades.c.needs_manual_grade
        for student, _, _, cell, score, waiting in db.execute(
            theirs.add_columns(*columns).join(grades, grades.c.notebook_id == notebooks.c.id)
        ):
            results[student].marks[cells[cell]] = Mark(score, points[cell], waiting)
        written = theirs.add_columns(comments.c.cell_id, func.coalesce(comments.c.manual_comment, ""))
        for student, _, _, cell, text in db.execute(written.join(comments, comments.c.notebook_id == notebooks.c.id)):
            if text:
                results[student].comments[cells[cell]] = text
    return dict(sorted(results.items()))
