"""Short messages, and the views that IPython picks for results."""

import os
from collections.abc import Sequence
from pathlib import Path

from course_utils.model.finding import Finding, Findings
from course_utils.model.run import Run
from course_utils.widgets.view import publish, render

# Messages are styled inline, in colours that suit both themes, so that they need no style sheet.
_TONES = {
    "right": ("✓", "45,164,78"),
    "not_yet": ("✗", "232,131,12"),
    "not_attempted": ("○", "139,148,158"),
    "advice": ("➜", "59,130,246"),
}


def message(tone: str, headline: str, text: str = "", findings: Sequence[Finding] = ()) -> tuple[str, str]:
    """The plain and the rich form."""
    sign, colour = _TONES[tone]
    plain = "\n".join([f"{headline} {text}".strip(), *(f"- {found.message}" for found in findings)])
    return plain, render("message", sign=sign, colour=colour, headline=headline, text=text, findings=findings)


def show_note(text: str) -> None:
    publish(*message("not_attempted", "", text))


def show_advice(text: str) -> None:
    publish(*message("advice", "", text), {"course_utils": {"advice": text}})


def show_saved(path: Path) -> None:
    publish(*message("right", "Saved.", f"`{os.path.relpath(path)}` loads in a fresh process and builds the same DAG."))


def show_findings(findings: Findings) -> None:
    if findings:
        publish(*message("not_yet", f"{len(findings)} to look at.", findings=findings))
    else:
        publish(*message("right", "No problems found."))


def show_run(run: Run) -> None:
    from course_utils.widgets.run import RunView

    RunView(run).show()
