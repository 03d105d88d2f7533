"""Runs pykka actors on one asyncio loop, as a thread for each of 10,000 Watchers is too dear.

Handlers are plain functions that never wait. Slow work is a job: a coroutine whose result comes
back as a message. All mailboxes are emptied in one step of the loop, so whatever follows from one
message is done before any job, the Journal's commit included, sees the state.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar, cast

import pykka

from actors.ports import Clock
from events.model.errors import Failure

T = TypeVar("T")
Ref = pykka.ActorRef[Any]

MAILBOX_LIMIT = 500_000
logger = logging.getLogger("heartbeat")


class Runtime:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.jobs: set[asyncio.Task[Any]] = set()
        self._ready: deque[LoopActor] = deque()
        self._scheduled = False

    def wake(self, actor: "LoopActor") -> None:
        self._ready.append(actor)
        if not self._scheduled:
            self._scheduled = True
            self.loop.call_soon(self._drain)

    def _drain(self) -> None:
        while self._ready:
            self._ready.popleft().run_mailbox()
        self._scheduled = False

    async def idle(self) -> None:
        """Wait until no message and no job is left."""
        while self._scheduled or self.jobs:
            await (asyncio.wait(self.jobs) if self.jobs else asyncio.sleep(0))


class Mailbox:
    """pykka's inbox. It holds its actor, which an `ActorRef` alone would not keep alive.

    It also stands in for `actor_stopped`, as a `threading.Event` outweighs the rest of a Watcher.
    """

    __slots__ = ("actor", "envelopes", "promises")

    def __init__(self) -> None:
        self.actor: LoopActor | None = None
        self.envelopes: list[Any] = []
        self.promises: tuple[asyncio.Future[Any], ...] = ()

    def put(self, envelope: Any, /) -> None:
        self.envelopes.append(envelope)
        if self.actor and len(self.envelopes) == 1:
            self.actor.runtime.wake(self.actor)
        elif self.actor and len(self.envelopes) > MAILBOX_LIMIT:
            self.actor.fail(OverflowError("the mailbox is full"))

    def is_set(self) -> bool:
        return self.actor is None

    def set(self) -> None:
        self.actor, self.envelopes = None, []

    def forget(self, promise: asyncio.Future[Any]) -> None:
        self.promises = tuple(other for other in self.promises if other is not promise)

    def get(self) -> Any:
        return self.envelopes.pop(0)

    def empty(self) -> bool:
        return not self.envelopes


class LoopActor(pykka.Actor):
    """An exception in a hook, handler or job ends the actor: `on_stop`, then `supervise`."""

    actor_inbox: Mailbox

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.actor_stopped = self.actor_ref.actor_stopped = cast(Any, self.actor_inbox)
        self.runtime = runtime
        self.supervise: Callable[[Any, BaseException], None] | None = None
        self._jobs: set[asyncio.Task[Any]] | None = None

    @classmethod
    def launch(cls, *args: Any) -> Self:
        """`start`, for the caller that owns the actor and may read its attributes."""
        return cast(Self, actor_of(cls.start(*args)))

    @staticmethod
    def _create_actor_inbox() -> Mailbox:
        return Mailbox()

    @staticmethod
    def _create_future() -> pykka.Future[Any]:
        raise RuntimeError("A pykka future would stall the loop. Use `request` and `halt`.")

    def _start_actor_loop(self) -> None:
        self.actor_inbox.actor = self
        self.actor_ref.tell(_START)

    def run_mailbox(self) -> None:
        envelopes, self.actor_inbox.envelopes = self.actor_inbox.envelopes, []
        try:
            for envelope in envelopes:
                if self.actor_inbox.actor is None:
                    return
                if envelope.message is _START:
                    self.on_start()
                else:
                    self._handle_receive(envelope.message)
        except (Exception, asyncio.CancelledError) as error:
            self.fail(error)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work` as a job. Its result, unless None, comes back as a message."""
        job = self.runtime.loop.create_task(work)
        self._jobs = self._jobs or set()
        self._jobs.add(job)
        self.runtime.jobs.add(job)
        job.add_done_callback(self._job_done)

    def _job_done(self, job: asyncio.Task[Any]) -> None:
        self.runtime.jobs.discard(job)
        if self._jobs:
            self._jobs.discard(job)
        error = asyncio.CancelledError() if job.cancelled() else job.exception()
        if error:
            self.fail(error)
        elif job.result() is not None:
            tell(self.actor_ref, job.result())

    def fail(self, error: BaseException) -> None:
        if self.actor_inbox.actor is None:
            return
        if isinstance(error, Failure):
            logger.error("%s", error)
        else:
            logger.error("%s failed, and will be restarted.", type(self).__name__, exc_info=error)
        self._stop(error)
        if self.supervise:
            self.supervise(self, error)

    def _stop(self, error: BaseException | None = None) -> None:
        for job in self._jobs or ():
            job.cancel()
        for promise in self.actor_inbox.promises:
            reject(promise, error if isinstance(error, Failure) else self._gone())
        super()._stop()

    def _gone(self) -> Failure:
        return Failure(f"The {type(self).__name__} stopped before it could answer. Try again.")


_START = object()


def tell(ref: Ref | None, message: object) -> bool:
    """Whether anyone was there. An actor that is being restarted catches up from the state."""
    if ref is None or actor_of(ref) is None:
        return False
    ref.tell(message)
    return True


def actor_of(ref: Ref) -> LoopActor | None:
    inbox: Any = ref.actor_inbox
    actor: LoopActor | None = inbox.actor
    return actor


def halt(ref: Ref | None) -> None:
    """Stop an actor now, with its jobs."""
    if ref and (actor := actor_of(ref)):
        actor._stop()


def request(ref: Ref | None, make: Callable[[asyncio.Future[T]], object]) -> asyncio.Future[T]:
    """Tell a message that carries a future. It fails if the actor ends without settling it."""
    promise: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    if ref is None or (actor := actor_of(ref)) is None:
        reject(promise, Failure("That part of the service is restarting. Try again."))
        return promise
    actor.actor_inbox.promises += (promise,)
    promise.add_done_callback(actor.actor_inbox.forget)
    ref.tell(make(promise))
    return promise


def resolve(promise: asyncio.Future[T] | None, value: T) -> None:
    if promise and not promise.done():
        promise.set_result(value)


def reject(promise: asyncio.Future[Any], error: BaseException) -> None:
    if not promise.done():
        promise.set_exception(error)


@asynccontextmanager
async def deadline(clock: Clock, seconds: float) -> AsyncIterator[None]:
    """`asyncio.timeout`, on our clock."""
    async with asyncio.timeout(None) as timeout:
        timer = clock.call_later(seconds, lambda: timeout.reschedule(0))
        try:
            yield
        finally:
            timer.cancel()
