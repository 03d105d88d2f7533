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
from events.rules.terms import OWED_FOR

_TYPES = history.tagged("alert-raised", "delivery-tried", "rerouted", "routed")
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


class StoryJson(AlertJson):
    deliveries: list[DeliveryJson]


@dataclass
class DeliveryRecord:
    channel: str
    attempts: list[e.DeliveryTried] = field(default_factory=list)
    rerouted: e.Rerouted | None = None
    routed_at: float = 0  # if the channel came after the alert

    @property
    def outcome(self) -> str:
        """delivered, skipped, rerouted, pending while it is owed, or in format 1 refused."""
        if self.attempts and self.attempts[-1].settles:
            return self.attempts[-1].outcome
        return "rerouted" if self.rerouted else "pending"

    def json(self) -> DeliveryJson:
        result: DeliveryJson = {
            "channel": self.channel,
            "outcome": self.outcome,
            "attempts": [_attempt_json(tried) for tried in self.attempts],
        }
        if self.rerouted:
            result["reroutedTo"] = list(self.rerouted.to)
        return result


def _attempt_json(tried: e.DeliveryTried) -> AttemptJson:
    attempt: AttemptJson = {"at": iso(tried.at), "outcome": tried.outcome, "detail": tried.detail}
    if tried.outcome == "partial":
        attempt["reached"] = list(tried.reached)
        attempt["missing"] = list(tried.missing)
    return attempt


class Story:
    """An alert and its deliveries."""

    def __init__(self, position: int, raised: e.AlertRaised) -> None:
        self.position = position
        self.alert = raised.alert
        self.deliveries = {channel: DeliveryRecord(channel) for channel in raised.channels}

    def is_settled(self, at: float) -> bool:
        """Whether no later event can change it. What nobody has may yet go to a new channel."""
        outcomes = {name: delivery.outcome for name, delivery in self.deliveries.items()}
        if "pending" in outcomes.values():
            return False
        outcomes.pop(CONSOLE, None)
        if "delivered" in outcomes.values():
            return True
        return outcomes.keys() <= {DESKTOP} and at > self.alert.at + OWED_FOR

    def hear(self, event: DeliveryEvent) -> None:
        if isinstance(event, e.DeliveryTried):
            self._delivery(event.channel).attempts.append(event)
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

    def takes(self, alert: Alert) -> bool:
        if not (
            self.task in (None, alert.task)
            and self.connection in (None, alert.connection)
            and self.kind in (None, alert.kind)
        ):
            return False
        texts = (alert.id, alert.title, alert.body, *(f.summary for f in alert.findings))
        return not self.text or self.text.casefold() in "\n".join(texts).casefold()


def find_alerts(log: History, period: Period, wanted: Filter) -> list[Story]:
    """Oldest first."""
    after, until = log.span(period)
    found: deque[Story] = deque(maxlen=wanted.limit)
    owed: dict[str, Story] = {}
    for position, event in log.events(after, news=True, having=_TYPES):
        if position > until and all(s.is_settled(event.at) for s in reversed(owed.values())):
            break
        if isinstance(event, e.AlertRaised):
            if period.holds(event.at) and wanted.takes(event.alert):
                if found and len(found) == wanted.limit:
                    owed.pop(found[0].alert.id, None)
                found.append(owed.setdefault(event.alert.id, Story(position, event)))
        elif isinstance(event, DeliveryEvent) and event.alert in owed:
            owed[event.alert].hear(event)
            if owed[event.alert].is_settled(event.at):
                del owed[event.alert]
    return list(found)


def story_of(log: History, id: str, after: int = 0) -> Story | None:
    story, having = None, [history.field("id", id), history.field("alert", id)]
    for position, event in log.events(after, news=True, having=having):
        if isinstance(event, e.AlertRaised) and event.alert.id == id:
            story = Story(position, event)
        elif story and isinstance(event, DeliveryEvent):
            story.hear(event)
            if story.is_settled(event.at):
                break
    return story
