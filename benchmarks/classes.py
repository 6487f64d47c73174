"""The instructor's commands, on whole classes."""

import json
import random
import shutil
import tomllib
import zipfile
from pathlib import Path

from support.courses import LESSON, NOTEBOOK, PROJECT, Classroom, blank

from benchmarks.timing import Table, command, command_with_memory, shown
from course_utils.classroom.verify.lesson import solutions_in
from course_utils.notebook_file import grade_id_of, is_practice, read_notebook

full = False


def submissions(lesson: str, number: int) -> list[dict[str, object]]:
    """All different: each exercise gets the solution, or one time in four a sample answer, right or wrong."""
    samples = tomllib.loads((PROJECT / "tests" / "answers" / f"{lesson}.toml").read_text())
    chance = random.Random(lesson)
    solutions = solutions_in(read_notebook(next((PROJECT / "source" / lesson).glob("*.ipynb")))["cells"])
    made = []
    for index in range(number):
        answers = dict(solutions)
        for exercise in answers:
            others = [
                entry["code"] for entry in (*samples["right"], *samples["wrong"]) if entry["exercise"] == exercise
            ]
            answers[exercise] = chance.choice(others) if others and chance.random() < 0.25 else answers[exercise]
        notebook = blank(lesson)
        for cell in notebook["cells"]:
            if grade_id_of(cell) in answers:
                cell["source"] = f"{answers[grade_id_of(cell)]}\n# sample {index}"
        made.append(notebook)
    return made


def new_course(root: Path, lesson: str, work: list[dict[str, object]], *, configured: bool = True) -> Classroom:
    shutil.copytree(PROJECT / "source" / lesson, root / "source" / lesson)
    shutil.copy(PROJECT / "nbgrader_config.py", root)
    command("course", "release", cwd=root)
    if not configured:
        (root / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'airflow'")
    room = Classroom(root, None)
    for index, notebook in enumerate(work):
        room.submit(f"s{index:04}", notebook, f"{lesson.partition('_')[2]}.ipynb", lesson)
    return room


def each_under_nbgrader(verb: str, room: Classroom, lesson: str, sample: int, whole_class: int) -> float:
    """nbgrader works through a class one by one, so a sample tells its rate. Its start-up is spread over the class."""
    total = command("nbgrader", verb, lesson, cwd=room.root)
    start_up = command("nbgrader", verb, lesson, cwd=room.root)  # with nothing left to do
    return (total - start_up) / sample + start_up / whole_class


def compare(
    folder: Path, lesson: str, number: int, sample: int, *, practice: bool = True
) -> tuple[tuple[object, ...], Classroom, Classroom]:
    work, sample = submissions(lesson, number), number if full else sample
    ours = new_course(folder / lesson / "ours", lesson, work)
    for notebook in () if practice else work:
        notebook["cells"] = [cell for cell in notebook["cells"] if not is_practice(cell)]
    stock = new_course(folder / lesson / "stock", lesson, work[:sample], configured=False)
    mine = command("course", "grade", cwd=ours.root) / number
    theirs = each_under_nbgrader("autograde", stock, lesson, sample, number)
    same = stock.scores(lesson).items() <= ours.scores(lesson).items()
    return (
        (lesson, number, shown(mine), f"{shown(theirs)} ({sample})", f"{theirs / mine:.0f}×", "yes" if same else "NO"),
        ours,
        stock,
    )


HEADINGS = ("Lesson", "Submissions", "`course grade`, each", "nbgrader, each (timed on)", "Faster", "Same marks")


def grading(folder: Path) -> Table:
    yield HEADINGS
    row, ours, stock = compare(folder, LESSON, 100, 20)
    yield row
    mine = command("course", "feedback", cwd=ours.root) / 100
    theirs = each_under_nbgrader("generate_feedback", stock, LESSON, sample := len(stock.scores()), 100)
    yield "its feedback", 100, shown(mine), f"{shown(theirs)} ({sample})", f"{theirs / mine:.0f}×", ""


def bare(folder: Path) -> Table:
    """`course grade` skips the practice cells. This takes them out for nbgrader too."""
    yield HEADINGS
    yield compare(folder, LESSON, 100, 10, practice=False)[0]


def lessons(folder: Path) -> Table:
    yield HEADINGS
    for lesson in sorted(path.name for path in (PROJECT / "source").iterdir() if path.name != LESSON):
        yield compare(folder, lesson, 40, 2)[0]


def scale(folder: Path) -> Table:
    yield "Students", "import", "grade", "its peak memory", "grade, unchanged", "feedback", "report", "export"
    for number in (10, 100, 1_000):
        root = new_course(folder / str(number), LESSON, []).root
        with zipfile.ZipFile(root / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for index, notebook in enumerate(submissions(LESSON, number), 1):
                archive.writestr(f"sample_{index}_{index}_{NOTEBOOK}", json.dumps(notebook))
        rows = [
            "Student,ID,Daily backup (1)",
            "Points Possible,,10",
            *(f"Sample {i},{i}," for i in range(1, number + 1)),
        ]
        (root / "sheet.csv").write_text("\n".join(rows))
        imported = command("course", "import", LESSON, "download.zip", "--roster", "sheet.csv", cwd=root)
        graded, memory = command_with_memory("course", "grade", cwd=root)
        rest = (
            ["grade"],
            ["feedback"],
            ["report"],
            ["export", "--format", "canvas", "--roster", "sheet.csv", "--to", "out.csv"],
        )
        yield (
            f"{number:,}",
            shown(imported),
            shown(graded),
            f"{memory:.0f} MB",
            *(shown(command("course", *each, cwd=root)) for each in rest),
        )
