"""Mistakes in how tasks are wired together."""

import ast
import re
from collections.abc import Iterator

from course_utils.code_reading import parse, walk_own_scope
from course_utils.model.dag import Snapshot, Task
from course_utils.model.finding import Finding
from course_utils.model.inheritance import closest

_RUNS_AFTER_FAILURE = {"all_done", "one_failed", "all_failed", "one_done", "none_skipped", "all_done_min_one_success"}
_PASSES_SKIPS_ON = {"all_success", "none_skipped"}


def rejected(dag: Snapshot) -> Iterator[Finding]:
    if dag.rejected:
        cron = isinstance(dag.schedule, str) and "Cron" in dag.timetable and "setup" not in dag.rejected.lower()
        problem = f"Airflow will refuse to load {dag.dag_id}{f' with the schedule {dag.schedule!r}' if cron else ''}"
        fix = "A cron string has five parts: minute, hour, day of month, month, day of week." if cron else ""
        yield Finding("bad_schedule" if cron else "rejected", "error", f"{problem}: {dag.rejected.rstrip('.')}.", fix)


def cycle(dag: Snapshot) -> Iterator[Finding]:
    for members in dag.cycles:
        yield Finding(
            "cycle",
            "error",
            f"The tasks {', '.join(sorted(members)[:8])} wait for one another in a cycle, so the DAG will not load.",
            "Remove the arrow that points back. To try a task again, give it `retries`.",
            min(members),
        )


def no_tasks(dag: Snapshot) -> Iterator[Finding]:
    if not dag.tasks:
        yield Finding(
            "no_tasks",
            "warning",
            f"{dag.dag_id} has no tasks, so a run of it does nothing.",
            "Create tasks inside `with DAG(...):` or with `dag=...`, and call each @task function.",
        )


def failure_is_hidden(dag: Snapshot) -> Iterator[Finding]:
    """A run's state is that of its last tasks, leaving teardowns aside."""
    if dag.cycles:
        return
    work = {task_id: task for task_id, task in dag.tasks.items() if task.role != "teardown"}
    leaves = [task for task in work.values() if not any(child in work for child in task.downstream)]
    forgiving = [leaf for leaf in leaves if leaf.upstream and _forgives(leaf)]
    if not forgiving:
        return
    reported = {leaf.task_id for leaf in leaves if leaf not in forgiving}
    for task_id in list(reported):
        reported |= dag.ancestors(task_id)
    for leaf in forgiving:
        ancestors = dag.ancestors(leaf.task_id)
        # After a task that skips on purpose, all_done is Airflow's own idiom for running regardless.
        joins_skips = leaf.get("trigger_rule") == "all_done" and any(_skips(dag.tasks[other]) for other in ancestors)
        if not joins_skips and (hidden := sorted(ancestors - reported)):
            yield Finding(
                "failure_is_hidden",
                "warning",
                f"If {' or '.join(hidden[:4])} fails, the run still counts as a success: it takes its state from its "
                f"last tasks, and {leaf.task_id} (trigger rule {leaf.get('trigger_rule')}) runs and succeeds anyway.",
                f"Mark {leaf.task_id} with `.as_teardown()`, or add a last task that runs only if the work succeeded.",
                leaf.task_id,
            )


def _code_of(task: Task) -> str:
    return task.function.source if task.function else str(task.get("bash_command"))


def _skips(task: Task) -> bool:
    return task.is_a("BranchMixIn", "ShortCircuitOperator") or bool(re.search("AirflowSkip|exit 99", _code_of(task)))


def _forgives(leaf: Task) -> bool:
    return leaf.get("trigger_rule") in _RUNS_AFTER_FAILURE and not re.search(r"\braise\b|\bexit [1-9]", _code_of(leaf))


def join_after_branch(dag: Snapshot) -> Iterator[Finding]:
    for branch in (task for task in dag.tasks.values() if task.branches and not dag.cycles):
        choices = _choices(branch)
        paths = {first: _skipped_with(dag, first) for first in branch.downstream}
        if choices is not None and any(len(choice & paths.keys()) > 1 for choice in choices):
            continue
        arrivals = {
            task.task_id: {first for first, skipped in paths.items() if task.upstream & skipped}
            for task in dag.tasks.values()
            if task.get("trigger_rule") in _PASSES_SKIPS_ON and len(task.upstream) > 1 and task.role != "teardown"
        }
        for task_id, firsts in arrivals.items():
            parents = dag.tasks[task_id].upstream
            # Airflow does not skip a path that lies below the chosen one, so nested paths are no alternatives.
            apart = {first for first in firsts if not any(first in paths[other] for other in firsts - {first})}
            joins_here = not any(all(parent in paths[first] for first in apart) for parent in parents)
            if (len(apart) > 1 and joins_here) or (apart and branch.task_id in parents):
                yield Finding(
                    "join_after_branch",
                    "warning",
                    f"{task_id} will be skipped: it needs all of {', '.join(sorted(parents)[:5])} to succeed, but "
                    f"{branch.task_id} skips the paths that it does not choose.",
                    f'Give {task_id} `trigger_rule="none_failed_min_one_success"`.',
                    task_id,
                )


def _skipped_with(dag: Snapshot, first: str) -> set[str]:
    skipped = {first}
    frontier = [first]
    for task_id in frontier:
        for child in dag.tasks[task_id].downstream - skipped:
            if dag.tasks[child].get("trigger_rule") in _PASSES_SKIPS_ON:
                skipped.add(child)
                frontier.append(child)
    return skipped


def _choices(branch: Task) -> list[set[str]] | None:
    """The task ids in each `return` of a branch function, as far as they are written out."""
    definitions = parse(branch.function.source).body if branch.function else []
    if not definitions:
        return None
    scope = list(walk_own_scope(definitions[0]))
    values = [node.value for node in scope if isinstance(node, ast.Return) and node.value]
    values += [node.body for node in scope if isinstance(node, ast.Lambda) and len(values) == 0]
    choices = []
    for value in values:
        match value:
            case ast.IfExp(body=one, orelse=other):
                values += [one, other]
            case ast.Constant(value=str(task_id)):
                choices.append({task_id})
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                choices.append({str(item.value) for item in items if isinstance(item, ast.Constant)})
    return choices


def branch_target(dag: Snapshot) -> Iterator[Finding]:
    for branch in (task for task in dag.tasks.values() if task.branches):
        for target in sorted(set().union(*_choices(branch) or ()) - branch.downstream - dag.groups.keys()):
            if target in dag.tasks:
                yield Finding(
                    "branch_target",
                    "warning",
                    f"{branch.task_id} can choose {target}, which does not come directly after it, so every path "
                    "will be skipped.",
                    f"Return one of: {', '.join(sorted(branch.downstream)) or 'the tasks you put after it'}.",
                    branch.task_id,
                )
            else:
                problem = f"{branch.task_id} will fail when it returns {target!r}: there is no such task."
                yield Finding("branch_target", "error", problem, suggest_task(dag, target), branch.task_id)


def suggest_task(dag: Snapshot, wrong_id: str) -> str:
    if prefixed := [task_id for task_id in dag.tasks if task_id.endswith(f".{wrong_id}")]:
        return f"A task in a group has the group's name in its id: write {prefixed[0]!r}."
    near = closest(wrong_id, dag.tasks)
    return f"Did you mean {near!r}?" if near else "Use the task_id of a task in this DAG."


def unreachable_rule(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        if task.get("trigger_rule") in ("one_failed", "all_failed") and not task.upstream:
            yield Finding(
                "rule_without_upstream",
                "warning",
                f"{task.task_id} has the trigger rule {task.get('trigger_rule')} but no upstream task, so it will "
                "run at the start of every run.",
                "Put it after the tasks that it should watch.",
                task.task_id,
            )


RULES = (rejected, cycle, no_tasks, failure_is_hidden, join_after_branch, branch_target, unreachable_rule)
