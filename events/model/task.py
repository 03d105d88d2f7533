"""A task as users write it (its document), and as the rules read it."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

import msgspec
from msgspec import Struct

from events.model.alert import Priority
from events.model.errors import BadInput, Question
from events.model.times import MINUTE, duration, interval, iso
from events.model.values import (
    as_amount,
    as_count,
    as_flag,
    as_text,
    as_texts,
    one_of,
    quoted,
    refuse_doubles,
    respell,
)

Document = dict[str, Any]

CATEGORIES = ("transport", "dump", "job", "idoc", "performance", "reminder", "custom")
# Written by the service for people to read; an edit to these changes nothing.
BOOKKEEPING = (
    "checkCount",
    "lastCheckedAt",
    "lastResult",
    "lastNotifiedAt",
    "lastNotifiedFindings",
)
# Added by `list --json`, whose output is also a valid watchlist.
COMPUTED = ("checkType", "checkLabel", "state", "problem", "warnings", "held", "private")
NOT_A_NUMBER = "NaN"  # as scripts write an empty cell. It counts as unset, with a warning
NOT_A_TASK = "notATask"  # holds a stray entry of the file, so that it is reported and kept
TIME_FIELDS = ("startAt", "expiresAt")
MAX_TASKS = 50_000
MAX_FIELDS = 200
MAX_NESTING = 20  # less than a file may have, so that any task can be written and read back


class Task(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    id: str
    description: str = ""
    connection_id: str | None = None  # lower case
    enabled: bool = True
    category: str | None = None
    priority: Priority = "medium"
    sample_query: str | None = None
    check_instructions: tuple[str, ...] = ()
    condition: str | None = None
    reason: str | None = None
    start_at: float | None = None
    expires_at: float | None = None
    reminder_only: bool = False
    remove_when_done: bool = False
    cooldown_minutes: float = 0
    alert_threshold: float = 0
    max_checks: int | None = None
    every: float | None = None  # seconds
    check: dict[str, Any] | None = None  # a built-in check's type and filters

    @property
    def is_reminder(self) -> bool:
        return self.reminder_only or self.category == "reminder"

    @property
    def instructions(self) -> tuple[str, ...]:
        return (*self.check_instructions, *filter(None, [self.condition]))


class ZoneNeeded(Question):
    """A time has no zone, and rule 12 gives none yet."""


def _time(value: Any) -> str:
    """UTC where the zone is given; else the wall-clock time, which rule 12 pins later."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(as_text(value).upper())
        if 1971 <= moment.year < 3000:
            return iso(moment.timestamp()) if moment.tzinfo else moment.isoformat()
    raise BadInput(f"{quoted(value)} is not a time. Write it like 2027-03-26T10:00:00Z.")


def _every(value: Any) -> Any:
    interval(value)
    return value


def _minutes(value: Any) -> float:
    with_unit = isinstance(value, str) and re.fullmatch(r"\s*\d.*[smhdenry]\s*", value, re.I)
    return as_amount(duration(value) / MINUTE if with_unit else value)


def _no_task(value: Any) -> None:
    raise BadInput(f"{quoted(value)} stood in the list of tasks, and is no object in braces.")


def _check(value: Any) -> Document:
    check = {"type": value} if isinstance(value, str) else value
    if not isinstance(check, dict):
        raise BadInput('expected an object such as {"type": "dumps"}.')
    return {key: item for key, item in respell(check, ["type"]).items() if item is not None}


FIELDS: dict[str, Callable[[Any], Any]] = {
    "id": as_text,
    "description": as_text,
    "connectionId": lambda value: sys.intern(as_text(value).lower()),
    "enabled": as_flag,
    "category": one_of(CATEGORIES),
    "priority": one_of(get_args(Priority)),
    "sampleQuery": as_text,
    "checkInstructions": as_texts,
    "condition": as_text,
    "reason": as_text,
    "startAt": _time,
    "expiresAt": _time,
    "reminderOnly": as_flag,
    "removeWhenDone": as_flag,
    "cooldownMinutes": _minutes,
    "alertThreshold": as_amount,
    "maxChecks": as_count,
    "every": _every,
    "check": _check,
    NOT_A_TASK: _no_task,
    "addedAt": lambda value: value,
    "addedBy": lambda value: value,
}
_LISTED = frozenset((*BOOKKEEPING, *COMPUTED, "plan", "findings"))  # `show` adds these two
_KNOWN = (*FIELDS, *BOOKKEEPING)


def check_size(written: Document) -> None:
    if len(written) > MAX_FIELDS:
        raise BadInput(f"A task may have {MAX_FIELDS} fields, and this has {len(written):,}.")
    level: list[Any] = [written]
    for _ in range(MAX_NESTING):
        inner = (v for box in level for v in (box.values() if isinstance(box, dict) else box))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return
    raise BadInput(f"A task may be nested {MAX_NESTING} levels deep, and this is deeper.")


def tidy(written: Document) -> Document:
    """The one spelling of a task. Unknown fields, and values that make no sense, stay as typed."""
    document: Document = {}
    # Elsewhere than in our own output, a field such as "private" is somebody's typing.
    not_kept = _LISTED if "checkLabel" in written else BOOKKEEPING
    for key, value in respell(written, _KNOWN).items():
        if key in not_kept:
            continue
        if key in FIELDS:
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            with suppress(BadInput):
                value = FIELDS[key](value)
        document[key] = value
    if document.get("enabled") is True:
        del document["enabled"]
    return document


def read_task(document: Document) -> Task:
    """The task that a tidy document describes, or `BadInput` that names the field."""
    refuse_doubles(document, FIELDS)
    values: Document = {}
    for key, value in document.items():
        try:
            if key in FIELDS and (value != NOT_A_NUMBER or key in ("id", "description")):
                values[key] = FIELDS[key](value)
        except BadInput as error:
            raise BadInput(f"{key}: {error}") from None
    for key in TIME_FIELDS:
        if key in values:
            if not values[key].endswith("Z"):
                raise ZoneNeeded(f'{key}: in which time zone is "{values[key]}"?')
            values[key] = datetime.fromisoformat(values[key]).timestamp()
    if "every" in values:
        values["every"] = interval(values["every"])
    return msgspec.convert(values, Task)


def understand(document: Document) -> Task | None:
    """The task, if the document is valid."""
    try:
        return read_task(document)
    except BadInput:
        return None


def wall_clock(document: Document, key: str) -> datetime | None:
    """The field's time, if it is one that lacks a zone."""
    try:
        wall = datetime.fromisoformat(document[key])
    except (KeyError, TypeError, ValueError):
        return None
    return None if wall.tzinfo or not 1971 <= wall.year < 3000 else wall


def make_id(document: Document) -> str:
    """A readable id that comes out the same each time that the same task is saved without one."""
    about = [document.get(key) for key in ("description", "connectionId", "startAt")]
    if not about[0]:
        about += [document.get(key) for key in ("category", "sampleQuery", "check")]
    check = document.get("check")
    kind = check.get("type") if isinstance(check, dict) else document.get("category")
    words = re.findall(r"[a-z0-9]+", str(about[0] or kind or "task").lower())
    digest = hashlib.sha256(msgspec.json.encode(about, order="sorted")).hexdigest()
    return "-".join([*(word[:16] for word in words[:4]), digest[:6]])
