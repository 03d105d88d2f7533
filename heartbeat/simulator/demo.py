"""`heartbeat demo`: the real service against a simulated SAP, in a temporary workspace."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from events.model import types as e
from events.model.errors import Failure
from heartbeat.operations.dispatch import perform
from heartbeat.service.clock import SystemClock
from heartbeat.service.host import Service
from heartbeat.simulator import Simulator
from heartbeat.workspace.folder import Workspace

SETTINGS = """
every = "1s"
maxConsecutiveErrors = 4

[connections.dev100]
url = "{url}"
client = "100"
username = "MONITOR"
password = "demo"
sapcontrol = {{ url = "{sapcontrol}" }}
"""


class _Stage:
    def __init__(self, service: Service, out: TextIO) -> None:
        self._service, self._out = service, out
        self._events: asyncio.Queue[e.Event] = asyncio.Queue()
        service.listeners.append(self._hear)

    def _hear(self, events: Sequence[e.Event]) -> None:
        for event in events:
            self._events.put_nowait(event)

    def narrate(self, text: str) -> None:
        print(f"\n# {text}", file=self._out, flush=True)

    async def call(self, operation: str, **params: Any) -> Any:
        return await perform(self._service, operation, params, e.Origin("demo", "cli"))

    async def add(self, **task: Any) -> None:
        await self.call("add", task=task)

    async def show_open(self) -> None:
        for each in await self.call("open"):
            print(
                f"  {each['id']}  {each['state']:12}  {each['title']}", file=self._out, flush=True
            )

    async def until(self, happened: Callable[[e.Event], bool]) -> None:
        try:
            async with asyncio.timeout(30):
                while not happened(await self._events.get()):
                    pass
        except TimeoutError:
            raise Failure("The demo is stuck: what should have happened did not.") from None

    async def alert(self) -> None:
        await self.until(
            lambda event: isinstance(event, e.DeliveryTried) and event.channel == "stdout"
        )


async def run_demo(out: TextIO) -> None:
    clock = SystemClock()
    sap = Simulator(clock)
    await sap.start()
    await sap.start_sapcontrol()
    try:
        with TemporaryDirectory(prefix="heartbeat-demo-") as folder:
            workspace = Workspace(Path(folder))
            settings = SETTINGS.format(url=sap.url, sapcontrol=sap.sapcontrol_url)
            workspace.settings.write_text(settings)
            with workspace.lock("log"):
                service = Service(workspace, clock, out)
                try:
                    await service.start("service")
                    await _play(_Stage(service, out), sap)
                finally:
                    await service.stop()
    finally:
        await sap.stop()


async def _play(stage: _Stage, sap: Simulator) -> None:
    stage.narrate("A simulated SAP system, DEV100, has 5 dumps. Heartbeat checks it every second.")
    sap.add_dumps(3, error="TIME_OUT", program="ZBILLING_RUN", at=sap.clock.now() - 600)
    sap.add_dumps(2, at=sap.clock.now() - 120)
    sap.set_transport("DEVK900001", "D")
    await stage.add(description="Monitor for new ST22 dumps", category="dump", priority="high")
    await stage.add(
        description="Watch transport DEVK900001 for release",
        category="transport",
        removeWhenDone=True,
    )
    await stage.alert()

    stage.narrate("The next two checks see the same 5 dumps: silence.")
    for _ in range(2):
        await stage.until(lambda event: isinstance(event, e.Beat))

    stage.narrate("Two more dumps happen.")
    sap.add_dumps(2, error="DBSQL_DUPLICATE_KEY_ERROR", program="ZORDER_IMPORT", user="BATCH")
    await stage.alert()

    stage.narrate("The transport is released.")
    sap.set_transport("DEVK900001", "R")
    await stage.alert()

    await _play_an_incident(stage, sap)

    stage.narrate("A reminder is set for one second from now.")
    await stage.add(description="Review the batch job", reminderOnly=True, startAt="in 1 second")
    await stage.alert()

    stage.narrate("SAP goes down. Three failed beats raise a problem, and sapcontrol knows why.")
    sap.set_instance("GRAY")
    sap.outage = "down"
    await stage.alert()
    stage.narrate("Here the fourth failed beat auto-pauses that system.")
    await stage.alert()

    stage.narrate("SAP is back. Heartbeat finds out by itself, and resumes.")
    sap.set_instance("GREEN")
    sap.outage = None
    await stage.alert()
    stage.narrate("That was the demo. To watch your own system: heartbeat init")


async def _play_an_incident(stage: _Stage, sap: Simulator) -> None:
    stage.narrate("A queue is blocked. That opens an incident, as each cause of dumps has.")
    day, time = sap.date_time(sap.now())
    entry = {"QSTATE": "SYSFAIL", "ERRMESS": "Logon failed", "QRFCDATUM": day, "QRFCUZEIT": time}
    sap.insert("TRFCQOUT", QNAME="R3AD_SALES", DEST="CRM", **entry)
    await stage.add(id="queues", check={"type": "queues-blocked"}, priority="high")
    await stage.alert()

    stage.narrate("Somebody takes it with `heartbeat ack`. This is what `heartbeat open` lists:")
    (queue,) = [each for each in await stage.call("open") if each["taskId"] == "queues"]
    await stage.call("ack", ids=queue["id"])
    await stage.show_open()

    stage.narrate("The queue moves again, and the all-clear follows.")
    sap.execute("DELETE FROM TRFCQOUT WHERE QNAME = 'R3AD_SALES'")
    await stage.alert()
