"""The forked side of `run_dag`: Airflow's own `dag.test()`, watched."""

import contextlib
import datetime as dt
import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from airflow.sdk import DAG
from airflow.sdk.definitions import dag as dag_module
from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS

from course_utils.dags import engine
from course_utils.dags.snapshot import folder_of
from course_utils.dags.transcript import Transcript
from course_utils.dags.values import to_plain
from course_utils.errors import CourseError
from course_utils.failures import failure_of
from course_utils.forked import Send
from course_utils.model.observed import Failure
from course_utils.model.run import AssetEvent, Step, Try


@dataclass(frozen=True)
class Request:
    conf: dict[str, Any] | None = None
    logical_date: dt.datetime | None = None
    variables: dict[str, Any] = field(default_factory=dict)
    connections: dict[str, Any] = field(default_factory=dict)
    pools: dict[str, int] = field(default_factory=dict)


def execute(dag: DAG, request: Request, database: Path, output: Path, send: Send) -> None:
    """Run the DAG and report as it goes. `output` is the file that this process prints to."""
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.models.dagcode import DagCode
    from airflow.models.dagrun import DagRun

    engine.use_database(database)
    engine.cache_route_analysis()
    transcript = Transcript(output)
    watcher = _Watcher(transcript, send)
    with (
        # dag.test() would look for the DAG in the bundles' files; `_register` stores it instead.
        mock.patch.object(DagBundlesManager, "sync_bundles_to_db", lambda *_, **__: None),
        mock.patch.object(DagBundlesManager, "get_all_dag_bundles", lambda _: []),
        mock.patch.object(DagCode, "get_code_from_file", staticmethod(lambda _: "# Built in a notebook.")),
        mock.patch.object(dag_module, "_run_task", watcher.run_task),
        mock.patch.object(DagRun, "update_state", watcher.watching(DagRun.update_state)),
        transcript.collecting_logs(),
    ):
        _register(dag, request)
        run = dag.test(logical_date=request.logical_date, run_conf=request.conf)
    send(("printed", transcript.take_printed()))
    send(("finished", _word(run.state), _asset_events(run)))


def _register(dag: DAG, request: Request) -> None:
    from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
    from airflow.models import Connection, Pool, Variable
    from airflow.models.errors import ParseImportError
    from airflow.utils.session import create_session
    from sqlalchemy import delete, select

    dag.fileloc = str(folder_of(dag) / Path(dag.fileloc).name)
    dag.relative_fileloc = f"{dag.dag_id}.py"
    bag = DagBag(collect_dags=False)
    bag.bag_dag(dag)
    sync_bag_to_db(bag, engine.BUNDLE, None)
    # Airflow looks in the environment first, and what was passed for this run should win.
    for prefix, names in (("AIRFLOW_VAR_", request.variables), ("AIRFLOW_CONN_", request.connections)):
        for name in names:
            os.environ.pop(prefix + name.upper(), None)
    for key, value in request.variables.items():
        Variable.set(key, value, serialize_json=not isinstance(value, str))
    with create_session() as session:
        if refusal := session.scalar(select(ParseImportError.stacktrace).filter_by(filename=dag.relative_fileloc)):
            raise CourseError(f"Airflow cannot store this DAG. {refusal.strip().splitlines()[-1]}")
        for conn_id, details in request.connections.items():
            session.execute(delete(Connection).filter_by(conn_id=conn_id))
            session.add(
                Connection(conn_id, uri=details)
                if isinstance(details, str)
                else Connection.from_json(json.dumps(details, default=str), conn_id)
            )
        for name, slots in request.pools.items():
            Pool.create_or_update_pool(name, slots, "", include_deferred=False, session=session)


def _asset_events(run: Any) -> tuple[AssetEvent, ...]:
    from airflow.models.asset import AssetEvent as Row
    from airflow.utils.session import create_session
    from sqlalchemy import select

    with create_session() as session:
        rows = session.scalars(select(Row).filter_by(source_dag_id=run.dag_id, source_run_id=run.run_id))
        return tuple(AssetEvent(row.asset.name, row.source_task_id or "", to_plain(row.extra)) for row in rows)


def _rendered_fields(task: Any, ran: Any) -> dict[str, Any]:
    fields = {name: getattr(ran, name, None) for name in ran.template_fields}
    if isinstance(passed := fields.get("op_kwargs"), dict):  # PythonOperator adds the context to these as it runs
        written = getattr(task, "op_kwargs", None)
        added = KNOWN_CONTEXT_KEYS - set(written if isinstance(written, dict) else ())
        fields["op_kwargs"] = {name: value for name, value in passed.items() if name not in added}
    if isinstance(environment := fields.get("env"), dict):  # and BashOperator to these
        fields["env"] = {name: value for name, value in environment.items() if not name.startswith("AIRFLOW_CTX_")}
    return fields


def _word(state: Any) -> Any:
    return getattr(state, "value", state)


class _Watcher:
    def __init__(self, transcript: Transcript, send: Send) -> None:
        self.transcript = transcript
        self.send = send
        self.run_task_for_real = dag_module._run_task
        self.states: dict[tuple[str, int], str | None] = {}
        self.announced = False

    def watching(self, update_state: Any) -> Any:
        """Report the states that the scheduler's own logic gives to tasks that never run."""

        def update_and_report(run: Any, *, session: Any, **options: Any) -> Any:
            if not self.announced:
                self.announced = True
                interval = (run.data_interval_start, run.data_interval_end) if run.data_interval_start else None
                self.send(("started", to_plain(interval)))
            while True:
                before = dict(self.states)
                ready, callback = update_state(run, session=session, **options)
                self._report_states(run, session)
                # With nothing ready, dag.test() sleeps for a second, even as skips are still spreading.
                if ready or self.states == before or _word(run.state) != "running":
                    return ready, callback
                session.commit()

        return update_and_report

    def _report_states(self, run: Any, session: Any) -> None:
        instances = run.get_task_instances(session=session)
        for ti in instances:
            self._step(ti.task_id, ti.region_index, _word(ti.state))
        self.send(("instances", [(ti.task_id, ti.region_index, _word(ti.state)) for ti in instances]))

    def _step(self, task_id: str, index: int, state: str | None) -> None:
        if state not in (None, "scheduled", "queued") and self.states.get((task_id, index)) != state:
            self.states[task_id, index] = state
            self.send(("step", Step(task_id, index, str(state))))

    def run_task(self, *, ti: Any, task: Any, run_triggerer: bool) -> Any:
        from airflow.sdk._shared.secrets_masker import redact

        self.send(("printed", self.transcript.take_printed()))
        self.transcript.take_log()
        task_id, index, number = ti.task_id, ti.region_index, ti.try_number
        self._step(task_id, index, "running")
        started = time.monotonic()
        with _no_idle_wait():
            result = self.run_task_for_real(ti=ti, task=task, run_triggerer=run_triggerer)
        seconds = time.monotonic() - started
        state = _word(result.state if result else ti.state)
        fields = _rendered_fields(task, result.ti.task) if result else {}
        rendered = {name: redact(to_plain(value), name) for name, value in fields.items()}
        delay = self._skip_retry_delay(ti) if state == "up_for_retry" else None
        error = failure_of(result.error) if result and result.error else None
        if error:
            error = Failure(error.type, str(redact(error.message)), str(redact(error.traceback)))
        elif not result:
            error = Failure("AirflowException", "The task runner itself failed. Airflow's log may say why.")
        printed, log = self.transcript.take_printed(), self.transcript.take_log()
        attempt = Try(task_id, index, number, state, seconds, printed, log, to_plain(rendered), error, delay)
        self.send(("try", attempt, redact(self._xcoms(ti), max_depth=20)))
        self._step(task_id, index, state)
        return result

    @staticmethod
    def _skip_retry_delay(ti: Any) -> dt.timedelta:
        from airflow.models import TaskInstance
        from airflow.utils.session import create_session
        from sqlalchemy import select

        now = dt.datetime.now(dt.UTC)
        with create_session() as session:
            waiting = session.scalars(
                select(TaskInstance).filter_by(
                    dag_id=ti.dag_id,
                    run_id=ti.run_id,
                    task_id=ti.task_id,
                    region_index=ti.region_index,
                    region_id=ti.region_id,
                    state="up_for_retry",
                )
            ).all()[-1]
            waiting.task = ti.task
            ended = waiting._get_previous_attempt_end_date(session=session) or now
            delay = waiting.next_retry_datetime(session=session) - ended
            waiting.retry_at = now
        return dt.timedelta(seconds=round(delay.total_seconds(), 2))

    @staticmethod
    def _xcoms(ti: Any) -> dict[str, Any]:
        from airflow.models.xcom import XComModelV2
        from airflow.sdk.serde import deserialize
        from airflow.utils.session import create_session
        from sqlalchemy import select

        with create_session() as session:
            rows = session.execute(select(XComModelV2.key, XComModelV2.value).filter_by(task_instance_id=ti.id))
            return {key: to_plain(deserialize(value)) for key, value in rows}


@contextlib.contextmanager
def _no_idle_wait() -> Iterator[None]:
    """IometeOperator sleeps five seconds after each submission, which a practice server does not need."""
    plugin = sys.modules.get("iomete_airflow_plugin.iomete_operator")
    if not plugin:
        yield
        return
    from course_utils.dags.practice_server import is_practice_host

    def sleep(seconds: float) -> None:
        if not is_practice_host(getattr(sys._getframe(1).f_locals.get("self"), "host", "")):
            time.sleep(seconds)

    with mock.patch.object(plugin, "time", mock.Mock(sleep=sleep)):
        yield
