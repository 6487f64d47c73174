"""The students' commands."""

import json as json_module
import os
from pathlib import Path

from course_utils.cli.output import say
from course_utils.home import enclosing_workbook

_SIGNS = {"right": ("✓", "green"), "not_yet": ("✗", "yellow"), "not_attempted": ("○", None)}


def _workbook(chosen: Path | None) -> Path:
    return (chosen or enclosing_workbook() or Path("workbook")).absolute()


def lab(folder: Path | None = None, /, *, port: int | None = None, no_browser: bool = False) -> None:
    """Put the lessons in a working folder and open JupyterLab. Your work is never overwritten.

    Args:
        folder: Where to work. By default, the workbook that you are in, or else ./workbook.
        port: The port to listen on.
        no_browser: Print the address instead of opening a browser.
    """
    from course_utils.student.lab import fill_workbook, open_lab

    added = fill_workbook(folder := _workbook(folder))
    say(f"Your workbook is in {folder}{f' ({len(added)} files added)' if added else ''}. Press Ctrl-C twice to stop.")
    open_lab(folder, port=port, browser=not no_browser)


def check(notebook: Path, /, *, timeout: int = 60) -> int:
    """Run a saved notebook's checks on a fresh kernel. The exit code is 0 only if all pass.

    Args:
        notebook: A lesson's .ipynb file.
        timeout: Seconds that one cell may take.
    """
    from course_utils.student.check import check_notebook

    results = check_notebook(notebook, timeout)
    for result in results:
        sign, style = _SIGNS[result.status]
        say(f"{sign} {result.exercise}: {result.status.replace('_', ' ')}. {result.message}".strip(), style)
    right = sum(result.status == "right" for result in results)
    say(f"{right} of {len(results)} checks pass.", "bold")
    return int(right < len(results))


def diagnose(path: Path, /, *more: Path, json: bool = False, timeout: float = 30) -> int:
    """Find mistakes in DAG files, folders and notebooks. This imports them, so it runs their code.

    The exit code is 1 if there is any finding.

    Args:
        path: A .py file, a notebook or a folder.
        more: Further ones.
        json: Print a list of objects with path, rule, severity and message.
        timeout: Seconds that one file may take to import.
    """
    from course_utils.student.diagnose import diagnose_paths

    found = []
    for file, finding in diagnose_paths([path, *more], timeout):
        found.append(
            {"path": os.fspath(file), "rule": finding.rule, "severity": finding.severity, "message": finding.message}
        )
        if not json:
            say(f"{file}: {finding.severity} [{finding.rule}]", "red" if finding.severity == "error" else "yellow")
            say(f"  {finding.message}")
    if json:
        print(json_module.dumps(found, indent=2))
    elif not found:
        say("No problems found.", "green")
    return int(bool(found))


def airflow(folder: Path | None = None, /, *, port: int | None = None) -> None:
    """Start real Airflow (UI, scheduler and DAG processor) on your saved DAGs. Ctrl-C stops it.

    Args:
        folder: The workbook whose dags/ folder to use. By default, the one you are in, or else ./workbook.
        port: The port of the UI. By default, a free one.
    """
    from course_utils.student.services import serve

    serve(_workbook(folder), port, say)


def doctor() -> int:
    """Check versions, the kernel, the exchange and confinement, and give the fix for each problem."""
    from course_utils.classroom.doctor import examinations

    broken = False
    for found in examinations():
        sign, style = ("✓", "green") if not found.fix else ("✗", "red") if found.essential else ("!", "yellow")
        say(f"{sign} {found.subject}: {found.state}", style)
        if found.fix:
            say(f"  Fix: {found.fix}")
        broken |= bool(found.fix) and found.essential
    return int(broken)


COMMANDS = (lab, check, diagnose, airflow, doctor)
