"""The real service, log and sockets on a fake clock, with a simulated SAP and a webhook."""

import asyncio
import io
import json

import pyjson5
import pytest

from actors.runtime import actor_of
from events.model import types as e
from events.store.reader import read_log
from events.store.upgrade import decode
from heartbeat.operations.dispatch import perform
from heartbeat.service.host import Service
from heartbeat.simulator import Simulator
from heartbeat.workspace.folder import Workspace
from tests.clock import FakeClock
from tests.fakes.webhook import FakeWebhook

DUMPS = {"id": "dumps", "description": "New dumps", "connectionId": "dev100", "category": "dump"}


def query(sql, id="query", **fields):
    return {"id": id, "description": "Rows", "connectionId": "dev100", "sampleQuery": sql} | fields


def reminder(start, id="reminder", **fields):
    return {"id": id, "description": "Call Basis", "reminderOnly": True, "startAt": start} | fields


def check(type, id=None, **fields):
    return {"id": id or type, "connectionId": "dev100", "check": {"type": type} | fields}


def address(sap):
    if not sap.rfc:
        return f'url = "{sap.url}"'
    return "rfc = {" + ", ".join(f'{key} = "{value}"' for key, value in sap.rfc.items()) + "}"


class Rig:
    def __init__(self, folder):
        self.clock = FakeClock()
        self.workspace = Workspace(folder)
        self.workspace.ensure_token()
        self.sap = Simulator(self.clock)
        self.systems = {"dev100": self.sap}
        self.hook = FakeWebhook()
        self.console = io.StringIO()
        self.service = None
        self._read = 0

    async def __aenter__(self):
        await self.sap.start()
        await self.hook.start()
        self.configure()
        return self

    async def __aexit__(self, *_):
        if self.service:
            await self.stop()
        for server in (self.hook, *self.systems.values()):
            await server.stop()

    async def add_system(self, id, **options):
        self.systems[id] = Simulator(self.clock, sid=id[:3].upper(), **options)
        await self.systems[id].start()
        self.configure()
        return self.systems[id]

    async def use_rfc(self):
        pytest.importorskip("pyrfc")
        await self.sap.start_rfc()
        self.configure()

    def configure(self, top="", connection="", tables=""):
        """Write heartbeat.toml, with lines for the top, for each connection, and for the end."""
        systems = "".join(
            f'[connections.{id}]\n{address(sap)}\nclient = "{sap.client}"\nusername = "MONITOR"\n'
            f'password = "demo"\n{connection}\n'
            for id, sap in self.systems.items()
        )
        channel = f'[channels.ops]\ntype = "webhook"\nurl = "{self.hook.url}"\n'
        text = f'listen = "127.0.0.1:0"\n{top}\n{systems}{channel}{tables}'
        self.workspace.settings.write_text(text, encoding="utf-8")

    def write(self, content):
        """Save heartbeat.json, as an editor would."""
        text = content if isinstance(content, str) else json.dumps(content)
        self.workspace.watchlist.write_text(text, encoding="utf-8")

    def file(self):
        return pyjson5.decode(self.workspace.watchlist.read_text(encoding="utf-8"))

    async def start(self, *tasks, settle=True):
        if tasks:
            self.write({"version": 1, "tasks": tasks})
        self.service = Service(self.workspace, self.clock, self.console)
        await self.service.start("service")
        if settle:
            await self.settle()

    async def stop(self):
        service, self.service = self.service, None
        await service.stop()

    async def restart(self, down_for=0):
        await self.stop()
        self.clock.advance(down_for)
        await self.start()

    async def kill(self):
        """End the service with nothing more written, as kill -9 does."""
        self.service.context.ledger.close(SystemExit())
        await asyncio.gather(self.stop(), return_exceptions=True)

    def break_actor(self, ref):
        actor_of(ref).fail(RuntimeError("a bug"))

    @property
    def state(self):
        return self.service.context.ledger.state

    async def settle(self):
        await asyncio.wait_for(self.service.runtime.idle(), 30)

    async def reload(self):
        await self.service.refresh()
        await self.settle()

    async def wait(self, seconds, step=300):
        """Let time pass, in steps, with the service doing all that falls due after each."""
        while seconds > 0:
            self.clock.advance(min(step, seconds))
            seconds -= step
            await self.settle()

    async def beat(self, count=1):
        """Wait for so many beats at the default interval. Returns the titles of new alerts."""
        await self.wait(300 * count)
        return self.titles()

    async def call(self, name, /, **params):
        result = await perform(self.service, name, params, e.Origin("tester", "cli"))
        await self.settle()
        return result

    async def until(self, happened):
        """Wait for a commit with such an event, where something else may hang."""
        found = asyncio.Event()
        self.service.listeners.append(lambda events: any(map(happened, events)) and found.set())
        await asyncio.wait_for(found.wait(), 30)

    def alerts(self):
        """What the webhook has accepted since the last look."""
        new, self._read = self.hook.received[self._read :], len(self.hook.received)
        return new

    def titles(self):
        return [alert["title"] for alert in self.alerts()]

    def events(self, kind=e.Event):
        with read_log(self.workspace.log) as log:
            return [event for _, body, _ in log.rows() if isinstance(event := decode(body), kind)]

    async def task_ids(self):
        return [task["id"] for task in await self.call("list")]
