"""Rule 9: an alert is owed until a receiver says that it has it. What follows from an attempt."""

from collections.abc import Callable, Container, Iterable

from msgspec.structs import replace

from events.model import subjects
from events.model.alert import Alert, Attempt, Missed
from events.model.errors import Fault
from events.model.incident import Mention
from events.model.state import Delivery, State
from events.model.text import counted, one_line
from events.model.times import MINUTE, show_duration
from events.model.types import DeliveryTried, Event, Failed
from events.rules import health
from events.rules.pacing import Message
from events.rules.routing import is_about_channel

PATIENCE = 15 * MINUTE  # before anyone hears of trouble that may pass by itself


def plainer_forms(alert: Alert) -> list[Alert]:
    """For a receiver that refuses this one message: first its title alone, then not even that."""
    command = "heartbeat alerts" if alert.parts else f"heartbeat why {alert.id}"
    body = f"The full text was refused. Read it with: {command}"
    title = _plainer(alert.title)
    short = replace(alert, title=title, body=body, findings=(), task_name="", runbook="")
    bare = f"Heartbeat {alert.kind}"
    return [
        replace(short, mentions=_plainer_mentions(alert, _plainer)),
        replace(short, title=bare, mentions=_plainer_mentions(alert, lambda title: bare)),
    ]


def _plainer(title: str) -> str:
    return one_line(title, 80).encode("ascii", "replace").decode()


def _plainer_mentions(alert: Alert, retitled: Callable[[str], str]) -> tuple[Mention, ...]:
    mentions = []
    for mention in alert.mentions:
        episode = replace(mention.episode, title=retitled(mention.episode.title))
        mentions.append(replace(mention, episode=episode, detail=""))
    return tuple(mentions)


def tried(state: State, channel: str, sent: Delivery, attempt: Attempt, now: float) -> list[Event]:
    pending = state.pending.get(channel, {})
    parts = sent.parts if isinstance(sent, Message) else (sent,)
    owed = {part.alert.id: pending[part.alert.id] for part in parts if part.alert.id in pending}
    if not owed:  # the channel has left the settings meanwhile
        return []
    event = _record_of(channel, sent, list(owed), attempt, now)
    # Trouble is blamed on an alert that is not itself about a channel, if there is one.
    alert = min((delivery.alert for delivery in owed.values()), key=is_about_channel)
    if attempt.outcome == "failed":
        return [event, *_outage(state, channel, attempt, now)]
    if attempt.outcome == "refused":
        return [event, *_refusal(state, channel, alert, attempt, now)]
    others = (delivery for id, delivery in pending.items() if id not in owed)
    events: list[Event] = [event, *_recovery(state, channel, others, now)]
    for missed in attempt.missed:
        events += _missed(state, channel, alert, missed, now)
    for recipient in sent.missing:
        if recipient not in event.missing and _is_owed_nothing(pending, owed, recipient):
            events += health.recover(state, subjects.recipient(channel, recipient), now)
    return events


def _record_of(
    channel: str, sent: Delivery, ids: list[str], attempt: Attempt, now: float
) -> DeliveryTried:
    event = DeliveryTried(
        now,
        ids[0],
        channel,
        attempt.outcome,
        attempt.detail,
        still_owed=attempt.outcome not in ("delivered", "skipped"),
        reached=attempt.reached,
        missing=tuple(missed.recipient for missed in attempt.missed),
    )
    if not isinstance(sent, Message):
        return event
    if _changes_nothing(sent, event):  # thousands of ids would else fill the log, minute by minute
        return replace(event, message=sent.alert.id)
    return replace(event, message=sent.alert.id, along=tuple(ids[1:]), waited=sent.waited)


def _changes_nothing(sent: Delivery, event: DeliveryTried) -> bool:
    if event.outcome == "refused":
        return sent.is_set_aside
    if event.outcome == "partial":
        return (event.reached, event.missing) == (sent.reached, sent.missing)
    return event.outcome == "failed"


def _outage(state: State, channel: str, attempt: Attempt, now: float) -> list[Event]:
    subject = subjects.channel(channel)
    down = state.health.get(subject)
    if down is None or down.told or now - down.since < PATIENCE:
        return []
    owed = counted(len(state.pending[channel]), "alert(s)")
    body = (
        f"{attempt.detail}\nIt has failed for {show_duration(now - down.since)}, and is owed"
        f" {owed}. It is tried until it takes them."
    )
    return [health.announce(state, subject, "problem", body, now)]


def _refusal(state: State, channel: str, alert: Alert, attempt: Attempt, now: float) -> list[Event]:
    subject = subjects.channel(channel)
    down = state.health.get(subject)
    if down and down.told:
        return []
    if is_about_channel(alert):  # else each recovery that it refused would be a new problem
        return []
    body = f"{attempt.detail}\nIt is tried again. See it with: heartbeat why {alert.id}"
    title = "Channel {} refused alert " + alert.id
    return [health.announce(state, subject, "problem", body, now, title)]


def _recovery(state: State, channel: str, others: Iterable[Delivery], now: float) -> list[Event]:
    """A channel is well again once it has taken all that it had failed to."""
    subject = subjects.channel(channel)
    if subject not in state.health:
        return []
    if any(delivery.attempts and not delivery.reached for delivery in others):
        return []
    return health.recover(state, subject, now)


def _is_owed_nothing(pending: dict[str, Delivery], taken: Container[str], recipient: str) -> bool:
    """Each recipient has its own problem, which lasts until then."""
    return not any(recipient in other.missing for id, other in pending.items() if id not in taken)


def _missed(state: State, channel: str, alert: Alert, missed: Missed, now: float) -> list[Event]:
    subject = subjects.recipient(channel, missed.recipient)
    known = state.health.get(subject)
    if known and known.told:
        return []
    failed = Failed(now, subject, Fault("bad-reply", missed.detail))
    overdue = known is not None and now - known.since >= PATIENCE
    if is_about_channel(alert) or not (missed.lasting or overdue):
        return [failed]
    body = f"{missed.detail}\nThe others get their alerts."
    return [failed, health.announce(state, subject, "problem", body, now)]
