"""The functions that students call."""

import datetime as dt
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from course_utils import diagnosis
from course_utils.dags.snapshot import is_uncalled_dag_function, snapshot
from course_utils.diagnosis.source_code import uncalled_dag_finding
from course_utils.diagnosis.spellings import old_spellings
from course_utils.model.finding import Findings
from course_utils.model.run import Run
from course_utils.widgets import views
from course_utils.widgets.defaults import DefaultsView
from course_utils.widgets.graph import GraphView
from course_utils.widgets.run import Progress
from course_utils.widgets.schedule import ScheduleView
from course_utils.widgets.view import View

__all__ = ["diagnose", "run_dag", "save_dag", "show_defaults", "show_graph", "show_schedule", "snapshot"]


def _still_a_placeholder(*values: object) -> bool:
    """An exercise starts out as `name = ...`, and the cells after it should wait calmly."""
    if waiting := any(value is Ellipsis for value in values):
        views.show_note("Nothing to show yet. Finish the exercise above, run it, then run this cell again.")
    return waiting


def show_graph(dag: Any, *more_dags: Any) -> View | None:
    """Draw a DAG's tasks and dependencies. Several DAGs are drawn together, joined by their assets."""
    if _still_a_placeholder(dag, *more_dags):
        return None
    return GraphView([snapshot(each) for each in (dag, *more_dags)]).show()


def show_defaults(dag: Any) -> View | None:
    """Show each task's arguments: the value in force, where it came from and what it overrode."""
    return None if _still_a_placeholder(dag) else DefaultsView(snapshot(dag)).show()


def show_schedule(
    dag: Any,
    *,
    start_date: dt.date | str | None = None,
    timezone: str | None = None,
    catchup: bool | None = None,
    now: dt.datetime | str | None = None,
) -> View | None:
    """Show when a DAG, a cron string or a timedelta runs, if it were unpaused at `now`."""
    from course_utils.dags.schedule import forecast, plan_of
    from course_utils.dags.values import moment_of

    if _still_a_placeholder(dag):
        return None
    plan = plan_of(dag).edited(start_date=start_date, timezone=timezone, catchup=catchup)
    moment = moment_of(now)
    return ScheduleView(lambda edits: forecast(plan.edited(**edits), moment)).show()


def run_dag(
    dag: Any,
    conf: Mapping[str, Any] | None = None,
    logical_date: dt.date | str | None = "now",
    *,
    variables: Mapping[str, Any] | None = None,
    connections: Mapping[str, Any] | None = None,
    pools: Mapping[str, int] | None = None,
    history: str | os.PathLike[str] | None = None,
    timeout: float = 60,
) -> Run:
    """Run a DAG once on Airflow's own task runner, and return how it went.

    The logical date is now unless you give one; `None` makes a run without one. `variables`, `connections`
    (a URI or a dict each) and `pools` exist for this run. Runs that name the same `history` file share one
    database. After `timeout` seconds the run is stopped. Retry delays are shown, not waited for.
    """
    from course_utils.dags import run

    if _still_a_placeholder(dag):
        return None  # type: ignore[return-value]
    request = run.request_for(conf, logical_date, variables, connections, pools)
    with Progress() as progress:
        result = run.run_dag(dag, request, history=history, timeout=timeout, on_step=progress.step)
        progress.finish(result)
    return result


def diagnose(dag: Any) -> Findings:
    """List the mistakes in a DAG, each with what will happen and the fix."""
    if _still_a_placeholder(dag):
        return None  # type: ignore[return-value]
    if is_uncalled_dag_function(dag):
        return Findings([uncalled_dag_finding(dag.__name__)])
    seen = snapshot(dag)
    return Findings([*diagnosis.examine(seen), *(found for code in seen.sources for found in old_spellings(code.text))])


def save_dag(dag: Any, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Path | None:
    """Save a DAG as a file for Airflow, after loading it in a fresh process. It goes to dags/ by default.

    A file that you have edited since, or written yourself, is replaced only with `overwrite=True`.
    """
    from course_utils.notebook import saving

    if _still_a_placeholder(dag):
        return None
    saved = saving.save_dag(dag, path, overwrite=overwrite)
    views.show_saved(saved)
    return saved
