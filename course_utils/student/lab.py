"""`course lab`: a working folder with the lessons, opened in JupyterLab."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from course_utils.errors import CourseError
from course_utils.home import START_PAGE
from course_utils.notebook_file import KERNEL, Notebook, UnreadableError, dump_notebook, read_notebook
from course_utils.student.progress import progress_table, released_lessons

_HERE = Path(__file__).parent
_PROGRESS_CELL = "progress"


def fill_workbook(folder: Path) -> list[Path]:
    """Add the files that are not there yet, and give their paths. A file that exists is never replaced."""
    lessons = released_lessons()
    if folder.resolve() in (lessons.resolve(), lessons.resolve().parent / "source"):
        raise CourseError(f"{folder} holds the course's own copies. Choose another folder to work in.")
    added = []
    try:
        for original in sorted(
            path for path in lessons.glob("*/**/*") if path.is_file() and "__pycache__" not in path.parts
        ):
            if not os.path.lexists(target := folder / original.relative_to(lessons)):
                target.parent.mkdir(parents=True, exist_ok=True)
                added.append(Path(shutil.copyfile(original, target)))
        _refresh_start_page(folder)
    except OSError as error:
        raise CourseError(f"The workbook cannot be written to {error.filename}: {error.strerror}.") from None
    return added


def _refresh_start_page(folder: Path) -> None:
    """Only the table is rewritten, so that notes which the student added stay."""
    path = folder / START_PAGE
    try:
        page = read_notebook(path) if path.exists() else _new_start_page()
    except UnreadableError:
        return
    for cell in page["cells"]:
        if cell.get("id") == _PROGRESS_CELL and cell["cell_type"] == "code":
            cell["outputs"] = [
                {"output_type": "display_data", "data": {"text/markdown": progress_table(folder)}, "metadata": {}}
            ]
    draft = path.with_name(f".{START_PAGE}")
    draft.write_text(dump_notebook(page), encoding="utf-8")
    draft.replace(path)


def _new_start_page() -> Notebook:
    welcome = {
        "cell_type": "markdown",
        "id": "welcome",
        "source": (_HERE / "start_page.md").read_text(encoding="utf-8"),
    }
    table = {"cell_type": "code", "id": _PROGRESS_CELL, "source": "from course_utils import progress\n\nprogress()"}
    return {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": KERNEL},
        "cells": [welcome | {"metadata": {}}, table | {"metadata": {}, "execution_count": None}],
    }


def open_lab(folder: Path, *, port: int | None, browser: bool) -> NoReturn:
    os.chdir(folder)
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(
        filter(None, [str(_HERE / "jupyter"), os.getenv("JUPYTER_CONFIG_PATH")])
    )
    options = [
        "--ServerApp.ip=127.0.0.1",
        f"--LabApp.default_url=/lab/tree/{START_PAGE}",
        # Each of these would otherwise ask a server on the internet.
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        *(["--allow-root"] if os.geteuid() == 0 else []),
        *([f"--port={port}"] if port else []),
        # Jupyter prints the address with a new token at any level, and the others only among its many notices.
        "--log-level=ERROR" if browser else "--no-browser",
    ]
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *options])
