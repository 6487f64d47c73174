"""Mistakes with default_args and dates."""

import datetime as dt
from collections.abc import Iterator

from course_utils.model.dag import Snapshot
from course_utils.model.finding import Finding
from course_utils.model.inheritance import unused_keys

MOVING_DATE_FIX = "Write a fixed date, such as `datetime(2024, 1, 1)`."


def unused_default(dag: Snapshot) -> Iterator[Finding]:
    for unused in unused_keys(dag):
        yield Finding(
            "dag_setting_in_default_args" if unused.belongs_to_dag else "unused_default",
            "warning",
            f"No task takes {unused.key!r} from {unused.defaults.place}, so Airflow ignores it.",
            unused.advice,
        )


def attached_late(dag: Snapshot) -> Iterator[Finding]:
    for task in (task for task in dag.tasks.values() if task.attached_late):
        missed = [key for key in dag.default_args if task.takes(key) and key not in task.given]
        if missed:
            yield Finding(
                "attached_late",
                "warning",
                f"{task.task_id} was built outside the DAG and joined it later, so it missed the defaults for "
                f"{', '.join(missed)}.",
                "Create it inside `with DAG(...):`, or give it `dag=...`.",
                task.task_id,
            )


def moving_start_date(dag: Snapshot) -> Iterator[Finding]:
    """Nobody types a date to the microsecond: it came from the clock."""
    owners = {dag.dag_id: dag.start_date} | {task_id: task.get("start_date") for task_id, task in dag.tasks.items()}
    for owner, date in owners.items():
        if isinstance(date, dt.datetime) and date.microsecond:
            yield moving_date_finding(owner)
            return


def moving_date_finding(owner: str) -> Finding:
    return Finding(
        "moving_start_date",
        "warning",
        f"The start_date of {owner} comes from the clock, so it moves each time Airflow reads the file, and "
        "scheduled runs can be missed or never start.",
        MOVING_DATE_FIX,
    )


def ends_before_start(dag: Snapshot) -> Iterator[Finding]:
    if dag.start_date and dag.end_date and dag.end_date < dag.start_date:
        problem = f"The end_date of {dag.dag_id} is before its start_date, so it will never run."
        yield Finding("ends_before_start", "warning", problem, "Swap or correct the dates.")


RULES = (unused_default, attached_late, moving_start_date, ends_before_start)
