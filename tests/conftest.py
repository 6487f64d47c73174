import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings

HOME = tempfile.mkdtemp(prefix="course-tests-")
os.environ["COURSE_AIRFLOW_HOME"] = HOME

import course_utils  # noqa: E402, F401  (before Airflow, as in a lesson)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionfinish():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def factory():
    from course_utils.grading.kernels import KernelFactory

    with KernelFactory(confined=True) as started:
        yield started


@pytest.fixture(scope="session")
def released_course(tmp_path_factory):
    from support.courses import make_course

    return make_course(tmp_path_factory.mktemp("template") / "course")


@pytest.fixture
def course(released_course, tmp_path, factory):
    """A course of its own with lesson 1 released, and nothing handed in."""
    from support.courses import Classroom

    return Classroom(shutil.copytree(released_course, tmp_path / "course"), factory)
