"""The manual's three tasks, on a system with every trap on."""

import json

from events.model.times import HOUR, iso
from tests.shared import SHARED, needs_shared


@needs_shared
async def test_the_manuals_three_tasks_give_the_manuals_alerts(rig, transport):
    sap = rig.sap
    sap.clock_offset, sap.proxy_clock_offset, sap.row_zone = -480, 1200, "UTC"
    sap.discovery, sap.wrong_password, sap.feed, sap.only_et_data = "missing", "form", 24, True
    sap.add_dumps(5)
    sap.set_transport("DEVK900001", "D")
    tasks = json.loads((SHARED / "samples/heartbeat-spec-examples.json").read_bytes())["tasks"]
    tasks[2]["startAt"] = iso(rig.clock.now() + HOUR)
    await rig.start(*tasks)
    assert rig.titles() == ["5 new dumps found"]
    assert await rig.beat(7) == []
    sap.add_dumps(2)
    sap.expire_sessions(400)
    assert await rig.beat() == ["2 new dumps found"]
    sap.set_transport("DEVK900001", "R")
    assert await rig.beat() == ["Transport DEVK900001 released"]
    assert await rig.beat(24) == ["Reminder: Review transport release process"]
    assert await rig.task_ids() == ["task-st22-dumps"]
