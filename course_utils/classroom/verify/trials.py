"""Grades the sample answers with the course's own grader, and proves the practice questions."""

import functools
import html
import re
from collections.abc import Callable, Iterator

from course_utils.classroom.feedback import feedback_page
from course_utils.classroom.leaks import Secrets
from course_utils.classroom.marksheet import Mark, Result, Student
from course_utils.classroom.verify.lesson import Lesson, Right, Wrong
from course_utils.grading import intake, marking
from course_utils.grading.execution import execute
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.master import MasterNotebook, is_answer, is_test, points_of
from course_utils.grading.repair import new_cell
from course_utils.notebook_file import Cell, Notebook, dump_notebook, grade_id_of, verdicts_in

_COLLECT = """
import course_utils.widgets.quiz as _quiz
_questions = []
_quiz.QuizView.show = lambda view: _questions.extend(view.questions)
"""
_PROVE = """
from sys import stderr as _stderr
for _question in _questions:
    _code = [code for words, code in {proofs!r} if words in _question.prompt]
    if len(_code) != 1:
        print(f"tests/answers/ needs exactly one proof for the question: {{_question.prompt}}", file=_stderr)
        continue
    exec(_code[0], _scope := dict(globals(), question=_question))
    for _number, _option in enumerate(_question.options, 1):
        if bool(_scope["holds"](_option)) != _option.right:
            print(f"The proof disagrees with the key on option {{_number}} of: {{_question.prompt}}", file=_stderr)
"""


def steps(lesson: Lesson, factory: KernelFactory) -> list[Callable[[], list[str]]]:
    found: list[Callable[[], Iterator[str]]] = []
    for wanted in lesson.master.notebooks:
        trial = _Trial(lesson, wanted, factory)
        own = {grade_id_of(cell) for cell in wanted.cells}
        found += [trial.blank, trial.twice, trial.other_spellings, trial.proofs]
        answers = [str(grade_id_of(cell)) for cell in wanted.cells if is_answer(cell) and cell["cell_type"] == "code"]
        found += [functools.partial(trial.slip, exercise) for exercise in answers[:-1]]
        samples: list[Right | Wrong] = [
            *lesson.wrong,
            *(right for right in lesson.right if right not in trial.first_right),
        ]
        found += [functools.partial(trial.sample, answer) for answer in samples if answer.exercise in own]
    return [functools.partial(lambda step: list(step()), step) for step in found]


class _Trial:
    def __init__(self, lesson: Lesson, wanted: MasterNotebook, factory: KernelFactory) -> None:
        self.lesson, self.wanted, self.factory = lesson, wanted, factory
        self.first_right = list({right.exercise: right for right in reversed(lesson.right)}.values())

    def _notebook(self, answers: dict[str, str]) -> Notebook:
        content = dump_notebook(self.lesson.answered(self.wanted.name, answers)).encode()
        return intake.take_in(self.lesson.master, self.wanted, {f"{self.wanted.name}.ipynb": content})

    def _run(self, notebook: Notebook, *, visible_checks: bool = True) -> list[Cell]:
        limits = self.lesson.course.limits
        execute(notebook, self.wanted, self.lesson.master.files, self.factory, limits, visible_checks=visible_checks)
        return [cell for cell in notebook["cells"] if is_test(cell)]

    def _all_pass(self, notebook: Notebook, when: str, *, visible_checks: bool = True) -> Iterator[str]:
        for cell in self._run(notebook, visible_checks=visible_checks):
            for verdict in (verdict for verdict in verdicts_in(cell) if verdict["status"] != "right"):
                yield f"{when}, {grade_id_of(cell)} says: {' '.join(verdict['messages'])}"
        marks = marking.conclude(notebook)
        yield from (f"{when}: {text}" for _, text in marks.notes)
        for cell in filter(is_test, notebook["cells"]):
            if marks.scores[str(grade_id_of(cell))] != points_of(cell) and not verdicts_in(cell):
                yield f"{when}, {grade_id_of(cell)} fails."

    def blank(self) -> Iterator[str]:
        for cell in self._run(self._notebook({})):
            for verdict in (verdict for verdict in verdicts_in(cell) if verdict["status"] != "not_attempted"):
                yield f"Left blank, {grade_id_of(cell)} should say 'Not attempted', not: {verdict['messages']}"

    def twice(self) -> Iterator[str]:
        notebook = self._notebook(self.lesson.solutions)
        cells = []
        for cell in notebook["cells"]:
            repeats = cell["cell_type"] == "code" and not is_test(cell)
            cells += [cell, *([new_cell("code", cell["source"], {"tags": cell["metadata"].get("tags", [])})] * repeats)]
        yield from self._all_pass(notebook | {"cells": cells}, "With each cell run twice", visible_checks=False)

    def other_spellings(self) -> Iterator[str]:
        """All at once, since an answer must also suit the exercises that build on it."""
        answers = self.lesson.solutions | {right.exercise: right.code for right in self.first_right}
        yield from self._all_pass(self._notebook(answers), "With each exercise's first right answer")

    def slip(self, exercise: str) -> Iterator[str]:
        """An answer that defines nothing must not cost marks in the exercises that build on it."""
        tests = self._run(self._notebook(self.lesson.solutions | {exercise: "("}), visible_checks=False)
        for verdict in (verdict for cell in tests for verdict in verdicts_in(cell)):
            if verdict["exercise"] != exercise and verdict["status"] != "right":
                yield (
                    f"A syntax error in {exercise} also costs marks in {verdict['exercise']}. "
                    "Offer a double for what it needs, with `work.stand_in`."
                )

    def sample(self, answer: Right | Wrong) -> Iterator[str]:
        notebook = self._notebook(self.lesson.solutions | {answer.exercise: answer.code})
        cells = notebook["cells"]
        start = next(index for index, cell in enumerate(cells) if grade_id_of(cell) == answer.exercise)
        end = next((index for index in range(start + 1, len(cells)) if is_answer(cells[index])), len(cells))
        # Earlier tests only need to mark where each answer ends.
        earlier = [_marker(cell) if is_test(cell) else cell for cell in cells[:start]]
        notebook["cells"] = [*earlier, *cells[start:end]]
        peers = [each for each in (*self.lesson.right, *self.lesson.wrong) if type(each) is type(answer)]
        number = [each for each in peers if each.exercise == answer.exercise].index(answer) + 1
        when = f"With {type(answer).__name__.lower()} answer {number} to {answer.exercise}"
        if isinstance(answer, Right):
            yield from self._all_pass(notebook, when)
            return
        tests = self._run(notebook, visible_checks=False)[sum(map(is_test, earlier)) :]
        scores = marking.conclude(notebook).scores
        marks = {
            str(grade_id_of(cell)): Mark(scores[str(grade_id_of(cell))] or 0, points_of(cell), False) for cell in tests
        }
        result = Result(
            Student("sample"), self.lesson.name, None, 0, [], 0, {(self.wanted.name, k): v for k, v in marks.items()}
        )
        said = " ".join(message for cell in tests for verdict in verdicts_in(cell) for message in verdict["messages"])
        said = said or " ".join(output.get("evalue", "") for cell in tests for output in cell["outputs"])
        if result.score != answer.marks or result.score >= result.points:
            yield f"{when}, the marks are {result.score:g} of {result.points:g}, not {answer.marks:g}. It says: {said}"
        elif answer.says not in said:
            yield f"{when}, the message lacks {answer.says!r}. It says: {said}"
        secrets = Secrets(self.lesson.sources[self.wanted.name])
        page = html.unescape(re.sub(r"<[^>]*>", "", feedback_page(self.wanted.name, notebook, result, secrets)))
        if (line := secrets.quoted_in(page) or secrets.quoted_in(said)) and not any(
            line in c["source"] for c in cells if is_answer(c)
        ):
            yield f"{when}, the feedback quotes a hidden test: {line}"

    def proofs(self) -> Iterator[str]:
        notebook = self._notebook(self.lesson.solutions)
        if not (
            quizzes := [
                cell for cell in notebook["cells"] if cell["cell_type"] == "code" and "Question(" in cell["source"]
            ]
        ):
            return
        proofs = [(proof.question, proof.code) for proof in self.lesson.proofs]
        added = [
            new_cell("code", source)
            for source in (_COLLECT, *(q["source"] for q in quizzes), _PROVE.format(proofs=proofs))
        ]
        notebook["cells"] = [*(cell for cell in notebook["cells"] if not is_test(cell) and cell not in quizzes), *added]
        self._run(notebook)
        for output in (output for cell in added for output in cell["outputs"]):
            if output["output_type"] == "error":
                yield f"A practice question or its proof raises {output['ename']}: {output['evalue']}"
            elif output.get("name") == "stderr":
                yield from (line for line in output["text"].splitlines() if "proof" in line)


def _marker(cell: Cell) -> Cell:
    source = f"import course_utils\n@course_utils.hidden_test({grade_id_of(cell)!r})\ndef test_nothing(work): pass"
    return cell | {"source": source}
