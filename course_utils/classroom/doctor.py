"""`course doctor`: what is wrong with this installation, and the fix."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from course_utils.errors import CourseError
from course_utils.grading.kernels import CannotConfineError, KernelFactory
from course_utils.home import airflow_home

_REINSTALL = "Run `make setup` in the course folder, or install the course's wheel again."


@dataclass(frozen=True)
class Examination:
    subject: str
    state: str
    fix: str = ""
    essential: bool = True
    """False for what only instructors, or only one lesson, need."""


def examinations() -> Iterator[Examination]:
    with KernelFactory(confined=True) as factory:  # it starts up while the rest is examined
        yield _libraries()
        yield _iomete()
        yield _kernel()
        yield _home()
        yield _exchange()
        yield _confinement(factory)


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _libraries() -> Examination:
    wrong = []
    for wanted in map(Requirement, metadata.requires("airflow-workbook") or ()):
        found = _version(wanted.name)
        if (not wanted.marker or wanted.marker.evaluate({"extra": ""})) and not (found and found in wanted.specifier):
            wrong.append(f"{wanted.name} is {found or 'missing'} but should be {wanted.specifier}")
    if wrong:
        return Examination("Versions", "; ".join(wrong), _REINSTALL)
    names = ("apache-airflow", "jupyterlab", "nbgrader")
    return Examination(
        "Versions", ", ".join([f"Python {sys.version.split()[0]}", *(f"{n} {_version(n)}" for n in names)])
    )


def _iomete() -> Examination:
    found = _version("iomete-airflow-plugin")
    fix = (
        "" if found and found in Requirement("plugin>=3.1").specifier else 'uv pip install "iomete-airflow-plugin>=3.1"'
    )
    return Examination("IOMETE plugin, for lesson 7", found or "not installed", fix, essential=False)


def _kernel() -> Examination:
    from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

    install = f"{sys.executable} -m ipykernel install --sys-prefix"
    try:
        spec = KernelSpecManager().get_kernel_spec("python3")
    except NoSuchKernel, ValueError:
        return Examination("Kernel", "there is no usable kernel called python3", install)
    program = spec.argv[0]
    # Jupyter runs a bare "python" with its own interpreter.
    if (
        program in ("python", "python3", "python3.14")
        or Path(shutil.which(program) or program).parent == Path(sys.executable).parent
    ):
        return Examination("Kernel", "python3 runs in this environment")
    return Examination(
        "Kernel", f"python3 runs {program}, not this environment", f"Remove {spec.resource_dir}, then run: {install}"
    )


def _home() -> Examination:
    home = airflow_home()
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    if existing.is_dir() and os.access(existing, os.W_OK):
        return Examination("Airflow home", str(home))
    return Examination("Airflow home", f"{home} cannot be written", "Set COURSE_AIRFLOW_HOME to a folder of your own.")


def _exchange() -> Examination:
    from course_utils.grading.course import exchange_root, read_config

    subject = "Exchange, for nbgrader's submit and collect"
    root = exchange_root(read_config(Path.cwd()))
    if not root.is_dir():
        fix = f"Not needed with an LMS. Otherwise: sudo mkdir -p {root} && sudo chmod 1777 {root}"
        return Examination(subject, f"{root} does not exist", fix, essential=False)
    if not os.access(root, os.W_OK) or not root.stat().st_mode & (stat.S_IXOTH | stat.S_IXGRP):
        return Examination(subject, f"{root} is not open to the class", f"sudo chmod 1777 {root}", essential=False)
    return Examination(subject, str(root))


def _confinement(factory: KernelFactory) -> Examination:
    subject = "Confinement, for grading"
    try:
        factory.prepare()
    except CourseError as error:
        if not isinstance(error, CannotConfineError):
            return Examination(subject, str(error), _REINSTALL)
        fix = "Grade on Linux 5.13 or later, or in a throwaway virtual machine with --unconfined."
        if sys.platform == "linux":
            fix = (
                "On Ubuntu: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0. Elsewhere, see that "
                f"user.max_user_namespaces is above 0, Landlock is on, and no container forbids either. {fix}"
            )
        return Examination(subject, f"not available ({error.cause})", fix, essential=False)
    return Examination(subject, "namespaces and Landlock work")
