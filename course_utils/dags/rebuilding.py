"""Lets a cell that adds tasks to an earlier cell's DAG be run again."""

import contextlib
from collections.abc import Iterable
from typing import Any


def dags_among(built: Iterable[Any]) -> list[Any]:
    """The DAGs that were created, given everything that `origins` announced."""
    return [node.dag for node in built if getattr(node, "is_root", False) is True]


def take_back(built: list[Any]) -> None:
    """Remove these tasks and groups from the DAGs that were there before them."""
    own_dags = {id(dag) for dag in dags_among(built)}
    for node in reversed(built):
        # A task whose constructor raised lacks most attributes, and may or may not have joined its DAG.
        with contextlib.suppress(AttributeError, KeyError, RuntimeError, ReferenceError):
            if id(node.dag) not in own_dags:
                (_remove_task if hasattr(node, "task_id") else _remove_group)(node.dag, node)


def _remove_task(dag: Any, task: Any) -> None:
    if dag.task_dict.get(task.task_id) is not task:
        return
    for neighbour in (*task.upstream_task_ids, *task.downstream_task_ids):
        if other := dag.task_dict.get(neighbour):
            other.upstream_task_ids.discard(task.task_id)
            other.downstream_task_ids.discard(task.task_id)
            dag.edge_info.get(neighbour, {}).pop(task.task_id, None)
    for group in dag.task_group_dict.values():
        group.upstream_task_ids.discard(task.task_id)
        group.downstream_task_ids.discard(task.task_id)
    dag.edge_info.pop(task.task_id, None)
    dag._remove_task(task.task_id)


def _remove_group(dag: Any, group: Any) -> None:
    if group.children:
        return
    group.parent_group._remove(group)
    group.used_group_ids.difference_update({group.upstream_join_id, group.downstream_join_id})
    for other in dag.task_group_dict.values():
        other.upstream_group_ids.discard(group.group_id)
        other.downstream_group_ids.discard(group.group_id)
