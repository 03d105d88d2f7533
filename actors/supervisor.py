"""Starts and stops the others in order, keeps a Watcher per task, and restarts what fails."""

import asyncio
import logging
from asyncio import Future
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Protocol

from actors import messages as m
from actors.agent import Agent
from actors.connection import Connection
from actors.crew import Crew, Member
from actors.journal import Journal
from actors.ledger import Ledger
from actors.notifier import Notifier
from actors.ports import Clock, Observer, Outside, Timer
from actors.runtime import LoopActor, Ref, Runtime, halt, reject, request, resolve, tell
from actors.scheduler import Scheduler
from actors.watcher import Watcher
from events.model import types as e
from events.model.errors import BadInput, Failure, Fault
from events.model.state import State
from events.rules import health, watchlist
from events.store.log import Log

# "commands" changes and reads the state; "checks" also checks and delivers when triggered;
# "service" also does so by the clock.
Duty = Literal["commands", "checks", "service"]
Role = tuple[type[Member], str]

LONGEST_BACKOFF = 60.0
CALM = 300.0  # without a failure, after which an actor's backoff starts again
GRACE = 5.0  # for deliveries under way at a stop, which would else be made twice
logger = logging.getLogger("heartbeat")


class Host(Protocol):
    """The process that the actors live in."""

    @property
    def clock(self) -> Clock: ...

    @property
    def outside(self) -> Outside: ...

    @property
    def observer(self) -> Observer: ...

    async def open_log(self) -> tuple[Log, State]: ...

    async def prepare(self, crew: Crew) -> None:
        """The log is open, and nothing else has started: record settings and edits."""

    def committed(self, events: Sequence[e.Event], state: State) -> None: ...

    async def conclude(self, crew: Crew) -> None:
        """All but the Journal have stopped: write the projections."""


class Start(m.Message, frozen=True):
    """Take up a duty, or a wider one. `done` gets the error if the log cannot be opened."""

    duty: Duty
    done: Future[None] | None = None


class Stop(m.Message, frozen=True):
    done: Future[None]


class Supervisor(LoopActor):
    def __init__(self, runtime: Runtime, host: Host) -> None:
        super().__init__(runtime)
        self.crew: Crew | None = None  # None while the log cannot be used
        self.outage = "The log is being opened."
        self._host = host
        self._duty: Duty = "commands"
        self._turn = asyncio.Lock()  # opening and closing the log never overlap
        self._stopping = False
        self._failures: dict[Role, tuple[int, float]] = {}
        self._backoffs: dict[Role, Timer] = {}

    def on_receive(self, message: m.Message) -> None:
        match message:
            case Start(duty, done):
                self._duty = duty
                self.spawn(self._in_turn(self._start, done))
            case Stop(done):
                self._stopping = True
                self.spawn(self._in_turn(self._finish, done))
            case m.Committed(events) if self.crew and not self._stopping:
                self._follow(self.crew, events)

    async def _in_turn(
        self, step: Callable[[], Awaitable[None]], done: Future[None] | None
    ) -> None:
        async with self._turn:
            try:
                await step()
                resolve(done, None)
            except Exception as error:
                if done:
                    reject(done, error)
                    return
                expected = isinstance(error, Failure | BadInput)
                logger.error("%s", error, exc_info=None if expected else error)
                self._reopen_later(error)

    async def _start(self) -> None:
        if self._stopping:
            return
        if self.crew is None:
            host, (log, state) = self._host, await self._host.open_log()
            ledger = Ledger(state, log.head)
            crew = Crew(self.runtime, host.clock, host.outside, host.observer, log, ledger)
            crew.journal = self._oversee(Journal.launch(crew, partial(self._publish, crew)))
            try:
                await host.prepare(crew)
                for gone in state.gone.values():
                    ledger.record(watchlist.shelve(gone, host.clock.now()))
                await ledger.synced()
            except BaseException:
                await self._disband(crew)
                raise
            if (Journal, "") in self._failures:
                logger.warning("The log can be used again.")
            self.crew, crew.ticked_at = crew, host.clock.monotonic()
        self._staff(self.crew)

    def _staff(self, crew: Crew) -> None:
        """Start what is missing, those that are asked before those that ask."""
        state = crew.ledger.state
        for name in crew.connections.keys() - state.policy.connections.keys():
            self._tell_lost(crew, (Connection, name))
            halt(crew.connections.pop(name))
        roles: list[Role] = [(Agent, ""), *((Connection, id) for id in state.policy.connections)]
        if self._duty == "service":
            roles.append((Scheduler, ""))
        if self._duty != "commands":
            roles += [(Notifier, ""), *((Watcher, id) for id in state.tasks)]
        for role in roles:
            self._hire(crew, role)

    def _hire(self, crew: Crew, role: Role) -> None:
        kind, name = role
        book = {Watcher: crew.watchers, Connection: crew.connections}.get(kind)
        current = book.get(name) if book is not None else getattr(crew, kind.__name__.lower())
        if (current and current.is_alive()) or role in self._backoffs:
            return
        ref = self._oversee(kind.launch(crew, name) if name else kind.launch(crew))
        if book is not None:
            book[name] = ref
        else:
            setattr(crew, kind.__name__.lower(), ref)
        if kind is Scheduler:  # its timers went with the one before it
            self._review_all(crew)

    def _oversee(self, member: Member) -> Ref:
        member.supervise = self._failed
        return member.actor_ref

    def _publish(self, crew: Crew, events: Sequence[e.Event]) -> None:
        self._host.committed(events, crew.ledger.state)
        if news := [event for event in events if type(event) is not e.Beat]:
            for ref in (self.actor_ref, crew.scheduler, crew.notifier):
                tell(ref, m.Committed(news))

    def _follow(self, crew: Crew, events: Sequence[e.Event]) -> None:
        state = crew.ledger.state
        for event in events:
            match event:
                case e.TaskAdded() | e.TaskEdited() | e.TaskRemoved() | e.TaskEnded():
                    self._follow_task(crew, event.task)
                case e.SettingsChanged():
                    self._staff(crew)
                    self._review_all(crew)
                case e.SilenceEnded() | e.ZoneLearnt():
                    for watch in state.tasks.values():
                        if watch.held or watch.task is None:
                            tell(crew.watchers.get(watch.id), m.Review())
                case e.Resumed(subject=str(subject)):
                    kind, _, name = subject.partition(":")
                    if kind == "task":
                        self._follow_task(crew, name, check_now=True)

    def _follow_task(self, crew: Crew, task: str, *, check_now: bool = False) -> None:
        if task not in crew.ledger.state.tasks:
            halt(crew.watchers.pop(task, None))
            if not crew.ledger.error:
                gone = crew.ledger.state.gone[task]
                crew.ledger.record(watchlist.shelve(gone, crew.clock.now()))
        elif self._duty != "commands" and not tell(crew.watchers.get(task), m.Review(check_now)):
            self._hire(crew, (Watcher, task))

    def _review_all(self, crew: Crew) -> None:
        tell(crew.notifier, m.Deliver())
        for ref in crew.watchers.values():
            tell(ref, m.Review())

    def _failed(self, member: Member, error: BaseException) -> None:
        crew, kind, name = member.crew, type(member), member.name
        role = (kind, name)
        if kind is Journal or crew.ledger.error:
            crew.ledger.close(error)
            if crew is self.crew and not self._stopping:
                self._dismiss(crew)
                self.spawn(self._in_turn(partial(self._disband, crew), None))
                self._reopen_later(error)
            return
        self._tell_lost(crew, role)
        if kind is Watcher and name in crew.ledger.state.tasks:
            # So that a Watcher that keeps failing raises a problem, like any failing task.
            now, fault = crew.clock.now(), Fault("internal", f"The Watcher failed: {error!r}")
            with suppress(Exception):
                crew.ledger.record([e.CheckFailed(now, name, fault)])
                crew.ledger.record(health.after_failure(crew.ledger.state, f"task:{name}", now))
        restart = (
            partial(self._follow_task, crew, name)
            if kind is Watcher
            else partial(self._staff, crew)
        )
        self._after_backoff(role, restart)

    def _tell_lost(self, crew: Crew, role: Role) -> None:
        kind, name = role
        if kind in (Connection, Agent):
            for watch in crew.ledger.state.tasks.values():
                if kind is Agent or watch.connection == name:
                    tell(crew.watchers.get(watch.id), m.Lost(kind.__name__))

    def _reopen_later(self, error: BaseException) -> None:
        self.crew, self.outage = None, str(error) or repr(error)
        self._after_backoff((Journal, ""), lambda: tell(self.actor_ref, Start(self._duty)))

    def _after_backoff(self, role: Role, restart: Callable[[], object]) -> None:
        clock = self._host.clock
        count, last = self._failures.get(role, (0, 0))
        count = count + 1 if clock.monotonic() - last < CALM else 1
        self._failures[role] = (count, clock.monotonic())
        self._host.observer.restarted(role[0].__name__)

        def ring() -> None:
            del self._backoffs[role]
            restart()

        if not self._stopping:
            wait = min(0.25 * 2 ** min(count, 10), LONGEST_BACKOFF)
            self._backoffs[role] = clock.call_later(wait, ring)

    def _dismiss(self, crew: Crew, *, but: Ref | None = None) -> None:
        """Stop all but the Journal, those that ask before those that are asked."""
        for timer in self._backoffs.values():
            timer.cancel()
        self._backoffs.clear()
        watchers, connections = crew.watchers.values(), crew.connections.values()
        for ref in (crew.scheduler, *watchers, crew.agent, *connections, crew.notifier):
            if ref is not but:
                halt(ref)

    async def _disband(self, crew: Crew) -> None:
        halt(crew.journal)
        crew.ledger.close(Failure("The service is stopping."))
        with suppress(Failure):
            await crew.log.close()

    async def _finish(self) -> None:
        if (crew := self.crew) is None:
            for timer in self._backoffs.values():
                timer.cancel()
            return
        self._dismiss(crew, but=crew.notifier)
        if crew.notifier:
            with suppress(TimeoutError, Failure):
                await asyncio.wait_for(request(crew.notifier, m.Finish), GRACE)
        halt(crew.notifier)
        try:
            await self._host.conclude(crew)
            await crew.ledger.synced()
        finally:
            self.crew, self.outage = None, "The service is stopping."
            await self._disband(crew)
