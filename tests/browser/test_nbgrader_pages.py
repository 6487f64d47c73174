"""nbgrader's Assignment List and Formgrader, with this course's configuration."""

import getpass
import json
import re

import pytest
from playwright.sync_api import expect
from support.browser import TOKEN, chromium_page, jupyter, screenshot
from support.courses import LESSON, NOTEBOOK, code, run, solved

pytestmark = pytest.mark.xdist_group("browser")


def test_assignment_list_fetches_validates_and_submits(course, tmp_path):
    (exchange := tmp_path / "exchange").mkdir()
    course.configure(settings := f"c.Exchange.root = {str(exchange)!r}")
    assert run("nbgrader", "release_assignment", LESSON, cwd=course.root).returncode == 0
    (home := tmp_path / "student").mkdir()
    (home / "nbgrader_config.py").write_text(f"c.CourseDirectory.course_id = 'airflow'\n{settings}")
    with (
        jupyter(
            ["-m", "jupyterlab", "--allow-root", "--ip=127.0.0.1", "--LabApp.extension_manager=readonly"], home
        ) as address,
        chromium_page() as page,
    ):
        page.goto(f"{address}/lab?token={TOKEN}")
        page.get_by_role("menuitem", name="Nbgrader").click()
        page.get_by_text("Assignment List", exact=True).click()
        page.get_by_role("button", name="Fetch", exact=True).click()
        page.locator("#fetched_assignments_list").get_by_text(LESSON).click()
        for notebook, verdict in (
            (solved(print_dag_id="print('daily_backup')"), "The id is typed in"),
            (solved(), "passes all the tests"),
        ):
            (home / LESSON / NOTEBOOK).write_text(json.dumps(notebook))
            page.locator("#fetched_assignments_list").get_by_role("button", name="Validate").click()
            expect(page.locator(".jp-Dialog")).to_contain_text(verdict)
            page.locator(".jp-Dialog").get_by_role("button", name="OK").click()
        page.get_by_role("button", name="Submit", exact=True).click()
        expect(page.locator("#submitted_assignments_list")).to_contain_text(LESSON)
    assert len(list(exchange.glob(f"airflow/inbound/{getpass.getuser()}*/{NOTEBOOK}"))) == 1


def test_formgrader_autogrades_and_takes_manual_marks(course):
    notebook = solved(print_dag_id="print('daily_backup')")
    script = "<script>window.ran = true</script><img src=x onerror='window.ran = true'>"
    notebook["cells"] += [
        code(f"display({{'text/html': {script!r}}}, raw=True)"),
        {"cell_type": "markdown", "metadata": {}, "source": script},
    ]
    course.submit("sample", notebook)
    with (
        jupyter(["-m", "jupyterlab", "--allow-root", "--ip=127.0.0.1"], course.root) as address,
        chromium_page() as page,
    ):
        page.goto(f"{address}/lab?token={TOKEN}")
        page.goto(f"{address}/formgrader/manage_submissions/{LESSON}")
        page.locator(".autograde a").click()
        expect(page.locator(".modal-content")).to_contain_text("Successfully autograded")
        assert course.scores() == {"sample": 8}
        with course.course.gradebook() as book:
            submission = book.find_submission_notebook("daily_backup", LESSON, "sample").id
        page.goto(f"{address}/formgrader/submissions/{submission}/")
        expect(page.locator("svg", has_text="backup_task")).to_be_visible()
        expect(page.get_by_text("where each task's arguments come from")).to_be_visible()
        with page.expect_response(re.compile("/api/grade/")):
            page.locator("#print_dag_id_test").fill("1")
            page.keyboard.press("Tab")
        assert page.evaluate("window.ran") is None
        screenshot(page, "formgrader")
    course.grade()
    assert course.scores() == {"sample": 9}
