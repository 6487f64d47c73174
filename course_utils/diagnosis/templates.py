"""Mistakes with Jinja templates and params."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes

from course_utils.model.dag import Snapshot, Task, leaves
from course_utils.model.explanations import REMOVED_VARIABLES
from course_utils.model.finding import Finding
from course_utils.model.inheritance import closest

JINJA = re.compile(r"\{\{.{1,500}?\}\}|\{%.{1,500}?%\}", re.DOTALL)
_LOST_BRACES = re.compile(r"(?<![{$])\{ *(ds|ds_nodash|ts|logical_date|run_id|params\.\w+|var\.value\.\w+) *\}(?!\})")
_WHOLE_PARAM = re.compile(r"\{\{\s*params(?:\.(\w+)|\[['\"](\w+)['\"]\])\s*\}\}")
_NOT_FOR_RENDERING = ("doc", "map_index_template", "task_display_name", "templates_exts")
_ENVIRONMENT = jinja2.Environment(extensions=["jinja2.ext.do"])


@functools.lru_cache(maxsize=512)
def tree_of(text: str) -> nodes.Template | str:
    """The parsed template, or what is wrong with it."""
    try:
        return _ENVIRONMENT.parse(text)
    except jinja2.TemplateSyntaxError as error:
        return str(error.message)


def parsed_templates(task: Task) -> Iterator[tuple[str, nodes.Template | str]]:
    return ((field, tree_of(text)) for field, text in task.templates() if "{" in text)


def taken_for_a_file(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for name in sorted(set(task.template_file_names()) - dag.template_files):
            yield Finding(
                "taken_for_template_file",
                "error",
                f"{task.task_id} will fail with TemplateNotFound: {name[-60:]!r} ends in .{name.rpartition('.')[2]}, "
                "so Airflow looks for a template file of that name beside the DAG.",
                "If it is a command, add a space at its end. If it is a template, put the file beside the DAG.",
                task.task_id,
            )


def broken_template(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for field, tree in parsed_templates(task):
            fails = f"{task.task_id} will fail while rendering {field}"
            if isinstance(tree, str):
                fix = "Close each `{{` with `}}`. Text that only looks like Jinja goes in `{% raw %}...{% endraw %}`."
                yield Finding("template_syntax", "error", f"{fails}: {tree.rstrip('.')}.", fix, task.task_id)
                continue
            for name in sorted(_free_names(tree) - dag.template_names):
                if name in REMOVED_VARIABLES:
                    problem, fix = f"{fails}: Airflow 3 removed `{name}`.", f"Use `{REMOVED_VARIABLES[name]}`."
                    yield Finding("removed_variable", "error", problem, fix, task.task_id)
                    continue
                near = f"params.{name}" if name in task.params else closest(name, dag.template_names)
                fix = f"Did you mean `{near}`?" if near else "A template cannot see Python variables: use `params`."
                yield Finding("unknown_variable", "error", f"{fails}: `{name}` is not defined.", fix, task.task_id)


def _guarded(tree: nodes.Template) -> set[int]:
    """The nodes that have `| default(...)` or `is defined` after them."""
    found = tree.find_all((nodes.Filter, nodes.Test))
    return {id(node.node) for node in found if node.name in ("default", "d", "defined", "undefined")}


def _free_names(tree: nodes.Template) -> set[str]:
    names = list(tree.find_all(nodes.Name))
    known = {node.name for node in names if node.ctx != "load" or id(node) in _guarded(tree)}
    known |= {macro.name for macro in tree.find_all(nodes.Macro)} | {i.target for i in tree.find_all(nodes.Import)}
    return {node.name for node in names} - known


def unknown_param(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for field, tree in parsed_templates(task):
            if isinstance(tree, str) or "params" in task.mapped_over or tree.find(nodes.Test):
                continue
            node: Any
            for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
                key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
                on_params = isinstance(node.node, nodes.Name) and node.node.name == "params"
                known = not isinstance(key, str) or key in task.params or hasattr(dict, key)
                if on_params and not known and id(node) not in _guarded(tree) and not _read_by_functions(dag, key):
                    near = closest(key, task.params)
                    yield Finding(
                        "unknown_param",
                        "warning",
                        f"{task.task_id} uses params.{key} in {field}, but no such param is declared, so it fails "
                        "unless the run's conf gives one.",
                        f"Did you mean params.{near}?" if near else f'Declare it: `params={{"{key}": ...}}`.',
                        task.task_id,
                    )


def _read_by_functions(dag: Snapshot, key: object) -> bool:
    """A name that the DAG's Python code asks for too is no slip: it is meant to come with the run."""
    asked = re.compile(rf"""params\S*[\[(]['"]{re.escape(str(key))}['"]""")
    return any(task.function and asked.search(task.function.source) for task in dag.tasks.values())


def never_rendered(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for key, value in task.params.items():
            if template := _first_template(value):
                shared = dag.params.get(key) == value
                yield Finding(
                    "jinja_in_params",
                    "warning",
                    f"The param {key!r} of {dag.dag_id if shared else task.task_id} holds {template}, which stays "
                    "as it is: Airflow does not render params.",
                    "Move the Jinja into the template field that uses the param.",
                    None if shared else task.task_id,
                )
        for name, argument in task.given.items():
            rendered = name in task.template_fields or name.startswith(_NOT_FOR_RENDERING) or argument.note
            if not rendered and (template := _first_template(argument.value)):
                yield Finding(
                    "not_a_template_field",
                    "warning",
                    f"{name} of {task.task_id} holds {template}, which stays as it is: {name} is no template field.",
                    f"{task.operator} renders only: {', '.join(task.template_fields) or 'nothing'}.",
                    task.task_id,
                )


def _first_template(value: object) -> str:
    found = (JINJA.search(text) for text in leaves(value) if isinstance(text, str) and "{" in text)
    return next((match[0] for match in found if match), "")


def lost_braces(dag: Snapshot) -> Iterator[Finding]:
    for task in dag.tasks.values():
        for field, text in task.templates():
            if found := _LOST_BRACES.search(text):
                yield Finding(
                    "single_braces",
                    "warning",
                    f"{field} of {task.task_id} holds {found[0]}, which stays as it is: Jinja needs double braces.",
                    f"Write `{{{{ {found[1]} }}}}`, and not in an f-string, which turns two braces into one.",
                    task.task_id,
                )


def gets_text_unawares(dag: Snapshot, task: Task) -> bool:
    """True if the task's templates render to text, and its function converts nothing."""
    native = dag.settings["render_template_as_native_obj"] or task.get("render_template_as_native_obj")
    source = task.function.source if task.function else ""
    return not native and not re.search(r"\b(int|float|loads|literal_eval|Decimal)\(", source)


def param_becomes_text(dag: Snapshot) -> Iterator[Finding]:
    for task in (task for task in dag.tasks.values() if task.params and gets_text_unawares(dag, task)):
        for field, text in task.templates():
            whole = _WHOLE_PARAM.fullmatch(text.strip())
            name = whole and (whole[1] or whole[2])
            value = task.params.get(name or "")
            if field == "config_override" and isinstance(value, dict) and text is task.get(field):
                yield Finding(
                    "config_not_json",
                    "warning",
                    f"config_override of {task.task_id} renders as Python text, not JSON, and the operator passes "
                    "such text to eval(): whoever triggers a run could run code.",
                    f"Write `{{{{ params.{name} | tojson }}}}`.",
                    task.task_id,
                )
            elif field in ("op_args", "op_kwargs") and isinstance(value, int | float | list | dict):
                yield Finding(
                    "param_becomes_text",
                    "warning",
                    f"{task.task_id} receives the param {name!r} as the text {str(value)[:40]!r}, not as "
                    f"{type(value).__name__}: a template always renders to text.",
                    "Read `params` inside the function, or give the DAG `render_template_as_native_obj=True`.",
                    task.task_id,
                )


RULES = (taken_for_a_file, broken_template, unknown_param, never_rendered, lost_braces, param_becomes_text)
