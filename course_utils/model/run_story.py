"""Puts into words why a run went as it did."""

import datetime as dt
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from course_utils.model.dag import Snapshot, Task
from course_utils.model.run import TaskRun, Try

WAITING = ("up_for_reschedule", "deferred", "awaiting_input")
_NEEDS_LOGICAL_DATE = r"\b(ds|ds_nodash|ts|ts_nodash|logical_date|data_interval_start|data_interval_end)\b"


def why_it_cannot_start(dag: Snapshot, logical_date: dt.datetime | None) -> str:
    if not dag.tasks:
        return f"No task ran: {dag.dag_id} has none. Create tasks inside `with DAG(...):`, or give each one dag=..."
    if dag.cycles:
        return f"No task ran: {', '.join(sorted(dag.cycles[0]))} wait for one another in a cycle."
    if dag.rejected:
        return f"No task ran: Airflow refuses this DAG. {dag.rejected}"
    reasons = [_outside_dates(task, logical_date) for task in dag.tasks.values()]
    return f"No task ran. {reasons[0]} Pass a logical_date that it covers." if all(reasons) else ""


def _outside_dates(task: Task, logical_date: dt.datetime | None) -> str:
    start, end = task.get("start_date"), task.get("end_date")
    if logical_date and start and logical_date < start:
        return f"The logical date {logical_date:%Y-%m-%d %H:%M} is before the start date {start:%Y-%m-%d %H:%M}."
    if logical_date and end and logical_date > end:
        return f"The logical date {logical_date:%Y-%m-%d %H:%M} is after the end date {end:%Y-%m-%d %H:%M}."
    return ""


@dataclass(frozen=True)
class Reasons:
    dag: Snapshot
    states: Mapping[str, str | None]
    tries: Mapping[str, list[Try]]
    xcoms: Mapping[str, dict[str, Any]]
    logical_date: dt.datetime | None
    stopped: bool

    def of(self, task: Task) -> str:
        """Why the task was skipped or did not run; empty if it ran."""
        match self.states[task.task_id]:
            case None:
                return _outside_dates(task, self.logical_date) or ("The run ended first." if self.stopped else "")
            case "skipped":
                return self._skipped(task)
            case "upstream_failed":
                return self._rule_unmet(task, ("failed", "upstream_failed"))
        return ""

    def _skipped(self, task: Task) -> str:
        if self.tries.get(task.task_id):
            if task.is_a("BaseSensorOperator") and task.get("soft_fail"):
                return "The sensor gave up, and soft_fail=True turns that into a skip."
            return "It skipped itself, by raising AirflowSkipException or by a skipping exit code."
        for parent in sorted(task.upstream):
            decision = self.xcoms[parent].get("skipmixin_key")
            if isinstance(decision, dict) and task.task_id not in decision.get("followed", [task.task_id]):
                return f"The branch task {parent} chose {', '.join(decision['followed']) or 'no task'} instead."
        for parent in sorted(self.dag.ancestors(task.task_id)):
            decision = self.xcoms[parent].get("skipmixin_key")
            if isinstance(decision, dict) and task.task_id in decision.get("skipped", ()):
                return f"{parent} told Airflow to skip what follows it."
        parents = [self.states[parent] for parent in task.upstream]
        if task.get("trigger_rule") == "all_success" and "skipped" not in parents:
            return "It is mapped over an empty list, so there was nothing to run."
        return self._rule_unmet(task, ("skipped",))

    def _rule_unmet(self, task: Task, culprits: tuple[str, ...]) -> str:
        parents = [parent for parent in sorted(task.upstream) if self.states[parent] in culprits]
        listed = ", ".join(f"{parent} is {self.states[parent]}" for parent in (parents or sorted(task.upstream))[:5])
        return f"Its trigger rule is {task.get('trigger_rule')}, and {listed or 'that was not met'}."


def surprises(
    dag: Snapshot,
    state: str,
    tasks: Mapping[str, TaskRun],
    logical_date: dt.datetime | None,
    interval: tuple[dt.datetime, dt.datetime] | None,
    pools: Mapping[str, int],
) -> tuple[str, ...]:
    """Things that are valid Airflow, but seldom what the author expects."""
    notes = []
    failed = [task_id for task_id, task in tasks.items() if task.state == "failed"]
    if failed and state == "success":
        notes.append(
            f"The run counts as a success although {', '.join(failed[:5])} failed: only the last tasks decide."
        )
    used = " ".join(_dated_code(task) for task in dag.tasks.values())
    if names := sorted(set(re.findall(_NEEDS_LOGICAL_DATE, used))):
        if logical_date is None:
            notes.append(f"This run has no logical date, so it has no {' or '.join(names)}.")
        elif dag.schedule is None or dag.triggering_assets:
            notes.append(
                f"{names[0]} exists because this run has a logical date. One started by an asset, or by hand without "
                "a date, has none: try run_dag(..., logical_date=None)."
            )
    if interval and interval[0] == interval[1] and "data_interval_" in used:
        notes.append(
            "The data interval starts and ends at the same moment. For one that spans the time between two runs, "
            "schedule with CronDataIntervalTimetable."
        )
    missing = {str(task.get("pool")) for task in dag.tasks.values()} - {"default_pool", "None", *pools}
    if missing:
        notes.append(
            f"A scheduler would hold tasks back until the pool {', '.join(sorted(missing))} exists. "
            "Here, tasks run one at a time whatever their pool."
        )
    return tuple(notes)


def _dated_code(task: Task) -> str:
    expressions = [part for _, text in task.templates() for part in re.findall(r"\{\{(.{0,500}?)\}\}", text)]
    return " ".join([*expressions, *(task.function.parameters if task.function else ())])
