"""Kill the service at random moments under load, then check that nothing was lost or repeated.

    python ops/proof/kill.py [--kills 200] [--seed 1]

SAP and the webhook live in this process, on loopback. The service and the commands are children.
"""

import argparse
import asyncio
import itertools
import json
import random
import re
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from aiohttp import web

from events.apply import apply
from events.model import types as e
from events.model.alert import alert_json
from events.model.state import State
from events.rules.escalation import Agenda
from events.store.chain import GENESIS, verified
from events.store.reader import read_log
from heartbeat.service.clock import SystemClock
from heartbeat.simulator import Simulator
from heartbeat.workspace.folder import Workspace

WATCHES = [
    *({"id": f"dumps-{n}", "category": "dump"} for n in range(8)),
    *({"id": f"cooled-{n}", "category": "dump", "cooldownMinutes": 0.05} for n in range(4)),
    *({"id": f"rows-{n}", "sampleQuery": "SELECT as4user FROM e070"} for n in range(8)),
]
SETTINGS = """
every = "1s"
listen = "127.0.0.1:0"
timezone = "UTC"
[connections.dev100]
url = "{sap}"
client = "100"
username = "MONITOR"
password = "demo"
[channels.ops]
type = "webhook"
url = "{hook}/ops"
[channels.chat]
type = "webhook"
url = "{hook}/chat"
pace = true
[channels.boss]
type = "webhook"
url = "{hook}/boss"
after = "2s"
[channels.duty]
type = "pagerduty"
url = "{hook}/duty"
key = "trial"
"""


class Trial:
    def __init__(self, folder: Path, seed: int) -> None:
        self.workspace = Workspace(folder)
        self.random = random.Random(seed)
        self.sap = Simulator(SystemClock())
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.planted: list[str] = []  # each is the user of one dump and of one request
        self.acknowledged: set[str] = set()
        self.received: dict[str, list[dict[str, Any]]] = defaultdict(list)  # by channel
        self.taken: set[str] = set()  # incidents whose `ack` was answered
        self.loading = True
        self.command: Process | None = None
        self.numbers = itertools.count()

    async def spawn(self, *args: str) -> Process:
        command = (sys.executable, "-m", "heartbeat", "-C", str(self.workspace.root), *args)
        return await asyncio.create_subprocess_exec(*command, stdout=DEVNULL, stderr=PIPE)

    async def receive(self, request: web.BaseRequest) -> web.Response:
        with suppress(ConnectionError):
            alert = await request.json()
            if not (self.loading and self.random.random() < 0.02):
                self.received[request.path.strip("/")].append(alert)
                await asyncio.sleep(0.003)  # so that kills fall between a delivery and its record
                return web.Response()
        return web.Response(status=503)

    # The load

    async def plant(self) -> None:
        while self.loading:
            self.planted.append(user := f"U{len(self.planted):06}")
            self.sap.add_dumps(user=user, program=f"Z{len(self.planted) // 25}")
            self.sap.insert("E070", TRKORR=f"DEVK{user[1:]}", AS4USER=user)
            await asyncio.sleep(self.random.uniform(0, 0.6))

    def new_task(self) -> dict[str, Any]:
        """A reminder that is soon due, or one that is still to be there at the end."""
        number = next(self.numbers)
        id, wait = (f"soon-{number}", 3) if number % 2 else (f"later-{number}", 86400)
        return {"id": id, "description": id, "reminderOnly": True, "startAt": f"in {wait} seconds"}

    async def add_by_command(self) -> None:
        while self.loading:
            task = self.new_task()
            self.command = await self.spawn("add", "--task", json.dumps(task))
            await self.ended(self.command)
            if self.command.returncode == 0:
                self.acknowledged.add(task["id"])
                self.counts["adds acknowledged by command"] += 1

    async def add_over_http(self) -> None:
        headers = {"Authorization": f"Bearer {self.workspace.ensure_token()}"}
        async with aiohttp.ClientSession(headers=headers) as http:
            while self.loading:
                await asyncio.sleep(self.random.uniform(0, 0.15))
                with suppress(OSError, aiohttp.ClientError):
                    url, task = f"{self.workspace.address.read_text()}/api/add", self.new_task()
                    async with http.post(url, json={"task": task}) as reply:
                        if reply.status == 200:
                            self.acknowledged.add(task["id"])
                            self.counts["adds acknowledged over HTTP"] += 1

    async def take_incidents(self) -> None:
        headers = {"Authorization": f"Bearer {self.workspace.ensure_token()}"}
        async with aiohttp.ClientSession(headers=headers) as http:
            while self.loading:
                await asyncio.sleep(self.random.uniform(0, 0.5))
                with suppress(OSError, aiohttp.ClientError, IndexError, KeyError):
                    api = f"{self.workspace.address.read_text()}/api"
                    async with http.get(f"{api}/open") as reply:
                        id = (await reply.json())[0]["id"]
                    async with http.post(f"{api}/ack", json={"ids": [id]}) as reply:
                        if reply.status == 200:
                            self.taken.add(id)

    async def read_the_file(self) -> None:
        while self.loading:
            self.counts["reads of heartbeat.json"] += 1
            try:
                assert len(json.loads(self.workspace.watchlist.read_bytes())["tasks"]) >= 20
            except PermissionError:  # Windows, during the swap
                pass
            except (OSError, ValueError, AssertionError) as error:
                self.faults.append(f"heartbeat.json was not whole: {error!r}")
            await asyncio.sleep(0.02)

    # The kills

    async def ended(self, process: Process) -> str:
        said = (await process.communicate())[1].decode(errors="replace")
        if "Traceback" in said:
            self.faults.append(said)
        return said

    async def kill(self, kills: int) -> None:
        start_up = 1.0
        for turn in range(kills):
            began, service = time.monotonic(), await self.spawn("run")
            assert service.stderr
            if turn % 3 == 2:  # its later half, as the rest is Python's imports
                await asyncio.sleep(start_up * self.random.uniform(0.5, 1))
                said = ""
            else:
                said = (await service.stderr.readline()).decode()
                start_up = time.monotonic() - began
                await asyncio.sleep(self.random.uniform(0, 1.2))
            if service.returncode is None:
                service.kill()
            else:
                self.faults.append(f"The service ended by itself: {said}")
            said += await self.ended(service)
            self.counts[f"kills {'at work' if 'is running' in said else 'during start-up'}"] += 1
            if turn % 5 == 4 and self.command and self.command.returncode is None:
                await asyncio.sleep(self.random.uniform(0, 0.3))  # it may have the log by then
                with suppress(ProcessLookupError):
                    self.command.kill()
                    self.counts["commands killed too"] += 1

    async def drain(self) -> None:
        """Let one last service finish what is owed."""
        await self.ended(await self.spawn("trigger"))
        await self.ended(await self.spawn("close", "--on", "dev100"))
        self.sap.add_dumps(user="U999999", program="ZLAST")  # news, which takes all repeats along
        self.sap.insert("E070", TRKORR="DEVK999999", AS4USER="U999999")
        self.planted.append("U999999")
        service, since = await self.spawn("run"), time.time()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(120):
                    while not self.is_drained(since):
                        await asyncio.sleep(0.3)
        finally:
            service.kill()
            await self.ended(service)

    def is_drained(self, since: float) -> bool:
        with read_log(self.workspace.log) as log:
            state = log.state()[0]
        if Agenda(state, time.time()).next_at() < time.time() + 60:
            return False
        return not state.pending and all(
            id.startswith("later") or ((w.read_until or 0) > since and not (w.held or w.waiting))
            for id, w in state.tasks.items()
        )

    # The verdict

    def judge(self) -> None:
        replayed, events = State(), []
        with read_log(self.workspace.log) as log:
            self.expect("SQLite's check", log.db.execute("PRAGMA integrity_check"), [("ok",)])
            for event, _ in verified(log.rows(), 0, GENESIS):
                apply(replayed, event)
                events.append(event)
        raised = [event.alert for event in events if isinstance(event, e.AlertRaised)]
        distinct = {json.dumps(alert, sort_keys=True) for alert in self.received["ops"]}
        owed = (json.dumps(alert_json(alert), sort_keys=True) for alert in raised)
        self.expect("Alerts at the webhook", distinct, owed)

        told = [
            (alert.task, re.findall(r"U\d{6}", finding.id + finding.summary)[0])
            for alert in raised
            for finding in alert.findings
        ]
        self.expect("Findings", told, itertools.product([w["id"] for w in WATCHES], self.planted))
        self.expect("Problems", (a.title for a in raised if a.kind == "problem"), [])

        added = [event.task for event in events if isinstance(event, e.TaskAdded)]
        self.expect("Adds", added, {*added, *self.acknowledged})
        fired = [alert.task for alert in raised if alert.kind == "reminder"]
        self.expect("Reminders", fired, (id for id in added if id.startswith("soon")))
        in_file = (
            task["id"] for task in json.loads(self.workspace.watchlist.read_bytes())["tasks"]
        )
        self.expect("Tasks in the file", in_file, (id for id in added if not id.startswith("soon")))
        self.counts |= {
            "events in the chain": len(events),
            "findings": len(told),
            "reminders": len(fired),
            "alerts": len(raised),
            "deliveries repeated under the same id": len(self.received["ops"]) - len(distinct),
        }
        self.judge_incidents(replayed, events)

    def judge_incidents(self, state: State, events: list[e.Event]) -> None:
        raised = [event.alert for event in events if isinstance(event, e.AlertRaised)]
        messages = self.received["chat"]
        in_chat = {id for message in messages for id in message.get("alerts", [message["id"]])}
        self.expect("Alerts in the chat", in_chat, (alert.id for alert in raised))

        taken: set[str] = set()
        escalated = []
        for event in events:
            if isinstance(event, e.IncidentAcknowledged):
                taken.add(event.incident)
            elif isinstance(event, e.AlertRaised):
                taken -= {m.episode.incident for m in event.alert.mentions if m.news}
            elif isinstance(event, e.NoticeRaised) and event.notice.notice == "escalation":
                escalated.append(event.notice)
                self.expect("Escalations after an ack", taken & {*event.notice.incidents}, [])
        logged = {event.incident for event in events if isinstance(event, e.IncidentAcknowledged)}
        self.expect("Acknowledgements", logged & self.taken, self.taken)
        episodes = [notice.mentions[0].episode.key for notice in escalated]
        self.expect("Escalations", episodes, set(episodes))
        at_the_boss = {message["id"] for message in self.received["boss"] if "notice" in message}
        self.expect("Escalations that arrived", at_the_boss, (notice.id for notice in escalated))

        last = {event["dedup_key"]: event["event_action"] for event in self.received["duty"]}
        on_duty = (key for key, action in last.items() if action != "resolve")
        self.expect("Open at PagerDuty", on_duty, (i.episode.key for i in state.open_incidents()))
        self.counts |= {
            "messages in the chat": len(messages),
            "incidents": len({id for alert in raised for id in alert.incidents}),
            "incidents taken": len(self.taken),
            "escalations": len(escalated),
        }

    def expect(self, what: str, found: Any, wanted: Any) -> None:
        found, wanted = Counter(found), Counter(wanted)
        for word, wrong in (("missing", wanted - found), ("too many", found - wanted)):
            if wrong:
                self.faults.append(f"{what}: {wrong.total()} {word}, such as {[*wrong][:3]}")

    async def run(self, kills: int) -> None:
        hook = web.ServerRunner(web.Server(self.receive, access_log=None), shutdown_timeout=0.1)
        await hook.setup()
        await web.TCPSite(hook, "127.0.0.1", 0).start()
        await self.sap.start()
        url = f"http://127.0.0.1:{hook.addresses[0][1]}"
        self.workspace.settings.write_text(SETTINGS.format(sap=self.sap.url, hook=url))
        self.workspace.watchlist.write_text(json.dumps({"tasks": WATCHES}))
        async with asyncio.TaskGroup() as load:
            load.create_task(self.take_incidents())
            for work in (self.plant, self.add_by_command, self.add_over_http, self.read_the_file):
                load.create_task(work())
            await self.kill(kills)
            self.loading = False
        await self.drain()
        await self.ended(await self.spawn("list"))  # the last kill may have left the file behind
        await self.sap.stop()
        await hook.cleanup()
        self.judge()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        trial = Trial(Path(folder), options.seed)
        asyncio.run(trial.run(options.kills))
    print(json.dumps({**dict(sorted(trial.counts.items())), "faults": trial.faults}, indent=2))
    sys.exit(bool(trial.faults))


if __name__ == "__main__":
    main()
