"""`course grade`: a whole class, with many kernels and one writer."""

import concurrent.futures as futures
import contextlib
import datetime as dt
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from nbgrader.utils import parse_utc

from course_utils.errors import CourseError
from course_utils.grading import intake, marking, registration
from course_utils.grading.course import Course
from course_utils.grading.intake import TIMESTAMP
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.limits import Limits
from course_utils.grading.master import Master
from course_utils.grading.records import Receipt, Records, fingerprint_of
from course_utils.grading.repair import notes_of
from course_utils.notebook_file import Notebook, dump_notebook


class Workers(Protocol):
    capacity: int

    def submit(
        self, master: Master, submitted: dict[str, bytes], limits: Limits
    ) -> futures.Future[dict[str, Notebook]]: ...


class LocalWorkers:
    """Threads are enough: the work happens in the kernels."""

    def __init__(self, factory: KernelFactory, jobs: int, private: list[Path]) -> None:
        self.factory, self.private = factory, private
        self.capacity = 2 * jobs
        self.pool = futures.ThreadPoolExecutor(jobs)

    def submit(
        self, master: Master, submitted: dict[str, bytes], limits: Limits
    ) -> futures.Future[dict[str, Notebook]]:
        self.factory.prepare(self.private)
        return self.pool.submit(marking.grade, master, submitted, self.factory, limits)

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Outcome:
    assignment: str
    student: str
    ran: bool
    late: bool
    notes: list[list[str]]

    def has(self, *kinds: str) -> bool:
        return any(kind in kinds for kind, _ in self.notes)


@dataclass(frozen=True)
class _Submission:
    student: str
    files: dict[str, bytes]
    fingerprint: str
    problem: str


def grade_assignment(
    course: Course,
    assignment: str,
    students: list[str],
    workers: Workers,
    advance: Callable[[], None],
    *,
    force: bool = False,
) -> list[Outcome]:
    if not registration.is_current(course, assignment):
        registration.generate(course, assignment)
    master = registration.load_master(course, assignment)
    if foreign := [notebook for notebook in master.notebooks if notebook.language != "python"]:
        raise CourseError(f"{foreign[0].name}.ipynb is written in {foreign[0].language}; this grader runs Python only.")
    with contextlib.closing(Records(course, assignment)) as records:
        known = {} if force else records.receipts()
        ran = set()

        def changed() -> Iterator[_Submission]:
            for student in students:
                submission = _read(course, master, student)
                if _is_stored(course, master, submission, known.get(student)):
                    advance()
                else:
                    yield submission

        for submission, notebooks in _graded(changed(), master, course.limits, workers):
            _store(course, master, records, submission, notebooks)
            ran.add(submission.student)
            advance()
        records.apply_late_policy()
        receipts = records.receipts()
    return [
        Outcome(
            assignment,
            student,
            student in ran,
            receipts[student].seconds_late > 0,
            receipts[student].notes,
        )
        for student in students
    ]


def _read(course: Course, master: Master, student: str) -> _Submission:
    folder = course.folder("submitted", master.assignment, student)
    files, problem = intake.read_submission(folder, course.directory.ignore)
    conditions = f"{master.digest} {course.limits} {problem}"
    return _Submission(student, files, fingerprint_of(files, conditions), problem)


def _is_stored(course: Course, master: Master, submission: _Submission, receipt: Receipt | None) -> bool:
    folder = course.folder("autograded", master.assignment, submission.student)
    return (
        receipt is not None
        and receipt.fingerprints == {submission.fingerprint}
        and all((folder / f"{notebook.name}.ipynb").exists() for notebook in master.notebooks)
    )


def _graded(
    submissions: Iterator[_Submission], master: Master, limits: Limits, workers: Workers
) -> Iterator[tuple[_Submission, dict[str, Notebook]]]:
    """Only a few submissions are in memory at a time, however large the class."""

    def stand_ins(cause: str) -> dict[str, Notebook]:
        return {notebook.name: intake.unreadable(notebook, cause) for notebook in master.notebooks}

    running: dict[futures.Future[Any], _Submission] = {}
    while True:
        for submission in itertools.islice(submissions, workers.capacity - len(running)):
            running[workers.submit(master, submission.files, limits)] = submission
        if not running:
            return
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            submission = running.pop(future)
            try:
                notebooks = stand_ins(submission.problem) if submission.problem else future.result()
            except CourseError:
                raise  # the grader is at fault, not this submission
            except Exception as error:
                notebooks = stand_ins(f"Grading failed with {type(error).__name__}: {error}")
                submission = _Submission(submission.student, submission.files, "try again", "")
            yield submission, notebooks


def _store(
    course: Course, master: Master, records: Records, submission: _Submission, notebooks: dict[str, Notebook]
) -> None:
    """The folder goes first and the marks last, with their receipt. Whatever lacks a receipt is graded again."""
    timestamp = None
    try:
        timestamp = _timestamp(submission.files)
    except ValueError, OverflowError:
        notes_of(next(iter(notebooks.values()))).append(
            ["look", f"{TIMESTAMP} cannot be read, so lateness is unknown."]
        )
    marks = {name: marking.conclude(notebook) for name, notebook in notebooks.items()}
    files = intake.working_files(master, submission.files)
    files |= {f"{name}.ipynb": dump_notebook(notebook).encode() for name, notebook in notebooks.items()}
    folder = course.folder("autograded", master.assignment, submission.student)
    draft = folder.with_name(f".{folder.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    for name, content in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content)
    shutil.rmtree(folder, ignore_errors=True)
    os.rename(draft, folder)
    records.store(submission.student, timestamp, submission.fingerprint, marks)


def _timestamp(files: dict[str, bytes]) -> dt.datetime | None:
    text = files.get(TIMESTAMP, b"").decode("utf-8-sig").strip()
    return parse_utc(text) if text else None
