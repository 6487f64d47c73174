import html
import re

import pytest
from support.courses import LESSON, blank, run, solved

from course_utils.classroom.feedback import write_feedback
from course_utils.classroom.release import secrets_of
from course_utils.classroom.report import report_page

pytestmark = pytest.mark.xdist_group("grading")


def schedule(cron):
    return solved(dag=f'daily_backup = DAG("daily_backup", default_args=default_args, schedule="{cron}")')


def pages(course, assignment=LESSON):
    folders = write_feedback(course.course, assignment, None, lambda: None)
    return {folder.parent.name: next(folder.glob("*.html")).read_text() for folder in folders}


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


def test_feedback_has_marks_reasons_the_graph_and_comments_and_no_secret(course):
    course.submit("slip", schedule("2 0 * * *"))
    course.submit("torn", b"")
    course.grade()
    with course.course.gradebook() as book:
        book.find_comment(
            "dag", "daily_backup", LESSON, "slip"
        ).manual_comment = "**Minutes** first.<script>a()</script>"
        book.db.commit()
    written = pages(course)
    page, text = written["slip"], text_of(written["slip"])
    assert "9 / 10" in text and "Step 2: the DAG ◐ 2 / 3" in text and "The schedule means: At 00:02" in text
    assert "<svg" in page and "<strong>Minutes</strong>" in page
    assert not re.search(r"<script|https?://|<link", page)
    assert secrets_of(course.course, LESSON).quoted_in(text) is None
    assert "is empty" in written["torn"] and "0 / 10" not in written["torn"]
    assert run("nbgrader", "generate_feedback", LESSON, "--force", cwd=course.root).returncode == 0
    assert (course.root / "feedback" / "slip" / LESSON / "daily_backup.html").read_text() == page


def test_an_ordinary_hidden_test_leaks_neither_by_traceback_nor_by_history(course):
    answer = course.add_ordinary_assignment()
    answer("wrong", "def squares(n): return [1]")
    answer("curious", "def squares(n):\n    print(In[-1])\n    assert n != 4, In[-1]\n    return [1]")
    course.grade("ps1")
    written = {name: text_of(page) for name, page in pages(course, "ps1").items()}
    assert "four squares" in written["wrong"] and "left out" in written["curious"]
    assert not any("9, 16" in text for text in written.values())


def test_the_report_says_what_to_teach_again(course):
    for name, notebook in {
        "a": schedule("2 0 * * *"),
        "b": schedule("2 1 * * *"),
        "c": solved(),
        "<i>d": blank(),
    }.items():
        course.submit(name, notebook)
    course.grade()
    with course.course.gradebook() as book:
        book.add_student("absent")
    page = report_page(course.course, [LESSON])
    text = text_of(page)
    assert "4 submissions · median 90%" in text
    assert "Step 2: the DAG 25% ✓ 1 ◐ 2 ○ 1" in text
    assert "Commonest mistakes 2 The schedule means" in text
    assert re.search("Who needs help .* <i>d 0% .* absent nothing handed in", text)
    assert not re.search(r"<script|https?://|<i>d", page)
