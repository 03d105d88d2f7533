"""How a field of a task is declared. The file, the CLI, MCP and a model's form all go by this."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from events.model.errors import BadInput, Question
from events.model.hours import as_hours
from events.model.schedule_words import as_schedule
from events.model.times import MINUTE, duration, interval, iso
from events.model.values import (
    as_amount,
    as_count,
    as_flag,
    as_labels,
    as_text,
    as_texts,
    one_of,
    quoted,
    respell,
)

Form = Literal[
    "text",
    "texts",
    "flag",
    "number",
    "minutes",
    "count",
    "time",
    "interval",
    "schedule",
    "hours",
    "check",
    "labels",
]


class ZoneNeeded(Question):
    """A time has no zone, and rule 12 gives none yet."""


@dataclass(frozen=True)
class Field:
    form: Form
    help: str
    choices: tuple[str, ...] = ()
    spelling: Callable[[Any], Any] | None = None  # in place of its form's
    flags: str | None = ""  # on the command line; "" is its name, and None is none
    metavar: str = ""
    spoken: bool = True  # a model may set it from a sentence
    for_reminders: bool = False  # it has an effect on one
    selects: bool = False  # it says what is read
    cosmetic: bool = False  # it has no bearing on what is told

    @property
    def json_type(self) -> Any:
        """What a model is asked for."""
        return _JSON_TYPES.get(self.form, str)

    def spelt(self, value: Any) -> Any:
        """The one way in which a document holds the value. Raises `BadInput`."""
        if self.choices:
            return one_of(self.choices)(value)
        return (self.spelling or _SPELLINGS[self.form])(value)

    def meaning(self, spelt: Any) -> Any:
        """The value as the rules take it."""
        if self.form in _READERS:
            return _READERS[self.form](spelt)
        if self.form != "time":
            return spelt
        if not spelt.endswith("Z"):
            raise ZoneNeeded(f'in which time zone is "{spelt}"?')
        return datetime.fromisoformat(spelt).timestamp()


def _time(value: Any) -> str:
    """UTC where the zone is given; else the wall-clock time, which rule 12 pins later."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(as_text(value).upper())
        if 1971 <= moment.year < 3000:
            return iso(moment.timestamp()) if moment.tzinfo else moment.isoformat()
    raise BadInput(f"{quoted(value)} is not a time. Write it like 2027-03-26T10:00:00Z.")


def _as_typed(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def spelling(value: Any) -> Any:
        read(value)
        return value

    return spelling


def _minutes(value: Any) -> float:
    has_unit = isinstance(value, str) and re.fullmatch(r"\s*\d.*[smhdenry]\s*", value, re.I)
    if has_unit:
        return as_amount(duration(value) / MINUTE)
    return as_amount(value)


def _check(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"type": value}
    if not isinstance(value, dict):
        raise BadInput('expected an object such as {"type": "dumps"}.')
    return {key: item for key, item in respell(value, ["type"]).items() if item is not None}


_JSON_TYPES: dict[Form, Any] = {
    "texts": list[str],
    "flag": bool,
    "number": int | float,
    "minutes": int | float,
    "count": int,
    "check": dict[str, Any],
    "labels": str,
}
_READERS: dict[Form, Callable[[Any], Any]] = {
    "interval": interval,
    "schedule": as_schedule,
    "hours": as_hours,
}
_SPELLINGS: dict[Form, Callable[[Any], Any]] = {
    "text": as_text,
    "texts": as_texts,
    "flag": as_flag,
    "number": as_amount,
    "minutes": _minutes,
    "count": as_count,
    "time": _time,
    **{form: _as_typed(read) for form, read in _READERS.items()},
    "check": _check,
    "labels": as_labels,
}
