"""Writes marks into nbgrader's gradebook: one transaction for each submission.

It uses nbgrader's tables without their ORM classes, each load of which adds up every score.
"""

import datetime as dt
import logging
from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from nbgrader import api
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    MetaData,
    String,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from course_utils.grading.course import Course
from course_utils.grading.marking import Marks
from course_utils.grading.master import digest_of

assignments, notebooks, cells, students, submissions, submitted_notebooks, grades, comments, grade_cells, task_cells = (
    model.__table__
    for model in (
        *(api.Assignment, api.Notebook, api.BaseCell, api.Student, api.SubmittedAssignment, api.SubmittedNotebook),
        *(api.Grade, api.Comment, api.GradeCell, api.TaskCell),
    )
)
receipts = Table(
    "course_receipt",
    MetaData(),
    Column("submitted_notebook_id", String(32), primary_key=True),
    Column("fingerprint", String(64), nullable=False),
    Column("notes", JSON, nullable=False),
    Column("bases", JSON, nullable=False),
)
"""What was graded. It is written with the marks, so the two cannot disagree."""

score_of_grade = func.coalesce(grades.c.manual_score, grades.c.auto_score, 0) + func.coalesce(grades.c.extra_credit, 0)


@dataclass(frozen=True)
class Receipt:
    fingerprints: set[str]
    notes: list[list[str]]
    seconds_late: float


def fingerprint_of(files: dict[str, bytes], conditions: str = "") -> str:
    """A digest of the submitted files, followed by one of the tests and limits that they were graded under."""
    return digest_of(files)[:32] + (digest_of({"": conditions.encode()})[:32] if conditions else "")


class Records:
    def __init__(self, course: Course, assignment: str) -> None:
        self.course = course
        with course.gradebook() as book:
            self.engine = book.engine
        receipts.create(self.engine, checkfirst=True)
        with self.engine.connect() as db:
            self.assignment = db.execute(select(assignments).filter_by(name=assignment)).one()
            self.notebook_ids = dict(
                db.execute(select(notebooks.c.name, notebooks.c.id).filter_by(assignment_id=self.assignment.id)).all()
            )
            self.cells: dict[str, list[Any]] = {
                notebook_id: list(db.execute(select(cells).filter_by(notebook_id=notebook_id)))
                for notebook_id in self.notebook_ids.values()
            }

    def close(self) -> None:
        self.engine.dispose()

    def receipts(self) -> dict[str, Receipt]:
        """By student."""
        query = (
            select(submissions, receipts.c.fingerprint, receipts.c.notes)
            .join(submitted_notebooks, submitted_notebooks.c.assignment_id == submissions.c.id)
            .outerjoin(receipts, receipts.c.submitted_notebook_id == submitted_notebooks.c.id)
            .where(submissions.c.assignment_id == self.assignment.id)
        )
        found: dict[str, Receipt] = {}
        with self.engine.connect() as db:
            for row in db.execute(query):
                receipt = found.setdefault(row.student_id, Receipt(set(), [], self._seconds_late(row)))
                receipt.fingerprints.add(row.fingerprint)
                receipt.notes.extend(row.notes or ())
        return found

    def store(self, student: str, timestamp: dt.datetime | None, fingerprint: str, marks: dict[str, Marks]) -> None:
        with self.engine.begin() as db:
            _find_or_add(db, students, id=student)
            submission_id, _ = _find_or_add(db, submissions, assignment_id=self.assignment.id, student_id=student)
            db.execute(update(submissions).filter_by(id=submission_id), {"timestamp": timestamp})
            for name, notebook_marks in marks.items():
                self._store_notebook(db, submission_id, self.notebook_ids[name], fingerprint, notebook_marks)
            if self.assignment.duedate or any(kind == "late" for each in marks.values() for kind, _ in each.notes):
                self._apply_late_policy(db, submissions.c.id == submission_id)

    def _store_notebook(
        self, db: Connection, submission_id: str, notebook_id: str, fingerprint: str, marks: Marks
    ) -> None:
        own_id, is_new = _find_or_add(db, submitted_notebooks, assignment_id=submission_id, notebook_id=notebook_id)
        graded = [cell for cell in self.cells[notebook_id] if cell.type in ("GradeCell", "TaskCell")]
        commented = [cell for cell in self.cells[notebook_id] if cell.type in ("SolutionCell", "TaskCell")]
        before: dict[str, Any] = {}
        bases: dict[str, str] = {}
        if not is_new:
            mine = grades.c.cell_id.in_([cell.id for cell in graded])
            before = {row.cell_id: row for row in db.execute(select(grades).filter_by(notebook_id=own_id).where(mine))}
            bases = db.scalar(select(receipts.c.bases).filter_by(submitted_notebook_id=own_id)) or {}
        notes, grade_rows = list(marks.notes), []
        for cell in graded:
            score, old = marks.scores.get(cell.name), before.get(cell.id)
            waiting = score is None
            if old and old.manual_score is not None:
                waiting = old.needs_manual_grade or bases.get(cell.name) != marks.bases.get(cell.name)
                if waiting:
                    notes.append(["recheck", f"The manual mark for {cell.name} was given before the answer changed."])
            grade_rows.append({"cell": cell.id, "auto_score": score, "needs_manual_grade": waiting})
        comment_rows = [
            {"cell": cell.id, "auto_comment": "No response." if marks.unanswered.get(cell.name) else None}
            for cell in commented
        ]
        for table, rows in ((grades, grade_rows), (comments, comment_rows)):
            if rows:
                keys = {"notebook_id": own_id, "cell_id": bindparam("cell")}
                db.execute(insert(table).values(keys) if is_new else update(table).filter_by(**keys), rows)
        if any(kind not in ("repaired", "late") for kind, _ in notes):
            db.execute(update(submitted_notebooks).filter_by(id=own_id), {"flagged": True})
        db.execute(delete(receipts).filter_by(submitted_notebook_id=own_id))
        db.execute(
            insert(receipts),
            {"submitted_notebook_id": own_id, "fingerprint": fingerprint, "notes": notes, "bases": marks.bases},
        )

    def apply_late_policy(self) -> None:
        """Due dates, extensions and manual marks can all change after grading, and penalties follow them."""
        with self.engine.begin() as db:
            self._apply_late_policy(db, submissions.c.assignment_id == self.assignment.id)

    def _apply_late_policy(self, db: Connection, which: Any) -> None:
        query = (
            select(submissions, submitted_notebooks.c.id.label("own_id"), submitted_notebooks.c.late_submission_penalty)
            .join(submitted_notebooks, submitted_notebooks.c.assignment_id == submissions.c.id)
            .outerjoin(receipts, receipts.c.submitted_notebook_id == submitted_notebooks.c.id)
            .add_columns(receipts.c.notes)
            .where(which)
        )
        rows = db.execute(query).all()
        scores: dict[str, float] = defaultdict(float)
        if late := [row.own_id for row in rows if self._seconds_late(row)]:
            for own_id, score in db.execute(
                select(grades.c.notebook_id, score_of_grade).where(grades.c.notebook_id.in_(late))
            ):
                scores[own_id] += score
        for row in rows:
            penalty = self._penalty(row, scores[row.own_id]) if self._seconds_late(row) else None
            if penalty != row.late_submission_penalty:
                db.execute(update(submitted_notebooks).filter_by(id=row.own_id), {"late_submission_penalty": penalty})

    def _penalty(self, row: Any, score: float) -> Any:
        from nbgrader.preprocessors import AssignLatePenalties

        policy = AssignLatePenalties(config=self.course.config, log=logging.Logger("late", logging.ERROR))
        policy.init_plugin()
        penalty = policy.plugin_inst.late_submission_penalty(row.student_id, score, self._seconds_late(row))
        return None if penalty is None else policy._check_late_penalty(SimpleNamespace(score=score), penalty)

    def _seconds_late(self, submission: Any) -> float:
        if not submission.timestamp or not self.assignment.duedate:
            # The LMS tells only that it was late. Any extension excuses that.
            return float(not submission.extension and any(kind == "late" for kind, _ in submission.notes or ()))
        due = self.assignment.duedate + (submission.extension or dt.timedelta())
        return max(float((submission.timestamp - due).total_seconds()), 0)


def _find_or_add(db: Connection, table: Any, **values: str) -> tuple[str, bool]:
    if found := db.scalar(select(table.c.id).filter_by(**values)):
        return found, False
    row = {"id": api.new_uuid()} | values
    db.execute(insert(table), row)
    return row["id"], True
