"""The history of alerts, each with what became of it on every channel."""

from collections import deque
from dataclasses import dataclass, field

from events import types as e
from events.alert import Alert, alert_json
from events.audit import history
from events.audit.history import History, Json, Period
from events.times import iso

_TYPES = history.tagged("alert-raised", "delivery-tried", "rerouted")


@dataclass
class Delivery:
    channel: str
    attempts: list[e.DeliveryTried] = field(default_factory=list)
    rerouted: e.Rerouted | None = None

    @property
    def outcome(self) -> str:
        """delivered, refused, skipped, rerouted, or pending while it is still owed."""
        last = self.attempts[-1].outcome if self.attempts else "failed"
        return last if last != "failed" else "rerouted" if self.rerouted else "pending"

    def json(self) -> Json:
        attempts = [
            {"at": iso(tried.at), "outcome": tried.outcome, "detail": tried.detail}
            for tried in self.attempts
        ]
        result = {"channel": self.channel, "outcome": self.outcome, "attempts": attempts}
        return result | ({"reroutedTo": list(self.rerouted.to)} if self.rerouted else {})


class Story:
    """An alert and its deliveries."""

    def __init__(self, position: int, raised: e.AlertRaised) -> None:
        self.position = position
        self.alert = raised.alert
        self.deliveries = {channel: Delivery(channel) for channel in raised.channels}

    @property
    def is_settled(self) -> bool:
        return all(delivery.outcome != "pending" for delivery in self.deliveries.values())

    def hear(self, event: e.DeliveryTried | e.Rerouted) -> None:
        delivery = self.deliveries.setdefault(event.channel, Delivery(event.channel))
        if isinstance(event, e.DeliveryTried):
            delivery.attempts.append(event)
            return
        delivery.rerouted = event
        for channel in event.to:
            self.deliveries.setdefault(channel, Delivery(channel)).rerouted = None

    def json(self) -> Json:
        deliveries = [delivery.json() for delivery in self.deliveries.values()]
        return audited_json(self.alert) | {"deliveries": deliveries}


def audited_json(alert: Alert) -> Json:
    return alert_json(alert) | ({"private": True} if alert.private else {})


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
        if position > until and not owed:
            break
        if isinstance(event, e.AlertRaised):
            if period.holds(event.at) and wanted.takes(event.alert):
                found.append(owed.setdefault(event.alert.id, Story(position, event)))
        elif isinstance(event, e.DeliveryTried | e.Rerouted) and event.alert in owed:
            owed[event.alert].hear(event)
            if owed[event.alert].is_settled:
                del owed[event.alert]
    return list(found)


def story_of(log: History, id: str, after: int = 0) -> Story | None:
    story, having = None, [history.field("id", id), history.field("alert", id)]
    for position, event in log.events(after, news=True, having=having):
        if isinstance(event, e.AlertRaised) and event.alert.id == id:
            story = Story(position, event)
        elif story and isinstance(event, e.DeliveryTried | e.Rerouted):
            story.hear(event)
            if story.is_settled:
                break
    return story
