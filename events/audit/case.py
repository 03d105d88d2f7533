"""The evidence for `why`: all that the log holds about one task at one moment."""

from collections import deque
from itertools import islice

from events.apply import apply, memory
from events.audit.alerts import Story, story_of
from events.audit.history import History, field, tagged
from events.model import subjects
from events.model import types as e
from events.model.state import Watch
from events.model.times import show_time
from events.rules import findings
from events.rules.zones import display_zone

CHANGES_SHOWN = 5
_STEP = 2_000  # events that are searched at a time, going back
_LOOK_AHEAD = 50_000


class Case:
    def __init__(self, log: History, id: str, at: float, position: int) -> None:
        self.log, self.id, self.at = log, id, at
        self.state = log.reader.state(position)[0]
        self.last_event_at = self.state.at
        self.following = log.following(position)
        self.is_down = log.is_down(self.state, at)
        self._finish_check()
        self.watch: Watch | None = self.state.watch(id)
        if self.watch and self.watch.shelved:
            shelved = log.following(self.watch.shelved - 1)
            if isinstance(shelved, e.Shelved):
                memory.recall(self.watch, shelved)
        self.zone = display_zone(log.latest, self.watch.connection if self.watch else None)

        self.changes: deque[e.TaskChange] = deque(maxlen=CHANGES_SHOWN)
        self.settings: e.SettingsChanged | None = None
        self.paused: e.Paused | None = None
        self.stopped: e.ServiceStopped | None = None
        self.silences: dict[str, e.Silenced] = {}
        self.held: e.FindingsHeld | None = None
        self.checked: tuple[int, e.Checked] | None = None  # the last whose result differed
        self.judged: tuple[int, e.Judged] | None = None
        self.asked: e.ModelAsked | None = None
        self.last_alert: Story | None = None
        self.next_alert: Story | None = None
        self.problem: Story | None = None  # which said that the task's system was failing
        self.next_added: e.TaskAdded | None = None
        self.next_started: e.ServiceStarted | None = None
        self._gather()

    def time(self, at: float) -> str:
        return show_time(at, self.zone, seconds=True)

    def _finish_check(self) -> None:
        """A check that is caught between its reading and its alert is followed to its end."""
        state = self.state
        for _, event in islice(self.log.events(state.position), _LOOK_AHEAD):
            watch = state.tasks.get(self.id)
            if not (watch and watch.task) or isinstance(event, e.ServiceStarted | e.ServiceStopped):
                return
            undecided = event.at < self.at + 1 and findings.settle(
                state, watch, watch.task, self.at
            )
            if not (watch.unjudged or undecided):
                return
            apply(state, event)

    def _gather(self) -> None:
        tags = ("settings-changed", "paused", "silenced", "service-stopped", "service-started")
        having = [field("task", self.id), *tagged(*tags)]
        system = subjects.connection(self.watch.line if self.watch else "")
        if (health := self.state.health.get(system)) and health.told:
            having.append(field("subject", system))
        last, next, problem = None, None, None
        for position, event in self.log.events(news=True, having=having):
            alert = event.alert if isinstance(event, e.AlertRaised) else None
            raised = alert and alert.task == self.id and alert.kind != "resolved"
            if position <= self.state.position:
                last = (position, event) if raised else last
                problem = (position, event) if alert and alert.subject == system else problem
                self._note(position, event)
            elif raised:
                next = (position, event)
                break
            elif isinstance(event, e.TaskAdded) and event.task == self.id:
                self.next_added = self.next_added or event
            elif isinstance(event, e.ServiceStarted):
                self.next_started = self.next_started or event
        self.last_alert, self.next_alert = self._story(last), self._story(next)
        self.problem = self._story(problem)

    def _story(self, found: tuple[int, e.Event] | None) -> Story | None:
        if found and isinstance(event := found[1], e.AlertRaised):
            return story_of(self.log, event.alert.id, found[0] - 1)
        return None

    def _note(self, position: int, event: e.Event) -> None:
        match event:
            case e.SettingsChanged():
                self.settings = event
            case e.Paused():
                self.paused = event
            case e.ServiceStopped():
                self.stopped = event
            case e.Silenced(silence=silence) if silence.id in self.state.silences:
                self.silences[silence.id] = event
            case _ if getattr(event, "task", None) != self.id:
                pass
            case e.TaskAdded() | e.TaskEdited() | e.TaskRemoved() | e.TaskEnded():
                self.changes.append(event)
            case e.Checked():
                self.checked = (position, event)
            case e.Judged():
                self.judged = (position, event)
            case e.ModelAsked() if event.exchange.purpose == "judge":
                self.asked = event
            case e.FindingsHeld():
                self.held = event

    def last_check_position(self, watch: Watch, up_to: int) -> int:
        """Several checks can share one time, so what followed from one is told by position."""
        for until in range(up_to, 0, -_STEP):
            found = [
                position
                for position, event in self.log.events(max(until - _STEP, 0), until)
                if (isinstance(event, e.Beat) and watch.number in event.tasks)
                or (isinstance(event, e.Checked | e.CheckFailed) and event.task == self.id)
            ]
            if found:
                return found[-1]
        return 0

    def undelivered(self) -> Story | None:
        """The task's oldest alert that a failing channel was still owed."""
        owed = (
            delivery.alert
            for channel, deliveries in self.state.pending.items()
            if subjects.channel(channel) in self.state.health
            for delivery in deliveries.values()
            if delivery.alert.task == self.id
        )
        return story_of(self.log, alert.id) if (alert := next(owed, None)) else None
