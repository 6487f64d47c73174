"""`course import`: from a downloaded zip to submitted/."""

import itertools
import json
import re
import shutil
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import insert, update

from course_utils.classroom.lms.archives import Upload, read_contents
from course_utils.classroom.lms.sheets import Person, System, read_sheet, split_name
from course_utils.classroom.marksheet import Student, read_students
from course_utils.errors import CourseError
from course_utils.grading import records
from course_utils.grading.course import Course
from course_utils.grading.intake import LATE_MARK, TIMESTAMP, read_submission

ORIGIN = "lms.json"
"""Says which upload a submitted folder holds. Export joins Moodle's participant numbers through it."""


@dataclass
class Imported:
    system: System
    new: int = 0
    updated: int = 0
    unchanged: int = 0
    late: int = 0
    unplaced: list[tuple[str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def origins(course: Course, assignment: str) -> dict[str, dict[str, Any]]:
    """For each student whose submission was imported: system, id and attempt."""
    found = {}
    for student in course.students(assignment):
        try:
            origin = json.loads((course.folder("submitted", assignment, student) / ORIGIN).read_bytes())
            found[student] = {
                "system": str(origin["system"]),
                "id": str(origin["id"]),
                "attempt": int(origin["attempt"]),
            }
        except OSError, ValueError, KeyError, TypeError:
            continue
    return found


def import_archive(course: Course, assignment: str, path: Path, roster: Path | None) -> Imported:
    sheet = read_sheet(roster) if roster else None
    people = sheet.people() if sheet else {}
    students = read_students(course)
    expected = {notebook.name for notebook in course.folder("source", assignment).glob("*.ipynb")}
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise CourseError(f"{path} cannot be read as a zip: {error}. Download it again.") from None
    with archive:
        contents = read_contents(archive, {*people, *(student.lms_user_id for student in students.values())}, expected)
        if sheet and sheet.system != contents.system:
            raise CourseError(f"The zip is from {contents.system}, but {sheet.name} is from {sheet.system}.")
        uploads: dict[str, list[Upload]] = defaultdict(list)
        for upload in contents.uploads:
            uploads[upload.lms_id].append(upload)
        done = Imported(contents.system, unplaced=contents.unplaced)
        if sheet and (strangers := sorted(uploads.keys() - people.keys())):
            if len(strangers) == len(uploads):
                raise CourseError(
                    f"Nobody in the zip is in {sheet.name}. Is it the sheet of another assignment or class?"
                )
            done.remarks.append(f"Imported, but not in {sheet.name}: {', '.join(strangers)}.")
        for lms_id in uploads.keys() - people.keys():
            people[lms_id] = Person([], lms_id, *split_name(uploads[lms_id][0].owner), "", "", late=False)
        before = origins(course, assignment)
        ids = _enrol(course, contents.system, people, students, before)
        for lms_id, files in uploads.items():
            folder = course.folder("submitted", assignment, ids[lms_id])
            _place(archive, folder, files, people[lms_id], before.get(ids[lms_id], {}).get("attempt", 0), done)
    return done


def _slug(text: str) -> str:
    return re.sub(r"[^\w.@-]+", "_", unicodedata.normalize("NFC", text).casefold()).strip("._-")[:60]


def _enrol(
    course: Course,
    system: System,
    people: dict[str, Person],
    students: dict[str, Student],
    before: dict[str, dict[str, Any]],
) -> dict[str, str]:
    """Give each person a student id in the gradebook: the one they had, wherever that can be told."""
    ids = {origin["id"]: student for student, origin in before.items() if origin["system"] == system}
    if system == "Canvas":
        ids |= {student.lms_user_id: student.id for student in students.values() if student.lms_user_id}
    by_email = {student.email.casefold(): student.id for student in students.values() if student.email}
    namesakes = Counter(_slug(person.name) for person in people.values())
    known_names = Counter(_slug(student.name) for student in students.values())
    by_name = {_slug(student.name): student for student in students.values() if known_names[_slug(student.name)] == 1}
    taken = set(ids.values())
    with course.gradebook() as book, book.engine.begin() as db:
        for lms_id, person in sorted(people.items()):
            if lms_id not in ids:
                name = _slug(person.name)
                namesake = by_name.get(name) if system == "Moodle" and namesakes[name] == 1 else None
                known = by_email.get(person.email.casefold()) or (
                    namesake.id if namesake and not (namesake.email and person.email) else None
                )
                if system == "Canvas":
                    fresh = _slug(person.login) or lms_id
                    known = known or (fresh if fresh in students else None)
                else:
                    fresh = _slug(person.email.partition("@")[0]) or (name if person.last_name else "") or "participant"
                options = [known, None if fresh in students or fresh == "participant" else fresh]
                ids[lms_id] = next(
                    (option for option in options if option and option not in taken), f"{fresh}_{lms_id}"
                )
                taken.add(ids[lms_id])
            details = {"first_name": person.first_name, "last_name": person.last_name, "email": person.email}
            if not person.row and ids[lms_id] in students:  # a file's name knows less than the gradebook does
                details = {}
            details = {key: value for key, value in details.items() if value}
            details |= {"lms_user_id": lms_id} if system == "Canvas" else {}
            if ids[lms_id] not in students:
                db.execute(insert(records.students), {"id": ids[lms_id], **details})
            elif details:
                db.execute(update(records.students).filter_by(id=ids[lms_id]), details)
    return ids


def _place(
    archive: zipfile.ZipFile, folder: Path, uploads: list[Upload], person: Person, attempt_before: int, done: Imported
) -> None:
    files: dict[str, bytes] = {}
    newest_first = sorted(uploads, key=lambda upload: -upload.attempt)
    for upload in newest_first:
        name = upload.entry.filename
        if upload.filename in files:
            done.remarks.append(f"{name} was passed over for a newer attempt.")
        elif upload.filename in (ORIGIN, LATE_MARK, TIMESTAMP):
            done.unplaced.append((name, "The grader keeps its own records under that name."))
        else:
            try:
                files[upload.filename] = archive.read(upload.entry)
            except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
                done.unplaced.append((name, f"It cannot be unpacked: {error}"))
    if not files:
        return
    old = read_submission(folder, ())[0]
    same_work = {name: content for name, content in old.items() if name not in (ORIGIN, LATE_MARK)} == files
    if (
        late := newest_first[0].late
        or person.late
        or (same_work and LATE_MARK in old and done.system == "Moodle" and not person.row)
    ):
        files[LATE_MARK] = b"The LMS marked this submission as late.\n"
    done.late += late
    if (same_work and late == (LATE_MARK in old)) or newest_first[0].attempt < attempt_before:
        done.unchanged += 1
        if not same_work:
            done.remarks.append(f"{newest_first[0].entry.filename} is older than what was imported before.")
        return
    files[ORIGIN] = json.dumps(
        {"system": done.system, "id": person.lms_id, "attempt": newest_first[0].attempt}
    ).encode()
    draft = folder.with_name(f".{folder.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    for name, content in files.items():
        try:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        except OSError as error:
            done.unplaced.append((f"{person.name}: {name}", f"It cannot be written: {error.strerror}."))
    if folder.exists():
        earlier = (folder.with_name(f".{folder.name}.earlier-{number}") for number in itertools.count(1))
        folder.rename(next(place for place in earlier if not place.exists()))
        done.updated += 1
    else:
        done.new += 1
    draft.rename(folder)
