"""Mistakes in the Python functions that tasks run."""

import ast
from collections.abc import Iterator

from course_utils.code_reading import first_name, last_name, parse
from course_utils.diagnosis.templates import JINJA, tree_of
from course_utils.model.dag import Function, Snapshot, Task
from course_utils.model.explanations import REMOVED_VARIABLES
from course_utils.model.finding import Finding
from course_utils.model.inheritance import closest


def _with_functions(dag: Snapshot) -> Iterator[tuple[Task, Function]]:
    return ((task, task.function) for task in dag.tasks.values() if task.function)


def _supplied(task: Task, function: Function) -> set[str] | None:
    """The parameters that get a value from the DAG, or None where only a run would tell."""
    positional, named = task.get("op_args") or (), task.get("op_kwargs") or {}
    if task.mapped_over.keys() & {"**", "op_args", "op_kwargs"}:
        return None
    if not isinstance(positional, list | tuple) or not isinstance(named, dict):
        return None
    return {*function.parameters[: len(positional)], *named, *task.mapped_over, *task.given}


def missing_argument(dag: Snapshot) -> Iterator[Finding]:
    for task, function in _with_functions(dag):
        # An @asset function is given its asset and its inlets by name.
        if task.is_a("_AssetMainOperator") or (supplied := _supplied(task, function)) is None:
            continue
        for name in function.parameters:
            if name in supplied or name in dag.template_names:
                continue
            if name in REMOVED_VARIABLES and (name in function.required or name != "conf"):
                yield _removed(task, name, fails=name in function.required)
            elif name in function.required:
                wants_context = name in ("context", "kwargs")
                fix = f"Write `**{name}`." if wants_context else f'Pass it, as in `op_kwargs={{"{name}": ...}}`.'
                problem = f"{task.task_id} will fail: nothing gives {function.name}() its argument `{name}`."
                yield Finding("missing_argument", "error", problem, fix, task.task_id)


def unexpected_argument(dag: Snapshot) -> Iterator[Finding]:
    for task, function in _with_functions(dag):
        named = task.get("op_kwargs")
        if isinstance(named, dict) and not any(name.startswith("**") for name in function.parameters):
            for name in (name for name in named if name not in function.parameters):
                near = closest(name, function.parameters)
                yield Finding(
                    "unexpected_argument",
                    "warning",
                    f"{task.task_id} passes {name!r} in op_kwargs, but {function.name}() has no such parameter, so "
                    "the value is lost.",
                    f"Did you mean {near!r}?" if near else "Add the parameter, or remove the key.",
                    task.task_id,
                )


def _removed(task: Task, name: str, *, fails: bool) -> Finding:
    new = REMOVED_VARIABLES[name]
    return Finding(
        "removed_variable",
        "error" if fails else "warning",
        f"{task.task_id} {'will fail' if fails else 'gets None'}: Airflow 3 removed `{name}` from the context.",
        f"Use `{new if new.isidentifier() else 'dag_run.conf' if name == 'conf' else 'logical_date'}`.",
        task.task_id,
    )


def removed_context_key(dag: Snapshot) -> Iterator[Finding]:
    for task, function in _with_functions(dag):
        if not any(name in function.source for name in REMOVED_VARIABLES):
            continue
        contexts = {name[2:] for name in function.parameters if name.startswith("**")}
        contexts |= {"context", "ctx", "get_current_context"}
        for node in ast.walk(parse(function.source)):
            match node:
                case ast.Subscript(value=holder, slice=ast.Constant(value=str(key))):
                    fails = True
                case ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[ast.Constant(value=str(key)), *_]):
                    fails = False
                case _:
                    continue
            if (
                key in REMOVED_VARIABLES
                and last_name(holder) in contexts
                and key not in (_supplied(task, function) or ())
            ):
                yield _removed(task, key, fails=fails)


def jinja_in_function(dag: Snapshot) -> Iterator[Finding]:
    for task, function in _with_functions(dag):
        # What a @task.bash function returns is rendered, and so is what goes through render_template.
        if "{{" not in function.source or task.is_a("BashOperator") or "render" in function.source:
            continue
        tree = parse(function.source)
        skipped = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
        inside = (
            node for definition in tree.body for part in getattr(definition, "body", ()) for node in ast.walk(part)
        )
        for node in inside:
            found = isinstance(node, ast.Constant) and node not in skipped and JINJA.search(str(node.value))
            names = parse(found[0].strip("{} ").partition("|")[0]).body if found else []
            if found and names and not isinstance(tree_of(found[0]), str):
                name = first_name(getattr(names[0], "value", names[0]))
                if name in dag.template_names:
                    yield Finding(
                        "jinja_in_function",
                        "warning",
                        f"{function.name}() of {task.task_id} holds {found[0]}, which stays as it is: Airflow renders "
                        "an operator's template fields, never the code of a function.",
                        f"Add a parameter called `{name}` to the function, and Airflow passes it in.",
                        task.task_id,
                    )


RULES = (missing_argument, unexpected_argument, removed_context_key, jinja_in_function)
