"""Questions about default_args that a snapshot alone can answer."""

import datetime as dt
import difflib
from dataclasses import dataclass
from typing import Any

from course_utils.model.dag import Defaults, Layer, Snapshot, Task

_STRENGTH = {"task": 4, "task_default_args": 3, "group": 2, "dag": 1, "airflow": 0}
_DAG_ONLY = frozenset({"schedule", "schedule_interval", "timetable", "catchup", "dag_id", "concurrency"})
_PICK_DATE = {"start_date": max, "end_date": min}


@dataclass(frozen=True)
class UnusedKey:
    defaults: Defaults
    key: str
    belongs_to_dag: bool
    suggestion: str | None

    @property
    def advice(self) -> str:
        if self.belongs_to_dag:
            name = "schedule" if self.key in ("schedule_interval", "timetable") else self.key
            return f"It is a setting of the DAG, not of a task: write DAG(..., {name}=...) instead."
        if self.suggestion:
            return f"Did you mean {self.suggestion!r}?"
        return "Remove it, or add the task that was meant to use it."


def closest(word: object, candidates: Any) -> str | None:
    matches = difflib.get_close_matches(str(word).lower(), list(candidates), n=1, cutoff=0.65)
    return matches[0] if matches else None


def unused_keys(dag: Snapshot) -> list[UnusedKey]:
    """The keys that no task takes. Where there is no task yet, nothing is known to be unused."""
    found = []
    for defaults in dag.defaults:
        tasks = list(dag.under(defaults))
        for key in defaults.values if tasks else ():
            if key == "params" or any(task.takes(key) for task in tasks):
                continue
            taken = {name for task in tasks for name in (*task.given, *task.fallbacks)}
            suggestion = "retries" if key == "retry" else closest(key, taken)
            found.append(UnusedKey(defaults, key, key in _DAG_ONLY or key in dag.settings, suggestion))
    return found


@dataclass(frozen=True)
class Outcome:
    """What one task makes of a changed default."""

    task_id: str
    before: Any
    after: Any
    follows: bool
    reason: str


def what_if(dag: Snapshot, defaults: Defaults, key: str, value: Any) -> list[Outcome]:
    """Work out each task's value if `defaults` had this entry. The DAG itself is not touched."""
    offered = {task.task_id for task in dag.under(defaults)}
    if key in _PICK_DATE and isinstance(value, dt.datetime) and value.tzinfo is None:
        value = value.replace(tzinfo=dt.UTC)
    outcomes = []
    for task in dag.tasks.values():
        before = task.get(key)
        reason = _obstacle(task, defaults, key) if task.task_id in offered else f"it is outside {defaults.name}"
        after = before if reason else value
        if key in _PICK_DATE and isinstance(value, dt.datetime):
            after, reason = _date_in_force(dag, task, defaults, key, value, reason)
        outcomes.append(Outcome(task.task_id, before, after, not reason, reason))
    return outcomes


def _offers(task: Task, key: str) -> list[Layer]:
    """The layers that take part in the merge, which the DAG's own dates do not."""
    layers = task.given[key].layers if key in task.given else ()
    return [layer for layer in layers if layer.origin != "airflow" and not (layer.origin == "dag" and layer.name)]


def _obstacle(task: Task, defaults: Defaults, key: str) -> str:
    if not task.takes(key):
        return f"{task.operator} takes no {key}"
    if task.attached_late and defaults.origin != "task_default_args":
        return "it was built outside the DAG"

    def rank(layer: Layer | Defaults) -> tuple[int, int]:
        return _STRENGTH[layer.origin], -task.groups.index(layer.name) if layer.name in task.groups else 0

    stronger = [layer for layer in _offers(task, key) if rank(layer) > rank(defaults)]
    return f"overridden by {stronger[0].place}" if stronger else ""


def _date_in_force(
    dag: Snapshot, task: Task, defaults: Defaults, key: str, value: dt.datetime, obstacle: str
) -> tuple[Any, str]:
    """A task never starts before its DAG or ends after it, and a DAG without a date takes its default's."""
    limit = getattr(dag, key)
    if defaults.origin == "dag" and limit == dag.default_args.get(key):
        limit = value
    own = next((layer.value for layer in _offers(task, key)), None) if obstacle else value
    after = _PICK_DATE[key]((date for date in (own, limit) if isinstance(date, dt.datetime)), default=None)
    return after, "" if after == value else obstacle or f"the DAG's own {key} limits it"
