"""Gives `nbgrader generate_feedback` and Formgrader the same page as `course feedback`."""

from pathlib import Path
from typing import Any

from nbconvert.exporters import Exporter
from traitlets import default

from course_utils.classroom.feedback import feedback_page
from course_utils.classroom.marksheet import read_results
from course_utils.classroom.release import secrets_of
from course_utils.grading.course import Course
from course_utils.notebook_file import read_notebook


class FeedbackExporter(Exporter):
    @default("file_extension")
    def _html(self) -> str:
        return ".html"

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        converter: Any = self.parent
        course = Course(converter.config, converter.coursedir)
        student, assignment, name = (resources["nbgrader"][key] for key in ("student", "assignment", "notebook"))
        known = vars(converter).setdefault("course_results", {})
        if assignment not in known:
            known[assignment] = read_results(course, assignment), secrets_of(course, assignment)
        results, secrets = known[assignment]
        page = feedback_page(name, read_notebook(Path(filename)), results[student], secrets)
        return page, resources | {"output_extension": ".html"}
