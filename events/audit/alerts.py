"""The history of alerts, each with what became of it on every channel."""

from collections import deque
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from events.audit import history
from events.audit.history import History, Period
from events.model import types as e
from events.model.alert import Alert, AlertJson, marked_json
from events.model.policy import CONSOLE, DESKTOP
from events.model.times import iso
from events.rules import pacing
from events.rules.terms import OWED_FOR

_TYPES = history.tagged("alert-raised", "notice-raised", "delivery-tried", "rerouted", "routed")
DeliveryEvent = e.DeliveryTried | e.Rerouted | e.Routed


class AttemptJson(TypedDict):
    at: str
    outcome: str
    detail: str
    reached: NotRequired[list[str]]
    missing: NotRequired[list[str]]


class DeliveryJson(TypedDict):
    channel: str
    outcome: str
    attempts: list[AttemptJson]
    reroutedTo: NotRequired[list[str]]
    message: NotRequired[str]  # on a paced channel
    waitedFor: NotRequired[e.Wait]
    waitsFor: NotRequired[e.Wait]
    waitsUntil: NotRequired[str]


class StoryJson(AlertJson):
    deliveries: list[DeliveryJson]


@dataclass
class DeliveryRecord:
    channel: str
    attempts: list[e.DeliveryTried] = field(default_factory=list)
    rerouted: e.Rerouted | None = None
    routed_at: float = 0  # if the channel came after the alert
    waited_for: e.Wait | None = None
    hold: pacing.Hold | None = None  # what it waits for when the log ends

    @property
    def outcome(self) -> str:
        """delivered, skipped, rerouted, pending while it is owed, or in format 1 refused."""
        if self.attempts and self.attempts[-1].settles:
            return self.attempts[-1].outcome
        return "rerouted" if self.rerouted else "pending"

    @property
    def is_in_order(self) -> bool:
        if self.rerouted:
            return bool(self.rerouted.to)
        return self.outcome == "delivered" or self.hold is not None

    def json(self) -> DeliveryJson:
        result: DeliveryJson = {
            "channel": self.channel,
            "outcome": self.outcome,
            "attempts": [_attempt_json(tried) for tried in self.attempts],
        }
        if self.rerouted:
            result["reroutedTo"] = list(self.rerouted.to)
        if self.attempts and self.attempts[-1].message:
            result["message"] = self.attempts[-1].message
        if self.waited_for:
            result["waitedFor"] = self.waited_for
        if self.hold and self.hold.reason:
            result["waitsFor"] = self.hold.reason
            result["waitsUntil"] = iso(self.hold.until)
        return result


def _attempt_json(tried: e.DeliveryTried) -> AttemptJson:
    attempt: AttemptJson = {"at": iso(tried.at), "outcome": tried.outcome, "detail": tried.detail}
    if tried.outcome == "partial":
        attempt["reached"] = list(tried.reached)
        attempt["missing"] = list(tried.missing)
    return attempt


class Story:
    """An alert and its deliveries."""

    def __init__(self, position: int, raised: e.AlertRaised | e.NoticeRaised) -> None:
        if isinstance(raised, e.NoticeRaised):
            raised = e.AlertRaised(raised.at, raised.notice, (raised.channel,))
        self.position = position
        self.alert = raised.alert
        self.deliveries = {channel: DeliveryRecord(channel) for channel in raised.channels}

    @property
    def to_channels(self) -> list[DeliveryRecord]:
        return [record for name, record in self.deliveries.items() if name != CONSOLE]

    @property
    def is_delivered(self) -> bool:
        """A channel took it, and none lacks it but for a repeat that waits its turn."""
        return bool(self.to_channels) and all(record.is_in_order for record in self.to_channels)

    def look_ahead(self, log: History) -> None:
        """Note what it still waits for."""
        for record in self.to_channels:
            if record.outcome != "pending" or record.attempts:
                continue
            state = log.latest
            if state.policy.route(record.channel).pace:
                held = pacing.hold(state, record.channel, self.alert, state.at)
                record.hold = held if held.reason and held.until > state.at else None

    def is_settled(self, at: float) -> bool:
        """Whether no later event can change it. What nobody has may yet go to a new channel."""
        outcomes = {name: delivery.outcome for name, delivery in self.deliveries.items()}
        if "pending" in outcomes.values():
            return False
        outcomes.pop(CONSOLE, None)
        if "delivered" in outcomes.values() or self.alert.notice:
            return True
        return outcomes.keys() <= {DESKTOP} and at > self.alert.at + OWED_FOR

    def hear(self, event: DeliveryEvent) -> None:
        if isinstance(event, e.DeliveryTried):
            record = self._delivery(event.channel)
            record.attempts.append(event)
            for reason, ids in event.waited.items():
                if self.alert.id in ids:
                    record.waited_for = reason
            return
        if isinstance(event, e.Rerouted):
            self._delivery(event.channel).rerouted = event
        for channel in event.to:
            if isinstance(event, e.Routed) and channel not in self.deliveries:
                self._delivery(channel).routed_at = event.at
            self._delivery(channel).rerouted = None

    def _delivery(self, channel: str) -> DeliveryRecord:
        return self.deliveries.setdefault(channel, DeliveryRecord(channel))

    def json(self) -> StoryJson:
        deliveries = [delivery.json() for delivery in self.deliveries.values()]
        return {**marked_json(self.alert), "deliveries": deliveries}


@dataclass(frozen=True)
class Filter:
    task: str | None = None
    connection: str | None = None
    kind: str | None = None
    text: str | None = None
    limit: int | None = None  # only the newest so many
    incident: str | None = None
    notices: bool = False  # these too

    def takes(self, alert: Alert) -> bool:
        if alert.notice and not self.notices:
            return False
        if self.incident and self.incident not in alert.incidents:
            return False
        if not (
            self.task in (None, alert.task)
            and self.connection in (None, alert.connection)
            and self.kind in (None, alert.kind)
        ):
            return False
        if not self.text:
            return True
        texts = [alert.id, alert.title, alert.body, alert.task_name, *alert.incidents]
        texts += [finding.summary for finding in alert.findings]
        texts += [mention.title for mention in alert.mentions]
        return self.text.casefold() in "\n".join(texts).casefold()


def find_alerts(log: History, period: Period, wanted: Filter) -> list[Story]:
    """Oldest first."""
    after, until = log.span(period)
    found: deque[Story] = deque(maxlen=wanted.limit)
    owed: dict[str, Story] = {}
    for position, event in log.events(after, news=True, having=_TYPES):
        if position > until and all(s.is_settled(event.at) for s in reversed(owed.values())):
            break
        if isinstance(event, e.AlertRaised | e.NoticeRaised):
            story = Story(position, event)
            if period.holds(event.at) and wanted.takes(story.alert):
                if found and len(found) == wanted.limit:
                    owed.pop(found[0].alert.id, None)
                found.append(owed.setdefault(story.alert.id, story))
        elif isinstance(event, DeliveryEvent):
            for id in filter(owed.__contains__, _alerts_of(event)):
                owed[id].hear(event)
                if owed[id].is_settled(event.at):
                    del owed[id]
    for story in owed.values():
        story.look_ahead(log)
    return list(found)


def story_of(log: History, id: str, after: int = 0) -> Story | None:
    """Of an alert or a notice. For a message that combines several, it is that of the first."""
    story = None
    for position, event in log.events(after, news=True, having=[history.quoted(id)]):
        if isinstance(event, e.AlertRaised | e.NoticeRaised):
            raised = Story(position, event)
            story = raised if raised.alert.id == id else story
        elif isinstance(event, e.DeliveryTried) and event.message == id and story is None:
            return story_of(log, event.alert) if event.alert != id else None
        elif story and isinstance(event, DeliveryEvent) and id in _alerts_of(event):
            story.hear(event)
            if story.is_settled(event.at):
                break
    if story:
        story.look_ahead(log)
    return story


def _alerts_of(event: DeliveryEvent) -> tuple[str, ...]:
    return event.alerts if isinstance(event, e.DeliveryTried) else (event.alert,)
