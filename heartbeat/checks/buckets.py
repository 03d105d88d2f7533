"""Finding where rows have changed without fetching them: SAP counts them by the hour."""

from functools import lru_cache
from itertools import groupby

from events.model.errors import Trouble
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.rows import Stamp
from heartbeat.checks.trail import Counts, Look, Trail
from heartbeat.sap.faults import Refusal
from heartbeat.sap.port import Select
from heartbeat.sap.sql import literal, parse

MAX_RANGES = 24  # with more, it is simpler to read all


async def count(
    beat: BeatReader, trail: Trail, table: str, where: str, stamp: Stamp, key: str
) -> Counts | None:
    """For each bucket its first and last time, and more that moves when a row comes or goes.

    None where SAP will not count.
    """
    # SUBSTRING came with release 7.50.
    for by_hour in (True, False) if trail.by_hour else (False,):
        try:
            found = await beat.select(_statement(table, where, stamp, key, by_hour))
        except Trouble as trouble:
            if trouble.fault.kind != "query" or isinstance(trouble, Refusal):
                raise
            continue
        trail.by_hour = by_hour
        width = 2 if by_hour else 1
        return None if found.cut else {row[:width]: row[width:] for row in found.rows}
    return None


@lru_cache(maxsize=256)  # it stays the same for an hour
def _statement(table: str, where: str, stamp: Stamp, key: str, by_hour: bool) -> Select:
    day, time = stamp
    groups = [day, f"SUBSTRING( {time}, 1, 2 )"] if by_hour else [day]
    figures = [f"MIN( {time} )", f"MAX( {time} )", "COUNT(*)", f"MIN( {key} )", f"MAX( {key} )"]
    columns = ", ".join(f"{column} AS C{n}" for n, column in enumerate(groups + figures))
    return parse(f"SELECT {columns} FROM {table} WHERE {where} GROUP BY {', '.join(groups)}")


def moved(counts: Counts | None, look: Look, stamp: Stamp) -> str | None:
    """SQL for the buckets that need to be read: None for none, and "" for all."""
    if counts is None or (counts and look.sweeps):
        return ""
    day, time = stamp

    def run_of(bucket: tuple[str, ...]) -> tuple[str, bool]:
        return bucket[0], any(mark.counts.get(bucket) != counts[bucket] for mark in look.marks)

    ranges = []
    for (date, differs), run in groupby(sorted(counts), run_of):
        if differs:
            buckets = list(run)
            first, last = literal(counts[buckets[0]][0]), literal(counts[buckets[-1]][1])
            ranges.append(f"( {day} = {literal(date)} AND {time} BETWEEN {first} AND {last} )")
    if not ranges:
        return None
    return f"( {' OR '.join(ranges)} )" if len(ranges) <= MAX_RANGES else ""
