"""Wrote the workspaces in `format1`. They are frozen, and this is the record of how.

It runs only on release 0.1.0: copy this folder to tests/upgrade in e21c7a4, and there run
`python -m tests.upgrade.write_format1 FOLDER`.
"""

import asyncio
import json
import os
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from events.chain import FORMAT
from events.times import iso
from heartbeat.audit.storage import archive
from tests.audit.helpers import audit
from tests.fake_model import FakeModel
from tests.upgrade import story

from events import types as e
from tests.rig import DUMPS, Rig, query, reminder


def check(id, type, on="dev100", **fields):
    return {"id": id, "description": id, "connectionId": on, "check": {"type": type} | fields}


TASKS = [
    DUMPS | {"cooldownMinutes": 180},
    DUMPS | {"id": "judged", "checkInstructions": ["Ignore test programs"]},
    DUMPS | {"id": "storm", "alertThreshold": 5},
    check("jobs", "jobs"),
    check("delayed", "jobs-delayed"),
    check("idocs", "idocs-error"),
    check("logs", "application-log"),
    check("client", "client-open"),
    check("import", "transport-imported", transport="OLDK900007"),
    check("release", "transport-released", transport="DEVK900001") | {"removeWhenDone": True},
    check("production", "dumps", on="prd100"),
    query("SELECT mandt FROM t000") | {"every": "10m"},
    DUMPS | {"id": "invalid", "priority": "urgent"},
    reminder("2027-03-26T08:20:00Z", id="fired"),
    reminder("2027-03-26T12:00:00Z", id="due"),
]


async def live(rig, model):
    production = await rig.add_system("prd100")
    rig.configure(f'model = "small"\nmodelUrl = "{model.url}"')
    model.dismiss("ZTEST", "Ignore test programs")
    story.at_first(rig.sap)
    await rig.start(*TASKS)
    await rig.beat(6)
    await rig.call("silence", taskId="jobs", until="3h", reason="Billing is being rerun")
    story.half_an_hour_in(rig.sap)
    production.password = "changed"
    await rig.beat(6)
    archive(rig.workspace.log, story.BEGINS + 2400, lambda *_: None)  # which takes a snapshot
    rig.hook.status = 503
    story.an_hour_in(rig.sap)
    await rig.beat(2)
    archive(rig.workspace.log, story.BEGINS + 3950, lambda *_: None)
    await rig.beat()


def answers(rig):
    """What the release said of its own log."""
    questions = [("alerts", {}), ("timeline", {}), ("verify", {})]
    for minutes in (1, 36, 69):
        moment = iso(story.BEGINS + minutes * 60)
        questions.append(("replay", {"at": moment}))
        questions += [("why", {"id": task["id"], "at": moment}) for task in TASKS]
    questions += [("why", {"id": event.alert.id}) for event in rig.events(e.AlertRaised)]
    asked = [[name, params, audit(rig, name, **params)] for name, params in questions]
    return {"now": rig.clock.now(), "asked": asked}


async def write(folder, target, crash):
    rig = Rig(folder)
    rig.clock.jump(story.BEGINS - rig.clock.now())
    async with rig, FakeModel() as model:
        await live(rig, model)
        if not crash:
            await rig.stop()
        # Files that are copied from under a live service are what kill -9 leaves.
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as packed:
            for path in sorted([*folder.glob("heartbeat.*"), *rig.workspace.data.glob("events*")]):
                if not path.name.endswith("-shm"):
                    packed.write(path, path.relative_to(folder))
            packed.writestr("answers.json", json.dumps(answers(rig)))


def main(target):
    assert FORMAT == 1, "This release no longer writes format 1."
    os.environ["OPENAI_API_KEY"] = "none"
    for name in ("stopped", "killed"):
        with TemporaryDirectory() as scratch:
            asyncio.run(write(Path(scratch), target / f"{name}.zip", crash=name == "killed"))
    schema = msgspec.json.schema_components([e.AnyEvent])[1]
    for definition in schema.values():
        definition.pop("description", None)
    (target / "schema.json").write_text(json.dumps(schema, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
