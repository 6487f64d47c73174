"""`course diagnose`: findings for files, folders and notebooks."""

import contextlib
import os
import tokenize
from collections.abc import Iterator
from pathlib import Path

from course_utils import diagnosis, forked
from course_utils.dags import loading
from course_utils.dags.snapshot import snapshot
from course_utils.diagnosis.source_code import examine_text
from course_utils.diagnosis.spellings import old_spellings
from course_utils.errors import CourseError
from course_utils.failures import failure_of
from course_utils.model.finding import Finding
from course_utils.notebook_file import code_of, read_notebook

MAX_FILES = 5_000
_NOT_DAGS = {"__pycache__", "node_modules", "site-packages"}


def diagnose_paths(paths: list[Path], seconds: float) -> Iterator[tuple[Path, Finding]]:
    files = {file: path if path.is_dir() else path.parent for path in paths for file in _files_in(path)}
    if len(files) > MAX_FILES:
        raise CourseError(f"That is {len(files):,} files; the limit is {MAX_FILES:,}. Name the folder with the DAGs.")
    owners: dict[str, Path] = {}
    for file, root in files.items():
        findings, dag_ids = _diagnose(file, root.absolute(), seconds)
        for dag_id in dag_ids if file.suffix == ".py" else ():
            if (first := owners.setdefault(dag_id, file)) != file:
                problem = f"{first} also has a DAG called {dag_id}, and Airflow keeps only one of them."
                findings.append(Finding("duplicate_dag_id", "error", problem, "Give each DAG its own id."))
        yield from ((file, finding) for finding in dict.fromkeys(findings))


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise CourseError(f"There is no file or folder {path}.")
    if not path.is_dir():
        if path.suffix.lower() not in (".py", ".ipynb"):
            raise CourseError(f"{path} is neither a Python file nor a notebook.")
        return [path]
    found = []
    for folder, folders, names in path.walk():
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_DAGS]
        found += [folder / name for name in names if name.lower().endswith((".py", ".ipynb"))]
    if not found:
        raise CourseError(f"{path} holds no Python file and no notebook.")
    return sorted(found)


def _diagnose(file: Path, root: Path, seconds: float) -> tuple[list[Finding], list[str]]:
    try:
        if file.suffix.lower() == ".py":
            with tokenize.open(file) as source:
                cells, text = None, source.read()
        else:
            cells = [cell["source"] for cell in read_notebook(file)["cells"] if cell["cell_type"] == "code"]
            text = "\n".join(map(code_of, cells))
    except (CourseError, OSError, SyntaxError, UnicodeError) as error:
        return [Finding("unreadable", "error", f"It cannot be read: {error}", "")], []
    try:
        findings, dag_ids = forked.call(lambda: _load(file.absolute(), root, cells), seconds=seconds)
    except CourseError as error:
        fix = "Top-level code runs each time Airflow reads the file: move the work into a task."
        findings, dag_ids = [Finding("import_stopped", "error", f"While being imported, it {error}.", fix)], []
    return [*findings, *examine_text(text), *old_spellings(text)], dag_ids


def _load(file: Path, root: Path, cells: list[str] | None) -> tuple[list[Finding], list[str]]:
    os.chdir(file.parent)
    errors: list[tuple[str, BaseException]] = []
    with loading.collecting_dags() as built:
        if cells is None:
            try:
                loading.import_file(file, root)
            except Exception as error:
                errors.append(("Airflow cannot import this file", error))
        else:
            errors += _run_cells(cells)
    findings = []
    for place, raised in errors:
        failure = failure_of(raised)
        where = failure.traceback.splitlines()[-2:-1]
        problem = f"{place}{f' ({where[0]})' if where else ''}: {' '.join(str(failure).split()).rstrip('.')}."
        findings.append(Finding("import_error", "error", problem, failure.advice))
    # A file that failed has no DAG worth judging. In a notebook, the last DAG of each name counts.
    dags = {} if errors and cells is None else {dag.dag_id: dag for dag in built}
    for dag in dags.values():
        with contextlib.suppress(AttributeError):  # a cell's error left a task half built
            findings += diagnosis.examine(snapshot(dag))
    return findings, list(dags)


def _run_cells(cells: list[str]) -> Iterator[tuple[str, BaseException]]:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    from course_utils.notebook import hooks

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    hooks.install(shell)
    for number, cell in enumerate(cells, 1):
        result = shell.run_cell(cell, store_history=True)
        if error := result.error_before_exec or result.error_in_exec:
            yield f"Code cell {number} fails", error
