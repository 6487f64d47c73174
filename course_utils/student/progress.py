"""The start page's table of lessons. Progress is read from the saved notebooks."""

import re
from pathlib import Path
from urllib.parse import quote

from course_utils.home import enclosing_workbook
from course_utils.notebook_file import Cell, UnreadableError, as_dict, grade_id_of, read_notebook, verdicts_in


def released_lessons() -> Path:
    """Inside the package when it was installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "release" if (package / "release").is_dir() else package.parent / "release"


def checks_in(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell["cell_type"] == "code" and "@course_utils.check(" in cell["source"]]


def progress_table(workbook: Path) -> str:
    rows = ["| Lesson | Length | Your progress |", "|:--|--:|:--|"]
    for original in sorted(released_lessons().glob("*/*.ipynb")):
        lesson = read_notebook(original)
        place = original.relative_to(released_lessons())
        heading = re.match(r"# (.+)", lesson["cells"][0]["source"])
        minutes = as_dict(lesson["metadata"].get("course_utils")).get("minutes")
        link = f"[{heading[1] if heading else place.parent}]({quote(place.as_posix())})"
        rows.append(
            f"| {link} | {f'{minutes} min' if minutes else ''} | {_progress(workbook / place, lesson['cells'])} |"
        )
    return "\n".join(rows)


def _progress(path: Path, released: list[Cell]) -> str:
    try:
        cells = read_notebook(path)["cells"]
    except UnreadableError:
        return "cannot be read" if path.exists() else "missing: run `course lab` again"
    verdicts = {grade_id_of(cell): verdict["status"] for cell in cells for verdict in verdicts_in(cell)}
    states = [verdicts.get(grade_id_of(cell), "not_attempted") for cell in checks_in(released)]
    if set(states) <= {"not_attempted"}:
        return "not started"
    right = states.count("right")
    return "✓ done" if right == len(states) else f"{'●' * right}{'○' * (len(states) - right)} {right} of {len(states)}"


def progress() -> None:
    """Show the lessons, and how many checks have passed in each saved notebook."""
    from IPython.display import Markdown, display

    display(Markdown(progress_table(enclosing_workbook() or Path.cwd())))
