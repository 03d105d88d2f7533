"""Rules 8 and 12, intervals and active hours."""

import pytest

from events.model import types as e
from events.model.errors import Question
from events.model.policy import ActiveHours
from events.model.times import DAY, HOUR, iso
from tests.clock import at
from tests.rig import DUMPS, reminder

BERLIN = "Europe/Berlin"


def beats(rig):
    return [iso(beat.at) for beat in rig.events(e.Beat)]


async def test_a_reminder_fires_on_time_outside_active_hours_and_in_a_pause_then_leaves(rig):
    rig.configure('every = "4h"\nactiveHours = "08:00-18:00"\ntimezone = "Europe/Berlin"')
    await rig.start(reminder("2027-03-26T23:00"))
    await rig.call("pause")
    await rig.wait(8 * HOUR - 1, step=HOUR)
    assert rig.alerts() == []
    await rig.wait(1)
    assert [(a["title"], a["raisedAt"]) for a in rig.alerts()] == [
        ("Reminder: Call Basis", "2027-03-26T22:00:00Z")
    ]
    assert await rig.task_ids() == []


async def test_a_reminder_missed_while_down_fires_once_marked_late(rig):
    await rig.start(reminder("2027-03-26T15:00:00Z"))
    await rig.restart(down_for=3 * HOUR)
    await rig.restart()
    (alert,) = rig.alerts()
    assert "late by 2h" in alert["body"]


async def test_killed_before_delivery_a_reminder_goes_out_under_the_same_id(rig):
    rig.hook.status = 503
    await rig.start(reminder("2027-03-26T14:00:00Z"))
    await rig.kill()
    rig.hook.status = 200
    await rig.start()
    assert [alert["id"] for alert in rig.alerts()] == [rig.hook.attempts[0].json["id"]]
    assert rig.events(e.ServiceStopped)[0].crashed_after


@pytest.mark.parametrize("by", ["command", "file"])
async def test_a_reminder_moved_just_as_it_fires_survives(rig, by):
    await rig.start(reminder("2027-03-26T14:01:00Z"))
    copy = rig.file()
    await rig.wait(60)
    if by == "command":
        await rig.call("edit", taskId="reminder", changes={"startAt": "2027-03-26T15:00:00Z"})
    else:
        copy["tasks"][0]["startAt"] = "2027-03-26T15:00:00Z"
        rig.write(copy)
        await rig.reload()
    await rig.wait(2 * HOUR, step=60)
    assert [a["raisedAt"] for a in rig.alerts()] == ["2027-03-26T14:01:00Z", "2027-03-26T15:00:00Z"]


async def test_the_first_check_is_when_active_hours_begin_and_finds_the_nights_dumps(rig):
    rig.configure('every = "4h"\nactiveHours = "08:00-18:00"\ntimezone = "Europe/Berlin"')
    rig.clock.jump(at("2027-03-29T01:00+02:00") - rig.clock.now())
    rig.sap.add_dumps()
    await rig.start(DUMPS)
    status = await rig.call("status")
    assert status["reason"] == "outside active hours until 2027-03-29 08:00 UTC+2"
    await rig.wait(12 * HOUR, step=1800)
    assert beats(rig) == ["2027-03-29T06:00:00Z", "2027-03-29T10:00:00Z"]
    assert rig.titles() == ["1 new dump found"]


@pytest.mark.parametrize(
    ("now", "opens"),
    [
        ("2027-03-26T23:59:30+01:00", None),
        ("2027-03-27T00:00:00+01:00", None),
        ("2027-03-27T07:00:00+01:00", "2027-03-27T21:00:00Z"),
        ("2027-03-28T07:00:00+02:00", "2027-03-28T20:00:00Z"),
    ],
)
def test_active_hours_cross_midnight_and_follow_dst(now, opens):
    assert ActiveHours(22 * 60, 7 * 60).next_open(at(now), BERLIN) == at(opens or now)


def test_a_window_belongs_to_the_day_on_which_it_opens():
    fridays = ActiveHours(22 * 60, 7 * 60, days=(4,))
    assert fridays.next_open(saturday := at("2027-03-27T03:00Z"), BERLIN) == saturday
    assert fridays.next_open(at("2027-03-27T22:00Z"), BERLIN) == at("2027-04-02T20:00Z")


async def test_a_task_has_its_own_interval_and_waits_for_its_start(rig):
    await rig.start(DUMPS | {"every": "20m", "startAt": "2027-03-26T14:30:00Z"})
    await rig.wait(HOUR)
    assert beats(rig) == ["2027-03-26T14:30:00Z", "2027-03-26T14:50:00Z"]


async def test_a_time_with_no_zone_takes_the_zone_of_its_system(rig):
    await rig.add_system("tok100", zone="Asia/Tokyo")
    await rig.start(reminder("2027-03-27 09:00", connectionId="tok100"))
    assert (await rig.call("list"))[0]["startAt"] == "2027-03-27T00:00:00Z"
    with pytest.raises(Question, match="different time zones"):
        await rig.call("add", task=reminder("tomorrow at 10am", "other"))
    assert rig.titles() == []


@pytest.mark.parametrize(
    ("time", "cause"), [("2027-03-28T02:30", "is skipped"), ("2027-10-31T02:30", "comes twice")]
)
async def test_a_time_that_dst_skips_or_repeats_gets_a_question(rig, time, cause):
    await rig.start(reminder(time))
    assert cause in rig.alerts()[0]["body"]
    with pytest.raises(Question, match=cause):
        await rig.call("add", task=reminder(time, "other"))


@pytest.mark.parametrize("jump", [-3 * DAY, 3 * DAY])
async def test_checks_and_cooldowns_go_on_after_the_clock_jumps(rig, jump):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS | {"cooldownMinutes": 10})
    rig.alerts()
    rig.clock.jump(jump)
    rig.sap.add_dumps(2)
    assert await rig.beat(3) == ["2 new dumps found"]


async def test_enabled_false_holds_all_checks_and_says_so(rig):
    rig.configure("enabled = false")
    rig.sap.add_dumps()
    await rig.start(DUMPS)
    assert await rig.beat() == []
    assert (await rig.call("status"))["reason"] == "enabled is false in the settings"
    await rig.call("configure", enabled=True)
    assert rig.titles() == ["1 new dump found"]
