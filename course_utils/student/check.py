"""`course check`: a notebook's visible checks, on a fresh kernel."""

import contextlib
import logging
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from course_utils.errors import CourseError
from course_utils.notebook_file import Cell, is_practice, read_notebook, verdicts_in
from course_utils.student.progress import checks_in, released_lessons


@dataclass(frozen=True)
class Checked:
    exercise: str
    status: str
    message: str


def check_notebook(path: Path, seconds: int) -> list[Checked]:
    """The file itself is not changed."""
    cells = [cell for cell in read_notebook(path)["cells"] if cell["cell_type"] == "code" and not is_practice(cell)]
    checks = checks_in(cells)
    if not checks:
        raise CourseError(f"{path.name} has no checks in it. Give the notebook of a lesson.")
    cells = cells[: max(index for index, cell in enumerate(cells) if cell in checks) + 1]
    ran: Any = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell["source"]) for cell in cells])
    client = NotebookClient(
        ran,
        timeout=seconds,
        allow_errors=True,
        kernel_name="python3",
        store_widget_state=False,
        log=logging.Logger("quiet", 100),
    )
    begun: list[str] = []
    client.on_cell_start = lambda cell, cell_index: begun.append(cell.source)
    stopped = "An earlier cell failed before the check could run."
    try:
        with contextlib.chdir(path.parent):
            client.execute(stderr=subprocess.DEVNULL)
    except (CellTimeoutError, DeadKernelError) as error:
        last = begun[-1].strip().partition("\n")[0]
        what = "ended the kernel" if isinstance(error, DeadKernelError) else f"ran for more than {seconds} seconds"
        stopped = f"Not checked: the cell that starts with `{last[:60]}` {what}."
    results = {}
    for cell in checks_in(ran.cells):
        verdict = next(iter(verdicts_in(cell)), {"status": "not_yet", "messages": [stopped]})
        results[_exercise(cell)] = Checked(_exercise(cell), str(verdict["status"]), " ".join(verdict["messages"]))
    gone = "Its check cell is missing. `course lab NEW_FOLDER` gives you a fresh copy to take it from."
    return [*results.values(), *(Checked(name, "not_yet", gone) for name in _expected(checks) if name not in results)]


def _exercise(check: Cell) -> str:
    return str(check["source"].partition("@course_utils.check(")[2].partition(")")[0].strip("'\""))


def _expected(checks: list[Cell]) -> list[str]:
    """The exercises of the lesson that these checks come from."""
    own = {cell["source"].strip() for cell in checks}
    lessons = (checks_in(read_notebook(path)["cells"]) for path in sorted(released_lessons().glob("*/*.ipynb")))
    return next(
        (list(map(_exercise, lesson)) for lesson in lessons if own & {cell["source"].strip() for cell in lesson}), []
    )
