"""A student at the keyboard."""

import json

import pytest
from playwright.sync_api import expect
from support.browser import TOKEN, NotebookPage, chromium_page, course_lab
from support.courses import LESSON, NOTEBOOK, code, run, solutions

from course_utils.notebook_file import KERNEL

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student") / "workbook"
    with course_lab(folder) as address:
        yield folder, address


def test_lesson_one_from_the_start_page(lab):
    folder, address = lab
    answers = solutions()
    with chromium_page() as page:
        page.goto(f"{address}/?token={TOKEN}")
        page.get_by_role("link", name="1. Your first DAG").click()
        expect(page.get_by_role("heading", name="Your first DAG")).to_be_visible()
        notebook = NotebookPage(page)
        expect(notebook.run(notebook.cell('print("Ready.")'))).to_contain_text("Ready.")
        expect(page.get_by_text("The owner is text")).to_be_hidden()
        for hint in ("Hint 1", "Hint 2"):
            page.get_by_text(hint, exact=True).first.click()
        expect(page.get_by_text("The owner is text")).to_be_visible()

        def check(step):
            return notebook.run(notebook.cell(f"Check step {step}"))

        expect(check(1)).to_contain_text("Not attempted")
        notebook.run(notebook.cell("default_args = ..."), answers["default_args"])
        expect(check(1)).to_contain_text("Right")
        old = answers["dag"].replace("schedule=", "schedule_interval=")
        expect(
            notebook.run(notebook.cell("daily_backup = ..."), old).page.get_by_text("Airflow 3 replaced")
        ).to_be_visible()
        expect(check(2)).to_contain_text("Not yet")
        notebook.run(notebook.cell("schedule_interval"), answers["dag"])
        expect(check(2)).to_contain_text("Right")
        notebook.run(notebook.cell("backup_task = ..."), answers["backup_task"])
        expect(notebook.run(notebook.cell("def backup_function"))).to_be_empty()

        views = notebook.run(notebook.cell("show_defaults(daily_backup)")).locator(".cu-live")
        views.first.locator(".cu-node").click()
        expect(views.first.locator(".cu-detail")).to_contain_text("'data_engineer'the DAG's default_args")
        views.last.get_by_label("had the default").fill("retries")
        views.last.get_by_label("Value").press_sequentially("33")
        expect(views.last).to_contain_text("0 → 33")
        views.last.get_by_label("every argument").check()
        expect(views.last).to_contain_text("trigger_rule")
        expect(check(3)).to_contain_text("Right")
        notebook.run(notebook.cell("Print the id here"), answers["print_dag_id"])
        expect(check(4)).to_contain_text("Right")

        quiz = notebook.run(notebook.cell("Practice questions")).locator(".cu-live")
        quiz.get_by_label("It sets the DAG's schedule.").check()
        expect(quiz.get_by_text("it would be ignored")).to_be_visible()
        page.keyboard.press("ArrowDown")
        expect(quiz).to_contain_text("1 of 5 right")

        expect(page.locator(".cu-static:visible")).to_have_count(0)
        notebook.save()
        notebook.menu("Kernel", "Shut Down Kernel")
        page.reload()
        expect(page.locator(".cu-static svg:visible")).to_contain_text("backup_task")
        expect(page.get_by_text("model not found").first).to_be_hidden()
        assert page.outside_requests == []
    assert run("course", "check", folder / LESSON / NOTEBOOK, cwd=folder).returncode == 0


VIEWS = [
    """
from course_utils import *
from airflow.sdk import DAG, task
from airflow.providers.standard.operators.empty import EmptyOperator as Empty
with DAG("shop", schedule="0 2 * * *") as shop:
    @task.branch(retries=1)
    def choose(ti=None):
        print("attempt", ti.try_number)
        return {2: "left"}[ti.try_number]
    choose() >> [left := Empty(task_id="left"), Empty(task_id="right")]
    left >> Empty(task_id="end")
""",
    "show_graph(shop)",
    "run_dag(shop)",
    "show_schedule(shop, now='2024-03-10 12:00')",
]


def test_graph_run_and_schedule_views(lab):
    folder, address = lab
    cells = [code(source) | {"id": f"c{number}"} for number, source in enumerate(VIEWS)]
    (folder / "views.ipynb").write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": KERNEL}, "cells": cells})
    )
    with chromium_page() as page:
        NotebookPage.open(page, address, "views.ipynb").run_all()
        graph, result, schedule = (
            page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .cu-live").nth(index) for index in range(3)
        )

        graph.locator(".cu-canvas").focus()
        for key in ("ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        roles = graph.locator(".cu-node").evaluate_all(
            "nodes => Object.fromEntries(nodes.map(n => [n.dataset.key, n.dataset.role]))"
        )
        assert roles == {"choose": "upstream", "left": "selected", "end": "downstream", "right": "apart"}
        node = graph.locator('[data-key="left"]')
        before = node.bounding_box()
        page.keyboard.press("+")
        zoomed = node.bounding_box()
        assert zoomed["width"] == pytest.approx(before["width"] * 1.25, rel=0.05)
        page.mouse.move(zoomed["x"] + 5, zoomed["y"] + 5)
        page.mouse.down()
        page.mouse.move(zoomed["x"] + 65, zoomed["y"] + 5, steps=3)
        page.mouse.up()
        assert node.bounding_box()["x"] == pytest.approx(zoomed["x"] + 60, abs=2)

        for text in ("attempt 1", "KeyError: 1", "would now wait 5 minutes", "attempt 2"):
            expect(result.locator(".cu-detail")).to_contain_text(text)
        result.locator('[data-key="right"]').click()
        expect(result.locator(".cu-detail")).to_contain_text("chose left instead")
        result.get_by_label("Step of the run").fill("1")
        result.get_by_role("button", name="Next").click()
        expect(result.locator('[data-key="choose"]')).to_contain_text("up_for_retry")
        expect(result.locator('[data-key="end"]')).to_contain_text("not run")

        schedule.get_by_label("Cron").fill("0 9 * * 1")
        expect(schedule).to_contain_text("At 09:00, only on Monday")
        schedule.get_by_label("Start date").fill("2024-02-01")
        schedule.get_by_label("catchup").check()
        expect(schedule).to_contain_text("5 runs would be due")
        schedule.get_by_label("Zone").fill("europe/berlin")
        expect(schedule).to_contain_text("Clocks go forward 1 hour on 2024-03-31")
