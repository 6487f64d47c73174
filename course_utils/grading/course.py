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


class Course:
    def __init__(self, config: Config, directory: Any = None) -> None:
        self.config = config
        self.directory = directory or CourseDirectory(config=config)
        self.root = Path(self.directory.root).absolute()
        self.settings = CourseGrader(config=config)

    @classmethod
    def at(cls, folder: Path) -> Course:
        """Read the configuration that nbgrader would read in this folder."""
        with contextlib.chdir(folder):
            app = Application(raise_config_file_errors=True, log=logging.Logger("config", logging.CRITICAL))
            try:
                app.load_config_file("nbgrader_config", path=[str(Path.cwd()), *jupyter_config_path()])
            except Exception as error:
                raise CourseError(f"nbgrader_config.py cannot be read: {type(error).__name__}: {error}") from None
            course = cls(app.config)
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
        exchange = self.config["Exchange"].get("root", "/usr/local/share/nbgrader/exchange")
        steps = (self.root / self.step(name) for name in ("source", "submitted", "autograded", "feedback"))
        return [self.root, *steps, Path(exchange), Path(self.directory.db_url.removeprefix("sqlite:///"))]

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
            yield
