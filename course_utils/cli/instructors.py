"""The instructors' commands."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from course_utils.cli.output import progress_bar, say, table
from course_utils.errors import CourseError
from course_utils.pages import count

if TYPE_CHECKING:
    from course_utils.grading.batch import Outcome
    from course_utils.grading.course import Course

Jobs = Annotated[int, Parameter(validator=validators.Number(gte=1))]
_CORES = os.process_cpu_count() or 1


def _course() -> Course:
    from course_utils.grading.course import Course

    return Course.at(Path.cwd())


def release(assignment: str | None = None, /) -> None:
    """Build the students' copies in release/, and record the tests in the gradebook.

    Args:
        assignment: One folder of source/. By default, all.
    """
    from course_utils.classroom import release

    course = _course()
    with course.sole_writer():
        for name in course.assignments(assignment):
            release.release(course, name)
            say(f"Released {name}.")


def verify(assignment: str | None = None, /, *, jobs: Jobs = _CORES, quick: bool = False) -> int:
    """Prove that the lessons run, grade rightly and give nothing away.

    Args:
        assignment: One folder of source/. By default, all.
        jobs: How many things to run at once.
        quick: Leave out papermill, unmodified nbgrader and the wheel. For use while writing a lesson.
    """
    from course_utils.classroom import verify

    failed = []

    def report(name: str, problems: list[str]) -> None:
        say(f"{'✗' if problems else '✓'} {name}", "red" if problems else "green")
        for problem in problems:
            say(f"  - {problem}")
        failed.append(bool(problems))

    course = _course()
    verify.verify(course, course.assignments(assignment), jobs=jobs, quick=quick, report=report)
    say(f"lessons: {failed.count(False)} passed, {failed.count(True)} failed")
    return int(any(failed))


def import_(assignment: str, archive: Annotated[Path, Parameter(name="zip")], /, *, roster: Path | None = None) -> int:
    """Unpack a Canvas or Moodle download into submitted/. The exit code is 1 if a file could not be placed.

    Args:
        assignment: The folder of source/ that these are submissions for.
        archive: The downloaded zip.
        roster: The Canvas gradebook or Moodle grading worksheet, as CSV. It gives the students' names.
    """
    from course_utils.classroom.lms.importing import import_archive

    course = _course()
    with course.sole_writer():
        done = import_archive(course, course.assignments(assignment)[0], archive, roster)
    say(f"{done.system}: {done.new} new, {done.updated} updated, {done.unchanged} unchanged; {done.late} late.")
    for remark in done.remarks:
        say(remark, "yellow")
    if done.unplaced:
        table(("Not placed", "Why"), done.unplaced)
    return int(bool(done.unplaced))


def grade(
    assignment: str | None = None,
    /,
    *,
    student: str | None = None,
    jobs: Jobs = _CORES,
    force: bool = False,
    scheduler: str | None = None,
    unconfined: bool = False,
) -> None:
    """Grade what is new or changed in submitted/. Manual marks and comments are kept.

    Args:
        assignment: One folder of source/. By default, all.
        student: Only this student.
        jobs: How many submissions to run at once.
        force: Also grade those that have not changed.
        scheduler: The address of a Dask scheduler, to grade on its workers.
        unconfined: Run students' code with all your rights, where the system cannot confine it.
    """
    from course_utils.grading.kernels import KernelFactory

    with contextlib.ExitStack() as stack:
        # Started first, so that Airflow is imported over there while nbgrader is imported here.
        factory = None if scheduler else stack.enter_context(KernelFactory(confined=not unconfined))
        from course_utils.grading import batch, cluster

        course = _course()
        stack.enter_context(course.sole_writer())
        if factory and factory.confined and course.settings.unconfined:
            factory = stack.enter_context(KernelFactory(confined=False))
        classes = {
            name: [s for s in course.students(name) if student in (None, s)] for name in course.assignments(assignment)
        }
        if not (total := sum(map(len, classes.values()))):
            whose = f" from {student}" if student else ""
            raise CourseError(
                f"There is no submission{whose} in submitted/. Use `course import` or `nbgrader collect` first."
            )
        workers = (
            batch.LocalWorkers(factory, jobs, course.private_paths)
            if factory
            else cluster.ClusterWorkers(
                str(scheduler), confined=not (unconfined or course.settings.unconfined), private=course.private_paths
            )
        )
        stack.callback(workers.close)
        outcomes: list[Outcome] = []
        with progress_bar("Grading", total) as advance:
            for name, students in classes.items():
                outcomes += (
                    batch.grade_assignment(course, name, students, workers, advance, force=force) if students else []
                )
    _summarise(outcomes)


def _summarise(outcomes: list[Outcome]) -> None:
    notes = [
        (each.student, each.assignment, text)
        for each in outcomes
        for kind, text in each.notes
        if kind != "late" and (kind != "repaired" or each.ran)
    ]
    if notes:
        table(("Student", "Assignment", "Note"), notes)
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.assignment].append(outcome)
    rows = [
        (
            name,
            sum(not each.has("unreadable") for each in group),
            sum(each.has("repaired") for each in group),
            sum(each.late for each in group),
            sum(each.has("look", "recheck") for each in group),
            sum(each.has("unreadable") for each in group),
        )
        for name, group in groups.items()
    ]
    table(("Assignment", "Graded", "Repaired", "Late", "Needs a look", "Unreadable"), rows)
    ran = sum(outcome.ran for outcome in outcomes)
    say(f"{count(ran, 'submission')} run, {len(outcomes) - ran:,} unchanged.")


def feedback(assignment: str | None = None, /, *, student: str | None = None, release: bool = False) -> None:
    """Write a page for each graded student into feedback/.

    Args:
        assignment: One folder of source/. By default, all.
        student: Only this student.
        release: Also return the pages through nbgrader's exchange.
    """
    from course_utils.classroom.feedback import send_through_exchange, write_feedback

    course = _course()
    written = 0
    for name in course.assignments(assignment):
        if graded := course.students(name, "autograded"):
            with course.sole_writer(), progress_bar(name, len(graded)) as advance:
                written += len(write_feedback(course, name, student, advance))
            if release:
                sent = send_through_exchange(course, name, student)
                say(f"{name}: returned to {count(sent, 'student')} through the exchange.")
    if not written:
        raise CourseError("Nothing has been graded yet. Run `course grade` first.")
    say(f"Wrote feedback for {count(written, 'submission')} into {course.step('feedback')}/.")


def report(assignment: str | None = None, /, *, to: Path = Path("report.html")) -> None:
    """Write one page on how the class did: scores, pass rates, common mistakes and who needs help.

    Args:
        assignment: One folder of source/. By default, all that have marks.
        to: The file to write.
    """
    from course_utils.classroom.report import report_page

    course = _course()
    _write(to, report_page(course, course.assignments(assignment)).encode())


def export(
    assignment: str | None = None,
    /,
    *,
    to: Path,
    format: Literal["csv", "canvas", "moodle"] = "csv",
    roster: Path | None = None,
    column: str | None = None,
) -> None:
    """Write the marks as a table, or into a copy of the sheet that you downloaded from your LMS.

    Args:
        assignment: One folder of source/. By default, all that have marks.
        to: The file to write.
        format: A plain table, a Canvas gradebook or a Moodle grading worksheet.
        roster: The downloaded sheet to fill in. Canvas and Moodle need it.
        column: The Canvas column to fill in, if its title does not resemble the assignment's name.
    """
    from course_utils.classroom.lms.exporting import export_marks

    if roster and to.exists() and roster.exists() and to.samefile(roster):
        raise CourseError("--to is the downloaded sheet itself. Choose another name, so that the original is kept.")
    course = _course()
    done = export_marks(course, course.assignments(assignment), format, roster, column)
    if done.left_out:
        table(("Student", "Assignment", "No mark, because"), done.left_out)
    for remark in done.remarks:
        say(remark)
    _write(to, done.content)


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise CourseError(f"{path} cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}.")


def new(name: str, /) -> None:
    """Make a lesson skeleton that already passes `course verify`.

    Args:
        name: The assignment's name, such as 11_branching.
    """
    from course_utils.classroom.skeleton import create_lesson

    course = _course()
    with course.sole_writer():
        for path in create_lesson(course, name):
            say(f"Wrote {os.path.relpath(path)}.")


COMMANDS = (release, verify, import_, grade, feedback, report, export, new)
