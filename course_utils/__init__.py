"""Tools for learning Apache Airflow in a notebook. Import this before Airflow.

Everything is loaded on first use, so importing the package costs next to nothing.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from course_utils import _startup

if TYPE_CHECKING:
    from course_utils.api import diagnose, run_dag, save_dag, show_defaults, show_graph, show_schedule, snapshot
    from course_utils.checks.cells import check, hidden_test
    from course_utils.dags.practice_server import PracticeServer
    from course_utils.student.progress import progress
    from course_utils.widgets.quiz import Option, Question, quiz

__all__ = [
    "Option",
    "PracticeServer",
    "Question",
    "check",
    "diagnose",
    "hidden_test",
    "progress",
    "quiz",
    "run_dag",
    "save_dag",
    "show_defaults",
    "show_graph",
    "show_schedule",
    "snapshot",
]

_MODULES = dict.fromkeys(__all__, "api") | {
    "check": "checks.cells",
    "hidden_test": "checks.cells",
    "PracticeServer": "dags.practice_server",
    "progress": "student.progress",
    "Option": "widgets.quiz",
    "Question": "widgets.quiz",
    "quiz": "widgets.quiz",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'course_utils' has no attribute {name!r}")
    return getattr(importlib.import_module(f"course_utils.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_startup.prepare(airflow_is_loaded="airflow" in sys.modules)
