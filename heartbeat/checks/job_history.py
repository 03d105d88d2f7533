"""How long a job usually takes, from its own finished runs in TBTCO."""

import math
from collections.abc import Sequence
from datetime import timedelta
from statistics import median
from typing import NamedTuple

from events.model.finding import Run
from events.model.times import DAY, HOUR, MINUTE, local, moments
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.rows import Row, rows_of, since, wall_clock

STARTED, ENDED = ("STRTDATE", "STRTTIME"), ("ENDDATE", "ENDTIME")
# The first reaches the end of the last month. A job that runs often gets a shorter one.
SPANS = (40 * DAY, 4 * DAY, 10 * HOUR, 90 * MINUTE)
MOST_RUNS = 120
KEPT_FOR = 12 * HOUR

FEWEST_RUNS = 5
LEAST_EXCESS = 15 * MINUTE  # and so no history is read for a job that has run for less
LEAST_FACTOR = 2
DEVIATIONS = 4  # of the logarithms, as run times vary by factors
ROOM = 1.3  # above a long run that has precedent
_MAD_TO_DEVIATION = 1.4826


class Usual(NamedTuple):
    seconds: float
    limit: float  # past which a run is unusual


def length(run: Run) -> float:
    return max(run.ended - run.started, 1)


def usual(runs: Sequence[Run], started: float, zone: str) -> Usual | None:
    """For a run that started then. Medians, so that one hang in the past blunts nothing."""
    if len(runs) < FEWEST_RUNS:
        return None
    peaks = [length(run) for run in runs if _is_month_end(run.started, zone)]
    ordinary = [length(run) for run in runs if not _is_month_end(run.started, zone)]
    if len(ordinary) < FEWEST_RUNS:
        ordinary += peaks
    typical = median(ordinary)
    deviation = _MAD_TO_DEVIATION * median(abs(math.log(each / typical)) for each in ordinary)
    limits = [
        typical + LEAST_EXCESS,
        typical * max(LEAST_FACTOR, math.exp(DEVIATIONS * deviation)),
        ROOM * sorted(ordinary)[-2],  # what has happened twice, such as each Sunday
    ]
    if peaks and _is_month_end(started, zone):
        limits.append(LEAST_FACTOR * max(peaks))
    return Usual(typical, max(limits))


def _is_month_end(at: float, zone: str) -> bool:
    """The last two days of a month, and the first three of the next."""
    return (local(at, zone) + timedelta(days=2)).day <= 5


async def recent_runs(beat: BeatReader, test: str) -> list[Run]:
    """Of the jobs that pass a test in SQL."""
    known = beat.memory.job_runs
    if test not in known or not 0 <= beat.now - known[test][0] < KEPT_FOR:
        runs = await _read(beat, test)
        for old in [old for old, (at, _) in known.items() if beat.now - at >= KEPT_FOR]:
            del known[old]
        known[test] = beat.now, runs
    return known[test][1]


async def _read(beat: BeatReader, test: str) -> list[Run]:
    """RFC cannot sort, so the latest runs are those of a span that is short enough."""
    zone = beat.need_zone()
    query = f"SELECT {', '.join(STARTED + ENDED)} FROM TBTCO WHERE {test} AND STATUS = 'F'"
    runs: list[Run] = []
    for span in SPANS:
        table = await beat.select(f"{query} AND {since(ENDED, beat.now - span, zone)}", MOST_RUNS)
        found = [run for row in rows_of(table, STARTED + ENDED) if (run := run_of(row, zone))]
        if runs and len(found) < FEWEST_RUNS:  # it has rested lately, so older runs must do
            break
        runs = found
        if not table.cut:
            break
    return runs


def run_of(row: Row, zone: str) -> Run | None:
    started, ended = wall_clock(row, STARTED), wall_clock(row, ENDED)
    if ended is None:
        return None
    start, (early, late) = moments(started or ended, zone)[0], moments(ended, zone)
    return Run(early if early >= start else late, start)
