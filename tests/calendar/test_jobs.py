"""The checks that go by a job's own runs. Now is Friday 26 March 2027, 15:00 in Berlin."""

import pytest

from events.model.times import DAY, HOUR, MINUTE
from tests.incidents.night import open_titles, run_job
from tests.rig import check

DEADLINE = check("job-deadline", name="ZBACKUP", by="18:00")
WEEK = ("Fri", "Sat", "Sun", "Mon", "Tue", "Wed", "Thu")
UNUSUAL = check("jobs-unusual")
MISSED = "Job ZBACKUP missed its deadline of Fri 18:00"


@pytest.fixture(params=["adt", "rfc"])
async def rig(rig, request):
    if request.param == "rfc":
        await rig.use_rfc()
    return rig


def each_day(sap, name, minutes, ended_ago=22 * HOUR):
    """The first of `minutes` is the latest run."""
    for day, length in enumerate(minutes):
        run_job(sap, name, "F", took=length * MINUTE, ago=ended_ago + day * DAY)


def start_job(sap, name, ago=0):
    date, time = sap.date_time(sap.now() - ago)
    sap.insert("TBTCO", JOBNAME=name, JOBCOUNT=time, STATUS="R", STRTDATE=date, STRTTIME=time)


def end_jobs(sap, status="F"):
    ended = "UPDATE TBTCO SET STATUS = ?, ENDDATE = ?, ENDTIME = ? WHERE STATUS = 'R'"
    sap.execute(ended, (status, *sap.date_time(sap.now())))


def history_reads(sap):
    return sum("STATUS = 'F'" in query and "'R'" not in query for query in sap.queries)


async def test_it_warns_while_there_is_time_tells_no_more_and_resolves_when_the_job_ends(rig):
    each_day(rig.sap, "ZBACKUP", [70, 68, 72, 70])
    await rig.start()
    added = await rig.call("add", task=DEADLINE)
    assert added["deadlines"]["next"][0] == "2027-03-26T17:00:00Z"
    assert await rig.beat(22) == []
    assert await rig.beat() == [
        "ZBACKUP has not started. It usually takes 70 minutes, so it will miss 18:00"
    ]
    start_job(rig.sap, "ZBACKUP")
    assert await rig.beat(15) == []
    await rig.restart()
    end_jobs(rig.sap)
    (resolved,) = await rig.beat()
    assert resolved.startswith("Resolved: ZBACKUP")
    assert await open_titles(rig) == []


async def test_a_run_that_starts_in_time_gets_no_warning_and_no_alert(rig):
    each_day(rig.sap, "ZBACKUP", [70] * 4)
    await rig.start(DEADLINE)
    await rig.beat(21)
    start_job(rig.sap, "ZBACKUP")
    await rig.beat(14)
    end_jobs(rig.sap)
    assert await rig.beat(6) == []
    assert history_reads(rig.sap) <= 1


async def test_a_job_that_is_missing_all_week_gives_one_alert_for_each_deadline(rig):
    await rig.start(DEADLINE)
    assert rig.titles() == [MISSED.replace("Fri", "Thu")]
    await rig.wait(7 * DAY, step=3 * HOUR)
    assert rig.titles() == [MISSED.replace("Fri", day) for day in WEEK]
    assert len(await open_titles(rig)) == 1


@pytest.mark.parametrize("hours_late", [1, 9])
async def test_a_late_run_mends_its_deadline_and_does_not_count_for_the_next(rig, hours_late):
    each_day(rig.sap, "ZBACKUP", [10])
    await rig.start(DEADLINE)
    await rig.wait((3 + hours_late) * HOUR, step=HOUR)
    run_job(rig.sap, "ZBACKUP", "F", took=600)
    await rig.wait((24 - hours_late) * HOUR, step=HOUR)
    assert rig.titles() == [MISSED, f"Resolved: {MISSED}", again := MISSED.replace("Fri", "Sat")]
    await rig.wait(20 * HOUR, step=HOUR)
    run_job(rig.sap, "ZBACKUP", "F", took=600)
    await rig.wait(6 * HOUR, step=HOUR)
    assert rig.titles() == [f"Resolved: {again}"]


async def test_an_aborted_run_meets_no_deadline(rig):
    each_day(rig.sap, "ZBACKUP", [10])
    await rig.start(DEADLINE)
    run_job(rig.sap, "ZBACKUP", "A")
    await rig.wait(3 * HOUR, step=HOUR)
    (alert,) = rig.alerts()
    assert alert["title"] == MISSED
    assert "A run aborted at 2027-03-26 15:00" in alert["body"]
    assert "The last good one ended at 2027-03-25 17:00" in alert["body"]


async def test_a_stray_good_run_does_not_hide_that_the_last_one_aborted(rig):
    each_day(rig.sap, "ZBACKUP", [10])
    run_job(rig.sap, "ZBACKUP", "F", ago=8 * HOUR)
    await rig.start(DEADLINE)
    run_job(rig.sap, "ZBACKUP", "A")
    await rig.wait(3 * HOUR, step=HOUR)
    assert rig.titles() == [MISSED]


async def test_an_abort_after_a_warning_is_told_in_the_same_incident(rig):
    each_day(rig.sap, "ZBACKUP", [200] * 4)
    start_job(rig.sap, "ZBACKUP")
    await rig.start(DEADLINE)
    assert "started only at 15:00" in rig.titles()[0]
    await rig.beat()
    end_jobs(rig.sap, "A")
    assert await rig.beat(40) == [
        "ZBACKUP aborted at 15:05. It usually takes 3h 20m, so it will miss 18:00"
    ]
    assert len(await open_titles(rig)) == 1


async def test_a_run_at_the_weekend_does_not_meet_mondays_deadline(rig):
    each_day(rig.sap, "ZBACKUP", [10])
    await rig.start(check("job-deadline", name="ZBACKUP", by="weekdays 18:00"))
    for _ in ("Friday", "Saturday", "Sunday"):
        run_job(rig.sap, "ZBACKUP", "F")
        await rig.wait(DAY, step=3 * HOUR)
    await rig.wait(4 * HOUR, step=HOUR)
    (title,) = rig.titles()
    assert title.startswith("ZBACKUP has not started") or title == MISSED.replace("Fri", "Mon")


async def test_an_hourly_job_that_runs_just_after_each_hour_is_in_time(rig):
    for hours in range(5):
        run_job(rig.sap, "ZHOUR", "F", took=5 * MINUTE, ago=hours * HOUR + 50 * MINUTE)
    await rig.start(check("job-deadline", name="ZHOUR", by="hourly"))
    for _ in range(3):
        await rig.wait(10 * MINUTE, step=5 * MINUTE)
        run_job(rig.sap, "ZHOUR", "F", took=5 * MINUTE)
        await rig.wait(50 * MINUTE, step=5 * MINUTE)
    assert rig.titles() == []


async def test_a_deadline_that_was_missed_while_nothing_looked_is_told_and_opens_nothing(rig):
    each_day(rig.sap, "ZBACKUP", [10])
    await rig.start(DEADLINE)
    await rig.stop()
    rig.clock.advance(5 * HOUR)
    run_job(rig.sap, "ZBACKUP", "F", took=3 * HOUR, ago=HOUR)
    await rig.start()
    assert await rig.beat(3) == [f"{MISSED}, and has finished"]
    assert await open_titles(rig) == []


async def test_each_run_that_ends_is_told_with_its_result_and_duration(rig):
    await rig.start(check("job-finished", name="zclose*"))
    run_job(rig.sap, "ZOTHER", "F")
    run_job(rig.sap, "ZCLOSE_FI", "F", took=12 * MINUTE)
    await rig.wait(300)
    run_job(rig.sap, "ZCLOSE_CO", "A", took=3 * MINUTE)
    await rig.wait(900)
    finished, failed = rig.alerts()
    assert (finished["title"], failed["title"]) == (
        "Job ZCLOSE_FI finished",
        "Job ZCLOSE_CO failed",
    )
    assert ("after 12m" in finished["body"], "after 3m" in failed["body"]) == (True, True)
    assert await open_titles(rig) == ["Job ZCLOSE_CO failed"]


async def test_yesterdays_run_does_not_end_a_task_that_waits_for_one(rig):
    run_job(rig.sap, "ZCLOSE", "F", ago=20 * HOUR)
    await rig.start(check("job-finished", name="ZCLOSE") | {"removeWhenDone": True})
    assert await rig.task_ids() == ["job-finished"]
    run_job(rig.sap, "ZCLOSE", "F")
    await rig.beat()
    assert await rig.task_ids() == []


async def test_a_job_is_held_against_its_own_runs_and_both_figures_are_said(rig):
    each_day(rig.sap, "ZQUICK", [20, 22, 19, 21, 20, 300, 20])  # it hung once
    each_day(rig.sap, "ZSLOW", [300, 310, 290, 305, 300])
    each_day(rig.sap, "ZNEW", [5, 5])
    for name in ("ZQUICK", "ZSLOW", "ZNEW"):
        start_job(rig.sap, name)
    await rig.start(UNUSUAL)
    assert await rig.beat(2) == []
    assert history_reads(rig.sap) == 0
    assert await rig.beat(66) == ["Job ZQUICK has run for over 40m, and usually takes 20m"]
    assert history_reads(rig.sap) == 3
    await rig.restart()
    end_jobs(rig.sap, "A")
    (ending,) = await rig.beat()
    assert ending.startswith("Aborted: Job ZQUICK")


async def test_the_preset_has_the_fixed_limit_only_for_a_job_with_no_history(rig):
    each_day(rig.sap, "ZSLOW", [300] * 5)
    for name in ("ZSLOW", "ZNEW"):
        start_job(rig.sap, name, ago=3 * HOUR)
    await rig.start()
    await rig.call("add-preset", preset="morning")
    await rig.wait(1)
    assert rig.titles() == ["Job ZNEW has run for over 3h"]


async def test_the_preset_adds_no_second_watch_on_long_jobs(rig):
    await rig.start(check("jobs-long-running", "morning-dev100-jobs-long-running"))
    result = await rig.call("add-preset", preset="morning")
    assert list(result["refused"]) == ["morning-dev100-jobs-unusual"]


async def test_the_history_of_a_job_that_runs_each_minute_is_its_latest_runs(rig):
    for minutes in range(20, 1500):
        run_job(rig.sap, "ZPOLL", "F", took=30, ago=minutes * MINUTE)
    start_job(rig.sap, "ZPOLL", ago=16 * MINUTE)
    await rig.start(UNUSUAL)
    assert rig.titles() == ["Job ZPOLL has run for over 16m, and usually takes 30s"]
    assert history_reads(rig.sap) == 4
