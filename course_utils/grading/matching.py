"""Finds the master's cells among a student's, whatever an editor did to them."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable

from rapidfuzz import fuzz

from course_utils.grading.master import MasterNotebook, is_answer, is_locked, own_names
from course_utils.notebook_file import Cell, grade_id_of

type Matches = dict[int, int]
"""From the place of a master cell to that of the student's."""


def squeezed(source: str) -> str:
    return "".join(source.split())


def is_untouched(cell: Cell, starter: Cell) -> bool:
    if cell["cell_type"] != "code" or starter["cell_type"] != "code":
        return squeezed(cell["source"]) in ("", squeezed(starter["source"]))
    mine, given = (
        [line for line in map(str.rstrip, each["source"].splitlines()) if line and not line.lstrip().startswith("#")]
        for each in (cell, starter)
    )
    return mine in ([], given)


def match(master: MasterNotebook, cells: list[Cell]) -> Matches:
    matches: Matches = {}

    def cell_id(cell: Cell) -> object:
        return cell.get("id") if isinstance(cell.get("id"), str) else None

    texts = Counter(squeezed(cell["source"]) for cell in master.cells)

    def distinctive_text(cell: Cell) -> object:
        """Blank answer cells all look alike, and so prove nothing."""
        return text if texts[text := squeezed(cell["source"])] == 1 else None

    # A pasted copy keeps its grade id and gets a new cell id, so the original is the one with both.
    keys: tuple[Callable[[Cell], object], ...] = (
        lambda cell: grade_id_of(cell) and cell_id(cell) and (grade_id_of(cell), cell_id(cell)),
        grade_id_of,
        cell_id,
        distinctive_text,
    )
    for key in keys:
        free: dict[object, list[int]] = defaultdict(list)
        for place in sorted(set(range(len(cells))) - set(matches.values())):
            free[key(cells[place])].append(place)
        for index, wanted in enumerate(master.cells):
            if index not in matches and (value := key(wanted)) and (places := free.get(value)):
                matches[index] = places.pop(0)
    _match_by_position(master, cells, matches)
    return matches


def in_order(matches: Matches) -> Matches:
    """The largest part of the matches that keeps the master's order. The rest were moved."""
    pairs = sorted(matches.items())
    tails: list[int] = []
    chains: list[tuple[tuple[int, int], ...]] = []
    for pair in pairs:
        length = bisect.bisect(tails, pair[1])
        tails[length : length + 1] = [pair[1]]
        chains[length : length + 1] = [(*(chains[length - 1] if length else ()), pair)]
    return dict(chains[-1]) if chains else {}


def _match_by_position(master: MasterNotebook, cells: list[Cell], matches: Matches) -> None:
    """Between two cells that were recognised lie the ones that were retyped or answered."""
    fences = [(-1, -1), *in_order(matches).items(), (len(master.cells), len(cells))]
    taken = set(matches.values())
    for (first, start), (last, end) in itertools.pairwise(fences):
        missing = [index for index in range(first + 1, last) if index not in matches]
        free = [place for place in range(start + 1, end) if place not in taken]
        for index in (index for index in missing if not is_answer(master.cells[index])):
            wanted = master.cells[index]["source"]
            for place in free:
                comparable = (
                    is_locked(master.cells[index]) or cells[place]["cell_type"] == master.cells[index]["cell_type"]
                )
                if comparable and fuzz.ratio(wanted, cells[place]["source"][: 2 * len(wanted)], score_cutoff=90):
                    matches[index] = place
                    free.remove(place)
                    break
        answers = [index for index in missing if is_answer(master.cells[index])]
        for index in answers:
            wanted_cell = master.cells[index]
            after = max((matches[other] for other in missing if other < index and other in matches), default=start)
            before = min((matches[other] for other in missing if other > index and other in matches), default=end)
            fitting = [p for p in free if after < p < before and cells[p]["cell_type"] == wanted_cell["cell_type"]]
            names = master.solution_names.get(str(grade_id_of(wanted_cell)), frozenset())
            named = [place for place in fitting if names & own_names(cells[place]["source"])]
            if chosen := named or (
                fitting if len(answers) == 1 or len(fitting) == len(answers) - answers.index(index) else []
            ):
                matches[index] = chosen[0]
                free.remove(chosen[0])
