"""`course new`: a small lesson to start from."""

import re
import string
import tomllib
from importlib import resources
from pathlib import Path

from course_utils.classroom.release import release
from course_utils.errors import CourseError
from course_utils.grading.course import Course
from course_utils.grading.repair import new_cell
from course_utils.notebook_file import KERNEL, dump_notebook


def create_lesson(course: Course, name: str) -> list[Path]:
    if not (parts := re.fullmatch(r"(?:(\d+)[_-])?([A-Za-z][\w-]{0,60})", name, re.ASCII)):
        raise CourseError(f"{name!r} will not do as a name. Use letters, digits and underscores, as in 11_branching.")
    number, topic = parts.groups()
    notebook = course.folder("source", name) / f"{topic}.ipynb"
    answers = course.root / "tests" / "answers" / f"{name}.toml"
    if existing := next((path for path in (notebook.parent, answers) if path.exists()), None):
        raise CourseError(f"{existing} already exists.")
    title = f"{f'{int(number)}. ' if number else ''}{re.sub('[_-]', ' ', topic).capitalize()}"

    def filled(template: str) -> str:
        text = resources.files("course_utils.classroom").joinpath("new_lesson", template).read_text(encoding="utf-8")
        return string.Template(text).substitute(title=title, dag_id=f"{topic}_nightly")

    cells = []
    for entry in tomllib.loads(filled("cells.toml"))["cell"]:
        roles = {"grade": False, "solution": False, "locked": False, "task": False, "schema_version": 3}
        metadata = {"nbgrader": roles | entry["roles"] | {"grade_id": entry["id"]}} if "roles" in entry else {}
        cells.append(
            new_cell(entry["type"], entry["source"].strip(), metadata | entry.get("metadata", {})) | {"id": entry["id"]}
        )
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}, "course_utils": {"minutes": 10}}
    content = dump_notebook({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells})
    for path, text in ((notebook, content), (answers, filled("answers.toml"))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    release(course, name)
    return [notebook, answers, course.folder("release", name)]
