"""Rule 12: from a time as people type it to the one moment that it means, or to a question."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from events.model.errors import BadInput, Question
from events.model.text import one_line
from events.model.times import DAY, HOUR, from_wall_clock, local, show_time, zone_of
from heartbeat.language.amounts import LENGTH, Length, length, number
from heartbeat.language.timewords import MONTHS, WEEKDAYS, Said, read_time
from heartbeat.language.zones import check_season, named_zone, offset_zone

Zone = Callable[[], str]

MAX_LENGTH = 200
_AHEAD, _BACK = 1, -1
_EXAMPLES = {
    _AHEAD: '"in 2 hours", "tomorrow at 10am", "Friday 14:00 UTC" or 2027-03-26T10:00Z',
    _BACK: '"2 hours ago", "yesterday 14:00", "3 March" or 2027-03-26T10:00Z',
}
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d[\d:.,]*(Z|[+-]\d\d(:?\d\d)?)?")
_NEAR = {"tomorrow": 1, "tmrw": 1, "yesterday": -1, "last night": -1}
_NEAR |= {"day after tomorrow": 2, "day before yesterday": -2}
_SHIFT = {"last": -1, "this": 0, "next": 1}
_DATE = {"year", "month", "day", "slashed"}
_ONE_DAY = timedelta(days=1)


def future_time(text: str, now: float, zone: Zone) -> float:
    """The moment that `text` names, which must not be past. `zone` is called only if needed.

    After "until", a time of day that has passed today is tomorrow's.
    """
    at = _resolve(text, now, zone, _AHEAD, end=False)
    if at < now:
        raise Question(f'"{one_line(text)}" is in the past ({show_time(at, "UTC")}). When instead?')
    return at


def past_time(text: str, now: float, zone: Zone, *, end: bool = False) -> float:
    """The latest moment that `text` can name. A day or a month is its start, or else its `end`."""
    return _resolve(text, now, zone, _BACK, end=end)


def _resolve(text: str, now: float, zone: Zone, way: int, *, end: bool) -> float:
    if len(text) > MAX_LENGTH:
        raise BadInput(f"A time can have {MAX_LENGTH} characters at most.")
    words = " ".join(text.lower().split())
    # Whatever makes no date (30 February, 25:00, "tomorrow yesterday") is a ValueError.
    with suppress(ValueError, OverflowError):
        if _ISO.fullmatch(words.upper()):
            moment = _in_range(datetime.fromisoformat(words.upper()))
            return moment.timestamp() if moment.tzinfo else from_wall_clock(moment, zone())
        until = words.startswith("until ")
        words = words.removeprefix("until ")
        if re.fullmatch(LENGTH, words):
            words += " from now" if way == _AHEAD else " ago"
        if said := {"year": words} if re.fullmatch(r"20\d\d", words) else read_time(words):
            at = _moment(said, now, zone, way, end=end, until=until)
            check_season(said.get("zone", ""), at)
            return at
    raise BadInput(f'"{one_line(text)}" is not a time. Write it like {_EXAMPLES[way]}.')


def _moment(said: Said, now: float, default: Zone, way: int, *, end: bool, until: bool) -> float:
    if said.keys() == {"now"}:
        return now
    if "now" in said or {"zone", "offset"} <= said.keys() or {"ago", "ahead"} <= said.keys():
        raise ValueError
    step = _step(said)
    if step and len(said) == 1 and not (step.months or step.days):
        _in_range(local(0, "UTC") + timedelta(seconds=now + step.seconds))
        return _not_ahead(now + step.seconds, now, way)
    clocks = _clocks(said)
    zone = _zone(said, default)
    here = local(now, zone).replace(tzinfo=None, fold=0)
    if step and not clocks and "part" not in said:
        wall = datetime.combine(_days(said, here.date(), way)[0][0], here.time())
        return _not_ahead(from_wall_clock(_in_range(wall), zone) + step.seconds, now, way)
    if step and step.seconds:
        raise ValueError
    days = _days(said, here.date(), way)
    if not clocks:
        if way == _AHEAD or "part" in said or "night" in said.get("near", ""):
            raise Question('At what time of day? Add one, like "at 9am" or "at 14:00".')
        first, after = next((span for span in days if span[0] <= here.date()), days[0])
        start, stop = (_midnight(day, zone) for day in (first, after))
        if "year" not in said:
            _not_ahead(start, now, way)
        return stop if end else start
    if any(after - first != _ONE_DAY for first, after in days):
        raise Question("On which day?")
    wall = _choose(said, [first for first, _ in days], clocks, here, way, until=until)
    at = from_wall_clock(_in_range(wall), zone)
    return at if "year" in said else _not_ahead(at, now, way)


def _zone(said: Said, default: Zone) -> str:
    if "offset" in said:
        return offset_zone(said["offset"])
    return named_zone(said["zone"]) if "zone" in said else default()


def _step(said: Said) -> Length | None:
    if "ago" in said:
        months, days, seconds = length(said["ago"])
        return Length(-months, -days, -seconds)
    return length(said["ahead"]) if "ahead" in said else None


def _clocks(said: Said) -> list[timedelta]:
    """The times of day that the words can mean, counted from the named day's midnight."""
    near = said.get("near", "")
    part = said.get("part") or ("night" if "night" in near else "")
    if "named" in said:
        if "hour" in said:
            raise ValueError
        hours = [12] if said["named"] != "midnight" else [24] if part == "night" else [0, 24]
        return [timedelta(hours=hour) for hour in hours]
    if "hour" not in said:
        return []
    hour, minute, second = (int(number(said.get(k, "0"))) for k in ("hour", "minute", "second"))
    time(hour, minute, second)
    if "half" in said:
        if hour > 12 and said["half"] == "a":
            raise ValueError
        hours = [hour % 12 + (12 if said["half"] == "p" else 0)]
    elif not 1 <= hour <= 12 or said["hour"].startswith("0"):
        hours = [hour]
    elif part or "minute" not in said or hour < 7:  # "9:30" is the morning; "3:30" is seldom night
        hours = [hour % 12, hour % 12 + 12]
    else:
        hours = [hour]
    if part == "night":  # the small hours of "tonight" are tomorrow's; of "Monday night", who knows
        small = [h for h in hours if h < 6]
        late = [h + 24 for h in small] or [h for h in hours if h >= 18]
        hours = late if "night" in near else small + late
    elif part:
        hours = [h for h in hours if (h < 12) == (part == "morning")]
    if not hours:
        raise ValueError
    minute += {"half past": 30, "quarter past": 15, "quarter to": -15, "": 0}[
        said.get("fraction", "")
    ]
    return [timedelta(hours=h, minutes=minute, seconds=second) for h in hours]


def _days(said: Said, today: date, way: int) -> list[tuple[date, date]]:
    """What the words can mean, nearest first, each as its first day and the day after its last."""
    kinds = [k for k in ("near", "period", "ago", "ahead") if k in said]
    if len(kinds) + bool(said.keys() & _DATE) > 1:
        raise ValueError
    monday = today - timedelta(days=today.weekday())
    weekday = WEEKDAYS.index(said["weekday"][:3]) if "weekday" in said else None
    if step := _step(said):
        days = [_add_months(today, step.months) + timedelta(days=step.days)]
    elif "near" in said:
        days = [today + timedelta(days=_NEAR.get(said["near"].removeprefix("the "), 0))]
    elif said.get("period") == "week":
        monday += timedelta(weeks=_SHIFT[said["shift"]])
        if weekday is None:
            return [(monday, monday + timedelta(weeks=1))]
        days = [monday + timedelta(days=weekday)]
    elif "period" in said or (said.keys() & _DATE and not said.keys() & {"day", "slashed"}):
        if weekday is not None:
            raise ValueError
        return _months(said, today, way)
    elif said.keys() & _DATE:
        days = _dates(said, today, way)
    elif weekday is not None:
        days = _weekdays(said.get("which", ""), monday + timedelta(days=weekday), today, way)
    elif said.keys() & {"hour", "named", "part"}:
        days = [today, today + way * _ONE_DAY]
    else:
        raise ValueError
    if weekday is not None and not (days := [d for d in days if d.weekday() == weekday]):
        raise Question(f"That date is not a {said['weekday'].title()}. Which day do you mean?")
    return [(day, day + _ONE_DAY) for day in days]


def _weekdays(which: str, this_week: date, today: date, way: int) -> list[date]:
    week = timedelta(weeks=1)
    if which == "last":
        return [this_week if this_week < today else this_week - week]
    if which == "next":
        if this_week > today:
            raise Question(f"Do you mean {_show(this_week)} or {_show(this_week + week)}?")
        return [this_week + week]
    if this_week == today:
        return [today] if which == "this" else [today, today + way * week]
    return [this_week if (this_week - today).days * way > 0 else this_week + way * week]


def _dates(said: Said, today: date, way: int) -> list[date]:
    if "slashed" in said:
        month, day = sorted(map(int, said["slashed"].split("/")))
        if month != day <= 12:
            raise Question(f'Which is the month in {said["slashed"]}? Write it like "3 April".')
    elif "month" in said:
        month, day = _month(said), int(said["day"])
    else:
        month_starts = (_add_months(today.replace(day=1), n) for n in (0, way))
        return _existing([(m.year, m.month, int(said["day"])) for m in month_starts])
    return _existing([(year, month, day) for year in _years(said, today, way)])


def _existing(dates: list[tuple[int, int, int]]) -> list[date]:
    days = []
    for parts in dates:
        with suppress(ValueError):
            days.append(date(*parts))
    if not days:
        raise ValueError
    return days


def _months(said: Said, today: date, way: int) -> list[tuple[date, date]]:
    size = 1 if "month" in said or said.get("period") == "month" else 12
    if "period" in said:
        start = date(today.year, today.month if size == 1 else 1, 1)
        firsts = [_add_months(start, size * _SHIFT[said["shift"]])]
    else:
        firsts = [date(year, _month(said), 1) for year in _years(said, today, way)]
    return [(first, _add_months(first, size)) for first in firsts]


def _month(said: Said) -> int:
    month = said.get("month", "1")
    return int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1


def _years(said: Said, today: date, way: int) -> list[int]:
    return [int(said["year"])] if "year" in said else [today.year, today.year + way]


def _choose(
    said: Said, days: list[date], clocks: list[timedelta], here: datetime, way: int, *, until: bool
) -> datetime:
    """The one wall-clock time that is meant. The caller refuses one on the wrong side of now."""
    dated = said.keys() & (_DATE | {"near", "weekday", "period", "ago", "ahead"})
    if said.get("named") == "midnight" and (not dated or said.get("near") == "today"):
        days, clocks = days[:1], [_ONE_DAY if way == _AHEAD else timedelta()]
    if said.get("near") == "tonight" and here.hour < 6 and clocks[0] > _ONE_DAY:
        clocks = [clocks[0] - _ONE_DAY, clocks[0]]  # said in the small hours: this night or next?
    walls = []
    for clock in clocks:
        first, *others = (datetime.combine(day, time()) + clock for day in days)
        missed = (here - first).total_seconds() * way
        if others and missed <= 0 and way == _AHEAD and dated == {"weekday"}:
            walls += [first, others[0]]  # "Friday", said on a Friday
        elif others and missed > 0:
            # What has only just passed is more likely a slip than meant for the next round.
            wait = abs((others[0] - here).total_seconds())
            slip = missed < min(wait, 180 * DAY if dated else 12 * HOUR) and "weekday" not in said
            walls.append(
                first if slip and way == _AHEAD and not until and not clocks[1:] else others[0]
            )
        else:
            walls.append(first)
    possible = sorted(w for w in walls if (w - here).total_seconds() * way >= 0) or walls[:1]
    if len(possible) > 1:
        options = " or ".join(f"{wall:%H:%M} on {_show(wall)}" for wall in possible)
        raise Question(f"Do you mean {options}?")
    return possible[0]


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    first = date(year, month + 1, 1)
    if (moved := first + timedelta(days=day.day - 1)).month != first.month:
        raise Question(f"{first:%B %Y} has no day {day.day}. Which day do you mean?")
    return moved


def _midnight(day: date, zone: str) -> float:
    return _in_range(datetime.combine(day, time(), zone_of(zone))).timestamp()


def _in_range(moment: datetime) -> datetime:
    if not 1971 <= moment.year < 3000:
        raise ValueError
    return moment


def _not_ahead(at: float, now: float, way: int) -> float:
    if way == _BACK and at > now:
        raise Question(f"{show_time(at, 'UTC')} is still to come. Which time do you mean?")
    return at


def _show(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B}"
