"""A scratch course with lesson 1, and ways to hand work in to it."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from course_utils.classroom.marksheet import read_results
from course_utils.classroom.release import release
from course_utils.grading import batch, registration
from course_utils.grading.course import Course
from course_utils.grading.repair import new_cell
from course_utils.notebook_file import KERNEL, grade_id_of, read_notebook

PROJECT = Path(__file__).parents[2]
LESSON = "01_daily_backup"
NOTEBOOK = "daily_backup.ipynb"
FULL_MARKS = 10


def solutions(lesson=LESSON):
    """Only the marked regions, as typed over the starter code. `solutions_in` keeps that code, as some lessons need."""
    cells = read_notebook(next((PROJECT / "source" / lesson).glob("*.ipynb")))["cells"]
    answers = (cell for cell in cells if cell["metadata"].get("nbgrader", {}).get("solution"))
    return {
        grade_id_of(cell): re.search(r"BEGIN SOLUTION.*\n((?s:.*))\n.*END SOLUTION", cell["source"])[1]
        for cell in answers
    }


def blank(lesson=LESSON):
    return read_notebook(next((PROJECT / "release" / lesson).glob("*.ipynb")))


def solved(lesson=LESSON, /, **answers):
    notebook, answers = blank(lesson), solutions(lesson) | answers
    for cell in notebook["cells"]:
        cell["source"] = answers.get(grade_id_of(cell), cell["source"])
    return notebook


def place(notebook, grade_id):
    return next(index for index, cell in enumerate(notebook["cells"]) if grade_id_of(cell) == grade_id)


def code(source):
    return new_cell("code", source)


def make_course(root, lesson=LESSON):
    shutil.copytree(PROJECT / "source" / lesson, root / "source" / lesson)
    shutil.copy(PROJECT / "nbgrader_config.py", root)
    release(Course.at(root), lesson)
    return root


def run(*arguments, cwd, **options):
    """`run("course", ...)` or `run("nbgrader", ...)`, as a user would."""
    command = [Path(sys.executable).with_name(arguments[0]), *map(str, arguments[1:])]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)


class Classroom:
    def __init__(self, root, factory):
        self.root, self.factory = root, factory

    @property
    def course(self):
        return Course.at(self.root)

    def configure(self, *lines):
        with (self.root / "nbgrader_config.py").open("a") as config:
            print(*lines, sep="\n", file=config)

    def submit(self, student, content, name=NOTEBOOK, assignment=LESSON):
        path = self.root / "submitted" / student / assignment / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def grade(self, assignment=LESSON):
        course = self.course
        with contextlib.closing(batch.LocalWorkers(self.factory, 2, [])) as workers:
            outcomes = batch.grade_assignment(course, assignment, course.students(assignment), workers, lambda: None)
        return {outcome.student: outcome for outcome in outcomes}

    def results(self, assignment=LESSON):
        return read_results(self.course, assignment)

    def scores(self, assignment=LESSON):
        """As nbgrader's own API adds them up."""
        with self.course.gradebook() as book:
            return {each.student.id: each.score for each in book.assignment_submissions(assignment)}

    def autograded(self, student):
        return read_notebook(self.root / "autograded" / student / LESSON / NOTEBOOK)

    def mark_by_hand(self, student, grade_id, score, assignment=LESSON, notebook="daily_backup"):
        with self.course.gradebook() as book:
            grade = book.find_grade(grade_id, notebook, assignment, student)
            grade.manual_score, grade.needs_manual_grade = score, False
            book.db.commit()

    def add_ordinary_assignment(self):
        """An nbgrader assignment that knows nothing of course_utils. Gives a function that answers it."""

        def cell(kind, grade_id, source, **roles):
            roles = {"grade": False, "solution": False, "locked": False, "task": False, "schema_version": 3} | roles
            return new_cell(kind, source, {"nbgrader": roles | {"grade_id": grade_id}}) | {"id": grade_id}

        hidden = "### BEGIN HIDDEN TESTS\nassert squares(4) == [1, 4, 9, 16], 'four squares'\n### END HIDDEN TESTS"
        cells = [
            cell(
                "code",
                "squares",
                (
                    "def squares(n):\n    ### BEGIN SOLUTION\n    return [i * i for i in range(1, n + 1)]\n"
                    "    ### END SOLUTION"
                ),
                solution=True,
            ),
            cell("code", "exact", f"assert squares(1) == [1]\n{hidden}", grade=True, locked=True, points=2),
            cell(
                "code",
                "partial",
                "min(len(squares(3)), int(open('cap.txt').read()))",
                grade=True,
                locked=True,
                points=3,
            ),
            cell("markdown", "why", "Because.", grade=True, solution=True, points=4),
        ]
        (folder := self.root / "source" / "ps1").mkdir()
        notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": KERNEL}, "cells": cells}
        (folder / "ps1.ipynb").write_text(json.dumps(notebook))
        (folder / "cap.txt").write_text("3")
        registration.generate(self.course, "ps1")

        def answer(student, source, why=None):
            released = read_notebook(self.root / "release" / "ps1" / "ps1.ipynb")
            released["cells"][0]["source"] = source
            released["cells"][3]["source"] = why or released["cells"][3]["source"]
            return self.submit(student, released, "ps1.ipynb", "ps1")

        return answer
