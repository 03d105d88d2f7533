"""Finding where rows have changed without fetching them: SAP counts them by the hour."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from events.model.errors import Trouble
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.rows import Stamp
from heartbeat.checks.trail import Counts
from heartbeat.sap.faults import Refusal
from heartbeat.sap.port import Select
from heartbeat.sap.sql import literal, parse

MAX_RANGES = 24  # with more, it is simpler to read all
LARGE = 100  # rows in a bucket, of which only the new end is worth reading


class Grouped(NamedTuple):
    figures: Counts
    is_fine: bool


async def grouped(
    beat: BeatReader, table: str, where: str, by: list[str], finer: str, figures: list[str]
) -> Grouped | None:
    """By some columns and, where the release can, a SUBSTRING. None where SAP will not count."""
    ways = [by]
    if finer and not beat.memory.lacks_substring:
        ways.insert(0, [*by, finer])
    for groups in ways:
        try:
            found = await beat.select(_statement(table, where, tuple(groups), tuple(figures)))
        except Trouble as trouble:
            if trouble.fault.kind != "query" or isinstance(trouble, Refusal):
                raise
            continue
        is_fine = groups is not by
        if finer and not is_fine:
            beat.memory.lacks_substring = True
        width = len(groups)
        rows = {row[:width]: row[width:] for row in found.rows}
        return None if found.cut else Grouped(rows, is_fine)
    return None


@lru_cache(maxsize=256)  # most stay the same for an hour
def _statement(table: str, where: str, groups: tuple[str, ...], figures: tuple[str, ...]) -> Select:
    columns = ", ".join(f"{column} AS C{n}" for n, column in enumerate(groups + figures))
    grouping = f" GROUP BY {', '.join(groups)}" if groups else ""
    return parse(f"SELECT {columns} FROM {table} WHERE {where}{grouping}")


async def count(beat: BeatReader, table: str, where: str, stamp: Stamp, key: str) -> Counts | None:
    """For each bucket its first and last time, and more that moves when a row comes or goes."""
    day, time = stamp
    figures = [f"MIN( {time} )", f"MAX( {time} )", "COUNT(*)", f"MIN( {key} )", f"MAX( {key} )"]
    counted = await grouped(beat, table, where, [day], f"SUBSTRING( {time}, 1, 2 )", figures)
    return counted.figures if counted else None


def rows_in(counts: Counts) -> int:
    return sum(int(count) for _, _, count, *_ in counts.values() if count.isdecimal())


def moved(counts: Counts, before: Sequence[Counts], stamp: Stamp) -> str | None:
    """SQL for the buckets that differ from any earlier count: None for none, and "" for all."""

    def run_of(bucket: tuple[str, ...]) -> tuple[str, bool]:
        return bucket[0], any(earlier.get(bucket) != counts[bucket] for earlier in before)

    ranges = []
    for (date, differs), run in groupby(sorted(counts), run_of):
        if differs:
            buckets = list(run)
            ranges.append(_between(stamp, date, counts[buckets[0]][0], counts[buckets[-1]][1]))
    if not ranges:
        return None
    return f"( {' OR '.join(ranges)} )" if len(ranges) <= MAX_RANGES else ""


class Ends(NamedTuple):
    test: str | None  # SQL; None for no rows
    rows: int  # that it finds, if nothing else has changed


def new_ends(counts: Counts, before: Counts, stamp: Stamp) -> Ends | None:
    """As `moved`, but of a large bucket only what is past its last time. None if none is large."""
    day, time = stamp
    ranges, rows, is_any_large = [], 0, False
    for bucket, (first, last, count, *_) in counts.items():
        if before.get(bucket) == counts[bucket] or not count.isdecimal():
            continue
        rows += int(count)
        if bucket not in before or int(count) <= LARGE:
            ranges.append(_between(stamp, bucket[0], first, last))
            continue
        is_any_large = True
        _, known_until, known, *_ = before[bucket]
        rows -= int(known)
        if last > known_until:
            later = f"{time} > {literal(known_until)} AND {time} <= {literal(last)}"
            ranges.append(f"( {day} = {literal(bucket[0])} AND {later} )")
    if not is_any_large or len(ranges) > MAX_RANGES:
        return None
    return Ends(f"( {' OR '.join(ranges)} )" if ranges else None, rows)


def _between(stamp: Stamp, date: str, first: str, last: str) -> str:
    day, time = stamp
    return f"( {day} = {literal(date)} AND {time} BETWEEN {literal(first)} AND {literal(last)} )"
