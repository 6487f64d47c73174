"""A slip in an earlier function costs marks once."""

import tomllib

from support.courses import PROJECT, Classroom, make_course, solved

CAPSTONE = "10_capstone"


def test_the_capstone_dag_is_marked_on_its_own_merits(tmp_path, factory):
    samples = tomllib.loads((PROJECT / "tests" / "answers" / f"{CAPSTONE}.toml").read_text())["wrong"]
    [never_verifies] = (sample["code"] for sample in samples if sample["says"] == "A damaged copy reached")
    room = Classroom(make_course(tmp_path / "course", CAPSTONE), factory)
    work = {
        "no_copy": solved(CAPSTONE, copy_database="copy_database = ..."),
        "no_functions": solved(
            CAPSTONE, **dict.fromkeys(["copy_database", "verify_copy", "rehearse_restore", "prune"], "")
        ),
        "own_fault_too": solved(CAPSTONE, verify_copy="verify_copy = ...", daily_backup=never_verifies),
    }
    for student, notebook in work.items():
        room.submit(student, notebook, "capstone.ipynb", CAPSTONE)
    room.grade(CAPSTONE)
    scores = room.scores(CAPSTONE)
    assert {student: 28 - score for student, score in scores.items()} == {
        "no_copy": 3,
        "no_functions": 12,
        "own_fault_too": 3,
    }
