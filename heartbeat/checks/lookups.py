"""Reads for the scans whose rows cannot be judged by themselves. Each is a `Scan.fetch`."""

from events.model.times import local
from heartbeat.checks.beat import BeatReader, batches, together
from heartbeat.checks.rows import rows_of
from heartbeat.sap.port import Table
from heartbeat.sap.sql import literal

BATCH = 250
PARKED = "QSTATE IN ( 'NOSEND', 'NOSENDS' )"  # the receiver fetches these itself


async def where_in(beat: BeatReader, query: str, column: str, values: set[str]) -> Table:
    def select(some: list[str]) -> str:
        return f"{query} AND {column} IN ( {', '.join(map(literal, some))} )"

    tables = await together(beat.select(select([*s])) for s in batches(sorted(values), BATCH))
    rows = [row for table in tables for row in table.rows]
    return Table(tables[0].columns, rows, any(table.cut for table in tables))


async def failed_updates(beat: BeatReader, query: str) -> Table:
    """A posted update stays in VBHDR until its collective run. Only VBERROR marks a failure."""
    errors = "SELECT VBKEY FROM VBERROR"
    if "full-sql" in beat.sap.capabilities:
        return await beat.select(f"{query} AND VBKEY IN ( {errors} )")
    keys = await beat.select(errors)
    if not keys.rows:
        return Table((), [], keys.cut)
    found = await where_in(beat, query, "VBKEY", {key for (key,) in keys.rows})
    return Table(found.columns, found.rows, found.cut or keys.cut)


async def unparked_queues(table: str, beat: BeatReader, query: str) -> Table:
    """Entries behind a parked one have an ordinary status, and wait on purpose too."""
    found = await beat.select(query)
    queues = [(row["QNAME"], row["DEST"]) for row in rows_of(found, ("QNAME", "DEST"))]
    if not queues:
        return found
    distinct = "DISTINCT " if "full-sql" in beat.sap.capabilities else ""
    lookup = f"SELECT {distinct}QNAME, DEST FROM {table} WHERE {PARKED}"
    parked = set((await where_in(beat, lookup, "QNAME", {name for name, _ in queues})).rows)
    rows = [row for row, queue in zip(found.rows, queues, strict=True) if queue not in parked]
    return Table(found.columns, rows, found.cut)


async def current_ranges(beat: BeatReader, query: str) -> Table:
    """Last year's intervals count once they are seen to move: a fiscal year may end much later."""
    last_year = str(local(beat.now, beat.zone_if_known or "UTC").year - 1)
    found = await beat.select(f"{query} AND ( TOYEAR = '0000' OR TOYEAR >= '{last_year}' )")
    key = ("OBJECT", "SUBOBJECT", "NRRANGENR", "TOYEAR")
    rows = []
    for cells, row in zip(found.rows, rows_of(found, (*key, "NRLEVEL")), strict=True):
        if row["TOYEAR"] == last_year:
            name = "level of " + " ".join(row[column] for column in key)
            if beat.known.setdefault(name, row["NRLEVEL"]) == row["NRLEVEL"]:
                continue
        rows.append(cells)
    return Table(found.columns, rows, found.cut)
