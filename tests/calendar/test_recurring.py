"""Reminders and checks with times of their own. Now is Friday 26 March 2027, 15:00 in Berlin."""

import pytest

from events.model import types as e
from events.model.errors import Question
from events.model.times import DAY, HOUR, MINUTE, iso
from tests.clock import at
from tests.events.audit.helpers import audit
from tests.rig import DUMPS

BACKUPS = {"id": "backups", "description": "Check the backups", "reminderOnly": True}
MONDAYS = BACKUPS | {"schedule": "mon 09:00"}
MONDAY = at("2027-03-29T07:00:00Z")


async def until(rig, moment, step=6 * HOUR):
    await rig.wait(moment - rig.clock.now(), step=step)


def checks(rig):
    """When the task was checked, well or not."""
    quiet = [beat.at for beat in rig.events(e.Beat) if beat.tasks]
    return [iso(time)[5:16] for time in sorted(quiet + [c.at for c in rig.events(e.Checked)])]


async def test_a_reminder_is_echoed_and_comes_each_week_in_its_systems_zone(rig):
    await rig.start()
    added = await rig.call("add", task=MONDAYS)
    assert added["repeats"] == {
        "words": "at 09:00 on Monday (Europe/Berlin)",
        "next": ["2027-03-29T07:00:00Z", "2027-04-05T07:00:00Z", "2027-04-12T07:00:00Z"],
    }
    assert (added["state"], added["nextAt"]) == ("scheduled", "2027-03-29T07:00:00Z")
    await until(rig, MONDAY - 1)
    assert rig.titles() == []
    for week in range(3):
        await until(rig, MONDAY + week * 7 * DAY)
        (alert,) = rig.alerts()
        assert alert["title"] == "Reminder: Check the backups"
        await rig.restart()
    assert "The next is at 2027-04-19 09:00 CEST." in alert["body"]
    assert audit(rig, "why", id="backups")["reason"] == "alerted"


async def test_times_that_were_missed_make_one_reminder_marked_late(rig):
    await rig.start(MONDAYS)
    await rig.restart(down_for=20 * DAY)
    (alert,) = rig.alerts()
    assert alert["title"] == "Reminder (late): Check the backups"
    assert "due at 2027-03-29 09:00 CEST" in alert["body"]
    assert "up to 2027-04-12 09:00 CEST" in alert["body"]
    await rig.restart()
    assert rig.titles() == []


async def test_start_is_a_lower_bound_and_it_ends_at_its_expiry(rig):
    await rig.start(MONDAYS | {"startAt": "2027-04-05T07:00:00Z", "expiresAt": "2027-04-13T00:00Z"})
    await until(rig, MONDAY, step=HOUR)
    await rig.wait(21 * DAY, step=HOUR)
    *reminders, ended = rig.alerts()
    assert [alert["raisedAt"][:13] for alert in reminders] == ["2027-04-05T07", "2027-04-12T07"]
    assert ("It is the last." in reminders[-1]["body"], ended["kind"]) == (True, "done")
    assert await rig.task_ids() == []


@pytest.mark.parametrize(("start", "first"), [({}, 16), ({"startAt": "2027-03-26T15:00Z"}, 15)])
async def test_a_reminder_with_an_interval_keeps_its_phase(rig, start, first):
    await rig.start(BACKUPS | {"every": "2h"} | start)
    await rig.wait(2.5 * HOUR, step=1800)
    await rig.restart(down_for=60)
    await until(rig, at("2027-03-26T17:00:00Z"))
    await rig.wait(3 * HOUR, step=1800)
    hours = [int(alert["raisedAt"][11:13]) for alert in rig.alerts()]
    assert hours == [first, first + 2, first + 4]


async def test_no_time_is_made_up_for_that_came_before_an_edit_or_while_it_was_disabled(rig):
    await rig.start(MONDAYS)
    await rig.wait(DAY, step=DAY)
    await rig.call("edit", taskId="backups", changes={"schedule": "daily 06:00"})
    await rig.call("disable", taskId="backups")
    await rig.wait(3 * DAY, step=DAY)
    assert (await rig.call("enable", taskId="backups"))["nextAt"] == "2027-03-31T04:00:00Z"
    assert rig.titles() == []


async def test_a_clock_that_is_set_back_repeats_no_time_and_one_that_leapt_stops_none(rig):
    await rig.start(BACKUPS | {"schedule": "daily 16:00"})
    await rig.wait(2 * HOUR, step=HOUR)
    rig.clock.jump(-2 * HOUR)
    await rig.wait(3 * HOUR, step=HOUR)
    assert len(rig.titles()) == 1
    for leap in (365 * DAY, -365 * DAY):
        rig.clock.jump(leap)
        await rig.wait(1)
    assert rig.titles() == ["Reminder (late): Check the backups"]
    await rig.wait(DAY, step=HOUR)
    assert len(rig.titles()) == 1


async def test_a_schedule_waits_for_its_zone_and_then_keeps_it_where_rule_12_gives_none(rig):
    rig.sap.outage = "down"
    await rig.start(MONDAYS)
    assert "time zone" in (await rig.call("list"))[0]["problem"]
    rig.sap.outage = None
    await rig.beat(2)
    assert (await rig.call("list"))[0]["nextAt"] == iso(MONDAY)
    await rig.add_system("tok100", zone="Asia/Tokyo")
    await rig.reload()
    with pytest.raises(Question, match="different time zones"):
        await rig.call("add", task=MONDAYS | {"id": "other"})
    assert (await rig.call("list"))[0]["nextAt"] == iso(MONDAY)
    rig.configure('timezone = "UTC"')
    await rig.reload()
    assert (await rig.call("list"))[0]["nextAt"] == "2027-03-29T09:00:00Z"


async def test_a_schedule_that_ends_before_its_first_time_gets_a_question(rig):
    await rig.start()
    with pytest.raises(Question, match="before expiresAt"):
        await rig.call("add", task=MONDAYS | {"expiresAt": "2027-03-28T00:00:00Z"})


async def test_a_check_runs_at_its_times_alone_whatever_the_active_hours(rig):
    rig.configure('activeHours = "08:00-18:00"')
    await rig.start(DUMPS | {"schedule": "weekdays 07:30"})
    rig.sap.add_dumps(2)
    await rig.wait(DAY, step=1800)
    await rig.restart()
    assert audit(rig, "why", id="dumps")["reason"] == "not-due"
    await rig.wait(3 * DAY, step=1800)
    assert checks(rig) == ["03-29T05:30", "03-30T05:30"]
    assert rig.titles() == ["2 new dumps found"]
    assert (await rig.call("trigger"))["checked"] == 1
    (system,) = (await rig.call("report"))["systems"]
    assert system["checks"][0]["result"] == "ok"


async def test_a_check_that_was_missed_runs_once_and_says_that_it_was_late(rig):
    await rig.start(DUMPS | {"schedule": "daily 06:00"})
    rig.sap.add_dumps()
    await rig.restart(down_for=3 * DAY)
    await rig.restart()
    assert len(checks(rig)) == 1
    assert "ran late: it was due at 2027-03-27 06:00 CET" in rig.alerts()[0]["body"]


@pytest.mark.parametrize("timing", [{"every": "1d"}, {"schedule": "14:00 UTC"}])
async def test_a_daily_check_keeps_its_time_across_restarts_and_a_short_outage(rig, timing):
    await rig.start(DUMPS | timing)
    before = len(checks(rig))
    await rig.wait(5 * HOUR, step=HOUR)
    await rig.restart(down_for=HOUR)
    assert (await rig.call("show", taskId="dumps"))["nextAt"] == "2027-03-27T14:00:00Z"
    rig.sap.outage = "down"
    await rig.wait(18 * HOUR, step=HOUR)
    await rig.restart(down_for=MINUTE)
    rig.sap.outage = None
    await rig.wait(5 * MINUTE)
    await until(rig, at("2027-03-28T14:00:00Z"), step=HOUR)
    assert checks(rig)[before:] == ["03-27T14:00", "03-27T14:01", "03-27T14:06", "03-28T14:00"]


async def test_checks_that_fall_due_together_share_a_beat(rig):
    await rig.start(*(DUMPS | {"id": f"d{n}", "schedule": "16:00"} for n in range(5)))
    await rig.wait(2 * HOUR, step=HOUR)
    assert [len(beat.tasks) for beat in rig.events(e.Beat) if beat.tasks] == [5]


@pytest.mark.parametrize(
    ("own", "hours"),
    [
        ("22:00-01:00", [21, 22, 23]),
        ({"start": "22:00", "end": "23:00", "timezone": "UTC"}, [22]),
        ("sat 02:00-04:00", [1, 2]),
        ("always", [*range(14, 24), 0, 1, 2]),
    ],
)
async def test_a_tasks_own_hours_stand_in_for_those_of_the_settings(rig, own, hours):
    rig.configure('activeHours = "08:00-12:00"\ntimezone = "Europe/Berlin"')
    await rig.start(DUMPS | {"activeHours": own})
    await rig.wait(12 * HOUR, step=HOUR)
    assert [int(time[6:8]) for time in checks(rig)] == hours
    assert (await rig.call("status"))["state"] == "active"


BURSTS = DUMPS | {"alertThreshold": 50, "thresholdWindow": "10m"}


async def dumps_each_minute(rig, counts):
    for count in counts:
        if count:
            rig.sap.add_dumps(count)
        await rig.wait(MINUTE)


async def test_a_steady_trickle_stays_below_a_threshold_with_a_window(rig):
    await rig.start(BURSTS)
    await dumps_each_minute(rig, [4] * 40)
    await rig.stop()
    for _ in range(40):
        rig.sap.add_dumps(4)
        rig.clock.advance(MINUTE)
    await rig.start()
    assert rig.titles() == []


@pytest.mark.parametrize("down_for", [0, 3 * HOUR])
async def test_a_burst_is_found_though_no_check_sees_all_of_it_in_its_last_window(rig, down_for):
    await rig.start(BURSTS)
    await dumps_each_minute(rig, [0, 0, 0, 30, 0, 0, 0, 0, 0, 0, 0, 21])
    await rig.restart(down_for=down_for) if down_for else await rig.wait(3 * MINUTE)
    assert rig.titles() == ["51 new dumps found"]
