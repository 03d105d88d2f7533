"""The `Sap` port over RFC."""

import math
import re
from functools import partial
from typing import Any

from actors.ports import Clock
from events.model.errors import Trouble
from events.model.policy import OVER_RFC
from events.model.times import local
from events.model.types import SystemId
from heartbeat.sap.client import Client
from heartbeat.sap.clock import Shown, wall_clock
from heartbeat.sap.dumps import (
    Sighting,
    capped,
    earliest_wall_clock,
    from_table,
    identify,
    moment,
)
from heartbeat.sap.faults import Refusal, neither, reraise_if_systemic
from heartbeat.sap.port import Dumps, Identity, Select, Table
from heartbeat.sap.rfc.library import Raised
from heartbeat.sap.rfc.link import Link
from heartbeat.sap.rfc.read_table import TableReader
from heartbeat.sap.zones import SystemZone
from heartbeat.workspace.settings.schema import ConnectionSettings

# The dump log labels its own columns, in the logon language. This is where they usually are.
_LOG_COLUMNS = {"runtime error": "FIELD1", "program": "FIELD4", "short text": "FIELD9"}
_USER_AND_CLIENT = re.compile(r"(.*)_(\d{3})")


class RfcClient(Client):
    capabilities = OVER_RFC

    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        self._link = Link(settings, clock)
        self._tables = TableReader(self._link.call)
        zone = SystemZone(settings.timezone, clock, self._own_select, self._current_offset)
        super().__init__(settings, clock, self._link, zone)

    async def call(self, function: str, **arguments: object) -> dict[str, Any]:
        request = partial(self._link.call, function, **arguments)
        return await self.guard.spare(function, request, self._sql_works)

    async def _run(self, select: Select, limit: int) -> Table:
        if isinstance(select.over_rfc, str):
            raise Refusal("unavailable", select.over_rfc)
        return await self._tables.read(select.over_rfc, limit)

    async def _show_time(self) -> Shown:
        try:
            shown = await self.call("BDL_GET_CENTRAL_TIMESTAMP")
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return Shown()
        return Shown(wall_clock(shown.get("TAG", ""), shown.get("UHRZEIT", "")))

    async def _ask_system(self) -> SystemId:
        info = await self._system_info()
        return SystemId(info.get("RFCSYSID", ""), self._settings.client or "")

    async def identity(self) -> Identity:
        info = await self._system_info()
        return Identity(info.get("RFCSYSID", ""), info.get("RFCSAPRL", ""))

    async def dumps(self, since: float, limit: int, back_to: float | None = None) -> Dumps:
        return await self.stored_dumps(since if back_to is None else min(since, back_to), limit)

    async def stored_dumps(self, since: float, limit: int, before: float = math.inf) -> Dumps:
        zone = await self.row_zone()
        try:
            return await from_table(
                self._own_select, "SNAP_BEG", zone, self._time.now(), since, limit, before
            )
        except Trouble as no_table:
            reraise_if_systemic(no_table)
            try:
                logged = await self._from_log(zone, since, limit)
                return Dumps([dump for dump in logged.dumps if dump.at < before], logged.cut)
            except Trouble as no_log:
                raise neither(no_table, no_log) from None

    async def cross_check_dumps(self) -> str | None:
        return None  # neither source hides dumps: each refuses outright

    async def _from_log(self, zone: str, since: float, limit: int) -> Dumps:
        now = self._time.now()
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
                what = (at, program, text, row.get("E2E_HOST", ""))
                sightings.append(Sighting(date + time, user, error, client, None, *what))
        except KeyError as missing:
            raise Trouble("bad-reply", f"/SDF/GET_DUMP_LOG gave no {missing}.") from None
        return capped(identify(sightings, since, "log"), limit, cut=False)

    async def _system_info(self) -> dict[str, Any]:
        return dict((await self.call("RFC_SYSTEM_INFO")).get("RFCSI_EXPORT", {}))

    async def _current_offset(self) -> int:
        info = await self._system_info()
        try:
            return int(info["RFCTZONE"]) + (3600 if info["RFCDAYST"] == "X" else 0)
        except (KeyError, ValueError):
            raise Trouble("bad-reply", "RFC_SYSTEM_INFO gave no offset from UTC.") from None
