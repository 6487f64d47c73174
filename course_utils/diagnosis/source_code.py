"""Mistakes that leave no trace in the built DAG, and show only in the code that built it."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from course_utils.code_reading import first_name, last_name, parse, walk_own_scope
from course_utils.diagnosis.defaults import moving_date_finding
from course_utils.model.dag import Snapshot
from course_utils.model.finding import Finding

_CLOCK = {"now", "utcnow", "today", "yesterday", "tomorrow", "days_ago"}
type _Function = ast.FunctionDef | ast.AsyncFunctionDef


def _decorated_with(node: ast.AST, *names: str) -> bool:
    return any(first_name(mark) in names or last_name(mark) in names for mark in getattr(node, "decorator_list", ()))


def _is_arrow(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.RShift | ast.LShift)


@dataclass(frozen=True)
class _Code:
    nodes: list[ast.AST]
    tasks: dict[str, _Function]
    """The @task functions."""
    task_ids: dict[str, str]
    """The task id that a variable holds, where the code spells it out."""


@functools.lru_cache(maxsize=32)
def _read(text: str) -> _Code:
    nodes = list(ast.walk(parse(text)))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    task_ids = {}
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(keywords=keywords) as call):
                written = (k.value.value for k in keywords if k.arg == "task_id" and isinstance(k.value, ast.Constant))
                task_ids[name] = str(next(written, first_name(call)))
    return _Code(nodes, {node.name: node for node in functions if _decorated_with(node, "task")}, task_ids)


def _codes(dag: Snapshot) -> Iterator[_Code]:
    return (_read(source.text) for source in dag.sources)


def _tasks_named(dag: Snapshot, code: _Code, node: ast.AST) -> list[str]:
    """The DAG's tasks that an expression may stand for. A file can build other DAGs too."""
    names = {first_name(node), code.task_ids.get(first_name(node))}
    names |= {str(k.value.value) for k in getattr(node, "keywords", ()) if isinstance(k.value, ast.Constant)}
    return [task_id for task_id in dag.tasks if task_id.rpartition(".")[2] in names]


def chain_inside_list(dag: Snapshot) -> Iterator[Finding]:
    for code in _codes(dag):
        for node in code.nodes:
            match node:
                case ast.BinOp(op=ast.RShift(), right=ast.List(elts=items) | ast.Tuple(elts=items)):
                    pass
                case ast.Call(func=ast.Name(id="chain"), args=[_, *later]):
                    items = [item for part in later if isinstance(part, ast.List) for item in part.elts]
                case _:
                    continue
            for item in filter(_is_arrow, items):
                head = item
                while isinstance(head, ast.BinOp):
                    head = head.left
                named = _tasks_named(dag, code, head)
                if any(not dag.tasks[task_id].upstream for task_id in named) or (not named and _has_two_roots(dag)):
                    name = named[0] if named else ast.unparse(head)
                    yield Finding(
                        "chain_inside_list",
                        "warning",
                        f"{name} has no upstream task, so it starts at once: inside a list, "
                        f"`{ast.unparse(item)[:60]}` stands for its last task only.",
                        f"Put only {name} in the list, and write the rest of the chain on a line of its own.",
                        named[0] if named else None,
                    )


def _has_two_roots(dag: Snapshot) -> bool:
    return sum(not task.upstream for task in dag.tasks.values()) > 1


def arrow_without_brackets(dag: Snapshot) -> Iterator[Finding]:
    for code in _codes(dag):
        for node in code.nodes:
            match node:
                case ast.Expr(value=ast.Tuple(elts=parts) | ast.BoolOp(values=parts)) if any(map(_is_arrow, parts)):
                    for loose in (part for part in parts if not _is_arrow(part)):
                        sides = (side for part in filter(_is_arrow, parts) for side in ast.walk(part))
                        wired = {task_id for side in sides for task_id in _tasks_named(dag, code, side)}
                        for task_id in _tasks_named(dag, code, loose):
                            if wired & (dag.tasks[task_id].upstream | dag.tasks[task_id].downstream):
                                continue  # another line has made up for it
                            problem = f"`{ast.unparse(node)[:80]}` does not connect {task_id}."
                            fix = "Put several tasks in square brackets, as in `a >> [b, c]`."
                            yield Finding("arrow_without_brackets", "warning", problem, fix, task_id)


def start_date_from_clock(dag: Snapshot) -> Iterator[Finding]:
    """Catches `today()` and rounded clocks, whose values look like fixed dates."""
    for code in _codes(dag):
        if sum(isinstance(node, ast.Call) and last_name(node) in ("DAG", "dag") for node in code.nodes) > 1:
            continue
        values = [node.value for node in code.nodes if isinstance(node, ast.keyword) and node.arg == "start_date"]
        for node in code.nodes:
            if isinstance(node, ast.Dict):
                values += [
                    v for k, v in zip(node.keys, node.values, strict=True) if getattr(k, "value", 0) == "start_date"
                ]
        names = {value.id for value in values if isinstance(value, ast.Name)}
        values += [
            node.value for node in code.nodes if isinstance(node, ast.Assign) and last_name(node.targets[0]) in names
        ]
        if any(
            isinstance(part, ast.Call) and last_name(part) in _CLOCK for value in values for part in ast.walk(value)
        ):
            yield moving_date_finding(dag.dag_id)


def result_used_too_early(dag: Snapshot) -> Iterator[Finding]:
    for code in _codes(dag):
        if not code.tasks:
            continue
        inside_tasks = {id(node) for function in code.tasks.values() for node in ast.walk(function)}
        results = {name for name, made_by in code.task_ids.items() if made_by in code.tasks}
        for node in code.nodes:
            if isinstance(node, ast.If | ast.IfExp | ast.While) and id(node) not in inside_tasks:
                tested = (
                    node.test.left if isinstance(node.test, ast.Compare) else getattr(node.test, "operand", node.test)
                )
                is_identity = isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.Is | ast.IsNot)
                promised = results if isinstance(tested, ast.Name | ast.Subscript) else code.tasks
                if first_name(tested) in promised and not is_identity:
                    for task_id in _tasks_named(dag, code, tested)[:1]:
                        yield Finding(
                            "result_used_too_early",
                            "warning",
                            f"`if {ast.unparse(node.test)[:60]}` is decided while the DAG is built, before {task_id} "
                            "has run, so it goes the same way in every run.",
                            "Decide inside a task, with `@task.branch` or `@task.short_circuit`.",
                            task_id,
                        )


def task_called_inside_task(dag: Snapshot) -> Iterator[Finding]:
    for code in _codes(dag):
        for name, function in code.tasks.items():
            own = {argument.arg for argument in function.args.args}
            for node in walk_own_scope(function):
                match node:
                    case ast.Call(func=ast.Name(id=called)) if called in code.tasks and called not in own:
                        for task_id in _tasks_named(dag, code, ast.Name(name))[:1]:
                            yield Finding(
                                "task_called_inside_task",
                                "warning",
                                f"{task_id} calls the task {called}() while it runs, which does not run its code.",
                                f"Call both in the DAG and pass the result along, or remove @task from {called}.",
                                task_id,
                            )


def task_never_called(dag: Snapshot) -> Iterator[Finding]:
    """Only for functions defined inside the DAG: one outside may be called from another cell or file."""
    for code in _codes(dag):
        for node in code.nodes:
            is_dag = isinstance(node, ast.With) and any(last_name(item.context_expr) == "DAG" for item in node.items)
            if (is_dag or _decorated_with(node, "dag")) and _builds(dag, node):
                inner = (part for part in ast.walk(node) if _decorated_with(part, "task", "task_group"))
                for name in _uncalled(inner, code.nodes):
                    problem = f"{name} is defined but never called, so it is not part of {dag.dag_id} and never runs."
                    yield Finding("task_never_called", "warning", problem, f"Add `{name}()` inside the DAG.")


def _builds(dag: Snapshot, node: ast.AST) -> bool:
    heads = [*getattr(node, "items", ()), *getattr(node, "decorator_list", ())]
    words = {part.value for head in heads for part in ast.walk(head) if isinstance(part, ast.Constant)}
    return dag.dag_id in words or getattr(node, "name", "") == dag.dag_id


def _uncalled(functions: Iterator[ast.AST], nodes: list[ast.AST]) -> list[str]:
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return [name for function in functions if (name := getattr(function, "name", "")) not in used]


def examine_text(text: str) -> Iterator[Finding]:
    """Findings about a whole file or notebook, whether or not it built a DAG."""
    nodes = _read(text).nodes
    for name in _uncalled((node for node in nodes if _decorated_with(node, "dag")), nodes):
        yield uncalled_dag_finding(name)
    for node in walk_own_scope(parse(text)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Variable.get", "BaseHook.get_connection"):
            yield Finding(
                "lookup_while_parsing",
                "warning",
                f"`{ast.unparse(node)[:60]}` (line {node.lineno}) runs each time Airflow reads the file, not when a "
                "task runs.",
                "Move it into the task's function, or use a template such as `{{ var.value.name }}`.",
            )


def uncalled_dag_finding(name: str) -> Finding:
    problem = f"The @dag function {name} is never called, so Airflow finds no DAG."
    return Finding("dag_never_called", "error", problem, f"Add `{name}()` after the function.")


RULES = (
    chain_inside_list,
    arrow_without_brackets,
    start_date_from_clock,
    result_used_too_early,
    task_called_inside_task,
    task_never_called,
)
