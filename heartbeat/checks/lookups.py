"""Reads for the scans whose rows cannot be judged by themselves."""

from events.model.times import HOUR, local
from heartbeat.checks.beat import BeatReader, batches, together
from heartbeat.checks.rows import Cells, cells_of, rows_of
from heartbeat.sap.port import Table
from heartbeat.sap.sql import literal

BATCH = 250
MOST_PARKED = 150  # queues that one statement leaves out
PARKED = "QSTATE IN ( 'NOSEND', 'NOSENDS' )"  # the receiver fetches these itself


async def where_in(beat: BeatReader, query: str, column: str, values: set[str]) -> Table:
    def select(some: list[str]) -> str:
        return f"{query} AND {column} IN ( {', '.join(map(literal, some))} )"

    tables = await together(beat.select(select([*s])) for s in batches(sorted(values), BATCH))
    rows = [row for table in tables for row in table.rows]
    return Table(tables[0].columns, rows, any(table.cut for table in tables))


async def failed_updates(beat: BeatReader, query: str, limit: int | None) -> Table:
    keys = await beat.select("SELECT VBKEY FROM VBERROR")
    if not keys.rows:
        return Table((), [], keys.cut)
    found = await where_in(beat, query, "VBKEY", {key for (key,) in keys.rows})
    is_cut = found.cut or keys.cut or len(found.rows) > (limit or beat.cap)
    return Table(found.columns, found.rows[:limit], is_cut)


async def unparked_queues(table: str, beat: BeatReader, query: str, limit: int | None) -> Table:
    """A parked queue may hold any number of entries. One that crowds a read is left out in SQL."""
    hour = beat.now // HOUR
    crowding = beat.memory.parked.get((table, hour), set())
    while True:
        others = "".join(
            f" AND NOT ( QNAME = {literal(name)} AND DEST = {literal(destination)} )"
            for name, destination in sorted(crowding)
        )
        found = await beat.select(query + others, limit)
        queues = cells_of(found, ("QNAME", "DEST"))
        parked = await _parked(table, beat, queues) if queues else set()
        if not found.cut or parked <= crowding or len(crowding | parked) > MOST_PARKED:
            break
        crowding = crowding | parked
        kept = {key: some for key, some in beat.memory.parked.items() if key[1] == hour}
        beat.memory.parked = kept | {(table, hour): crowding}
    rows = [row for row, queue in zip(found.rows, queues, strict=True) if queue not in parked]
    return Table(found.columns, rows, found.cut)


async def _parked(table: str, beat: BeatReader, queues: list[Cells]) -> set[Cells]:
    distinct = "DISTINCT " if beat.has_full_sql else ""
    lookup = f"SELECT {distinct}QNAME, DEST FROM {table} WHERE {PARKED}"
    found = await where_in(beat, lookup, "QNAME", {name for name, _ in queues})
    return set(cells_of(found, ("QNAME", "DEST"))).intersection(queues)


def _last_year(beat: BeatReader) -> str:
    return str(local(beat.now, beat.zone_if_known or "UTC").year - 1)


def of_current_years(beat: BeatReader) -> str:
    return f"( TOYEAR = '0000' OR TOYEAR >= '{_last_year(beat)}' )"


def current_ranges(beat: BeatReader, found: Table) -> Table:
    """Last year's intervals count once they are seen to move: a fiscal year may end much later."""
    last_year = _last_year(beat)
    key = ("OBJECT", "SUBOBJECT", "NRRANGENR", "TOYEAR")
    rows = []
    for cells, row in zip(found.rows, rows_of(found, (*key, "NRLEVEL")), strict=True):
        if row["TOYEAR"] == last_year:
            name = "level of " + " ".join(row[column] for column in key)
            if beat.memory.known.setdefault(name, row["NRLEVEL"]) == row["NRLEVEL"]:
                continue
        rows.append(cells)
    return Table(found.columns, rows, found.cut)
