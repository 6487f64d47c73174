"""The `course` command. Each subcommand imports what it needs when it runs, so that --help is instant."""

import sys

import cyclopts

from course_utils.cli import instructors, students
from course_utils.errors import CourseError

app = cyclopts.App(
    name="course",
    help="Learn Apache Airflow in JupyterLab, or teach it with nbgrader.",
    default_parameter=cyclopts.Parameter(negative=()),
)
for _order, (_title, _module) in enumerate(
    (("Students", students), ("Instructors, in the course folder", instructors))
):
    _group = cyclopts.Group(_title, sort_key=_order)
    for _position, _command in enumerate(_module.COMMANDS):
        app.command(_command, name=_command.__name__.rstrip("_"), group=_group, sort_key=_position)


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except CourseError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
