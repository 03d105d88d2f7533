"""Active hours, of the settings or of one task, and how they are typed."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import available_timezones

from msgspec import Struct

from events.model.errors import BadInput, Question, suggest
from events.model.times import local, zone_of
from events.model.values import as_list, as_text, quoted, respell

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAYS_OF_WEEK = r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun"
HOST = "local"  # in place of a zone

_DAYS_FIRST = re.compile(r"(?P<days>[a-z][a-z, -]*) (?=\d)", re.IGNORECASE)


class ActiveHours(Struct, frozen=True):
    """A daily window, in minutes after midnight. An end at or before the start is the next day."""

    start: int
    end: int
    timezone: str | None = None
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # on which a window opens; Monday is 0

    def window(self, now: float, zone: str) -> tuple[float, float]:
        """The one that is open now, or else the next."""
        today = local(now, zone).date()
        end = self.end if self.end > self.start else self.end + 24 * 60
        days = (today + timedelta(days=n) for n in range(-1, 9))
        open_days = (day for day in days if day.weekday() in self.days)
        day = next(day for day in open_days if now < _moment(day, end, zone))
        return _moment(day, self.start, zone), _moment(day, end, zone)

    def next_open(self, now: float, zone: str) -> float:
        return max(now, self.window(now, zone)[0])

    def __str__(self) -> str:
        return "-".join(f"{m // 60:02}:{m % 60:02}" for m in (self.start, self.end))


ALWAYS = ActiveHours(0, 0)


def _moment(day: date, minutes: int, zone: str) -> float:
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone_of(zone))
    return (midnight + timedelta(minutes=minutes)).timestamp()


def as_zone(value: Any) -> str:
    name = as_text(value)
    if name.lower() == HOST:
        return HOST
    if name.islower() or not _is_a_zone(name):  # some file systems ignore letter case
        name = {known.lower(): known for known in available_timezones()}.get(name.lower(), name)
    zone_of(name)
    return name


def _is_a_zone(name: str) -> bool:
    try:
        return bool(zone_of(name))
    except BadInput:
        return False


def as_time_of_day(value: Any) -> int:
    found = re.fullmatch(r"(\d\d?)(?::([0-5]\d)(?::00)?)?\s*([ap]m)?", str(value).strip().lower())
    if found and (not found[3] or 1 <= int(found[1]) <= 12):
        hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])
        if (minutes := hour * 60 + int(found[2] or 0)) <= 24 * 60:
            return minutes
    raise BadInput(f"{quoted(value)} is not a time of day. Write it like 08:00.")


def _ends(span: str) -> list[str]:
    return [end.strip() for end in re.split(r"-|\u2013|\u2014|\bto\b", span)]


def _day(word: str) -> int:
    stem = re.sub("days$", "day", word.lower())
    days = [n for n, name in enumerate(DAYS) if len(stem) >= 2 and name.startswith(stem)]
    if not days:
        raise BadInput(f'"{word}" is not a day. Write days like ["mon", "tue"] or "mon-fri".')
    return days[0]


def days_in(spans: Iterable[str]) -> tuple[int, ...]:
    days: set[int] = set()
    for span in spans:
        if len(ends := _ends(span)) > 2:
            raise BadInput(f'{quoted(span)} is no range. List days with commas: "mon, wed, fri".')
        first, last = _day(ends[0]), _day(ends[-1])
        days.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    if not days:
        raise BadInput("days is empty, so nothing would ever be checked.")
    return tuple(sorted(days))


def _of_text(text: str) -> dict[str, str]:
    days = _DAYS_FIRST.match(text)
    ends = _ends(text[days.end() :] if days else text)
    if len(ends) != 2:
        raise BadInput(f"{quoted(text)} is not a window. Write it like 08:00-18:00.")
    parts = {"start": ends[0], "end": ends[1]}
    if days:
        parts["days"] = days["days"].lower().replace("weekdays", "mon-fri")
    return parts


def as_hours(value: Any) -> ActiveHours:
    if isinstance(value, str):
        if value.strip().lower() == "always":
            return ALWAYS
        value = _of_text(value.strip())
    if not isinstance(value, dict):
        raise BadInput('expected "08:00-18:00", or a table with start and end.')
    known = ("start", "end", "timezone", "days")
    parts = {key: item for key, item in respell(value, known).items() if item not in (None, "")}
    for key in parts.keys() - known:
        raise BadInput(f'"{key}" is none of {", ".join(known)}.{suggest(key, known)}')
    if ("start" in parts) != ("end" in parts):
        raise BadInput("it needs both start and end.")
    start, end = as_time_of_day(parts.get("start", 0)), as_time_of_day(parts.get("end", 24))
    if end < start <= 12 * 60 and re.fullmatch(r"[1-9](:\d\d)?", str(parts["end"]).strip()):
        day = ActiveHours(start, end + 12 * 60)
        raise Question(f"Do you mean {day}, or {ActiveHours(start, end)} on the next day?")
    return ActiveHours(
        start % (24 * 60),
        end,
        as_zone(parts["timezone"]) if "timezone" in parts else None,
        days_in(as_list(parts.get("days", "mon-sun"))),
    )
