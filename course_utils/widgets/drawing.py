"""Draws DAGs as one SVG, which serves the live widget and the static page alike."""

import unicodedata
from dataclasses import dataclass

from markupsafe import Markup, escape

from course_utils.model.dag import Snapshot, Task
from course_utils.model.run import Run
from course_utils.widgets.layout import BOX_HEIGHT, Arrow, Box, Frame, Layout

MAX_TASKS = 2_000
MAX_EDGES = 5_000
MAX_NESTING = 40
RED = "#e5484d"
STATES: dict[str | None, tuple[str, str]] = {
    "success": ("✓", "#2da44e"),
    "failed": ("✗", RED),
    "upstream_failed": ("⊘", "#e8830c"),
    "skipped": ("↷", "#d264b6"),
    "up_for_retry": ("↻", "#c9a100"),
    "up_for_reschedule": ("…", "#12a5a0"),
    "running": ("▶", "#3b82f6"),
    None: ("○", "#8b949e"),
}
_LONGEST_LABEL = 44


def state_look(state: str | None) -> tuple[str, str]:
    """The words and the colour for a state."""
    sign, colour = STATES.get(state, STATES[None])
    return f"{sign} {state or 'not run'}", colour


def why_too_big(dags: list[Snapshot]) -> str:
    sizes = (
        (sum(len(dag.tasks) for dag in dags), MAX_TASKS, "tasks"),
        (sum(len(dag.edges) for dag in dags), MAX_EDGES, "dependencies"),
        (
            max((len(task.groups) for dag in dags for task in dag.tasks.values()), default=0),
            MAX_NESTING,
            "nested groups",
        ),
    )
    return next(
        (
            f"{size:,} {noun} are too many to draw; the limit is {limit:,}."
            for size, limit, noun in sizes
            if size > limit
        ),
        "",
    )


@dataclass(frozen=True)
class Node:
    key: str
    title: str
    subtitle: str
    colour: str
    dag: Snapshot | None = None
    task: Task | None = None
    """None for an asset."""


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _width(text: str, size: int) -> float:
    text = _short(text)
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return (len(text) + wide) * size * 0.61


class Drawing:
    def __init__(self, dags: list[Snapshot], run: Run | None = None) -> None:
        self.nodes: list[Node] = []
        self._layout = Layout()
        self._run = run
        self._frame_labels: list[str] = []
        self._arrow_looks: list[tuple[str, str]] = []
        self._assets: dict[str, int] = {}
        for dag in dags:
            self._add_dag(dag, framed=len(dags) > 1)
        self._layout.arrange()

    def _add_frame(self, label: str, parent: int | None) -> int:
        self._frame_labels.append(label)
        self._layout.frames.append(Frame(_width(label, 12), parent))
        return len(self._frame_labels) - 1

    def _add_node(self, node: Node, frame: int | None) -> int:
        subtitle = node.subtitle if self._run is None else "⊘ upstream_failed"
        self.nodes.append(node)
        self._layout.boxes.append(Box(max(_width(node.title, 13), _width(subtitle, 11)) + 26, frame))
        return len(self.nodes) - 1

    def _add_arrow(self, tail: int, head: int, label: str = "", kind: str = "") -> None:
        self._arrow_looks.append((label, kind))
        self._layout.arrows.append(Arrow(tail, head, _width(label, 11)))

    def _asset(self, name: str) -> int:
        if name not in self._assets:
            self._assets[name] = self._add_node(Node(f"asset:{name}", name, "◆ asset", "#8b5cf6"), None)
        return self._assets[name]

    def _add_dag(self, dag: Snapshot, *, framed: bool) -> None:
        frames: dict[str | None, int | None] = {None: self._add_frame(f"DAG {dag.dag_id}", None) if framed else None}
        for group in dag.groups.values():
            mark = {"": "", "mapped": " [ ] mapped", "loop": " ↻ loop"}[group.kind]
            frames[group.group_id] = self._add_frame(group.label + mark, frames[group.parent])
        cycle_of = {task_id: members for members in dag.cycles for task_id in members}
        boxes = {}
        for task_id, task in dag.tasks.items():
            marks = [task.operator, "[ ] mapped" * task.mapped, task.role, "⟲ cycle" * (task_id in cycle_of)]
            rule = task.get("trigger_rule") if "trigger_rule" in task.given and not task.role else ""
            subtitle = " · ".join(filter(None, [*marks, str(rule)]))
            colour = RED if task_id in cycle_of else "#3b82f6"
            title = task.label
            if self._run:
                subtitle, colour = state_look((ran := self._run.tasks[task_id]).state)
                if ran.instances.keys() - {-1}:
                    alike = list(ran.instances.values()).count(ran.state)
                    title += f" ×{alike}" if alike == len(ran.instances) else f" ({alike} of {len(ran.instances)})"
                title += f" ↻{ran.retries}" if ran.retries else ""
            node = Node(f"{dag.dag_id}/{task_id}" if framed else task_id, title, subtitle, colour, dag, task)
            boxes[task_id] = self._add_node(node, frames[task.groups[0] if task.groups else None])
        for edge in dag.edges:
            in_cycle = edge.downstream in cycle_of.get(edge.upstream, ())
            self._add_arrow(boxes[edge.upstream], boxes[edge.downstream], edge.label, "cycle" * in_cycle)
        for task_id, task in dag.tasks.items() if self._run is None else ():
            for name in task.outlets:
                self._add_arrow(boxes[task_id], self._asset(name), kind="asset")
            for name in () if task.upstream else dag.triggering_assets:
                self._add_arrow(self._asset(name), boxes[task_id], "starts", "asset")
            for name in set(task.inlets) - set(() if task.upstream else dag.triggering_assets):
                self._add_arrow(self._asset(name), boxes[task_id], "read by", "asset")

    def svg(self, description: str) -> Markup:
        width, height = self._layout.width + 24, self._layout.height + 24
        frames = (
            self._frame(label, frame) for label, frame in zip(self._frame_labels, self._layout.frames, strict=True)
        )
        arrows = (self._arrow(a, *look) for a, look in zip(self._layout.arrows, self._arrow_looks, strict=True))
        boxes = (self._box(node, box) for node, box in zip(self.nodes, self._layout.boxes, strict=True))
        return Markup(
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(description)}" '
            f'viewBox="-12 -12 {width:.0f} {height:.0f}" width="{width:.0f}" height="{height:.0f}" fill="currentColor" '
            f'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" text-anchor="middle">'
            f"<g>{''.join([*frames, *arrows, *boxes])}</g></svg>"
        )

    @staticmethod
    def _frame(label: str, frame: Frame) -> str:
        if not frame.bounds:  # a group without tasks
            return ""
        x, y, width, height = frame.bounds
        return (
            f'<g class="cu-group"><rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" rx="8" '
            'fill="#8b949e" fill-opacity=".09" stroke="#8b949e"/>'
            f'<text x="{x + 9:.0f}" y="{y + 17:.0f}" font-size="12" text-anchor="start">'
            f"{escape(_short(label))}</text></g>"
        )

    def _arrow(self, arrow: Arrow, label: str, kind: str) -> str:
        colour, weight = (RED, 2.5) if kind == "cycle" else ("#8b949e", 1.5)
        dashes = {"": "", "cycle": ' stroke-dasharray="7 3"', "asset": ' stroke-dasharray="2 3"'}[kind]
        x, y = arrow.label_at
        text = f'<text x="{x:.0f}" y="{y + 4:.0f}" font-size="11">{escape(_short(label))}</text>' if label else ""
        return (
            f'<g class="cu-edge" data-from="{escape(self.nodes[arrow.tail].key)}" '
            f'data-to="{escape(self.nodes[arrow.head].key)}">'
            f'<path d="{arrow.path}" fill="none" stroke="{colour}" stroke-width="{weight}"{dashes}/>'
            f'<polygon points="{arrow.tip}" fill="{colour}"/>{text}</g>'
        )

    @staticmethod
    def _box(node: Node, box: Box) -> str:
        def rectangle(shift: int, paint: str) -> str:
            return (
                f'<rect x="{shift - box.width / 2:.0f}" y="{-shift - BOX_HEIGHT // 2}" width="{box.width:.0f}" '
                f'height="{BOX_HEIGHT}" rx="{6 if node.task else 22}" stroke="{node.colour}" {paint}/>'
            )

        behind = rectangle(4, 'fill="none" stroke-opacity=".5"') if node.task and node.task.mapped else ""
        front = rectangle(0, f'class="cu-box" fill="{node.colour}" fill-opacity=".14" stroke-width="1.5"')
        return (
            f'<g class="cu-node" data-key="{escape(node.key)}" '
            f'transform="translate({box.centre[0]:.0f} {box.centre[1]:.0f})">'
            f'{behind}{front}<text y="-3" font-size="13" font-weight="bold">{escape(_short(node.title))}</text>'
            f'<text class="cu-subtitle" y="14" font-size="11">{escape(_short(node.subtitle))}</text></g>'
        )
