"""Grades on Dask workers. Each job carries its files, so the workers share no disk with the grader."""

import concurrent.futures as futures
import functools
import threading
from pathlib import Path

from course_utils.errors import CourseError
from course_utils.grading import marking
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.limits import Limits
from course_utils.grading.master import Master
from course_utils.notebook_file import Notebook

_starting = threading.Lock()


@functools.cache
def _factory(confined: bool) -> KernelFactory:
    """One for each worker process. It ends when the worker does."""
    return KernelFactory(confined=confined)


def _grade(
    master: Master, submitted: dict[str, bytes], limits: Limits, confined: bool, private: list[Path]
) -> dict[str, Notebook]:
    with _starting:
        factory = _factory(confined)
    factory.prepare([*private, Path.cwd()])
    return marking.grade(master, submitted, factory, limits)


class ClusterWorkers:
    def __init__(self, address: str, *, confined: bool, private: list[Path]) -> None:
        try:
            from distributed import Client
        except ModuleNotFoundError:
            raise CourseError('--scheduler needs Dask. In the course folder, run: pip install ".[cluster]"') from None
        try:
            self.client = Client(address, timeout=15, set_as_default=False)
            self.client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise CourseError(f"No Dask scheduler with a worker answers at {address}: {error}") from None
        self.confined, self.private = confined, private
        self.capacity = max(2 * sum(self.client.nthreads().values()), 8)
        self.executor = self.client.get_executor(pure=False, retries=1)

    def submit(
        self, master: Master, submitted: dict[str, bytes], limits: Limits
    ) -> futures.Future[dict[str, Notebook]]:
        # As a partial, the arguments are opaque to Dask, which would otherwise search them for tasks.
        job = functools.partial(_grade, master, submitted, limits, self.confined, self.private)
        return self.executor.submit(job)  # type: ignore[no-any-return]

    def close(self) -> None:
        self.client.close()
