"""Runs a repaired notebook: the student's cells in a kernel, and the hidden tests out here."""

import ast
import contextlib
import functools
import math
from types import CodeType
from typing import Any

from course_utils.checks import cells as test_cells
from course_utils.checks.verdict import Judge, Test, Verdict
from course_utils.code_reading import parse
from course_utils.grading.kernels import KernelFactory
from course_utils.grading.limits import Limits
from course_utils.grading.master import MasterNotebook, decorators_used, is_answer, is_test, only_observes, points_of
from course_utils.grading.repair import notes_of
from course_utils.grading.sanitising import clean_outputs, error_output
from course_utils.grading.session import Session, StoppedError
from course_utils.notebook_file import Cell, Notebook, code_of, grade_id_of, is_practice

type Outputs = list[dict[str, Any]]


def execute(
    notebook: Notebook,
    master: MasterNotebook,
    files: dict[str, bytes],
    factory: KernelFactory,
    limits: Limits,
    *,
    visible_checks: bool = False,
) -> None:
    """Fill in the outputs, in the form from which nbgrader reads marks."""
    notes = notes_of(notebook)
    if any(kind == "unreadable" for kind, _ in notes):
        return
    factory.prepare(modules=master.modules, runs=master.runs_dags)
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    judge = Judge()
    with contextlib.closing(Session(factory, files, limits)) as session:
        for number, cell in enumerate(code, 1):
            source = cell["source"]
            if is_practice(cell) and not is_answer(cell):
                continue
            try:
                if is_test(cell) and only_observes(source):
                    if points_of(cell) or visible_checks:
                        cell["outputs"] = _judge_outside(cell, session, judge, notes)
                elif source.strip():
                    outputs = clean_outputs(session.execute(source, is_test=is_test(cell)))
                    cell["outputs"] = _as_evidence(cell, outputs) if is_test(cell) else outputs
            except StoppedError as stop:
                cell["outputs"] = [error_output("Stopped", f"This cell {stop}.")]
                if not session.gave_up:
                    notes.append(
                        ["look", f"Cell {grade_id_of(cell) or f'number {number}'} {stop}. Grading went on after it."]
                    )
            cell["execution_count"] = number
        if session.gave_up:
            notes.append(["look", "The notebook used up its time or its restarts, so its last cells were not run."])


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, "<test cell>", "exec", optimize=0)  # asserts must run, also under python -O


def _judge_outside(cell: Cell, session: Session, judge: Judge, notes: list[list[str]]) -> Outputs:
    verdicts: list[Verdict] = []

    def run_test(exercise: str, test: Test, visible: bool) -> None:
        verdicts.append(judge.verdict(exercise, test, session.observe, visible=visible))

    try:
        with test_cells.outside_judge.set(run_test):
            exec(_compiled(cell["source"]), {"__name__": "test_cell"})
    except Exception as error:
        notes.append(["look", f"The test cell {grade_id_of(cell)} itself raised {type(error).__name__}."])
        return [error_output("CheckFailed", "This test could not be run. Your instructor has been told.")]
    if session.stops_while_observed and not session.gave_up:
        notes.append(["look", f"Under the test {grade_id_of(cell)}, the code {session.stops_while_observed[0]}."])
    session.stops_while_observed.clear()
    outputs: Outputs = []
    for text, html, metadata in map(test_cells.describe, verdicts):
        outputs.append(
            {"output_type": "display_data", "data": {"text/plain": text, "text/html": html}, "metadata": metadata}
        )
    if verdicts and all(verdict.status == "right" for verdict in verdicts):
        return outputs
    if earned := min(sum(verdict.earned for verdict in verdicts), points_of(cell)):
        score = {
            "output_type": "execute_result",
            "data": {"text/plain": repr(earned)},
            "metadata": {},
            "execution_count": None,
        }
        return [*outputs, score]
    return [*outputs, error_output("CheckFailed", "No marks for this cell.")]


def _as_evidence(cell: Cell, outputs: Outputs) -> Outputs:
    """nbgrader takes a test cell's first result for its score, even one that the student's code displayed."""
    results = [output for output in outputs if output["output_type"] == "execute_result"]
    others = [output for output in outputs if output["output_type"] != "execute_result"]
    statements = parse(code_of(cell["source"])).body
    gives_score = bool(statements) and (isinstance(statements[-1], ast.Expr) or bool(decorators_used(cell["source"])))
    if not results or not gives_score or any(output["output_type"] == "error" for output in others):
        return others
    with contextlib.suppress(ValueError):
        if (score := float(results[-1]["data"]["text/plain"])) > points_of(cell) or math.isnan(score):
            return [*others, error_output("CheckFailed", "The cell gave a score above its points.")]
    return [*others, results[-1]]
