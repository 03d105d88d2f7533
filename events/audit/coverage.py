"""For each system, when it was watched and when it was not."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from events.audit.history import SLACK, History, Period, was_down
from events.audit.words import who
from events.model import types as e
from events.model.state import State
from events.rules import schedule

Kind = Literal["checked", "partly", "blind", "down", "silenced", "paused", "resting"]

MEANINGS: dict[Kind, str] = {
    "checked": "checked",
    "partly": "partly checked",
    "blind": "could not be checked",
    "down": "service down",
    "silenced": "silenced",
    "paused": "paused",
    "resting": "not due",
}
_OVERDUE = "No check finished."
_NOT_ENABLED = "enabled was false in the settings."
_REDEFINING = (e.TaskChange, e.CheckAssigned, e.SettingsChanged)


@dataclass
class Stretch:
    start: float
    end: float
    kind: Kind
    cause: str


@dataclass
class Strip:
    cursor: float
    stretches: list[Stretch] = field(default_factory=list)
    succeeded_at: float = -inf
    checks: int = 0
    failures: int = 0

    def extend(self, end: float, kind: Kind, cause: str) -> None:
        last = self.stretches[-1] if self.stretches else None
        if last and last.cause == _OVERDUE != cause and last.end - last.start < SLACK:
            # A check takes a while. That wait belongs to what came of it.
            self.cursor = self.stretches.pop().start
            last = self.stretches[-1] if self.stretches else None
        if last and (last.kind, last.cause) == (kind, cause):
            last.end = end
        else:
            self.stretches.append(Stretch(self.cursor, end, kind, cause))
        self.cursor = end

    def rewind(self, to: float) -> None:
        """The clock was set back, and the later pass counts."""
        while self.stretches and self.stretches[-1].start >= to:
            self.stretches.pop()
        if self.stretches:
            self.stretches[-1].end = min(self.stretches[-1].end, to)
        self.cursor, self.succeeded_at = min(self.cursor, to), min(self.succeeded_at, to)

    def seconds(self) -> dict[Kind, float]:
        totals: dict[Kind, float] = defaultdict(float)
        for stretch in self.stretches:
            totals[stretch.kind] += stretch.end - stretch.start
        return totals


class Coverage:
    """`period` must have both its ends. A success covers one interval from there on."""

    def __init__(self, log: History, period: Period) -> None:
        self._period = period
        self._intervals: dict[str | None, float] | None = None
        self.strips: dict[str, Strip] = {}
        self._state, events = log.replay(*log.span(period))
        state = self._state
        for id, at in state.last_success.items():
            self._strip(id).succeeded_at = at
        for event in events:
            self._hear(event)
        following = log.following(state.position) or e.Alive(period.until)
        self._advance_all(period.until, was_down(state, following))
        self.strips = {id: strip for id, strip in sorted(self.strips.items()) if strip.stretches}

    def _strip(self, id: str) -> Strip:
        return self.strips.get(id) or self.strips.setdefault(id, Strip(self._period.since))

    def _hear(self, event: e.Event) -> None:
        state, counts = self._state, self._period.holds(event.at)
        down = was_down(state, event)
        if event.at < state.at - 1:
            for strip in self.strips.values():
                strip.rewind(max(event.at, self._period.since))
        if down:
            self._advance_all(state.at, down=not state.running)
        if down or not isinstance(event, e.Beat):
            self._advance_all(event.at, down)
        if isinstance(event, e.Beat):
            self._advance(event.connection, event.at, down)
            strip = self._strip(event.connection)
            if event.fault:
                strip.failures += counts * len(event.tasks)
            else:
                strip.checks += counts * len(event.tasks)
                strip.succeeded_at = event.at
        elif isinstance(event, e.Checked | e.CheckFailed):
            if system := state.tasks[event.task].connection:
                self._strip(system).checks += counts and isinstance(event, e.Checked)
                self._strip(system).failures += counts and isinstance(event, e.CheckFailed)
        elif isinstance(event, _REDEFINING):
            self._intervals = None
            for id in event.policy.connections if isinstance(event, e.SettingsChanged) else ():
                self._advance(id, event.at, down)

    def _advance_all(self, to: float, down: bool) -> None:
        for id in self._state.policy.connections:
            self._advance(id, to, down)

    def _advance(self, id: str, to: float, down: bool) -> None:
        # In whole seconds, so that a burst of events is looked at once.
        strip, to = self._strip(id), min(to // 1, self._period.until)
        while strip.cursor < to:
            kind, cause, until = self._classify(id, strip, down)
            strip.extend(min(until, to), kind, cause)

    def _classify(self, id: str, strip: Strip, down: bool) -> tuple[Kind, str, float]:
        """What holds at the cursor, why, and until when at most."""
        state, at = self._state, strip.cursor
        if id not in state.policy.connections:
            return "resting", "It was not in the settings.", inf
        if (every := self._interval(id)) is None:
            return "resting", "It had no task to check.", inf
        health = state.health.get(f"connection:{id}")
        covered = -inf if health else strip.succeeded_at + every
        if at >= covered:
            if schedule.is_held(state):
                cause = f"Paused {who(state.paused)}." if state.paused else _NOT_ENABLED
                return "paused", cause, inf
            if (opens := schedule.next_open(state, id, at)) > at:
                return "resting", "It was outside active hours.", opens
        # Active hours begin and end on the minute.
        until = (
            covered if at < covered else at // 60 * 60 + 60 if state.policy.active_hours else inf
        )
        if down and at >= covered:
            return "down", "The service was not running.", until
        if state.silences and (silence := state.silence(id, None, at)):
            return "silenced", silence.reason, min(until, silence.until)
        if at >= covered:
            return "blind", health.fault.message if health else _OVERDUE, until
        trouble = _trouble(state, id)
        return "partly" if trouble else "checked", trouble, until

    def _interval(self, id: str) -> float | None:
        """The shortest among the system's tasks; None if it has none."""
        if self._intervals is None:
            self._intervals = {}
            for watch in self._state.tasks.values():
                if watch.task and watch.enabled and not watch.task.is_reminder:
                    every = schedule.every(self._state, watch.task)
                    known = self._intervals.get(watch.connection, inf)
                    self._intervals[watch.connection] = min(every, known)
        return self._intervals.get(id)


def _trouble(state: State, system: str) -> str:
    """What could not be seen on a system that did answer."""
    for subject, health in state.health.items():
        kind, _, name = subject.partition(":")
        watch = state.tasks.get(name) if kind in ("task", "invalid", "cut") else None
        if watch and watch.enabled and watch.connection == system:
            return f"Task {name}: {health.fault.message}"
        if subject == f"dumps:{system}":
            return health.fault.message
    return ""
