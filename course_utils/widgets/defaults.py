"""Where each task's arguments come from, and what would follow from changing a default."""

import ast
import contextlib
import datetime as dt
import functools
import re
from collections import Counter
from typing import Any

from markupsafe import Markup

from course_utils.code_reading import last_name
from course_utils.diagnosis import defaults as default_rules
from course_utils.errors import CourseError
from course_utils.model import inheritance
from course_utils.model.dag import Defaults, Layer, Snapshot, Task
from course_utils.pages import value_text
from course_utils.widgets.view import View, render

LISTED_TASKS = 100
_DETAILED_TASKS = 4
_COLUMNS = 8
_SELF_EVIDENT = ("task_id", "op_args", "op_kwargs", "multiple_outputs", "doc_md")


class DefaultsView(View):
    def __init__(self, dag: Snapshot) -> None:
        self.dag = dag
        self.findings = [found for rule in default_rules.RULES for found in rule(dag)]
        self.tasks = list(dag.tasks.values())

    @functools.cached_property
    def keys(self) -> list[str]:
        """The arguments worth comparing across tasks: the defaults, then what tasks most often set."""
        offered = dict.fromkeys(key for block in self.dag.defaults for key in block.values)
        written = Counter(name for task in self.tasks for name in task.given if name not in _SELF_EVIDENT)
        shared = [name for name, _ in written.most_common() if all(task.takes(name) for task in self.tasks)]
        taken = [key for key in offered if any(task.takes(key) for task in self.tasks)]
        return list(dict.fromkeys([*taken, *(name for name in shared if name != "python_callable")]))

    def html(self, *, live: bool) -> Markup:
        detailed = self.tasks[: 1 if live else _DETAILED_TASKS]
        return render(
            "defaults",
            view=self,
            live=live,
            columns=self.keys[:_COLUMNS],
            listed=self.tasks[:LISTED_TASKS],
            tables=[self._layers(task, everything=False) for task in detailed],
            inferred=[task.task_id for task in self.tasks if task.inferred],
        )

    def answer(self, form: dict[str, Any]) -> Markup:
        if form["form"] == "layers":
            return self._layers(self.dag.tasks[form["task"]], everything=form["everything"])
        if not (key := form["key"].strip().strip("'\"")) or not form["value"].strip():
            return Markup()
        place = Defaults("group", form["place"], {}) if form["place"] else self.dag.defaults[0]
        outcomes = inheritance.what_if(self.dag, place, key, read_value(form["value"]))
        taken = {name for task in self.tasks for name in (*task.given, *task.fallbacks)}
        return render(
            "what_if",
            key=key,
            outcomes=outcomes[:LISTED_TASKS],
            total=len(outcomes),
            following=sum(outcome.follows for outcome in outcomes),
            suggestion=None if key in taken else inheritance.closest(key, taken),
        )

    def _layers(self, task: Task, *, everything: bool) -> Markup:
        names = [name for name in (*self.keys, *task.given) if task.takes(name)]
        names = [name for name in names if name not in _SELF_EVIDENT or (name != "task_id" and task.get(name))]
        rows = {name: task.arguments[name] for name in (*names, *(task.arguments if everything else ()))}
        used = {layer.place for argument in rows.values() for layer in argument.layers}
        places = [Layer("airflow", None), Layer("dag", None)]
        places += [Layer("group", None, group) for group in reversed(task.groups)]
        optional = [Layer("task_default_args", None), Layer("dag", None, "start_date"), Layer("dag", None, "end_date")]
        places += [Layer("task_default_args", None)] * (optional[0].place in used) + [Layer("task", None)]
        places += [layer for layer in optional[1:] if layer.place in used]
        return render("layers", task=task, rows=rows, places=[layer.place for layer in places])

    def text(self) -> str:
        lines = [f"Arguments in {self.dag.dag_id}"]
        for task in self.tasks[:LISTED_TASKS]:
            lines.append(task.task_id)
            for name in (name for name in self.keys if name in task.given):
                argument = task.given[name]
                lines.append(f"  {name} = {value_text(argument.value, name)}, from {argument.layers[0].place}")
        return "\n".join([*lines, *(found.message for found in self.findings)])


def read_value(text: str) -> Any:
    """What was typed into the what-if box: a literal, a datetime or timedelta, or else the text itself."""
    if re.match(r"\d{4}-\d\d-\d\d", text.strip()):
        with contextlib.suppress(ValueError):
            return dt.datetime.fromisoformat(text.strip())
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if not isinstance(node, ast.Call):
            return ast.literal_eval(node)
    except SyntaxError, ValueError, TypeError:
        return text.strip()
    try:
        build: Any = {"datetime": dt.datetime, "timedelta": dt.timedelta}[last_name(node)]
        return build(
            *map(ast.literal_eval, node.args), **{str(k.arg): ast.literal_eval(k.value) for k in node.keywords}
        )
    except KeyError, ValueError, TypeError, OverflowError:
        raise CourseError("Type a number, text, `datetime(2024, 1, 1)` or `timedelta(minutes=5)`.") from None
