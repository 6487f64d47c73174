"""A DAG, read once. Widgets, checks and diagnosis all work from this."""

import datetime as dt
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from course_utils.model.plain import Index, record

type Origin = Literal["task", "task_default_args", "group", "dag", "airflow"]


@record
class Function:
    name: str
    parameters: tuple[str, ...]
    required: tuple[str, ...]
    source: str

    def __repr__(self) -> str:
        return f"<function {self.name}>"


@record
class Output:
    """What calling a TaskFlow task gives while the DAG is built: a promise of its XCom."""

    task_id: str
    key: str

    def __repr__(self) -> str:
        return f"<output of {self.task_id}>" if self.key == "return_value" else f"<{self.key} of {self.task_id}>"


@record
class TaskHandle:
    """A variable that holds a task."""

    task_id: str
    operator: str
    dag_id: str | None

    def __repr__(self) -> str:
        return f"<{self.operator} {self.task_id}>"


@record
class Layer:
    """One place that offers a value for an argument."""

    origin: Origin
    value: Any
    name: str = ""

    @property
    def place(self) -> str:
        return place_in_words(self.origin, self.name)


def place_in_words(origin: Origin, name: str) -> str:
    match origin:
        case "task":
            return "the task itself"
        case "task_default_args":
            return "the task's default_args"
        case "group":
            return f"group {name}"
        case "dag":
            return f"the DAG's own {name}" if name else "the DAG's default_args"
    return "Airflow's default"


@record
class Argument:
    value: Any
    layers: tuple[Layer, ...]
    """Every offer, the winner first."""
    note: str = ""

    @property
    def origin(self) -> Origin:
        return self.layers[0].origin


@record
class Defaults:
    """One default_args dictionary, as it was written."""

    origin: Origin
    name: str
    values: dict[str, Any]

    @property
    def place(self) -> str:
        if self.origin == "dag":
            return place_in_words("dag", "")
        return f"the default_args of {'group' if self.origin == 'group' else 'task'} {self.name}"


@record
class Task:
    task_id: str
    label: str
    operator: str
    lineage: tuple[str, ...]
    """The operator's class name, then those of its bases."""
    groups: tuple[str, ...]
    """The enclosing groups, innermost first."""
    upstream: frozenset[str]
    downstream: frozenset[str]
    given: dict[str, Argument]
    """The arguments that someone set."""
    fallbacks: dict[str, Any]
    """Every other argument that the operator takes, with Airflow's value."""
    params: dict[str, Any]
    template_fields: tuple[str, ...]
    template_extensions: tuple[str, ...]
    mapped: bool
    mapped_over: dict[str, Any]
    role: Literal["", "setup", "teardown"]
    inlets: tuple[str, ...]
    outlets: tuple[str, ...]
    attached_late: bool
    inferred: bool
    """True if the task was built before course_utils was imported, so that its origins are deduced."""

    @functools.cached_property
    def arguments(self) -> Index[Argument]:
        unset = {name: Argument(value, (Layer("airflow", value),)) for name, value in self.fallbacks.items()}
        return Index("argument", self.given | unset)

    def get(self, argument: str) -> Any:
        """The value in force, or None if the operator takes no such argument."""
        return self.given[argument].value if argument in self.given else self.fallbacks.get(argument)

    def takes(self, argument: str) -> bool:
        return argument in self.given or argument in self.fallbacks

    def is_a(self, *class_names: str) -> bool:
        return any(name in self.lineage for name in class_names)

    def templates(self) -> Iterator[tuple[str, str]]:
        """Each piece of text that Airflow will render, with the name of its field."""
        for field in self.template_fields:
            for text in leaves(self.get(field)):
                if isinstance(text, str):
                    yield field, text

    def template_file_names(self) -> list[str]:
        """The texts that Airflow will take for the name of a template file, going by how they end."""
        if not self.template_extensions:
            return []
        return [text for _, text in self.templates() if text.endswith(self.template_extensions)]

    @property
    def function(self) -> Function | None:
        found = self.get("python_callable")
        return found if isinstance(found, Function) else None

    @property
    def branches(self) -> bool:
        return self.is_a("BranchMixIn", "BaseBranchOperator", "BranchSQLOperator")

    def __repr__(self) -> str:
        return f"<Task {self.task_id}: {self.operator}>"


@record
class Group:
    group_id: str
    label: str
    parent: str | None
    kind: Literal["", "mapped", "loop"]


@record
class Edge:
    upstream: str
    downstream: str
    label: str = ""


@record
class Source:
    """A file or cell in which part of a DAG was built."""

    path: str
    text: str


@record
class Snapshot:
    dag_id: str
    schedule: Any
    """As it was written: a cron string, a timedelta, None, or the text of a timetable or of assets."""
    timetable: str
    start_date: dt.datetime | None
    end_date: dt.datetime | None
    timezone: str
    catchup: bool
    settings: dict[str, Any]
    """The DAG's other parameters, such as tags and max_active_runs."""
    params: dict[str, Any]
    param_schemas: dict[str, dict[str, Any]]
    defaults: tuple[Defaults, ...]
    """The DAG's default_args first, then those of groups and tasks."""
    tasks: Index[Task]
    groups: Index[Group]
    edges: tuple[Edge, ...]
    triggering_assets: tuple[str, ...]
    asset_condition: str
    template_names: frozenset[str]
    """The names that a template may use."""
    template_files: frozenset[str]
    """Those of the tasks' template files that exist."""
    rejected: str
    """Why Airflow's own validation refuses this DAG, if it does."""
    sources: tuple[Source, ...]

    @property
    def default_args(self) -> dict[str, Any]:
        return self.defaults[0].values

    def ancestors(self, task_id: str) -> set[str]:
        return _reachable(task_id, lambda known: self.tasks[known].upstream)

    def descendants(self, task_id: str) -> set[str]:
        return _reachable(task_id, lambda known: self.tasks[known].downstream)

    def under(self, defaults: Defaults) -> Iterator[Task]:
        """The tasks that a default_args dictionary is offered to."""
        if defaults.origin == "task_default_args":
            return iter([self.tasks[defaults.name]])
        return (task for task in self.tasks.values() if defaults.origin == "dag" or defaults.name in task.groups)

    @functools.cached_property
    def cycles(self) -> tuple[frozenset[str], ...]:
        """Each set of tasks that wait for one another."""
        waiting = {task_id: len(task.upstream) for task_id, task in self.tasks.items()}
        free = [task_id for task_id, count in waiting.items() if not count]
        while free:
            del waiting[done := free.pop()]
            for child in self.tasks[done].downstream:
                waiting[child] -= 1
                if not waiting[child]:
                    free.append(child)
        found: list[frozenset[str]] = []
        left = set(waiting)
        for task_id in waiting:
            if task_id not in left:
                continue
            below = self.descendants(task_id)
            if task_id in below:
                found.append(frozenset(below & self.ancestors(task_id)))
                left -= found[-1]
        return tuple(found)

    def __repr__(self) -> str:
        return f"<Snapshot of {self.dag_id}: {len(self.tasks)} tasks, schedule {self.schedule!r}>"


def _reachable(start: str, neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    seen: set[str] = set()
    frontier = [start]
    while frontier:
        new = set(neighbours(frontier.pop())) - seen
        seen |= new
        frontier += new
    return seen


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested lists and dictionaries."""
    if isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
