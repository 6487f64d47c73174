import json
import subprocess
import sys

import pytest
from support.courses import LESSON, NOTEBOOK, PROJECT, place, run, solved

from course_utils.errors import CourseError
from course_utils.student.lab import fill_workbook


def test_lab_adds_what_is_missing_and_keeps_all_work(tmp_path):
    assert len(fill_workbook(tmp_path)) == sum(path.is_file() for path in (PROJECT / "release").rglob("*"))
    mine = solved()
    mine["cells"][place(mine, "dag_check")]["outputs"] = [{"metadata": {"course_utils": {"status": "right"}}}]
    (tmp_path / LESSON / NOTEBOOK).write_text(text := json.dumps(mine))
    start = json.loads((tmp_path / "start_here.ipynb").read_text())
    start["cells"].append({"cell_type": "markdown", "source": "my note", "metadata": {}})
    (tmp_path / "start_here.ipynb").write_text(json.dumps(start))
    assert fill_workbook(tmp_path) == []
    assert (tmp_path / LESSON / NOTEBOOK).read_text() == text
    page = (tmp_path / "start_here.ipynb").read_text()
    assert "my note" in page and "30 min | ●○○○ 1 of 4" in page


def test_lab_will_not_work_in_the_release_itself():
    with pytest.raises(CourseError, match="another folder"):
        fill_workbook(PROJECT / "release")


def test_check_tells_the_three_outcomes_apart_and_misses_no_deleted_check(tmp_path):
    notebook = solved(dag='daily_backup = DAG("daily_backup", schedule_interval="0 2 * * *")', backup_task="")
    del notebook["cells"][place(notebook, "print_dag_id_check")]
    (tmp_path / NOTEBOOK).write_text(json.dumps(notebook))
    done = run("course", "check", NOTEBOOK, cwd=tmp_path)
    lines = done.stdout.splitlines()
    assert done.returncode == 1 and [line[0] for line in lines] == ["✓", "✗", "○", "✗", "1"]
    assert "write `schedule=`" in lines[1] and "check cell is missing" in lines[3]


def test_check_names_the_cell_that_ended_the_kernel(tmp_path):
    (tmp_path / NOTEBOOK).write_text(json.dumps(solved(dag="import os; os._exit(1)")))
    done = run("course", "check", NOTEBOOK, cwd=tmp_path)
    assert done.returncode == 1 and "`import os; os._exit(1)` ended the kernel" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["check", "none.ipynb"], "cannot be opened"), (["airflow"], "no workbook"), (["release"], "not a course folder")],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    done = run("course", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_help_imports_neither_airflow_nor_nbgrader():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "course_utils", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "diagnose" in done.stdout and "cyclopts" in imported and not imported & {"airflow", "nbgrader"}
