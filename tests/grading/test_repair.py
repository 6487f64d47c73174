"""Notebooks as editors and students really leave them."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.courses import FULL_MARKS, LESSON, NOTEBOOK, blank, code, place, solutions, solved

from course_utils.grading import marking, registration
from course_utils.grading.course import Course
from course_utils.grading.limits import Limits
from course_utils.grading.master import is_answer, is_locked

pytestmark = pytest.mark.xdist_group("grading")
ANSWERS = list(solutions())


@pytest.fixture(scope="module")
def grade(released_course, factory):
    master = registration.load_master(Course.at(released_course), LESSON)

    def graded(content, **other_files):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        marks = marking.conclude(
            marking.grade(master, {NOTEBOOK: content} | other_files, factory, Limits())["daily_backup"]
        )
        return None if None in marks.scores.values() else sum(marks.scores.values()), marks.notes

    return graded


def pick(cells, number, wanted=lambda _: True):
    places = [index for index, cell in enumerate(cells) if wanted(cell)]
    return places[number % len(places)] if places else None


def paste_a_copy(cells, number):
    index = pick(cells, number)
    cells.insert(index + 1, copy.deepcopy(cells[index]) | {"id": f"copy-{number}"})


def delete_a_course_cell(cells, number):
    if (index := pick(cells, number, is_locked)) is not None:
        del cells[index]


def drag_a_course_cell(cells, number):
    if (index := pick(cells, number, lambda cell: is_locked(cell) or is_answer(cell))) is not None:
        cells.insert(number // 7 % len(cells), cells.pop(index))


def change_a_type(cells, number):
    if (index := pick(cells, number, lambda cell: is_locked(cell) or is_answer(cell))) is not None:
        cells[index]["cell_type"] = ("markdown", "raw")[number % 2]


def overwrite_a_test(cells, number):
    if (index := pick(cells, number, is_locked)) is not None:
        cells[index]["source"] = "assert False"


def add_a_scratch_cell(cells, number):
    cells.insert(number % len(cells), code(("1 + 1", "", "import json")[number % 3]))


def use_a_future_schema(cells, _):
    for cell in cells:
        cell["metadata"].get("nbgrader", {}).update(schema_version=99)


def use_windows_line_ends(cells, _):
    for cell in cells:
        cell["source"] = cell["source"].replace("\r", "").replace("\n", "\r\n")


def renumber(cells, _):
    for number, cell in enumerate(cells):
        cell["id"] = f"new-{number}"


def strip_metadata(cells, _):
    for cell in cells:
        cell["metadata"] = {}


EDITS = [paste_a_copy, delete_a_course_cell, drag_a_course_cell, change_a_type, overwrite_a_test, add_a_scratch_cell]
EDITORS = [use_a_future_schema, use_windows_line_ends, renumber, strip_metadata]


@settings(max_examples=80)
@given(
    st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 500)), max_size=4),
    st.lists(st.sampled_from(EDITORS), max_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_right_notebook_keeps_full_marks(grade, edits, editors, encoding):
    notebook = solved()
    for edit, number in [*edits, *((editor, 0) for editor in editors)]:
        edit(notebook["cells"], number)
    assert grade(json.dumps(notebook).encode(encoding))[0] == FULL_MARKS


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["nbgrader", "grade_id", "tags", "x"]), inner, max_size=2)
    ),
)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 99),
            st.sampled_from(["id", "source", "metadata", "cell_type", "outputs", "attachments"]),
            JUNK,
        ),
        max_size=8,
    ),
    st.none() | st.integers(0, 9_000),
)
def test_any_damage_gives_a_result(grade, changes, cut):
    notebook = solved()
    for number, key, value in changes:
        notebook["cells"][number % len(notebook["cells"])][key] = value
    score, notes = grade(json.dumps(notebook).encode()[:cut])
    assert notes[0][0] == "unreadable" if score is None else 0 <= score <= FULL_MARKS


def test_an_undamaged_notebook_needs_no_note(grade):
    assert grade(solved()) == (FULL_MARKS, [])
    assert grade(blank()) == (0, [])


def test_without_ids_or_metadata_cells_are_found_by_content_and_position(grade):
    notebook = solved()
    strip_metadata(notebook["cells"], 0)
    renumber(notebook["cells"], 0)
    score, notes = grade(notebook)
    assert score == FULL_MARKS and "grading details were missing" in notes[0][1]


@pytest.mark.parametrize("grade_id", ANSWERS)
@pytest.mark.parametrize("where", ["above", "below", "after the test", "instead"])
def test_an_answer_in_a_new_cell(grade, grade_id, where):
    starter = blank()["cells"][place(blank(), grade_id)]["source"]
    notebook = solved(**{grade_id: starter})
    index = (
        place(notebook, f"{grade_id}_test") + 1
        if where == "after the test"
        else place(notebook, grade_id) + (where == "below")
    )
    notebook["cells"][index : index + (where == "instead")] = [code(solutions()[grade_id])]
    assert grade(notebook)[0] == FULL_MARKS


def test_rival_answers_are_flagged_and_not_guessed(grade):
    notebook = solved(default_args='default_args = {"owner": "someone"}')
    notebook["cells"].append(code(solutions()["default_args"]))
    score, notes = grade(notebook)
    assert score < FULL_MARKS and notes == [
        ["look", "Another cell may hold an answer to default_args. It was run where it stands."]
    ]


@pytest.mark.parametrize(
    "name", ["daily_backup (1).ipynb", "daily_backup-Copy1.ipynb", "Daily_Backup.IPYNB", "work/mine.ipynb.json"]
)
def test_the_worked_copy_beats_the_blank_one(grade, name):
    score, notes = grade(blank(), **{name: json.dumps(solved()).encode()})
    assert score == FULL_MARKS and notes[0][0] == "repaired" and name in notes[0][1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (json.dumps(solved()).encode()[:900], "cut short"),
        (b"<html>", "not a notebook"),
        (b"[1]", "no list of cells"),
    ],
    ids=["empty", "cut", "html", "list"],
)
def test_an_unreadable_file_is_not_a_zero(grade, content, cause):
    score, [[kind, text]] = grade(content)
    assert (score, kind) == (None, "unreadable") and cause in text
