import json
import shutil

import pytest
from support.courses import LESSON, NOTEBOOK, PROJECT, run

from course_utils.classroom.release import release
from course_utils.classroom.skeleton import create_lesson
from course_utils.errors import CourseError


def test_a_new_lesson_passes_verify_and_a_spoilt_one_does_not(course):
    shutil.rmtree(course.root / "source" / LESSON)
    for name in ("11_fresh", "12_spoilt"):
        create_lesson(course.course, name)
    assert run("course", "verify", "11_fresh", cwd=course.root).returncode == 0
    source, answers = course.root / "source/12_spoilt/spoilt.ipynb", course.root / "tests/answers/12_spoilt.toml"
    source.write_text(source.read_text().replace("Say in a few", "Tell in a few").replace('"points": 2', '"points": 3'))
    answers.write_text(
        answers.read_text().replace("not a daily one", "other words").replace('"retries": 3', '"retries": 4')
    )
    done = run("course", "verify", "12_spoilt", "--quick", cwd=course.root)
    assert done.returncode == 1
    for problem in ("release/ is out of date", "parts add up to 2", "lacks 'other words'", "first right answer"):
        assert problem in done.stdout


@pytest.mark.parametrize("name", ["../up", "has space", LESSON])
def test_new_refuses_bad_and_taken_names(course, name):
    with pytest.raises(CourseError, match=r"will not do|already exists"):
        create_lesson(course.course, name)


def test_what_a_lesson_wrote_is_not_released_and_a_stray_solution_stops_the_release(course):
    solution = 'daily_backup = DAG("daily_backup", default_args=default_args, schedule="0 2 * * *")'
    source, released = (course.root / step / LESSON for step in ("source", "release"))
    (source / "dags").mkdir()
    (source / "dags" / "daily_backup.py").write_text(solution)
    release(course.course, LESSON)
    assert [path.name for path in released.iterdir()] == [NOTEBOOK]
    (source / "notes.txt").write_text(solution)
    with pytest.raises(CourseError, match=r"notes\.txt gives away"):
        release(course.course, LESSON)
    assert not released.exists()


def test_a_release_that_nbgrader_refuses_names_the_cause_and_keeps_the_old_one(course):
    source = course.root / "source" / LESSON / NOTEBOOK
    source.write_text(source.read_text().replace("### END SOLUTION", "", 1))
    with pytest.raises(CourseError, match="no end solution"):
        release(course.course, LESSON)
    assert (course.root / "release" / LESSON / NOTEBOOK).exists()


def test_the_sample_result_is_a_graded_copy_of_lesson_one_as_it_stands():
    def tests(path):
        cells = json.loads(path.read_text())["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["metadata"].get("nbgrader", {}).get("grade")]

    assert tests(PROJECT / "autograded/sample_student" / LESSON / NOTEBOOK) == tests(
        PROJECT / "source" / LESSON / NOTEBOOK
    )


def test_doctor_gives_a_fix_for_what_is_wrong(course, monkeypatch):
    course.configure(f"c.Exchange.root = {str(course.root / 'nowhere')!r}")
    (kernel := course.root / "jupyter/kernels/python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": ["/elsewhere/python"], "display_name": "x", "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(course.root / "jupyter"))
    done = run("course", "doctor", cwd=course.root)
    assert done.returncode == 1
    assert "✓ Versions" in done.stdout and "✓ Confinement" in done.stdout
    assert f"Fix: Remove {kernel}" in done.stdout and "sudo mkdir -p" in done.stdout
