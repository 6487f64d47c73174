"""Mistakes in passing values between tasks."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from jinja2 import nodes

from course_utils.code_reading import calls, last_name, parse, walk_own_scope
from course_utils.diagnosis.structure import suggest_task
from course_utils.diagnosis.templates import gets_text_unawares, parsed_templates
from course_utils.model.dag import Output, Snapshot, Task, leaves
from course_utils.model.finding import Finding

_UNKNOWN = object()
_PULL_POSITIONS = ("task_ids", "dag_id", "key")
_WHOLE_PULL = re.compile(r"""\{\{\s*\w+\.xcom_pull\((?:task_ids=)?['"]([\w.-]+)['"]\)\s*\}\}""")
_PLAIN_FUNCTIONS = ("PythonOperator", "@task")


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError, TypeError:
        return _UNKNOWN


def _arguments(call: ast.Call, positions: tuple[str, ...]) -> dict[str | None, Any]:
    named = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
    return dict(zip(positions, map(_literal, call.args), strict=False)) | named


def _pulls(task: Task) -> Iterator[dict[str | None, Any]]:
    """The arguments of each xcom_pull in a task's function and templates."""
    if task.function and "xcom_pull" in task.function.source:
        yield from (_arguments(call, _PULL_POSITIONS) for call in calls(parse(task.function.source), "xcom_pull"))
    for _, tree in parsed_templates(task):
        for call in () if isinstance(tree, str) else tree.find_all(nodes.Call):
            if getattr(call.node, "attr", "") == "xcom_pull":
                given = [*zip(_PULL_POSITIONS, call.args, strict=False), *((k.key, k.value) for k in call.kwargs)]
                yield {name: node.value if isinstance(node, nodes.Const) else _UNKNOWN for name, node in given}


def _pushed_keys(task: Task) -> set[str] | None:
    """Every key that a task can push, or None where its source does not tell."""
    definitions = parse(task.function.source).body if task.function and task.operator in _PLAIN_FUNCTIONS else []
    if not definitions or not isinstance(definitions[0], ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    keys = [_arguments(call, ("key",)).get("key") for call in calls(definitions[0], "xcom_push")]
    returned = [node.value for node in walk_own_scope(definitions[0]) if isinstance(node, ast.Return) and node.value]
    if task.get("do_xcom_push") is not False:
        keys += ["return_value"] if returned else []
        for value in returned if task.get("multiple_outputs") else ():
            keys += [key and _literal(key) for key in value.keys] if isinstance(value, ast.Dict) else [_UNKNOWN]
    handed_on = any(
        isinstance(node, ast.Name) and node.id in ("ti", "task_instance", "context", "kwargs")
        for call in ast.walk(definitions[0])
        if isinstance(call, ast.Call)
        for node in (*call.args, *(keyword.value for keyword in call.keywords))
    )
    return None if handed_on or not all(isinstance(key, str) for key in keys) else set(map(str, keys))


def pull_finds_nothing(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for pull in _pulls(task):
            if None in pull or pull.keys() & {"dag_id", "run_id", "include_prior_dates"}:
                continue
            sources, key = pull.get("task_ids"), pull.get("key", "return_value")
            if sources is None and "xcom_push" not in (task.function.source if task.function else ""):
                yield Finding(
                    "xcom_pull_without_task_ids",
                    "warning",
                    f"xcom_pull in {task.task_id} has no task_ids, so it looks only at {task.task_id} itself and "
                    "gives None.",
                    'Name the task that pushed the value: `xcom_pull(task_ids="...", key=...)`.',
                    task.task_id,
                )
            for source in leaves(sources):
                if isinstance(source, str) and source != task.task_id:
                    yield from _check_source(dag, task, source, key)


def _check_source(dag: Snapshot, task: Task, source: str, key: object) -> Iterator[Finding]:
    pulls = f"{task.task_id} pulls from {source!r}"
    if source not in dag.tasks:
        problem = f"{pulls}, but there is no such task, so it gets None."
        yield Finding("xcom_unknown_task", "warning", problem, suggest_task(dag, source), task.task_id)
    elif source not in task.upstream and source not in dag.ancestors(task.task_id):
        problem = f"{pulls} without waiting for it, so it can run first and get None."
        yield Finding("xcom_not_upstream", "warning", problem, f"Add `{source} >> {task.task_id}`.", task.task_id)
    elif isinstance(key, str):
        yield from _check_key(task, dag.tasks[source], key, "so it gets None")


def _check_key(task: Task, source: Task, key: str, outcome: str) -> Iterator[Finding]:
    keys = _pushed_keys(source)
    switched_off = source.get("do_xcom_push") is False and (key == "return_value" or not source.function)
    if not switched_off and (keys is None or key in keys):
        return
    if switched_off:
        fix = f"Give {source.task_id} `do_xcom_push=True`."
    elif key == "return_value":
        fix = f"Make {source.task_id} `return` the value{f', or ask for the key {min(keys)!r}' if keys else ''}."
    elif keys == {"return_value"}:
        fix = f"To pick keys from a returned dict, give {source.task_id} `multiple_outputs=True`."
    else:
        fix = f"It pushes: {', '.join(sorted(keys or ())) or 'nothing'}."
    wanted = "the return value" if key == "return_value" else f"the key {key!r}"
    problem = f"{task.task_id} needs {wanted} of {source.task_id}, which never pushes it, {outcome}."
    yield Finding("xcom_never_pushed", "warning", problem, fix, task.task_id)


def output_never_pushed(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        values = [task.mapped_over, *(task.get(field) for field in task.template_fields)]
        for output in leaves(values):
            if isinstance(output, Output) and output.task_id in dag.tasks:
                outcome = "so it gets None" if output.key == "return_value" else "so it will fail"
                yield from _check_key(task, dag.tasks[output.task_id], output.key, outcome)


def xcom_becomes_text(dag: Snapshot) -> Iterator[Finding]:
    for task in (task for task in dag.tasks.values() if gets_text_unawares(dag, task)):
        for field, text in task.templates():
            pulled = _WHOLE_PULL.fullmatch(text.strip()) if field in ("op_args", "op_kwargs") else None
            source = dag.tasks.get(pulled[1]) if pulled else None
            returned = (
                (node.value for node in ast.walk(parse(source.function.source)) if isinstance(node, ast.Return))
                if source and source.function
                else ()
            )
            if source and any(map(_is_not_text, returned)):
                yield Finding(
                    "xcom_becomes_text",
                    "warning",
                    f"{task.task_id} receives the result of {source.task_id} as text, as templates always render.",
                    f"Pass `{source.task_id}.output` instead, or give the DAG `render_template_as_native_obj=True`.",
                    task.task_id,
                )


def _is_not_text(node: ast.expr | None) -> bool:
    number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
    counted = isinstance(node, ast.Call) and last_name(node) in ("len", "sum", "int", "float", "list", "dict", "sorted")
    return number or counted or isinstance(node, ast.List | ast.Dict | ast.Tuple | ast.ListComp | ast.DictComp)


RULES = (pull_finds_nothing, output_never_pushed, xcom_becomes_text)
