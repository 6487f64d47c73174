"""From a click to the repaint, in Chromium."""

import json
import statistics
from pathlib import Path

from support.browser import NotebookPage, chromium_page, course_lab
from support.courses import PROJECT, code

from benchmarks.timing import Table, shown
from course_utils.notebook_file import KERNEL

# Sets a control, waits for the view to change, and then for the frame that shows it.
MEASURE = """async (control, value) => {
  const root = control.closest(".cu-live");
  const changed = new Promise((done) => new MutationObserver(done).observe(root, { childList: true, subtree: true }));
  const start = performance.now();
  control.value = value;
  for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
  await changed;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - start) / 1000;
}"""


def clicks(folder: Path) -> Table:
    yield "Tasks (a fan)", "Select a task", "What if", "Edit the cron string"
    with course_lab(workbook := folder / "workbook") as address, chromium_page() as page:
        for size in (3, 100, 1_000):
            shapes = (PROJECT / "benchmarks/shapes.py").read_text()
            setup = f"from course_utils import *\n{shapes}\ndag = build('fan', {size})"
            cells = [
                code(source) | {"id": f"c{n}"}
                for n, source in enumerate([setup, "show_graph(dag)", "show_defaults(dag)", "show_schedule(dag)"])
            ]
            notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": KERNEL}, "cells": cells}
            (workbook / f"{size}.ipynb").write_text(json.dumps(notebook))
            NotebookPage.open(page, address, f"{size}.ipynb").run_all()
            views = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .cu-live")
            times = []
            for selector, value in (("[data-pick]", "task_{}"), ("[name=value]", "{}"), ("[name=cron]", "0 {} * * *")):
                (control := views.locator(selector)).scroll_into_view_if_needed()
                times.append(statistics.median(control.evaluate(MEASURE, value.format(n % 3)) for n in range(7)))
            yield f"{size:,}", *map(shown, times)
