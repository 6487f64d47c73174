"""Runs a lesson under papermill and under unmodified nbgrader."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from course_utils.classroom.marksheet import read_results
from course_utils.classroom.verify.lesson import Lesson
from course_utils.grading.master import is_test
from course_utils.notebook_file import Cell, dump_notebook, grade_id_of, read_notebook

SECONDS = 600


def steps(lesson: Lesson) -> list[Callable[[], list[str]]]:
    return [functools.partial(lambda step: list(step(lesson)), step) for step in (_papermill, _nbgrader)]


def _run(lesson: Lesson, folder: Path, *command: str) -> str:
    """Empty if the command succeeds, else the end of what it printed."""
    private = lesson.course.root / f"home-{command[0]}"
    settings = {
        "COURSE_AIRFLOW_HOME": str(private),
        "JUPYTER_CONFIG_DIR": str(private),
        "NBGRADER_EXECUTION": "validate",
    }
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    return f"{command[0]} failed: {done.stderr[-1_500:]}" if done.returncode else ""


def _failures(cells: list[Cell]) -> Iterator[tuple[Cell, str]]:
    for number, cell in enumerate(cells, 1):
        name = f"cell {grade_id_of(cell) or f'number {number}'}"
        for output in cell.get("outputs", ()):
            if output["output_type"] == "error":
                yield cell, f"{name} raises {output['ename']}: {output['evalue'][:300]}"


def _papermill(lesson: Lesson) -> Iterator[str]:
    folder = shutil.copytree(lesson.course.folder("source", lesson.name), lesson.course.root / "papermill")
    for name in lesson.sources:
        if failure := _run(lesson, folder, "papermill", f"{name}.ipynb", "ran.ipynb", "--no-progress-bar"):
            ran = read_notebook(folder / "ran.ipynb")["cells"] if (folder / "ran.ipynb").exists() else []
            yield next((f"Under papermill, {text}" for _, text in _failures(ran)), failure)


def _nbgrader(lesson: Lesson) -> Iterator[str]:
    course = lesson.course
    for student, answers in (("solution", lesson.solutions), ("blank", {})):
        (folder := course.folder("submitted", lesson.name, student)).mkdir(parents=True)
        for name in lesson.sources:
            (folder / f"{name}.ipynb").write_text(dump_notebook(lesson.answered(name, answers)), encoding="utf-8")
    if failure := _run(lesson, course.root, "nbgrader", "autograde", lesson.name):
        yield failure
        return
    results = read_results(course, lesson.name)
    for (_, grade_id), mark in results["solution"].marks.items():
        if mark.score != mark.points and not mark.waiting:
            yield f"Under nbgrader, the solution gets {mark.score:g} of {mark.points:g} for {grade_id}."
    if score := results["blank"].score:
        yield f"Under nbgrader, the blank notebook gets {score:g} points."
    for name in lesson.sources:
        solution, blank = (
            read_notebook(course.folder("autograded", lesson.name, student) / f"{name}.ipynb")["cells"]
            for student in ("solution", "blank")
        )
        yield from (f"With the solutions, {text}" for _, text in _failures(solution))
        yield from (f"In the blank notebook, {text}" for cell, text in _failures(blank) if not is_test(cell))
