"""What should happen, written plainly from the rules and sharing no code with them.

From the log it takes only *when* a task was changed or successfully checked. What that check
should have seen, it takes from the world. Only where a dump may be found now or later does it look
at which it was.
"""

from collections import Counter

from events import types as e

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
        assert forward - self.alerted_at >= cooldown, f"{self.id} broke its cooldown"
        self.owed, self.optional, self.alerted_at = set(), self.optional - extra, forward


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

    def hear(self, event):
        match event:
            case e.TaskAdded() | e.TaskEdited() if event.task in self.tasks:
                self.numbers |= {event.number: event.task} if type(event) is e.TaskAdded else {}
                self.tasks[event.task].redefine(event.document, event.at)
            case e.TaskRemoved() if event.task in self.tasks:
                self.tasks[event.task].fields = None
            case e.Beat():
                self.beats += 1
                for number in () if event.fault else event.tasks:
                    self.tasks[self.numbers[number]].check(self.world, event.at)
            case e.Checked():
                self.tasks[event.task].check(self.world, event.at, event.appeared)
            case e.Silenced():
                self.silent_until = max(self.silent_until, event.silence.until)
            case e.SilenceEnded() if event.at >= self.silent_until:
                self.silent_until = 0
            case e.AlertRaised(alert=alert):
                self.alerts.append(alert)
                if alert.kind == "finding":
                    assert alert.at >= self.silent_until, "an alert broke a silence"
                    self.tasks[alert.task].alert(alert, self.forward)
                elif alert.kind == "reminder":
                    self.reminded[alert.task] += 1
