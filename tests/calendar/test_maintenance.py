"""Silences that are planned or come round, and pauses that end. Now is Friday, 15:00 in Berlin."""

import pytest

from events.model import types as e
from events.model.errors import BadInput, Question
from events.model.times import DAY, HOUR
from heartbeat.workspace.settings.load import load_settings
from tests.clock import at
from tests.events.audit.helpers import audit
from tests.ops.test_metrics import value
from tests.rig import DUMPS

PATCHING = '[maintenance.patching]\nschedule = "fri 16:00"\nfor = "2h"\nconnections = ["*100"]\n'


async def test_a_planned_silence_holds_from_its_start_and_is_in_the_status_until_then(rig):
    await rig.start(DUMPS)
    made = await rig.call("silence", connections="dev", startAt="16:00", until="2h", reason="Patch")
    assert (made["startAt"], made["until"]) == ("2027-03-26T15:00:00Z", "2027-03-26T17:00:00Z")
    assert (await rig.call("status"))["silences"] == [made]
    rig.sap.add_dumps()
    assert await rig.beat(12) == ["1 new dump found"]
    await rig.restart()
    rig.sap.add_dumps(2)
    assert await rig.beat(23) == []
    assert await rig.beat() == ["2 new dumps found"]


@pytest.mark.parametrize(
    ("until", "end"), [("06:00", "2027-03-28T04:00:00Z"), ("sunday 9am", "2027-03-28T07:00:00Z")]
)
async def test_its_end_counts_from_its_start(rig, until, end):
    await rig.start(DUMPS)
    silence = {"connections": "dev", "startAt": "saturday 22:00", "reason": "Upgrade"}
    assert (await rig.call("silence", **silence, until=until))["until"] == end
    with pytest.raises(Question, match="end before it starts"):
        await rig.call("silence", **silence, until="tomorrow 9am")


async def test_a_window_comes_round_holds_findings_and_failures_and_is_in_the_audit(rig):
    rig.configure(tables=PATCHING)
    await rig.start(DUMPS)
    (window,) = (await rig.call("status"))["maintenance"]
    assert (window["words"], window["length"]) == ("at 16:00 on Friday (Europe/Berlin)", "2h")
    assert window["next"][:2] == ["2027-03-26T15:00:00Z", "2027-04-02T14:00:00Z"]
    for start in map(at, window["next"][:2]):
        await rig.wait(start - rig.clock.now(), step=DAY)
        assert (value(rig, "silenced"), value(rig, "active")) == (1, 0)
        rig.sap.add_dumps()
        await rig.beat()
        assert "by the planned maintenance patching" in audit(rig, "why", id="dumps")["summary"]
        rig.sap.outage = "down"
        assert await rig.beat(20) == []
        rig.sap.outage = None
        assert await rig.beat(3) == ["1 new dump found"]
        assert value(rig, "active") == 1
    told = [entry["text"] for entry in audit(rig, "timeline") if entry["type"] == "silenced"]
    assert len(told) == 2


async def test_one_that_began_while_the_service_was_down_keeps_its_planned_end(rig):
    rig.configure(tables=PATCHING)
    await rig.start(DUMPS)
    rig.sap.add_dumps()
    await rig.restart(down_for=7 * DAY + 1.5 * HOUR)
    await rig.restart()
    assert [event.silence.until for event in rig.events(e.Silenced)] == [at("2027-04-02T16:00Z")]
    assert await rig.beat(5) == []
    assert await rig.beat() == ["1 new dump found"]


async def test_the_very_first_check_inside_a_window_is_held_too(rig):
    rig.configure(tables=PATCHING.replace("16:00", "14:30"))
    rig.sap.add_dumps()
    await rig.start(DUMPS)
    assert rig.titles() == []


async def test_each_system_has_it_in_its_own_zone(rig):
    await rig.add_system("tok100", zone="Asia/Tokyo")
    rig.configure(tables=PATCHING)
    await rig.start(DUMPS, DUMPS | {"id": "tokyo", "connectionId": "tok100"})
    await rig.wait(1)
    windows = (await rig.call("status"))["maintenance"]
    assert {w["connections"][0]: w["next"][0] for w in windows} == {
        "dev100": "2027-03-26T15:00:00Z",
        "tok100": "2027-04-02T07:00:00Z",
    }


async def test_one_time_can_be_ended_early_and_a_change_of_the_window_holds_at_once(rig):
    rig.configure(tables=PATCHING)
    await rig.start(DUMPS)
    await rig.beat(13)
    await rig.call("end-silence", id=(await rig.call("status"))["silences"][0]["id"])
    await rig.restart()
    assert (await rig.call("status"))["silences"] == []
    rig.configure(tables=PATCHING.replace("2h", "3h"))
    await rig.reload()
    assert (await rig.call("status"))["silences"][0]["until"] == "2027-03-26T18:00:00Z"
    rig.sap.add_dumps()
    assert await rig.beat() == []
    rig.configure()
    await rig.reload()
    assert rig.titles() == ["1 new dump found"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"2h"', "2", "give a unit"),
        ('"2h"', '"8d"', "never end"),
        ("fri 16:00", "fri", "time of day"),
        ('connections = ["*100"]', "", "it needs connections"),
    ],
)
async def test_a_window_that_is_unclear_is_refused_with_its_line(rig, old, new, cause):
    rig.configure(tables=PATCHING.replace(old, new))
    with pytest.raises(BadInput, match=rf"line \d+: maintenance.patching.*{cause}"):
        load_settings(rig.workspace)


@pytest.mark.parametrize("is_down", [False, True])
async def test_a_pause_ends_by_itself_and_keeps_its_reason(rig, is_down):
    await rig.start(DUMPS)
    status = await rig.call("pause", until="1h", reason="Moving the host")
    assert status["reason"] == "paused by tester until 2027-03-26 16:00 UTC+1: Moving the host"
    rig.sap.add_dumps()
    assert await rig.beat(11) == []
    assert "Moving the host" in audit(rig, "why", id="dumps")["summary"]
    await (rig.restart(down_for=HOUR) if is_down else rig.wait(300))
    assert rig.titles() == ["1 new dump found"]
    assert (await rig.call("status"))["state"] == "active"
