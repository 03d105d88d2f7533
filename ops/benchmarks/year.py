"""A year of 60 tasks on 12 systems at 5m: what it costs to keep, and to ask about. Linux or macOS.

    python ops/benchmarks/year.py [--days 365] [--keep FOLDER]

The readings are made up. The events come from the real rules, and go through the real Journal and
Log. Each figure is then taken from the real command, in a process of its own.
"""

import argparse
import asyncio
import io
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from events.model import subjects
from events.model import types as e
from events.model.alert import Attempt
from events.model.finding import Finding, Reading
from events.model.times import DAY, iso
from events.rules import delivery, findings, health, readings
from heartbeat.service.clock import SystemClock
from heartbeat.service.host import Service
from heartbeat.simulator import Simulator
from heartbeat.workspace.folder import Workspace

SYSTEMS = [f"{sid}{n}00" for sid in ("dev", "qas", "prd") for n in (1, 2, 3, 4)]
EVERY = 300
NEWS = 1 / 288  # a task finds something about once a day
OUTAGE = 1 / 10_000  # of a system, about once a month
TASKS = {
    "dumps": {"category": "dump", "cooldownMinutes": 30},
    "jobs": {"category": "job"},
    "idocs": {"category": "idoc"},
    "requests": {"sampleQuery": "SELECT trkorr FROM e070 WHERE trstatus = 'L'"},
    "client": {"sampleQuery": "SELECT mandt FROM t000 WHERE cccategory = 'X'"},
}


class Calendar(SystemClock):
    def __init__(self, at):
        self.at = at

    def now(self):
        return self.at


def set_up(workspace, url):
    logon = f'url = "{url}"\nclient = "100"\nusername = "MONITOR"\npassword = "demo"\n'
    systems = "".join(f"[connections.{id}]\n{logon}" for id in SYSTEMS)
    channel = f'[channels.ops]\ntype = "webhook"\nurl = "{url}"\n'
    workspace.settings.write_text(
        f'listen = "127.0.0.1:0"\ntimezone = "Europe/Berlin"\n{systems}{channel}'
    )
    tasks = [
        {"id": f"{id}-{name}", "description": f"New {name}", "connectionId": id} | fields
        for id in SYSTEMS
        for name, fields in TASKS.items()
    ]
    workspace.watchlist.write_text(json.dumps({"tasks": tasks}))
    workspace.ensure_token()


def beat(ledger, system, now, dice, down_until):
    state, record, subject = ledger.state, ledger.record, subjects.connection(system)
    watches = [state.tasks[f"{system}-{name}"] for name in TASKS]
    if dice.random() < OUTAGE:
        down_until[system] = now + dice.uniform(600, 4 * 3600)
    if now < down_until.get(system, 0):
        fault = e.Fault("unreachable", "Cannot connect: connection refused.")
        failed = e.Beat(now, system, tuple(w.number for w in watches), fault=fault)
        record(health.fail(state, failed))
    else:
        record(health.recover(state, subject, now))
        read_at = round(now - 0.2, 3)
        news = [watch for watch in watches if dice.random() < NEWS]
        record([e.Beat(now, system, tuple(w.number for w in watches if w not in news), read_at)])
        for watch in news:
            seen = tuple(
                Finding(
                    f"{now:.0f}-{n}-saphost_{system}",
                    f"TIME_OUT in ZREPORT_{dice.randrange(99)} for BATCH at {iso(now // 1 - 60)}",
                    "dump(s)",
                    occurred=now // 1 - 60,
                )
                for n in range(dice.randint(1, 3))
            )
            record([readings.observe(watch, watch.task, Reading(seen), read_at, now)])
        for watch in watches:
            record(findings.settle(state, watch, watch.task, now))
    for channel, owed in list(state.pending.items()):
        for waiting in list(owed.values()):
            record(delivery.tried(state, channel, waiting, Attempt("delivered"), now))


async def generate(workspace, days):
    """With the duty "commands", the service has a Journal, and starts no check of its own."""
    start = time.time() // 1 - days * DAY
    clock, dice, down_until = Calendar(start), random.Random(1), {}
    service = Service(workspace, clock, io.StringIO())
    await service.start("commands")
    ledger = service.context.ledger
    ledger.record([e.ServiceStarted(start, "benchmark")])
    for round_ in range(int(days * DAY / EVERY)):
        for place, system in enumerate(SYSTEMS):
            clock.at = round(start + round_ * EVERY + place * 0.05 + dice.random() / 25, 3)
            beat(ledger, system, clock.at, dice, down_until)
        if round_ % 12 == 11:  # an hour to a commit, which changes nothing that is stored
            await ledger.synced()
    checks = sum(watch.check_count for watch in ledger.state.tasks.values())
    await service.stop()
    return checks


# A child's peak of memory starts at its parent's, so a small process stands between.
TIMER = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, peak)
sys.exit(bool(status))
"""


def line(workspace, *words):
    return [sys.executable, "-m", "heartbeat", "-C", str(workspace.root), *words]


def command(workspace, *words):
    """Seconds, CPU seconds, and the peak of memory in MB."""
    timed = [sys.executable, "-S", "-c", TIMER, *line(workspace, *words)]
    return [float(figure) for figure in subprocess.check_output(timed).split()]


def start_up(workspace):
    """Until the service gives its address. The CPU time includes its first beats and its stop."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(line(workspace, "run"), stdout=quiet, stderr=quiet)
    while not workspace.address.exists():
        if process.poll() is not None:
            sys.exit("The service did not start.")
        time.sleep(0.005)
    ready = time.perf_counter() - began
    process.terminate()
    used = os.wait4(process.pid, 0)[2]
    return ready, used.ru_utime + used.ru_stime


def report(name, measure, *arguments, runs=5):
    figures = zip(*(measure(*arguments) for _ in range(runs)), strict=True)
    wall, cpu, *peak = map(statistics.median, figures)
    memory = f"{peak[0]:6.0f} MB" if peak else ""
    print(f"{name:40}{wall:7.2f} s{cpu:7.2f} s CPU{memory}", flush=True)


def measure(workspace, days):
    def ago(share):
        return iso(time.time() // 1 - days * DAY * share)

    def ask(name, *words, runs=5):
        report(name, command, workspace, *words, runs=runs)

    month = ("--from", ago(0.6), "--to", ago(0.6 - 31 / 365))
    why = ("why", "prd100-dumps", "--at", ago(0.5))
    ask("--version, for comparison", "--version")
    ask("why, half a year back", *why)
    ask("why, now", "why", "prd100-dumps")
    ask("replay --at, half a year back", "replay", "--at", ago(0.5))
    ask("alerts, a month", "alerts", *month, "--json")
    ask("alerts --html, a month", "alerts", *month, "--html", runs=1)
    ask("events, a month", "events", *month, runs=1)
    ask("events, all", "events", runs=1)
    ask("replay --from, all", "replay", "--from", ago(1), runs=1)
    ask("replay --set, all", "replay", "--set", "cooldownMinutes=600", "prd100-dumps", runs=1)
    ask("verify", "verify", runs=1)
    report("service ready", start_up, workspace)
    ask("archive, all but a month", "archive", "--before", ago(31 / 365), runs=1)
    packed = sum(path.stat().st_size for path in workspace.data.glob("events-*"))
    print(f"then: log {workspace.log.stat().st_size / 1e6:.0f} MB, archives {packed / 1e6:.0f} MB")
    ask("why, into the archives", *why)
    ask("why, now", "why", "prd100-dumps")
    ask("alerts, a month in the archives", "alerts", *month, "--json", runs=1)
    report("service ready", start_up, workspace)


async def main(folder, days):
    workspace, sap = Workspace(folder), Simulator(SystemClock())
    await sap.start()
    try:
        set_up(workspace, sap.url)
        checks = await generate(workspace, days)
        size = workspace.log.stat().st_size
        print(f"{checks:,} checks in {size / 1e6:.0f} MB: {size / checks:.1f} bytes each, all told")
        await asyncio.to_thread(measure, workspace, days)
    finally:
        await sap.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=float, default=365)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder to leave it in")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir()
        asyncio.run(main(options.keep or Path(scratch), options.days))
