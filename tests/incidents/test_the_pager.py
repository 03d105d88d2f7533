"""Whoever carries the pager is paged for all that is open, and for nothing else."""

import pytest

from tests.incidents.night import (
    HOURS,
    IDOCS,
    JOBS,
    QUEUES,
    add_idoc,
    beats,
    block_queue,
    free_queues,
    hook_table,
    move_idocs,
    open_titles,
    run_job,
    start,
    the_incident,
    titles,
)
from tests.rig import DUMPS


def blocked(*names):
    return [f"Outbound queue {name} (CRM) is blocked" for name in names]


async def test_a_stream_of_episodes_does_not_put_off_the_escalation(rig, boss):
    rig.configure(tables=boss.table.replace("20m", "2h"))
    run_job(rig.sap, "ZHOURLY")
    await start(rig, JOBS)
    for _ in range(6):
        await beats(rig, HOURS)
        await beats(rig, 1, lambda: run_job(rig.sap, "ZHOURLY"))
    assert titles(boss) == [f"Job ZHOURLY failed {count} times" for count in (2, 4, 6)]


async def test_what_is_left_at_the_threshold_is_not_called_resolved_and_opens_again(
    rig, chat, duty
):
    rig.configure(tables=chat.table + duty.table)
    for name in "ABC":
        block_queue(rig.sap, name)
    await start(rig, QUEUES | {"alertThreshold": 2})
    titles(chat)
    await beats(rig, 1, lambda: rig.sap.execute("DELETE FROM TRFCQOUT WHERE QNAME = 'C'"))
    (message,) = chat.received
    assert f"Within the threshold: {blocked('A')[0]}, and 1 more" in message["title"]
    assert f"Resolved: {blocked('C')[0]}" in message["body"]
    assert duty.states == []

    await beats(rig, 14)
    await beats(rig, 1, lambda: block_queue(rig.sap, "D"))
    assert sorted(await open_titles(rig)) == blocked("A", "B", "D")
    assert duty.states.count("triggered") == 3


async def test_a_threshold_that_is_raised_and_lowered_loses_no_incident(rig, duty):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    for threshold, expected in ((5, []), (0, blocked("Q1"))):
        await rig.call("edit", taskId=QUEUES["id"], changes={"alertThreshold": threshold})
        await beats(rig)
        assert await open_titles(rig) == expected
    assert duty.states == ["triggered"]


async def test_a_task_that_is_added_again_pages_for_what_is_still_there(rig, chat, boss, duty):
    rig.configure(tables=chat.table + boss.table + duty.table)
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.call("remove", taskId=QUEUES["id"])
    await rig.call("add", task=QUEUES)
    await beats(rig, 5)
    assert duty.states == ["triggered"]
    assert titles(boss) == titles(chat) == blocked("Q1")

    await beats(rig, 2, lambda: free_queues(rig.sap))
    assert titles(chat) == [f"Resolved: {blocked('Q1')[0]}"]


async def test_what_was_closed_stays_closed_when_its_task_is_added_again(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.call("close", connection="dev100")
    await rig.call("remove", taskId=QUEUES["id"])
    await rig.call("add", task=QUEUES)
    await beats(rig)
    assert await open_titles(rig) == []


async def test_an_hour_without_a_check_is_no_hour_without_a_finding(rig, boss):
    for beat in range(HOURS):
        run_job(rig.sap, "ZA", ago=300 * beat)
    await start(rig, JOBS | {"every": "1h"})
    await rig.call("ack", connection="dev100")
    await beats(rig, 2 * HOURS + 1, lambda: run_job(rig.sap, "ZA"))
    assert (await the_incident(rig))["state"] == "acknowledged"
    assert titles(boss) == []


async def test_nor_is_an_outage(rig):
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    await rig.call("ack", connection="dev100")
    rig.sap.outage = "down"
    await beats(rig, 14, rig.sap.add_dumps)
    rig.sap.outage = None
    await beats(rig, 2)
    assert (await the_incident(rig))["state"] == "acknowledged"


async def test_a_job_that_is_mended_while_a_failure_is_held_pages_no_more(rig, boss, duty):
    rig.configure(tables=boss.table + duty.table)
    run_job(rig.sap, "ZA")
    await start(rig, JOBS | {"cooldownMinutes": 180})
    await beats(rig, 1, lambda: run_job(rig.sap, "ZA"))
    await beats(rig, 1, lambda: run_job(rig.sap, "ZA", "F"))
    await beats(rig, 3 * HOURS)
    assert titles(boss) == []
    assert len({event["dedup_key"] for event in duty.events}) == 1


async def test_but_it_escalates_if_it_fails_again(rig, boss):
    run_job(rig.sap, "ZA")
    await start(rig, JOBS | {"cooldownMinutes": 180})
    for status in "AF":
        await beats(rig, 1, lambda status=status: run_job(rig.sap, "ZA", status))
    await beats(rig, 5)
    await beats(rig, 1, lambda: run_job(rig.sap, "ZA"))
    assert titles(boss) == ["Job ZA failed"]


@pytest.mark.parametrize("is_taken", [False, True])
async def test_a_mirror_that_is_renamed_closes_what_it_had_opened(rig, duty, is_taken):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    if is_taken:
        await rig.call("ack", connection="dev100")
    rig.configure(tables=duty.table.replace("channels.duty", "channels.pager"))
    await rig.reload()
    await beats(rig, 2, lambda: free_queues(rig.sap))
    assert duty.states == []


async def test_a_new_mirror_is_told_what_is_open(rig, duty):
    rig.configure()
    block_queue(rig.sap)
    await start(rig, QUEUES)
    rig.configure(tables=duty.table)
    await rig.reload()
    await beats(rig)
    assert duty.states == ["triggered"]


@pytest.mark.parametrize("operation", ["remove", "disable"])
async def test_an_outage_ends_with_the_last_task_that_could_see_it_end(rig, boss, operation):
    await start(rig, QUEUES)
    rig.sap.outage = "down"
    await beats(rig, 3)
    assert await open_titles(rig) == ["DEV100 is unreachable"]
    await rig.call(operation, taskId=QUEUES["id"])
    await beats(rig, 6)
    assert await open_titles(rig) == titles(boss) == []

    await rig.call("add", task=JOBS)
    await beats(rig, 3)
    assert await open_titles(rig) == ["DEV100 is unreachable"]


async def test_an_escalation_is_not_swallowed_by_a_repeat_of_the_same_beat(rig, other):
    rig.configure(tables=hook_table("lead", other, 'after = "15m"\npace = true'))
    run_job(rig.sap, "ZA")
    await start(rig, JOBS)
    await beats(rig, 3, lambda: run_job(rig.sap, "ZA"))
    (message,) = other.received
    assert (message["title"], message["notice"]) == ("Job ZA failed 4 times", "escalation")
    assert "Nobody has acknowledged it" in message["body"]


@pytest.mark.parametrize("is_mended", [False, True])
async def test_after_downtime_an_escalation_waits_for_the_first_check(rig, boss, is_mended):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    if is_mended:
        free_queues(rig.sap)
    await rig.restart(down_for=7200)
    await rig.wait(60, step=1)
    assert titles(boss) == ([] if is_mended else blocked("Q1"))


async def test_a_clock_that_is_set_back_past_the_start_puts_off_no_escalation(rig, boss):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    rig.clock.jump(-3 * 86400)
    await beats(rig, 5)
    assert titles(boss) == blocked("Q1")


async def test_an_escalation_that_is_late_says_who_has_taken_it_since(rig, boss):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    boss.status = 500
    await beats(rig, 5)
    await rig.call("ack", connection="dev100")
    boss.status = 200
    await beats(rig, 2)
    assert "has acknowledged it since" in boss.received[-1]["body"]


async def test_an_all_clear_goes_only_where_its_trouble_went(rig, boss):
    await start(rig, QUEUES)
    for outage, length in (("down", 9), (None, 4), ("down", 4), (None, 4)):
        rig.sap.outage = outage
        await beats(rig, length)
    assert titles(boss) == ["DEV100 is unreachable", "DEV100 can be checked again"]


async def test_after_a_silence_what_is_open_leads(rig, chat):
    await start(rig, QUEUES, JOBS)
    await rig.call("silence", until="in 30 minutes", reason="patch", connections=["dev100"])
    await beats(rig, 1, lambda: (block_queue(rig.sap), run_job(rig.sap, "ZS")))
    await beats(rig, 6, lambda: free_queues(rig.sap))
    assert titles(chat) == ["Job ZS failed (+1 more)"]


async def test_conditions_that_flap_are_counted_once(rig, chat):
    for _ in range(5):
        add_idoc(rig.sap)
    await start(rig, IDOCS)
    for status in ("53", "51", "53"):
        await beats(rig, 1, lambda status=status: move_idocs(rig.sap, status))
    await beats(rig, 7)
    assert titles(chat)[-1].startswith("Resolved: 5 IDocs in error")
