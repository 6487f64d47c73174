"""Runs a DAG in a forked process, and gathers what happens into a Run."""

import datetime as dt
import functools
import json
import os
import signal
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from course_utils import forked
from course_utils.dags import engine, running
from course_utils.dags.snapshot import require_dag, snapshot
from course_utils.dags.transcript import take_output
from course_utils.dags.values import moment_of
from course_utils.errors import CourseError
from course_utils.model import run_story
from course_utils.model.dag import Snapshot
from course_utils.model.observed import Failure
from course_utils.model.plain import Index
from course_utils.model.run import AssetEvent, Run, Step, TaskRun, Try, overall_state


def request_for(
    conf: Mapping[str, Any] | None = None,
    logical_date: dt.date | str | None = "now",
    variables: Mapping[str, Any] | None = None,
    connections: Mapping[str, Any] | None = None,
    pools: Mapping[str, int] | None = None,
) -> running.Request:
    return running.Request(
        _checked_conf(conf), moment_of(logical_date), dict(variables or {}), dict(connections or {}), dict(pools or {})
    )


def run_dag(
    dag: Any,
    request: running.Request,
    *,
    history: str | os.PathLike[str] | None,
    timeout: float,
    on_step: Callable[[Step], None] = lambda _: None,
) -> Run:
    dag = require_dag(dag)
    journal = _Journal(snapshot(dag), request)
    if problem := run_story.why_it_cannot_start(journal.dag, request.logical_date):
        return journal.finish(problem)
    engine.prepare()
    with tempfile.TemporaryDirectory(prefix="run_dag-") as folder:
        database = Path(history).absolute() if history else Path(folder, "airflow.db")
        _provide(database)
        output = Path(folder, "output")
        output.touch()
        journal.started = time.monotonic()
        try:
            for event in forked.stream(
                lambda send: running.execute(dag, request, database, output, send), seconds=timeout, output=output
            ):
                journal.add(*event)
                if event[0] == "step":
                    on_step(event[1])
        except forked.ChildEndedError as error:
            return journal.cut_short(error, take_output(output))
        except CourseError as error:
            return journal.finish(f"Airflow could not run this DAG. {error} {Failure('', str(error)).advice}".strip())
    return journal.finish("")


@functools.cache
def rehearse(folder: Path) -> None:
    """Run a small DAG in this very process, so that each later fork of it runs DAGs twice as fast.

    This points Airflow at another database for good, so it is for the grader's parent process only.
    """
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import Variable, task

    with DAG("rehearsal", params={"n": 1}) as dag:

        @task(retries=1)
        def flaky(ti: Any = None) -> list[int]:
            assert ti.try_number > 1 and Variable.get("v")
            return [1]

        @task
        def each(n: int) -> int:
            return n

        each.expand(n=flaky()) >> BashOperator(task_id="sh", bash_command="echo {{ ds }}") >> EmptyOperator(task_id="e")

    engine.prepare()
    _provide(folder / "rehearsal.db")
    (folder / "output").touch()
    request = request_for(variables={"v": "1"})
    environment, on_terminate = dict(os.environ), signal.getsignal(signal.SIGTERM)
    running.execute(dag, request, folder / "rehearsal.db", folder / "output", lambda _: None)
    engine.release()
    signal.signal(signal.SIGTERM, on_terminate)
    os.environ.clear()
    os.environ.update(environment)


def _checked_conf(conf: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if conf is None:
        return None
    if not isinstance(conf, Mapping):
        raise CourseError(f"conf must be a dictionary, not {conf!r}. For a date, write logical_date=...")
    try:
        json.dumps(dict(conf))
    except (TypeError, ValueError) as error:
        raise CourseError(f"Airflow stores conf as JSON, so it takes text, numbers, lists and dicts. {error}") from None
    return dict(conf)


def _provide(database: Path) -> None:
    if not database.exists():
        database.parent.mkdir(parents=True, exist_ok=True)
        database.write_bytes(engine.empty_database())


class _Journal:
    def __init__(self, dag: Snapshot, request: running.Request) -> None:
        self.dag = dag
        self.request = request
        self.started = time.monotonic()
        self.state = "failed"
        self.interval: tuple[dt.datetime, dt.datetime] | None = None
        self.instances: dict[tuple[str, int], str | None] = {}
        self.steps: list[Step] = []
        self.tries: dict[str, list[Try]] = defaultdict(list)
        self.xcoms: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
        self.printed = ""
        self.asset_events: tuple[AssetEvent, ...] = ()

    def add(self, kind: str, *content: Any) -> None:
        match kind, content:
            case "started", [interval]:
                self.interval = interval
            case "instances", [rows]:
                self.instances = {(task_id, index): state for task_id, index, state in rows}
            case "step", [step]:
                self.steps.append(step)
                self.instances[step.task_id, step.map_index] = step.state
            case "try", [attempt, xcoms]:
                self.tries[attempt.task_id].append(attempt)
                self.xcoms[attempt.task_id][attempt.map_index] = xcoms
            case "printed", [text]:
                self.printed += text
            case "finished", [state, events]:
                self.state, self.asset_events = state, events

    def cut_short(self, error: forked.ChildEndedError, printed: str) -> Run:
        timed_out = isinstance(error, forked.ChildTimeoutError)
        advice = " If it really needs longer, pass timeout=... (in seconds)." if timed_out else ""
        last = self.steps[-1] if self.steps else None
        if not last or last.state != "running":
            waiting = ", ".join(task for (task, _), state in self.instances.items() if state in run_story.WAITING)
            return self.finish(f"The run {error}{f', waiting for {waiting}' if waiting else ''}.{advice}")
        earlier = [attempt for attempt in self.tries[last.task_id] if attempt.map_index == last.map_index]
        failure = Failure("Stopped", f"the task {error}")
        number = 1 + sum(attempt.state == "up_for_retry" for attempt in earlier)
        self.add("try", Try(last.task_id, last.map_index, number, "failed", 0, printed, "", {}, failure), {})
        self.add("step", Step(last.task_id, last.map_index, "failed"))
        return self.finish(f"Task {last.task_id} {error}, so the run was stopped.{advice}")

    def finish(self, problem: str) -> Run:
        instances: dict[str, dict[int, str | None]] = {task_id: {} for task_id in self.dag.tasks}
        for (task_id, index), state in sorted(self.instances.items()):
            instances.setdefault(task_id, {})[index] = state
        states = {task_id: overall_state(list(found.values())) for task_id, found in instances.items()}
        xcoms = {task_id: self._xcoms_of(task_id) for task_id in self.dag.tasks}
        reasons = run_story.Reasons(self.dag, states, self.tries, xcoms, self.request.logical_date, bool(problem))
        tasks = {
            task_id: TaskRun(
                task_id,
                states[task_id],
                tuple(self.tries[task_id]),
                xcoms[task_id],
                instances[task_id],
                reasons.of(task),
            )
            for task_id, task in self.dag.tasks.items()
        }
        if not problem and not self.instances:
            problem = "No task ran: the logical date is outside every task's start and end dates."
        state = "failed" if problem else self.state
        notes = run_story.surprises(
            self.dag, state, tasks, self.request.logical_date, self.interval, self.request.pools
        )
        return Run(
            self.dag,
            state,
            Index("task", tasks),
            tuple(self.steps),
            self.request.logical_date,
            self.interval,
            self.asset_events,
            self.printed,
            problem,
            notes,
            time.monotonic() - self.started,
        )

    def _xcoms_of(self, task_id: str) -> dict[str, Any]:
        by_index = self.xcoms[task_id]
        if -1 in by_index:
            return by_index[-1]
        gathered = defaultdict(list)
        for _, values in sorted(by_index.items()):
            for key, value in values.items():
                gathered[key].append(value)
        return dict(gathered)
