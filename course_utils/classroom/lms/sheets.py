"""The Canvas gradebook and the Moodle grading worksheet, as spreadsheets save them."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from course_utils.errors import CourseError

type System = Literal["Canvas", "Moodle"]

MAX_BYTES = 50_000_000
_HEADER_WITHIN = 30
_IDENTIFIER = re.compile(r"\D+?\s*(\d+)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class Person:
    row: list[str]
    lms_id: str
    """Canvas's user id, or Moodle's participant number, which differs from one assignment to the next."""
    first_name: str
    last_name: str
    login: str
    email: str
    late: bool

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip() or self.lms_id


def key_of(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def as_text(value: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")) else value


def split_name(name: str) -> tuple[str, str]:
    """First and last name, from "Last, First" or "First Last"."""
    if "," in name:
        last, _, first = name.partition(",")
    else:
        first, _, last = " ".join(name.split()).rpartition(" ")
    return first.strip(), last.strip()


@dataclass(frozen=True)
class Sheet:
    name: str
    system: System
    header: list[str]
    rows: list[list[str]]
    delimiter: str
    has_byte_order_mark: bool

    def column(self, *headings: str) -> int | None:
        keys = [key_of(heading) for heading in self.header]
        return next((keys.index(key) for key in map(key_of, headings) if key in keys), None)

    def cell(self, row: list[str], *headings: str) -> str:
        return "" if (column := self.column(*headings)) is None else row[column].strip()

    def people(self) -> dict[str, Person]:
        """By their id in the LMS."""
        read = self._canvas_person if self.system == "Canvas" else self._moodle_person
        columns = {name: self.column(*headings) for name, headings in _HEADINGS.items()}
        people: dict[str, Person] = {}
        for row in self.rows:
            values = {name: "" if column is None else row[column].strip() for name, column in columns.items()}
            if (person := read(row, values)) and people.setdefault(person.lms_id, person) is not person:
                raise CourseError(f"{self.name} lists the id {person.lms_id} twice. Remove one of the rows.")
        return people

    def _canvas_person(self, row: list[str], values: dict[str, str]) -> Person | None:
        if not values["id"]:
            return None
        if not (number := re.fullmatch(r"(\d+)(?:[.,]0+)?", values["id"])):
            raise CourseError(
                f"{self.name} has the ID {values['id']!r}, which is not a whole number. A spreadsheet may have "
                "reformatted it: use the sheet as it was downloaded."
            )
        first, last = split_name(values["student"]) if values["student"] else (values["first"], values["last"])
        return Person(row, str(int(number[1])), first, last, values["login"], values["email"], late=False)

    def _moodle_person(self, row: list[str], values: dict[str, str]) -> Person | None:
        if not (number := _IDENTIFIER.fullmatch(values["identifier"] or row[0].strip())):
            return None
        email = values["email"] or next(
            (cell.strip() for cell in row[:5] if re.fullmatch(r"\S+@\S+", cell.strip())), ""
        )
        # With translated headings, a name stands between the identifier and the address; blind marking has neither.
        name = values["full_name"] or (row[1] if email and row[1].strip() != email else "")
        late = re.search(r"\blate\b", values["status"], re.IGNORECASE) is not None
        return Person(row, number[1], *split_name(name), "", email, late)

    def number(self, text: str, what: str) -> float:
        text = text.strip()
        if not _NUMBER.fullmatch(text) or not (value := float(text.replace(",", "."))):
            raise CourseError(f"In {self.name}, {what} is {text!r}. It must be a number above 0.")
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise CourseError(f"In {self.name}, {what} is {text!r}, which could be read in two ways. Write it plainly.")
        return value

    def mark(self, value: float, like: str) -> str:
        """A number with the decimal sign that the sheet uses."""
        comma = "," in like or (self.delimiter == ";" and "." not in like)
        return f"{value:.2f}".replace(".", "," if comma else ".")

    def to_bytes(self) -> bytes:
        names = {self.column(*_HEADINGS[name]) for name in ("student", "first", "last", "full_name")}
        rows = ([as_text(cell) if column in names else cell for column, cell in enumerate(row)] for row in self.rows)
        csv.writer(text := io.StringIO(), delimiter=self.delimiter).writerows([self.header, *rows])
        return text.getvalue().encode("utf-8-sig" if self.has_byte_order_mark else "utf-8")


_HEADINGS = {
    "id": ("ID",),
    "student": ("Student", "Student Name"),
    "first": ("FirstName",),
    "last": ("LastName",),
    "login": ("SIS Login ID",),
    "identifier": ("Identifier",),
    "full_name": ("Full name",),
    "email": ("Email address", "Email"),
    "status": ("Status",),
}


def read_sheet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise CourseError(f"{path.name} is larger than the limit of {MAX_BYTES // 1_000_000} MB.")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise CourseError(f"{path} cannot be opened: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CourseError(f"{path.name} is not UTF-8 text. In your spreadsheet, save it as 'CSV UTF-8'.") from None
    csv.field_size_limit(MAX_BYTES)
    for delimiter in ",;\t|":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        rows = [row for row in lines if any(cell.strip() for cell in row)]
        for start, header in enumerate(rows[:_HEADER_WITHIN]):
            if system := _system_of(header, rows[start + 1 : start + 2]):
                body = [row + [""] * (len(header) - len(row)) for row in rows[start + 1 :] if row != header]
                if long := next((row for row in body if any(row[len(header) :])), None):
                    raise CourseError(f"In {path.name}, the row of {long[0]!r} has more cells than there are headings.")
                return Sheet(path.name, system, header, body, delimiter, content.startswith(codecs.BOM_UTF8))
    raise CourseError(
        f"{path.name} is neither a Canvas gradebook (with the columns Student and ID) nor a Moodle grading worksheet "
        "(with Identifier, Grade and Maximum Grade), saved as 'CSV UTF-8'."
    )


def _system_of(header: list[str], following: list[list[str]]) -> System | None:
    keys = set(map(key_of, header))
    if "id" in keys and keys & {"student", "studentname", "lastname"}:
        return "Canvas"
    translated = sum(map(bool, header)) >= 5 and following and not re.search(r"\d", "".join(header))
    return "Moodle" if "identifier" in keys or (translated and _IDENTIFIER.fullmatch(following[0][0].strip())) else None


def moodle_grade_columns(sheet: Sheet) -> tuple[int, int]:
    """The columns Grade and Maximum Grade. In any language, the second holds one number and follows the first."""
    if sheet.column("Identifier") is not None:
        for heading in ("Grade", "Maximum Grade", "Last modified (grade)"):
            if sheet.column(heading) is None:
                raise CourseError(f"{sheet.name} has no column {heading!r}. Marks on a scale cannot be filled in.")
        return int(sheet.column("Grade") or 0), int(sheet.column("Maximum Grade") or 0)
    rows = [person.row for person in sheet.people().values()]
    for column in reversed(range(2, len(sheet.header))):
        if len(values := {row[column].strip() for row in rows}) == 1 and _NUMBER.fullmatch(values.pop()):
            return column - 1, column
    raise CourseError(
        f"No column of {sheet.name} looks like Moodle's maximum grade. Download the worksheet in English."
    )
