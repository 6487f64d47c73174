"""The gradebook over a term: resubmissions, changed tests, manual marks, lateness and interruptions."""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from datetime import datetime, timedelta

import pytest
from support.courses import LESSON, NOTEBOOK, Classroom, blank, run, solved

from course_utils.errors import CourseError

WRONG_SCHEDULE = 'daily_backup = DAG("daily_backup", default_args=default_args, schedule="2 0 * * *")'


def test_only_what_changed_is_run_again(course):
    path = course.submit("a", solved(dag=WRONG_SCHEDULE))
    course.submit("b", solved())
    handed_in = path.read_bytes()
    course.grade()
    assert course.scores() == {"a": 9, "b": 10} and path.read_bytes() == handed_in
    assert not any(outcome.ran for outcome in course.grade().values())
    course.submit("a", solved())
    assert [outcome.ran for outcome in course.grade().values()] == [True, False]
    course.submit("a", b'{"cells": [')
    assert course.grade()["a"].has("unreadable")
    assert (course.scores()["a"], course.results()["a"].status) == (0, "unreadable")


def test_a_fixed_test_regrades_everyone_and_keeps_manual_work(course):
    course.submit("a", solved(dag=WRONG_SCHEDULE))
    course.grade()
    course.mark_by_hand("a", "default_args_test", 1.5)
    with course.course.gradebook() as book:
        book.find_comment("dag", "daily_backup", LESSON, "a").manual_comment = "Minutes first."
        book.db.commit()
    source = course.root / "source" / LESSON / NOTEBOOK
    source.write_text(source.read_text().replace('dag.schedule != \\"0 2 * * *\\"', 'dag.schedule != \\"2 0 * * *\\"'))
    outcome = course.grade()["a"]
    result = course.results()["a"]
    assert outcome.ran and not outcome.has("recheck")
    assert (result.score, result.status, result.comments) == (
        9.5,
        "graded",
        {("daily_backup", "dag"): "Minutes first."},
    )


def test_a_manual_mark_on_a_changed_answer_is_flagged(course):
    answer = course.add_ordinary_assignment()
    answer("a", "", why="First thought.")
    course.grade("ps1")
    assert course.results("ps1")["a"].status == "waiting for manual grading"
    course.mark_by_hand("a", "why", 4, "ps1", "ps1")
    answer("a", "x = 1", why="First thought.")
    assert not course.grade("ps1")["a"].has("recheck")
    answer("a", "x = 1", why="Second thought.")
    assert course.grade("ps1")["a"].has("recheck")
    assert (course.scores("ps1")["a"], course.results("ps1")["a"].status) == (4, "waiting for manual grading")


def test_the_late_policy_follows_due_dates_and_extensions(course):
    course.configure("c.LateSubmissionPlugin.penalty_method = 'zero'")
    for student, day in (("early", 1), ("late", 3)):
        course.submit(student, solved())
        course.submit(student, f"2024-05-0{day} 12:00:00.000000 UTC".encode(), "timestamp.txt")
    with course.course.gradebook() as book:
        book.update_or_create_assignment(LESSON, duedate=datetime(2024, 5, 2))
    assert [outcome.late for outcome in course.grade().values()] == [False, True]
    assert [result.score for result in course.results().values()] == [10, 0]
    with course.course.gradebook() as book:
        book.find_submission(LESSON, "late").extension = timedelta(days=2)
        book.db.commit()
    assert [result.score for result in course.results().values()] == [10, 10]


def test_a_second_grader_is_turned_away(course):
    with course.course.sole_writer(), pytest.raises(CourseError, match="Another"), course.course.sole_writer():
        pass


def contents(root):
    query = """
        SELECT s.student_id, c.name, g.auto_score, g.needs_manual_grade, n.flagged, r.fingerprint, r.notes
        FROM grade g JOIN base_cell c ON c.id = g.cell_id JOIN submitted_notebook n ON n.id = g.notebook_id
        JOIN submitted_assignment s ON s.id = n.assignment_id
        LEFT JOIN course_receipt r ON r.submitted_notebook_id = n.id
    """
    with contextlib.closing(sqlite3.connect(root / "gradebook.db")) as db:
        return sorted(db.execute(query), key=repr), sorted(
            str(path.relative_to(root)) for path in root.glob("autograded/**/*")
        )


def test_killing_the_grader_changes_nothing_in_the_end(course, tmp_path):
    for number in range(40):
        course.submit(f"s{number:02}", [solved(), blank(), solved(dag=WRONG_SCHEDULE), b""][number % 4])
    calm = Classroom(shutil.copytree(course.root, tmp_path / "calm"), course.factory)
    calm.grade()
    chance = random.Random(4)
    for _ in range(3):
        goal = len(list(course.root.glob("autograded/*"))) + chance.randint(2, 6)
        with subprocess.Popen(
            [sys.executable, "-m", "course_utils", "grade"], cwd=course.root, stdout=subprocess.DEVNULL
        ) as grader:
            while len(list(course.root.glob("autograded/*"))) < goal:
                assert grader.poll() is None
                time.sleep(0.002)
            time.sleep(chance.random() * 0.02)
            grader.kill()
    done = run("course", "grade", cwd=course.root)
    assert contents(course.root) == contents(calm.root)
    assert done.stdout.splitlines()[-3].split() == [LESSON, "30", "0", "0", "0", "10"]


def test_nbgraders_own_command_gives_the_same_marks_and_repairs(course, tmp_path):
    damaged = solved()
    damaged["cells"] += [cell | {"id": "pasted"} for cell in damaged["cells"] if cell["id"] == "dag_test"]
    reader = solved(print_dag_id=f"open({str(course.root / 'gradebook.db')!r}); print(daily_backup.dag_id)")
    work = {
        "damaged": b"\xef\xbb\xbf" + json.dumps(damaged).encode(),
        "slip": solved(dag=WRONG_SCHEDULE),
        "torn": b"{",
        "reader": reader,
    }
    for student, content in work.items():
        course.submit(student, content)
    theirs = Classroom(shutil.copytree(course.root, tmp_path / "theirs"), None)
    done = run("nbgrader", "autograde", LESSON, cwd=theirs.root)
    assert done.returncode == 0, done.stderr
    course.grade()
    assert theirs.scores() == course.scores() == {"damaged": 10, "slip": 9, "torn": 0, "reader": 8}
    assert theirs.results()["torn"].status == "unreadable"


def test_an_ordinary_assignment_grades_as_under_unmodified_nbgrader(course, tmp_path):
    answer = course.add_ordinary_assignment()
    answer("right", "def squares(n): return [i * i for i in range(1, n + 1)]", why="It is so.")
    answer(
        "noisy",
        (
            "import sys\ndef squares(n):\n    if n == 4: print('careful', file=sys.stderr)\n"
            "    return [i * i for i in range(1, n + 1)][: 2 if n == 3 else n]"
        ),
    )
    course.submit("noisy", b"0", "cap.txt", "ps1")
    stock = Classroom(shutil.copytree(course.root, tmp_path / "stock"), None)
    (stock.root / "nbgrader_config.py").write_text("c = get_config()\nc.CourseDirectory.course_id = 'airflow'")
    assert run("nbgrader", "autograde", "ps1", cwd=stock.root).returncode == 0
    course.grade("ps1")
    assert course.scores("ps1") == {"right": 5, "noisy": 2}
    assert {name: result.marks for name, result in course.results("ps1").items()} == {
        name: result.marks for name, result in stock.results("ps1").items()
    }
