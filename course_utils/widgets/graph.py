"""The dependency graph."""

import functools
from collections import Counter

from markupsafe import Markup

from course_utils.diagnosis import examine
from course_utils.model.dag import Snapshot
from course_utils.model.finding import Findings
from course_utils.pages import count
from course_utils.widgets.drawing import Drawing, why_too_big
from course_utils.widgets.view import View, render

_LISTED_TASKS = 60


class GraphView(View):
    def __init__(self, dags: list[Snapshot]) -> None:
        self.dags = dags
        self.findings = Findings(found for dag in dags for found in examine(dag))
        self.too_big = why_too_big(dags)

    @functools.cached_property
    def drawing(self) -> Drawing | None:
        return None if self.too_big or not any(dag.tasks for dag in self.dags) else Drawing(self.dags)

    @functools.cached_property
    def svg(self) -> Markup:
        return self.drawing.svg(self.text()[:1_000]) if self.drawing else Markup()

    def html(self, *, live: bool) -> Markup:
        operators = Counter(task.operator for dag in self.dags for task in dag.tasks.values())
        return render("graph", view=self, live=live, operators=operators.most_common(10))

    def text(self) -> str:
        lines = []
        for dag in self.dags:
            lines.append(f"DAG {dag.dag_id}: {count(len(dag.tasks), 'task')}, schedule {dag.schedule!r}")
            for task in list(dag.tasks.values())[:_LISTED_TASKS]:
                after = f" >> {', '.join(sorted(task.downstream)[:_LISTED_TASKS])}" if task.downstream else ""
                lines.append(f"  {task.task_id} ({task.operator}){after}")
            lines += ["  ..."] if len(dag.tasks) > _LISTED_TASKS else []
        return "\n".join([*lines, str(self.findings)] if self.findings else lines)
