"""Dumps from any source get their ids here. Also reads them from the dump table."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from events.model.errors import Trouble
from events.model.times import DAY, HOUR, local, moments
from heartbeat.sap.port import Dump, Dumps
from heartbeat.sap.statements import Reader, equals, fixed

LONGEST_SAVING = 2 * HOUR
# The feed does not say where it ends: after a day on old releases, after 8 days from 7.54 on.
FEED_COVERS, FEED_COVERS_FROM_754 = DAY, 8 * DAY

_ID = re.compile(r"(\d{14})/(.{0,12})/[^/]*/(\d{3})-([\w.-]{1,32}?)-(\d{1,9})(?:-again)?")


class Sighting(NamedTuple):
    """A dump as one source shows it."""

    stamp: str  # date and time on the system's wall clock
    user: str
    error: str
    client: str
    number: int | None  # its work process, where the source says
    at: float
    program: str
    text: str = ""
    host: str = ""
    second_pass: bool = False  # through the hour that comes twice


def identify(sightings: Iterable[Sighting], since: float, source: str) -> list[Dump]:
    """The dumps from `since` on, newest first."""
    twins: Counter[str] = Counter()
    dumps = []
    for seen in sorted(sightings, key=lambda seen: seen.at):
        kin = f"{seen.stamp}/{seen.user}/{seen.error}"
        id = f"{kin}/{_rest_of_key(seen)}"
        twins[id] += 1
        if twins[id] > 1:  # nothing that this source shows tells them apart
            id += f"-{twins[id]}"
        if seen.at >= math.floor(since):
            what = (seen.at, seen.error, seen.program, seen.user, seen.client, seen.text)
            dumps.append(Dump(id, *what, kin, source))
    return dumps[::-1]


def _rest_of_key(seen: Sighting) -> str:
    """With the time and the user, this is SAP's own key."""
    if seen.number is None:
        words = f"{seen.program} {seen.text}".encode(errors="replace")
        return f"{seen.client}-{seen.host}-{hashlib.sha256(words).hexdigest()[:8]}"
    again = "-again" if seen.second_pass else ""
    return f"{seen.client}-{seen.host}-{seen.number}{again}"


class Key(NamedTuple):
    stamp: str
    user: str
    client: str
    host: str
    number: str

    def __str__(self) -> str:
        """As ADT has it."""
        return f"{self.stamp}{self.host:32}{self.user:12}{self.client}{self.number:>9}"


def key_of(id: str) -> Key:
    found = _ID.fullmatch(id)
    if found is None:
        raise Trouble("not-found", "That is not the id of a dump that can be opened.")
    return Key(*found.groups())


def position(line: str, include: str, routine: str = "") -> str:
    return f"line {line} of {include}{f' ({routine})' if routine else ''}"


async def position_from_table(read: Reader, id: str) -> tuple[str, ...]:
    key = key_of(id)
    where = [*equals("DATUM", key.stamp[:8]), "AND", *equals("UZEIT", key.stamp[8:])]
    where += ["AND", *equals("UNAME", key.user), "AND", *equals("SEQNO", "000")]
    found = await read(fixed("SNAP_BEG", "MODNO AHOST FLIST", where), 100)
    for process, host, flist in found.rows:
        if (number(process), host) == (int(key.number), key.host):
            items = header_items(flist)
            return (position(items["AL"], items["AI"]),) if items.keys() >= {"AL", "AI"} else ()
    raise Trouble("not-found", "SAP no longer has that dump.")


def joined(shown: list[Dump], stored: list[Dump]) -> list[Dump]:
    """What two sources hold, each dump once, even if they spell its key differently."""
    shown_ids, stored_ids = {dump.id for dump in shown}, {dump.id for dump in stored}
    unmatched = Counter(dump.kin for dump in shown if dump.id not in stored_ids)
    dumps = list(shown)
    for dump in stored:
        if dump.id in shown_ids:
            continue
        if dump.kin and unmatched[dump.kin]:
            unmatched[dump.kin] -= 1
        else:
            dumps.append(dump)
    return sorted(dumps, key=lambda dump: dump.at, reverse=True)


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
        first, second = moments(datetime.fromisoformat(f"{date}T{time}"), zone)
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
    """`table` is SNAP or its view SNAP_BEG. In both, a dump is a header and many more rows."""
    where = _bound(">", *earliest_wall_clock(since, zone))
    if before < now:
        last = local(before + LONGEST_SAVING, zone)
        where += ["AND", *_bound("<", f"{last:%Y%m%d}", f"{last:%H%M%S}")]
    where += ["AND", *equals("SEQNO", "000")]
    fields = "DATUM UZEIT UNAME MANDT MODNO AHOST FLIST"
    found = await read(fixed(table, fields, where, newest_by="DATUM UZEIT"), limit)
    sightings = []
    for date, time, user, client, process, host, flist in found.rows:
        items = header_items(flist)
        error, program = items.get("FC", ""), items.get("AP", "")
        if (at := moment(date, time, zone, now)) < before:
            sightings.append(
                Sighting(date + time, user, error, client, number(process), at, program, host=host)
            )
    return Dumps(identify(sightings, since, "table"), found.cut)


def _bound(side: str, date: str, time: str) -> list[str]:
    return f"( DATUM {side} '{date}' OR ( DATUM = '{date}' AND UZEIT {side}= '{time}' ) )".split()
