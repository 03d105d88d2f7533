"""The `Sap` port over RFC."""

import math
import re
from typing import Any

from actors.ports import Clock
from events.errors import Trouble
from events.times import HOUR, local
from heartbeat.sap.dumps import (
    Sighting,
    capped,
    earliest_wall_clock,
    from_table,
    identify,
    moment,
)
from heartbeat.sap.faults import neither, reraise_if_systemic
from heartbeat.sap.port import Dumps, Identity, Select, Table
from heartbeat.sap.rfc.library import Raised
from heartbeat.sap.rfc.link import Link
from heartbeat.sap.rfc.read_table import TableReader
from heartbeat.sap.zones import SystemZone, skew_of
from heartbeat.settings.schema import ConnectionSettings

# The dump log labels its own columns, in the logon language. This is where they usually are.
_LOG_COLUMNS = {"runtime error": "FIELD1", "program": "FIELD4", "short text": "FIELD9"}
_USER_AND_CLIENT = re.compile(r"(.*)_(\d{3})")


class RfcClient(Link):
    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.skew = 0.0
        self._tables = TableReader(self.call)
        self._zone = SystemZone(settings.timezone, clock, self.select, self._current_offset)
        self._clock_due = -math.inf

    async def select(self, select: Select, limit: int) -> Table:
        if isinstance(select.over_rfc, str):
            raise Trouble("unavailable", select.over_rfc)
        return await self._tables.read(select.over_rfc, limit)

    async def zone(self) -> str:
        zone = await self._zone.get()
        # Replies carry no time, and SAP's clock can be read only with its zone.
        if (now := self._clock.monotonic()) >= self._clock_due:
            try:
                shown = await self.call("BDL_GET_CENTRAL_TIMESTAMP")
                at = moment(shown.get("TAG", ""), shown.get("UHRZEIT", ""), zone, self._now())
                self.skew = skew_of(at, self._clock)
            except Trouble as trouble:
                reraise_if_systemic(trouble)
            self._clock_due = now + HOUR
        return zone

    async def identity(self) -> Identity:
        info = await self._system_info()
        return Identity(info.get("RFCSYSID", ""), info.get("RFCSAPRL", ""))

    async def dumps(self, since: float, limit: int) -> Dumps:
        zone = await self.zone()
        try:
            return await from_table(self.select, "SNAP_BEG", zone, self._now(), since, limit)
        except Trouble as no_table:
            reraise_if_systemic(no_table)
            try:
                return await self._from_log(zone, since, limit)
            except Trouble as no_log:
                raise neither(no_table, no_log) from None

    async def cross_check_dumps(self) -> str | None:
        return None  # neither source hides dumps: each refuses outright

    async def _from_log(self, zone: str, since: float, limit: int) -> Dumps:
        now = self._now()
        try:
            # Whole days: they are right whether SAP bounds date and time together or apart.
            reply = await self.call(
                "/SDF/GET_DUMP_LOG",
                DATE_FROM=earliest_wall_clock(min(since, now), zone)[0],
                TIME_FROM="000000",
                DATE_TO=f"{local(now, zone):%Y%m%d}",
                TIME_TO="235959",
            )
        except Raised as raised:
            if raised.key == "NO_DATA_FOUND":
                return Dumps([])
            raise
        sightings = []
        try:
            labels = {text.lower(): name for name, text in reply["ES_E2E_LOG_STRUCT_DESC"].items()}
            columns = [labels.get(label, usual) for label, usual in _LOG_COLUMNS.items()]
            for row in reply["ET_E2E_LOG"]:
                date, time, user = row["E2E_DATE"], row["E2E_TIME"], row["E2E_USER"]
                both = _USER_AND_CLIENT.fullmatch(user)
                user, client = both.groups() if both else (user, "")
                error, program, text = (row[column] for column in columns)
                at = moment(date, time, zone, now)
                sightings.append(Sighting(date + time, user, error, client, 0, at, program, text))
        except KeyError as missing:
            raise Trouble("bad-reply", f"/SDF/GET_DUMP_LOG gave no {missing}.") from None
        return capped(identify(sightings, since), limit, cut=False)

    async def _system_info(self) -> dict[str, Any]:
        return dict((await self.call("RFC_SYSTEM_INFO")).get("RFCSI_EXPORT", {}))

    async def _current_offset(self) -> int:
        info = await self._system_info()
        try:
            return int(info["RFCTZONE"]) + (3600 if info["RFCDAYST"] == "X" else 0)
        except (KeyError, ValueError):
            raise Trouble("bad-reply", "RFC_SYSTEM_INFO gave no offset from UTC.") from None

    def _now(self) -> float:
        return self._clock.now() + self.skew
