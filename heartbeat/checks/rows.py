"""Rows of SAP tables: their ids, and the system's wall clock in their cells."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from events.model.errors import Trouble
from events.model.times import local
from heartbeat.sap.dumps import earliest_wall_clock
from heartbeat.sap.port import Table

Row = dict[str, str]
Cells = tuple[str, ...]
Stamp = tuple[str, ...]  # the columns of a date and a time, or the one column that holds both


def _require(table: Table, needed: Iterable[str]) -> None:
    if table.rows and (missing := [name for name in needed if name not in table.columns]):
        raise Trouble("bad-reply", f"SAP's reply lacks the column {missing[0]}.")


def rows_of(table: Table, needed: Iterable[str]) -> list[Row]:
    _require(table, needed)
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def cells_of(table: Table, columns: Sequence[str]) -> list[Cells]:
    """In the order of `columns`, which need not be that of the reply."""
    if not table.rows or table.columns == tuple(columns):
        return table.rows
    _require(table, columns)
    places = [table.columns.index(column) for column in columns]
    return [tuple([row[place] for place in places]) for row in table.rows]


def row_id(prefix: str, cells: Iterable[str]) -> str:
    """Readable where it is short. Different cells never give the same id."""
    key = "|".join([cell.replace("\\", "\\\\").replace("|", "\\|") for cell in cells])
    return f"{prefix}:{key if len(key) <= 120 and key.isprintable() else digest(key)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def wall_clock(row: Row, stamp: Stamp) -> datetime | None:
    """None where the date is unset, or is no date."""
    text = "".join([row[column] for column in stamp]).ljust(14, "0")
    try:
        # SAP accepts 24:00:00, which a datetime does not.
        time = timedelta(hours=int(text[8:10]), minutes=int(text[10:12]), seconds=int(text[12:14]))
        wall = datetime.fromisoformat(text[:8]) + time
    except (ValueError, OverflowError):
        return None
    return wall if 1971 <= wall.year < 3000 else None


def since(stamp: Stamp, at: float, zone: str) -> str:
    """SQL for "from this moment on", which holds across midnight and when clocks go back."""
    return _bound(stamp, ">", *earliest_wall_clock(at, zone))


def until(stamp: Stamp, at: float, zone: str) -> str:
    wall = local(at, zone)
    return _bound(stamp, "<", f"{wall:%Y%m%d}", f"{wall:%H%M%S}")


def _bound(stamp: Stamp, side: str, date: str, time: str) -> str:
    if len(stamp) == 1:
        return f"{stamp[0]} {side}= '{date}{time}'"
    day, clock = stamp
    return f"( {day} {side} '{date}' OR ( {day} = '{date}' AND {clock} {side}= '{time}' ) )"
