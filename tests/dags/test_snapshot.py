import dataclasses
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Label, TaskGroup, dag, task, task_group
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils import show_defaults, show_graph, snapshot
from course_utils.errors import CourseError
from course_utils.model import inheritance, plain
from course_utils.model.dag import Defaults, Edge

SHAPES = {
    "classic": lambda **keywords: EmptyOperator(task_id="t", **keywords),
    "python": lambda **keywords: PythonOperator(task_id="t", python_callable=print, **keywords),
    "mapped": lambda **keywords: BashOperator.partial(task_id="t", **keywords).expand(bash_command=["a"]),
    "mapped_kwargs": lambda **keywords: BashOperator.partial(task_id="t", **keywords).expand_kwargs(
        [{"bash_command": "a"}]
    ),
    "taskflow": lambda **keywords: task(task_id="t", **keywords)(lambda: 1)(),
    "override": lambda **keywords: task(lambda: 1).override(task_id="t", **keywords)(),
    "taskflow_mapped": lambda **keywords: task(task_id="t", **keywords)(lambda x: x).expand(x=[1]),
}
LAYERS = ("task", "task_default_args", "inner", "outer", "dag")


def build(shape, values):
    def block(layer):
        return {"retries": values[layer]} if layer in values else {}

    with (
        DAG("d", default_args=block("dag")) as built,
        TaskGroup("outer", default_args=block("outer")),
        TaskGroup("inner", default_args=block("inner")),
    ):
        SHAPES[shape](default_args=block("task_default_args"), **block("task"))
    return built


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("strongest", range(len(LAYERS) + 1))
def test_origin_is_right_even_when_every_layer_says_the_same(shape, strongest):
    argument = snapshot(build(shape, dict.fromkeys(LAYERS[strongest:], 3))).tasks["outer.inner.t"].arguments["retries"]
    expected = ["task", "task_default_args", "group", "group", "dag", "airflow"][strongest:]
    assert [layer.origin for layer in argument.layers] == expected
    assert (argument.origin, argument.value) == (expected[0], 3 if strongest < len(LAYERS) else 0)


@settings(max_examples=60)
@given(
    st.sampled_from(list(SHAPES)),
    st.dictionaries(st.sampled_from(LAYERS), st.integers(1, 3)),
    st.sampled_from(LAYERS[2:]),
)
def test_what_if_foretells_what_airflow_does(shape, values, changed):
    seen = snapshot(build(shape, values))
    place = (
        seen.defaults[0]
        if changed == "dag"
        else Defaults("group", {"outer": "outer", "inner": "outer.inner"}[changed], {})
    )
    [outcome] = inheritance.what_if(seen, place, "retries", 9)
    real = build(shape, values | {changed: 9}).tasks[0].retries
    assert (outcome.after, outcome.follows) == (real, real == 9)


@pytest.mark.parametrize("new", [datetime(2023, 1, 1), datetime(2025, 1, 1)])
@pytest.mark.parametrize("own", [{}, {"start_date": datetime(2024, 3, 1)}])
def test_what_if_keeps_the_start_date_rule(new, own):
    def dated(default):
        with DAG("d", default_args={"start_date": default}, **own) as built:
            EmptyOperator(task_id="plain")
            EmptyOperator(task_id="own", start_date=datetime(2024, 6, 1))
        return built

    seen = snapshot(dated(datetime(2024, 1, 1)))
    outcomes = inheritance.what_if(seen, seen.defaults[0], "start_date", new)
    assert [outcome.after for outcome in outcomes] == [each.start_date for each in dated(new).tasks]


def test_a_later_start_date_of_the_dag_beats_the_tasks_own():
    with DAG("d", start_date=datetime(2024, 6, 1)) as built:
        EmptyOperator(task_id="t", start_date=datetime(2024, 1, 1))
    argument = snapshot(built).tasks["t"].arguments["start_date"]
    assert (argument.value, argument.origin) == (datetime(2024, 6, 1, tzinfo=UTC), "dag")
    assert argument.layers[1].origin == "task"


def test_late_attachment_later_edits_and_function_arguments():
    outside = EmptyOperator(task_id="outside")
    with DAG("d", default_args={"retries": 2, "region": "eu", "cwd": "/data"}) as built:
        edited = EmptyOperator(task_id="edited")
        edited.retries = 7
        edited >> outside
        task(task_id="function")(lambda region=None: region)()
        BashOperator.partial(task_id="mapped").expand(bash_command=["a"])
    built.default_args["retries"] = 99
    seen = snapshot(built)

    def fact(task_id, name):
        return seen.tasks[task_id].arguments[name].value, seen.tasks[task_id].arguments[name].origin

    assert fact("outside", "retries") == (0, "airflow")
    assert fact("edited", "retries") == (7, "task")
    assert fact("function", "retries") == (2, "dag")
    assert fact("function", "region") == ("eu", "dag")
    assert fact("mapped", "cwd") == ("/data", "dag")
    assert inheritance.unused_keys(seen) == []


def test_decorated_groups_and_their_edge_labels():
    with DAG("d") as built:

        @task_group(default_args={"retries": 4})
        def group():
            EmptyOperator(task_id="inside")

        EmptyOperator(task_id="first") >> Label("then") >> group()
    seen = snapshot(built)
    assert seen.edges == (Edge("first", "group.inside", "then"),)
    assert seen.tasks["group.inside"].arguments["retries"].origin == "group"


def test_a_snapshot_is_frozen_and_survives_json_with_its_zones():
    start = datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=1)
    with DAG("d", start_date=start, schedule=timedelta(hours=6), params={"when": "x"}) as built:
        PythonOperator(task_id="t", python_callable=print, op_kwargs={"at": start, "odd": object(), 3: {1, 2}})
    seen = snapshot(built)
    again = plain.loads(plain.dumps(seen))
    assert again == seen
    assert again.tasks["t"].get("op_kwargs")["at"].tzinfo == ZoneInfo("Europe/Berlin")
    with pytest.raises(dataclasses.FrozenInstanceError):
        seen.dag_id = "other"


@pytest.mark.parametrize(
    "text", [b'["record", "os.system", "true"]', b'["dict", 1]', b"[" * 100_000, b"[]", b'["set", ["list"]]']
)
def test_decoding_builds_nothing_but_plain_data(text):
    with pytest.raises(ValueError, match="not plain data"):
        plain.loads(text)


@pytest.mark.parametrize("function", [snapshot, show_graph, show_defaults])
@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("daily", "without quotes"),
        (None, "None"),
        (DAG, "class itself"),
        (dag(lambda: None), "when called"),
        (EmptyOperator(task_id="t"), "part of one"),
    ],
)
def test_what_is_not_a_dag_gets_a_clear_error(function, value, advice):
    with pytest.raises(CourseError, match=f"Expected an Airflow DAG.*{advice}"):
        function(value)


BEFORE_AND_AFTER = """
import inspect, json
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseOperator, TaskGroup, task
from airflow.serialization.serialized_objects import DagSerialization

def double(x):
    return x * 2

def build():
    with DAG("d", default_args={"retries": 2, "cwd": "/"}) as dag, TaskGroup("g", default_args={"pool": "p"}):
        same = BashOperator(task_id="same", bash_command="a", retries=2)
        same >> BashOperator(task_id="own", bash_command="a", retries=5)
        BashOperator.partial(task_id="mapped").expand(bash_command=["a"])
        task(double).expand(x=task(double)(1))
    return dag

def facts(dag):
    signatures = inspect.signature(BaseOperator), inspect.signature(BashOperator)
    return json.dumps(DagSerialization.to_dict(dag), sort_keys=True), signatures

early = build()
before = facts(early)
import course_utils
assert facts(build()) == before
view = course_utils.show_defaults(early)
assert "inferred" in view.html(live=False)
assert [view.dag.tasks[name].arguments["retries"].origin for name in ("g.same", "g.own")] == ["dag", "task"]
assert course_utils.snapshot(build()).tasks["g.same"].arguments["retries"].origin == "task"
"""


def test_recording_changes_nothing_in_airflow_and_earlier_dags_are_inferred(tmp_path):
    (tmp_path / "script.py").write_text(BEFORE_AND_AFTER)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
