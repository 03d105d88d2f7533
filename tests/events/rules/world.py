"""A state that is made by events, for the rules to be asked about."""

from datetime import UTC, datetime

from events.apply import apply
from events.model import types as e
from events.model.errors import Fault
from events.model.finding import Finding, Reading
from events.model.policy import ConnectionPolicy, Policy
from events.model.state import State
from events.rules import health, readings, terms, watchlist
from heartbeat.checks.assignment import assign

NOON = datetime(2027, 3, 3, 12, tzinfo=UTC).timestamp()
SOMEONE = e.Origin("tester", "cli")


class World:
    """One system with one task, which is called t."""

    def __init__(self, policy=None, **fields):
        self.state = State()
        self.now = NOON
        settings = {"timezone": "UTC", "connections": {"dev": ConnectionPolicy()}} | (policy or {})
        self.record(terms.adopt(self.state, NOON))
        self.record([e.SettingsChanged(NOON, Policy(**settings), SOMEONE)])
        document = {"id": "t", "category": "dump"} | fields
        self.record(watchlist.save(self.state, document, SOMEONE, assign, NOON))

    @property
    def watch(self):
        return self.state.watch("t")

    def record(self, events):
        recorded = []
        for event in events:
            apply(self.state, event)
            recorded.append(event)
        return recorded

    def see(self, *ids, cut=False):
        """A check that finds these conditions. Returns its event, unless it was quiet."""
        reading = Reading(tuple(Finding(id, id, "row(s)") for id in ids), cut)
        checked = readings.observe(self.watch, self.watch.task, reading, self.now, self.now)
        self.record([checked or e.Beat(self.now, "dev", (0,), self.now)])
        return checked

    def fail(self, times=1, kind="unreachable"):
        recorded = []
        for _ in range(times):
            beat = e.Beat(self.now, "dev", (0,), fault=Fault(kind, "No."))
            recorded += self.record(health.fail(self.state, beat))
        return recorded

    def silence(self, seconds):
        silence = e.Silence("s1", self.now + seconds, "Patching", None, ("dev",))
        self.record([e.Silenced(self.now, silence, SOMEONE)])
