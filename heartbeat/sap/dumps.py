"""Dumps from any source get the same ids here. Also reads them from the dump table."""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from events.errors import Trouble
from events.times import HOUR, local, zone_of
from heartbeat.sap.port import Dump, Dumps
from heartbeat.sap.statements import Reader, equals, fixed

LONGEST_SAVING = 2 * HOUR


class Sighting(NamedTuple):
    """A dump as one source shows it. Twins sort by the fields up to `number`."""

    stamp: str  # date and time on the system's wall clock
    user: str
    error: str
    client: str
    number: int  # its work process; 0 where the source does not say
    at: float
    program: str
    text: str = ""


def identify(sightings: Iterable[Sighting], since: float) -> list[Dump]:
    """The dumps from `since` on, newest first.

    Not every source gives the whole of SNAP's key, so an id has only what all of them give.
    Twins, which share their second, user and error, are numbered.
    """
    twins: Counter[str] = Counter()
    dumps = []
    for seen in sorted(sightings):
        twins[key := f"{seen.stamp}/{seen.user}/{seen.error}"] += 1
        if seen.at >= math.floor(since):
            what = (seen.at, seen.error, seen.program, seen.user, seen.client, seen.text)
            dumps.append(Dump(f"{key}/{twins[key]}", *what))
    return sorted(dumps, key=lambda dump: dump.at)[::-1]


def capped(dumps: list[Dump], limit: int, cut: bool) -> Dumps:
    return Dumps(dumps[:limit], cut or len(dumps) > limit)


def number(text: str) -> int:
    return int(text) if text.strip().isdecimal() else 0


def earliest_wall_clock(since: float, zone: str) -> tuple[str, str]:
    """The lowest date and time that the system shows from `since` on, even if clocks go back."""
    now, later = (local(since + span, zone).replace(tzinfo=None) for span in (0, LONGEST_SAVING))
    wall = min(now, later - timedelta(seconds=LONGEST_SAVING))
    return f"{wall:%Y%m%d}", f"{wall:%H%M%S}"


def moment(date: str, time: str, zone: str, now: float) -> float:
    """In the hour that comes twice, the later reading that is past: no window then loses it."""
    try:
        wall = datetime.fromisoformat(f"{date}T{time}").replace(tzinfo=zone_of(zone))
        first, second = sorted(wall.replace(fold=fold).timestamp() for fold in (0, 1))
    except (ValueError, OverflowError):
        raise Trouble("bad-reply", "SAP gave a date or time that is not one.") from None
    return second if second <= now + 60 else first


def header_items(flist: str) -> dict[str, str]:
    """SNAP's FLIST repeats a tag of 2, a length of 3 and a value. Its last item may be cut."""
    items: dict[str, str] = {}
    while len(flist) > 5 and flist[2:5].isdecimal():
        end = 5 + int(flist[2:5])
        items.setdefault(flist[:2], flist[5:end].strip())
        flist = flist[end:]
    return items


async def from_table(
    read: Reader,
    table: str,
    zone: str,
    now: float,
    since: float,
    limit: int,
    before: float = math.inf,
) -> Dumps:
    """`table` is SNAP, of which only headers are read, or its view SNAP_BEG."""
    where = _bound(">", *earliest_wall_clock(since, zone))
    if before < now:
        last = local(before + LONGEST_SAVING, zone)
        where += ["AND", *_bound("<", f"{last:%Y%m%d}", f"{last:%H%M%S}")]
    if table == "SNAP":
        where += ["AND", *equals("SEQNO", "000")]
    fields = "DATUM UZEIT UNAME MANDT MODNO FLIST"
    found = await read(fixed(table, fields, where, newest_by="DATUM UZEIT"), limit)
    sightings = []
    for date, time, user, client, process, flist in found.rows:
        items = header_items(flist)
        error, program = items.get("FC", ""), items.get("AP", "")
        if (at := moment(date, time, zone, now)) < before:
            sightings.append(
                Sighting(date + time, user, error, client, number(process), at, program)
            )
    return Dumps(identify(sightings, since), found.cut)


def _bound(side: str, date: str, time: str) -> list[str]:
    return f"( DATUM {side} '{date}' OR ( DATUM = '{date}' AND UZEIT {side}= '{time}' ) )".split()
