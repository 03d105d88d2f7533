import random

import pytest

from events.model import types as e
from events.model.alert import alert_json
from events.model.errors import BadInput
from tests.events.audit.helpers import audit
from tests.fakes.model import FakeModel
from tests.rig import DUMPS, query

ROWS = query("SELECT trkorr, as4user FROM e070 WHERE trstatus = 'D'", id="rows")
COUNT = query("SELECT COUNT(*) FROM e070 WHERE trstatus = 'D'", id="count")


def what_if(rig, id, since=None, **changes):
    return audit(rig, "what-if", taskId=id, changes=changes, since=since)


async def happen(rig, dice):
    """Something on SAP, then something to the service. Every time in it is a whole minute."""
    rig.sap.add_dumps(dice.choice([0, 0, 1, 3]), program=dice.choice(["ZREAL", "ZTEST"]))
    rig.sap.set_transport(f"DEVK90000{dice.randrange(4)}", dice.choice("DDR"))
    match dice.randrange(10):
        case 0:
            minutes = dice.choice([7, 31])
            await rig.call("silence", until=f"{minutes}m", reason="Patch", connections="dev100")
        case 1:
            for id in list(rig.state.silences):
                await rig.call("end-silence", id=id)
        case 2:
            await rig.restart(down_for=dice.choice([60, 1500, 90_000]))
        case 3:
            await rig.call("trigger")


@pytest.mark.parametrize("seed", range(4))
async def test_unchanged_it_reproduces_the_recorded_alerts_exactly(rig, monkeypatch, seed):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    dice = random.Random(seed)
    judged = DUMPS | {"id": "judged", "checkInstructions": ["No tests"]}
    ending = DUMPS | {"id": "ending", "maxChecks": 12}
    tasks = [task | {"cooldownMinutes": 17.5} for task in (DUMPS, ROWS, COUNT, judged, ending)]
    async with FakeModel() as model:
        model.dismiss("ZTEST", "No tests")
        rig.configure(f'model = "small"\nmodelUrl = "{model.url}"')
        await rig.start(*tasks)
        for _ in range(40):
            await happen(rig, dice)
            task = dice.choice(tasks[:4])
            match dice.randrange(12):
                case 0 | 1:
                    changes = {"alertThreshold": dice.randrange(4), "cooldownMinutes": 7}
                    await rig.call("edit", taskId=task["id"], changes=changes)
                case 2:
                    await rig.call(dice.choice(["enable", "disable"]), taskId=task["id"])
                case 3:
                    await rig.call("remove", taskId=task["id"])
                    await rig.call("add", task=task)
                case 4:
                    await rig.kill()
                    rig.clock.advance(1200)
                    await rig.start()
                case 5:
                    rig.clock.jump(dice.choice([-900, 2000]))
            await rig.wait(dice.choice([100, 300, 700]), step=170)
    raised = [event.alert for event in rig.events(e.AlertRaised) if event.alert.kind == "finding"]
    assert any("Held by" in alert.body for alert in raised)
    for task in tasks:
        recorded = [alert_json(alert) for alert in raised if alert.task == task["id"]]
        assert what_if(rig, task["id"])["alerts"] == recorded
    assert audit(rig, "verify")["ok"]


@pytest.mark.parametrize(
    ("seed", "had", "tried"),
    [
        (1, {}, {"cooldownMinutes": 23}),
        (2, {"cooldownMinutes": 23}, {"cooldownMinutes": 0}),
        (3, {}, {"alertThreshold": 2, "cooldownMinutes": 11}),
        (4, {"alertThreshold": 9, "cooldownMinutes": 12}, {"alertThreshold": 1}),
    ],
)
async def test_changed_it_gives_what_a_twin_task_with_those_fields_did(rig, seed, had, tried):
    dice, tasks = random.Random(seed), (DUMPS, ROWS, COUNT)
    twins = [task | had | tried | {"id": f"{task['id']}-twin"} for task in tasks]
    await rig.start(*(task | had for task in tasks), *twins)
    for _ in range(30):
        await happen(rig, dice)
        await rig.wait(300, step=60)

    def gist(alerts):
        return [(alert["raisedAt"][:16], alert["findings"]) for alert in alerts]

    for task in tasks:
        twin = audit(rig, "alerts", taskId=f"{task['id']}-twin", kind="finding")
        assert gist(what_if(rig, task["id"], **tried)["alerts"]) == gist(twin)
    dumps = what_if(rig, "dumps", **tried)
    assert gist(dumps["alerts"]) != gist(dumps["recorded"])


async def test_from_a_time_it_starts_with_what_was_remembered_then(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    await rig.beat()
    since = rig.clock.now()
    for _ in range(3):
        rig.sap.add_dumps(1)
        await rig.beat()
    result = what_if(rig, "dumps", since, cooldownMinutes=60)
    assert (len(result["recorded"]), result["alerts"], result["unreported"]) == (3, [], 3)


@pytest.mark.parametrize(
    ("id", "changes", "said"),
    [
        ("dumps", {"cooldown": 5}, "cannot be tried"),
        ("dumps", {"cooldownMinutes": "soon"}, "cooldownMinutes"),
        ("dump", {}, 'Did you mean "dumps"'),
    ],
)
async def test_what_cannot_be_tried_is_refused(rig, id, changes, said):
    await rig.start(DUMPS)
    with pytest.raises(BadInput, match=said):
        what_if(rig, id, **changes)
