"""Notes what was written where, as tasks are built.

A built task cannot tell an inherited value from the same value written on it, so the keywords
are noted at call time. The notes stay in a side table: on the task they would be serialised.
This module imports nothing from Airflow; each watcher is handed its module once that has loaded.
"""

import datetime as dt
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple


class Written(NamedTuple):
    keywords: dict[str, Any]
    """Values other than simple ones are left as None: they could keep the whole DAG alive."""
    own_defaults: dict[str, Any]
    dag_defaults: dict[str, Any] | None
    """None if the task was built outside any DAG."""
    group_id: str | None
    filename: str


_SIMPLE = (str, int, float, dt.datetime, dt.timedelta)
_notes: dict[int, Any] = {}

listeners: list[Callable[[Any], None]] = []
"""Told of each DAG, group and task as it is built."""


def written_for(task: object) -> Written | None:
    return _notes.get(id(task))


def keys_written_for(group: Any) -> frozenset[str] | None:
    # Groups are often reached through weak proxies, whose bound methods know the real object.
    return _notes.get(id(group.child_id.__self__))


def _note(subject: object, note: object) -> None:
    _notes[id(subject)] = note
    weakref.finalize(subject, _notes.pop, id(subject), None).atexit = False


def _announce(subject: object) -> None:
    for listener in listeners:
        listener(subject)


def _written(keywords: Mapping[str, Any]) -> Written:
    contexts = sys.modules.get("airflow.sdk.definitions._internal.contextmanager")
    dag = keywords.get("dag") or (contexts and contexts.DagContext.get_current())
    group = keywords.get("task_group") or (dag and contexts and contexts.TaskGroupContext.get_current(dag))
    own = keywords.get("default_args")
    return Written(
        {name: value if isinstance(value, _SIMPLE) else None for name, value in keywords.items()},
        dict(own) if isinstance(own, Mapping) else {},
        dict(getattr(dag, "default_args", {})) if dag else None,
        getattr(group, "group_id", None),
        sys._getframe(2).f_code.co_filename,
    )


def _watch_operators(module: ModuleType) -> None:
    base = module.BaseOperator

    def new(cls: Any, /, *_args: Any, **keywords: Any) -> Any:
        task = super(base, cls).__new__(cls)
        if keywords and "_airflow_from_mapped" not in keywords:
            _note(task, _written(keywords))
            _announce(task)
        return task

    # @task.expand takes the names it inherits from inspect.signature(BaseOperator), which prefers __new__.
    new.__signature__ = inspect.signature(base.__init__)  # type: ignore[attr-defined]
    base.__new__ = staticmethod(new)

    def partial(operator_class: type[Any], **keywords: Any) -> Any:
        made = module.partial(operator_class, **keywords)
        _note(made, _written(keywords))
        return made

    vars(base)["partial"].class_method = classmethod(functools.update_wrapper(partial, module.partial))  # type: ignore[arg-type]
    expand = module.OperatorPartial._expand

    @functools.wraps(expand)
    def expand_partial(self: Any, *args: Any, **kwargs: Any) -> Any:
        task = expand(self, *args, **kwargs)
        _note(task, written_for(self))
        _announce(task)
        return task

    module.OperatorPartial._expand = expand_partial


def _watch_decorated(module: ModuleType) -> None:
    expand = module._TaskDecorator._expand

    @functools.wraps(expand)
    def expand_function(self: Any, *args: Any, **kwargs: Any) -> Any:
        output = expand(self, *args, **kwargs)
        _note(output.operator, _written({"python_callable": None, **self.kwargs}))
        _announce(output.operator)
        return output

    module._TaskDecorator._expand = expand_function


def _watch_groups(module: ModuleType) -> None:
    finish = module.TaskGroup.__attrs_post_init__

    @functools.wraps(finish)
    def finish_group(self: Any) -> None:
        _note(self, frozenset(self.default_args or ()))  # the parent's keys are merged in next
        finish(self)
        _announce(self)

    module.TaskGroup.__attrs_post_init__ = finish_group


WATCHERS: dict[str, Callable[[ModuleType], None]] = {
    "airflow.sdk.bases.operator": _watch_operators,
    "airflow.sdk.bases.decorator": _watch_decorated,
    # Every DAG makes a root group, which is how listeners hear of DAGs.
    "airflow.sdk.definitions.taskgroup": _watch_groups,
}
