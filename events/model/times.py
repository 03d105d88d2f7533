"""Rule 12. A time is seconds since the epoch; a zone is an IANA name or a POSIX TZ rule."""

import io
import re
import struct
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from events.model.errors import BadInput, Question
from events.model.values import quoted

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
LONGEST = 3650 * DAY

_WELL_KNOWN = (
    *("UTC", "Europe/Berlin", "Europe/London", "Europe/Athens", "Asia/Kolkata"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Halifax", "America/Anchorage", "Australia/Sydney", "Australia/Adelaide"),
    "Pacific/Auckland",
)
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("", "m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,20})?) ?([a-z]*) ?")


def duration(value: object) -> float:
    """Seconds in "30s", "15 min" or "1h30m". A bare number is minutes."""
    text = " ".join(str(value).lower().split())
    parts = _AMOUNT.findall(text) if len(text) <= 100 else []
    bare = len(parts) > 1 and any(not unit for _, unit in parts)
    if not parts or bare or _AMOUNT.sub("", text) or any(u not in _UNITS for _, u in parts):
        raise BadInput(f"{quoted(value)} is not a length of time. Write it like 30s, 5m, 1h or 2d.")
    seconds: float = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if seconds > LONGEST:
        raise BadInput(f"{quoted(value)} is longer than ten years.")
    return seconds


def interval(value: object) -> float:
    """A duration that is fit to be an `every`."""
    if (seconds := duration(value)) < 1:
        raise BadInput(f"{quoted(value)} is too short: the shortest interval is 1s.")
    return seconds


def elapsed(since: float, until: float) -> float:
    """To the millisecond, as the clock counts."""
    return round(until - since, 3)


def show_duration(seconds: float) -> str:
    """The two largest units, such as "2h 5m"."""
    left, parts = round(seconds), []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, left = divmod(left, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return " ".join(parts[:2]) or "0s"


@lru_cache(maxsize=256)
def zone_of(zone: str) -> tzinfo:
    """The zone for "Europe/Berlin", or for a POSIX rule, which here always starts with "<".

    SAP's zones are rules in tables, not IANA names, so they are kept in the POSIX form:
    "<+01>-1<+02>,M3.5.0/2,M10.5.0/3".
    """
    try:
        if not zone.startswith("<"):
            return ZoneInfo(zone)
        # The smallest TZif file: no transitions, and the rule as its footer.
        block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + bytes(7)
        return ZoneInfo.from_file(io.BytesIO(block * 2 + f"\n{zone}\n".encode()), key=zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f'"{zone}" is not a time zone. Write it like Europe/Berlin.') from None


def local(at: float, zone: str) -> datetime:
    return datetime.fromtimestamp(at, zone_of(zone))


def moments(wall: datetime, zone: str) -> tuple[float, float]:
    """The earliest and the latest that it can mean. They differ in the hour that comes twice."""
    first, second = (wall.replace(tzinfo=zone_of(zone), fold=fold).timestamp() for fold in (0, 1))
    return min(first, second), max(first, second)


def nearest_moment(wall: datetime, zone: str, now: float) -> float:
    return min(moments(wall, zone), key=lambda moment: abs(moment - now))


def from_wall_clock(wall: datetime, zone: str) -> float:
    """The one moment at which clocks in `zone` show `wall`; a `Question` if DST allows 0 or 2."""
    first, second = (wall.replace(tzinfo=zone_of(zone), fold=f).timestamp() for f in (0, 1))
    if first == second:
        return first
    when = f"{wall:%H:%M} on {wall.day} {wall:%B %Y}"
    how = "comes twice, as clocks go back" if first < second else "is skipped, as clocks go forward"
    early, late = sorted((first, second))
    raise Question(f"{when} {how}. Do you mean {iso(early)} or {iso(late)}?")


def iso(at: float) -> str:
    """UTC, with milliseconds only where there are any."""
    moment = datetime.fromtimestamp(round(at, 3), UTC)
    text = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    return text.replace("+00:00", "Z")


def show_time(at: float, zone: str, *, seconds: bool = False) -> str:
    """Such as "2027-03-26 15:04 UTC+1", which can be typed into a command again."""
    moment = local(at, zone)
    return f"{_on_the_clock(moment, seconds)} {_offset_name(moment)}"


def say_time(at: float, zone: str, *, seconds: bool = False) -> str:
    """For a message, such as "2027-03-26 15:04 CET"."""
    moment = local(at, zone)
    name = local(at, _iana_name(zone, moment.year) or zone).tzname()
    if not (name and name.isalpha()):
        name = _offset_name(moment)
    return f"{_on_the_clock(moment, seconds)} {name}"


def zone_name(zone: str, at: float) -> str:
    """What people call it: "Europe/Berlin", or else "UTC+8"."""
    moment = local(at, zone)
    return _iana_name(zone, moment.year) or _offset_name(moment)


@lru_cache(maxsize=256)
def _iana_name(zone: str, year: int) -> str | None:
    """A well-known zone that agrees with a POSIX rule all through the year."""
    if not zone.startswith("<"):
        return zone
    start = datetime(year, 1, 1, tzinfo=UTC).timestamp()
    probes = [start + hours * HOUR for hours in range(0, 365 * 24, 12)]
    for name in _WELL_KNOWN:
        if all(local(at, name).utcoffset() == local(at, zone).utcoffset() for at in probes):
            return name
    return None


def _on_the_clock(moment: datetime, seconds: bool) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if seconds else f"{moment:%Y-%m-%d %H:%M}"


def _offset_name(moment: datetime) -> str:
    offset = round((moment.utcoffset() or timedelta()).total_seconds() / 60)
    if not offset:
        return "UTC"
    hours, minutes = divmod(abs(offset), 60)
    name = f"UTC{'-' if offset < 0 else '+'}{hours}"
    return f"{name}:{minutes:02}" if minutes else name
