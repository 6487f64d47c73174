"""What course_utils does inside a real ipykernel."""

import os
import time

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.xdist_group("kernel")
SETUP = """
from course_utils import *
from datetime import datetime
from airflow.sdk import DAG, TaskGroup, dag, task
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
"""


class Kernel:
    def __init__(self, folder):
        self.folder = folder
        self.manager, self.client = start_new_kernel(
            cwd=str(folder), env=os.environ | {"HOME": str(folder), "AIRFLOW_HOME": str(folder / "airflow")}
        )
        self.run(SETUP)

    def start(self, source, cell_id=None):
        request = self.client.session.msg(
            "execute_request", {"code": source, "silent": False, "stop_on_error": False}, metadata={"cellId": cell_id}
        )
        self.client.shell_channel.send(request)
        return request["header"]["msg_id"]

    def finish(self, request):
        """All that the cell showed, as text."""
        shown = []
        while (message := self.client.get_iopub_msg(timeout=120))["content"].get(
            "execution_state"
        ) != "idle" or message["parent_header"].get("msg_id") != request:
            content = message["content"]
            if message["parent_header"].get("msg_id") == request:
                shown += [
                    content.get("text", ""),
                    content.get("data", {}).get("text/plain", ""),
                    *content.get("traceback", ()),
                ]
        return "\n".join(filter(None, shown)).strip()

    def run(self, source, cell_id=None):
        return self.finish(self.start(source, cell_id))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    started = Kernel(tmp_path_factory.mktemp("notebook"))
    yield started
    started.client.stop_channels()
    started.manager.shutdown_kernel(now=True)


def test_airflows_errors_are_short_and_explained(kernel):
    assert kernel.run('DAG("d", schedule_interval="@daily")').endswith("so write `schedule=` and keep the same value.")
    shown = kernel.run('PythonOperator(task_id="t", python_callable="name")')
    assert "without `()`" in shown and "site-packages" not in shown
    assert "site-packages" in kernel.run("%tb")
    assert kernel.run("show_graph(3)").startswith("Expected an Airflow DAG")


def test_a_cell_that_adds_to_a_dag_can_be_run_again_and_edited(kernel):
    kernel.run('grown = DAG("grown"); first = EmptyOperator(task_id="first", dag=grown)', "create")
    adds = 'with grown, TaskGroup("g"):\n    first >> EmptyOperator(task_id="{}")'
    assert "must be callable" in kernel.run('PythonOperator(task_id="half", python_callable=None, dag=grown)', "add")
    assert [kernel.run(adds.format(name), "add") for name in ("typo", "second", "second")] == [""] * 3
    assert (
        kernel.run("print(sorted(grown.task_ids), first.downstream_task_ids)") == "['first', 'g.second'] {'g.second'}"
    )
    assert "Choose another id" in kernel.run('EmptyOperator(task_id="first", dag=grown)', "another")


def test_the_stop_button_ends_a_run_and_async_tasks_work(kernel):
    kernel.run(
        "with DAG('slow') as slow:\n    @task\n    def wait():\n        open('started', 'w').close()\n"
        "        __import__('time').sleep(600)\n    wait()"
    )
    request = kernel.start("run_dag(slow)")
    for _ in range(1200):
        if (kernel.folder / "started").exists():
            break
        time.sleep(0.1)
    kernel.manager.interrupt_kernel()
    shown = kernel.finish(request)
    assert "wait: running" in shown and "Stopped." in shown
    assert psutil.Process(kernel.manager.provisioner.pid).children() == []
    source = (
        "with DAG('quick') as quick:\n    @task\n    async def go():\n        print('went')\n    go()\nrun_dag(quick)"
    )
    assert "go: success.\n    went" in kernel.run(source)


def test_two_notebooks_run_at_once(kernel, tmp_path):
    other = Kernel(tmp_path)
    meeting = """
with DAG("same_id") as meeting:
    @task
    def meet():
        import os, time
        open({mine!r}, "w").close()
        while not os.path.exists({theirs!r}): time.sleep(0.05)
    meet()
print(run_dag(meeting).state)
"""
    a, b = str(tmp_path / "a"), str(tmp_path / "b")
    requests = kernel.start(meeting.format(mine=a, theirs=b)), other.start(meeting.format(mine=b, theirs=a))
    assert [each.finish(request)[-7:] for each, request in zip((kernel, other), requests, strict=True)] == [
        "success"
    ] * 2
    other.client.stop_channels()
    other.manager.shutdown_kernel(now=True)
    assert not (tmp_path / "airflow").exists()


def test_save_dag_gathers_what_the_dag_needs_and_never_replaces_own_work(kernel):
    cells = [
        "import json, math\nunrelated = math.pi\nsettings = {'owner': 'old'}",
        "settings = {'owner': 'ops'}\nsettings['retries'] = 2\nprint(settings)",
        "def report():\n    print(json.dumps(LIMIT))",
        "LIMIT = 3",
        "@dag(default_args=settings)\ndef kept():\n    EmptyOperator(task_id='start')\nkept = kept()",
        "last = PythonOperator(task_id='last', python_callable=report, dag=kept)\nshow_graph(kept)",
        "kept.get_task('start') >> last",
    ]
    for cell in cells:
        kernel.run(cell)
    assert "builds the same DAG" in kernel.run("save_dag(kept);")
    text = (saved := kernel.folder / "dags" / "kept.py").read_text()
    assert "LIMIT = 3" in text and 'settings["retries"] = 2' in text and ">> last" in text
    assert not any(
        word in text for word in ("course_utils", "unrelated", "math", "old", "print(settings)", "TaskGroup")
    )
    saved.write_text(text + "# my own note\n")
    assert "overwrite=True" in kernel.run("save_dag(kept);")
    assert saved.read_text().endswith("# my own note\n")


def test_save_dag_refuses_what_a_fresh_process_builds_differently(kernel):
    kernel.run("with DAG('moving', start_date=datetime.now()) as moving:\n    EmptyOperator(task_id='t')")
    assert "another start_date" in kernel.run("save_dag(moving)")
    assert not (kernel.folder / "dags" / "moving.py").exists()
