from datetime import datetime, timedelta

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Label, TaskGroup, chain

from course_utils import Option, Question, show_defaults, show_graph, show_schedule
from course_utils.errors import CourseError
from course_utils.grading.sanitising import clean_html
from course_utils.widgets import drawing
from course_utils.widgets.defaults import read_value

SCRIPT = '"><script>alert(1)</script>\\N'


def test_a_cycle_is_marked_in_red_and_in_words():
    with DAG("d") as dag:
        a, b, c = (EmptyOperator(task_id=name) for name in "abc")
        a >> b >> a
        b >> c
    view = show_graph(dag)
    assert view.svg.count("⟲ cycle") == 2
    assert view.svg.count(f'stroke="{drawing.RED}" stroke-width="2.5"') == 2
    assert "wait for one another" in view.html(live=True)


def test_users_text_stays_text():
    with DAG("d", default_args={"owner": SCRIPT, SCRIPT: 1}) as dag, TaskGroup("g", group_display_name=SCRIPT):
        EmptyOperator(task_id="a", task_display_name=SCRIPT) >> Label(SCRIPT) >> EmptyOperator(task_id="b")
    for view in (show_graph(dag), show_defaults(dag)):
        for live in (True, False):
            assert "<script" not in view.html(live=live) and "&lt;script" in view.html(live=live)


def test_a_token_is_not_saved_with_the_notebook():
    class Client(EmptyOperator):
        def __init__(self, access_token, **keywords):
            super().__init__(**keywords)
            self.access_token = access_token

    with DAG("d", default_args={"access_token": "s3cret-value"}) as dag:
        Client(task_id="a")
        PythonOperator(task_id="b", python_callable=print, op_kwargs={"password": "s3cret-value"})
    for view in (show_graph(dag), show_defaults(dag)):
        assert "s3cret" not in view.html(live=True) + view.html(live=False) + view.text()


def test_assets_join_dags():
    orders = Asset("orders")
    with DAG("producer") as producer:
        EmptyOperator(task_id="write", outlets=[orders])
    with DAG("consumer", schedule=orders | Asset("stock")) as consumer:
        EmptyOperator(task_id="read")
    view = show_graph(producer, consumer)
    assert 'data-from="producer/write" data-to="asset:orders"' in view.svg
    assert 'data-from="asset:orders" data-to="consumer/read"' in view.svg
    assert "starts on orders or stock" in view.html(live=False)


def test_the_static_graph_survives_sanitising():
    with DAG("d") as dag, TaskGroup("g"):
        EmptyOperator(task_id="a") >> EmptyOperator(task_id="b")
    static = show_graph(dag).html(live=False)
    for piece in ("<svg", "viewBox=", "<rect", "<path", "<polygon", "<text"):
        assert clean_html(static).count(piece) == static.count(piece) > 0


def test_a_graph_past_the_limit_is_summarised(monkeypatch):
    monkeypatch.setattr(drawing, "MAX_TASKS", 10)
    with DAG("d") as dag:
        chain(*(EmptyOperator(task_id=f"t{number}") for number in range(11)))
    html = show_graph(dag).html(live=True)
    assert "11 tasks are too many to draw" in html and "11 × EmptyOperator" in html and "<svg" not in html


def test_unused_keys_get_a_suggestion_and_what_if_leaves_the_dag_alone():
    with DAG("d", default_args={"onwer": "ops", "retries": 1}) as dag:
        EmptyOperator(task_id="follower")
        EmptyOperator(task_id="stubborn", retries=1)
    view = show_defaults(dag)
    assert "Did you mean &#39;owner&#39;?" in view.html(live=False)
    answer = view.answer({"form": "what_if", "place": "", "key": "retries", "value": "4"})
    assert "1 of 2 tasks would follow" in answer and "overridden by the task itself" in answer
    assert dag.default_args["retries"] == dag.tasks[0].retries == 1


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("3", 3),
        ("ops team", "ops team"),
        ("'3'", "3"),
        ("timedelta(minutes=5)", timedelta(minutes=5)),
        ("2024-03-01", datetime(2024, 3, 1)),
        ("2024-10-10", datetime(2024, 10, 10)),
    ],
)
def test_what_if_values(typed, value):
    assert read_value(typed) == value


def test_what_if_runs_no_code():
    with pytest.raises(CourseError):
        read_value("__import__('os').getpid()")


def test_a_bad_edit_of_a_schedule_is_explained():
    form = {"form": "schedule", "cron": "0 2 * * *", "start_date": "", "timezone": "UTC", "catchup": False}
    view = show_schedule("0 2 * * *")
    assert "five parts" in view._answer_or_explain(form | {"cron": "0 2"})
    assert "not a time zone" in view._answer_or_explain(form | {"timezone": "Mars"})
    assert "needs a start date" in view._answer_or_explain(form | {"catchup": True})


def test_a_question_has_exactly_one_right_option():
    with pytest.raises(CourseError, match="Exactly one"):
        Question("?", [Option("a", "", right=True), Option("b", "", right=True)])
