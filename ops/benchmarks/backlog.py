"""The morning routine on an old and busy system, beside an empty one in the same run."""

import asyncio
import json
import statistics
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from stage import cpu, fetch, megabytes, staged, total, verdict

sys.path.append(str(Path(__file__).parents[2]))  # for the tests' rig, which has a fake clock

MB = 1e6


@contextmanager
def watched(process):
    """Its greatest size meanwhile."""
    sizes, done = [], threading.Event()

    def look():
        while not done.wait(0.002):
            sizes.append(megabytes(process))

    thread = threading.Thread(target=look)
    thread.start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()


def one_system(times, every, seconds):
    """Its beats are the Scheduler's own, so that no command's cost is counted with them."""
    with staged(1, 0, "mixed", every=every, backlog=times) as stage, stage.service() as service:
        began = time.monotonic()
        with watched(service) as sizes:
            stage.api("add-preset", preset="morning")
            while is_reading(stage):
                time.sleep(0.5)
            first = time.monotonic() - began
            time.sleep(8)  # its alerts go out, and are logged
        kinds = {alert["kind"] for alert in stage.api("alerts")}
        counted = sum(incident["count"] for incident in stage.api("open"))
        before = (*counters(stage), cpu(service))
        time.sleep(seconds)
        used = cpu(service)
        beats, requests, sent, used = (
            b - a for a, b in zip(before, (*counters(stage), used), strict=True)
        )
    return {
        "first": first,
        "peak": max(sizes),
        "cpu": 1000 * used / beats,
        "requests": round(requests / beats),
        "sent": sent / beats,
        "is_exact": counted == 54_000 * times and "problem" not in kinds,
    }


def is_reading(stage):
    return any(not task.get("checkCount") for task in stage.api("list"))


def counters(stage):
    sap = stage.control(0, "state")
    return total(stage.metrics(), "heartbeat_beats_total"), sap["requests"], sap["sent"]


def quiet_beats():
    print("The morning routine over ADT, on an old system and an empty one")
    empty, old, older = (one_system(times, "2s", 60) for times in (0, 1, 10))
    figure = f"{old['sent'] / 1000:.0f} KB, {old['requests']} requests"
    verdict("A quiet beat", figure, "100 KB, 10", old["sent"] <= 100_000 and old["requests"] <= 10)
    ratio = old["cpu"] / empty["cpu"]
    verdict("Its CPU", f"{old['cpu']:.1f} ms, {empty['cpu']:.1f} ms, {ratio:.2f}x", 3, ratio <= 3)
    ratio = old["peak"] / empty["peak"]
    figure = f"{old['peak']:.0f} MB, {empty['peak']:.0f} MB, {ratio:.2f}x"
    verdict("Peak memory", figure, 1.5, ratio <= 1.5)
    print(f"  First read: {old['first']:.1f} s; of ten times as much, {older['first']:.1f} s")
    ratios = [older[figure] / old[figure] for figure in ("cpu", "sent", "requests")]
    figure = "exact" if older["is_exact"] and old["is_exact"] else "NOT exact"
    figure += ", {:.2f}x the CPU, {:.2f}x the bytes, {:.2f}x the requests".format(*ratios)
    verdict("Ten times as much", figure, "exact, 2x", older["is_exact"] and max(ratios) <= 2)
    print(f"  Its peak memory: {older['peak']:.0f} MB")


async def _day(transport):
    from heartbeat.simulator.backlog import OldSystem
    from tests.rig import Rig

    with TemporaryDirectory() as folder:
        async with Rig(Path(folder)) as rig:
            if transport == "rfc":
                await rig.use_rfc()
            sap, old, sent = rig.sap, OldSystem(rig.sap), []
            await rig.start()
            await rig.call("add-preset", preset="morning")
            await rig.wait(1)
            first = sap.sent
            for beat in range(288):
                rig.clock.advance(299)
                old.go_on(300)
                if beat % 48 == 4:
                    old.swap(10)
                before = sap.sent
                await rig.wait(1)
                sent.append(sap.sent - before)
            assert len(rig.alerts()) == 3 + 2 * 6
            return first, sent


def a_day():
    print("A day at 5m on a fake clock, with the first read. Six times, ten rows come and ten go")
    for transport, most in (("adt", 100), ("rfc", 300)):
        first, sent = asyncio.run(_day(transport))
        day = (first + sum(sent)) / MB
        figure = f"{day:.0f} MB, of which {first / MB:.0f} at first"
        verdict(f"Over {transport.upper()}", figure, f"{most} MB", day <= most)
        print(f"  The median beat: {statistics.median(sent) / 1000:.0f} KB")
        if transport == "adt":
            worst = max(sent[4::48]) / MB
            verdict("Ten come and ten go in each table", f"{worst:.2f} MB", "1 MB", worst <= 1)


def twenty_systems():
    print("20 old systems in one service, through their first read")
    with staged(20, 0, "mixed", every="5m", backlog=1) as stage, stage.service() as service:
        address, waits = stage.workspace.address.read_text(), []
        for number in range(60):
            due = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 5 + 2 * number))
            task = {"id": f"r{number}", "description": due, "reminderOnly": True, "startAt": due}
            stage.api("add", task=task)
        began = time.monotonic()
        with watched(service) as sizes:
            for number in range(20):
                stage.api("add-preset", preset="morning", connections=[f"s{number}"])
            while sum(heard["kind"] == "finding" for heard in _heard(stage)) < 60:
                asked = time.monotonic()
                fetch(f"{address}/metrics")
                waits.append(time.monotonic() - asked)
                time.sleep(0.2)
            seconds = time.monotonic() - began
            time.sleep(5)
        late = [h["at"] - _moment(h["title"]) for h in _heard(stage) if h["kind"] == "reminder"]
        after = megabytes(service)
    print(f"  All were read after {seconds:.0f} s")
    verdict("Memory", f"{max(sizes):.0f} MB at most, then {after:.0f}", "400 MB", max(sizes) <= 400)
    verdict("/metrics", f"{max(waits):.2f} s at most, of {len(waits)}", "1 s", max(waits) <= 1)
    verdict("Reminders", f"{max(late):.2f} s late at most, of {len(late)}", "1 s", max(late) <= 1)


def _heard(stage):
    return json.loads(fetch(f"{stage.addresses['webhook']}heard"))


def _moment(title):
    return datetime.fromisoformat(title.split()[-1]).timestamp()
