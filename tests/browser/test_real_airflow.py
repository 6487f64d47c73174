"""The end of the capstone: the saved reference solution under a real scheduler."""

import re
import signal
import subprocess
import sys
import time

import papermill
import psutil
import pytest
from playwright.sync_api import expect
from support.browser import chromium_page, screenshot
from support.courses import PROJECT, run

from course_utils.notebook_file import dump_notebook, is_practice, read_notebook
from course_utils.student.lab import fill_workbook

pytestmark = pytest.mark.xdist_group("services")


def save_the_reference_solution(workbook):
    notebook = read_notebook(PROJECT / "source/10_capstone/capstone.ipynb")
    notebook["cells"] = [
        cell
        for cell in notebook["cells"]
        if "save_dag(" in cell["source"] or not (is_practice(cell) or "@course_utils." in cell["source"])
    ]
    (path := workbook / "10_capstone" / "solved.ipynb").write_text(dump_notebook(notebook))
    papermill.execute_notebook(path, None, cwd=path.parent, progress_bar=False)


def test_daily_backup_runs_under_course_airflow(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_AIRFLOW_HOME", home := str(tmp_path / "home"))
    fill_workbook(workbook := tmp_path / "workbook")
    save_the_reference_solution(workbook)
    command = [sys.executable, "-m", "course_utils", "airflow"]
    with subprocess.Popen(
        command, cwd=workbook, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as services:
        try:
            said = ""
            while "Ctrl-C" not in said and (line := services.stdout.readline()):
                said += line
            assert "✓ scheduler" in said, said
            address, password = re.search(r"ready: (\S+)", said)[1], re.search(r"password: (\S+)", said)[1]
            assert "already running" in run("course", "airflow", cwd=workbook).stderr
            with chromium_page() as page:
                assert page.request.get(f"{address}/api/v2/dags").status == 401
                page.goto(address)
                page.locator("input[name=username]").fill("student")
                page.locator("input[name=password]").fill(password)
                page.keyboard.press("Enter")
                page.get_by_role("link", name="Dags").first.wait_for()

                def ask(path):
                    return page.request.get(f"{address}/api/v2/dags/daily_backup{path}").json()

                wait_for(lambda: "dag_id" in ask(""))
                page.goto(f"{address}/dags/daily_backup")
                page.get_by_test_id("toggle-pause").first.click()
                wait_for(lambda: any(each["state"] in ("success", "failed") for each in ask("/dagRuns")["dag_runs"]))
                [dag_run] = ask("/dagRuns")["dag_runs"]
                assert (dag_run["state"], dag_run["run_type"]) == ("success", "scheduled")
                task = ask(f"/dagRuns/{dag_run['dag_run_id']}/taskInstances?state=success")["task_instances"][0]
                mapped = f"/mapped/{task['map_index']}" * (task["map_index"] >= 0)
                page.goto(f"{address}/dags/daily_backup/runs/{dag_run['dag_run_id']}/tasks/{task['task_id']}{mapped}")
                expect(page.get_by_text("Done. Returned value was").first).to_be_visible()
                screenshot(page, "airflow")
                assert page.outside_requests == []
            family = psutil.Process(services.pid).children(recursive=True)
            assert listening(family) == {address.removeprefix("http://")}
        finally:
            services.send_signal(signal.SIGINT)
            said = services.stdout.read()
    assert (services.returncode, said) == (0, "Airflow has stopped.\n")
    assert not [process for process in family if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == home]
    assert list(workbook.glob("output/**/backups/**/*.db"))


def listening(processes):
    pids = {process.pid for process in processes}
    found = (each for each in psutil.net_connections() if each.pid in pids and not each.raddr)
    return {f"{each.laddr.ip}:{each.laddr.port}" for each in found}


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(1)


def test_it_names_the_cause_when_it_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_AIRFLOW_HOME", str(tmp_path))
    (tmp_path / "airflow.db").write_text("This is not a database. " * 100)
    done = run("course", "airflow", ".", cwd=tmp_path)
    assert done.returncode == 2 and "not a database" in done.stderr
