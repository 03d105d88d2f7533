"""Delivers what the log holds as undelivered. Each channel has its own lane, and its own pace."""

import logging
from asyncio import Future
from dataclasses import dataclass, field

from actors.crew import Crew, Member
from actors.messages import Committed, Deliver, Finish, Message, RetryAt
from actors.ports import Attempt
from actors.runtime import deadline, resolve, tell
from events.alert import Alert
from events.rules import delivery

# Each channel has its own timeout. This is for one that hangs in spite of it.
LONGEST_ATTEMPT = 600.0
logger = logging.getLogger("heartbeat")


class Tried(Message, frozen=True):
    channel: str
    alert: Alert
    attempt: Attempt


@dataclass
class Lane:
    busy: bool = False
    resting: bool = False
    rounds: int = 0  # that have ended in failure, in a row
    failed: dict[str, None] = field(default_factory=dict)  # in this round, in order
    retry_after: float = 0


class Notifier(Member):
    """If it fails, an attempt under way goes unrecorded and is made again, under the same id."""

    def __init__(self, crew: Crew) -> None:
        super().__init__(crew)
        self._lanes: dict[str, Lane] = {}
        self._waiters: list[Future[None]] = []
        self._finishing = False

    def on_start(self) -> None:
        self.on_receive(Deliver())

    def on_receive(self, message: Message) -> None:
        match message:
            case Tried():
                self._tried(message)
            case Deliver(channel, done):
                for name, lane in self._lanes.items():
                    lane.resting &= channel not in (None, name)
                self._waiters += [done] if done else []
            case Finish(done):
                self._finishing = True
                self._waiters.append(done)
            case Committed():
                pass
        for name in () if self._finishing else self.state.pending:
            self._next(name, self._lanes.setdefault(name, Lane()))
        if self._waiters and not any(lane.busy for lane in self._lanes.values()):
            for waiter in self._waiters:
                resolve(waiter, None)
            self._waiters = []

    def _next(self, channel: str, lane: Lane) -> None:
        if lane.busy or lane.resting:
            return
        if not lane.retry_after and (
            alert := delivery.next_alert(self.state, channel, [*lane.failed])
        ):
            lane.busy = True
            self.spawn(self._send(channel, alert))
            return
        lane.rounds += 1
        wait = delivery.backoff(lane.rounds, lane.retry_after)
        lane.resting, lane.failed, lane.retry_after = True, {}, 0
        tell(self.crew.scheduler, RetryAt(channel, self.crew.clock.now() + wait))

    async def _send(self, channel: str, alert: Alert) -> Tried:
        await self.crew.ledger.synced()  # nothing is sent that a crash could unsay
        try:
            async with deadline(self.crew.clock, LONGEST_ATTEMPT):
                attempt = await self.crew.outside.channel(channel).send(alert)
        except Exception as error:
            # Only its type: the text of an unforeseen error may hold the channel's address.
            attempt = Attempt("failed", f"The attempt ended in {type(error).__name__}.")
        return Tried(channel, alert, attempt)

    def _tried(self, tried: Tried) -> None:
        channel, attempt, lane = tried.channel, tried.attempt, self._lanes[tried.channel]
        now, lane.busy = self.crew.clock.now(), False
        self.crew.ledger.record(
            delivery.tried(self.state, channel, tried.alert, attempt.outcome, attempt.detail, now)
        )
        if attempt.outcome == "failed":
            lane.failed[tried.alert.id], lane.retry_after = None, attempt.retry_after
            if not lane.rounds:
                logger.warning("Channel %s failed, and is tried again: %s", channel, attempt.detail)
        elif not lane.failed:
            lane.rounds = 0
        if channel not in self.state.pending:
            del self._lanes[channel]
