"""Reads a submitted folder, and picks the notebook that the student meant."""

import fnmatch
import stat
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from course_utils.grading import matching
from course_utils.grading.limits import MB, SUBMISSION_BYTES, SUBMISSION_FILES
from course_utils.grading.master import Master, MasterNotebook, is_answer
from course_utils.grading.repair import Repaired, notebook_of, repair
from course_utils.notebook_file import Cell, Notebook, UnreadableError, parse_notebook

TIMESTAMP = "timestamp.txt"
LATE_MARK = "marked_late.txt"
"""Left by `course import` where the LMS says "late" and gives no time."""
_MAX_CANDIDATES = 20
_RECOGNISED = 0.3
"""The share of the master's cells that makes a file one of its copies."""


def is_notebook(name: str) -> bool:
    return ".ipynb" in PurePosixPath(name).name.lower()  # browsers add .json or .txt


def read_folder(folder: Path, ignore: Sequence[str]) -> dict[str, bytes]:
    """Every ordinary file. Links are left out: they could point at the solutions."""
    files: dict[str, bytes] = {}
    size = 0

    def wanted(name: str) -> bool:
        return not any(fnmatch.fnmatch(name, pattern) for pattern in (*ignore, "__MACOSX", "._*"))

    for place, folders, names in folder.walk():
        folders[:] = filter(wanted, folders)
        for path in (place / name for name in names if wanted(name)):
            try:
                if stat.S_ISREG((details := path.lstat()).st_mode):
                    size += details.st_size
                    if size > SUBMISSION_BYTES or len(files) >= SUBMISSION_FILES:
                        limit = f"{SUBMISSION_BYTES // MB} MB and {SUBMISSION_FILES:,} files"
                        raise UnreadableError(f"The folder is larger than the limit of {limit}.")
                    files[path.relative_to(folder).as_posix()] = path.read_bytes()
            except OSError as error:
                raise UnreadableError(f"{path.name} cannot be read: {error.strerror}.") from None
    return files


def read_submission(folder: Path, ignore: Sequence[str]) -> tuple[dict[str, bytes], str]:
    """The files, or else why they cannot be read."""
    try:
        return read_folder(folder, ignore), ""
    except UnreadableError as error:
        return {}, str(error)


def working_files(master: Master, submitted: dict[str, bytes]) -> dict[str, bytes]:
    """What lies beside the notebook as it runs. The master's files win, also over a folder of the same name."""
    folders = {str(parent) for name in master.files for parent in PurePosixPath(name).parents}

    def fits(name: str) -> bool:
        return name not in folders and not any(str(parent) in master.files for parent in PurePosixPath(name).parents)

    return {name: content for name, content in submitted.items() if not is_notebook(name) and fits(name)} | master.files


def unreadable(wanted: MasterNotebook, cause: str) -> Notebook:
    """The blank notebook, which stands in so that Formgrader and feedback have something to show."""
    return notebook_of(wanted, Repaired(repair(wanted, []).cells, [("unreadable", cause)]))


def take_in(master: Master, wanted: MasterNotebook, submitted: dict[str, bytes]) -> Notebook:
    """The student's version of one notebook, repaired and ready to run."""
    expected = f"{wanted.name}.ipynb"
    others = {f"{notebook.name}.ipynb" for notebook in master.notebooks} - {expected}
    names = sorted(
        (name for name in submitted if is_notebook(name) and name not in others), key=lambda n: (n != expected, n)
    )
    candidates: dict[str, tuple[list[Cell], tuple[str, ...]]] = {}
    causes, unfamiliar = [], set()
    for name in names[:_MAX_CANDIDATES]:
        try:
            cells = parse_notebook(submitted[name], name)["cells"]
        except UnreadableError as error:
            causes.append(str(error))
            continue
        matches = matching.match(wanted, cells)
        if len(matches) < _RECOGNISED * len(wanted.cells):
            unfamiliar.add(name)
        if name not in unfamiliar or name == expected or (len(names) == 1 and not others):
            candidates[name] = cells, _work_in(wanted, cells, matches)
    if not candidates and not causes and others & submitted.keys():
        return notebook_of(wanted, Repaired(repair(wanted, []).cells, [("look", f"{expected} was not handed in.")]))
    if not any(work for _, work in candidates.values()) and (causes or not candidates):
        return unreadable(wanted, " ".join(causes) or f"No file in the submission is a copy of {expected}.")
    chosen = max(candidates, key=lambda name: (name not in unfamiliar, len(candidates[name][1])))
    cells, work = candidates[chosen]
    repaired = repair(wanted, cells)
    if chosen != expected or len(candidates) > 1:
        among = f", as the most complete of {', '.join(candidates)}" if len(candidates) > 1 else f" as {expected}"
        repaired.notes.insert(0, ("repaired", f"{chosen} was graded{among}."))
    if rivals := [name for name, (_, other) in candidates.items() if not set(other) <= set(work)]:
        repaired.notes.append(("doubt", f"{', '.join(rivals)} holds other answers, which were not graded."))
    repaired.notes += [("doubt", cause) for cause in causes]
    if LATE_MARK in submitted:
        repaired.notes.append(("late", "The LMS marked this submission as late."))
    if chosen in unfamiliar:
        repaired.notes.append(("doubt", f"{chosen} has few of this assignment's cells. It may be another notebook."))
    return notebook_of(wanted, repaired)


def _work_in(wanted: MasterNotebook, cells: list[Cell], matches: matching.Matches) -> tuple[str, ...]:
    """The answers and added cells of one copy."""
    taken = set(matches.values())
    answers = [
        cells[place]
        for index, place in matches.items()
        if is_answer(wanted.cells[index]) and not matching.is_untouched(cells[place], wanted.cells[index])
    ]
    added = [cell for place, cell in enumerate(cells) if place not in taken and cell["cell_type"] == "code"]
    return tuple(filter(None, (matching.squeezed(cell["source"]) for cell in answers or added)))
