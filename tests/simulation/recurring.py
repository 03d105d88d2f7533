"""When a reminder and a check with a schedule should come, written plainly from rule 15."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from events.model import types as e

DAY = 86400
BERLIN = ZoneInfo("Europe/Berlin")
RECURRING = {
    "rota": {"description": "Rota", "reminderOnly": True, "schedule": "02:30 and 15:30"},
    "round": {"check": {"type": "dumps", "program": "NONE"}, "schedule": "30 2,15 * * *"},
}


def times_between(after, until):
    day = datetime.fromtimestamp(after, BERLIN).date()
    times = []
    while day <= datetime.fromtimestamp(until, BERLIN).date():
        for hour in (2, 15):
            at = datetime.combine(day, time(hour, 30), BERLIN).timestamp()
            if datetime.fromtimestamp(at, BERLIN).hour != hour:  # skipped, so just after the gap
                at = datetime.combine(day, time(3), BERLIN).timestamp()
            times.append(at)
        day += timedelta(days=1)
    return [at for at in times if after < at <= until]


class Recurring:
    def __init__(self):
        self.done_until = {}  # by task
        self.is_late = None  # set while a reminder is owed
        self.number = None  # of the check
        self.owes_a_check = self.has_failed = self.is_triggered = False
        self.last_at = 0

    def hear(self, event):
        if event.at < self.last_at - 1:  # after a clock is set back by days, times come again
            for id, until in self.done_until.items():
                self.done_until[id] = event.at if until > event.at + DAY else until
        self.last_at = event.at
        match event:
            case e.TaskAdded() if event.task in RECURRING:
                self.done_until[event.task] = event.at
                self.number = event.number if event.task == "round" else self.number
            case e.FellDue():
                self.fall_due(event)
            case e.AlertRaised(alert=alert) if alert.task == "rota":
                assert self.is_late is not None, "it reminded twice for one time"
                assert ("(late)" in alert.title) == self.is_late
                self.is_late = None
            case e.Beat() if self.number in event.tasks:
                self.checked(has_failed=event.fault is not None)
            case e.CheckFailed(task="round"):
                self.has_failed = True

    def fall_due(self, event):
        passed = times_between(self.done_until[event.task], event.at)
        assert passed, "a time came twice, or too soon"
        assert event.due == passed[-1], "missed times did not make one"
        is_late = event.at - passed[0] > 5
        assert (event.late_since is not None) == is_late
        self.done_until[event.task] = event.due
        if event.task == "rota":
            self.is_late = is_late
        else:
            self.owes_a_check = True

    def checked(self, has_failed):
        is_wanted = self.owes_a_check or self.has_failed or self.is_triggered
        assert is_wanted, "a scheduled check ran out of turn"
        self.has_failed = has_failed
        self.owes_a_check &= has_failed

    def assert_nothing_is_overdue(self, now):
        assert self.is_late is None, "a time came, and no reminder"
        for id, until in self.done_until.items():
            assert not times_between(until, now), f"a time of {id} was skipped"
