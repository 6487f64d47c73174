"""An instructor and two students, as three Unix users who share only the exchange."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.courses import LESSON, NOTEBOOK, PROJECT, solved

USERS = {"instructor": 61001, "sample_a": 61002, "sample_b": 61003}


@pytest.fixture
def machine():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(root := Path(folder), 0o755)
        (root / "passwd").write_text(
            "".join(f"{name}:x:{uid}:{uid}::{root / name}:/bin/sh\n" for name, uid in USERS.items())
        )
        (root / "exchange").mkdir()
        (root / "exchange").chmod(0o1777)
        settings = f"c.Exchange.root = {str(root / 'exchange')!r}\n"
        shutil.copytree(PROJECT / "source" / LESSON, root / "instructor" / "source" / LESSON)
        (root / "instructor" / "nbgrader_config.py").write_text((PROJECT / "nbgrader_config.py").read_text() + settings)
        for name, uid in USERS.items():
            if name != "instructor":
                (root / name).mkdir(mode=0o700)
                (root / name / "nbgrader_config.py").write_text(f"c.CourseDirectory.course_id = 'airflow'\n{settings}")
            subprocess.run(["chown", "-R", f"{uid}:{uid}", root / name], check=True)
        yield root


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_term(machine):
    def act(user, *command, succeeds=True):
        wrapper = [
            sys.executable,
            PROJECT / "tests/support/as_user.py",
            machine / "passwd",
            str(USERS[user]),
            "env",
            "-i",
        ]
        environment = [
            f"HOME={machine / user}",
            f"USER={user}",
            f"PATH={Path(sys.executable).parent}:{os.defpath}",
            "LANG=C.UTF-8",
        ]
        done = subprocess.run([*wrapper, *environment, *command], cwd=machine / user, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    act("instructor", "course", "release")
    act("instructor", "nbgrader", "release_assignment", LESSON)
    work = {"sample_a": solved(), "sample_b": solved(print_dag_id="print('daily_backup')")}
    for student, notebook in work.items():
        act(student, "nbgrader", "fetch_assignment", LESSON)
        path = machine / student / LESSON / NOTEBOOK
        assert "BEGIN" not in path.read_text()
        path.write_text(json.dumps(notebook))
        act(student, "nbgrader", "submit", LESSON)
    [handed_in] = machine.glob("exchange/airflow/inbound/sample_b*")
    act("sample_b", "ln", "-s", machine / "instructor/source" / LESSON / NOTEBOOK, handed_in / "daily_backup (1).ipynb")
    act("instructor", "nbgrader", "collect", LESSON)
    assert [path.name for path in machine.glob("instructor/submitted/sample_b/*/*.ipynb")] == [NOTEBOOK]
    act("instructor", "course", "grade")
    assert "returned to 2 students" in act("instructor", "course", "feedback", "--release")
    act("instructor", "course", "export", "--to", "marks.csv")
    with (machine / "instructor/marks.csv").open() as marks:
        assert {row["student_id"]: row["score"] for row in csv.DictReader(marks)} == {"sample_a": "10", "sample_b": "8"}
    act("sample_b", "nbgrader", "fetch_feedback", LESSON)
    [page] = machine.glob(f"sample_b/{LESSON}/feedback/*/*.html")
    assert "The id is typed in" in page.read_text()
    secrets = [
        f"source/{LESSON}/{NOTEBOOK}",
        "gradebook.db",
        *(f"{step}/sample_a" for step in ("submitted", "autograded", "feedback")),
    ]
    for path in (
        *(machine / "instructor" / name for name in secrets),
        machine / "exchange/airflow/inbound",
        machine / "exchange/airflow/feedback",
    ):
        assert path.exists() and "Permission denied" in act("sample_b", "head", "-c1", path, succeeds=False)
