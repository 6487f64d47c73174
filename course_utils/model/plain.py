"""Plain data, and its JSON form.

What `decode` reads may come from a student's process, so it builds nothing but built-in values
and the dataclasses marked with `@record`.
"""

import base64
import dataclasses
import datetime as dt
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, dataclass_transform
from zoneinfo import ZoneInfo

_RECORDS: dict[str, type] = {}
_SCALARS = frozenset({str, int, float, bool, type(None)})


@dataclass_transform(frozen_default=True)
def record[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass that survives `encode` and `decode`."""
    made = dataclasses.dataclass(frozen=True)(cls)
    _RECORDS[cls.__name__] = made
    return made


def is_record(value: object) -> bool:
    return _RECORDS.get(type(value).__name__) is type(value)


@record
class Opaque:
    """Stands for an object that is not plain data. It equals nothing that a test expects."""

    type: str
    text: str

    def __repr__(self) -> str:
        return self.text


class NotFoundError(KeyError):
    """A KeyError whose message a student can read."""

    def __str__(self) -> str:
        return str(self.args[0])


class Index[V](Mapping[str, V]):
    """A read-only mapping that says what it does hold when a key is missing."""

    def __init__(self, noun: str, items: Mapping[str, V]) -> None:
        self.noun = noun
        self._items = dict(items)

    def __getitem__(self, key: str) -> V:
        try:
            return self._items[key]
        except KeyError:
            known = ", ".join(map(repr, list(self._items)[:12])) or "none"
            raise NotFoundError(f"There is no {self.noun} {key!r}. Found: {known}.") from None

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def zone_name(moment: dt.datetime) -> str | None:
    """The IANA name of a moment's zone, if it has one."""
    name = getattr(moment.tzinfo, "key", None)
    return name if isinstance(name, str) else None


def encode(value: object) -> Any:
    """Turn plain data into what `json.dumps` takes. Anything but a scalar becomes a tagged list."""
    if type(value) in _SCALARS:
        return value
    match value:
        case list() | tuple() | set() | frozenset():
            return [type(value).__name__, *map(encode, value)]
        case Index():
            return ["index", value.noun, encode(dict(value))]
        case dict():
            return ["dict", *(encode(part) for pair in value.items() for part in pair)]
        case dt.datetime():
            return ["datetime", value.isoformat(), zone_name(value)]
        case dt.date():
            return ["date", value.isoformat()]
        case dt.time():
            return ["time", value.isoformat()]
        case dt.timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case bytes():
            return ["bytes", base64.b64encode(value).decode()]
        case _ if is_record(value):
            names = type(value).__dataclass_fields__  # type: ignore[attr-defined]
            return ["record", type(value).__name__, *(encode(getattr(value, name)) for name in names)]
    raise TypeError(f"{type(value).__name__} is not plain data")


def _moment(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


_BUILDERS: dict[str, Callable[..., object]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "index": Index,
    "datetime": _moment,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": dt.timedelta,
    "bytes": base64.b64decode,
    "record": lambda name, *fields: _RECORDS[name](*fields),
}


def decode(data: Any) -> Any:
    if type(data) is not list:
        return data
    return _BUILDERS[data[0]](*map(decode, data[1:]))


def dumps(value: object) -> bytes:
    return json.dumps(encode(value), separators=(",", ":")).encode()


def loads(text: bytes | str) -> Any:
    """Read what `dumps` wrote. Anything else raises ValueError."""
    try:
        return decode(json.loads(text))
    except (ValueError, LookupError, TypeError, ArithmeticError, OSError, RecursionError) as error:
        raise ValueError(f"not plain data: {type(error).__name__}") from error
