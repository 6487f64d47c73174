"""A lesson under verification, with its sample answers from tests/answers/."""

import copy
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from course_utils.errors import CourseError
from course_utils.grading import registration
from course_utils.grading.course import Course
from course_utils.grading.master import Master, is_answer
from course_utils.notebook_file import Cell, Notebook, grade_id_of, read_notebook

_MARKER = re.compile(r"^.*(BEGIN|END) SOLUTION.*\n?", re.MULTILINE)


def solutions_in(cells: Iterable[Cell]) -> dict[str, str]:
    """Each answer cell whole, since a solution may need the code that the cell starts with."""
    return {str(grade_id_of(cell)): _MARKER.sub("", cell["source"]) for cell in cells if is_answer(cell)}


@dataclass(frozen=True)
class Right:
    exercise: str
    code: str


@dataclass(frozen=True)
class Wrong:
    exercise: str
    code: str
    marks: float
    says: str


@dataclass(frozen=True)
class Proof:
    question: str
    code: str


@dataclass(frozen=True)
class Lesson:
    course: Course
    name: str
    master: Master
    sources: dict[str, list[Cell]]
    right: list[Right]
    wrong: list[Wrong]
    proofs: list[Proof]

    @classmethod
    def read(cls, course: Course, name: str, answers: Path) -> Lesson:
        try:
            found = tomllib.loads(answers.read_text(encoding="utf-8-sig"))
            right = [Right(**entry) for entry in found.pop("right", ())]
            wrong = [Wrong(**entry) for entry in found.pop("wrong", ())]
            proofs = [Proof(**entry) for entry in found.pop("proof", ())]
        except (OSError, ValueError, TypeError) as error:
            raise CourseError(f"tests/answers/{answers.name} cannot be read: {error}") from None
        if found:
            raise CourseError(f"tests/answers/{answers.name} has an unknown table: {', '.join(found)}.")
        master, sources = registration.load_master(course, name), registration.source_notebooks(course, name)
        return cls(course, name, master, sources, right, wrong, proofs)

    @property
    def solutions(self) -> dict[str, str]:
        return solutions_in(cell for cells in self.sources.values() for cell in cells)

    def answered(self, notebook: str, answers: dict[str, str]) -> Notebook:
        """The released notebook, with these sources typed into its answer cells."""
        released = copy.deepcopy(read_notebook(self.course.folder("release", self.name) / f"{notebook}.ipynb"))
        for cell in released["cells"]:
            cell["source"] = answers.get(str(grade_id_of(cell)), cell["source"])
        return released
