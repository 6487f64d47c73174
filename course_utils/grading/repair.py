"""Rebuilds a submission around the master's cells, keeping all that the student wrote."""

import copy
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from course_utils.grading import matching
from course_utils.grading.master import MasterNotebook, is_answer, is_locked, is_test, own_names
from course_utils.grading.matching import is_untouched, squeezed
from course_utils.grading.sanitising import clean_prose
from course_utils.notebook_file import Cell, Notebook, grade_id_of, nbgrader_of

type NoteKind = Literal["repaired", "look", "doubt", "late", "unreadable"]
"""A doubt needs a look only if marks were lost."""


@dataclass
class Repaired:
    cells: list[Cell] = field(default_factory=list)
    notes: list[tuple[NoteKind, str]] = field(default_factory=list)


def notebook_of(master: MasterNotebook, repaired: Repaired) -> Notebook:
    metadata = {name: master.metadata[name] for name in ("kernelspec", "language_info") if name in master.metadata}
    cells = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(repaired.cells)]
    facts = {"notes": [list(note) for note in repaired.notes]}
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata | {"course_utils": facts}, "cells": cells}


def notes_of(notebook: Notebook) -> list[list[str]]:
    notes: list[list[str]] = notebook["metadata"].setdefault("course_utils", {}).setdefault("notes", [])
    return notes


def new_cell(kind: str, source: str, metadata: dict[str, Any] | None = None) -> Cell:
    cell: Cell = {"cell_type": kind, "source": source, "metadata": copy.deepcopy(metadata or {})}
    return cell | {"outputs": [], "execution_count": None} if kind == "code" else cell


def _own_cell(cell: Cell) -> Cell:
    """A cell that the student added, without any of its metadata or outputs."""
    return new_cell("code", cell["source"]) if cell["cell_type"] == "code" else new_cell("markdown", clean_prose(cell))


def repair(master: MasterNotebook, cells: list[Cell]) -> Repaired:
    return _Repair(master, cells).run()


class _Repair:
    def __init__(self, master: MasterNotebook, cells: list[Cell]) -> None:
        self.master, self.cells = master, cells
        self.matches = matching.match(master, cells)
        self.in_order = matching.in_order(self.matches)
        self.result = Repaired()
        self.added: dict[int, list[int]] = defaultdict(list)
        """The student's own cells, under the master cell that they follow."""
        self.affected: dict[str, list[str]] = defaultdict(list)

    def run(self) -> Repaired:
        self._place_added_cells()
        for index, cell in enumerate(self.master.cells):
            if is_answer(cell) and cell["cell_type"] == "code":
                self._find_stray_answer(index)
        for index in range(-1, len(self.master.cells)):
            if index >= 0 and (restored := self._restore(index)):
                self.result.cells.append(restored)
            self.result.cells += [_own_cell(self.cells[place]) for place in self.added[index]]
        for what, names in self.affected.items():
            listed = ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
            self.result.notes.append(("repaired", f"{what}: {listed}."))
        return self.result

    def _place_added_cells(self) -> None:
        anchors = {place: index for index, place in self.in_order.items()}
        taken = set(self.matches.values())
        locked = {grade_id_of(cell): cell for cell in self.master.cells if is_locked(cell)}
        current = -1
        for place, cell in enumerate(self.cells):
            current = anchors.get(place, current)
            if place in taken:
                continue
            if grade_id := grade_id_of(cell):
                self.affected["A copy of a course cell was treated as an ordinary cell"].append(grade_id[:40])
            # A copied check would cut the student's answer off from its real one.
            if not (grade_id in locked and self._is_as_released(cell, locked[grade_id])):
                self.added[current].append(place)

    @staticmethod
    def _is_as_released(cell: Cell, wanted: Cell) -> bool:
        return squeezed(cell["source"]) == squeezed(wanted["metadata"].get("released", wanted["source"]))

    def _restore(self, index: int) -> Cell | None:
        wanted = self.master.cells[index]
        found = self.cells[self.matches[index]] if index in self.matches else None
        grade_id = grade_id_of(wanted)
        metadata = {name: value for name, value in wanted["metadata"].items() if name != "released"}
        if grade_id is None:
            if found and squeezed(found["source"]) == squeezed(wanted["source"]):
                return new_cell(wanted["cell_type"], wanted["source"], metadata)
            return found and _own_cell(found)
        if not found:
            self.affected["A missing cell was put back"].append(grade_id)
        elif grade_id_of(found) != grade_id or nbgrader_of(found).get("schema_version") != nbgrader_of(wanted).get(
            "schema_version"
        ):
            self.affected["A cell's grading details were missing or damaged, and were restored"].append(grade_id)
        elif index not in self.in_order:
            self.affected["A moved cell was put back in its place"].append(grade_id)
        elif found["cell_type"] != wanted["cell_type"]:
            self.affected["A cell's type was changed back"].append(grade_id)
        elif is_locked(wanted) and not self._is_as_released(found, wanted):
            self.affected["A read-only cell differed from the current release, and was restored"].append(grade_id)
        source = wanted["source"]
        if is_answer(wanted) and found and squeezed(found["source"]) != squeezed(source):
            source = found["source"] if wanted["cell_type"] == "code" else clean_prose(found)
        return new_cell(wanted["cell_type"], source, metadata)

    def _find_stray_answer(self, index: int) -> None:
        """Move an answer that was typed into a new cell to where its tests will see it."""
        starter = self.master.cells[index]
        grade_id = str(grade_id_of(starter))
        later = range(index + 1, len(self.master.cells))
        next_answer = next((other for other in later if is_answer(self.master.cells[other])), len(self.master.cells))
        tests = [other for other in range(index + 1, next_answer) if is_test(self.master.cells[other])]
        if not tests:
            return
        names = self.master.solution_names.get(grade_id, frozenset())
        others = frozenset().union(*self.master.solution_names.values())
        code = {
            place: anchor
            for anchor, places in self.added.items()
            for place in places
            if self.cells[place]["cell_type"] == "code" and not is_untouched(self.cells[place], starter)
        }
        fitting = [
            place
            for place, anchor in sorted(code.items())
            if grade_id_of(self.cells[place]) == grade_id
            or names & own_names(self.cells[place]["source"])
            or (not names and index <= anchor < next_answer and not others & own_names(self.cells[place]["source"]))
        ]
        strays = [place for place in fitting if not index <= code[place] < tests[0]]
        worked = index in self.matches and not is_untouched(self.cells[self.matches[index]], starter)
        if not strays or (worked and all(code[place] < index for place in strays)):
            return
        defined = [own_names(self.cells[place]["source"]) & names for place in strays]
        rivals = len({squeezed(self.cells[place]["source"]) for place in strays}) > 1 and (
            not names or sum(map(len, defined)) > len(set().union(*defined))
        )
        if worked or rivals or len(strays) < len(fitting):
            self.result.notes.append(
                ("doubt", f"Another cell may hold an answer to {grade_id}. It was run where it stands.")
            )
            return
        for place in strays:
            self.added[code[place]].remove(place)
        self.added[index] += strays
        self.affected["An answer in a new cell was moved to its exercise"].append(grade_id)
