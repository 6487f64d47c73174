"""A course folder, as nbgrader's own configuration describes it."""

import contextlib
import fcntl
import functools
import glob
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from traitlets import Bool, Float, Integer
from traitlets.config import Application, Config, Configurable

from course_utils.errors import CourseError
from course_utils.grading.limits import Limits


class CourseGrader(Configurable):
    """The grader's settings in nbgrader_config.py."""

    unconfined = Bool(False, help="Run students' code without confinement.").tag(config=True)
    notebook_seconds = Float(Limits.notebook_seconds, help="Time for a whole notebook.").tag(config=True)
    memory_mb = Integer(Limits.memory_mb, help="Memory for all of a submission's processes.").tag(config=True)
    disk_mb = Integer(Limits.disk_mb, help="Size of the scratch folder.").tag(config=True)
    processes = Integer(Limits.processes, help="Processes that a submission may have at once.").tag(config=True)


def read_config(folder: Path) -> Config:
    """The configuration that nbgrader would read in this folder."""
    app = Application(raise_config_file_errors=True, log=logging.Logger("config", logging.CRITICAL))
    try:
        app.load_config_file("nbgrader_config", path=[str(folder), *jupyter_config_path()])
    except Exception as error:
        raise CourseError(f"nbgrader_config.py cannot be read: {type(error).__name__}: {error}") from None
    return app.config


def exchange_root(config: Config) -> Path:
    return Path(config["Exchange"].get("root", "/usr/local/share/nbgrader/exchange"))


class Course:
    def __init__(self, config: Config, directory: Any = None) -> None:
        self.config = config
        self.directory = directory or CourseDirectory(config=config)
        self.root = Path(self.directory.root).absolute()
        self.settings = CourseGrader(config=config)

    @classmethod
    def at(cls, folder: Path) -> Course:
        with contextlib.chdir(folder):
            course = cls(read_config(Path.cwd()))
        if not (course.root / course.directory.source_directory).is_dir():
            raise CourseError(
                f"{course.root} is not a course folder: it has no source/. Run this in the course's folder."
            )
        return course

    @property
    def limits(self) -> Limits:
        settings = self.settings
        timeouts = (
            self.config[name]["timeout"]
            for name in ("Execute", "ExecutePreprocessor")
            if "timeout" in self.config[name]
        )
        cell = next(timeouts, Limits.cell_seconds)
        cell_seconds = cell if cell and cell > 0 else settings.notebook_seconds
        return Limits(cell_seconds, settings.notebook_seconds, settings.memory_mb, settings.disk_mb, settings.processes)

    @property
    def private_paths(self) -> list[Path]:
        """What a submission must not see."""
        return [self.root, *self._secret_paths, exchange_root(self.config)]

    @property
    def _secret_paths(self) -> list[Path]:
        steps = (self.step(name) for name in ("source", "submitted", "autograded", "feedback"))
        return [self.root / name for name in (*steps, self.directory.db_url.removeprefix("sqlite:///"))]

    def step(self, name: str) -> str:
        return str(getattr(self.directory, f"{name}_directory"))

    def folder(self, step: str, assignment: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        return Path(self.directory.format_path(self.step(step), student, assignment))

    def assignments(self, chosen: str | None = None) -> list[str]:
        names = sorted({Path(path).parent.name for path in glob.glob(str(self._pattern("source", "*") / "*.ipynb"))})
        if chosen is None:
            return names
        if (name := Path(chosen).name) not in names:
            raise CourseError(f"There is no assignment {chosen!r} in source/. There are: {', '.join(names)}.")
        return [name]

    def students(self, assignment: str, step: str = "submitted") -> list[str]:
        pattern = self._pattern(step, glob.escape(assignment), "*")
        position = pattern.parts.index("*")
        found = {Path(path).parts[position] for path in glob.glob(str(pattern)) if Path(path).is_dir()}
        return sorted(found - set(self.directory.student_id_exclude.split(",")))

    def _pattern(self, step: str, assignment: str, student: str = ".") -> Path:
        relative = self.directory.directory_structure.format(
            nbgrader_step=self.step(step), student_id=student, assignment_id=assignment
        )
        return Path(glob.escape(str(self.root)), relative)

    @functools.cached_property
    def course_id(self) -> str:
        return str(self.directory.course_id)

    def gradebook(self) -> Any:
        return Gradebook(self.directory.db_url, self.course_id)

    @contextlib.contextmanager
    def sole_writer(self) -> Iterator[None]:
        with open(self.root / ".grading.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CourseError(
                    "Another `course` command is writing to this course. Wait for it to finish."
                ) from None
            try:
                yield
            finally:
                self._close_to_students()

    def _close_to_students(self) -> None:
        """An exchange means that students have accounts here, and a usual umask lets them read everything."""
        if not exchange_root(self.config).is_dir():
            return
        others = 0o007 if self.directory.groupshared else 0o077
        for path in (*self._secret_paths, self.root / ".git", self.root / "tests" / "answers"):
            with contextlib.suppress(OSError):  # not there yet, or a colleague's
                path.chmod(path.stat().st_mode & ~others)
