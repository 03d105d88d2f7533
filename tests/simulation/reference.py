"""What should happen, written plainly from the rules and sharing no code with them.

From the log it takes only *when* a task was changed or successfully checked. What that check
should have seen, it takes from the world. Only where a dump may be found now or later does it look
at which it was.
"""

from collections import Counter

from events.model import types as e
from tests.simulation.incidents import Incidents
from tests.simulation.recurring import Recurring

HOUR, DAY = 3600, 86400


class Expected:
    """One monitoring task."""

    def __init__(self, id):
        self.id = id
        self.fields = None  # None while it is not on the watchlist
        self.fresh = True  # the next check looks back a day from when it began
        self.began, self.floor = 0, 0  # by the host's clock; by SAP's
        self.read_at, self.saw_news = None, False
        self.passed = set()  # dumps that a check has seen
        self.seen = {}  # dumps in view, with their times
        self.present = set()  # conditions
        self.count = 0
        self.waiting, self.owed, self.optional = set(), set(), set()
        self.alerted_at = -DAY  # on a clock that only runs forward

    @property
    def live(self):
        return bool(self.fields) and self.fields.get("enabled", True)

    def redefine(self, fields, at):
        if not self.live:
            self.fresh, self.began = True, at
        self.fields = fields
        self.qualify()

    def check(self, world, at, appeared=()):
        now, before = world.sap_now, self.waiting | self.owed
        if "sampleQuery" in self.fields:
            self.waiting = (self.waiting & world.rows) | (world.rows - self.present - self.owed)
            self.present, self.count = set(world.rows), len(world.rows)
        else:
            start = now - DAY if self.fresh else min(now - DAY, self.read_at)
            if self.fresh:  # what an earlier first check left out stays out
                self.floor = max(self.floor, now - max(at - self.began, 0) - DAY)
            new = self.new_dumps(world, {finding.id for finding in appeared})
            self.passed |= new.keys()
            if "checkInstructions" in self.fields:  # noise goes out only if the model failed
                self.optional |= {id for id in new if "noise" in id}
                new = {id: at for id, at in new.items() if "noise" not in id}
            self.seen = {id: at for id, at in self.seen.items() if at >= start} | new
            self.waiting = (self.waiting | new.keys()) & self.seen.keys()
            self.count = len(self.seen)
        self.fresh, self.read_at, self.saw_news = False, now, bool(self.waiting - before)
        self.qualify()

    def new_dumps(self, world, appeared):
        new = {}
        for id, at in world.dumps:
            if id in self.passed:
                continue
            if at < self.floor:
                optional = world.clock_has_jumped  # nobody knows when the task began
            else:
                optional = id in world.late and world.sap_now < world.late[id] + HOUR
            if id in appeared if optional else at >= self.floor:
                new[id] = at
        return new

    def qualify(self):
        if self.live and self.count > self.fields.get("alertThreshold", 0):
            self.owed, self.waiting = self.owed | self.waiting, set()

    def alert(self, alert, forward):
        ids = [f.summary[-1] if "sampleQuery" in self.fields else f.id for f in alert.findings]
        extra = set(ids) - self.owed
        assert len(ids) == len(set(ids)) == alert.count
        assert self.owed <= set(ids), f"{self.id} lost {self.owed - set(ids)}"
        assert extra <= self.optional, f"{self.id} repeated or made up {extra - self.optional}"
        assert not extra or "instructions not applied" in alert.body
        cooldown = self.fields.get("cooldownMinutes", 0) * 60
        is_back = any(mention.news == "returned" for mention in alert.mentions)
        assert is_back or forward - self.alerted_at >= cooldown, f"{self.id} broke its cooldown"
        self.owed, self.optional, self.alerted_at = set(), self.optional - extra, forward


class Trouble:
    """Rules 5, 7 and 9: when the system or a channel must have a problem, and a recovery."""

    def __init__(self):
        self.failures = 0  # beats in a row
        self.refused = False
        self.failing_since = {}  # by channel
        self.open = set()  # subjects of problems with no recovery yet
        self.due = set()  # (kind, subject)

    def beat(self, event, silenced):
        subject = "connection:dev"
        if event.fault is None:
            self.failures, self.refused = 0, False
            self.due.discard(("success", subject))
            if subject in self.open:
                self.due.add(("recovery", subject))
        elif event.fault.kind == "logon-refused":
            if not self.refused:
                self.due.add(("problem", subject))
            self.refused = True
        elif not silenced and not event.fault.part:
            self.failures += 1
            if self.failures == 3 and subject not in self.open:
                self.due.add(("problem", subject))

    def delivery(self, event, alert):
        subject = f"channel:{event.channel}"
        if event.outcome not in ("failed", "refused"):
            self.failing_since.pop(event.channel, None)
            return
        since = self.failing_since.setdefault(event.channel, event.at)
        if event.outcome == "failed":
            must_tell = event.at - since >= 15 * 60
        else:
            must_tell = not alert.subject.startswith("channel:")
        if must_tell and subject not in self.open:
            self.due.add(("problem", subject))

    def alert(self, alert):
        key = (alert.kind, alert.subject)
        if alert.subject == "connection:dev" and key not in self.due:
            if alert.kind == "problem":
                assert self.failures >= 3 or self.refused, "a problem came too soon"
            else:  # its beat is written last
                assert alert.subject in self.open, "a recovery came with no problem"
                self.due.add(("success", alert.subject))
        if alert.subject.startswith("channel:"):
            is_open = alert.subject in self.open
            assert is_open == (alert.kind == "recovery"), f"{alert.title} was said out of turn"
        self.due.discard(key)
        if alert.kind == "problem":
            self.open.add(alert.subject)
        else:
            self.open.discard(alert.subject)


class Post:
    """Rule 9: who must get which alert, in the end."""

    def __init__(self):
        self.channels = {}  # the priorities that each takes
        self.owed = {}  # by alert: the channels that have taken it since it was raised
        self.unrouted = {}  # alerts that no channel took, and when they were raised
        self.expired = set()  # of those. A clock that is set back revives none

    def takers(self, alert):
        return {
            name
            for name, priorities in self.channels.items()
            if alert.priority in (priorities or [alert.priority])
        }

    def alert(self, alert):
        others = {name for name in self.takers(alert) if alert.subject != f"channel:{name}"}
        self.owed[alert.id] = others
        self.expired.update(id for id, old in self.unrouted.items() if alert.at - old.at > DAY)
        if not others:
            self.unrouted[alert.id] = alert

    def change(self, event):
        self.channels = {name: route.priorities for name, route in event.policy.channels.items()}
        for name in ("boss", "duty"):  # they go by incidents
            self.channels.pop(name, None)
        for names in self.owed.values():
            names.intersection_update(self.channels)
        for id, alert in list(self.unrouted.items()):
            if event.at - alert.at > DAY:
                self.expired.add(id)
            if self.takers(alert) and id not in self.expired:
                del self.unrouted[id]


class Reference:
    def __init__(self, world, monitors):
        self.world = world
        self.tasks = {id: Expected(id) for id in monitors}
        self.numbers = {}
        self.alerts = []
        self.reminded = Counter()
        self.beats = 0
        self.forward = 0  # time passed, and jumps ahead; never jumps back
        self.silent_until = 0
        self.notices = []
        self.recurring = Recurring()
        self.trouble, self.post, self.incidents = Trouble(), Post(), Incidents(self)

    def hear(self, event):
        self._hear(event)
        self.incidents.hear(event)
        self.recurring.hear(event)

    def _check(self, task, at, appeared=()):
        task.check(self.world, at, appeared)
        self.incidents.checked(task)

    def _hear(self, event):
        match event:
            case e.TaskAdded() | e.TaskEdited() if event.task in self.tasks:
                self.numbers |= {event.number: event.task} if type(event) is e.TaskAdded else {}
                self.tasks[event.task].redefine(event.document, event.at)
                self.incidents.note_clear()
            case e.TaskRemoved() if event.task in self.tasks:
                self.tasks[event.task].fields = None
            case e.Beat():
                self.beats += bool(set(event.tasks) - {self.recurring.number})  # it minds no hours
                self.trouble.beat(event, silenced=event.at < self.silent_until)
                for number in () if event.fault else filter(self.numbers.get, event.tasks):
                    self._check(self.tasks[self.numbers[number]], event.at)
            case e.Checked():
                self.beats += event.task != "round"
                self._check(self.tasks[event.task], event.at, event.appeared)
            case e.Resumed(subject="connection:dev"):
                self.trouble.failures, self.trouble.refused = 0, False
            case e.IncidentResolved(subject="connection:dev", how="unwatched"):
                assert not any(task.live for task in self.tasks.values()), "a problem was dropped"
                self.trouble.open.discard(event.subject)
                self.trouble.failures = 0
            case e.DeliveryTried():
                alert = next(a for a in reversed(self.notices + self.alerts) if a.id == event.alert)
                self.trouble.delivery(event, alert)
            case e.NoticeRaised():
                self.notices.append(event.notice)
            case e.SettingsChanged():
                for name in self.post.channels.keys() - event.policy.channels.keys():
                    self.trouble.open.discard(f"channel:{name}")
                    self.trouble.failing_since.pop(name, None)
                self.post.change(event)
            case e.Silenced():
                self.silent_until = max(self.silent_until, event.silence.until)
            case e.SilenceEnded() if event.at >= self.silent_until:
                self.silent_until = 0
            case e.AlertRaised(alert=alert):
                self.alerts.append(alert)
                self.post.alert(alert)
                if alert.kind in ("problem", "recovery"):
                    self.trouble.alert(alert)
                if alert.kind == "finding":
                    assert alert.at >= self.silent_until, "an alert broke a silence"
                    self.tasks[alert.task].alert(alert, self.forward)
                elif alert.kind == "reminder" and alert.task != "rota":
                    self.reminded[alert.task] += 1
