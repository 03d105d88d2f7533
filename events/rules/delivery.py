"""Rule 9: each alert reaches each of its channels at least once."""

from events.alert import Alert, DeliveryOutcome
from events.policy import CONSOLE, DESKTOP, Policy
from events.rules import health
from events.rules.alerts import channels_for, is_about_channel
from events.state import State
from events.text import counted
from events.times import MINUTE, show_duration
from events.types import DeliveryTried, Event, Recovered, Rerouted

LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 60 * MINUTE
PATIENCE = 15 * MINUTE  # before the other channels hear that one is down
SUSPECT_AFTER = 3  # failures of one alert


def backoff(failures: int, retry_after: float) -> float:
    own: float = min(2 ** min(failures - 1, 10), LONGEST_BACKOFF)
    return max(own, min(retry_after, LONGEST_RETRY_AFTER))


def next_alert(state: State, channel: str, failed: list[str]) -> Alert | None:
    """What to try next in a round, in which the alerts in `failed` have failed.

    Oldest first, and a failure ends the round. But the receiver may choke on one message alone,
    so once that has failed a few times, the round may go past it to the least tried of the rest.
    """
    pending = state.pending.get(channel, {})
    if not failed:
        return next((delivery.alert for delivery in pending.values()), None)
    first = pending.get(failed[0])
    if len(failed) > 1 or (first and first.attempts < SUSPECT_AFTER):
        return None
    rest = [delivery for id, delivery in pending.items() if id not in failed]
    return min(rest, key=lambda delivery: delivery.attempts).alert if rest else None


def tried(
    state: State, channel: str, alert: Alert, outcome: DeliveryOutcome, detail: str, now: float
) -> list[Event]:
    pending = state.pending.get(channel, {})
    if alert.id not in pending:
        return []
    events: list[Event] = [DeliveryTried(now, alert.id, channel, outcome, detail)]
    subject = f"channel:{channel}"
    if outcome == "failed":
        down = state.health.get(subject)
        if (
            down
            and down.fault.kind == "unreachable"
            and not down.told
            and now - down.since >= PATIENCE
        ):
            body = (
                f"{detail}\nIt has failed for {show_duration(now - down.since)}, and is owed"
                f" {counted(len(pending), 'alert(s)')}. It is tried until it takes them."
            )
            events.append(health.announce(state, subject, "problem", body, now))
        return events
    mended = outcome != "refused" and subject in state.health
    if mended and not any(d.attempts for id, d in pending.items() if id != alert.id):
        events += health.recover(state, subject, now)
    # Two channels that refuse everything would else trade problems for ever.
    if outcome == "refused" and not is_about_channel(alert):
        body = f"{detail}\nIt is not sent there again. See it with: heartbeat why {alert.id}"
        title = "Channel {} refused alert " + alert.id
        events.append(health.announce(state, subject, "problem", body, now, title))
    return events


def reroute(state: State, policy: Policy, now: float) -> list[Event]:
    """Before `policy` takes over: what a removed channel is owed goes to the channels added."""
    stay = {CONSOLE, *(policy.channels or [DESKTOP])}
    added = policy.channels.keys() - state.policy.channels.keys()
    events: list[Event] = []
    for channel in [name for name in state.pending if name not in stay]:
        for id, delivery in state.pending[channel].items():
            to = tuple(name for name in channels_for(policy, delivery.alert) if name in added)
            events.append(Rerouted(now, id, channel, to))
    gone = (f"channel:{name}" for name in state.policy.channels or [DESKTOP] if name not in stay)
    return events + [Recovered(now, subject) for subject in gone if subject in state.health]
