"""Delivers what the log holds as undelivered. Each channel has its own lane, and its own pace."""

import logging
from asyncio import Future
from dataclasses import dataclass

from msgspec.structs import replace

from actors.context import Actor, Context
from actors.messages import Deliver, Finish, Message, RetryAt
from actors.runtime import deadline, resolve, tell
from events.model.alert import Alert, Attempt
from events.model.state import Delivery
from events.model.types import AlertRaised
from events.rules import delivery as rules
from events.rules.rounds import Round

# Each channel has its own timeout. This is for one that hangs in spite of it.
LONGEST_ATTEMPT = 600.0
logger = logging.getLogger("heartbeat")


class Tried(Message, frozen=True):
    channel: str
    before: Delivery
    attempt: Attempt
    went_plainer: bool


@dataclass
class Lane:
    round: Round
    busy: bool = False
    resting: bool = False
    rounds: int = 0  # in a row that have left something owed

    def wake(self, channel: str) -> None:
        if self.resting:
            self.resting = False
            self.round = Round(channel)


class Notifier(Actor):
    """If it fails, an attempt under way goes unrecorded and is made again, under the same id."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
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
                self._end_backoff(channel, by_hand=done is not None)
                if done:
                    self._waiters.append(done)
            case Finish(done):
                self._finishing = True
                self._waiters.append(done)
        if not self._finishing:
            self._start_idle_lanes()
        if not any(lane.busy for lane in self._lanes.values()):
            for waiter in self._waiters:
                resolve(waiter, None)
            self._waiters = []

    def _end_backoff(self, channel: str | None, *, by_hand: bool) -> None:
        for name, lane in self._lanes.items():
            if by_hand and lane.round.was_asked_to_wait:
                continue
            if channel is None or channel == name:
                lane.wake(name)

    def _start_idle_lanes(self) -> None:
        for name, lane in list(self._lanes.items()):
            if name not in self.state.pending and not lane.busy:
                del self._lanes[name]
        for name in self.state.pending:
            if name not in self._lanes:
                self._lanes[name] = Lane(Round(name))
            if not self._lanes[name].busy:
                self._advance(name, self._lanes[name])

    def _advance(self, channel: str, lane: Lane) -> None:
        pending = self.state.pending[channel]
        now = self.now
        if not lane.round.is_down and lane.round.has_news(pending):
            lane.wake(channel)
        if lane.resting:
            return
        delivery = lane.round.next(pending)
        if delivery:
            lane.busy = True
            plainer = lane.round.may_go_plainer(delivery, now)
            self.spawn(self._deliver(channel, replace(delivery), plainer))
        else:
            lane.resting = True
            lane.rounds += 1
            wait = lane.round.backoff(pending, lane.rounds)
            tell(self.context.scheduler, RetryAt(channel, now + wait))

    async def _deliver(self, channel: str, delivery: Delivery, plainer: bool) -> Tried:
        await self.context.ledger.synced()  # nothing is sent that a crash could unsay
        alert = await self._whole(delivery)
        first = await self._send(channel, alert, delivery.reached)
        if first.outcome != "refused" or not plainer:
            return Tried(channel, delivery, first, went_plainer=False)
        for form in rules.plainer_forms(alert):
            attempt = await self._send(channel, form, delivery.reached)
            if attempt.outcome != "refused":
                break
        if attempt.outcome == "delivered":
            attempt = replace(attempt, detail=f"In a plainer form. {first.detail}")
        return Tried(channel, delivery, attempt, went_plainer=True)

    async def _whole(self, delivery: Delivery) -> Alert:
        """An alert that waited for a channel has left its findings in the log."""
        if delivery.position:
            raised = await self.context.log.event_at(delivery.position)
            if isinstance(raised, AlertRaised):
                return raised.alert
        return delivery.alert

    async def _send(self, channel: str, alert: Alert, reached: tuple[str, ...]) -> Attempt:
        try:
            async with deadline(self.context.clock, LONGEST_ATTEMPT):
                return await self.context.outside.channel(channel).send(alert, reached)
        except Exception as error:
            # Only its type: the text of an unforeseen error may hold the channel's address.
            return Attempt("failed", f"The attempt ended in {type(error).__name__}.")

    def _tried(self, tried: Tried) -> None:
        channel, attempt = tried.channel, tried.attempt
        lane = self._lanes[channel]
        lane.busy = False
        lane.round.note(tried.before, attempt, tried.went_plainer)
        if attempt.outcome == "delivered" and not lane.round.is_down:
            lane.rounds = 0
        if attempt.outcome in ("failed", "refused", "partial") and not lane.rounds:
            logger.warning("Channel %s failed, and is tried again: %s", channel, attempt.detail)
        now = self.now
        self.record(rules.tried(self.state, channel, tried.before.alert.id, attempt, now))
