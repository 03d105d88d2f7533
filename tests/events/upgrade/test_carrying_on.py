"""A workspace of release 0.1.0 runs on, and nothing is repeated or lost."""

import pytest

from events.model.times import HOUR
from tests.events.audit.helpers import audit
from tests.events.upgrade import released, story
from tests.fakes.model import FakeModel
from tests.fakes.webhook import FakeWebhook
from tests.incidents.night import hook_table


@pytest.fixture(params=["stopped", "killed"])
async def answers(request, rig, monkeypatch):
    """The simulators have new ports, so each connection's address has changed too."""
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    answers = released.workspace(request.param, rig.workspace.root)
    rig.clock.jump(answers["now"] + 600 - rig.clock.now())
    await rig.add_system("prd100")
    async with FakeModel() as model:
        rig.configure(f'model = "small"\nmodelUrl = "{model.url}"')
        yield answers
        await rig.stop()


def told(rig):
    return [(alert["taskId"], alert["title"]) for alert in rig.alerts()]


async def test_what_was_owed_or_held_goes_out_and_what_was_told_stays_quiet(rig, answers):
    for chapter in (story.at_first, story.half_an_hour_in, story.an_hour_in):
        chapter(rig.sap)
    await rig.start()
    assert told(rig) == [("idocs", "1 new IDoc in error found")]
    await rig.wait(7 * HOUR)
    assert told(rig) == [
        ("dumps", "1 new dump found"),
        ("jobs", "1 new failed job found: ZORDERS aborted"),
        ("due", "Reminder: Call Basis"),
    ]
    assert rig.systems["prd100"].requests == 0
    assert len((await rig.call("show", taskId="judged"))["findings"]["dismissed"]) == 1

    rig.sap.add_dumps(program="ZTWIN", at=story.BEGINS - 2 * HOUR)  # of three that were told
    await rig.wait(HOUR)
    news = {alert["taskId"]: alert["findings"] for alert in rig.alerts()}
    assert [finding["summary"].split()[2] for finding in news["judged"]] == ["ZTWIN"]
    assert len(news["storm"]) == 6  # five were below its threshold

    for operation, params, said in answers["asked"]:
        if operation == "verify":
            result = audit(rig, "verify", head=said["head"])
            assert (result["ok"], result["headPosition"]) == (True, said["events"])
        elif operation == "why" and "at" in params:
            assert audit(rig, "why", **params)["reason"] == said["reason"]
        elif operation == "alerts":
            now = audit(rig, "alerts")[: len(said)]
            assert [a | {"deliveries": 0} for a in now] == [a | {"deliveries": 0} for a in said]


async def test_a_move_to_another_system_along_with_the_upgrade_is_noticed(rig, answers):
    rig.sap.insert("T000", MANDT="100", CCCATEGORY="P", CCCORACTIV="1")
    await rig.start()
    await rig.wait(300)
    said = told(rig)
    assert (None, "DEV100 may be another system now") in said
    assert ("client", "Production client 100 is open for changes") in said


async def test_reported_conditions_are_open_incidents_that_nobody_hears_of_until_they_grow(
    rig, answers
):
    for chapter in (story.at_first, story.half_an_hour_in, story.an_hour_in):
        chapter(rig.sap)
    async with FakeWebhook() as boss:
        text = rig.workspace.settings.read_text() + hook_table("boss", boss, 'after = "1m"')
        rig.workspace.settings.write_text(text)
        await rig.start()
        inherited = {incident["taskId"]: incident for incident in await rig.call("open")}
        assert {"idocs", "client", None} <= inherited.keys() and "release" not in inherited
        why = await rig.call("why", id=inherited["idocs"]["id"])
        assert "For before: heartbeat alerts --task idocs" in why["explanation"]
        rig.sap.execute("DELETE FROM T000")
        await rig.wait(900)
        assert "client" not in [incident["taskId"] for incident in await rig.call("open")]
        assert boss.received == [] and all(alert["kind"] != "resolved" for alert in rig.alerts())

        rig.sap.execute("UPDATE EDIDC SET DOCNUM = '0000000000009' || substr(DOCNUM, 14)")
        await rig.wait(600)
        grown = [alert["incidents"] for alert in boss.received if alert["taskId"] == "idocs"]
        assert [inherited["idocs"]["id"]] in grown
