"""`course report`: how the class did, and what to teach again."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from course_utils import pages
from course_utils.checks.verdict import STOPPED
from course_utils.classroom.exercises import exercises_of
from course_utils.classroom.marksheet import Result, read_results, read_students
from course_utils.classroom.release import secrets_of
from course_utils.errors import CourseError
from course_utils.grading.course import Course
from course_utils.notebook_file import UnreadableError, read_notebook

HELP_BELOW = 0.6
_MISTAKES_SHOWN = 8


@dataclass
class ExerciseSummary:
    title: str
    outcomes: Counter[str] = field(default_factory=Counter)


@dataclass
class Summary:
    name: str
    shares: list[float] = field(default_factory=list)
    """Each marked submission's score, as a share of the points marked so far."""
    waiting: int = 0
    exercises: dict[tuple[str, str], ExerciseSummary] = field(default_factory=dict)
    mistakes: dict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By exercise and kind, with the wordings of each kind."""
    needs_help: list[tuple[float, str, str, str]] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.shares)

    @property
    def spread(self) -> list[int]:
        bands = Counter(min(int(share * 10 + 1e-9), 9) for share in self.shares)
        return [bands[band] for band in range(10)]

    @property
    def commonest(self) -> list[tuple[int, str, str]]:
        found = [(texts.total(), title, texts.most_common(1)[0][0]) for (title, _), texts in self.mistakes.items()]
        return sorted(found, key=lambda mistake: -mistake[0])[:_MISTAKES_SHOWN]


def report_page(course: Course, assignments: list[str]) -> str:
    summaries = [_summarise(course, name, results) for name in assignments if (results := read_results(course, name))]
    if not summaries:
        raise CourseError("Nothing has been graded yet. Run `course grade` first.")
    return pages.template("course_utils.classroom", "report.html").render(summaries=summaries, help_below=HELP_BELOW)


def _summarise(course: Course, assignment: str, results: dict[str, Result]) -> Summary:
    summary, secrets = Summary(assignment), secrets_of(course, assignment)
    for student, result in results.items():
        if result.status == "unreadable":
            summary.needs_help.append(
                (-1, result.student.name, "unreadable", " ".join(text for _, text in result.notes))
            )
            continue
        weak: list[str] = []
        for name in dict.fromkeys(name for name, _ in result.marks):
            try:
                cells = read_notebook(course.folder("autograded", assignment, student) / f"{name}.ipynb")["cells"]
            except UnreadableError:
                continue
            for exercise in exercises_of(cells, secrets):
                marks = result.marks_for(name, exercise.grade_ids)
                score, points = sum(mark.score for mark in marks), sum(mark.points for mark in marks)
                if not points:
                    continue
                row = summary.exercises.setdefault((name, exercise.grade_ids[0]), ExerciseSummary(exercise.title))
                outcome = "full" if score >= points else "part" if score else "none" if exercise.attempted else "blank"
                if any(mark.waiting for mark in marks):
                    outcome = "waiting"
                row.outcomes[outcome] += 1
                # An error after an earlier exercise went wrong mostly follows from that one.
                own = (message for message in exercise.messages if not (weak and message.startswith(STOPPED)))
                for message in own:  # students' own values differ, while the mistake is the same
                    summary.mistakes[row.title, re.sub(r"'[^']*'|\[.*?\]|\d+", "", message)][message] += 1
                weak += [row.title] if outcome in ("part", "none", "blank") else []
        marked = [mark for mark in result.marks.values() if not mark.waiting]
        summary.waiting += result.status != "graded"
        if points := sum(mark.points for mark in marked):
            summary.shares.append(share := sum(mark.score for mark in marked) / points)
            if share < HELP_BELOW:
                summary.needs_help.append((share, result.student.name, f"{share:.0%}", "; ".join(weak)))
    submitted = set(course.students(assignment))
    for absent in (student for student in read_students(course).values() if student.id not in results):
        summary.needs_help.append(
            (2, absent.name, "not graded yet" if absent.id in submitted else "nothing handed in", "")
        )
    summary.needs_help.sort()
    return summary
