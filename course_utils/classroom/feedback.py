"""`course feedback`: one self-contained page for each student and notebook."""

import contextlib
import logging
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from markupsafe import Markup

from course_utils import pages
from course_utils.classroom.exercises import exercises_of, without_secrets
from course_utils.classroom.leaks import Secrets
from course_utils.classroom.marksheet import Result, read_results
from course_utils.classroom.release import secrets_of
from course_utils.errors import CourseError
from course_utils.grading.course import Course
from course_utils.grading.sanitising import clean_outputs, markdown_html
from course_utils.notebook_file import Cell, Notebook, read_notebook
from course_utils.widgets.view import styles

_EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")


def feedback_page(name: str, notebook: Notebook, result: Result, secrets: Secrets) -> str:
    sections = []
    for exercise in exercises_of(notebook["cells"], secrets):
        marks = result.marks_for(name, exercise.grade_ids)
        comments = [result.comments.get((name, grade_id)) for grade_id in exercise.grade_ids]
        sections.append(
            {
                "exercise": exercise,
                "score": sum(mark.score for mark in marks),
                "points": sum(mark.points for mark in marks),
                "waiting": any(mark.waiting for mark in marks),
                "comments": [Markup(markdown_html(text)) for text in comments if text],
                "cells": [_shown(cell, secrets) for cell in exercise.cells],
            }
        )
    page = pages.template("course_utils.classroom", "feedback.html")
    return page.render(name=name, result=result, sections=sections, styles=styles())


def _shown(cell: Cell, secrets: Secrets) -> dict[str, Any]:
    if cell["cell_type"] != "code":
        return {"prose": Markup(markdown_html(cell["source"])), "source": "", "outputs": []}
    outputs: list[Any] = []
    for output in (without_secrets(output, secrets) for output in clean_outputs(cell.get("outputs"))):
        data = output.get("data", {})
        if output["output_type"] == "error":
            outputs.append(f"{output['ename']}: {output['evalue']}")
        elif picture := next((kind for kind in ("image/png", "image/jpeg") if kind in data), None):
            outputs.append(Markup('<img alt="Output" src="data:{};base64,{}">').format(picture, data[picture]))
        elif "text/html" in data:
            outputs.append(Markup(data["text/html"]))
        elif text := re.sub(r"\x1b\[[\d;]*m", "", output.get("text") or data.get("text/plain", "")).strip():
            outputs.append(text[:5_000])
    return {"prose": "", "source": cell["source"].strip(), "outputs": outputs}


def write_feedback(course: Course, assignment: str, only: str | None, advance: Callable[[], None]) -> list[Path]:
    """The folders that were written."""
    secrets = secrets_of(course, assignment)
    written = []
    for student, result in read_results(course, assignment, only).items():
        graded, folder = (course.folder(step, assignment, student) for step in ("autograded", "feedback"))
        for name in {name for name, _ in result.marks}:
            if (graded / f"{name}.ipynb").exists():
                page = feedback_page(name, read_notebook(graded / f"{name}.ipynb"), result, secrets)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{name}.html").write_text(page, encoding="utf-8")
        if folder.exists():
            for file in _EXCHANGE_FILES:
                (folder / file).unlink(missing_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    shutil.copyfile(graded / file, folder / file)
            written.append(folder)
        advance()
    return written


def send_through_exchange(course: Course, assignment: str, only: str | None) -> int:
    """`nbgrader release_feedback`, for those who submitted through the exchange. Gives their number."""
    from nbgrader.coursedir import CourseDirectory
    from nbgrader.exchange import ExchangeError, ExchangeFactory

    def used_exchange(student: str) -> bool:
        return all((course.folder("feedback", assignment, student) / file).exists() for file in _EXCHANGE_FILES)

    students = [
        name for name in course.students(assignment, "feedback") if only in (None, name) and used_exchange(name)
    ]
    for student in students:
        directory = CourseDirectory(config=course.config)
        directory.root, directory.assignment_id, directory.student_id = str(course.root), assignment, student
        exchange = ExchangeFactory(config=course.config)
        try:
            exchange.ReleaseFeedback(
                coursedir=directory, config=course.config, log=logging.Logger("quiet", 100)
            ).start()
        except ExchangeError as error:
            raise CourseError(f"The exchange refused the feedback: {error}") from None
    return len(students)
