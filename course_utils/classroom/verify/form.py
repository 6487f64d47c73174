"""What can be told about a lesson without running it."""

import ast
from collections import Counter
from collections.abc import Iterator

from course_utils.classroom.verify.lesson import Lesson
from course_utils.code_reading import calls, global_names, parse
from course_utils.grading.master import borrowed_names, decorators_used, hidden_regions, is_answer, is_test, points_of
from course_utils.notebook_file import Cell, code_of, grade_id_of, is_practice


def problems(lesson: Lesson) -> Iterator[str]:
    exercises = set()
    for cells in lesson.sources.values():
        answers = {grade_id_of(cell) for cell in cells if is_answer(cell)}
        exercises |= {grade_id_of(cell) for cell in cells if is_answer(cell) and not points_of(cell)}
        for number, cell in enumerate(cells, 1):
            name = grade_id_of(cell) or f"number {number}"
            yield from (f"Cell {name} {problem}" for problem in _cell_problems(cell, answers))
    wrong, right = (Counter(answer.exercise for answer in samples) for samples in (lesson.wrong, lesson.right))
    for exercise in sorted(map(str, exercises)):
        if wrong[exercise] < 2 or not right[exercise]:
            yield f"tests/answers/ needs two wrong answers and one right answer for {exercise}."
    for exercise in (wrong | right).keys() - exercises:
        yield f"tests/answers/ names the exercise {exercise}, which the lesson does not have."


def _cell_problems(cell: Cell, answers: set[str | None]) -> Iterator[str]:
    source = cell["source"]
    if cell.get("outputs"):
        yield "has saved outputs. Clear them: they may show the solution."
    if is_answer(cell) and cell["cell_type"] == "code" and "BEGIN SOLUTION" not in source:
        yield "has no `### BEGIN SOLUTION` region, so it would be released empty."
    if is_practice(cell) and (bound := global_names(code_of(source))[0]):
        yield f"is tagged practice, so the grader skips it, but it defines {', '.join(sorted(bound))}."
    if not (used := decorators_used(source)):
        return
    if not is_test(cell):
        yield "holds a check, so it must be an 'Autograder tests' cell."
    if borrowed := borrowed_names(source):
        yield f"uses {', '.join(sorted(borrowed))} from the notebook. Import it in the test, or ask `work` for it."
    if extra := {
        name for name in global_names(source)[0] - {"course_utils"} if not name.startswith(("check_", "test_"))
    }:
        yield f"defines {', '.join(sorted(extra))} in the student's notebook. Move it inside the test function."
    for call in (call for name in used for call in calls(parse(source), name) if call.args):
        if isinstance(named := call.args[0], ast.Constant) and named.value not in answers:
            yield f"names the exercise {named.value!r}, which is not the grade id of an answer cell."
    if "check" in used and points_of(cell):
        yield "is a visible check, so it must be worth 0 points."
    if "hidden_test" in used and "hidden_test" not in "".join(hidden_regions(source)):
        yield "has a hidden test outside `### BEGIN HIDDEN TESTS`."
    parts = [call.args[0].value for call in calls(parse(source), "part") if isinstance(call.args[0], ast.Constant)]
    if "hidden_test" in used and parts and (total := sum(map(float, map(str, parts)))) != points_of(cell):
        yield f"is worth {points_of(cell):g} points, but its parts add up to {total:g}."
