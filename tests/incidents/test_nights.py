"""Whole nights on a paced channel, with default settings. docs/on-call.md quotes the counts."""

import pytest

from events.model import types as e
from events.model.finding import Finding, Reading
from events.rules import findings, readings
from tests.fakes.chats import ADDRESSES
from tests.incidents.night import (
    HOURS,
    IDOCS,
    JOBS,
    QUEUES,
    beats,
    block_queue,
    free_queues,
    move_idocs,
    run_job,
    start,
    the_fault,
    titles,
)
from tests.rig import DUMPS


async def test_a_job_that_fails_all_night_with_its_dump_and_its_idoc(rig, chat):
    await start(rig, JOBS, DUMPS, IDOCS)
    await beats(rig, 8 * HOURS, lambda: the_fault(rig.sap))
    move_idocs(rig.sap, "53")
    await beats(rig, 1, lambda: run_job(rig.sap, "ZORDER_IMPORT", "F"))
    await beats(rig, 5 * HOURS)

    first, *_, last = chat.received
    assert len(chat.received) == 7
    assert sum(message["count"] for message in chat.received) == 288
    assert len(first["alerts"]) == len(first["incidents"]) == 3
    assert "Job ZORDER_IMPORT failed 48 more times since" in str(chat.received[-2])
    assert last["kind"] == "resolved"
    assert "Resolved: Job ZORDER_IMPORT failed 96 times, for 8h" in last["title"] + last["body"]
    assert await rig.call("open") == []
    assert [alert["kind"] for alert in rig.alerts()] == ["finding"] * 288 + ["resolved"] * 2


async def test_a_different_job_in_the_middle_of_that_is_told_in_the_same_beat(rig, chat):
    await start(rig, JOBS, DUMPS, IDOCS)
    await beats(rig, 3 * HOURS, lambda: the_fault(rig.sap))
    titles(chat)
    await beats(rig, 1, lambda: (the_fault(rig.sap), run_job(rig.sap, "ZPAYROLL")))
    (title,) = titles(chat)
    assert title.startswith("Job ZPAYROLL failed")


async def test_30_systems_go_down_together_and_return(rig, chat):
    for number in range(29):
        await rig.add_system(f"s{number:02}")
    rig.configure(tables=chat.table)
    await start(rig, *(DUMPS | {"id": id, "connectionId": id} for id in rig.systems))

    async def hours_with(outage, count):
        for system in rig.systems.values():
            system.outage = outage
        for _ in range(count * HOURS):
            for seconds in (296.5, 0.5, 0.5, 0.5, 0.5, 1.5):  # the systems' beats are staggered
                await rig.wait(seconds, step=60)

    await hours_with("down", 2)
    assert len(await rig.call("open")) == 30
    await hours_with(None, 1)
    assert len(rig.alerts()) == 90
    assert sum(len(message.get("alerts", [1])) for message in chat.received) == 90
    assert len(chat.received) == 5
    assert "can be checked again" in chat.received[-1]["title"]


@pytest.mark.parametrize("ends_blocked", [False, True])
async def test_a_condition_that_flaps_for_4_hours_ends_with_the_truth(rig, chat, ends_blocked):
    await start(rig, QUEUES)
    for _ in range(2 * HOURS):
        await beats(rig, 1, lambda: block_queue(rig.sap))
        await beats(rig, 1, lambda: free_queues(rig.sap))
    if ends_blocked:
        block_queue(rig.sap)
    await beats(rig, 6 * HOURS)
    assert len(chat.received) == 8
    assert chat.received[-1]["kind"] == ("finding" if ends_blocked else "resolved")
    assert len(await rig.call("open")) == ends_blocked


async def test_a_channel_that_is_owed_5000_alerts_gets_them_at_once_worst_first(rig, chat):
    await start(rig, JOBS | {"priority": "low"}, DUMPS | {"priority": "high"})
    chat.status = 503
    state, record = rig.state, rig.service.context.ledger.record
    watch, now = state.tasks["jobs-failed"], rig.clock.now()
    for number in range(4999):  # as 4,999 beats would, in less time
        name = f"Z{number % 700}"
        failed = Finding(f"{number}", name, "job(s)", now, group=name, title=f"Job {name} failed")
        record([readings.observe(watch, watch.task, Reading((failed,)), now, now)])
        record(
            [e.AlertRaised(now, findings.settle(state, watch, watch.task, now)[0].alert, ("chat",))]
        )
    await beats(rig, 1, lambda: rig.sap.add_dumps(2))
    await beats(rig, 4)
    chat.status = 200
    await beats(rig, 1)

    (message,) = chat.received
    assert message["title"] == "2 new dumps found (+700 more)"
    assert (len(message["alerts"]), message["count"]) == (5000, 5001)
    assert len(message["body"].splitlines()) < 70 and not state.pending
    failures = [tried for tried in rig.events(e.DeliveryTried) if tried.outcome == "failed"]
    assert failures and not any(tried.along for tried in failures)


async def test_the_specs_5_0_2_holds_in_a_chat(rig, chats):
    rig.configure(tables=f'[channels.team]\ntype = "webhook"\nurl = "{ADDRESSES["Slack"]}"')
    rig.sap.add_dumps(5)
    await start(rig, DUMPS)
    await beats(rig, 1)
    await beats(rig, 1, lambda: rig.sap.add_dumps(2))
    headlines = [text.splitlines()[0] for text in chats.shown]
    assert headlines == ["*DEV100: 5 new dumps found*", "*DEV100: 2 new dumps found*"]
    await beats(rig, 1, rig.sap.add_dumps)
    assert len(chats.shown) == 2  # a chat is paced without being told to be
