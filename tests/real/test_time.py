"""No occurrence is lost to a clock, a zone, a late write or a source that was blind."""

import pytest

from events.model.times import DAY, HOUR, MINUTE
from tests.real.helpers import FAILED_JOBS, fail_job, found, jobs_in, stamp
from tests.rig import DUMPS, check, query

NO_CLOCK = {"feed": None, "old_sql": True}


@pytest.mark.parametrize(
    ("switches", "late"),
    [
        ({"clock_offset": -8 * MINUTE}, 0),
        ({"clock_offset": -8 * MINUTE} | NO_CLOCK, 0),
        ({"clock_offset": -14 * HOUR}, 0),
        ({"clock_offset": 14 * HOUR}, 0),
        ({"proxy_clock_offset": 20 * MINUTE}, 0),
        ({"row_zone": "UTC"}, 0),
        ({"row_zone": "Pacific/Auckland"}, 0),
        ({}, 6 * MINUTE),
        ({}, 11 * MINUTE),  # from one slow server
    ],
)
async def test_a_failed_job_is_reported_at_the_next_beat(rig, transport, switches, late):
    vars(rig.sap).update(switches)
    await rig.start(FAILED_JOBS)
    for number in range(3):
        fail_job(rig.sap, f"Z{number}", late)
        await rig.wait(300)
        assert jobs_in(found(rig)) == [f"Z{number}"]
    assert await rig.beat(2) == []


@pytest.mark.parametrize("old_sql", [False, True])
@pytest.mark.parametrize("late", [14 * HOUR, 3 * HOUR, -14 * HOUR])
async def test_over_adt_a_row_that_is_hours_off_is_found_at_the_next_beat(rig, late, old_sql):
    rig.sap.old_sql = old_sql
    fail_job(rig.sap, "ZKNOWN", late)  # in the same bucket
    await rig.start(FAILED_JOBS, check("application-log"))
    await rig.beat(2)
    fail_job(rig.sap, "ZLATE", late)
    opened = stamp(rig.sap, late, "ALDATE", "ALTIME")
    rig.sap.insert("BALHDR", LOGNUMBER="7", OBJECT="ZSD", MSG_CNT_E=1, **opened)
    await rig.wait(300)
    assert jobs_in(found(rig)) == ["ZLATE", "7"]
    assert await rig.beat(90) == []


@pytest.mark.parametrize("denied", [set(), {"SNAP", "SNAP_BEG"}])
@pytest.mark.parametrize("beats_before", [0, 1, 10])
async def test_a_row_or_dump_14_hours_late_is_found_within_an_hour(
    rig, transport, denied, beats_before
):
    rig.sap.denied_tables = denied
    await rig.start(FAILED_JOBS, DUMPS)
    await rig.beat(beats_before)
    fail_job(rig.sap, "ZLATE", 14 * HOUR)
    rig.sap.add_dumps(at=rig.sap.now() - 14 * HOUR)
    assert sorted(await rig.beat(12)) == ["1 new dump found", "Job ZLATE failed"]
    assert await rig.beat(25) == []


async def test_a_row_that_came_late_while_the_service_was_down_is_found(rig, transport):
    await rig.start(FAILED_JOBS, DUMPS)
    await rig.beat(9)
    fail_job(rig.sap, "ZLATE", 14 * HOUR)
    rig.sap.add_dumps(at=rig.sap.now() - 14 * HOUR)
    await rig.restart(down_for=3 * DAY)
    assert sorted(rig.titles()) == ["1 new dump found", "Job ZLATE failed"]


async def test_a_quiet_beat_counts_and_fetches_no_rows_and_news_fetches_its_own_hour(rig):
    for hour in range(20):
        fail_job(rig.sap, f"Z{hour}", hour * HOUR + 10 * MINUTE)
    await rig.start(FAILED_JOBS, check("jobs-failed", "slow") | {"every": "20m"})
    await rig.call("close", connection="dev100")  # or their next runs would be looked for
    rig.sap.queries.clear()
    await rig.beat(24)
    asked = [query for query in rig.sap.queries if "TBTCO" in query]
    assert len(asked) == 24 and all("GROUP BY" in query for query in asked)

    fail_job(rig.sap, "ZNEW", 5 * HOUR + 20 * MINUTE)
    assert await rig.beat() == ["Job ZNEW failed"]
    *_, rows = (query for query in rig.sap.queries if "ENDTIME" in query)
    assert {row[0] for row in rig.sap.select(rows, 0).rows} == {"Z3", "ZNEW"}
    assert await rig.beat(3) == ["Job ZNEW failed"]  # for the slower task


async def test_a_row_that_takes_anothers_place_and_moves_no_count_is_found_by_a_sweep(rig):
    for name in ("ZA", "ZB", "ZC"):
        fail_job(rig.sap, name, 14 * HOUR)
    await rig.start(FAILED_JOBS)
    rig.alerts()
    rig.sap.execute("UPDATE TBTCO SET JOBNAME = 'ZOTHER' WHERE JOBNAME = 'ZB'")
    await rig.wait(6 * HOUR)
    assert jobs_in(found(rig)) == ["ZOTHER"]


async def test_a_reading_that_is_lost_on_its_way_is_made_again(rig):
    await rig.start(FAILED_JOBS)
    fail_job(rig.sap, "ZLATE", 5 * HOUR)
    watcher = rig.service.context.watchers["jobs-failed"]
    select = rig.sap.select

    def fail_the_watcher(text, limit):
        if "GROUP BY" not in text:
            rig.sap.select = select
            rig.break_actor(watcher)
        return select(text, limit)

    rig.sap.select = fail_the_watcher
    assert await rig.beat() == []
    assert await rig.beat() == ["Job ZLATE failed"]


@pytest.mark.parametrize("denied", [set(), {"SNAP", "SNAP_BEG"}])
@pytest.mark.parametrize(("beats", "step", "restart"), [(24, 300, False), (72, HOUR, True)])
async def test_what_a_blind_feed_hid_is_all_reported(rig, denied, beats, step, restart):
    rig.sap.denied_tables = denied
    rig.sap.add_dumps(error="BEFORE")
    await rig.start(DUMPS)
    rig.alerts()
    rig.sap.dump_rights = False
    for _ in range(beats):
        rig.sap.add_dumps(at=rig.sap.now() + 1)
        await rig.wait(step, step)
    if restart:
        await rig.restart()
    rig.sap.dump_rights = True
    await rig.wait(300)
    summaries = found(rig)
    assert len(summaries) == len(set(summaries)) == beats
    await rig.wait(2 * HOUR)
    assert found(rig) == []


async def test_a_first_success_after_62_hours_looks_back_to_when_the_task_was_added(rig, transport):
    fail_job(rig.sap, "ZTOO_OLD", 25 * HOUR)
    rig.sap.outage = "down"
    await rig.start(FAILED_JOBS)
    await rig.wait(12 * HOUR, HOUR)
    fail_job(rig.sap, "ZMISSED")
    await rig.call("edit", taskId="jobs-failed", changes={"reason": "Reworded"})
    await rig.restart(down_for=50 * HOUR)
    rig.sap.outage = None
    await rig.wait(900)
    assert jobs_in(found(rig)) == ["ZMISSED"]


@pytest.mark.parametrize("denied", [set(), {"SNAP", "SNAP_BEG"}])
async def test_a_first_check_some_hours_late_is_whole_on_a_feed_that_covers_a_day(rig, denied):
    rig.sap.feed, rig.sap.denied_tables, rig.sap.outage = 24, denied | {"SVERS"}, "down"
    rig.sap.add_dumps(at=rig.sap.now() - 23 * HOUR)
    await rig.start(DUMPS)
    rig.sap.add_dumps()
    rig.sap.outage = None
    await rig.restart(down_for=3 * HOUR)
    assert rig.titles() == ["1 new dump found" if denied else "2 new dumps found"]


async def test_a_task_that_starts_later_looks_back_a_day_from_its_start(rig):
    fail_job(rig.sap, "ZBEFORE")
    await rig.start(FAILED_JOBS | {"startAt": "2027-03-29T14:00:00Z"})
    await rig.wait(3 * DAY + 300, HOUR)
    assert found(rig) == []


@pytest.mark.parametrize("old_sql", [False, True])
async def test_rows_in_another_zone_than_ttzcu_says_are_not_taken_for_old(rig, transport, old_sql):
    rig.sap.row_zone, rig.sap.old_sql = "UTC", old_sql
    rig.sap.add_dumps()  # on an old release, only this shows the zone
    planned = stamp(rig.sap, -10 * MINUTE, "SDLSTRTDT", "SDLSTRTTM")
    rig.sap.insert("TBTCO", JOBNAME="ZSOON", STATUS="S", **planned)
    await rig.start(check("jobs-delayed"))
    assert await rig.beat(4) == []
    assert await rig.beat(2) == ["Job ZSOON has not started"]


async def test_saps_clock_is_asked_again_when_this_machines_is_set(rig, transport):
    started = stamp(rig.sap, MINUTE, "STRTDATE", "STRTTIME")
    rig.sap.insert("TBTCO", JOBNAME="ZYOUNG", STATUS="R", **started)
    await rig.start(check("jobs-long-running"))
    rig.clock.jump(3 * HOUR)
    rig.sap.clock_offset = -3 * HOUR
    assert await rig.beat(2) == []


async def test_a_system_that_caps_rows_lower_than_asked_is_read_in_pages_or_gives_a_cut_result(rig):
    rig.sap.row_cap = 5
    for number in range(8):
        rig.sap.insert("EDIDC", DOCNUM=number, STATUS="51")
    await rig.start(check("idocs-error"), query("SELECT docnum FROM edidc"))
    counts = {title.split(" new")[0] for title in rig.titles() if " new " in title}
    assert counts == {"8", "At least 5"}


@pytest.mark.parametrize(
    "bounds",
    [
        "enddate >= '{now-2h:date}' AND endtime >= '{now-2h:time}'",
        "status = 'A' and endtime>'{now-2h:time}' and enddate>='{now-2h:date}'",
    ],
)
async def test_a_users_two_bounds_lose_no_row_after_midnight(rig, bounds):
    rig.clock.jump(9.5 * 3600)  # to half past midnight in Berlin
    for name, minutes_ago in (("ZOLD", 180), ("ZEVENING", 60), ("ZNIGHT", 10)):
        date, time = rig.sap.date_time(rig.clock.now() - 60 * minutes_ago)
        rig.sap.insert("TBTCO", JOBNAME=name, STATUS="A", ENDDATE=date, ENDTIME=time)
    await rig.start({"id": "q", "sampleQuery": f"SELECT jobname FROM tbtco WHERE {bounds}"})
    [alert] = rig.alerts()
    assert {row["summary"] for row in alert["findings"]} == {"JOBNAME=ZEVENING", "JOBNAME=ZNIGHT"}
