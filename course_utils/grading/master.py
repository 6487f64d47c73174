"""An assignment as the instructor means it: the released cells, with the hidden tests put back."""

import ast
import builtins
import functools
import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from course_utils.code_reading import global_names, last_name, parse
from course_utils.notebook_file import Cell, code_of, grade_id_of, nbgrader_of

_HIDDEN = re.compile(r"BEGIN HIDDEN TESTS(.*?)END HIDDEN TESTS", re.DOTALL)


@dataclass(frozen=True)
class MasterNotebook:
    name: str
    cells: list[Cell]
    metadata: dict[str, Any]
    solution_names: dict[str, frozenset[str]]
    """For each answer cell, the variables that its solution alone defines."""

    @property
    def language(self) -> str:
        return str(self.metadata.get("kernelspec", {}).get("language", "python")).lower()

    @functools.cached_property
    def code(self) -> str:
        return "\n".join(code_of(cell["source"]) for cell in self.cells if cell["cell_type"] == "code")

    @functools.cached_property
    def modules(self) -> tuple[str, ...]:
        """The parts of Airflow that are worth importing before the fork."""
        pattern = (
            r"^from (airflow\.(?:sdk|providers|dag_processing|timetables)[\w.]*|iomete_airflow_plugin[\w.]*) import"
        )
        needs = {"work.schedule(": "course_utils.dags.schedule", "work.load(": "airflow.dag_processing.dagbag"}
        extra = [module for sign, module in needs.items() if sign in self.code]
        return tuple(sorted({*re.findall(pattern, self.code, re.MULTILINE), *extra}))

    @property
    def runs_dags(self) -> bool:
        return "work.run(" in self.code


@dataclass(frozen=True)
class Master:
    assignment: str
    notebooks: list[MasterNotebook]
    files: dict[str, bytes]
    """The other files in source/, which replace the student's copies."""

    @functools.cached_property
    def digest(self) -> str:
        cells = json.dumps([(notebook.name, notebook.cells) for notebook in self.notebooks], sort_keys=True)
        return digest_of({"": cells.encode(), **self.files})


def digest_of(files: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(content).hexdigest()) for name, content in sorted(files.items())]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def is_answer(cell: Cell) -> bool:
    return nbgrader_of(cell).get("solution") is True


def is_test(cell: Cell) -> bool:
    return nbgrader_of(cell).get("grade") is True and not is_answer(cell) and cell["cell_type"] == "code"


def is_locked(cell: Cell) -> bool:
    return grade_id_of(cell) is not None and not is_answer(cell)


def points_of(cell: Cell) -> float:
    return float(nbgrader_of(cell).get("points") or 0)


def hidden_regions(source: str) -> list[str]:
    return _HIDDEN.findall(source)


def own_names(source: str) -> set[str]:
    """The variables that a cell defines, leaving imports aside."""
    code = code_of(source)
    imported = {
        (alias.asname or alias.name).partition(".")[0]
        for node in ast.walk(parse(code))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    return global_names(code)[0] - imported


@functools.lru_cache(maxsize=256)
def decorators_used(source: str) -> frozenset[str]:
    """Which of `check` and `hidden_test` a cell uses."""
    marks = (mark for node in parse(source).body for mark in getattr(node, "decorator_list", ()))
    return frozenset(map(last_name, marks)) & {"check", "hidden_test"} if "course_utils" in source else frozenset()


@functools.lru_cache(maxsize=256)
def borrowed_names(source: str) -> frozenset[str]:
    """The names that a cell expects the notebook to have."""
    bound, read = global_names(source)
    return frozenset(read - bound - vars(builtins).keys())


def only_observes(source: str) -> bool:
    """True for a test cell that needs nothing from the kernel but `work`, and so can run outside it."""
    return bool(decorators_used(source)) and not borrowed_names(source)
