"""The log of format 1 that every later release must read: `load` it, or make it again with

    python -m tests.audit.format1

It is an SQL dump of a real run against the simulator, and holds every type of event. Once format 1
is released, it must never be made again.
"""

import asyncio
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from actors import journal
from tests.clock import at
from tests.fake_model import FakeModel
from tests.rig import DUMPS, Rig, query, reminder

DUMP = Path(__file__).with_suffix(".sql")
BEGINS = at("2026-03-03T08:00:00Z")


def load(folder):
    """Returns the log's path in the workspace `folder`."""
    log = folder / ".heartbeat" / "events.db"
    log.parent.mkdir()
    with closing(sqlite3.connect(log)) as db:
        db.executescript(DUMP.read_text(encoding="utf-8"))
    return log


async def live(rig, model):
    top = f'model = "small"\nmodelUrl = "{model.url}"\nmaxConsecutiveErrors = 4\ntimezone = "CET"'
    rig.configure(top)
    model.dismiss("ZTEST", "Ignore test programs")
    rig.sap.add_dumps(2)
    free = {"id": "free", "description": "Odd dumps", "connectionId": "dev100", "maxChecks": 1}
    dumps = DUMPS | {"cooldownMinutes": 20, "checkInstructions": ["Ignore test programs"]}
    await rig.start(dumps, free, query("SELECT a FROM znone"), reminder("2026-03-03T08:05:00Z"))
    await rig.call("remove", taskId="query")
    rig.sap.add_dumps(program="ZTEST")
    await rig.beat()
    rig.sap.add_dumps(error="TIME_OUT")
    await rig.beat(3)

    await rig.call("silence", until="10m", reason="Kernel patch", connections="dev100")
    await rig.beat(2)
    await rig.call("edit", taskId="dumps", changes={"cooldownMinutes": 0})
    rig.sap.outage = "down"
    await rig.beat(4)
    rig.sap.outage, rig.hook.status = None, 503
    await rig.beat(3)
    rig.hook.status = 200
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().replace("channels.ops", "channels.basis"))
    await rig.reload()

    await rig.call("pause")
    await rig.beat(2)
    await rig.call("resume")
    await rig.kill()
    rig.clock.advance(1800)
    rig.sap.password = "changed"
    await rig.start()
    rig.write("{")
    await rig.reload()
    await rig.stop()


async def make(folder):
    os.environ["OPENAI_API_KEY"], journal.SNAPSHOT_EVERY = "none", 0
    rig = Rig(folder)
    rig.clock.jump(BEGINS - rig.clock.now())
    async with rig, FakeModel() as model:
        await live(rig, model)
    with closing(sqlite3.connect(rig.workspace.log)) as db:
        lines = ["PRAGMA auto_vacuum = INCREMENTAL;", *db.iterdump(), "PRAGMA user_version = 1;"]
    DUMP.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(make(Path(scratch)))
