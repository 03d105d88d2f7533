"""When an incident opens, grows and ends."""

import pytest

from events.model.errors import BadInput
from events.model.times import DAY, HOUR
from tests.incidents.night import (
    HOURS,
    IDOCS,
    JOBS,
    QUEUES,
    add_idoc,
    beats,
    block_queue,
    free_queues,
    move_idocs,
    open_titles,
    run_job,
    start,
    the_incident,
)
from tests.rig import DUMPS, check, query, reminder

BLOCKED = "Outbound queue Q1 (CRM) is blocked"


async def test_findings_that_share_a_cause_are_one_incident_and_the_worst_is_first(rig):
    rig.sap.add_dumps(3, error="TIME_OUT", program="ZA")
    rig.sap.add_dumps(1, error="TIME_OUT", program="ZB")
    for name in ("ZBILLING", "ZBILLING"):
        run_job(rig.sap, name)
    block_queue(rig.sap)
    add_idoc(rig.sap)
    await start(rig, DUMPS | {"priority": "low"}, JOBS | {"priority": "high"}, QUEUES, IDOCS)
    found = await open_titles(rig)
    assert found[0] == "Job ZBILLING failed 2 times"
    assert set(found[1:3]) == {BLOCKED, "1 IDoc in error: ORDERS from SHOP in status 51"}
    assert set(found[3:]) == {"3 dumps: TIME_OUT in ZA", "1 dump: TIME_OUT in ZB"}
    mentioned = {id for alert in rig.alerts() for id in alert["incidents"]}
    assert mentioned == {incident["id"] for incident in await rig.call("open")}
    status = await rig.call("status")
    assert status["openIncidents"] == status["connections"][0]["openIncidents"] == 5


async def test_a_reminder_and_a_release_open_none(rig):
    rig.sap.set_transport("DEVK900001", "R")
    await start(rig, check("transport-released", transport="DEVK900001"), reminder("2027-01-01"))
    await beats(rig)
    assert [alert["incidents"] for alert in rig.alerts()] == [[], []]
    assert await rig.call("open") == []


async def test_conditions_resolve_when_the_last_clears_and_say_how_long_and_how_many(rig):
    add_idoc(rig.sap)
    await start(rig, IDOCS)
    await beats(rig, 1, lambda: add_idoc(rig.sap))
    rig.sap.execute("DELETE FROM EDIDC WHERE rowid = (SELECT max(rowid) FROM EDIDC)")
    await beats(rig)
    assert (await the_incident(rig))["count"] == 1
    await rig.restart()
    await beats(rig, 1, lambda: move_idocs(rig.sap, "53"))
    last = rig.alerts()[-1]
    assert last["title"] == "Resolved: 2 IDocs in error: ORDERS from SHOP in status 51"
    assert last["kind"] == "resolved"
    assert "It was open for 15m 2s from 2027-03-26 15:00 CET, with 2 findings." in last["body"]


async def test_they_resolve_too_when_their_count_falls_to_the_threshold(rig):
    for name in "ABC":
        block_queue(rig.sap, name)
    await start(rig, QUEUES | {"alertThreshold": 2})
    rig.sap.execute("DELETE FROM TRFCQOUT WHERE QNAME = 'C'")
    await beats(rig)
    assert [title.split(":")[0] for title in rig.titles()[1:]] == [
        "Within the threshold",
        "Resolved",
    ]
    assert await rig.call("open") == []


async def test_could_not_check_and_a_cut_result_resolve_nothing(rig):
    for _ in range(3):
        add_idoc(rig.sap)
    rig.sap.add_dumps()
    await start(rig, IDOCS, DUMPS)
    rig.sap.outage = "down"
    await beats(rig, 2 * HOURS)
    assert len(await rig.call("open")) == 3
    rig.sap.outage, rig.sap.row_cap = None, 2
    move_idocs(rig.sap, "53")
    for _ in range(3):  # with one key, they cannot be read in pages
        rig.sap.insert("EDIDC", DOCNUM=1, STATUS="51")
    await beats(rig, 4)
    assert "3 IDocs in error: ORDERS from SHOP in status 51" in await open_titles(rig)


@pytest.mark.parametrize("over_rfc", [False, True])
async def test_a_failed_job_resolves_when_a_run_that_started_later_finishes(rig, over_rfc):
    if over_rfc:
        await rig.use_rfc()
    run_job(rig.sap, "ZBILLING")
    await start(rig, JOBS)
    await beats(rig, 1, lambda: run_job(rig.sap, "ZBILLING", "F", took=HOUR))
    await beats(rig, 1, lambda: run_job(rig.sap, "ZOTHER", "F"))
    await beats(rig, 2 * HOURS)
    assert rig.titles() == ["Job ZBILLING failed"]
    await beats(rig, 1, lambda: run_job(rig.sap, "ZBILLING", "F"))
    assert rig.titles() == ["Resolved: Job ZBILLING failed"]


async def test_a_good_run_between_two_failures_mends_nothing(rig):
    run_job(rig.sap, "ZBILLING")
    await start(rig, JOBS)
    await beats(
        rig, 1, lambda: (run_job(rig.sap, "ZBILLING", "F", ago=99), run_job(rig.sap, "ZBILLING"))
    )
    await beats(rig, 2)
    assert await open_titles(rig) == ["Job ZBILLING failed 2 times"]


@pytest.mark.parametrize(("acknowledged", "lasts"), [(True, DAY), (False, 7 * DAY)])
async def test_one_that_never_runs_again_grows_old_in_silence(rig, acknowledged, lasts):
    run_job(rig.sap, "ZBILLING")
    await start(rig, JOBS)
    if acknowledged:
        await rig.call("ack", connection="dev100")
    await rig.wait(lasts - HOUR, step=DAY)
    assert await open_titles(rig) == ["Job ZBILLING failed"]
    await rig.wait(HOUR, step=HOUR)
    assert (await open_titles(rig), rig.titles()) == ([], ["Job ZBILLING failed"])


async def test_dumps_resolve_after_a_quiet_hour_and_no_person_is_told(rig):
    rig.sap.add_dumps()
    await start(rig, DUMPS)
    await beats(rig, 11)
    assert len(await rig.call("open")) == 1
    await beats(rig)
    assert (await rig.call("open"), rig.titles()) == ([], ["1 new dump found"])
    await beats(rig, 3 * HOURS)
    assert rig.state.incidents == {}


async def test_a_long_job_that_aborts_is_not_called_resolved(rig):
    run_job(rig.sap, "ZLONG", "R", took=3 * HOUR)
    await start(rig, check("jobs-long-running"))
    rig.sap.execute("UPDATE TBTCO SET STATUS = 'A' WHERE JOBNAME = 'ZLONG'")
    await beats(rig)
    assert rig.titles()[1:] == ["Aborted: Job ZLONG has run for over 2h"]


async def test_nor_is_an_idoc_that_moves_to_another_bad_status(rig):
    add_idoc(rig.sap, "64", ago=HOUR)
    await start(rig, check("idocs-stuck"))
    await beats(rig, 1, lambda: move_idocs(rig.sap, "51"))
    assert rig.titles()[1:] == ["Now in status 51: 1 stuck IDoc: ORDERS from SHOP in status 64"]


async def test_what_ages_out_or_is_filtered_out_is_no_longer_watched(rig):
    add_idoc(rig.sap, ago=HOUR - 100)
    block_queue(rig.sap)
    await start(rig, check("idocs-error", within="1h"), QUEUES)
    rig.titles()
    await rig.call("edit", taskId="queues-blocked", changes={"check": {"exclude": "Q*"}})
    await beats(rig)
    assert rig.titles() == [
        f"No longer watched: {BLOCKED}",
        "No longer watched: 1 IDoc in error: ORDERS from SHOP in status 51",
    ]


async def test_what_returns_within_an_hour_reopens_at_once_whatever_the_cooldown(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES | {"cooldownMinutes": 600})
    first = await the_incident(rig)
    await beats(rig, 1, lambda: free_queues(rig.sap))
    await beats(rig, 1, lambda: block_queue(rig.sap))
    assert rig.titles() == [BLOCKED, f"Resolved: {BLOCKED}", BLOCKED]
    assert (await the_incident(rig))["id"] == first["id"]
    await beats(rig, 6, lambda: free_queues(rig.sap))
    assert rig.titles() == []
    await beats(rig)
    assert rig.titles() == [f"Resolved: {BLOCKED}"]


async def test_after_an_hour_it_is_another_incident(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    first = await the_incident(rig)
    await beats(rig, 14, lambda: free_queues(rig.sap))
    await beats(rig, 1, lambda: block_queue(rig.sap))
    assert (await the_incident(rig))["id"] != first["id"]


@pytest.mark.parametrize(
    ("lull", "count", "is_news"), [(1, 9, False), (1, 10, True), (12, 1, True)]
)
async def test_a_lull_or_a_surge_begins_an_episode_and_lifts_the_acknowledgement(
    rig, chat, lull, count, is_news
):
    await start(rig, IDOCS)
    await beats(rig, 3, lambda: add_idoc(rig.sap))
    await rig.call("ack", connection="dev100", note="The shop knows")
    await beats(rig, lull - 1)
    told = len(chat.received)
    await beats(rig, 1, lambda: [add_idoc(rig.sap) for _ in range(count)])
    assert (await the_incident(rig))["state"] == ("open" if is_news else "acknowledged")
    assert len(chat.received) - told == is_news


async def test_a_cooldown_is_no_lull(rig):
    await start(rig, IDOCS | {"cooldownMinutes": 90})
    await beats(rig, 1, lambda: add_idoc(rig.sap))
    await rig.call("ack", connection="dev100")
    await beats(rig, 4 * HOURS, lambda: add_idoc(rig.sap))
    assert len(rig.alerts()) == 3 and (await the_incident(rig))["state"] == "acknowledged"


async def test_closed_conditions_stay_quiet_and_a_new_one_is_an_incident_by_itself(rig):
    add_idoc(rig.sap)
    await start(rig, IDOCS)
    old = await the_incident(rig)
    (closed,) = await rig.call("close", ids=[old["id"][:3].upper()], note="From 2019")
    assert (closed["state"], closed["note"]) == ("resolved", "From 2019")
    await beats(rig, 2)
    assert (await rig.call("open"), len(rig.alerts())) == ([], 1)

    await beats(rig, 1, lambda: add_idoc(rig.sap))
    assert (await the_incident(rig))["id"] != old["id"]
    rig.sap.execute("DELETE FROM EDIDC WHERE rowid = (SELECT max(rowid) FROM EDIDC)")
    await beats(rig)
    assert [alert["kind"] for alert in rig.alerts()] == ["finding", "resolved"]


async def test_a_wrong_id_changes_nothing_at_all(rig):
    for number in range(40):
        block_queue(rig.sap, f"Q{number}")
    await start(rig, QUEUES)
    ids = [incident["id"] for incident in await rig.call("open")]
    shared = next(id[0] for id in ids if sum(other[0] == id[0] for other in ids) > 1)
    for given, said in ([ids[0], "00"], "no open incident"), ([shared], "Type more"), ([], "Name"):
        with pytest.raises(BadInput, match=said):
            await rig.call("close", ids=given)
    assert len(await rig.call("open")) == 40


async def test_a_removed_task_ends_its_incidents_and_has_them_again_when_it_returns(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.call("remove", taskId="queues-blocked")
    assert await rig.call("open") == []
    await rig.call("add", task=QUEUES)
    await beats(rig)
    assert (await open_titles(rig), rig.titles()) == ([BLOCKED], [BLOCKED])


async def test_a_task_that_ends_by_itself_leaves_its_incident_open(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES | {"removeWhenDone": True})
    assert (await rig.task_ids(), await open_titles(rig)) == ([], [BLOCKED])


async def test_a_problem_is_an_incident_and_says_what_to_do_next(rig):
    await start(rig, DUMPS)
    rig.sap.outage = "down"
    await beats(rig, 3)
    assert await open_titles(rig, connection="DEV") == ["DEV100 is unreachable"]
    assert "Next: see whether SAP is up" in rig.alerts()[0]["body"]
    rig.sap.outage = None
    await beats(rig)
    assert (await rig.call("open"), rig.titles()) == ([], ["DEV100 can be checked again"])


async def test_a_silence_holds_a_resolution(rig):
    block_queue(rig.sap)
    await start(rig, QUEUES)
    await rig.call("silence", connections="dev100", until="32m", reason="Patching")
    await beats(rig, 6, lambda: free_queues(rig.sap))
    assert rig.titles() == [BLOCKED]
    await rig.wait(120)
    (alert,) = rig.alerts()
    assert alert["kind"] == "resolved" and "It was open for 5m from" in alert["body"]


async def test_what_cleared_while_it_was_held_is_in_the_past_tense_and_opens_nothing(rig):
    await start(rig, QUEUES)
    silence = await rig.call("silence", connections="dev100", until="20m", reason="Kernel patch")
    await beats(rig, 1, lambda: block_queue(rig.sap))
    await beats(rig, 4, lambda: free_queues(rig.sap))
    (alert,) = rig.alerts()
    assert alert["title"] == "Outbound queue Q1 (CRM) was blocked, for a while"
    assert "Seen at 2027-03-26 15:05 CET, cleared at 2027-03-26 15:10 CET." in alert["body"]
    assert f'Held by the silence {silence["id"]}, "Kernel patch"' in alert["body"]
    assert (alert["incidents"], await rig.call("open")) == ([], [])


@pytest.mark.parametrize("keys", [None, "TRKORR"])
async def test_a_query_whose_rows_change_on_each_beat_gets_a_hint_about_keys(rig, keys):
    task = query("SELECT trkorr, as4time FROM e070 WHERE trkorr = 'DEVK900001'")
    await start(rig, task | ({"check": {"type": "query", "keys": keys}} if keys else {}))
    await beats(rig, 4, lambda: rig.sap.set_transport("DEVK900001", "D"))
    hints = ["--key" in alert["body"] for alert in rig.alerts()]
    assert hints == ([False] if keys else [False, False, True, True])
    assert ("warnings" in await rig.call("show", taskId="query")) == (not keys)
    assert len(await rig.call("open")) == 1
