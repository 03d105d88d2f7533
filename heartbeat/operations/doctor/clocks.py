"""A system's zone and clock, and whether its rows are stamped by them."""

from typing import NamedTuple

from events.model.errors import Trouble
from events.model.times import (
    DAY,
    MINUTE,
    local,
    nearest_moment,
    show_duration,
    show_time,
    zone_name,
)
from heartbeat.checks.rows import rows_of, since, wall_clock
from heartbeat.operations.doctor import Grade
from heartbeat.sap.faults import reraise_if_systemic
from heartbeat.sap.port import Sap
from heartbeat.sap.sql import parse
from heartbeat.sap.statements import fixed
from heartbeat.workspace.settings.schema import ConnectionSettings

DRIFT = MINUTE
FRESH = 5 * MINUTE  # on a system that is in use, some job starts at least this often
_STARTED = ("STRTDATE", "STRTTIME")
_SET_ZONE = 'Set timezone = "Europe/Berlin", or the like, on the connection.'
_NOTHING_LOST = "Dumps and failed jobs are found all the same, up to 14 hours either way."


class Note(NamedTuple):
    test: str
    outcome: Grade
    detail: str
    fix: str | None = None


async def examine(sap: Sap, settings: ConnectionSettings, our_time: float) -> list[Note]:
    try:
        row_zone = await sap.row_zone()
    except Trouble as trouble:
        reraise_if_systemic(trouble)
        return [Note("time zone", "failed", str(trouble), _SET_ZONE), _clock(sap)]
    now = our_time + sap.skew
    notes = [await _zone(sap, settings, row_zone, now), _clock(sap)]
    try:
        started = await _newest_start(sap, row_zone, now)
    except Trouble as trouble:
        reraise_if_systemic(trouble)
        return notes
    return notes if started is None else [*notes, _row_times(started - now)]


async def _zone(sap: Sap, settings: ConnectionSettings, row_zone: str, now: float) -> Note:
    try:
        zone = await sap.zone()
    except Trouble as trouble:
        reraise_if_systemic(trouble)
        return Note("time zone", "warning", str(trouble), _SET_ZONE)
    offset = local(now, row_zone).replace(tzinfo=None) - local(now, zone).replace(tzinfo=None)
    source = "the setting timezone" if settings.timezone else "the system's own rules"
    if offset:
        detail = (
            f"By {source} it is {show_time(now, zone)}, but rows are stamped"
            f" {show_time(now, row_zone)}: {_apart(offset.total_seconds())} that."
        )
        fix = "Make TTZCU (STZAC) and the servers' operating system agree. Checks go by the rows."
        return Note("time zone", "warning", detail, fix)
    name = f" ({zone_name(zone, now)})"
    return Note("time zone", "ok", f"By {source}{name} it is {show_time(now, zone)} there")


def _clock(sap: Sap) -> Note:
    if not sap.knows_clock:
        right = "S_ADT_RES for /sap/bc/adt/runtime/dumps"
        if "functions" in sap.capabilities:
            right = "S_RFC for BDL_GET_CENTRAL_TIMESTAMP"
        detail = "SAP's clock is unknown, so this machine's is used."
        return Note("clock", "warning", detail, f"Grant {right}. {_NOTHING_LOST}")
    if abs(sap.skew) <= DRIFT:
        detail = "The server that answered is within a minute of this machine; others are unknown"
        return Note("clock", "ok", detail)
    detail = f"SAP's clock is {_apart(sap.skew)} this machine's."
    fix = "Set both clocks by NTP. Checks go by SAP's clock, and reminders by this one."
    return Note("clock", "warning", detail, fix)


def _row_times(ahead: float) -> Note:
    """Only the server that answers shows its clock. Jobs run on the others too."""
    detail = f"The newest job start is {_apart(ahead)} SAP's clock"
    if -FRESH <= ahead <= DRIFT:
        return Note("row times", "ok", detail)
    if ahead > 0:
        detail += ", so some server's clock or zone is off."
    else:
        detail += ". Either no job has started since, or some server's clock or zone is off."
    fix = f"Compare the time and zone of each application server (SM51). {_NOTHING_LOST}"
    return Note("row times", "warning", detail, fix)


async def _newest_start(sap: Sap, zone: str, now: float) -> float | None:
    # RFC cannot sort, so the last minutes are asked for first, and the day only if they are empty.
    for span in (FRESH, DAY):
        where = parse(f"SELECT * FROM TBTCO WHERE {since(_STARTED, now - span, zone)}").tokens[5:]
        columns = " ".join(_STARTED)
        select = fixed("TBTCO", columns, where, newest_by=columns)
        table = await sap.select(select, 1 if "full-sql" in sap.capabilities else 10_000)
        walls = [wall for row in rows_of(table, _STARTED) if (wall := wall_clock(row, _STARTED))]
        if walls:
            return nearest_moment(max(walls), zone, now)
    return None


def _apart(seconds: float) -> str:
    return f"{show_duration(abs(seconds))} {'ahead of' if seconds > 0 else 'behind'}"
