"""Keeps nbgrader's record of an assignment in step with source/, and reads the master from it."""

import logging
from collections import Counter
from typing import Any

from nbgrader.api import MissingEntry

from course_utils.errors import CourseError
from course_utils.grading.course import Course
from course_utils.grading.intake import is_notebook, read_folder
from course_utils.grading.master import Master, MasterNotebook, is_answer, is_locked, own_names, points_of
from course_utils.notebook_file import Cell, grade_id_of, nbgrader_of, read_notebook


class _Complaints(logging.Handler):
    """nbgrader logs the cause of a failure, and raises something that only points at the log."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.causes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage().strip()).startswith("Traceback"):
            self.causes.append(text.splitlines()[-1].partition(": ")[2])


def generate(course: Course, assignment: str) -> None:
    """`nbgrader generate_assignment --force`."""
    from nbgrader.converters import GenerateAssignment, NbGraderException
    from nbgrader.coursedir import CourseDirectory

    log = logging.Logger("nbgrader")
    log.addHandler(complaints := _Complaints())
    directory = CourseDirectory(config=course.config)
    directory.root, directory.assignment_id = str(course.root), assignment
    converter = GenerateAssignment(coursedir=directory, config=course.config, log=log)
    converter.force = True
    release = course.folder("release", assignment)
    before = read_folder(release, ()) if release.is_dir() else {}
    try:
        converter.start()
    except NbGraderException as error:
        for name, content in before.items():  # nbgrader has removed the release that worked
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            (release / name).write_bytes(content)
        raise CourseError(f"nbgrader cannot generate {assignment}: {' '.join(complaints.causes) or error}") from None


def source_notebooks(course: Course, assignment: str) -> dict[str, list[Cell]]:
    paths = sorted(course.folder("source", assignment).glob("*.ipynb"))
    return {path.stem: read_notebook(path)["cells"] for path in paths}


def _recorded(course: Course, assignment: str) -> dict[str, dict[str, Any]]:
    """For each notebook, what the gradebook holds about each cell."""
    with course.gradebook() as book:
        try:
            notebooks = book.find_assignment(assignment).notebooks
        except MissingEntry:
            return {}
        recorded = {}
        for notebook in notebooks:
            points = {cell.name: cell.max_score for cell in (*notebook.grade_cells, *notebook.task_cells)}
            recorded[notebook.name] = {
                cell.name: (cell.source, cell.checksum, points.get(cell.name, 0)) for cell in notebook.source_cells
            }
        return recorded


def is_current(course: Course, assignment: str) -> bool:
    recorded, sources = _recorded(course, assignment), source_notebooks(course, assignment)
    return recorded.keys() == sources.keys() and all(
        (known := recorded[name].get(grade_id))
        and known[2] == points_of(cell)
        and (is_answer(cell) or known[0] == cell["source"])
        and (course.folder("release", assignment) / f"{name}.ipynb").exists()
        for name, cells in sources.items()
        for cell in cells
        if (grade_id := _graded_id(cell))
    )


def _graded_id(cell: Cell) -> str | None:
    roles = nbgrader_of(cell)
    return grade_id_of(cell) if any(roles.get(role) for role in ("grade", "solution", "locked", "task")) else None


def load_master(course: Course, assignment: str) -> Master:
    sources = source_notebooks(course, assignment)
    notebooks = []
    for name, recorded in _recorded(course, assignment).items():
        path = course.folder("release", assignment) / f"{name}.ipynb"
        if not path.exists():
            raise CourseError(f"{path} is missing. Run `course release {assignment}`.")
        released = read_notebook(path)
        cells = [_with_hidden_parts(cell, recorded) for cell in released["cells"]]
        if {grade_id_of(cell) for cell in cells} - {None} != recorded.keys():
            raise CourseError(f"{path} does not match the gradebook. Run `course release {assignment}`.")
        notebooks.append(MasterNotebook(name, cells, released["metadata"], _solution_names(sources.get(name, []))))
    own = course.config["Autograde"].get("exclude_overwriting", {}).get(assignment, ())
    files = read_folder(course.folder("source", assignment), course.directory.ignore)
    return Master(assignment, notebooks, {n: data for n, data in files.items() if not is_notebook(n) and n not in own})


def _with_hidden_parts(cell: Cell, recorded: dict[str, Any]) -> Cell:
    if (grade_id := _graded_id(cell)) not in recorded:
        return cell | {"metadata": {name: value for name, value in cell["metadata"].items() if name != "nbgrader"}}
    source, checksum, points = recorded[str(grade_id)]
    roles = nbgrader_of(cell) | {"checksum": checksum} | ({"points": points} if "points" in nbgrader_of(cell) else {})
    extra = {"released": cell["source"]} if is_locked(cell) else {}
    return cell | {"source": source, "metadata": cell["metadata"] | {"nbgrader": roles} | extra}


def _solution_names(cells: list[Cell]) -> dict[str, frozenset[str]]:
    names = [own_names(cell["source"]) if cell["cell_type"] == "code" else set() for cell in cells]
    uses = Counter(name for defined in names for name in defined)
    return {
        str(grade_id_of(cell)): frozenset(name for name in defined if uses[name] == 1)
        for cell, defined in zip(cells, names, strict=True)
        if is_answer(cell)
    }
