"""Which actors run on one opening of the log, and restarting one that fails."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from actors import messages as m
from actors.agent import Agent
from actors.connection import Connection
from actors.context import Actor, Context
from actors.notifier import Notifier
from actors.runtime import Ref, halt, tell
from actors.scheduler import Scheduler
from actors.watcher import Watcher
from events.model import lines, subjects
from events.model import types as e
from events.model.errors import Fault
from events.rules import health, watchlist

# "commands" changes and reads the state; "checks" also checks and delivers when triggered;
# "service" also does so by the clock.
Duty = Literal["commands", "checks", "service"]
OnFailure = Callable[[Actor, BaseException], None]


class Role(NamedTuple):
    kind: type
    name: str = ""


class Roster:
    """The Supervisor's. It knows all actors but the Journal, whose failure ends the opening."""

    def __init__(self, context: Context, on_failure: OnFailure) -> None:
        self.context = context
        self.duty: Duty = "commands"
        self._state = context.ledger.state
        self._on_failure = on_failure
        self._backing_off: set[Role] = set()

    def start_missing(self) -> None:
        """Those that are asked start before those that ask."""
        context = self.context
        wanted = lines.lines_of(self._state.policy)
        for name in context.connections.keys() - wanted:
            self._tell_connection_lost(name)
            halt(context.connections.pop(name))
        if self._is_missing(context.agent, Role(Agent)):
            context.agent = self._supervised(Agent.launch(context))
        for name in wanted:
            if self._is_missing(context.connections.get(name), Role(Connection, name)):
                context.connections[name] = self._supervised(Connection.launch(context, name))
        if self.duty == "service" and self._is_missing(context.scheduler, Role(Scheduler)):
            context.scheduler = self._supervised(Scheduler.launch(context))
            self._review_all()  # its timers went with the one before it
        if self.duty == "commands":
            return
        if self._is_missing(context.notifier, Role(Notifier)):
            context.notifier = self._supervised(Notifier.launch(context))
        for task in self._state.tasks:
            self._start_watcher(task)

    def _start_watcher(self, task: str) -> None:
        if self._is_missing(self.context.watchers.get(task), Role(Watcher, task)):
            self.context.watchers[task] = self._supervised(Watcher.launch(self.context, task))

    def _is_missing(self, ref: Ref | None, role: Role) -> bool:
        if ref and ref.is_alive():
            return False
        return role not in self._backing_off

    def _supervised(self, actor: Actor) -> Ref:
        actor.supervise = self._on_failure
        return actor.actor_ref

    def stop_all(self, *, but: Ref | None = None) -> None:
        """Those that ask stop before those that are asked."""
        context = self.context
        watchers, connections = context.watchers.values(), context.connections.values()
        for ref in (context.scheduler, *watchers, context.agent, *connections, context.notifier):
            if ref is not but:
                halt(ref)

    # Keeping up with the log

    def follow(self, events: Sequence[e.Event]) -> None:
        for event in events:
            match event:
                case e.TaskAdded() | e.TaskEdited() | e.TaskRemoved() | e.TaskEnded():
                    self._follow_task(event.task)
                case e.SettingsChanged():
                    self.start_missing()
                    self._review_all()
                case e.SilenceEnded() | e.ZoneLearnt():
                    self._review_waiting()
                case e.Resumed() if event.subject:
                    about = subjects.about(event.subject)
                    if about.task:
                        self._follow_task(about.task, check_now=True)

    def _follow_task(self, task: str, *, check_now: bool = False) -> None:
        context = self.context
        if task in self._state.gone:
            halt(context.watchers.pop(task, None))
            if not context.ledger.error:
                context.ledger.record(watchlist.shelve(self._state.gone[task], context.clock.now()))
        elif self.duty != "commands":
            is_running = tell(context.watchers.get(task), m.Review(check_now))
            if not is_running:
                self._start_watcher(task)

    def _review_all(self) -> None:
        tell(self.context.notifier, m.Deliver())
        for ref in self.context.watchers.values():
            tell(ref, m.Review())

    def _review_waiting(self) -> None:
        """Those that hold findings or resolutions, or whose times go by a zone."""
        for watch in self._state.tasks.values():
            has_incidents = subjects.task(watch.id) in self._state.incidents
            goes_by_a_zone = watch.assignment.zone or watch.assignment.problem
            if watch.held or has_incidents or goes_by_a_zone:
                tell(self.context.watchers.get(watch.id), m.Review())

    # Failures

    def note_failure(self, role: Role, error: BaseException) -> None:
        """The actor stays away until `restart`."""
        self._backing_off.add(role)
        if role.kind is Connection:
            self._tell_connection_lost(role.name)
        elif role.kind is Agent:
            for ref in self.context.watchers.values():
                tell(ref, m.AgentLost())
        elif role.kind is Watcher and role.name in self._state.tasks:
            # So that a Watcher that keeps failing raises a problem, like any failing task.
            fault = Fault("internal", f"The Watcher failed: {error!r}")
            failure = e.CheckFailed(self.context.clock.now(), role.name, fault)
            with suppress(Exception):
                self.context.ledger.record(health.fail(self._state, failure))

    def restart(self, role: Role) -> None:
        self._backing_off.discard(role)
        if role.kind is Watcher:
            self._follow_task(role.name)
        else:
            self.start_missing()

    def _tell_connection_lost(self, line: str) -> None:
        for watch in self._state.tasks.values():
            if watch.line == line:
                tell(self.context.watchers.get(watch.id), m.ConnectionLost())
