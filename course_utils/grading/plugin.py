"""Gives `nbgrader autograde` and Formgrader's button the same grading. nbgrader_config.py names these classes."""

import atexit
import contextlib
import functools
import shutil
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbconvert.exporters import NotebookExporter
from nbgrader.converters import NbGraderException
from nbgrader.exchange.default import ExchangeCollect
from nbgrader.preprocessors import NbGraderPreprocessor

from course_utils.errors import CourseError
from course_utils.grading import intake, marking, registration
from course_utils.grading.course import Course
from course_utils.grading.execution import execute
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.master import Master, MasterNotebook
from course_utils.grading.records import Records, fingerprint_of


@functools.cache
def _factory(confined: bool) -> KernelFactory:
    """nbgrader makes new preprocessors for each notebook, and Airflow should be imported only once."""
    factory = KernelFactory(confined=confined)
    atexit.register(factory.close)
    return factory


class _Job:
    """The submission that nbgrader is working on."""

    def __init__(self, converter: Any, resources: Any) -> None:
        self.course = Course(converter.config, converter.coursedir)
        self.student, self.assignment, name = (
            resources["nbgrader"][key] for key in ("student", "assignment", "notebook")
        )
        masters: dict[str, Master] = vars(converter).setdefault("course_masters", {})
        if self.assignment not in masters:
            masters[self.assignment] = registration.load_master(self.course, self.assignment)
        self.master = masters[self.assignment]
        self.wanted: MasterNotebook = next(notebook for notebook in self.master.notebooks if notebook.name == name)
        self.folder = self.course.folder("submitted", self.assignment, self.student)

    def files(self) -> dict[str, bytes]:
        return intake.read_submission(self.folder, self.course.directory.ignore)[0]


class RepairingExporter(NotebookExporter):
    """Repair has to happen as the file is read: nbgrader's own reader refuses a damaged notebook."""

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        job = _Job(self.parent, resources)
        if Path(filename).absolute().parent != job.folder:
            return super().from_filename(filename, resources, **options)
        files, problem = intake.read_submission(job.folder, job.course.directory.ignore)
        notebook = intake.unreadable(job.wanted, problem) if problem else intake.take_in(job.master, job.wanted, files)
        return self.from_notebook_node(nbformat.from_dict(notebook), resources, **options)  # type: ignore[no-untyped-call]


class ConfinedExecute(NbGraderPreprocessor):  # type: ignore[misc]
    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        job = _Job(self.parent.parent, resources)
        if job.wanted.language != "python":
            raise NbGraderException(f"This grader runs Python only, and the notebook is in {job.wanted.language}.")
        factory = _factory(not job.course.settings.unconfined)
        try:
            factory.prepare(job.course.private_paths)
        except CourseError as error:
            _factory.cache_clear()
            raise NbGraderException(str(error)) from None
        execute(nb, job.wanted, intake.working_files(job.master, job.files()), factory, job.course.limits)
        return nbformat.from_dict(nb), resources


class SaveMarks(NbGraderPreprocessor):  # type: ignore[misc]
    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        job = _Job(self.parent.parent, resources)
        marks = marking.conclude(nb)
        timestamp = job.course.directory.get_existing_timestamp(str(job.folder))
        with contextlib.closing(Records(job.course, job.assignment)) as records:
            records.store(job.student, timestamp, fingerprint_of(job.files()), {job.wanted.name: marks})
        for _, note in marks.notes:
            self.log.warning("%s: %s", job.student, note)
        return nbformat.from_dict(nb), resources


class CollectWithoutLinks(ExchangeCollect):  # type: ignore[misc]
    """The instructor's copy of a student's link would be the file it points at, such as the solutions."""

    def do_copy(self, src: str, dest: str, log: Any = None) -> None:
        with tempfile.TemporaryDirectory() as folder:
            without_links = shutil.copytree(src, Path(folder, "submission"), ignore=_links)
            super().do_copy(str(without_links), dest, log)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder).is_symlink() or Path(folder, name).is_symlink()]
