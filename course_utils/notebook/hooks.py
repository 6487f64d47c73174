"""Connects course_utils to a running IPython."""

import importlib
import os
import traceback
from types import TracebackType
from typing import Any

from course_utils.dags import origins
from course_utils.failures import failure_of, is_students
from course_utils.notebook import journal


def install(shell: Any) -> None:
    if (known := journal.active()) and known.shell is shell:
        return
    cells = journal.start(shell)
    origins.listeners.append(cells.note_built)
    if history := shell.history_manager.input_hist_raw[-1]:  # the cell that is importing us
        cells.begin(history, None, shell.execution_count - 1)

    def before_cell(info: Any) -> None:
        cells.begin(info.raw_cell, info.cell_id, shell.execution_count - 1)

    def after_cell(result: Any) -> None:
        error = result and (result.error_before_exec or result.error_in_exec)
        cells.end(error)
        if error and not hasattr(error, "_render_traceback_") and (advice := failure_of(error).advice):
            _views().show_advice(advice)

    shell.events.register("pre_run_cell", before_cell)
    shell.events.register("post_run_cell", after_cell)
    if not shell.custom_exceptions:
        shell.set_custom_exc((Exception,), _show_own_lines)
    formatter = shell.display_formatter.ipython_display_formatter
    formatter.for_type_by_name("course_utils.model.run", "Run", lambda run: _views().show_run(run))
    formatter.for_type_by_name("course_utils.model.finding", "Findings", lambda found: _views().show_findings(found))


def _views() -> Any:
    return importlib.import_module("course_utils.widgets.views")


def _show_own_lines(
    shell: Any,
    kind: type[BaseException],
    error: BaseException,
    trace: TracebackType | None,
    tb_offset: int | None = None,
) -> None:
    """An error from deep inside Airflow is shown with the student's lines only. `%tb` shows the rest."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(trace)]
    if isinstance(error, SyntaxError) and not any(map(is_students, files)):
        shell.showsyntaxerror()
    elif any(f"{os.sep}airflow{os.sep}" in name and not is_students(name) for name in files):
        shell._get_exc_info((kind, error, trace))  # keeps it for %tb and %debug
        failure = failure_of(error)
        shell._showtraceback(kind, error, [failure.traceback, f"\x1b[31m{failure.type}\x1b[39m: {error}"])
    else:
        shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
