"""The days that words can mean. Words that mean none raise `ValueError`."""

from contextlib import suppress
from datetime import date, timedelta

from events.model.errors import Question
from heartbeat.language.amounts import Length, length
from heartbeat.language.timewords import MONTHS, WEEKDAYS, Said

AHEAD, BACK = 1, -1
DATE = {"year", "month", "day", "slashed"}
ONE_DAY = timedelta(days=1)
Span = tuple[date, date]  # the first day, and the day after the last

_NEAR = {"tomorrow": 1, "tmrw": 1, "yesterday": -1, "last night": -1}
_NEAR |= {"day after tomorrow": 2, "day before yesterday": -2}
_SHIFT = {"last": -1, "this": 0, "next": 1}


def step_of(said: Said) -> Length | None:
    if "ago" in said:
        months, days, seconds = length(said["ago"])
        return Length(-months, -days, -seconds)
    return length(said["ahead"]) if "ahead" in said else None


def days_of(said: Said, today: date, way: int) -> list[Span]:
    """Nearest first."""
    kinds = said.keys() & {"near", "period", "ago", "ahead"}
    if len(kinds) + bool(said.keys() & DATE) > 1:
        raise ValueError
    longer = _longer_than_a_day(said, today, way)
    if longer:
        return longer
    days = _single_days(said, today, way)
    if "weekday" in said:
        days = [day for day in days if day.weekday() == _weekday(said)]
        if not days:
            raise Question(f"That date is not a {said['weekday'].title()}. Which day do you mean?")
    return [(day, day + ONE_DAY) for day in days]


def _longer_than_a_day(said: Said, today: date, way: int) -> list[Span]:
    if said.get("period") == "week":
        monday = _monday(today) + timedelta(weeks=_SHIFT[said["shift"]])
        return [] if "weekday" in said else [(monday, monday + timedelta(weeks=1))]
    lacks_a_day = said.keys() & DATE and not said.keys() & {"day", "slashed"}
    if not ("period" in said or lacks_a_day):
        return []
    if "weekday" in said:
        raise ValueError
    return _months(said, today, way)


def _single_days(said: Said, today: date, way: int) -> list[date]:
    step = step_of(said)
    if step:
        return [_add_months(today, step.months) + timedelta(days=step.days)]
    if "near" in said:
        return [today + timedelta(days=_NEAR.get(said["near"].removeprefix("the "), 0))]
    if said.keys() & DATE:
        return _dates(said, today, way)
    if "weekday" in said:
        this_week = _monday(today) + timedelta(days=_weekday(said))
        if "period" in said:
            return [this_week + timedelta(weeks=_SHIFT[said["shift"]])]
        return _weekdays(said.get("which", ""), this_week, today, way)
    if said.keys() & {"hour", "named", "part"}:
        return [today, today + way * ONE_DAY]
    raise ValueError


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _weekday(said: Said) -> int:
    return WEEKDAYS.index(said["weekday"][:3])


def _weekdays(which: str, this_week: date, today: date, way: int) -> list[date]:
    week = timedelta(weeks=1)
    if which == "last":
        return [this_week if this_week < today else this_week - week]
    if which == "next":
        if this_week > today:
            raise Question(f"Do you mean {show_day(this_week)} or {show_day(this_week + week)}?")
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


def _months(said: Said, today: date, way: int) -> list[Span]:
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


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    first = date(year, month + 1, 1)
    if (moved := first + timedelta(days=day.day - 1)).month != first.month:
        raise Question(f"{first:%B %Y} has no day {day.day}. Which day do you mean?")
    return moved


def show_day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B}"
