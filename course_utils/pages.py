"""Jinja templates, and how values are written in them."""

import datetime as dt
import functools
import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

_SECRET = re.compile(r"(token|password|secret|api_key)$", re.IGNORECASE)


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"value": value_text, "prose": prose, "points": points_text, "duration": duration_text}
    environment.globals["count"] = count
    return environment


def template(package: str, name: str) -> jinja2.Template:
    return _environment(package).get_template(name)


def precompile(package: str) -> None:
    for name in _environment(package).list_templates():
        template(package, name)


def value_text(value: Any, name: str = "", limit: int = 200) -> str:
    """A value for a person to read. A secret stays out of saved notebooks."""
    value = _masked(value, name)
    match value:
        case dt.datetime():
            text = f"{value:%Y-%m-%d %H:%M}{f':{value:%S}' if value.second else ''} {value.tzname() or ''}".strip()
        case dt.timedelta():
            text = duration_text(value)
        case _:
            text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _masked(value: Any, name: object) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, key) for key, item in value.items()}
    return "(hidden)" if value and isinstance(value, str) and _SECRET.search(str(name)) else value


def duration_text(duration: dt.timedelta) -> str:
    seconds = abs(duration.total_seconds())
    parts = []
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        whole, seconds = divmod(seconds, size)
        parts += [count(int(whole), unit)] if whole else []
    if seconds or not parts:
        parts.append(f"{seconds:g} second{'' if seconds == 1 else 's'}")
    return ("minus " if duration < dt.timedelta() else "") + " ".join(parts)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {'tries' if noun == 'try' else noun + 's'}"


def points_text(points: float) -> str:
    return f"{round(points, 2):g}"


def prose(text: str) -> Markup:
    """Plain text in which `backticks` mark code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))
