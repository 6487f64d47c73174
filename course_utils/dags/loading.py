"""Loads DAG files. Both functions import what they are given, so callers run them in a fork."""

import contextlib
import importlib
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course_utils.dags import origins, rebuilding
from course_utils.dags.snapshot import snapshot
from course_utils.errors import CourseError
from course_utils.model.observed import Folder
from course_utils.model.plain import Index


@contextlib.contextmanager
def collecting_dags() -> Iterator[list[Any]]:
    """Once the block ends, the list holds every DAG that was built in it."""
    built: list[Any] = []
    dags: list[Any] = []
    origins.listeners.append(built.append)
    try:
        yield dags
    finally:
        origins.listeners.remove(built.append)
        dags += rebuilding.dags_among(built)


def import_file(path: Path, root: Path) -> dict[str, Any]:
    """Import a file as Airflow would: not as the main program, and with its bundle on the path."""
    sys.path[:0] = [str(root), str(path.parent)]
    return runpy.run_path(str(path), run_name="dag_file")


def preload() -> None:
    """Import the DAG processor before forking, so that it is done once and not in each fork."""
    importlib.import_module("airflow.dag_processing.dagbag")


def bag_of(path: Path, *, safe_mode: bool = True) -> Any:
    from airflow.dag_processing.dagbag import DagBag

    if not path.exists():
        raise CourseError(f"There is no file or folder {path}.")
    return DagBag(dag_folder=path, safe_mode=safe_mode)


def read_folder(path: Path, *, safe_mode: bool = True) -> Folder:
    bag = bag_of(path, safe_mode=safe_mode)
    dags = {dag_id: snapshot(dag) for dag_id, dag in bag.dags.items()}
    return Folder(Index("DAG", dags), {str(name): str(error) for name, error in bag.import_errors.items()})
