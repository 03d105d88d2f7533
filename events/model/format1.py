"""What release 0.1.0 took for granted, and so left out of its log. Never change this file.

It imports nothing of today's on purpose: it is the meaning of events that are already written.
"""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

Json = dict[str, Any]

TERMS: Json = {"look_back": 86400.0, "memory": 180300.0, "saves_kept": 16, "alive_every": 300.0}

# A field at its default was left out.
POLICY: Json = {
    "enabled": True,
    "every": 300.0,
    "activeHours": None,
    "timezone": None,
    "hostZone": "UTC",
    "maxConsecutiveErrors": 20,
    "model": None,
    "tokensPerDay": 200_000,
    "digest": None,
    "connections": {},
    "channels": {},
}
ACTIVE_HOURS: Json = {"timezone": None, "days": [0, 1, 2, 3, 4, 5, 6]}
CONNECTION: Json = {
    "address": "",
    "rfc": False,
    "timezone": None,
    "shareWithModel": True,
    "allowTables": None,
}

_Text = Annotated[str, Meta(max_length=20_000)]
_Amount = Annotated[float, Meta(ge=0, le=1e9)]
_Category = Literal["transport", "dump", "job", "idoc", "performance", "reminder", "custom"]


class _Task(Struct, kw_only=True, rename="camel"):
    """A sound value was stored in this one spelling, and any other as it was typed."""

    id: _Text
    description: _Text = ""
    connection_id: _Text | None = None
    enabled: bool = True
    category: _Category | None = None
    priority: Literal["high", "medium", "low"] = "medium"
    sample_query: _Text | None = None
    check_instructions: tuple[_Text, ...] = ()
    condition: _Text | None = None
    reason: _Text | None = None
    start_at: str | None = None
    expires_at: str | None = None
    reminder_only: bool = False
    remove_when_done: bool = False
    cooldown_minutes: _Amount = 0
    alert_threshold: _Amount = 0
    max_checks: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    every: Any = None
    check: Json | None = None


_FIELDS = {*_Task.__struct_encode_fields__, "addedAt", "addedBy"}
_SPELLINGS = {name.lower() for name in (*_FIELDS, "notATask")}
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("", "m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,20})?) ?([a-z]*) ?")


def task(document: Json) -> Json | None:
    """Every field of the task that a stored document stood for; None if it was invalid."""
    for key in document.keys() - _FIELDS:
        if re.sub("[_-]", "", key.strip().lower()) in _SPELLINGS:
            return None  # a field was given twice, or the entry was no task
    try:
        fields: Json = msgspec.to_builtins(msgspec.convert(document, _Task))
        for key, read in (("startAt", _moment), ("expiresAt", _moment), ("every", _interval)):
            if fields[key] is not None:
                fields[key] = read(fields[key])
    except ValueError:
        return None
    return fields


def kin(id: str, noun: str) -> str:
    """What a finding's id has in common with later ids of the same thing; "" if it is unchanged."""
    if id.startswith(("job-failed:", "job-running:", "job-delayed:")):
        return id
    if noun != "dump(s)":
        return ""
    # TIME/USER/ERROR/NUMBER, where a key of an unknown layout stood whole in place of the time.
    return re.sub(r"^(\d{14})[^/]*", r"\1", id.rpartition("/")[0])


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(text)
    if not text.endswith("Z") or not 1971 <= moment.year < 3000:
        raise ValueError(text)
    return moment.timestamp()


def _interval(value: object) -> float:
    text = " ".join(str(value).lower().split())
    parts = _AMOUNT.findall(text[:100])
    units = [unit for _, unit in parts]
    if len(text) > 100 or _AMOUNT.sub("", text) or not _UNITS.keys() >= set(units):
        raise ValueError(text)
    if len(units) > 1 and "" in units:
        raise ValueError(text)
    seconds: float = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if not 1 <= seconds <= 3650 * 86400:
        raise ValueError(text)
    return seconds
