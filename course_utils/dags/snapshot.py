"""Reads a DAG into a Snapshot."""

import linecache
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest import mock

import airflow
from airflow.sdk import DAG, XComArg
from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator
from airflow.sdk.definitions._internal.loop import LoopTaskGroup
from airflow.sdk.definitions.asset import AssetAll, AssetBooleanCondition
from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
from airflow.sdk.definitions.taskgroup import MappedTaskGroup, TaskGroup
from jinja2.defaults import DEFAULT_NAMESPACE

from course_utils.dags.arguments import ArgumentReader, group_defaults
from course_utils.dags.values import to_plain
from course_utils.errors import CourseError, NotADagError
from course_utils.model.dag import Defaults, Edge, Group, Snapshot, Source, Task
from course_utils.model.plain import Index

MAX_TASKS = 20_000
_SETTINGS = (
    "description",
    "tags",
    "max_active_runs",
    "max_active_tasks",
    "max_consecutive_failed_dag_runs",
    "dagrun_timeout",
    "render_template_as_native_obj",
    "template_searchpath",
    "user_defined_macros",
    "is_paused_upon_creation",
    "fail_fast",
    "on_success_callback",
    "on_failure_callback",
    "doc_md",
)


def is_dag(value: object) -> bool:
    return isinstance(value, DAG)


def is_uncalled_dag_function(value: object) -> bool:
    code = getattr(value, "__code__", None)
    return code is not None and code.co_qualname.startswith("dag.<locals>.")


def renamed(old: str, new: str) -> AbstractContextManager[object]:
    """For the length of a `with` block, every DAG called `old` gives `new` as its id."""
    dag_id = property(
        lambda dag: new if vars(dag)["dag_id"] == old else vars(dag)["dag_id"],
        lambda dag, value: vars(dag).update(dag_id=value),
    )
    return mock.patch.object(DAG, "dag_id", dag_id, create=True)


def require_dag(value: Any) -> DAG:
    if isinstance(value, DAG):
        return value
    if is_uncalled_dag_function(value):
        name = value.__name__
        advice = f"{name} is a @dag function, which builds its DAG only when called. Pass {name}() instead."
    elif isinstance(value, AbstractOperator | XComArg | TaskGroup):
        advice = "this is part of one. Pass the DAG that it belongs to."
    elif isinstance(value, str):
        advice = f"this is the text {value[:60]!r}. Pass the variable that holds the DAG, without quotes."
    elif value is DAG:
        advice = "this is the DAG class itself. Pass the variable that holds your DAG."
    else:
        kind = "None" if value is None else f"of type {type(value).__name__}"
        advice = f"this is {kind}. Pass what DAG(...) gave you, as in `with DAG(...) as my_dag:`."
    raise NotADagError(f"Expected an Airflow DAG, but {advice}")


def snapshot(dag: Any) -> Snapshot:
    """Read a DAG into frozen plain data."""
    if isinstance(dag, Snapshot):
        return dag
    dag = require_dag(dag)
    if len(dag.task_dict) > MAX_TASKS:
        raise CourseError(f"{dag.dag_id} has {len(dag.task_dict):,} tasks; the limit is {MAX_TASKS:,}.")
    groups: dict[str, Any] = {}
    nesting: dict[str, tuple[Defaults, ...]] = {}
    frontier = [dag.task_group]
    for parent in frontier:
        for child in parent.children.values():
            if isinstance(child, TaskGroup):
                groups[child.node_id] = child
                nesting[child.node_id] = (group_defaults(child), *nesting.get(parent.group_id, ()))
                frontier.append(child)
    readers = [ArgumentReader(task, nesting) for task in dag.tasks]
    tasks = Index("task", {task.task_id: task for task in (_task(reader, nesting) for reader in readers)})
    condition = getattr(dag.timetable, "asset_condition", None)
    inner = [*(layers[0] for layers in nesting.values()), *(reader.own_defaults for reader in readers)]
    return Snapshot(
        dag_id=to_plain(dag.dag_id),
        schedule=to_plain(dag.schedule),
        timetable=type(dag.timetable).__name__,
        start_date=to_plain(dag.start_date),
        end_date=to_plain(dag.end_date),
        timezone=dag.timezone.name,
        catchup=bool(dag.catchup),
        settings={name: to_plain(getattr(dag, name)) for name in _SETTINGS},
        params=to_plain(dag.params),
        param_schemas={name: to_plain(dag.params.get_param(name).schema) for name in dag.params},
        defaults=(Defaults("dag", "", to_plain(dag.default_args)), *(block for block in inner if block.values)),
        tasks=tasks,
        groups=Index("task group", {group_id: _group(group) for group_id, group in groups.items()}),
        edges=_edges(dag, tasks),
        triggering_assets=tuple(dict.fromkeys(_asset_names(condition))),
        asset_condition=_condition_in_words(condition),
        template_names=frozenset({*KNOWN_CONTEXT_KEYS, *DEFAULT_NAMESPACE, "loop", *(dag.user_defined_macros or ())}),
        template_files=_template_files(dag, tasks),
        rejected=_rejection(dag),
        sources=_sources({dag.fileloc: None} | {reader.written.filename: None for reader in readers}),
    )


def folder_of(dag: DAG) -> Path:
    """Where a DAG's template files are: beside its file, or beside the notebook for a DAG in a cell."""
    return Path(dag.fileloc).parent if os.path.isfile(dag.fileloc) else Path.cwd()


def _task(reader: ArgumentReader, nesting: dict[str, tuple[Defaults, ...]]) -> Task:
    task = reader.task
    mapped_over = to_plain(task._get_specified_expand_input().value) if reader.mapped else {}
    if not isinstance(mapped_over, dict):
        mapped_over = {"**": mapped_over}
    given, fallbacks = reader.read(mapped_over)
    return Task(
        task_id=to_plain(task.task_id),  # an id can be a member of a string enum
        label=to_plain(task.label),
        operator=task.operator_name,
        lineage=tuple(cls.__name__ for cls in reader.operator_class.__mro__[:-1]),
        groups=tuple(block.name for block in nesting.get(task.task_group and task.task_group.group_id, ())),
        upstream=frozenset(to_plain(other) for other in task.upstream_task_ids if other in task.dag.task_dict),
        downstream=frozenset(to_plain(other) for other in task.downstream_task_ids if other in task.dag.task_dict),
        given=given,
        fallbacks=fallbacks,
        params=to_plain(task.params),
        template_fields=tuple(task.template_fields),
        template_extensions=tuple(task.template_ext),
        mapped=reader.mapped,
        mapped_over=mapped_over,
        role="setup" if task.is_setup else "teardown" if task.is_teardown else "",
        inlets=tuple(name for asset in task.inlets or () for name in _asset_names(asset)),
        outlets=tuple(name for asset in task.outlets or () for name in _asset_names(asset)),
        attached_late=reader.attached_late,
        inferred=reader.inferred,
    )


def _group(group: Any) -> Group:
    mapped, loop = isinstance(group, MappedTaskGroup), isinstance(group, LoopTaskGroup)
    return Group(
        group.group_id, group.label, group.parent_group.group_id, "mapped" if mapped else "loop" if loop else ""
    )


def _edges(dag: DAG, tasks: Index[Task]) -> tuple[Edge, ...]:
    def label(upstream: Task, downstream: Task) -> str:
        # A label that leads to or from a group is filed under the group's join id.
        for start in (upstream.task_id, *(f"{group}.downstream_join_id" for group in upstream.groups)):
            for end in (downstream.task_id, *(f"{group}.upstream_join_id" for group in downstream.groups)):
                if text := dag.get_edge_info(start, end).get("label"):
                    return str(text)
        return ""

    return tuple(
        Edge(task.task_id, child, label(task, tasks[child]) if dag.edge_info else "")
        for task in tasks.values()
        for child in sorted(task.downstream)
    )


def _asset_names(asset: Any) -> list[str]:
    if isinstance(asset, AssetBooleanCondition):
        return [name for part in asset.objects for name in _asset_names(part)]
    name = getattr(asset, "name", None) or getattr(asset, "uri", None)
    return [str(name)] if name else []


def _condition_in_words(asset: Any) -> str:
    if not isinstance(asset, AssetBooleanCondition):
        return "".join(_asset_names(asset))
    parts = [_condition_in_words(part) for part in asset.objects]
    joint = " and " if isinstance(asset, AssetAll) else " or "
    nested = len(parts) > 1
    return joint.join(f"({part})" if nested and (" and " in part or " or " in part) else part for part in parts)


def _template_files(dag: DAG, tasks: Index[Task]) -> frozenset[str]:
    names = {name for task in tasks.values() for name in task.template_file_names()}
    folders = [folder_of(dag), *(dag.template_searchpath or ())] if names else []
    # Jinja joins a name to each folder piece by piece, so a leading slash does not make it absolute.
    return frozenset(name for name in names if any(os.path.isfile(f"{folder}/{name}") for folder in folders))


def _rejection(dag: DAG) -> str:
    try:
        dag.validate()
    except Exception as error:
        return str(error) or type(error).__name__
    return ""


def _sources(paths: dict[str, None]) -> tuple[Source, ...]:
    sdk = os.path.join(os.path.dirname(airflow.__file__), "sdk")
    found = (Source(path, "".join(linecache.getlines(path))) for path in paths if not path.startswith(sdk))
    return tuple(source for source in found if source.text)
