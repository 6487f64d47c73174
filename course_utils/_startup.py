"""What importing course_utils sets up."""

import importlib
import sys

import wrapt

from course_utils.dags import origins
from course_utils.home import use_course_home


def prepare(*, airflow_is_loaded: bool) -> None:
    if not airflow_is_loaded:
        use_course_home()
    for module, watch in origins.WATCHERS.items():
        wrapt.register_post_import_hook(watch, module)
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        importlib.import_module("course_utils.notebook.hooks").install(shell)
