"""From a schedule as people type it to cron's fields, or to a question."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from cronsim import CronSimError

from events.model.errors import BadInput, Question
from events.model.hours import DAYS, DAYS_OF_WEEK, as_zone, days_in
from events.model.schedule import Schedule
from events.model.values import as_text, quoted

MAX_LENGTH = 200
_EXAMPLES = '"mon 09:00", "weekdays 07:30", "last day of month 17:00" or "0 9 * * 1"'
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}

_ZONE = re.compile(r" (?:in )?([a-z]+/[a-z_/-]+(?:[+-]\d+)?|utc|gmt|cet)$")
_CRON = re.compile(r"[\d*][\d*,/-]* [\d*][\d*,/-]* [\d*l?][\w*,/?-]*(?: \S+)*")
_STEP = re.compile(r"\b(?:hourly|(?:every|each) (\d+)? ?(min(?:ute)?s?|m|hours?|h))\b")
_TIME = re.compile(
    r"(?<![\w:.])(?:(?P<named>noon|midday|midnight)"
    r"|(?P<hour>\d\d?)(?=:\d| ?[ap]\.?m\b)(?::(?P<minute>\d\d)(?::00)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r"|at (?P<bare>\d\d?)(?: o'?clock)?)(?![\w:.])"
)
_PART = re.compile(r"\b(morning|afternoon|evening|night)(?:s|ly)?\b")
_SPAN = re.compile(
    r"(?:from |between )?(\d\d?(?::00| ?[ap]m)+) ?(?:-|to|and) ?(\d\d?(?::00| ?[ap]m)+)"
)
_PAST_THE_HOUR = re.compile(r"\bat :([0-5]\d)\b")
_RESPELT = {
    r"\b(\d\d?)\.(\d\d)(?= ?[ap]m\b)": r"\1:\2",
    r"\bhalf[- ](?:an )?hour\b": "30 minutes",
    r"\bmo ?- ?fr\b": "mon-fri",
    r"(?<=[a-z])/(?=[a-z])": " ",
    r"\bend of (?:the |each |every )?(?=quarter|year)": "last day of ",
}
_FILLER = re.compile(r"\b(?:every|each|on|at|the|of|in|and|a)\b|[,&]")
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_NTH = r"(?:first|second|third|fourth|fifth|last|\d\d?(?:st|nd|rd|th)?)"
_WORKDAY = r"(?:week|work|working|business) ?days?"


class _Days(NamedTuple):
    of_month: str = "*"
    months: str = "*"
    of_week: str = "*"


def as_schedule(value: Any) -> Schedule:
    return _read(" ".join(as_text(value).replace("\u2013", "-").split()))


@lru_cache(maxsize=1024)
def _read(typed: str) -> Schedule:
    if len(typed) > MAX_LENGTH:
        raise BadInput(f"a schedule can have {MAX_LENGTH} characters at most.")
    text, zone = typed.lower(), None
    named = _ZONE.search(text)
    if named:
        text, zone = text[: named.start()], as_zone(named[1])
    text = _MACROS.get(text, text)
    try:
        schedule = Schedule(_of_cron(text) if _CRON.fullmatch(text) else _of_words(text), zone)
        comes = next(schedule.after(0, "UTC"), None) is not None
    except CronSimError as error:
        if str(error) != "Bad day-of-month" or not re.search(r"\b3[01](st|th)?\b", text):
            raise BadInput(f"{quoted(typed)} is no schedule: {str(error).lower()}.") from None
        comes = False
    except ValueError:
        raise BadInput(f"{quoted(typed)} is no schedule. Write it like {_EXAMPLES}.") from None
    if not comes:
        raise Question(f"{quoted(typed)} never comes. Which day do you mean?")
    return schedule


def _of_cron(text: str) -> tuple[str]:
    if len(text.split()) != 5:
        raise CronSimError("cron has five fields: minute, hour, day, month and day of the week")
    return (text.upper(),)


def _of_words(text: str) -> tuple[str, ...]:
    for pattern, plain in _RESPELT.items():
        text = re.sub(pattern, plain, text)
    parts = re.split(r",? and |[,;] ", text)
    if len(parts) > 1 and all(_TIME.search(part) and _names_a_day(part) for part in parts):
        return tuple(cron for part in parts for cron in _of_words(part))
    _refuse_the_ambiguous(text)
    step = _STEP.search(text)
    if step:
        clocks, rest = _within_the_day(step, _STEP.sub(" ", text, count=1))
    else:
        clocks, rest = _clocks(text), _PART.sub(" day ", _TIME.sub(" ", text))
    days = _days(" ".join(_FILLER.sub(" ", rest).split()))
    if not clocks:
        raise Question(f'At what time of day? Add one, like "{text} 09:00".')
    if days != _Days() and re.search(r"midnight|\bnight", text) and _is_after_midnight(clocks):
        raise Question('Which day is that, by the calendar? Write it like "sat 00:00".')
    return tuple(f"{clock} {' '.join(days)}" for clock in clocks)


def _names_a_day(text: str) -> bool:
    return bool(re.search(rf"\b(?:{DAYS_OF_WEEK}|{_MONTH}|{_WORKDAY}|weekends?)\b", text))


def _is_after_midnight(clocks: list[str]) -> bool:
    return any(int(hour) < 6 for clock in clocks for hour in re.findall(r"\d+", clock.split()[1]))


def _refuse_the_ambiguous(text: str) -> None:
    in_turns = r"\b(?:every|each) (?:other|second|third|2nd|3rd|\d+)"
    if re.search(rf"{in_turns} (?:days?|weeks?)\b(?!.* month)|biweekly|fortnight", text):
        raise Question('Do you mean an interval? Give a start, and every = "14d" or the like.')
    if re.search(rf"\b{_NTH}[- ](?:to[- ])?last\b", _TIME.sub("_", text)):
        raise Question('From the end of a month only the last can be named. Will "last day" do?')
    if re.search(
        rf"(?:\d\w* (?:of )?(?:{_MONTH})\b.*){{2}}|(?:\b(?:{_MONTH}) \d.*){{2}}",
        _TIME.sub("_", text),
    ):
        raise Question('Which dates? Give each its time: "15 march 09:00 and 30 june 09:00".')
    if re.search(rf"{in_turns} (?:{DAYS_OF_WEEK})\b(?!.* month)", text):
        raise Question(
            'Do you mean a day of each month, like "second saturday 22:00"? For every other week,'
            ' give a start and every = "14d".'
        )
    if re.search(rf"\b(?!last){_NTH} {_WORKDAY}", _TIME.sub(" ", text)):
        raise Question('Of the working days only the last can be named. Will "1st of month" do?')


# Times of day


def _within_the_day(step: re.Match[str], rest: str) -> tuple[list[str], str]:
    """Cron's first two fields, and the words that are left for the days."""
    number = int(step[1] or 1)
    in_minutes = (step[2] or "h").startswith("m")
    if not number or (60 if in_minutes else 24) % number:
        raise Question(f'"{step[0]}" does not fit the clock. Do you mean an interval? Give every.')
    if _PART.search(rest):
        raise Question(f'In which hours? Write it like "{step[0]} 08:00-18:00".')
    each = "" if number == 1 else f"/{number}"
    span = _SPAN.search(rest)
    if span is None:
        if in_minutes:
            return [f"*{each} *"], rest
        past = _PAST_THE_HOUR.search(rest)
        return [f"{int(past[1]) if past else 0} *{each}"], _PAST_THE_HOUR.sub(" ", rest, count=1)
    first, last = (_hour(time, None) for time in _TIME.finditer(f"{span[1]} {span[2]}"))
    if last <= first:
        raise Question("Does it run past midnight? Write that as cron, like */15 22-23,0-5 * * *.")
    rest = _SPAN.sub(" ", rest, count=1)
    if in_minutes:
        return [f"*{each} {first}-{last - 1}", f"0 {last}"], rest
    return [f"0 {first}-{last}{each}"], rest


def _clocks(text: str) -> list[str]:
    """Cron's first two fields, once for each minute that is named."""
    part = _PART.search(text)
    half = {"morning": "a", "night": "night"}.get(part[1], "p") if part else None
    hours = defaultdict(set)
    times = list(_TIME.finditer(text))
    for time, following in pairwise(times):
        if _FILLER.sub("", text[time.end() : following.start()]).strip():
            raise ValueError  # a span of hours, or a time for each day
    for time in times:
        hours[int(time["minute"] or 0)].add(_hour(time, half))
    return [f"{minute} {_listed(some)}" for minute, some in hours.items()]


def _hour(time: re.Match[str], half_of_the_day: str | None) -> int:
    if time["named"]:
        return 0 if time["named"] == "midnight" else 12
    typed = time["hour"] or time["bare"]
    hour, half = int(typed), time["half"] or half_of_the_day
    if hour > 23 or (hour > 12 and half == "a"):
        raise CronSimError("Bad hour")
    if hour > 12 or typed.startswith("0"):
        return hour + 12 * (time["half"] == "p" and hour < 12)
    if half == "night":
        return hour + 12 if 6 <= hour < 12 else hour % 12
    if half:
        return hour % 12 + 12 * (half == "p")
    if time["bare"] or hour < 7:  # "9:30" is the morning; "3:30" is seldom night
        minute = time["minute"] or "00"
        raise Question(f"Do you mean {hour % 12:02}:{minute} or {hour % 12 + 12}:{minute}?")
    return hour


def _listed(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers)))


# Days


def _days(text: str) -> _Days:
    """Raises `ValueError` for words that name none."""
    if re.fullmatch(r"(?:(?:daily|day) ?)*", text):
        return _Days()
    if re.fullmatch("week|weekly|month|monthly|quarter|quarterly|year|yearly", text):
        raise Question('On which day? Say, for example, "mon 09:00" or "1st of month 09:00".')
    text = re.sub(r"\b(?:month[- ]end|end month)\b", "last day", text)
    text = re.sub(_WORKDAY, "weekday", text)
    if re.search(rf"(?<!\w){_NTH}(?!\w)", text):
        return _of_a_month(text)
    text = re.sub("weekends?", "sat sun", text).replace("weekday", "mon-fri")
    text = re.sub(
        r" ?(?:-|\bto\b|\bthrough\b) ?", "-", re.sub(r"\b(?:week|weekly|day)\b", "", text)
    )
    if not re.fullmatch(rf"[ -]*(?:(?:{DAYS_OF_WEEK})[ -]*)+", text):
        raise ValueError
    days = days_in(text.split())
    if days == (0, 1, 2, 3, 4):
        return _Days(of_week="1-5")
    return _Days(of_week=_listed({day + 1 for day in days}))


def _of_a_month(text: str) -> _Days:
    months = {[name[:3] for name in _MONTHS].index(m[:3]) + 1 for m in re.findall(_MONTH, text)}
    if re.search("quarter", text) and not months:
        months = {3, 6, 9, 12} if "last" in text else {1, 4, 7, 10}
    elif re.search("year", text) and not months:
        months = {12} if "last" in text else {1}
    text = re.sub(rf"\b(?:{_MONTH}|(?:month|quarter|year)(?:ly)?|day)\b", " ", text)
    found = re.fullmatch(rf"((?:{_NTH} )+)(weekday|{DAYS_OF_WEEK})?", _spaced(text))
    if not found:
        raise ValueError
    nths, kind = [_number(word) for word in found[1].split()], found[2]
    in_months = _listed(months) or "*"
    if kind == "weekday":
        return _Days("LW", in_months)
    if kind:
        day = [name[:2] for name in DAYS].index(kind[:2]) + 1
        return _Days("*", in_months, ",".join(f"{day}{'' if n == 'L' else '#'}{n}" for n in nths))
    if not months and {"29", "30", "31"}.intersection(nths):
        raise Question('Not every month has that day. Do you mean "last day of month"?')
    return _Days(",".join(nths), in_months)


def _spaced(text: str) -> str:
    """With a blank after each ordinal."""
    words = text.split()
    return " ".join(words) + (" " if words and re.fullmatch(_NTH, words[-1]) else "")


def _number(nth: str) -> str:
    return "L" if nth == "last" else str(_ORDINALS.get(nth) or int(nth.rstrip("stndrh")))
