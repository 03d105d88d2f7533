"""All that the service talks to, in one process: SAP systems, a webhook, and scrape targets.

It prints their addresses as one line of JSON, and serves on loopback until its input closes.
"""

import asyncio
import itertools
import json
import random
import sys
import threading
import time
from collections import deque

import workload
from aiohttp import web

from heartbeat.service.clock import SystemClock
from heartbeat.simulator.backlog import OldSystem
from heartbeat.simulator.serve import ControlledSimulator, keep_busy

SMALL_TARGET = "".join(f"# TYPE value_{n} gauge\nvalue_{n} {n}\n" for n in range(5))


async def listen():
    heard = deque(maxlen=1000)  # by the webhook

    async def answer(request):
        body = await request.read()
        if request.path == "/heard":
            return web.json_response(list(heard))
        if body:
            alert = json.loads(body)
            heard.append({"at": time.time(), "kind": alert["kind"], "title": alert["title"]})
        return web.Response(text=SMALL_TARGET if request.method == "GET" else "")

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return f"127.0.0.1:{runner.addresses[0][1]}"


def in_a_thread():
    """So that a large reply of a system does not hold up an alert."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(listen(), loop).result()


async def churn(systems, mix, tasks, per_second):
    """Each change stays for a minute, and its clearing is a further change."""
    dice, undo = random.Random(1), deque()
    for serial in itertools.count(1):
        await asyncio.sleep(1 / per_second)
        while not (
            clear := workload.change(dice.choice(systems), mix, dice.randrange(tasks), serial)
        ):
            pass
        undo.append(clear)
        if len(undo) > 60 * per_second:
            undo.popleft()()


async def main(systems, tasks, mix, latency=0, changes_per_second=0, targets=0, backlog=0):
    saps = [ControlledSimulator(SystemClock()) for _ in range(systems)]
    for sap in saps:
        workload.prepare(sap, mix, tasks)
        sap.latency = latency
        await sap.start()
    olds = [OldSystem(sap, backlog) for sap in saps if backlog]
    traffic = [asyncio.create_task(keep_busy(old)) for old in olds]
    addresses = {
        "systems": [sap.url for sap in saps],
        "webhook": f"http://{in_a_thread()}/",
        "targets": [await listen() for _ in range(targets)],
    }
    print(json.dumps(addresses), flush=True)
    changing = changes_per_second and asyncio.create_task(
        churn(saps, mix, tasks, changes_per_second)
    )
    await asyncio.to_thread(sys.stdin.read)
    for task in filter(None, [changing, *traffic]):
        task.cancel()


if __name__ == "__main__":
    asyncio.run(main(**json.loads(sys.argv[1])))
