"""How a run went, and its progress while it goes."""

import functools
import time
from collections import defaultdict
from typing import Any, Self

from markupsafe import Markup

from course_utils.diagnosis import examine
from course_utils.model.run import Run, Step, overall_state
from course_utils.pages import count
from course_utils.widgets import view
from course_utils.widgets.drawing import STATES, Drawing, state_look, why_too_big
from course_utils.widgets.view import View, render

LISTED_TASKS = 60


class RunView(View):
    def __init__(self, run: Run) -> None:
        self.run = run
        self.findings = examine(run.dag)
        self.too_big = why_too_big([run.dag])

    @functools.cached_property
    def drawing(self) -> Drawing | None:
        return Drawing([self.run.dag], self.run) if self.run.dag.tasks and not self.too_big else None

    @functools.cached_property
    def svg(self) -> Markup:
        return self.drawing.svg(summary(self.run)) if self.drawing else Markup()

    def html(self, *, live: bool) -> Markup:
        tasks = self.run.tasks.values()
        notable = [
            *(task for task in tasks if task.state == "failed"),
            *(task for task in tasks if task.retries),
            *(task for task in tasks if task.printed),
        ]
        return render(
            "run",
            view=self,
            run=self.run,
            live=live,
            look=state_look,
            listed=list(tasks)[:LISTED_TASKS],
            first=notable[0].task_id if notable else "",
            story=self._story() if live else None,
        )

    def _story(self) -> dict[str, Any]:
        """Each step as the graph shows it: one state for a task, however many instances it has."""
        instances: dict[str, dict[int, str | None]] = defaultdict(dict)
        steps = []
        for step in self.run.steps:
            instances[step.task_id][step.map_index] = step.state
            name = step.task_id if step.map_index < 0 else f"{step.task_id}[{step.map_index}]"
            state = overall_state(list(instances[step.task_id].values()))
            steps.append([step.task_id, state, f"{name}: {step.state}"])
        states = {*STATES, *(step.state for step in self.run.steps)}
        return {"steps": steps, "looks": {state or "": state_look(state) for state in states}}

    def text(self) -> str:
        lines = [summary(self.run), self.run.problem]
        for task in list(self.run.tasks.values())[:LISTED_TASKS]:
            lines.append(f"  {task.task_id}: {task.state or 'not run'}. {task.error or task.reason}".rstrip())
            lines += [f"    {line}" for line in task.printed.splitlines()[:20]]
        return "\n".join(filter(None, [*lines, *self.run.notes]))


def summary(run: Run) -> str:
    ran = sum(bool(task.tries) for task in run.tasks.values())
    return f"Run of {run.dag.dag_id}: {run.state}, {count(ran, 'task')} ran in {run.seconds:.1f} s"


class Progress:
    """One line in the notebook that follows a run."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._shown_at = 0.0
        self._finished = 0

    def __enter__(self) -> Self:
        if view.live_widgets and hasattr(view.shell(), "kernel"):
            from IPython.display import display

            self._handle = display(self._line("Starting Airflow's task runner …"), raw=True, display_id=True)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self._update("Stopped." if kind is KeyboardInterrupt else "The run did not start.")

    def step(self, step: Step) -> None:
        self._finished += step.state in ("success", "failed", "skipped", "upstream_failed")
        if step.state == "running" or time.monotonic() - self._shown_at > 0.2:
            self._update(f"{self._finished} finished · {step.task_id}: {step.state} …")

    def finish(self, run: Run) -> None:
        self._update(f"{summary(run)}. {run.why_failed}")

    def _update(self, text: str) -> None:
        self._shown_at = time.monotonic()
        if self._handle:
            self._handle.update(self._line(text), raw=True)

    @staticmethod
    def _line(text: str) -> dict[str, str]:
        return {"text/plain": text, "text/html": Markup('<p class="cu-progress" role="status">{}</p>').format(text)}
