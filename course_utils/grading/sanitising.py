"""Makes what a student wrote or printed safe to open in an instructor's browser."""

import html
import re
from typing import Any

import mistune
import nh3

from course_utils.grading.limits import OUTPUT_CHARACTERS, RICH_OUTPUT_BYTES
from course_utils.notebook_file import Cell, as_dict, joined

_SHAPES = {"svg", "g", "rect", "path", "polygon", "text"}
_DRAWING = {
    *("viewBox", "width", "height", "x", "y", "rx", "d", "points", "transform", "fill", "fill-opacity", "stroke"),
    *("stroke-width", "stroke-opacity", "stroke-dasharray", "font-family", "font-size", "font-weight", "text-anchor"),
    *("role", "aria-label"),
}
_PICTURES = ("image/png", "image/jpeg", "image/gif")
_EMBEDDED = re.compile(r"data:image/(png|jpeg|gif);base64,")


def _keep_attribute(_tag: str, name: str, value: str) -> str | None:
    if name == "class":
        return " ".join(word for word in value.split() if word.startswith("cu") or word.endswith("jax_ignore"))
    fetches = "url" in value.lower() or "\\" in value if name in ("fill", "stroke") else name == "src"
    return None if (fetches or value.lstrip().lower().startswith("data:")) and not _EMBEDDED.match(value) else value


_cleaner = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS | _SHAPES | {"fieldset", "legend"},
    attributes={"*": {"class", "style"}, "details": {"open"}}
    | dict(nh3.ALLOWED_ATTRIBUTES)
    | dict.fromkeys(_SHAPES, _DRAWING),
    attribute_filter=_keep_attribute,
    url_relative="deny",  # it would lead to a page that the student handed in
    url_schemes={"http", "https", "mailto", "data"},
    filter_style_properties={
        "background-color",
        "border-left",
        "border-radius",
        "padding",
        "line-height",
        "white-space",
    },
)
_markdown = mistune.create_markdown(escape=False, plugins=["table", "strikethrough"])


def clean_html(text: str) -> str:
    # The parser's cost grows with the square of the nesting, and no honest output nests this much.
    if len(re.findall(r"<[a-zA-Z]", text)) - text.count("</") - text.count("/>") > 5_000:
        return "<p>[HTML that is nested too deeply to show]</p>"
    return _cleaner.clean(text)


def markdown_html(text: str) -> str:
    return clean_html(str(_markdown(text[:RICH_OUTPUT_BYTES])))


def clean_prose(cell: Cell) -> str:
    """The source of a student's markdown or raw cell. Anything with tags or links becomes inert HTML."""
    source: str = cell["source"]
    if not re.search(r"<\S|\]\(|\]:", source):
        return source
    for name, bundle in as_dict(cell.get("attachments")).items():
        for kind in (kind for kind in _PICTURES if kind in as_dict(bundle)):
            source = source.replace(f"attachment:{name}", f"data:{kind};base64,{_base64(bundle[kind])}", 1)
    rendered = markdown_html(source) if cell["cell_type"] == "markdown" else f"<pre>{html.escape(source)}</pre>"
    # On one line it stays a single block of HTML, which is not read as markdown again.
    return f"<div>{rendered.replace('\n', '&#10;').replace('\r', '')}</div>"


def _base64(value: object) -> str:
    return re.sub(r"[^A-Za-z0-9+/=]", "", joined(value))


def clean_outputs(outputs: object) -> list[dict[str, Any]]:
    """Valid, bounded outputs, rebuilt from whatever a kernel sent."""
    cleaned: list[dict[str, Any]] = []
    room = RICH_OUTPUT_BYTES + 2 * OUTPUT_CHARACTERS
    for output in map(as_dict, outputs[:1_100] if isinstance(outputs, list) else ()):
        kind = output.get("output_type")
        if kind == "error":
            lines = output.get("traceback")
            trace = [joined(line)[:5_000] for line in lines[-40:]] if isinstance(lines, list) else []
            cleaned.append(error_output(joined(output.get("ename"))[:100], joined(output.get("evalue"))[:2_000], trace))
        elif kind == "stream":
            text = joined(output.get("text"))[: max(min(room, OUTPUT_CHARACTERS + 100), 100)]
            room -= len(text)
            cleaned.append(
                {"output_type": kind, "name": "stderr" if output.get("name") == "stderr" else "stdout", "text": text}
            )
        elif kind in ("display_data", "execute_result"):
            data = _clean_bundle(as_dict(output.get("data")), room)
            room -= sum(map(len, data.values()))
            count = {"execution_count": None} if kind == "execute_result" else {}
            cleaned.append({"output_type": kind, "data": data, "metadata": {}, **count})
    return cleaned


def _clean_bundle(data: dict[str, Any], room: int) -> dict[str, str]:
    cleaned = {"text/plain": joined(data.get("text/plain"))[: max(min(room, OUTPUT_CHARACTERS), 100)] or " "}
    for kind, clean in (("text/markdown", markdown_html), ("image/svg+xml", clean_html), ("text/html", clean_html)):
        if 0 < len(text := joined(data.get(kind))) <= room:
            cleaned["text/html"] = clean(text)
    return cleaned | {kind: _base64(data[kind]) for kind in _PICTURES[:2] if 0 < len(joined(data.get(kind))) <= room}


def error_output(name: str, message: str, trace: list[str] | None = None) -> dict[str, Any]:
    return {"output_type": "error", "ename": name, "evalue": message, "traceback": trace or [f"{name}: {message}"]}
