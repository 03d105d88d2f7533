"""Which alerts would have gone out, had a task had another cooldown or threshold.

What SAP showed does not depend on either, so the recorded readings go through the same rules again.
Two small states hold the task alone: one as recorded, and one as it would have been. The recorded
one tells when the Watcher woke, which the rules leave to the clock. Incidents are as recorded in
both: what reopens one breaks any cooldown.
"""

import msgspec
from msgspec.structs import replace

from events.apply import apply, memory
from events.audit.history import History, Period, was_down
from events.model import subjects
from events.model import types as e
from events.model.alert import Alert
from events.model.finding import Reading, Verdict, total
from events.model.incident import PROBLEM
from events.model.state import State
from events.model.task import Document, Task, read_task
from events.rules import findings, readings, steps

FIELDS = {"cooldownMinutes": "cooldown_minutes", "alertThreshold": "alert_threshold"}

_SHARED = (
    *(e.LogCreated, e.ServiceStarted, e.ServiceStopped, e.TermsChanged),
    *(e.SettingsChanged, e.ZoneLearnt, e.SystemLearnt, e.Silenced, e.SilenceEnded),
)
_OWN = (
    *(e.TaskEdited, e.TaskRemoved, e.TaskEnded, e.CheckAssigned, e.FellDue),
    *(e.Planned, e.Judged, e.Gathered),
)
_WAKING = (e.Beat, e.Checked, e.Judged)  # in these a Watcher ran, even with no service
_NO_VERDICT = "No verdict on this is recorded."


def _alone(state: State, id: str) -> State:
    """A deep copy with no other task. This one has the number 0."""
    tasks, gone = (
        {id: replace(w[id], number=0)} if id in w else {} for w in (state.tasks, state.gone)
    )
    small = replace(state, tasks=tasks, gone=gone, numbers=[id], health={}, saves={})
    small = replace(small, pending={}, unheard={}, unrouted={}, paces={}, mirrored={})
    own = subjects.task(id)
    small.incidents = {own: state.incidents[own]} if own in state.incidents else {}
    return msgspec.json.decode(msgspec.json.encode(small), type=State)


def _told(alert: Alert) -> tuple[object, ...]:
    return alert.at, *(finding.id for finding in alert.findings)


class WhatIf:
    def __init__(self, log: History, id: str, changes: Document, period: Period) -> None:
        self.id, self._changes = id, changes
        self.recorded: list[Alert] = []
        self.alerts: list[Alert] = []
        first, last = log.span(period)
        start = max(first, log.position_at(period.since - 0.0005))
        state = log.reader.state(start)[0]
        self._real, self._shadow = _alone(state, id), _alone(state, id)
        self._shadow.incidents = self._real.incidents
        if watch := self._shadow.tasks.get(id):
            memory.redefine(watch, watch.document | changes, self._changed(watch.task))
        self._number = log.latest.numbers.index(id)
        for self._position, event in log.events(start, min(last, log.position_at(period.until))):
            self._step(event)
        # An earlier release worded an alert otherwise, which is no difference between the two.
        old = {_told(alert): alert for alert in self.recorded if not alert.zone}
        self.alerts = [old.get(_told(alert), alert) for alert in self.alerts]

    @property
    def unreported(self) -> int:
        """Findings that would still be held, or below the threshold, at the end."""
        watch = self._shadow.watch(self.id)
        return total([*watch.held.values(), *watch.waiting.values()]) if watch else 0

    def _changed(self, task: Task | None) -> Task | None:
        """The task as it was understood then, but for the fields that are tried."""
        tried = read_task({"id": self.id} | self._changes)
        names = [name for field, name in FIELDS.items() if field in self._changes]
        return task and replace(task, **{name: getattr(tried, name) for name in names})

    def _step(self, event: e.Event) -> None:
        real, shadow = self._real, self._shadow
        watch = shadow.tasks.get(self.id)
        if watch and watch.held and watch.task and not was_down(real, event):
            holding = findings.hold(shadow, watch, watch.task, shadow.at)
            if holding and holding.until <= event.at:
                self._wake(holding.until)
        if not self._follow(event):
            if event.at < real.at - 1:
                self._both(e.Alive(event.at))
            real.at = shadow.at = event.at
            if real.running and not (watch and watch.held):  # nothing can have fallen due
                return
        watch = shadow.tasks.get(self.id)
        unreported = watch and (watch.waiting or watch.held or watch.unjudged)
        if unreported and (real.running or isinstance(event, _WAKING)):
            self._wake(event.at)

    def _follow(self, event: e.Event) -> bool:
        """False for an event that has no bearing on the task."""
        match event:
            case e.Beat():
                if event.fault or self._number not in event.tasks:
                    return False
                beat = e.Beat(event.at, event.connection, (0,), event.read_at)
                apply(self._real, beat)
                self._reading(beat)
            case _ if isinstance(event, _SHARED):
                self._both(event)
            case e.AlertRaised(alert=alert) if alert.task == self.id:
                self._alerted(event)
            case _ if self._is_of_its_incidents(event):
                apply(self._real, event)
            case _ if getattr(event, "task", None) != self.id:
                return False
            case e.TaskAdded() | e.TaskEdited():
                self._redefined(event)
            case e.Checked():
                apply(self._real, event)
                self._reading(event)
            case e.Recalled() if self._real.tasks[self.id].shelved:  # before the period began
                self._both(event)
            case e.FindingsHeld():
                self._settle(event.at)
                apply(self._real, event)
            case _ if isinstance(event, _OWN):
                apply(self._real, event)
                if self.id in self._shadow.tasks:  # else removeWhenDone has ended it sooner
                    apply(self._shadow, event)
            case _:
                return False
        return True

    def _is_of_its_incidents(self, event: e.Event) -> bool:
        if isinstance(event, e.IncidentEvent):
            return event.subject == subjects.task(self.id) and event.cause != PROBLEM
        if isinstance(event, e.IncidentsInherited):
            return event.untold.task == self.id and event.untold.kind == "finding"
        return isinstance(event, e.IncidentsForgotten)

    def _both(self, event: e.Event) -> None:
        apply(self._real, event)
        apply(self._shadow, event)

    def _redefined(self, event: e.TaskAdded | e.TaskEdited) -> None:
        shadow = self._shadow
        old = shadow.watch(self.id)
        if old and old.document.get("connectionId") != event.document.get("connectionId"):
            self._flush(event.at)
        apply(self._real, replace(event, number=0) if isinstance(event, e.TaskAdded) else event)
        task = self._changed(event.understood or None)
        event = replace(event, document=event.document | self._changes, understood=task)
        if isinstance(event, e.TaskAdded):
            apply(shadow, replace(event, number=0))
        elif self.id in shadow.tasks:
            apply(shadow, event)

    def _reading(self, event: e.Beat | e.Checked) -> None:
        if not (watch := self._shadow.tasks.get(self.id)):
            return
        real = self._real.tasks[self.id]
        if real.value is not None and watch.task:  # its one finding depends on the threshold
            reading = Reading((), real.cut, real.value, real.note)
            seen = readings.observe(watch, watch.task, reading, event.read_at, event.at)
            event = seen or e.Beat(event.at, watch.connection or "", (0,), event.read_at)
        elif isinstance(event, e.Checked):  # a new summary matters only while unreported
            unreported = watch.waiting.keys() | watch.dismissed.keys() | watch.held.keys()
            event = replace(event, changed=tuple(f for f in event.changed if f.id in unreported))
        apply(self._shadow, event)

    def _alerted(self, event: e.AlertRaised) -> None:
        if event.alert.kind == "finding":
            self.recorded.append(event.alert)
            if any(isinstance(due, e.AlertRaised) for due in self._due(self._real, event.at)):
                self._settle(event.at)
            else:
                self._flush(event.at)
            apply(self._real, replace(event, channels=()))
        elif event.alert.kind == "done":
            self._flush(event.at)

    def _due(self, state: State, at: float) -> list[e.Event]:
        state.position = self._position - 1  # an alert's id follows from it
        watch = state.tasks.get(self.id)
        if watch is None:
            return []
        # As if busy: verdicts and endings are taken from the record.
        step = steps.next_step(state, watch, at, busy=True)
        return step.events if step and step.kind == "report" else []

    def _wake(self, at: float) -> None:
        """Where the real Watcher had something to do too, the log is about to say when it did."""
        watch, real = self._shadow.tasks[self.id], self._real.tasks[self.id]
        if unasked := tuple(id for id in watch.unjudged if id not in real.unjudged):
            apply(self._shadow, e.Judged(at, self.id, unasked, Verdict(), _NO_VERDICT))
        if not self._due(self._real, at):
            self._settle(at)

    def _settle(self, at: float) -> None:
        watch, real = self._shadow.watch(self.id), self._real.watch(self.id)
        if watch and real:
            watch.has_orphans = real.has_orphans
        self._record(self._due(self._shadow, at))

    def _flush(self, at: float) -> None:
        shadow = self._shadow
        if watch := shadow.watch(self.id):
            shadow.position = self._position - 1
            self._record(findings.flush(shadow, watch, at))

    def _record(self, events: list[e.Event]) -> None:
        for event in events:
            if isinstance(event, e.AlertRaised):
                self.alerts.append(event.alert)
                event = e.AlertRaised(event.at, replace(event.alert, mentions=()), ())
            apply(self._shadow, event)
