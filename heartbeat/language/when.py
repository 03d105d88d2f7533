"""Rule 12: from a time as people type it to the one moment that it means, or to a question."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from events.model.errors import BadInput, Question
from events.model.text import one_line
from events.model.times import DAY, HOUR, from_wall_clock, local, show_time, zone_of
from heartbeat.language.amounts import LENGTH, Length
from heartbeat.language.clocks import clocks_of
from heartbeat.language.days import AHEAD, BACK, DATE, ONE_DAY, days_of, show_day, step_of
from heartbeat.language.timewords import CLOCK_ONLY, Said, read_time
from heartbeat.language.zones import check_season, named_zone, offset_zone

Zone = Callable[[], str]

MAX_LENGTH = 200
_EXAMPLES = {
    AHEAD: '"in 2 hours", "tomorrow at 10am", "Friday 14:00 UTC" or 2027-03-26T10:00Z',
    BACK: '"2 hours ago", "yesterday 14:00", "3 March" or 2027-03-26T10:00Z',
}
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d[\d:.,]*(Z|[+-]\d\d(:?\d\d)?)?")


def future_time(text: str, now: float, zone: Zone) -> float:
    """The moment that `text` names, which must not be past. `zone` is called only if needed.

    After "until", a time of day that has passed today is tomorrow's.
    """
    at = _resolve(text, now, zone, AHEAD, end=False)
    if at < now:
        raise Question(f'"{one_line(text)}" is in the past ({show_time(at, "UTC")}). When instead?')
    return at


def end_time(text: str, start: float, now: float, zone: Zone) -> float:
    """Of what begins at `start`. A length or a time of day counts from there, a day from now."""
    words = " ".join(text.lower().split()).removeprefix("until ")
    said = read_time(words)
    if re.fullmatch(LENGTH, words):
        end = future_time(words, start, zone)
    elif said and said.keys() <= CLOCK_ONLY:
        end = future_time(f"until {words}", start, zone)
    else:
        end = future_time(text, now, zone)
        if end <= start and said and _dated_by(said) == {"weekday"} and "which" not in said:
            end = future_time(text, start, zone)
    if end <= start:
        raise Question("It would end before it starts. When should it end?")
    return end


def past_time(text: str, now: float, zone: Zone, *, end: bool = False) -> float:
    """The latest moment that `text` can name. A day or a month is its start, or else its `end`."""
    return _resolve(text, now, zone, BACK, end=end)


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
            words += " from now" if way == AHEAD else " ago"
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
    step = step_of(said)
    if step and len(said) == 1 and not (step.months or step.days):  # which needs no zone
        _in_range(local(0, "UTC") + timedelta(seconds=now + step.seconds))
        return _not_ahead(now + step.seconds, now, way)
    clocks = clocks_of(said)
    zone = _zone(said, default)
    if step and not clocks and "part" not in said:
        return _same_time_of_day(said, step, now, zone, way)
    if step and step.seconds:
        raise ValueError
    if not clocks:
        return _whole_days(said, now, zone, way, end=end)
    return _at_a_clock(said, clocks, now, zone, way, until=until)


def _here(now: float, zone: str) -> datetime:
    return local(now, zone).replace(tzinfo=None, fold=0)


def _same_time_of_day(said: Said, step: Length, now: float, zone: str, way: int) -> float:
    here = _here(now, zone)
    day, _ = days_of(said, here.date(), way)[0]
    wall = _in_range(datetime.combine(day, here.time()))
    return _not_ahead(from_wall_clock(wall, zone) + step.seconds, now, way)


def _whole_days(said: Said, now: float, zone: str, way: int, *, end: bool) -> float:
    today = _here(now, zone).date()
    spans = days_of(said, today, way)
    if way == AHEAD or "part" in said or "night" in said.get("near", ""):
        raise Question('At what time of day? Add one, like "at 9am" or "at 14:00".')
    first, after = next((span for span in spans if span[0] <= today), spans[0])
    start, stop = _midnight(first, zone), _midnight(after, zone)
    if "year" not in said:
        _not_ahead(start, now, way)
    return stop if end else start


def _at_a_clock(
    said: Said, clocks: list[timedelta], now: float, zone: str, way: int, *, until: bool
) -> float:
    here = _here(now, zone)
    spans = days_of(said, here.date(), way)
    if any(after - first != ONE_DAY for first, after in spans):
        raise Question("On which day?")
    wall = _choose(said, [first for first, _ in spans], clocks, here, way, until=until)
    at = from_wall_clock(_in_range(wall), zone)
    return at if "year" in said else _not_ahead(at, now, way)


def _zone(said: Said, default: Zone) -> str:
    if "offset" in said:
        return offset_zone(said["offset"])
    return named_zone(said["zone"]) if "zone" in said else default()


def _choose(
    said: Said, days: list[date], clocks: list[timedelta], here: datetime, way: int, *, until: bool
) -> datetime:
    """The one wall-clock time that is meant. The caller refuses one on the wrong side of now."""
    if said.get("named") == "midnight" and (not _dated_by(said) or said.get("near") == "today"):
        days, clocks = days[:1], [ONE_DAY if way == AHEAD else timedelta()]
    if said.get("near") == "tonight" and here.hour < 6 and clocks[0] > ONE_DAY:
        clocks = [clocks[0] - ONE_DAY, clocks[0]]  # said in the small hours: this night or next?
    may_be_a_slip = way == AHEAD and not until and len(clocks) == 1
    walls = []
    for clock in clocks:
        rounds = [datetime.combine(day, time()) + clock for day in days]
        walls += _likely(said, rounds, here, way, may_be_a_slip)
    possible = sorted(w for w in walls if (w - here).total_seconds() * way >= 0) or walls[:1]
    if len(possible) > 1:
        options = " or ".join(f"{wall:%H:%M} on {show_day(wall)}" for wall in possible)
        raise Question(f"Do you mean {options}?")
    return possible[0]


def _dated_by(said: Said) -> set[str]:
    return said.keys() & (DATE | {"near", "weekday", "period", "ago", "ahead"})


def _likely(
    said: Said, rounds: list[datetime], here: datetime, way: int, may_be_a_slip: bool
) -> list[datetime]:
    """Of a time that comes round, the nearest or the next."""
    if len(rounds) == 1:
        return rounds
    nearest, following = rounds[:2]
    missed = (here - nearest).total_seconds() * way
    if missed <= 0:
        is_said_on_its_day = way == AHEAD and _dated_by(said) == {"weekday"}  # "Friday", on one
        return [nearest, following] if is_said_on_its_day else [nearest]
    # What has only just passed is more likely a slip than meant for the next round.
    wait = abs((following - here).total_seconds())
    only_just = missed < min(wait, 180 * DAY if _dated_by(said) else 12 * HOUR)
    if may_be_a_slip and only_just and "weekday" not in said:
        return [nearest]
    return [following]


def _midnight(day: date, zone: str) -> float:
    return _in_range(datetime.combine(day, time(), zone_of(zone))).timestamp()


def _in_range(moment: datetime) -> datetime:
    if not 1971 <= moment.year < 3000:
        raise ValueError
    return moment


def _not_ahead(at: float, now: float, way: int) -> float:
    if way == BACK and at > now:
        raise Question(f"{show_time(at, 'UTC')} is still to come. Which time do you mean?")
    return at
