"""Reads notebooks as editors really leave them."""

import functools
import json
from pathlib import Path
from typing import Any

from course_utils.errors import CourseError

MAX_BYTES = 50_000_000
MAX_CELLS = 2_000
MAX_SOURCE = 1_000_000
KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}

type Cell = dict[str, Any]
type Notebook = dict[str, Any]


class UnreadableError(CourseError):
    """The file is not a notebook that can be used."""


def read_notebook(path: Path) -> Notebook:
    try:
        with path.open("rb") as file:
            return parse_notebook(file.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise UnreadableError(f"{path} cannot be opened: {error.strerror}.") from None


def parse_notebook(content: bytes, name: str) -> Notebook:
    """A notebook in which each cell has a type, its source as one string, and metadata."""
    if len(content) > MAX_BYTES:
        raise UnreadableError(f"{name} is larger than the limit of {MAX_BYTES // 1_000_000} MB. Clear its outputs.")
    if not content.strip():
        raise UnreadableError(f"{name} is empty.")
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError) as error:
        kind = "is cut short or damaged" if b'"cells"' in content[:2_000] else "is not a notebook"
        raise UnreadableError(f"{name} {kind} ({str(error)[:100]}).") from None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list):
        raise UnreadableError(f"{name} is not a notebook: it has no list of cells.")
    if len(cells) > MAX_CELLS:
        raise UnreadableError(f"{name} has {len(cells):,} cells; the limit is {MAX_CELLS:,}.")
    return as_dict(notebook) | {
        "cells": [_tidy(cell, name) for cell in cells if isinstance(cell, dict)],
        "metadata": as_dict(notebook.get("metadata")),
    }


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def joined(text: object) -> str:
    """Notebooks store text as one string or as a list of lines."""
    whole = "".join(line for line in text if isinstance(line, str)) if isinstance(text, list) else text
    return whole.encode(errors="replace").decode() if isinstance(whole, str) else ""


def _tidy(cell: Cell, name: str) -> Cell:
    source = joined(cell.get("source")).replace("\r\n", "\n")
    if len(source) > MAX_SOURCE and cell.get("cell_type") == "code":
        raise UnreadableError(f"A cell of {name} has {len(source):,} characters; the limit is {MAX_SOURCE:,}.")
    kind = cell.get("cell_type") if cell.get("cell_type") in ("markdown", "raw") else "code"
    return cell | {"cell_type": kind, "source": source, "metadata": as_dict(cell.get("metadata"))}


def nbgrader_of(cell: Cell) -> dict[str, Any]:
    return as_dict(cell["metadata"].get("nbgrader"))


def grade_id_of(cell: Cell) -> str | None:
    grade_id = nbgrader_of(cell).get("grade_id")
    return grade_id if isinstance(grade_id, str) else None


def is_practice(cell: Cell) -> bool:
    """A cell that only shows something, and that grading may therefore skip."""
    tags = cell["metadata"].get("tags")
    return isinstance(tags, list) and "practice" in tags


def verdicts_in(cell: Cell) -> list[dict[str, Any]]:
    """What the checks in a cell said when it last ran."""
    facts = (
        as_dict(as_dict(as_dict(output).get("metadata")).get("course_utils")) for output in cell.get("outputs") or ()
    )
    return [verdict for verdict in facts if "status" in verdict]


@functools.lru_cache(maxsize=512)
def code_of(source: str) -> str:
    """A cell as plain Python, with its magics and shell lines turned into calls."""
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return str(TransformerManager().transform_cell(source))
    except Exception:
        return source


def dump_notebook(notebook: Notebook) -> str:
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
