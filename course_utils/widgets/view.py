"""What all views share: a live widget, and a static form that outlasts the kernel."""

import functools
import re
import sys
from importlib import resources
from typing import Any

from markupsafe import Markup

from course_utils import pages
from course_utils.errors import CourseError

live_widgets = True
"""The grader turns this off: nobody is there to click."""


def render(name: str, /, **values: Any) -> Markup:
    return Markup(pages.template("course_utils.widgets", f"{name}.html").render(values))


@functools.cache
def asset(name: str) -> str:
    return resources.files("course_utils.widgets").joinpath("assets", name).read_text(encoding="utf-8")


@functools.cache
def styles() -> Markup:
    return Markup(" ".join(re.sub(r"/\*.*?\*/", "", asset("views.css"), flags=re.DOTALL).split()))


def shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def publish(text: str, html: str, metadata: dict[str, Any] | None = None) -> None:
    """Show a message in its rich form in a notebook, and in its plain form anywhere else."""
    if running := shell():
        running.display_pub.publish({"text/plain": text, "text/html": html}, metadata or {})
    else:
        print(text)


class View:
    def html(self, *, live: bool) -> Markup:
        raise NotImplementedError

    def text(self) -> str:
        raise NotImplementedError

    def answer(self, form: dict[str, Any]) -> Markup:
        """The part of the view that depends on what was typed into one of its forms."""
        raise NotImplementedError

    _shown_in: int | None = None

    def show(self) -> View:
        if running := shell():
            self._display()
            self._shown_in = running.execution_count
        return self

    def _ipython_display_(self) -> None:
        if self._shown_in != shell().execution_count:
            self._display()

    def _display(self) -> None:
        # JupyterLab shows only an error for a widget whose kernel is gone, so the static form is an output
        # of its own. The style sheet hides it while the widget is alive.
        publish(self.text(), self._repr_html_())
        if live_widgets and hasattr(shell(), "kernel"):
            data, metadata = self.widget._repr_mimebundle_()
            shell().display_pub.publish(data | {"text/plain": "", "text/html": ""}, metadata)

    def _repr_html_(self) -> str:
        sheet = f"<style>{styles()}</style>" if live_widgets else ""
        return f'{sheet}<div class="cu cu-static tex2jax_ignore mathjax_ignore">{self.html(live=False)}</div>'

    @functools.cached_property
    def widget(self) -> Any:
        """The live form, as an ipywidgets widget."""
        from course_utils.widgets.live import LiveView

        return LiveView(self.html(live=True), self._answer_or_explain)

    def _answer_or_explain(self, form: dict[str, Any]) -> Markup:
        try:
            return self.answer(form)
        except CourseError as error:
            return Markup('<p class="cu-callout cu-error" role="alert">✗ {}</p>').format(pages.prose(str(error)))

    def __repr__(self) -> str:
        return self.text()
