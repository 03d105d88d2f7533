"""For each system, when it was watched and when it was not."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from events.audit.history import SLACK, History, Period, was_down
from events.audit.words import sentence, who
from events.model import lines, subjects
from events.model import types as e
from events.model.hours import ALWAYS, ActiveHours
from events.model.state import State, Watch
from events.model.task import Task
from events.rules import blocks
from events.rules.active_hours import active_window, own_hours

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
_NONE_DUE = "None of its tasks was due."
_NOT_ENABLED = "enabled was false in the settings."
_REDEFINING = (e.TaskChange, e.CheckAssigned, e.SettingsChanged, e.FellDue)


class _Pace(NamedTuple):
    """What the tasks of a system ask of it."""

    interval: float = inf  # the shortest of those that have started
    until: float = inf  # when another starts, or one rests
    own_hours: bool = False  # one of them is due whatever the hours of the settings
    rests: bool = False  # one of them waits for its own times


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
        self._paces: dict[str | None, _Pace] | None = None
        self.strips: dict[str, Strip] = {}
        self._state, events = log.replay(*log.span(period))
        state = self._state
        for id, at in state.last_success.items():
            strip = self._strip(lines.system_of(id))
            strip.succeeded_at = max(strip.succeeded_at, at)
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
            self._paces = None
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
            if self._paces and self._paces.get(event.connection, _Pace()).own_hours:
                self._paces = None  # a scheduled check may have had its turn
        elif isinstance(event, e.Checked | e.CheckFailed):
            if system := state.tasks[event.task].connection:
                self._strip(system).checks += counts and isinstance(event, e.Checked)
                self._strip(system).failures += counts and isinstance(event, e.CheckFailed)
            if state.tasks[event.task].turn:
                self._paces = None
        elif isinstance(event, _REDEFINING):
            self._paces = None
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
        kind, cause, until = self._as_things_stand(id, strip, down)
        planned = (each.since for each in state.silences.values() if each.since > at)
        return kind, cause, min([until, *planned])

    def _as_things_stand(self, id: str, strip: Strip, down: bool) -> tuple[Kind, str, float]:
        state, at = self._state, strip.cursor
        pace = self._pace(id, at)
        if pace == _Pace():
            return "resting", "It had no task to check.", inf
        if pace.interval == inf:
            return (
                "resting",
                _NONE_DUE if pace.rests else "None of its tasks had started.",
                pace.until,
            )
        covered = strip.succeeded_at + pace.interval
        if at < covered and subjects.connection(id) not in state.health:
            kind, cause, until = _while_covered(state, id, at)
            return kind, cause, min(until, covered, pace.until)
        kind, cause, until = _while_due(state, id, at, down, ALWAYS if pace.own_hours else None)
        if state.policy.active_hours and kind not in ("paused", "resting"):
            until = min(until, at // 60 * 60 + 60)  # they begin and end on the minute
        return kind, cause, min(until, pace.until)

    def _pace(self, id: str, at: float) -> _Pace:
        if self._paces is None or self._paces.get(id, _Pace()).until <= at:
            self._paces = _paces(self._state, at)
        return self._paces.get(id, _Pace())


def _paces(state: State, at: float) -> dict[str | None, _Pace]:
    """An invalid task counts: it was meant to be checked."""
    paces: dict[str | None, _Pace] = {}
    for watch in state.tasks.values():
        task = watch.task
        if task is None or task.is_reminder or not watch.enabled:
            continue
        pace = paces.get(watch.connection, _Pace())
        waiting = blocks.find(blocks.of_definition(state, watch, at), "not-started")
        opens, closes = _own_window(state, watch, task, at)
        if waiting:
            pace = pace._replace(until=min(pace.until, waiting.until))
        elif at < opens:
            pace = pace._replace(until=min(pace.until, opens), rests=True)
        else:
            interval = min(pace.interval, blocks.every(state, task))
            has_own = pace.own_hours or own_hours(task) is not None
            pace = _Pace(interval, min(pace.until, closes), has_own, pace.rests)
        paces[watch.connection] = pace
    return paces


def _own_window(state: State, watch: Watch, task: Task, at: float) -> tuple[float, float]:
    for not_due in blocks.of_schedule(state, watch, task, at):
        return not_due.until, inf
    if task.active_hours is None or task.schedule:
        return -inf, inf
    return active_window(state, watch.connection, at, task.active_hours)


def _while_covered(state: State, id: str, at: float) -> tuple[Kind, str, float]:
    silence = state.silence(id, None, at)
    if silence:
        return "silenced", silence.reason, silence.until
    trouble = _trouble(state, id)
    return "partly" if trouble else "checked", trouble, inf


def _while_due(
    state: State, id: str, at: float, down: bool, hours: ActiveHours | None
) -> tuple[Kind, str, float]:
    found = blocks.of_system(state, id, at, hours=hours)
    paused = blocks.find(found, "paused")
    if paused and state.paused:
        reason = f": {state.paused_for}" if state.paused_for else ""
        return "paused", sentence(f"Paused {who(state.paused)}{reason}"), paused.until
    if blocks.find(found, "not-enabled"):
        return "paused", _NOT_ENABLED, inf
    closed = blocks.find(found, "outside-active-hours")
    if closed:
        return "resting", "It was outside active hours.", closed.until
    if down:
        return "down", "The service was not running.", inf
    silence = state.silence(id, None, at)
    if silence:
        return "silenced", silence.reason, silence.until
    health = state.health.get(subjects.connection(id)) or state.health.get(_of_sapcontrol(id))
    return "blind", health.fault.message if health else _OVERDUE, inf


def _trouble(state: State, system: str) -> str:
    """What could not be seen on a system that did answer."""
    for subject, health in state.health.items():
        watch = state.tasks.get(subjects.about(subject).task or "")
        if watch and watch.enabled and watch.connection == system:
            return f"Task {watch.id}: {health.fault.message}"
        if subject in (subjects.dumps(system), _of_sapcontrol(system)):
            return health.fault.message
    return ""


def _of_sapcontrol(system: str) -> subjects.Subject:
    return subjects.connection(lines.line(system, lines.SAPCONTROL))
