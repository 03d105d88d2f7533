"""The parts of the `Sap` port that a fake system has no say in."""

from events.model.policy import OVER_ADT
from events.model.types import SystemId
from heartbeat.sap.guard import Guard
from heartbeat.sap.port import Analysis
from heartbeat.workspace.settings.schema import ConnectionSettings


class PlainSap:
    capabilities, knows_clock = OVER_ADT, True

    def __init__(self, clock):
        self.guard = Guard(ConnectionSettings(id="dev"), clock)
        self.skew, self.requests = 0.0, 0

    async def row_zone(self):
        return await self.zone()

    async def system_id(self):
        return SystemId("DEV", "100")

    async def stored_dumps(self, since, limit):
        return await self.dumps(since, limit)

    async def dump_analysis(self, id):
        return Analysis({}, ())

    def forget(self):
        pass
