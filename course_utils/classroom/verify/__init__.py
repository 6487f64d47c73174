"""`course verify`: proves that each lesson runs, grades rightly and gives nothing away."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from traitlets.config import Config

from course_utils.classroom.release import secrets_of
from course_utils.classroom.verify import form, real_tools, trials
from course_utils.classroom.verify.lesson import Lesson
from course_utils.errors import CourseError
from course_utils.grading import registration
from course_utils.grading.course import Course
from course_utils.grading.intake import read_folder
from course_utils.grading.kernels import CannotConfineError, KernelFactory

type Report = Callable[[str, list[str]], None]


def verify(course: Course, assignments: list[str], *, jobs: int, quick: bool, report: Report) -> None:
    """Report each lesson's problems as soon as it is done. The course folder is not changed."""
    with tempfile.TemporaryDirectory(prefix="course-verify-") as folder, _kernels() as factory:
        lessons = []
        for name in assignments:
            try:
                lessons.append(_copy(course, name, Path(folder, name)))
            except CourseError as error:
                report(name, [str(error)])
        wheel = {} if quick else _wheel_files(course, Path(folder))
        steps: dict[str, list[Callable[[], list[str]]]] = {}
        for lesson in lessons:
            steps[lesson.name] = [
                lambda lesson=lesson: [*_release_problems(course, lesson, wheel), *form.problems(lesson)],  # type: ignore[misc]
                *([] if quick else real_tools.steps(lesson)),
                *trials.steps(lesson, factory),
            ]
        with ThreadPoolExecutor(jobs) as pool:
            running = {name: [pool.submit(step) for step in parts] for name, parts in steps.items()}
            for name, parts in running.items():
                report(name, list(dict.fromkeys(problem for part in as_completed(parts) for problem in part.result())))


@contextlib.contextmanager
def _kernels() -> Iterator[KernelFactory]:
    """Only the instructor's own code runs here, so a system that cannot confine may still verify."""
    with KernelFactory(confined=True) as factory, contextlib.suppress(CannotConfineError):
        factory.prepare()
        yield factory
        return
    with KernelFactory(confined=False) as factory:
        yield factory


def _copy(course: Course, name: str, root: Path) -> Lesson:
    config = Config(course.config.copy())
    config["CourseDirectory"] = Config(ignore=course.directory.ignore, root=str(root))
    copy = Course(config)
    shutil.copytree(
        course.folder("source", name),
        copy.folder("source", name),
        ignore=shutil.ignore_patterns(*course.directory.ignore),
    )
    registration.generate(copy, name)
    return Lesson.read(copy, name, course.root / "tests" / "answers" / f"{name}.toml")


def _release_problems(course: Course, lesson: Lesson, wheel: dict[str, bytes]) -> Iterator[str]:
    fresh, kept = (
        read_folder(each.folder("release", lesson.name), course.directory.ignore) for each in (lesson.course, course)
    )
    if fresh != kept:
        yield f"release/ is out of date. Run `course release {lesson.name}`."
    secrets = secrets_of(course, lesson.name)
    yield from secrets.leaks_in(fresh)
    # Later lessons may build on an earlier one's answer, and share everyday lines with its tests.
    others = {name: content for name, content in wheel.items() if "/release/" not in name or lesson.name in name}
    yield from (f"The wheel's {leak}" for leak in secrets.leaks_in(others, whole_blocks_only=True))
    yield from (
        f"The wheel holds {name}." for name in wheel if name.startswith(("source/", "tests/")) or "/source/" in name
    )


def _wheel_files(course: Course, folder: Path) -> dict[str, bytes]:
    """The wheel that this course would hand out, if it is one that builds a wheel."""
    if not (course.root / "course_utils").is_dir():
        return {}
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", str(folder)]
    built = subprocess.run(command, cwd=course.root, capture_output=True, text=True)
    if built.returncode:
        raise CourseError(f"The wheel does not build (`make setup` installs the tools): {built.stderr[-500:]}")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist()}
