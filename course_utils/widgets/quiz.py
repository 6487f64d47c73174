"""Practice questions. Clicks are not graded, and not saved."""

import itertools
from dataclasses import KW_ONLY, dataclass

from markupsafe import Markup

from course_utils.errors import CourseError
from course_utils.widgets.view import View, render

_numbers = itertools.count()


@dataclass(frozen=True)
class Option:
    text: str
    why: str
    _: KW_ONLY
    right: bool = False
    code: str = ""


@dataclass(frozen=True)
class Question:
    prompt: str
    options: list[Option]
    code: str = ""

    def __post_init__(self) -> None:
        if sum(option.right for option in self.options) != 1:
            raise CourseError(f"Exactly one option must be right in: {self.prompt}")


class QuizView(View):
    def __init__(self, questions: tuple[Question, ...]) -> None:
        self.questions = questions

    def html(self, *, live: bool) -> Markup:
        return render("quiz", questions=self.questions, live=live, quiz_number=next(_numbers))

    def text(self) -> str:
        lines = []
        for question in self.questions:
            lines += [question.prompt, question.code, *(f"- {o.text}\n{o.code}".strip() for o in question.options)]
        return "\n".join(filter(None, lines))


def quiz(*questions: Question) -> View:
    """Show practice questions. Choosing an option explains it."""
    return QuizView(questions).show()
