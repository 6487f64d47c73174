"""How a DAG run went."""

import datetime as dt
from typing import Any

from course_utils.model.dag import Snapshot
from course_utils.model.observed import Failure
from course_utils.model.plain import Index, record


@record
class Try:
    """One time that the task runner ran a task. A rescheduled sensor has several with one number."""

    task_id: str
    map_index: int
    number: int
    state: str
    seconds: float
    printed: str
    log: str
    rendered: dict[str, Any]
    error: Failure | None
    retry_delay: dt.timedelta | None = None
    """How long a scheduler would have waited before the next try."""


@record
class Step:
    """A task instance changed its state."""

    task_id: str
    map_index: int
    state: str


@record
class TaskRun:
    task_id: str
    state: str | None
    """In Airflow's words; None if the run ended first. For a mapped task, the worst of its instances."""
    tries: tuple[Try, ...]
    xcoms: dict[str, Any]
    """By key. For a mapped task, each value is a list in map order."""
    instances: dict[int, str | None]
    """The state at each map index; -1 for a task that is not mapped."""
    reason: str
    """Why the task did not run, if it did not."""

    @property
    def printed(self) -> str:
        return "".join(attempt.printed for attempt in self.tries)

    @property
    def retries(self) -> int:
        return sum(attempt.state == "up_for_retry" for attempt in self.tries)

    @property
    def rendered(self) -> dict[str, Any]:
        return self.tries[-1].rendered if self.tries else {}

    @property
    def returned(self) -> Any:
        return self.xcoms.get("return_value")

    @property
    def error(self) -> Failure | None:
        """The error of the last try of the first instance that ended in one."""
        last = {attempt.map_index: attempt for attempt in self.tries}
        return next((attempt.error for attempt in last.values() if attempt.error), None)


@record
class AssetEvent:
    asset: str
    task_id: str
    extra: dict[str, Any]


@record
class Run:
    dag: Snapshot
    state: str
    """ "success" or "failed". A run in which there was no task to run counts as failed."""
    tasks: Index[TaskRun]
    steps: tuple[Step, ...]
    logical_date: dt.datetime | None
    data_interval: tuple[dt.datetime, dt.datetime] | None
    asset_events: tuple[AssetEvent, ...]
    printed: str
    """What was printed outside any task, such as by the DAG's callbacks."""
    problem: str
    """Why the run could not start or finish, if so."""
    notes: tuple[str, ...]
    seconds: float

    @property
    def states(self) -> dict[str, str | None]:
        return {task_id: task.state for task_id, task in self.tasks.items()}

    @property
    def why_failed(self) -> str:
        """One sentence for a test's message; empty if nothing failed."""
        for task in self.tasks.values():
            if task.state == "failed" and task.error and not self.problem:
                return f"Task {task.task_id} failed with {str(task.error).rstrip('.')}. {task.error.advice}".strip()
        if self.problem or self.state == "success":
            return self.problem
        return f"The run failed, with the tasks ending as {self.states}."

    def __repr__(self) -> str:
        return f"<Run of {self.dag.dag_id}: {self.state} {self.states}{f' {self.problem}' if self.problem else ''}>"


_WORST_FIRST = ("failed", "upstream_failed", "running", "up_for_retry", "up_for_reschedule", None, "success", "skipped")


def overall_state(states: list[str | None]) -> str | None:
    """One state for all the instances of a task."""
    return next((state for state in _WORST_FIRST if state in states), states[0] if states else None)
