"""The times of day that words can mean. Words that mean none raise `ValueError`."""

from datetime import time, timedelta

from heartbeat.language.amounts import number
from heartbeat.language.timewords import Said

_FRACTIONS = {"half past": 30, "quarter past": 15, "quarter to": -15, "": 0}


def clocks_of(said: Said) -> list[timedelta]:
    """Counted from the named day's midnight."""
    is_a_near_night = "night" in said.get("near", "")
    part = said.get("part") or ("night" if is_a_near_night else "")
    if "named" in said:
        return [timedelta(hours=hour) for hour in _named_hours(said, part)]
    if "hour" not in said:
        return []
    hour, minute, second = (int(number(said.get(k, "0"))) for k in ("hour", "minute", "second"))
    time(hour, minute, second)
    hours = _within(part, _hours(said, hour, part), is_a_near_night)
    if not hours:
        raise ValueError
    minute += _FRACTIONS[said.get("fraction", "")]
    return [timedelta(hours=hour, minutes=minute, seconds=second) for hour in hours]


def _named_hours(said: Said, part: str) -> list[int]:
    if "hour" in said:
        raise ValueError
    if said["named"] != "midnight":
        return [12]
    return [24] if part == "night" else [0, 24]


def _hours(said: Said, hour: int, part: str) -> list[int]:
    """On a clock of 24 hours."""
    half = said.get("half")
    if half == "a" and hour > 12:
        raise ValueError
    if half:
        return [hour % 12 + (12 if half == "p" else 0)]
    if not 1 <= hour <= 12 or said["hour"].startswith("0"):
        return [hour]
    if part or "minute" not in said or hour < 7:  # "9:30" is the morning; "3:30" is seldom night
        return [hour % 12, hour % 12 + 12]
    return [hour]


def _within(part: str, hours: list[int], is_a_near_night: bool) -> list[int]:
    if not part:
        return hours
    if part != "night":
        return [hour for hour in hours if (hour < 12) == (part == "morning")]
    # The small hours of "tonight" are tomorrow's. Of "Monday night", who knows.
    small = [hour for hour in hours if hour < 6]
    late = [hour + 24 for hour in small] or [hour for hour in hours if hour >= 18]
    return late if is_a_near_night else small + late
