"""Works out, for one task, each argument's value and where it came from."""

import contextlib
import datetime as dt
import functools
import inspect
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.definitions._internal.contextmanager import DagContext

from course_utils.dags import origins
from course_utils.dags.values import to_plain
from course_utils.model.dag import Argument, Defaults, Layer

_PLUMBING = frozenset({"self", "dag", "task_group", "default_args", "params"})
_DATES = ("start_date", "end_date")
_INHERITING_NAMES = "_BaseOperatorMeta__param_names"
_ABSENT = object()


@functools.cache
def _base_values() -> dict[str, Any]:
    """What a task holds when nothing is set. Some of it comes from Airflow's configuration."""
    open_dags = DagContext._context.copy()
    DagContext._context.clear()
    try:
        bare = BaseOperator(task_id="bare")
    finally:
        DagContext._context.extend(open_dags)
    names = getattr(BaseOperator.__init__, _INHERITING_NAMES) - _PLUMBING
    return {name: getattr(bare, name, None) for name in sorted(names)}


@functools.lru_cache(maxsize=256)
def _accepted(operator_class: type) -> dict[str, tuple[Any, Any]]:
    """Each name that an operator takes from default_args, with its default as it is and as plain data."""
    defaults = dict(_base_values())
    for cls in reversed(operator_class.__mro__):
        init = vars(cls).get("__init__")
        if init and cls is not BaseOperator and (names := getattr(init, _INHERITING_NAMES, None)):
            for name, parameter in inspect.signature(init).parameters.items():
                if name in names and name not in _PLUMBING:
                    defaults[name] = _ABSENT if parameter.default is parameter.empty else parameter.default
    return {name: (value, None if value is _ABSENT else to_plain(value)) for name, value in defaults.items()}


def group_defaults(group: Any) -> Defaults:
    """A group's default_args without the keys that Airflow copied in from its parent."""
    written = origins.keys_written_for(group) or ()
    inherited = group.parent_group.default_args
    own = {
        key: value
        for key, value in (group.default_args or {}).items()
        if key in written or inherited.get(key, _ABSENT) is not value
    }
    return Defaults("group", group.group_id, to_plain(own))


class ArgumentReader:
    def __init__(self, task: Any, groups: dict[str, tuple[Defaults, ...]]) -> None:
        """`groups` gives, for each group id, its default_args and those around it, innermost first."""
        self.task = task
        self.mapped = not isinstance(task, BaseOperator)
        self.operator_class: Any = task.operator_class if self.mapped else type(task)
        self.decorated = hasattr(self.operator_class, "_hook_apply_defaults")
        self.accepted = _accepted(self.operator_class)  # type: ignore[arg-type]
        self.stored: dict[str, Any] = task.partial_kwargs if self.mapped else task._BaseOperator__init_kwargs
        recorded = origins.written_for(task)
        self.inferred = recorded is None
        self.written = recorded or self._deduce()
        self.own_defaults = Defaults("task_default_args", to_plain(task.task_id), to_plain(self.written.own_defaults))
        self.attached_late = self.written.dag_defaults is None
        self.offers = [self.own_defaults]
        if not self.attached_late:
            self.offers += groups.get(self.written.group_id or "", ())
            self.offers.append(Defaults("dag", "", to_plain(self.written.dag_defaults)))

    def read(self, mapped_over: dict[str, Any]) -> tuple[dict[str, Argument], dict[str, Any]]:
        """The arguments that were set, and the values of the rest."""
        keywords = {name: value for name, value in self.written.keywords.items() if name in self.accepted}
        offered = {key for offer in self.offers for key in offer.values}
        given, fallbacks = {}, {}
        for name, (default, plain_default) in self.accepted.items():
            held = self._held(name)
            if name in mapped_over and not self.decorated:
                given[name] = Argument(mapped_over[name], (Layer("task", mapped_over[name]),), "One task for each.")
            elif name in keywords or name in offered or name in _DATES:
                layers = [Layer("task", to_plain(keywords[name]))] if name in keywords else []
                argument = self._argument(name, held, [*layers, *self._layers(name)], plain_default)
                if argument.origin == "airflow":
                    fallbacks[name] = argument.value
                else:
                    given[name] = argument
            elif held is default or held is _ABSENT:
                fallbacks[name] = plain_default
            elif (value := to_plain(held)) != plain_default and value and self._was_changed(name):
                layers = [Layer("task", value), Layer("airflow", plain_default)]
                given[name] = Argument(value, tuple(layers), "Set by the operator, or after the task was built.")
            else:
                fallbacks[name] = value
        return given | self._function_arguments(offered), fallbacks

    def _was_changed(self, name: str) -> bool:
        # Operators tidy their own arguments as they like; BaseOperator's only differ if someone set them.
        return name in _base_values() and name not in ("task_display_name", "weight_rule")

    def _held(self, name: str) -> Any:
        if self.mapped and name not in ("task_id", "python_callable", *_DATES):
            return self.stored.get(name, _ABSENT)
        if name == "task_display_name":
            return self.task._task_display_name
        held = vars(self.task).get(name, _ABSENT) if not self.mapped else _ABSENT
        if held is _ABSENT:
            with contextlib.suppress(Exception):  # a property may need a running task
                held = getattr(self.task, name)
        # An argument named like a method is kept under another name.
        return self.stored.get(name, _ABSENT) if held is _ABSENT or inspect.ismethod(held) else held

    def _layers(self, name: str) -> list[Layer]:
        # A mapped task meets its operator's own keys only when unmapped, and has dropped its default_args by then.
        offers = self.offers[1:] if self.mapped and name not in _base_values() else self.offers
        return [
            Layer(offer.origin, offer.values[name], offer.name if offer.origin == "group" else "")
            for offer in offers
            if name in offer.values
        ]

    def _argument(self, name: str, held: Any, layers: list[Layer], default: Any) -> Argument:
        if self.accepted[name][0] is not _ABSENT or not layers:  # a required argument has no default to override
            layers.append(Layer("airflow", default))
        offered = layers[0].value
        value = offered if held is _ABSENT else to_plain(held)
        note = ""
        if name in _DATES:
            if isinstance(offered, dt.datetime) and offered.tzinfo is None:
                offered = offered.replace(tzinfo=dt.UTC)
            if value != offered and value == (limit := to_plain(getattr(self.task.dag, name))):
                from_default_args = limit == to_plain(self.task.dag.default_args.get(name))
                winner = Layer("dag", limit, "" if from_default_args else name)
                layers = [winner, *(layer for layer in layers if layer != winner)]
                verb = "starts before" if name == "start_date" else "ends after"
                note = f"A task never {verb} its DAG." if offered else ""
                offered = value
        if layers[0].origin == "task":
            layers[0] = Layer("task", value)
        elif (
            type(value) is type(offered) and isinstance(value, str | int | dt.date | dt.timedelta) and value != offered
        ):
            layers.insert(0, Layer("task", value))
            note = "Set by the operator, or after the task was built."
        return Argument(value, tuple(layers), note)

    def _function_arguments(self, offered: set[str]) -> dict[str, Argument]:
        """default_args also fills the parameters of a @task function."""
        if not self.decorated or not offered:
            return {}
        passed = self.stored.get("op_kwargs") or {}
        found = {}
        for name in offered & inspect.signature(self.task.python_callable).parameters.keys() - self.accepted.keys():
            if layers := self._layers(name):
                value = to_plain(passed[name]) if name in passed else layers[0].value
                written = [Layer("task", value)] if value != layers[0].value else []
                found[name] = Argument(value, (*written, *layers), "Passed to the function.")
        return found

    def _deduce(self) -> origins.Written:
        """For a task built before the watchers: a value that equals the inherited one counts as inherited."""
        dag, group = self.task.dag, self.task.task_group
        in_dag = self.mapped or self.stored.get("dag") is not None
        inherited = {**dag.default_args, **(group.default_args if group else {})} if in_dag else {}
        keywords = {}
        for name, value in self.stored.items():
            expected = to_plain(inherited[name]) if name in inherited else self.accepted.get(name, (None, None))[1]
            if (found := to_plain(value)) != expected and (name in inherited or found or found == 0):
                keywords[name] = value
        return origins.Written(
            keywords | {"task_id": None}, {}, dag.default_args if in_dag else None, group and group.group_id, ""
        )
