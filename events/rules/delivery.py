"""Rule 9: an alert is owed until a receiver says that it has it. What follows from an attempt."""

from msgspec.structs import replace

from events.model import subjects
from events.model.alert import Alert, Attempt, Missed
from events.model.errors import Fault
from events.model.state import Delivery, State
from events.model.text import counted, one_line
from events.model.times import MINUTE, show_duration
from events.model.types import DeliveryTried, Event, Failed
from events.rules import health
from events.rules.alerts import is_about_channel

PATIENCE = 15 * MINUTE  # before anyone hears of trouble that may pass by itself


def plainer_forms(alert: Alert) -> list[Alert]:
    """For a receiver that refuses this one message: first its title alone, then not even that."""
    body = f"The full text was refused. Read it with: heartbeat why {alert.id}"
    title = one_line(alert.title, 80).encode("ascii", "replace").decode()
    short = replace(alert, title=title, body=body, findings=())
    return [short, replace(short, title=f"Heartbeat {alert.kind}")]


def tried(state: State, channel: str, id: str, attempt: Attempt, now: float) -> list[Event]:
    delivery = state.pending.get(channel, {}).get(id)
    if delivery is None:  # the channel has left the settings meanwhile
        return []
    event = DeliveryTried(
        now,
        id,
        channel,
        attempt.outcome,
        attempt.detail,
        still_owed=attempt.outcome not in ("delivered", "skipped"),
        reached=attempt.reached,
        missing=tuple(missed.recipient for missed in attempt.missed),
    )
    if attempt.outcome == "failed":
        return [event, *_outage(state, channel, attempt, now)]
    if attempt.outcome == "refused":
        return [event, *_refusal(state, channel, delivery.alert, attempt, now)]
    return [
        event,
        *_recovery(state, channel, delivery, now),
        *_recipients(state, channel, delivery, attempt, now),
    ]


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


def _recovery(state: State, channel: str, taken: Delivery, now: float) -> list[Event]:
    """A channel is well again once it has taken all that it had failed to."""
    subject = subjects.channel(channel)
    if subject not in state.health:
        return []
    for delivery in state.pending[channel].values():
        if delivery is not taken and delivery.attempts and not delivery.reached:
            return []
    return health.recover(state, subject, now)


def _recipients(
    state: State, channel: str, delivery: Delivery, attempt: Attempt, now: float
) -> list[Event]:
    """Each recipient has its own problem, which lasts until nothing is owed to it."""
    events: list[Event] = []
    for missed in attempt.missed:
        events += _missed(state, channel, delivery.alert, missed, now)
    still_missing = {missed.recipient for missed in attempt.missed}
    for recipient in delivery.missing:
        if recipient in still_missing:
            continue
        others = (other for other in state.pending[channel].values() if other is not delivery)
        if not any(recipient in other.missing for other in others):
            events += health.recover(state, subjects.recipient(channel, recipient), now)
    return events


def _missed(state: State, channel: str, alert: Alert, missed: Missed, now: float) -> list[Event]:
    subject = subjects.recipient(channel, missed.recipient)
    known = state.health.get(subject)
    if known and known.told:
        return []
    failed = Failed(now, subject, Fault("bad-reply", missed.detail))
    overdue = known is not None and now - known.since >= PATIENCE
    if is_about_channel(alert) or not (missed.lasting or overdue):
        return [failed]
    body = f"{missed.detail}\nThe others get their alerts. Correct this one, or take it out."
    return [failed, health.announce(state, subject, "problem", body, now)]
