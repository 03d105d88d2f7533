"""The one kind of schedule, for tasks, deadlines and maintenance: cron's five fields."""

import heapq
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import TypedDict

from cronsim import CronSim
from msgspec import Struct

from events.model.exposure import Open
from events.model.times import DAY, HOUR, MINUTE, iso, local, zone_name

ECHOED = 3  # of the next times
# The last is for 29 February, on a given day of the week.
_LOOKS_BACK = (MINUTE, HOUR, DAY + HOUR, 8 * DAY, 32 * DAY, 367 * DAY, 41 * 366 * DAY)


class Echo(TypedDict):
    words: Open[str]
    next: Open[list[str]]


class Schedule(Struct, frozen=True, omit_defaults=True):
    crons: tuple[str, ...]  # several where one line cannot say it, as for 08:00 and 16:30
    zone: str | None = None  # else rule 12 gives it, and it is passed in

    def after(self, at: float, zone: str) -> Iterator[float]:
        """Its times, in order. One that DST skips or repeats comes once."""
        start = local(at, self.zone or zone)
        lines = (CronSim(_by_the_wall_clock(cron), start) for cron in self.crons)
        for time in heapq.merge(*((moment.timestamp() for moment in line) for line in lines)):
            if time > at:  # cronsim goes back to the first pass of the hour that comes twice
                at = time
                yield time

    def latest(self, until: float, zone: str) -> float | None:
        for span in _LOOKS_BACK:
            times = takewhile(lambda time: time <= until, self.after(max(until - span, 0), zone))
            found = max(times, default=None)
            if found is not None:
                return found
        return None

    def __str__(self) -> str:
        return f"{_explained(self.crons)}{f' ({self.zone})' if self.zone else ''}"

    def in_words(self, zone: str, now: float) -> str:
        return f"{_explained(self.crons)} ({zone_name(self.zone or zone, now)})"

    def echo(self, zone: str, now: float) -> Echo:
        return echo(self.in_words(zone, now), self.after(now, zone))


def echo(words: str, times: Iterator[float]) -> Echo:
    return {"words": words, "next": [iso(time) for time in islice(times, ECHOED)]}


def _by_the_wall_clock(cron: str) -> str:
    """cronsim takes any * in the time for elapsed time. That is right only for every hour."""
    minute, hour, days = cron.split(maxsplit=2)
    if hour == "*":
        return cron
    return f"{minute.replace('*', '0-59')} {hour.replace('*', '0-23')} {days}"


@lru_cache(maxsize=1024)
def _explained(crons: tuple[str, ...]) -> str:
    sentences = [CronSim(cron, local(0, "UTC")).explain() for cron in crons]
    return ", and ".join(sentence[0].lower() + sentence[1:] for sentence in sentences)
