"""Asking afterwards who was told, what waited, and who took it."""

import pytest

from events.model import types as e
from events.model.errors import BadInput
from events.model.times import iso
from tests.incidents.night import (
    IDOCS,
    JOBS,
    QUEUES,
    beats,
    block_queue,
    move_idocs,
    run_job,
    start,
    the_fault,
)
from tests.rig import DUMPS, check


@pytest.fixture
async def night(rig, chat, boss):
    """The job's incident, which escalates, is taken after 30 minutes, and ends after 50."""
    rig.configure(tables=chat.table + boss.table)
    await start(rig, JOBS, DUMPS, IDOCS)
    await beats(rig, 7, lambda: the_fault(rig.sap))
    (job,) = [each for each in await rig.call("open") if each["taskId"] == "jobs-failed"]
    await rig.call("ack", ids=job["id"], note="Bad file from the shop")
    await beats(rig, 3, lambda: the_fault(rig.sap))
    move_idocs(rig.sap, "53")
    await beats(rig, 1, lambda: run_job(rig.sap, "ZORDER_IMPORT", "F"))
    return job


async def test_why_tells_an_incidents_whole_story(rig, night):
    answer = await rig.call("why", id=night["id"][:5])
    assert answer["reason"] == "incident-resolved"
    assert "tester acknowledged it after 30m 2s. It ended after 50m" in answer["summary"]
    for words in (
        'acknowledged by tester, on the command line: "Bad file from the shop"',
        "chat: 4 messages from 2027-03-26 15:05:02 UTC+1 to 2027-03-26 15:55:02 UTC+1",
        "ops: 11 messages",
        "boss: 5 messages from 2027-03-26 15:25:00 UTC+1",
        "for its turn, as a repeat of an incident that somebody had taken",
    ):
        assert words in answer["explanation"]
    (incident,) = answer["incidents"]
    assert (incident["secondsToAcknowledge"], incident["secondsToResolve"]) == (1802, 3000)


async def test_it_tells_how_it_stood_at_an_earlier_time(rig, night):
    answer = await rig.call("why", id=night["id"], at="2027-03-26T14:12:00Z")
    assert answer["reason"] == "incident-open"
    assert "It escalates to boss at 2027-03-26 15:25:00 UTC+1" in answer["explanation"]


async def test_why_takes_a_system_and_any_text(rig, night):
    system = await rig.call("why", id="DEV")
    assert system["summary"].startswith("DEV100 had 1 incident open.")
    assert len(system["incidents"]) == 3
    text = await rig.call("why", id="zorder_import")
    assert {incident["taskId"] for incident in text["incidents"]} == {"jobs-failed", "dumps"}
    assert "tester acknowledged it" in text["explanation"] and "chat: 4" in text["explanation"]
    assert (await rig.call("why", id="ZNEVER"))["reason"] == "no-such-task"


async def test_a_text_that_is_only_held_leads_to_what_holds_it(rig):
    await start(rig, JOBS)
    await rig.call("silence", connections="dev100", until="1h", reason="Patching")
    await beats(rig, 1, lambda: run_job(rig.sap, "ZPAYROLL"))
    assert (await rig.call("why", id="ZPAYROLL"))["reason"] == "silenced"


async def test_each_alert_names_its_message_or_what_it_waits_for(rig, chat):
    await start(rig, JOBS, DUMPS)
    await beats(rig, 3, lambda: the_fault(rig.sap))
    alerts = await rig.call("alerts")
    on_chat = [alert["deliveries"][2] for alert in alerts]
    assert [each.get("message") for each in on_chat[:2]] == [chat.received[0]["id"]] * 2
    assert (on_chat[-1]["waitsFor"], on_chat[-1]["waitsUntil"]) == (
        "repeat",
        "2027-03-26T14:40:02Z",
    )
    waiting = await rig.call("why", id=alerts[-1]["id"])
    assert "chat: it waits until 2027-03-26 15:40:02" in waiting["explanation"]
    second = await rig.call("why", id=alerts[1]["id"])
    assert f"in message {chat.received[0]['id']} with 1 other" in second["explanation"]
    assert (await rig.call("why", id=chat.received[0]["id"]))["alert"]["id"] == alerts[0]["id"]


async def test_the_report_is_of_systems_by_checks_and_goes_on_from_the_last_signature(rig, night):
    first = await rig.call("report", sign=True, note="All seen")
    results = {cell["check"]: cell["result"] for cell in first["systems"][0]["checks"]}
    assert results == {"jobs-failed": "ok", "dumps": "1 open", "idocs-error": "ok"}
    assert (first["happened"]["opened"], len(first["happened"]["resolved"])) == (3, 2)
    (signed,) = rig.events(e.ReportSigned)
    assert (await rig.call("verify", head=signed.head))["headPosition"] == signed.position

    await rig.restart(down_for=3600)
    second = await rig.call("report")
    assert (second["since"], second["lastSigned"]["by"]) == (iso(signed.at), "tester")
    assert [each["taskId"] for each in second["happened"]["resolved"]] == ["dumps"]
    assert [gap["state"] for gap in second["happened"]["gaps"]] == ["service down"]
    with pytest.raises(BadInput, match="--sign"):
        await rig.call("report", note="Unsigned")


async def test_it_never_says_ok_of_what_was_not_checked(rig):
    rig.sap.denied_tables.add("EDIDC")
    await start(rig, IDOCS, QUEUES, check("no-such-check"))
    await rig.call("silence", taskId="queues-blocked", until="1d", reason="Known")
    await beats(rig, 1, lambda: block_queue(rig.sap))

    async def results():
        return [cell["result"] for cell in (await rig.call("report"))["systems"][0]["checks"]]

    assert await results() == ["failing", "1 held", "1 open, invalid"]
    await rig.call("pause")
    assert (await results())[1] == "paused"
