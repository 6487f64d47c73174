"""Turns any Python value into plain data."""

import contextlib
import datetime as dt
import enum
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import DAG, Param, XComArg, timezone
from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.definitions.xcom_arg import PlainXComArg

from course_utils.errors import CourseError
from course_utils.model.dag import Function, Output, TaskHandle
from course_utils.model.plain import Opaque, is_record, zone_name

MAX_DEPTH = 30
MAX_ITEMS = 200_000
_SCALARS = frozenset({str, int, float, bool, type(None)})


def to_plain(value: Any) -> Any:
    """A copy made of built-in values. What has no such form, or lies past the limits, becomes Opaque."""
    if type(value) in _SCALARS:
        return value
    return _convert(value, MAX_DEPTH, iter(range(1, MAX_ITEMS)))


def plain_moment(moment: dt.datetime) -> dt.datetime:
    bare = dt.datetime(*moment.timetuple()[:6], moment.microsecond, fold=moment.fold)
    if (offset := moment.utcoffset()) is None:
        return bare
    name = zone_name(moment)
    return bare.replace(tzinfo=ZoneInfo(name) if name and name != "UTC" else dt.timezone(offset))


def read_date(value: dt.date | str) -> dt.datetime:
    try:
        return value if isinstance(value, dt.datetime) else dt.datetime.fromisoformat(str(value))
    except ValueError:
        raise CourseError(f"{value!r} is not a date. Write it year first, as in '2024-03-01'.") from None


def moment_of(value: dt.date | str | None) -> dt.datetime | None:
    """A date as Airflow reads it: without a zone, it is UTC."""
    if value is None:
        return None
    return dt.datetime.now(dt.UTC) if value == "now" else plain_moment(timezone.coerce_datetime(read_date(value)))


def _convert(value: Any, depth: int, budget: Iterator[int]) -> Any:
    if not depth or not next(budget, 0):
        return Opaque(type(value).__name__, "…")
    if type(value) in _SCALARS or is_record(value):
        return value

    def inner(part: Any) -> Any:
        return _convert(part, depth - 1, budget)

    match value:
        case enum.Enum():
            return inner(value.value)
        case str():
            return str.__str__(value)[:]
        case int():
            return int.__int__(value)
        case float():
            return float.__float__(value)
        case bytes():
            return bytes(value)
        case dt.datetime():
            return plain_moment(value)
        case dt.date():
            return dt.date(value.year, value.month, value.day)
        case dt.time():
            return dt.time.fromisoformat(value.isoformat())
        case dt.timedelta():
            return dt.timedelta(seconds=value.total_seconds())
        case PurePath():
            return str(value)
        case ParamsDict():
            return {key: inner(value.get_param(key)) for key in value}
        case Param():
            return inner(value.value) if value.has_value else None
        case list() | tuple() | set() | frozenset() | Mapping() if len(value) > MAX_ITEMS:
            return Opaque(type(value).__name__, f"<{len(value):,} items>")
        case Mapping():
            return {_hashable(inner(key)): inner(item) for key, item in value.items()}
        case list():
            return [inner(item) for item in value]
        case tuple():
            return tuple(inner(item) for item in value)
        case set() | frozenset():
            return {_hashable(inner(item)) for item in value}
        case PlainXComArg():
            return Output(inner(value.operator.task_id), inner(value.key))
        case AbstractOperator():
            dag = value.get_dag()
            return TaskHandle(inner(value.task_id), value.task_type, dag.dag_id if dag else None)
        case FunctionType():
            return _function(value)
        case DAG() | XComArg():
            return Opaque(type(value).__name__, str(value))
    return Opaque(type(value).__name__, _describe(value))


def _hashable(value: Any) -> Any:
    try:
        hash(value)
    except TypeError:
        return Opaque(type(value).__name__, repr(value))
    return value


def _describe(value: object) -> str:
    try:
        return re.sub(r" at 0x[0-9a-f]+", "", repr(value)[:300])
    except Exception:
        return f"<{type(value).__name__}>"


def _function(function: Any) -> Function:
    name, code = function.__name__, getattr(inspect.unwrap(function), "__code__", function.__code__)
    parameters = inspect.signature(function).parameters.values()
    marks = {inspect.Parameter.VAR_POSITIONAL.value: "*", inspect.Parameter.VAR_KEYWORD.value: "**"}
    return Function(
        name,
        tuple(marks.get(parameter.kind, "") + parameter.name for parameter in parameters),
        tuple(p.name for p in parameters if p.default is p.empty and p.kind not in marks),
        _source(code, code.co_filename),
    )


@functools.lru_cache(maxsize=256)
def _source(code: CodeType, _filename: str) -> str:
    with contextlib.suppress(OSError, SyntaxError):
        return textwrap.dedent(inspect.getsource(code))
    return ""
