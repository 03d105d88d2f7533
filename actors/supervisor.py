"""Opens the log, starts and stops the others in order, and restarts what fails."""

import asyncio
import logging
from asyncio import Future
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from actors import messages as m
from actors.context import Actor, Context
from actors.journal import Journal
from actors.ledger import Ledger
from actors.ports import Clock, Observer, Outside, Timer
from actors.roster import Duty, Role, Roster
from actors.runtime import LoopActor, Runtime, halt, reject, request, resolve, tell
from events.model import types as e
from events.model.errors import BadInput, Failure
from events.model.state import State
from events.rules import watchlist
from events.store.log import Log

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

    async def prepare(self, context: Context) -> None:
        """The log is open, and nothing else has started: record settings and edits."""

    def committed(self, events: Sequence[e.Event], state: State) -> None: ...

    async def conclude(self, context: Context) -> None:
        """All but the Journal have stopped: write the projections."""


class Start(m.Message, frozen=True):
    """Take up a duty, or a wider one. `done` gets the error if the log cannot be opened."""

    duty: Duty
    done: Future[None] | None = None


class Stop(m.Message, frozen=True):
    done: Future[None]


class Restart(m.Message, frozen=True):
    """The backoff of this actor is over."""

    role: Role


class TakeOver(m.Message, frozen=True):
    """From a Supervisor that has failed. All is started afresh, as after a failure of the log."""

    failed: "Supervisor"
    error: BaseException


class Supervisor(LoopActor):
    """If it fails, it stops all others, and its host has a new one take over."""

    def __init__(self, runtime: Runtime, host: Host) -> None:
        super().__init__(runtime)
        self.outage = "The log is being opened."  # why there is no context
        self._host = host
        self._duty: Duty = "commands"
        self._roster: Roster | None = None  # None while the log cannot be used
        self._unclosed: Context | None = None  # from the log's opening until its closing
        self._turn = asyncio.Lock()  # opening and closing the log never overlap
        self._stopping = False
        self._failures: dict[Role, tuple[int, float]] = {}  # how many in a row, and the last's time
        self._backoffs: dict[Role, Timer] = {}

    @property
    def context(self) -> Context | None:
        return self._roster.context if self._roster else None

    def on_receive(self, message: m.Message) -> None:
        match message:
            case Start(duty, done):
                self._duty = duty
                self.spawn(self._in_turn(self._start, done))
            case Stop(done):
                self._stopping = True
                self.spawn(self._in_turn(self._finish, done))
            case Restart(role):
                self._restart(role)
            case TakeOver(failed, error):
                self._take_over(failed, error)
            case m.Committed(events) if self._roster and not self._stopping:
                self._roster.follow(events)

    def on_stop(self) -> None:
        self._stop_actors("The Supervisor has stopped.")

    async def _in_turn(
        self, step: Callable[[], Awaitable[None]], done: Future[None] | None
    ) -> None:
        async with self._turn:
            try:
                await step()
            except Exception as error:
                self._step_failed(error, done)
            else:
                resolve(done, None)

    def _step_failed(self, error: Exception, done: Future[None] | None) -> None:
        if done:
            reject(done, error)
            return
        expected = isinstance(error, Failure | BadInput)
        logger.error("%s", error, exc_info=None if expected else error)
        self._stop_actors(str(error) or repr(error))
        self._back_off(Role(Journal))

    # Opening and closing

    async def _start(self) -> None:
        if self._stopping:
            return
        if self._roster is None:
            await self._close()
            self._roster = Roster(await self._open(), self._failed)
        self._roster.duty = self._duty
        self._roster.start_missing()

    async def _open(self) -> Context:
        host = self._host
        log, state = await host.open_log()
        ledger = Ledger(state, log.head)
        context = Context(self.runtime, host.clock, host.outside, host.observer, log, ledger)
        self._unclosed = context
        journal = Journal.launch(context, partial(self._publish, context))
        journal.supervise = self._failed
        context.journal = journal.actor_ref
        try:
            await host.prepare(context)
            for gone in state.gone.values():
                ledger.record(watchlist.shelve(gone, host.clock.now()))
            await ledger.synced()
        except Exception:
            await self._close()
            raise
        if Role(Journal) in self._failures:
            logger.warning("The log can be used again.")
        context.ticked_at = host.clock.monotonic()
        return context

    def _publish(self, context: Context, events: Sequence[e.Event]) -> None:
        self._host.committed(events, context.ledger.state)
        news = [event for event in events if type(event) is not e.Beat]
        if news:
            for ref in (self.actor_ref, context.scheduler, context.notifier):
                tell(ref, m.Committed(news))

    async def _finish(self) -> None:
        self._cancel_backoffs()
        try:
            if self._roster:
                await self._wind_down(self._roster)
        finally:
            self._stop_actors("The service is stopping.")
            await self._close()

    async def _wind_down(self, roster: Roster) -> None:
        context = roster.context
        roster.stop_all(but=context.notifier)
        if context.notifier:
            with suppress(TimeoutError, Failure):
                await asyncio.wait_for(request(context.notifier, m.Finish), GRACE)
        halt(context.notifier)
        await self._host.conclude(context)
        await context.ledger.synced()

    def _stop_actors(self, why: str) -> None:
        self._cancel_backoffs()
        if self._roster:
            self._roster.stop_all()
        self._roster = None
        self.outage = why

    async def _close(self) -> None:
        context = self._unclosed
        if context is None:
            return
        halt(context.journal)
        context.ledger.close(Failure("The service is stopping."))
        with suppress(Failure):
            await context.log.close()
        self._unclosed = None

    # Failures

    def _failed(self, actor: Actor, error: BaseException) -> None:
        role = Role(type(actor), actor.name)
        ledger = actor.context.ledger
        if role.kind is Journal or ledger.error:
            # The state is ahead of the log for good, and only a replay can mend that.
            ledger.close(error)
            if actor.context is self.context and not self._stopping:
                self._start_afresh(Role(Journal), error)
        elif self._roster:
            self._roster.note_failure(role, error)
            self._back_off(role)

    def _take_over(self, failed: "Supervisor", error: BaseException) -> None:
        self._duty = failed._duty
        self._unclosed = failed._unclosed
        self._failures = failed._failures
        self._start_afresh(Role(Supervisor), error)

    def _start_afresh(self, to_blame: Role, error: BaseException) -> None:
        self._stop_actors(str(error) or repr(error))
        self.spawn(self._in_turn(self._close, None))
        self._back_off(to_blame)

    def _back_off(self, role: Role) -> None:
        clock = self._host.clock
        count, last = self._failures.get(role, (0, 0))
        if clock.monotonic() - last >= CALM:
            count = 0
        self._failures[role] = (count + 1, clock.monotonic())
        self._host.observer.restarted(role.kind.__name__)
        if not self._stopping:
            wait = min(0.5 * 2 ** min(count, 10), LONGEST_BACKOFF)
            self._backoffs[role] = clock.call_later(wait, partial(self._wake, role))

    def _wake(self, role: Role) -> None:
        tell(self.actor_ref, Restart(role))

    def _restart(self, role: Role) -> None:
        if self._backoffs.pop(role, None) is None:
            return
        if self._roster:
            self._roster.restart(role)
        else:
            self.spawn(self._in_turn(self._start, None))

    def _cancel_backoffs(self) -> None:
        for timer in self._backoffs.values():
            timer.cancel()
        self._backoffs.clear()
