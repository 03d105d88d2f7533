"""Delivers what the log holds as undelivered. Each channel has its own lane, and its own pace."""

import logging
from asyncio import Future
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from actors import messages as m
from actors.context import Actor, Context
from actors.ports import Channel
from actors.runtime import deadline, resolve, tell
from events.model import types as e
from events.model.alert import Alert, Attempt
from events.model.state import Delivery
from events.rules import delivery as rules
from events.rules import mirrors, pacing
from events.rules.combining import combined
from events.rules.escalation import FIRST_LOOK, Agenda, as_it_stands
from events.rules.rounds import Round
from events.rules.zones import display_zone

# Each channel has its own timeout. This is for one that hangs in spite of it.
LONGEST_ATTEMPT = 600.0
logger = logging.getLogger("heartbeat")

_ON_THE_AGENDA = (
    e.IncidentEvent,
    e.IncidentsInherited,
    e.Routed,
    e.SettingsChanged,
    e.SilenceEnded,
    e.TaskChange,
)


class Tried(m.Message, frozen=True):
    channel: str
    before: Delivery
    attempt: Attempt
    went_plainer: bool


class Refreshed(m.Message, frozen=True):
    channel: str


@dataclass
class Lane:
    round: Round
    busy: bool = False
    resting: bool = False
    rests_until: float = 0
    rounds: int = 0  # in a row that have left something owed
    in_doubt: frozenset[str] = frozenset()  # the alerts of a message that got no answer

    def wake(self, channel: str) -> None:
        if self.resting:
            self.resting = False
            self.round = Round(channel)

    def note_doubt(self, sent: Delivery, attempt: Attempt) -> None:
        """It may yet arrive, which only an attempt at the very same message can tell."""
        if not isinstance(sent, pacing.Message):
            return
        ids = frozenset(part.alert.id for part in sent.parts)
        if attempt.in_doubt:
            self.in_doubt = self.in_doubt or ids
        elif ids & self.in_doubt:
            self.in_doubt = frozenset()


class Notifier(Actor):
    """If it fails, an attempt under way goes unrecorded and is made again."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._lanes: dict[str, Lane] = {}
        self._waiters: list[Future[None]] = []
        self._finishing = False
        self._refreshed_at: dict[str, float] = {}  # monotonic
        self._agenda_at = inf
        self._started_at = self.now

    def on_start(self) -> None:
        self.on_receive(m.Deliver())

    def on_receive(self, message: m.Message) -> None:
        match message:
            case Tried():
                self._tried(message)
            case Refreshed(channel):
                self._lanes[channel].busy = False
            case m.Committed(events) if any(map(self._is_on_the_agenda, events)):
                self._follow_up()
            case m.FollowUp():
                self._follow_up()
            case m.Deliver():
                self._deliver_now(message)
            case m.Finish(done):
                self._waiters.append(done)
        if not self._finishing:
            self._start_idle_lanes()
        if isinstance(message, m.Finish):  # what was gathering has just set out
            self._finishing = True
        if not any(lane.busy for lane in self._lanes.values()):
            for waiter in self._waiters:
                resolve(waiter, None)
            self._waiters = []

    def _deliver_now(self, order: m.Deliver) -> None:
        for name, lane in self._lanes.items():
            if order.done and lane.round.was_asked_to_wait:
                continue
            if order.channel is None or order.channel == name:
                lane.wake(name)
        if order.channel is None:
            self._follow_up()
        if order.done:
            self._waiters.append(order.done)

    # Incidents

    def _is_on_the_agenda(self, event: e.Event) -> bool:
        if isinstance(event, e.AlertRaised):
            return any(mention.news for mention in event.alert.mentions)
        if isinstance(event, e.Checked) and any(finding.job for finding in event.appeared):
            return True  # it may have seemed mended
        if isinstance(event, e.Checked | e.Beat | e.CheckFailed):
            return self._agenda_at == self._started_at + FIRST_LOOK
        if isinstance(event, e.DeliveryTried):
            route = self.state.policy.route(event.channel)
            is_owed_more = event.channel in self.state.pending and not event.still_owed
            return bool(route.repeat_every or (route.mirror and not is_owed_more))
        return isinstance(event, _ON_THE_AGENDA)

    def _follow_up(self) -> None:
        now = self.now
        if self._finishing:
            return
        agenda = Agenda(self.state, now, self._started_at)
        self.record(agenda.events())
        for channel in list(self.state.mirrored):
            self.record(mirrors.catch_up(self.state, channel, now))
        self._agenda_at = agenda.next_at()
        self._set_alarm()

    def _set_alarm(self) -> None:
        at = self._agenda_at
        if self._refreshed_at:
            age = self.context.clock.monotonic() - min(self._refreshed_at.values())
            at = min(at, self.now + max(mirrors.REFRESH_EVERY - age, 1))
        tell(self.context.scheduler, m.FollowUpAt(None if at == inf else at))

    def _refresh_what_is_due(self) -> None:
        """In the channel's lane, or it could overtake an ending and bring that back to life."""
        now = self.context.clock.monotonic()
        routes = self.state.policy.channels
        self._refreshed_at = {
            name: self._refreshed_at.get(name, -inf)
            for name, route in routes.items()
            if route.mirror == "alertmanager"
        }
        for name, at in self._refreshed_at.items():
            lane = self._lane(name)
            if now - at >= mirrors.REFRESH_EVERY - 0.5 and not lane.busy:
                lane.busy = True
                self._refreshed_at[name] = now
                self.spawn(self._refresh(name, mirrors.still_open(self.state, name)))
                self._set_alarm()

    async def _refresh(self, name: str, still_open: Sequence[Alert]) -> Refreshed:
        attempt = await self._attempt(name, lambda channel: channel.refresh(still_open))
        if attempt.outcome != "delivered":
            logger.warning("Channel %s was not told what is open: %s", name, attempt.detail)
        return Refreshed(name)

    # Lanes

    def _lane(self, channel: str) -> Lane:
        if channel not in self._lanes:
            self._lanes[channel] = Lane(Round(channel))
        return self._lanes[channel]

    def _start_idle_lanes(self) -> None:
        for name, lane in list(self._lanes.items()):
            if name not in self.state.pending and not lane.busy:
                del self._lanes[name]
        self._refresh_what_is_due()
        for name in self.state.pending:
            if not self._lane(name).busy:
                self._advance(name, self._lanes[name])

    def _advance(self, channel: str, lane: Lane) -> None:
        if lane.resting and lane.round.is_down:
            return
        now = self.now
        hurry = bool(self._waiters)
        due, next_at = pacing.outbox(self.state, channel, now, hurry=hurry, in_doubt=lane.in_doubt)
        if not due:
            self._lanes[channel] = Lane(Round(channel))
            tell(self.context.scheduler, m.RetryAt(channel, next_at))
            return
        if lane.round.has_news(due):
            lane.wake(channel)
        delivery = None if lane.resting else lane.round.next(due)
        if delivery:
            lane.busy = True
            plainer = lane.round.may_go_plainer(delivery, now)
            self.spawn(self._deliver(channel, replace(delivery), plainer))
            return
        if not lane.resting:
            lane.resting = True
            lane.rounds += 1
            lane.rests_until = now + lane.round.backoff(due, lane.rounds)
        wake_at = lane.rests_until if lane.round.is_down else min(lane.rests_until, next_at)
        tell(self.context.scheduler, m.RetryAt(channel, wake_at))

    async def _deliver(self, channel: str, delivery: Delivery, plainer: bool) -> Tried:
        await self.context.ledger.synced()  # nothing is sent that a crash could unsay
        alert = await self._text_of(delivery)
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

    async def _text_of(self, delivery: Delivery) -> Alert:
        if isinstance(delivery, pacing.Message) and len(delivery.parts) > 1:
            alerts = [as_it_stands(self.state, part.alert) for part in delivery.parts]
            zone = display_zone(self.state, alerts[0].connection)
            return combined(delivery.alert.id, alerts, zone)
        if delivery.position:  # it waited for a channel, and has left its findings in the log
            raised = await self.context.log.event_at(delivery.position)
            if isinstance(raised, e.AlertRaised):
                return raised.alert
        return as_it_stands(self.state, delivery.alert)

    async def _send(self, name: str, alert: Alert, reached: tuple[str, ...]) -> Attempt:
        return await self._attempt(name, lambda channel: channel.send(alert, reached))

    async def _attempt(self, name: str, use: Callable[[Channel], Awaitable[Attempt]]) -> Attempt:
        try:
            async with deadline(self.context.clock, LONGEST_ATTEMPT):
                return await use(self.context.outside.channel(name))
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
        lane.note_doubt(tried.before, attempt)
        self.record(rules.tried(self.state, channel, tried.before, attempt, self.now))
