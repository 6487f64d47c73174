"""The one widget class. Python writes the HTML; the script only makes it respond."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from course_utils.widgets.view import asset, styles


class LiveView(anywidget.AnyWidget):
    _esm = "\n".join(asset(name) for name in ("graph.js", "run.js", "quiz.js", "view.js"))
    _css = str(styles())
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, html: str, answer: Callable[[dict[str, Any]], str]) -> None:
        super().__init__(html=str(html))
        self.on_msg(lambda _, form, __: self.send({"form": form["form"], "html": str(answer(form))}))
