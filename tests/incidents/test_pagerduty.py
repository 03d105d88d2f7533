"""PagerDuty mirrors each episode, under one key."""

import pytest

from tests.fakes.pagerduty import KEY
from tests.incidents.night import (
    HOURS,
    IDOCS,
    JOBS,
    QUEUES,
    add_idoc,
    beats,
    block_queue,
    free_queues,
    run_job,
    start,
)
from tests.rig import DUMPS, reminder


def actions(duty):
    return [event["event_action"] for event in duty.events]


async def test_it_triggers_acknowledges_and_resolves_under_one_key(rig, duty):
    runbook = "https://wiki.example.com/jobs"
    await start(rig, JOBS | {"priority": "high", "runbook": runbook}, reminder("2027-01-01"))
    await beats(rig, 2, lambda: run_job(rig.sap, "ZBILLING"))
    await rig.call("ack", connection="dev100")
    assert duty.states == ["acknowledged"]
    await beats(rig, 1, lambda: run_job(rig.sap, "ZBILLING", "F"))
    assert actions(duty) == ["trigger", "trigger", "acknowledge", "resolve"]
    assert (duty.pages, duty.alerts) == (["DEV100: Job ZBILLING failed"], {})
    first = duty.events[0]
    assert (first["payload"]["severity"], first["links"][0]["href"]) == ("critical", runbook)
    assert {event["dedup_key"] for event in duty.events} == {first["dedup_key"]}


async def test_a_recovery_opens_nothing_whatever_kinds_says(rig, duty):
    rig.configure(tables=f'{duty.table}kinds = ["problem"]')
    await start(rig, DUMPS)
    rig.sap.outage = "down"
    await beats(rig, 2 * HOURS)
    rig.sap.outage = None
    await beats(rig, 4)
    assert (duty.pages, duty.alerts) == (["DEV100 is unreachable"], {})


@pytest.mark.parametrize("how", ["quiet", "close", "remove"])
async def test_what_ends_in_silence_ends_there_too_even_through_an_outage(rig, duty, how):
    duty.room = 0
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    if how == "close":
        await rig.call("close", connection="dev100")
    elif how == "remove":
        await rig.call("remove", taskId="dumps")
    await beats(rig, 4 * HOURS)
    await rig.restart()
    duty.room = None
    await beats(rig)
    assert "DEV100: 1 dump: COMPUTE_INT_ZERODIVIDE in ZDEMO_REPORT" in duty.pages
    assert (duty.alerts, rig.state.mirrored["duty"]) == ({}, {})


async def test_a_new_episode_pages_again_and_ends_the_one_before(rig, duty):
    add_idoc(rig.sap)
    await start(rig, IDOCS)
    await rig.call("ack", connection="dev100")
    await beats(rig, 2 * HOURS)
    await beats(rig, 1, lambda: add_idoc(rig.sap))
    assert actions(duty) == ["trigger", "acknowledge", "trigger", "resolve"]
    assert (len(duty.pages), duty.states) == (2, ["triggered"])


async def test_a_flap_pages_twice_and_stays_open(rig, duty):
    await start(rig, QUEUES)
    for _ in range(10):
        await beats(rig, 1, lambda: block_queue(rig.sap))
        await beats(rig, 1, lambda: free_queues(rig.sap))
    assert (len(duty.pages), duty.states) == (2, ["triggered"])


async def test_with_after_it_is_paged_only_for_what_nobody_takes(rig, duty):
    rig.configure(tables=f'{duty.table}after = "10m"')
    block_queue(rig.sap, "TAKEN")
    await start(rig, QUEUES)
    await rig.call("ack", connection="dev100")
    block_queue(rig.sap, "LEFT")
    await beats(rig, 4)
    await beats(rig, 1, lambda: free_queues(rig.sap))
    assert (duty.pages, duty.alerts) == (["DEV100: Outbound queue LEFT (CRM) is blocked"], {})


async def test_a_storm_goes_on_from_where_it_was_throttled(rig, duty):
    for number in range(150):
        block_queue(rig.sap, f"Q{number}")
    await start(rig, DUMPS)
    await rig.call("pause")
    duty.room = 0
    await rig.call("add", task=QUEUES)
    await rig.call("trigger")
    for _ in range(3):
        duty.room = 50
        await rig.wait(60)
    assert len(duty.events) == len(duty.alerts) == 150


async def test_doctors_test_leaves_nothing_open(rig, duty):
    await start(rig, DUMPS)
    await rig.call("doctor", send=True)
    assert (actions(duty), duty.alerts) == (["trigger", "resolve"], {})


async def test_a_wrong_key_is_a_problem_that_does_not_give_it_away(rig, duty, monkeypatch):
    monkeypatch.setenv("PAGERDUTY_KEY", KEY[::-1])
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    assert "Invalid routing key …" in rig.alerts()[-1]["body"]
    assert KEY[::-1] not in str(await rig.call("events"))
