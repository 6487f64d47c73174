import contextlib
import logging
import os
import runpy
import shutil
import sqlite3
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseHook, Param, Variable, task
from support.courses import run

from course_utils import PracticeServer, run_dag
from course_utils.dags import engine
from course_utils.errors import CourseError
from course_utils.model import plain
from course_utils.widgets.run import RunView

FILES = Path(__file__).parent / "files"


def dag_of(*functions, **settings):
    with DAG("d", **settings) as dag:
        for function in functions:
            task(function)()
    return dag


@pytest.mark.parametrize("name", ["rules", "mapping", "waiting"])
def test_states_equal_those_of_airflow_dags_test(name, tmp_path):
    (tmp_path / "dags").mkdir()
    shutil.copy(FILES / f"{name}.py", tmp_path / "dags")
    (tmp_path / "airflow.db").write_bytes(engine.empty_database())
    settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "dags")}
    run("airflow", "dags", "test", name, cwd=tmp_path, env=os.environ | settings)
    with contextlib.closing(sqlite3.connect(tmp_path / "airflow.db")) as db:
        rows = db.execute("SELECT task_id, region_index, state FROM task_instance ORDER BY try_number").fetchall()
        [(state,)] = db.execute("SELECT state FROM dag_run")
    ours = run_dag(runpy.run_path(str(FILES / f"{name}.py"))["dag"])
    found = {(each.task_id, index): value for each in ours.tasks.values() for index, value in each.instances.items()}
    assert (ours.state, found) == (state, {(task_id, index): value for task_id, index, value in rows})
    assert all(each.reason for each in ours.tasks.values() if each.state in ("skipped", "upstream_failed"))
    assert plain.loads(plain.dumps(ours)).states == ours.states
    assert name in RunView(ours).html(live=True)


def test_retries_show_their_delay_and_the_students_own_lines():
    def flaky(ti=None):
        print("try", ti.try_number)
        logging.getLogger("mine").warning("logged %s", "too")
        if ti.try_number < 3:
            raise ConnectionError("down")
        return {"rows": 3}

    result = run_dag(dag_of(flaky, default_args={"retries": 2, "retry_delay": timedelta(hours=1)}), timeout=30)
    tries = result.tasks["flaky"].tries
    assert [(each.number, each.state, each.retry_delay) for each in tries] == [
        (1, "up_for_retry", timedelta(hours=1)),
        (2, "up_for_retry", timedelta(hours=1)),
        (3, "success", None),
    ]
    assert tries[1].printed == "try 2\nlogged too\n"
    assert 'raise ConnectionError("down")' in tries[0].error.traceback and "task_runner" not in tries[0].error.traceback
    assert (result.tasks["flaky"].returned, result.tasks["flaky"].error) == ({"rows": 3}, None)


def test_conf_templates_variables_connections_callbacks_and_assets():
    with DAG("d", params={"city": "Oslo"}, on_success_callback=lambda _: print("all done")) as dag:
        BashOperator(
            task_id="echo",
            bash_command="echo {{ params.city }} {{ ds }} {{ var.value.unit }}",
            outlets=[Asset("weather")],
        )

        @task(on_success_callback=lambda _: print("called back"))
        def look_up():
            print(Variable.get("api_token"))
            return BaseHook.get_connection("db").host, BaseHook.get_connection("web").port

        look_up()
    connections = {"db": {"conn_type": "sqlite", "host": "shop.db"}, "web": "http://localhost:81"}
    result = run_dag(
        dag,
        {"city": "Rome"},
        "2024-03-01",
        variables={"unit": "C", "api_token": "very-secret"},
        connections=connections,
    )
    assert result.tasks["echo"].rendered["bash_command"] == "echo Rome 2024-03-01 C"
    assert result.tasks["echo"].printed == "Rome 2024-03-01 C\n"
    assert list(result.tasks["look_up"].returned) == ["shop.db", 81]
    assert result.tasks["look_up"].printed == "***\ncalled back\n"
    assert "all done" in result.printed
    assert [(event.asset, event.task_id) for event in result.asset_events] == [("weather", "echo")]


def test_what_is_passed_for_a_run_beats_the_environment_and_secrets_stay_out_of_the_result(monkeypatch):
    def tell():
        return Variable.get("host"), Variable.get("api_token")

    def fail():
        raise ValueError(Variable.get("api_token"))

    monkeypatch.setenv("AIRFLOW_VAR_HOST", "production")
    result = run_dag(dag_of(tell, fail), variables={"host": "practice", "api_token": "very-secret"})
    assert result.tasks["tell"].returned[0] == "practice" and b"very-secret" not in plain.dumps(result.tasks)


def test_runs_share_nothing_unless_asked(tmp_path):
    def visit():
        Variable.set("visits", str(seen := int(Variable.get("visits", default=0)) + 1))
        return seen

    dag = dag_of(visit)
    assert [run_dag(dag).tasks["visit"].returned for _ in range(2)] == [1, 1]
    assert [run_dag(dag, history=tmp_path / "shared.db").tasks["visit"].returned for _ in range(2)] == [1, 2]


def test_a_run_of_zero_tasks_is_no_success():
    result = run_dag(dag_of())
    assert result.state == "failed" and "has none" in result.problem


def test_what_stops_a_run_from_starting_is_explained():
    with DAG("d", start_date=datetime(2024, 6, 1, tzinfo=UTC), params={"n": Param(1, type="integer")}) as dag:
        first = EmptyOperator(task_id="a")
    early = run_dag(dag, logical_date="2024-01-01")
    assert (early.state, early.tasks["a"].state) == ("failed", None) and "before the start date" in early.problem
    assert "does not fit" in run_dag(dag, conf={"n": "many"}).problem
    with pytest.raises(CourseError, match="year first"):
        run_dag(dag, logical_date="01/03/2024")
    first >> EmptyOperator(task_id="b", dag=dag) >> first
    assert "cycle" in run_dag(dag).problem


def test_a_run_without_a_logical_date_has_no_ds():
    with DAG("d") as dag:
        BashOperator(task_id="label", bash_command="echo {{ ds }}")
    assert "logical_date=None" in run_dag(dag).notes[0]
    dateless = run_dag(dag, logical_date=None)
    assert dateless.state == "failed" and "only in a run that has a logical date" in dateless.why_failed


def test_a_task_that_exits_or_hangs_harms_nothing(tmp_path):
    def leave():
        print("leaving")
        os._exit(3)

    def quit_():
        sys.exit(1)

    left = run_dag(dag_of(leave))
    assert (left.state, left.tasks["leave"].state, left.tasks["leave"].printed) == ("failed", "failed", "leaving\n")
    assert "exit code 3" in left.problem
    assert run_dag(dag_of(quit_)).tasks["quit_"].state == "failed"
    with DAG("d") as dag:
        BashOperator(task_id="hang", bash_command=f"echo $$ > {tmp_path}/pid; exec sleep 600")
    assert "hang was still running after 5 seconds" in run_dag(dag, timeout=5).problem
    with contextlib.suppress(psutil.NoSuchProcess):
        sleeper = psutil.Process(int((tmp_path / "pid").read_text()))
        assert sleeper.status() == psutil.STATUS_ZOMBIE or psutil.wait_procs([sleeper], 5)[0]


def test_runs_leave_no_descriptor_open():
    def nothing():
        pass

    run_dag(dag := dag_of(nothing))
    before = psutil.Process().num_fds()
    assert [run_dag(dag).state for _ in range(3)] == ["success"] * 3
    assert psutil.Process().num_fds() <= before


def test_the_practice_server_checks_the_token_and_records_jobs():
    from iomete_airflow_plugin.iomete_operator import IometeOperator

    server = PracticeServer()
    server.failing_jobs.add("bad")
    with contextlib.closing(server), DAG("d", default_args={"host": server.host, "domain": "shop"}) as dag:
        IometeOperator(
            task_id="good", job_id="good", access_token_variable="token", config_override={"arguments": ["{{ ds }}"]}
        )
        IometeOperator(task_id="bad", job_id="bad", access_token_variable="token")
        IometeOperator(task_id="stranger", job_id="good", access_token="wrong")
        result = run_dag(dag, logical_date="2024-03-01", variables={"token": server.token})
    assert result.states == {"good": "success", "bad": "failed", "stranger": "failed"}
    assert {each["job_id"]: each["payload"] for each in server.submissions} == {
        "good": {"arguments": ["2024-03-01"]},
        "bad": {},
    }
    assert server.refused == ["The token is wrong."]
