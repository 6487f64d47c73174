"""`course export`: marks as a table, or filled into the LMS's own sheet. What has no mark stays empty."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from course_utils.classroom.lms.importing import origins
from course_utils.classroom.lms.sheets import Person, Sheet, as_text, key_of, moodle_grade_columns, read_sheet
from course_utils.classroom.marksheet import Result, Student, read_results, read_students
from course_utils.errors import CourseError
from course_utils.grading.course import Course
from course_utils.grading.intake import read_submission
from course_utils.grading.records import fingerprint_of
from course_utils.pages import count, points_text

_CANVAS_COLUMN = re.compile(r"(.*\S)\s*\(\d+\)")


@dataclass
class Exported:
    content: bytes = b""
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class _Marks:
    """One assignment's results, and why the other students have none."""

    def __init__(self, course: Course, assignment: str) -> None:
        self.course, self.name = course, assignment
        self.results = read_results(course, assignment)
        self.submitted = set(course.students(assignment))
        self.origins = origins(course, assignment)

    def status(self, student: str | None) -> str:
        if student not in self.results:
            return "not graded yet" if student in self.submitted else "missing"
        result = self.results[str(student)]
        if student in self.submitted and result.fingerprints:
            files, _ = read_submission(
                self.course.folder("submitted", self.name, result.student.id), self.course.directory.ignore
            )
            if not all(known.startswith(fingerprint_of(files)) for known in result.fingerprints):
                return "changed since grading"
        return result.status


def export_marks(
    course: Course, assignments: list[str], form: str, roster: Path | None, column: str | None
) -> Exported:
    marks = [found for name in assignments if (found := _Marks(course, name)).results]
    if not marks:
        raise CourseError("Nothing has been graded yet. Run `course grade` first.")
    students = read_students(course)
    if form == "csv":
        return _table(marks, students)
    if roster is None:
        raise CourseError(
            f"--format {form} fills in the sheet that you downloaded from {form.title()}. Name it with --roster."
        )
    sheet = read_sheet(roster)
    if sheet.system.lower() != form:
        raise CourseError(f"{sheet.name} is a sheet from {sheet.system}, not from {form.title()}.")
    done = Exported()
    if sheet.system == "Canvas":
        _fill_canvas(sheet, marks, students, column, done)
    else:
        _fill_moodle(sheet, marks, students, done)
    done.content = sheet.to_bytes()
    return done


def _table(marks: list[_Marks], students: dict[str, Student]) -> Exported:
    done = Exported()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(
        [
            "assignment",
            "student_id",
            "last_name",
            "first_name",
            "email",
            "status",
            "score",
            "max_score",
            "late",
            "late_penalty",
            "timestamp",
        ]
    )
    for each in marks:
        points = points_text(next(iter(each.results.values())).points)
        for student_id in sorted({*students, *each.submitted}):
            student, result = students.get(student_id, Student(student_id)), each.results.get(student_id)
            if (status := each.status(student_id)) != "graded":
                done.left_out.append((student.name, each.name, status))
            names = map(as_text, (each.name, student.id, student.last_name, student.first_name, student.email))
            score = points_text(result.score) if result and status == "graded" else ""
            lateness = (
                ["yes" if result.seconds_late else "no", points_text(result.penalty), result.timestamp]
                if result
                else [""] * 3
            )
            writer.writerow([*names, status, score, points, *lateness])
    done.content = text.getvalue().encode("utf-8")
    return done


def _graded(
    each: _Marks, sheet: Sheet, students: dict[str, Student], done: Exported
) -> Iterator[tuple[Person, Result]]:
    """The people of the sheet who have a mark. Everyone else, on either side, goes on the list."""
    by_id = {origin["id"]: student for student, origin in each.origins.items() if origin["system"] == sheet.system}
    if sheet.system == "Canvas":
        by_id |= {student.lms_user_id: student.id for student in students.values() if student.lms_user_id}
    # Those who came through the exchange are known by their address or their login.
    linked = set(by_id.values())
    others = [student for student in students.values() if student.id not in linked]
    by_name = {key.casefold(): student.id for student in others for key in (student.id, student.email) if key}
    placed = set()
    for person in sheet.people().values():
        student = by_id.get(person.lms_id) or by_name.get((person.login or person.email).casefold())
        placed.add(student)
        if (status := each.status(student)) == "graded":
            yield person, each.results[str(student)]
        else:
            done.left_out.append((person.name, each.name, status))
    if not placed & each.results.keys():
        raise CourseError(
            f"Nobody who handed in {each.name} is in {sheet.name}. Is it the sheet of another assignment or class?"
        )
    done.left_out += [
        (r.student.name, each.name, f"not in {sheet.name}") for key, r in each.results.items() if key not in placed
    ]


def _scaled(result: Result, points: float) -> float:
    return result.score * points / result.points if result.points else 0


def _fill_canvas(
    sheet: Sheet, marks: list[_Marks], students: dict[str, Student], chosen: str | None, done: Exported
) -> None:
    titles = {
        index: found[1] for index, text in enumerate(sheet.header) if (found := _CANVAS_COLUMN.fullmatch(text.strip()))
    }
    possible = next((row for row in sheet.rows if "pointspossible" in map(key_of, row)), None)
    if possible is None:
        raise CourseError(f"{sheet.name} has no 'Points Possible' row, which gives each column's scale.")
    if chosen and len(marks) > 1:
        raise CourseError("--column goes with one assignment. Name it, as in `course export ASSIGNMENT --column ...`.")
    filled = set()
    for each in marks:
        columns = _columns_like(chosen or each.name, titles, sheet) or (
            [*titles] if len(titles) == len(marks) == 1 and not chosen else []
        )
        if len(columns) != 1 or columns[0] in filled:
            listed = ", ".join(titles.values())
            problem = f"No single column of {sheet.name} is clearly {chosen or each.name}. It has: {listed}."
            if len(marks) == 1:
                raise CourseError(f"{problem} Name one with --column.")
            done.remarks.append(f"{problem} Export that assignment alone, with --column.")
            continue
        filled.add(column := columns[0])
        points = sheet.number(possible[column], f"Points Possible of {titles[column]}")
        written = 0
        for person, result in _graded(each, sheet, students, done):
            if person.row[column].strip().upper() in ("EX", "N/A"):
                done.left_out.append((person.name, each.name, f"the sheet says {person.row[column].strip()}"))
            else:
                person.row[column] = sheet.mark(_scaled(result, points), like=possible[column])
                written += 1
        done.remarks.append(f"{each.name}: {count(written, 'mark')} in {sheet.header[column]!r}, out of {points:g}.")
    if not filled:
        raise CourseError(done.remarks[0])


def _columns_like(name: str, titles: dict[int, str], sheet: Sheet) -> list[int]:
    def words(text: str) -> set[str]:
        return {word.lstrip("0") for word in re.findall(r"[^\W\d_]+|\d+", text.casefold())}

    exact = [index for index, title in titles.items() if key_of(name) in (key_of(title), key_of(sheet.header[index]))]
    whole = [index for index, title in titles.items() if words(name) <= words(title)]
    topic = {word for word in words(name) if word.isalpha()}
    return exact or whole or [index for index, title in titles.items() if topic and topic <= words(title)]


def _fill_moodle(sheet: Sheet, marks: list[_Marks], students: dict[str, Student], done: Exported) -> None:
    people = sheet.people()
    fitting = [each for each in marks if any(origin["id"] in people for origin in each.origins.values())] or marks
    if len(fitting) > 1:
        raise CourseError(f"A worksheet is for one assignment. Name it: {', '.join(each.name for each in fitting)}.")
    grade, maximum = moodle_grade_columns(sheet)
    written = 0
    for person, result in _graded(each := fitting[0], sheet, students, done):
        if sheet.cell(person.row, "Grade can be changed").casefold() == "no":
            done.left_out.append((person.name, each.name, "the grade is locked in Moodle"))
        else:
            points = sheet.number(person.row[maximum], f"the maximum grade of {person.name}")
            person.row[grade] = sheet.mark(_scaled(result, points), like=person.row[maximum])
            written += 1
    done.remarks.append(f"{each.name}: {count(written, 'mark')} in {sheet.header[grade]!r}.")
