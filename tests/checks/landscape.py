"""A simulated system, and the real client and checks in front of it."""

from contextlib import asynccontextmanager

import pytest

from actors.ports import Read
from events.model.finding import Reading, Window
from events.model.policy import ConnectionPolicy, Policy
from events.model.task import read_task, tidy
from heartbeat.checks.assignment import assign
from heartbeat.checks.system import SapSystem
from heartbeat.sap.connect import connect
from heartbeat.simulator import Simulator
from heartbeat.workspace.settings.schema import ConnectionSettings, Secret
from tests.clock import NOW, FakeClock


def check_for(plan=(), model=None, system=None, **document):
    task = read_task(tidy({"id": "task", "connectionId": "dev100", **document}))
    policy = Policy(model=model, connections={"dev100": system or ConnectionPolicy()})
    return assign(task, policy, plan)


def builtin(type, **fields):
    return check_for(check={"type": type, **fields})


class Landscape:
    def __init__(self, clock, simulator, system):
        self.clock, self.simulator, self.system = clock, simulator, system

    def ago(self, seconds, *columns):
        """Cells for a moment on the system's wall clock, in one column or two."""
        date, time = self.simulator.date_time(self.clock.now() - seconds)
        return dict(zip(columns, (date, time) if len(columns) == 2 else [date + time], strict=True))

    def add_job(self, name, status, seconds_ago, count="1", user="BATCH"):
        self.simulator.insert(
            "TBTCO",
            JOBNAME=name,
            JOBCOUNT=count,
            STATUS=status,
            SDLUNAME=user,
            **self.ago(seconds_ago, "SDLSTRTDT", "SDLSTRTTM"),
            **(self.ago(seconds_ago, "STRTDATE", "STRTTIME") if status in "RAF" else {}),
            **(self.ago(seconds_ago, "ENDDATE", "ENDTIME") if status in "AF" else {}),
        )

    async def round(self, *reads):
        return await self.system.read(
            [read if isinstance(read, Read) else Read(read, Window()) for read in reads]
        )

    async def outcome(self, check, read_until=None):
        return (await self.round(Read(check, Window(read_until)))).outcomes[0]

    async def findings(self, check, read_until=None):
        outcome = await self.outcome(check, read_until)
        assert isinstance(outcome, Reading), outcome
        return outcome.findings

    async def summaries(self, check, read_until=None):
        return [finding.summary for finding in await self.findings(check, read_until)]


@asynccontextmanager
async def landscape(transport="adt", now=NOW, **options):
    if transport == "rfc":
        pytest.importorskip("pyrfc")
    clock = FakeClock(now)
    simulator = Simulator(clock)
    await (simulator.start() if transport == "adt" else simulator.start_rfc())
    address = {"url": simulator.url} if transport == "adt" else {"rfc": simulator.rfc}
    settings = ConnectionSettings(
        id="dev100",
        client="100",
        username=simulator.username,
        password=Secret(simulator.password),
        **address,
    )
    system = SapSystem(connect(settings, clock), clock, **options)
    try:
        yield Landscape(clock, simulator, system)
    finally:
        await system.close()
        await simulator.stop()
