"""Keeps names as text in the CSV of `nbgrader export`, which quotes nothing."""

from types import SimpleNamespace
from typing import Any

from nbgrader.plugins import CsvExportPlugin

from course_utils.classroom.lms.sheets import as_text


class _Cell(str):
    """Compares as the name itself, and is quoted when nbgrader formats it into a row."""

    def __format__(self, _spec: str) -> str:
        text = as_text(str(self))
        return '"{}"'.format(text.replace('"', '""')) if any(sign in text for sign in ',"\r\n') else text


class QuotingExport(CsvExportPlugin):  # type: ignore[misc]
    def export(self, gradebook: Any) -> None:
        fields = ("id", "first_name", "last_name", "email")
        students = [
            SimpleNamespace(**{f: _Cell(getattr(each, f) or "") for f in fields}) for each in gradebook.students
        ]
        super().export(
            SimpleNamespace(
                assignments=gradebook.assignments, students=students, find_submission=gradebook.find_submission
            )
        )
