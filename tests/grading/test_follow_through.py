"""A slip in an earlier answer costs marks once."""

import shutil
import tomllib

from support.courses import LESSON, NOTEBOOK, PROJECT, Classroom, code, make_course, run, solutions, solved

from course_utils.classroom.feedback import write_feedback

CAPSTONE = "10_capstone"
ETL = "05_etl"
LEADING_ZEROS = solutions()["default_args"].replace("1, 1", "01, 01")
OLD_KEYWORD = solutions()["dag"].replace("schedule=", "schedule_interval=")


def test_later_steps_keep_their_marks_and_their_own_slips(course):
    work = {
        "zeros": solved(default_args=LEADING_ZEROS),
        "old_keyword": solved(dag=OLD_KEYWORD),
        "through_the_task": solved(backup_task="(", print_dag_id="print(backup_task.dag_id)"),
        "and_no_defaults": solved(default_args=LEADING_ZEROS, dag=solutions()["dag"].replace("=default_args", "={}")),
        "and_in_no_dag": solved(
            dag=OLD_KEYWORD, backup_task=solutions()["backup_task"].replace("=daily_backup", "=None")
        ),
        "and_typed_in": solved(dag=OLD_KEYWORD, print_dag_id="print('daily_backup', 'stand_in')"),
        "all_broken": solved(**dict.fromkeys(solutions(), "undefined")),
    }
    for student, notebook in work.items():
        course.submit(student, notebook)
    course.grade()
    assert course.scores() == {
        "zeros": 8,
        "old_keyword": 7,
        "through_the_task": 7,
        "and_no_defaults": 7,
        "and_in_no_dag": 6,
        "and_typed_in": 5,
        "all_broken": 0,
    }


def test_doubles_are_explained_leave_no_trace_and_work_under_unmodified_nbgrader(course, tmp_path):
    notebook = solved(default_args=LEADING_ZEROS)
    notebook["cells"].append(code("print([name for name in ('default_args', 'daily_backup') if name in globals()])"))
    course.submit("zeros", notebook)
    stock = Classroom(shutil.copytree(course.root, tmp_path / "stock"), None)
    (stock.root / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'airflow'")
    assert run("nbgrader", "autograde", LESSON, cwd=stock.root).returncode == 0
    course.grade()
    assert course.scores() == stock.scores() == {"zeros": 8}
    for room in (course, stock):
        assert "".join(room.autograded("zeros")["cells"][-1]["outputs"][0]["text"]) == "[]\n"
    [folder] = write_feedback(course.course, LESSON, None, lambda: None)
    assert "marked with a stand-in for <code>default_args</code>" in next(folder.glob("*.html")).read_text()


def test_verify_names_an_exercise_that_pays_for_an_earlier_slip(course):
    shutil.copytree(PROJECT / "tests" / "answers", course.root / "tests" / "answers")
    source = course.root / "source" / LESSON / NOTEBOOK
    source.write_text(source.read_text().replace('stand_in(\\"default_args', 'stand_in(\\"other'))
    said = " ".join(run("course", "verify", "--quick", cwd=course.root).stdout.split())
    assert "A syntax error in default_args also costs marks in dag." in said


def test_the_etl_dag_is_marked_on_its_own_merits(tmp_path, factory):
    room = Classroom(make_course(tmp_path / "course", ETL), factory)
    no_functions = dict.fromkeys(["extract", "transform", "load"], "")
    wrong_function = solutions(ETL)["daily_etl"].replace("python_callable=load", "python_callable=transform")
    room.submit("no_functions", solved(ETL, **no_functions), "etl.ipynb", ETL)
    room.submit("own_fault_too", solved(ETL, **no_functions, daily_etl=wrong_function), "etl.ipynb", ETL)
    room.grade(ETL)
    assert {student: 20 - score for student, score in room.scores(ETL).items()} == {
        "no_functions": 8,
        "own_fault_too": 10,
    }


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
