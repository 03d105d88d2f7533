"""Rules 1 to 4, and the table of changes to a task."""

import json

import pytest

from events.model import types as e
from events.model.times import DAY, HOUR
from tests.rig import DUMPS, query
from tests.shared import SHARED, needs_shared

STUCK = query("SELECT jobname FROM tbtco WHERE status = 'R'")
COUNT = query("SELECT COUNT(*) FROM tbtco WHERE status = 'R'", alertThreshold=2)
RELEASE = {
    "id": "release",
    "connectionId": "dev100",
    "category": "transport",
    "sampleQuery": "SELECT trkorr, trstatus FROM e070 WHERE trkorr = 'DEVK900001'",
    "removeWhenDone": True,
}


def running(sap, *names):
    sap.execute("DELETE FROM tbtco")
    for name in names:
        sap.insert("TBTCO", JOBNAME=name, JOBCOUNT="1", STATUS="R")


async def test_five_dumps_alert_the_same_five_are_silent_and_seven_report_two(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    assert rig.titles() == ["5 new dumps found"]
    assert await rig.beat() == []
    rig.sap.add_dumps(2)
    assert await rig.beat() == ["2 new dumps found"]


@needs_shared
async def test_the_specs_three_tasks_run_unchanged_with_no_model(rig):
    rig.sap.add_dumps(5)
    rig.sap.set_transport("DEVK900001", "D")
    rig.write((SHARED / "samples/heartbeat-spec-examples.json").read_text())
    await rig.start()
    reminder, dumps = rig.alerts()
    assert reminder["title"] == "Reminder (late): Review transport release process"
    assert (dumps["title"], dumps["priority"]) == ("5 new dumps found", "high")
    assert "instructions not applied" not in dumps["body"]
    rig.sap.set_transport("DEVK900001", "R")
    assert await rig.beat() == ["Transport DEVK900001 released"]
    assert await rig.task_ids() == ["task-st22-dumps"]


async def test_an_alert_names_the_system_what_how_many_and_since_when(rig):
    rig.sap.add_dumps(2, error="TIME_OUT", program="ZBILLING", at=rig.clock.now() - HOUR)
    await rig.start(DUMPS)
    (alert,) = rig.alerts()
    dump = "TIME_OUT in ZBILLING at 2027-03-26 14:00:00 CET"
    assert alert["body"].startswith(f"DEV100: New dumps\n- 2 x {dump}")
    assert rig.hook.attempts[0].headers["Idempotency-Key"] == alert["id"]
    assert "DEV100: 2 new dumps found" in rig.console.getvalue()


async def test_a_storm_of_862_dumps_is_one_alert_grouped_by_error_and_program(rig):
    await rig.start(DUMPS)
    rig.clock.advance(200)
    rig.sap.add_dumps(800, error="TIME_OUT", program="ZA")
    rig.sap.add_dumps(62, error="MESSAGE_TYPE_X", program="ZB")
    await rig.wait(100)
    (alert,) = rig.alerts()
    assert (alert["count"], len(alert["findings"])) == (862, 100)
    assert "- 800 x TIME_OUT in ZA\n- 62 x MESSAGE_TYPE_X in ZB" in alert["body"]


async def test_a_restart_repeats_nothing(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    await rig.stop()
    rig.sap.add_dumps(2)
    await rig.start()
    assert rig.titles() == ["5 new dumps found", "2 new dumps found"]


async def test_a_first_check_looks_back_a_day_and_later_ones_to_the_last_success(rig):
    rig.sap.add_dumps(at=rig.clock.now() - DAY - 60)
    rig.sap.add_dumps(at=rig.clock.now() - DAY + 60)
    await rig.start(DUMPS)
    await rig.stop()
    rig.sap.add_dumps(3, at=rig.clock.now() + HOUR)
    rig.clock.advance(30 * DAY)
    await rig.start()
    assert rig.titles() == ["1 new dump found", "3 new dumps found"]


async def test_a_condition_alerts_again_only_after_it_has_cleared(rig):
    running(rig.sap, "A")
    await rig.start(STUCK)
    assert rig.titles() == ["1 new row found: Rows"]
    assert await rig.beat() == []
    running(rig.sap)
    assert await rig.beat() == ["Resolved: 1 row: Rows"]
    running(rig.sap, "A")
    assert await rig.beat() == ["1 new row found: Rows"]


async def test_what_a_cooldown_holds_goes_out_at_its_end_even_if_it_has_cleared(rig):
    running(rig.sap, "A")
    await rig.start(STUCK | {"cooldownMinutes": 12.5})
    rig.alerts()
    running(rig.sap, "A", "B")
    assert await rig.beat() == []
    running(rig.sap, "A")
    await rig.wait(449)
    assert rig.alerts() == []
    await rig.wait(1)
    (alert,) = rig.alerts()
    assert "B" in alert["findings"][0]["summary"]


async def test_dumps_wait_until_their_count_in_a_day_exceeds_the_threshold(rig):
    rig.sap.add_dumps(2)
    await rig.start(DUMPS | {"alertThreshold": 2})
    assert rig.titles() == []
    rig.sap.add_dumps()
    assert await rig.beat() == ["3 new dumps found"]
    rig.sap.add_dumps()
    assert await rig.beat() == ["1 new dump found"]
    await rig.wait(DAY, step=HOUR)
    rig.sap.add_dumps()
    assert await rig.beat() == []


async def test_the_threshold_counts_the_whole_of_a_gap_longer_than_a_day(rig):
    await rig.start(DUMPS | {"alertThreshold": 2})
    for days in (1, 2, 3):
        rig.sap.add_dumps(at=rig.clock.now() + days * DAY)
    await rig.restart(down_for=5 * DAY)
    assert rig.titles() == ["3 new dumps found"]


async def test_a_lone_count_alerts_on_crossing_and_rearms_below(rig):
    await rig.start(COUNT)
    seen = []
    for jobs in ("AB", "ABC", "ABCD", "A", "ABC"):
        running(rig.sap, *jobs)
        seen.append(await rig.beat())
    crossed = "Count is 3: Rows"
    assert seen == [[], [crossed], [], [f"Resolved: {crossed}"], [crossed]]


async def test_a_result_cut_by_a_cap_says_at_least_and_raises_one_problem(rig):
    rig.sap.add_dumps(150, per_second=150)  # one second's dumps cannot be paged
    rig.sap.denied_tables = {"SNAP", "SNAP_BEG"}
    await rig.start(DUMPS)
    assert sorted(alert["kind"] for alert in rig.hook.received) == ["finding", "problem"]
    assert "At least 100 new dumps found" in rig.titles()
    assert await rig.beat() == []


@pytest.mark.parametrize(("status", "released"), [("R", True), ("N", True), ("O", False)])
async def test_a_release_watch_ends_with_its_alert(rig, status, released):
    rig.sap.set_transport("DEVK900001", "D")
    await rig.start(RELEASE)
    rig.sap.set_transport("DEVK900001", status)
    assert await rig.beat() == ["Transport DEVK900001 released"] * released
    assert await rig.task_ids() == ["release"] * (not released)


async def test_five_hundred_release_watches_are_a_handful_of_requests(rig):
    tasks = []
    for number in range(500):
        rig.sap.set_transport(request := f"DEVK9{number:05}", "D")
        tasks.append(
            json.loads(json.dumps(RELEASE).replace("DEVK900001", request)) | {"id": request}
        )
    await rig.start(*tasks)
    before = rig.sap.requests
    assert await rig.beat() == []
    assert 1 <= rig.sap.requests - before <= 5
    assert len(rig.events(e.Beat)[-1].tasks) == 500


async def test_rewording_or_removing_and_adding_again_repeats_nothing(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    rig.alerts()
    await rig.call("edit", taskId="dumps", changes={"description": "Other words"})
    await rig.call("edit", taskId="dumps", changes={"check": {"type": "dumps", "user": "DEV*"}})
    await rig.call("remove", taskId="dumps")
    await rig.call("add", task=DUMPS)
    assert await rig.beat() == []


async def test_a_task_moved_to_another_system_starts_afresh_and_sends_what_it_held(rig):
    qa = await rig.add_system("qa100")
    qa.add_dumps(3)
    rig.sap.add_dumps()
    await rig.start(DUMPS | {"cooldownMinutes": 60})
    rig.sap.add_dumps(2)
    await rig.beat()
    await rig.call("edit", taskId="dumps", changes={"connectionId": "QA"})
    assert [(a["connectionId"], a["count"]) for a in rig.alerts()] == [("dev100", 2), ("qa100", 3)]


async def test_a_task_enabled_again_looks_back_a_day_at_most(rig):
    await rig.start(DUMPS)
    await rig.call("disable", taskId="dumps")
    rig.sap.add_dumps(4, at=rig.clock.now() + HOUR)
    await rig.wait(3 * DAY, step=DAY)
    rig.sap.add_dumps()
    await rig.call("enable", taskId="dumps")
    assert rig.titles() == ["1 new dump found"]


async def test_a_task_that_expires_says_so_and_sends_what_it_held(rig):
    rig.sap.add_dumps()
    await rig.start(DUMPS | {"cooldownMinutes": 60, "expiresAt": "2027-03-26T14:07:00Z"})
    rig.sap.add_dumps(2)
    await rig.beat()
    await rig.wait(120)
    held, done = rig.alerts()
    assert (held["count"], done["kind"]) == (2, "done")
    assert "expired at 2027-03-26 15:07 CET" in done["body"]
    assert await rig.task_ids() == []


async def test_max_checks_counts_only_checks_that_succeeded(rig):
    await rig.start(DUMPS | {"maxChecks": 3})
    rig.sap.outage = "down"
    await rig.beat(2)
    rig.sap.outage = None
    assert await rig.beat() == []
    assert await rig.beat() == ["Task ended: New dumps"]


async def test_a_silence_holds_findings_hides_an_outage_and_ends_in_one_summary(rig):
    rig.configure("maxConsecutiveErrors = 4")
    await rig.start(DUMPS)
    await rig.call("silence", connections=["dev*"], until="1h", reason="Kernel patch")
    rig.sap.add_dumps(2)
    await rig.beat()
    rig.sap.add_dumps(3)
    await rig.beat()
    rig.sap.outage = "down"
    assert await rig.beat(8) == []
    rig.sap.outage = None
    assert await rig.beat() == []
    assert await rig.beat() == ["5 new dumps found"]


async def test_an_outage_that_outlasts_its_silence_is_a_problem(rig):
    await rig.start(DUMPS)
    made = await rig.call("silence", connections="dev100", until="1d", reason="Upgrade")
    rig.sap.outage = "down"
    await rig.beat(5)
    await rig.call("end-silence", id=made["id"])
    assert await rig.beat(2) == ["DEV100 is unreachable"]


async def test_the_digest_comes_daily_even_when_all_is_well(rig):
    rig.configure('digest = "07:30"')
    rig.sap.add_dumps(2)
    await rig.start(DUMPS)
    rig.alerts()
    await rig.wait(16.5 * HOUR, step=1800)
    (first,) = rig.alerts()
    assert (first["kind"], first["raisedAt"]) == ("digest", "2027-03-27T06:30:00Z")
    assert "DEV100: 1 task, 33 checks, 2 found, 0 held, 0 dismissed, 0 could not" in first["body"]
    await rig.restart()
    await rig.wait(DAY, step=1800)
    (second,) = rig.alerts()
    assert second["title"] == "Daily digest: 0 found, all could be checked"
    assert second["raisedAt"] == "2027-03-28T05:30:00Z"
