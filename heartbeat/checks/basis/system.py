"""The `System` port for sapcontrol."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from actors.ports import BeatResult, Clock, Keeper, Read
from events.model.errors import Fault, Trouble
from events.model.types import SystemId
from heartbeat.checks.basis import instances, processes
from heartbeat.checks.basis.visit import ControlSource, Visit
from heartbeat.checks.beat import attempt, together
from heartbeat.checks.check import Check, Outcome
from heartbeat.sap.control.client import Control
from heartbeat.sap.control.replies import GREEN, Instance

PATIENCE = 5.0  # seconds for which an outage's alert waits for its cause
NAMED = 3  # instances, in that alert


class ControlSystem:
    def __init__(self, control: Control, clock: Clock) -> None:
        self.control, self._clock = control, clock

    @property
    def requests(self) -> int:
        return self.control.requests

    def allow_logon(self) -> None:
        """Its refusal is in the log alone."""

    def forget(self) -> None:
        self.control.forget()

    def use_keeper(self, keeper: Keeper) -> None:
        self.control.keeper = keeper

    async def close(self) -> None:
        await self.control.close()

    async def read(self, reads: Sequence[Read[Check]], shown_in: str | None = None) -> BeatResult:
        listed = await self.control.instances()
        visit = Visit(self.control, listed, self._clock.now(), shown_in or "UTC")
        try:
            outcomes = await together(_outcome(visit, read) for read in reads)
        finally:
            visit.close()
        return BeatResult(outcomes, visit.now, None, SystemId())

    async def diagnose(self) -> str:
        """It uses no password, and says nothing where it knows nothing."""
        said: list[str] = []
        with suppress(Trouble, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                listed = await self.control.instances(with_password=False)
                unwell = [each for each in listed if each.colour != GREEN][:NAMED]
                said = [instances.in_words(each, []) for each in unwell]
                said = await together(map(self._of_processes, unwell)) or await self._busy(listed)
        return f"sapcontrol says: {'; '.join(said)}." if said else ""

    async def _of_processes(self, instance: Instance) -> str:
        found = await attempt(self.control.call(instance, "GetProcessList", with_password=False))
        return instances.in_words(instance, [] if isinstance(found, Fault) else found)

    async def _busy(self, listed: list[Instance]) -> list[str]:
        said = []
        for instance in (each for each in listed if "ABAP" in each.features):
            table = await self.control.call(instance, "ABAPGetWPTable", with_password=False)
            dialog = [each for each in map(processes.of_sapcontrol, table) if each.type == "DIA"]
            if dialog and not any(process.is_free for process in dialog):
                said.append(f"all {len(dialog)} dialog work processes of {instance.name} are busy")
        return said[:NAMED]


async def _outcome(visit: Visit, read: Read[Check]) -> Outcome:
    ((source, filters),) = read.check.parts
    return await attempt(cast(ControlSource, source).read(visit, filters, read.window))
