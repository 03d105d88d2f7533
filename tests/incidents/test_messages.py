"""Who gets which message, and when."""

import pytest

from events.model.times import HOUR, iso
from tests.fakes.chats import ADDRESSES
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
    run_job,
    start,
    the_fault,
    the_incident,
    titles,
)
from tests.rig import DUMPS, reminder

BLOCKED = "Outbound queue Q1 (CRM) is blocked"


async def minutes_of_messages(rig, hook, count, each):
    minutes = []
    for beat in range(1, count + 1):
        await beats(rig, 1, each)
        minutes += [5 * beat] * len(titles(hook))
    return minutes


async def test_repeats_wait_longer_each_time_and_a_restart_changes_nothing(rig, chat):
    await start(rig, IDOCS)
    before = await minutes_of_messages(rig, chat, 4, lambda: add_idoc(rig.sap))
    await rig.kill()
    await rig.start()
    after = await minutes_of_messages(rig, chat, 12 * HOURS, lambda: add_idoc(rig.sap))
    assert before + [20 + minute for minute in after] == [5, 10, 40, 100, 220, 460, 700]


async def test_those_of_an_acknowledged_incident_wait_four_hours(rig, chat):
    add_idoc(rig.sap)
    await start(rig, IDOCS)
    await rig.call("ack", connection="dev100")
    titles(chat)
    assert await minutes_of_messages(rig, chat, 9 * HOURS, lambda: add_idoc(rig.sap)) == [240, 480]


async def test_a_repeat_that_waits_is_no_trouble_of_the_channel(rig, chat):
    await start(rig, IDOCS)
    await beats(rig, 4, lambda: add_idoc(rig.sap))
    assert (await rig.call("status"))["channels"][1] == {"name": "chat", "pending": 0, "waiting": 2}
    assert (await rig.call("trigger"))["undelivered"] == 0


async def test_a_silence_holds_repeats(rig, chat):
    await start(rig, IDOCS)
    await beats(rig, 3, lambda: add_idoc(rig.sap))
    await rig.call("silence", connections="dev100", until="2h", reason="Patching")
    titles(chat)
    assert await minutes_of_messages(rig, chat, 3 * HOURS, lambda: None) == [120]


async def test_news_gathers_for_two_seconds_and_a_reminder_does_not(rig, chat):
    rig.sap.add_dumps()
    await rig.start(DUMPS, reminder(iso(rig.clock.now() + 1)))
    await rig.wait(1)
    assert titles(chat) == ["Reminder: Call Basis"]
    await rig.wait(1)
    assert titles(chat) == ["1 new dump found"]


@pytest.mark.parametrize("how", ["trigger", "stop"])
async def test_nothing_is_left_gathering_when_a_trigger_or_the_service_ends(rig, chat, how):
    the_fault(rig.sap)
    await rig.start(JOBS | {"priority": "high"}, DUMPS, IDOCS)
    await (rig.call("trigger") if how == "trigger" else rig.stop())
    assert titles(chat) == ["Job ZORDER_IMPORT failed (+2 more)"]


async def test_one_alert_that_is_refused_takes_no_other_with_it(rig, chat):
    chat.refuses = b"CONVT_NO_NUMBER"
    the_fault(rig.sap)
    await start(rig, DUMPS, JOBS, IDOCS)
    await rig.wait(120, step=1)
    got = {message["taskId"]: message["body"] for message in chat.received}
    assert "ZORDER_IMPORT" in got["jobs-failed"] and "ORDERS" in got["idocs-error"]
    assert "The full text was refused" in got["dumps"] and not rig.state.pending


async def test_a_backlog_that_was_refused_as_a_whole_is_still_one_message(rig, chat):
    await start(rig, JOBS)
    chat.status = 400
    names = iter(range(30))
    await beats(rig, 30, lambda: run_job(rig.sap, f"Z{next(names)}"))
    chat.status = 200
    await beats(rig)
    assert [message["count"] for message in chat.received] == [30]


async def test_a_message_reads_well_on_a_phone(rig, chats):
    rig.configure(
        'timezone = "America/New_York"',
        tables=f'[channels.team]\ntype = "webhook"\nurl = "{ADDRESSES["Slack"]}"',
    )
    rig.sap.add_dumps(3, error="TIME_OUT", program="ZBILLING", user="BO")
    await start(rig, DUMPS | {"runbook": "https://wiki.example.com/dumps"})
    assert chats.shown[0].splitlines() == [
        "*DEV100: 3 new dumps found*",
        "- 3 x TIME_OUT in ZBILLING at 2027-03-26 10:00:00 EDT, user BO, client 100: Time out",
        'Why: The program "ZBILLING" ended with TIME_OUT. At line 42 of ZBILLING'
        " (START-OF-SELECTION)",
        "Open ST22",
        "Task: New dumps",
        "Runbook: https://wiki.example.com/dumps",
        f"To take it: heartbeat ack {(await the_incident(rig))['id']}",
    ]
    assert rig.console.getvalue().startswith("2027-03-26 10:00:00 EDT [medium] DEV100: 3 new")


async def test_a_zone_that_sap_gave_has_its_ordinary_name(rig):
    await start(rig, DUMPS)
    status = await rig.call("status")
    assert status["timezone"] == status["connections"][0]["zone"] == "Europe/Berlin"


# Escalation


async def test_what_nobody_takes_escalates_once_and_then_gets_its_all_clear(rig, boss):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await beats(rig, 2)
    await rig.restart()
    assert await minutes_of_messages(rig, boss, 3 * HOURS, lambda: None) == [10]
    await beats(rig, 1, lambda: free_queues(rig.sap))
    assert titles(boss) == [f"Resolved: {BLOCKED}"]


@pytest.mark.parametrize("how", ["ack", "close", "mend"])
async def test_what_is_taken_or_over_in_time_never_reaches_it(rig, boss, how):
    block_queue(rig.sap)
    await start(rig, QUEUES, reminder(iso(rig.clock.now() + 60)))
    await beats(rig, 2)
    free_queues(rig.sap) if how == "mend" else await rig.call(how, connection="dev100")
    await beats(rig, 2 * HOURS)
    await beats(rig, 2, lambda: free_queues(rig.sap))
    assert boss.attempts == []


async def test_a_new_episode_escalates_afresh(rig, boss):
    add_idoc(rig.sap)
    await start(rig, IDOCS)
    await rig.call("ack", connection="dev100")
    await beats(rig, 2 * HOURS)
    add_idoc(rig.sap)
    await beats(rig, 5)
    (message,) = boss.received
    assert (message["kind"], message["notice"], message["count"]) == ("finding", "escalation", 2)
    assert "Nobody has acknowledged it" in message["body"]


async def test_a_silence_holds_an_escalation(rig, boss):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.call("silence", taskId="queues-blocked", until="1h", reason="Patching")
    assert await minutes_of_messages(rig, boss, 2 * HOURS, lambda: None) == [60]


async def test_a_dump_stays_open_until_it_has_escalated(rig, other):
    rig.configure(tables=hook_table("boss", other, 'after = "2h"'))
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    assert await minutes_of_messages(rig, other, 3 * HOURS, lambda: None) == [120]
    assert await rig.call("open") == []


async def test_repeat_every_tells_again_until_somebody_has_it(rig, other):
    rig.configure(tables=hook_table("nag", other, 'repeatEvery = "30m"'))
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await beats(rig, 13)
    assert titles(other) == [BLOCKED, f"Still open: {BLOCKED}", f"Still open: {BLOCKED}"]
    other.status = 503
    await beats(rig, 3 * HOURS)
    other.status = 200
    await beats(rig)
    assert titles(other) == [f"Still open: {BLOCKED}"]
    await rig.call("ack", connection="dev100")
    await beats(rig, 2 * HOURS)
    assert titles(other) == []


# Labels


async def test_a_team_gets_its_own_tasks_and_the_problems_of_their_systems(rig, other):
    await rig.add_system("prd100")
    team = hook_table("billing", other, 'labels = { team = "bill*", site = "ulm" }')
    rig.configure(connection='labels = { site = "ulm", team = "basis" }', tables=team)
    the_fault(rig.sap)
    jobs = JOBS | {"labels": {"Team": "Billing"}, "runbook": "Call billing"}
    await start(rig, jobs, DUMPS, DUMPS | {"id": "prd", "connectionId": "prd100"})
    (alert,) = other.received
    assert alert["labels"] == {"site": "ulm", "team": "Billing"}
    assert alert["runbook"] == "Call billing"
    titles(other)
    for outage in ("down", None):
        rig.sap.outage = rig.systems["prd100"].outage = outage
        await beats(rig, 3)
    assert titles(other) == ["DEV100 is unreachable", "DEV100 can be checked again"]


async def test_an_alert_that_no_channel_takes_shows_in_status_and_in_the_report(rig):
    rig.configure(tables='labels = { team = "billing" }')
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    assert (await rig.call("status"))["alertsWithNoChannel"] == 1
    assert (await rig.call("report"))["happened"]["notDelivered"] == 1


async def test_the_digest_leads_with_what_is_open(rig):
    rig.configure('digest = "07:00"')
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.wait(48 * HOUR, step=HOUR)
    digest = rig.alerts()[-1]
    assert digest["title"] == "Daily digest: 1 incident open, 0 found, all could be checked"
    assert digest["body"].startswith(f"- DEV100: {BLOCKED} (")


@pytest.mark.parametrize(
    ("system", "client_role", "priority"),
    [
        ("prd100", "C", "high"),
        ("dev200", "", "low"),
        ("s4-qa", "", "medium"),
        ("s4d", "C", "low"),
        ("s4p", "P", "high"),
        ("erp", "", "high"),
    ],
)
async def test_the_presets_priorities_follow_the_system(rig, system, client_role, priority):
    sap = await rig.add_system(system)
    sap.insert("T000", MANDT="100", CCCATEGORY=client_role)
    await rig.start()
    added = (await rig.call("add-preset", preset="morning", connections=[system]))["added"]
    assert [task["priority"] for task in added if task["checkType"] == "dumps"] == [priority]
