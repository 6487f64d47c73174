"""Places boxes and arrows with Graphviz. It is given sizes and never text, so it needs no fonts."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import pygraphviz

type Point = tuple[float, float]

BOX_HEIGHT = 46
# Graphviz's finer passes grow faster than the graph; past this many boxes and arrows they are cut short.
_HURRY_FROM = 400


@dataclass
class Frame:
    """A rectangle around boxes and other frames."""

    label_width: float
    parent: int | None
    bounds: tuple[float, float, float, float] | None = None


@dataclass
class Box:
    width: float
    frame: int | None
    centre: Point = (0, 0)


@dataclass
class Arrow:
    tail: int
    head: int
    label_width: float
    path: str = ""
    tip: str = ""
    label_at: Point = (0, 0)


@dataclass
class Layout:
    frames: list[Frame] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    width: float = 0
    height: float = 0

    def arrange(self) -> None:
        drawn = json.loads(pygraphviz.AGraph(string=self._dot()).draw(format="json0", prog="dot"))
        _, _, self.width, self.height = map(float, drawn["bb"].split(","))
        for item in drawn.get("objects", ()):
            number = int(item["name"].rpartition("_")[2])
            if "pos" in item:
                self.boxes[number].centre = self._point(item["pos"])
            elif "bb" in item:
                left, bottom, right, top = map(float, item["bb"].split(","))
                self.frames[number].bounds = (left, self.height - top, right - left, top - bottom)
        for edge in drawn.get("edges", ()):
            arrow = self.arrows[int(edge["id"])]
            end, *curve = (self._point(part.removeprefix("e,")) for part in edge.get("pos", "0,0 0,0").split())
            arrow.path = "M{:.0f},{:.0f}C".format(*curve[0]) + " ".join(f"{x:.0f},{y:.0f}" for x, y in curve[1:])
            arrow.tip = _triangle(curve[-1], end)
            arrow.label_at = self._point(edge.get("lp", "0,0"))

    def _point(self, text: str) -> Point:
        x, y = text.split(",")
        return float(x), self.height - float(y)

    def _dot(self) -> str:
        inside: dict[int | None, list[str]] = defaultdict(list)
        boxes = [f"box_{number}[width={self.boxes[number].width / 72:.2f}]" for number in self._order()]
        for number, box in enumerate(self.boxes):
            inside[box.frame].append(f"box_{number}")
        for number, frame in reversed(list(enumerate(self.frames))):  # a frame comes after its parent
            body = ";".join([f"label={_blank(frame.label_width)}", *inside[number]])
            inside[frame.parent].append(f"subgraph cluster_{number}{{{body}}}")
        arrows = [
            f"box_{a.tail}->box_{a.head}[id={number}{f',label={_blank(a.label_width)}' if a.label_width else ''}]"
            for number, a in enumerate(self.arrows)
        ]
        hurry = ["nslimit=2;nslimit1=2;mclimit=0.2;splines=line"] if len(self.boxes) + len(arrows) > _HURRY_FROM else []
        shape = f'node[shape=box,fixedsize=true,label="",height={BOX_HEIGHT / 72:.2f}]'
        lines = ["rankdir=LR;nodesep=0.25;ranksep=0.55", *hurry, shape, *boxes, *inside[None], *arrows]
        return f"digraph{{{';'.join(lines)}}}"

    def _order(self) -> Iterator[int]:
        """Graphviz stacks islands, and the boxes in a frame, from the bottom up as it first hears of them."""
        for island in reversed(self._islands()):
            for frame, neighbours in itertools.groupby(island, key=lambda number: self.boxes[number].frame):
                yield from sorted(neighbours, reverse=frame is not None)

    def _islands(self) -> list[list[int]]:
        """The sets of boxes that arrows join, in the order in which they were added."""
        island_of = [[number] for number in range(len(self.boxes))]
        for arrow in self.arrows:
            small, large = sorted((island_of[arrow.tail], island_of[arrow.head]), key=len)
            if small is not large:
                large += small
                for number in small:
                    island_of[number] = large
        return [sorted(island) for island in {id(island): island for island in island_of}.values()]


def _blank(width: float) -> str:
    return f'<<TABLE FIXEDSIZE="TRUE" WIDTH="{width + 10:.0f}" HEIGHT="16"><TR><TD></TD></TR></TABLE>>'


def _triangle(base: Point, tip: Point) -> str:
    (x, y), (tip_x, tip_y) = base, tip
    scale = 4 / (math.dist(base, tip) or 1)
    across, down = (tip_y - y) * scale, (x - tip_x) * scale
    return f"{tip_x:.1f},{tip_y:.1f} {x + across:.1f},{y + down:.1f} {x - across:.1f},{y - down:.1f}"
