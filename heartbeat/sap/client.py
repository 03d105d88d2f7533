"""What the clients of both transports do alike."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from actors.ports import Clock
from events.model.errors import Trouble
from events.model.times import DAY, MINUTE
from events.model.types import SystemId
from heartbeat.sap.certificate import certificate_of
from heartbeat.sap.clock import SapClock, Shown
from heartbeat.sap.dumps import position_from_table
from heartbeat.sap.faults import NO_LOGON, Refusal, reraise_if_systemic
from heartbeat.sap.guard import Guard
from heartbeat.sap.port import Analysis, Certificate, GatewayError, Select, Table
from heartbeat.sap.statements import fixed, none_of
from heartbeat.sap.zones import SystemZone
from heartbeat.workspace.settings.schema import ConnectionSettings

RELEASE = fixed("SVERS", "VERSION")


class Transport(Protocol):
    guard: Guard
    requests: int
    logons: int

    async def ping(self) -> None: ...

    async def close(self) -> None: ...


class Client(ABC):
    def __init__(
        self, settings: ConnectionSettings, clock: Clock, transport: Transport, zone: SystemZone
    ) -> None:
        self._settings, self._clock, self._transport = settings, clock, transport
        self.guard = transport.guard
        self.username = settings.username
        self._zone = zone
        self._time = SapClock(clock, zone, self._show_time)
        self._system = SystemId()
        self._system_at_logon = 0
        self._system_due = -math.inf  # monotonic
        self._sql_dumped_at = -math.inf  # monotonic
        self._minds_subqueries = False

    @abstractmethod
    async def _run(self, select: Select, limit: int) -> Table: ...

    @abstractmethod
    async def _show_time(self) -> Shown: ...

    @abstractmethod
    async def _ask_system(self) -> SystemId: ...

    @property
    def requests(self) -> int:
        return self._transport.requests

    @property
    def skew(self) -> float:
        return self._time.skew

    @property
    def knows_clock(self) -> bool:
        return self._time.is_known

    def allow_logon(self) -> None:
        self.guard.refused = False

    def forget(self) -> None:
        self._time.forget()
        self._system_due = -math.inf

    async def ping(self) -> None:
        await self._transport.ping()

    async def close(self) -> None:
        await self._transport.close()

    async def zone(self) -> str:
        return await self._zone.get()

    async def row_zone(self) -> str:
        return await self._time.row_zone()

    async def select(self, select: Select, limit: int) -> Table:
        return await self.guard.spare(select, partial(self._run, select, limit), self._sql_works)

    async def dump_analysis(self, id: str) -> Analysis:
        """The dump table has only the position."""
        return Analysis({}, await position_from_table(self._own_select, id))

    async def certificate(self) -> Certificate:
        return await certificate_of(self._settings)

    async def gateway_errors(self, top: int) -> list[GatewayError]:
        raise Refusal("unavailable", "Only ADT has the gateway's error log.")

    async def call(self, function: str, **arguments: object) -> dict[str, Any]:
        raise Refusal("unavailable", "Only RFC can call a function.")

    async def finds_nothing(self, selects: Sequence[Select]) -> bool:
        # A system that ignored the subqueries would call everything empty for ever.
        if not self._minds_subqueries:
            if (await self._run(none_of([RELEASE], RELEASE), 1)).rows:
                raise Trouble("bad-reply", "SAP ignores a subquery.")
            self._minds_subqueries = True
        return bool((await self._run(none_of(selects, RELEASE), 1)).rows)

    async def _own_select(self, select: Select, limit: int) -> Table:
        """A read that no task asked for is not worth a dump, so it waits until SQL works again."""
        if self._clock.monotonic() - self._sql_dumped_at < DAY:
            raise Trouble("dumped", "Every query ends in a runtime error. ST22 has the cause.")
        return await self.select(select, limit)

    async def try_sql(self) -> None:
        try:
            await self._run(RELEASE, 1)
        except Refusal:
            pass  # to refuse this one table, SAP had to run the query
        except Trouble as trouble:
            if trouble.fault.kind == "dumped":
                self._sql_dumped_at = self._clock.monotonic()
            raise
        self._sql_dumped_at = -math.inf

    async def _sql_works(self) -> bool:
        try:
            await self.try_sql()
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return False
        return True

    async def system_id(self) -> SystemId:
        # A session cannot outlive its system, so only a new logon can lead to another.
        now = self._clock.monotonic()
        if now >= self._system_due or self._system_at_logon != self._transport.logons:
            try:
                self._system = await self._ask_system()
            except Trouble as trouble:
                if trouble.fault.kind in NO_LOGON:
                    raise
                self._system = SystemId()
            self._system_at_logon = self._transport.logons
            self._system_due = now + (DAY if self._system.sid else 15 * MINUTE)
        return self._system
