"""Rule 9 when the channels change: what has reached nobody goes to a channel that is there."""

from collections.abc import Collection

from events.model import subjects
from events.model.alert import Alert
from events.model.policy import CONSOLE, DESKTOP, Policy
from events.model.state import State
from events.model.types import Event, Rerouted, Routed
from events.rules import health
from events.rules.routing import channels_for, escalates_to


def unheard(state: State, now: float) -> list[Alert]:
    """All that has reached nobody. What no channel ever took counts for a day."""
    recent = (
        delivery.alert
        for delivery in state.unrouted.values()
        if now - delivery.alert.at <= state.terms.owed_for
    )
    return [*(delivery.alert for delivery in state.unheard.values()), *recent]


def waiting_for_a_channel(state: State, now: float) -> int:
    queues = [pending for name, pending in state.pending.items() if name != CONSOLE]
    unowed = [a for a in unheard(state, now) if not any(a.id in queue for queue in queues)]
    return sum(not escalates_to(state, alert) for alert in unowed)


def hand_over(state: State, policy: Policy, now: float) -> list[Event]:
    """What to record before `policy` takes over."""
    if policy.channels == state.policy.channels:
        return []
    staying = {CONSOLE, *(policy.channels or [DESKTOP])}
    takers = {alert.id: _takers(state, policy, alert) for alert in unheard(state, now)}
    rerouted = _from_removed_channels(state, policy, staying, takers, now)
    handed_on = {event.alert for event in rerouted}

    events: list[Event] = [*rerouted, *_already_there(state, policy, takers, now)]
    for id, to in takers.items():
        if to and id not in handed_on:
            events.append(Routed(now, id, to))
    for subject in state.health:
        failing = subjects.about(subject).channel
        if failing and failing not in staying:
            events += health.forget(state, subject, now)
    return events


def _from_removed_channels(
    state: State, policy: Policy, staying: set[str], takers: dict[str, tuple[str, ...]], now: float
) -> list[Rerouted]:
    added = policy.channels.keys() - state.policy.channels.keys()
    events = []
    for channel, pending in state.pending.items():
        if channel in staying:
            continue
        for id, delivery in pending.items():
            if id in takers:
                to = takers[id]
            elif delivery.alert.notice:  # any other channel gets its own
                to = ()
            else:  # somebody has it, so only a successor gets it
                to = tuple(
                    name for name in channels_for(state, policy, delivery.alert) if name in added
                )
            events.append(Rerouted(now, id, channel, to))
    return events


def _already_there(
    state: State, policy: Policy, unheard: Collection[str], now: float
) -> list[Rerouted]:
    """A channel that is given another's address is not owed what was delivered to that address."""
    names = {route.address: name for name, route in state.policy.channels.items() if route.address}
    events = []
    for channel, route in policy.channels.items():
        other = names.get(route.address)
        was = state.policy.channels.get(channel)
        if other is None or was is None or was.address == route.address:
            continue
        for id, delivery in state.pending.get(channel, {}).items():
            is_settled = id not in unheard and id not in state.pending.get(other, ())
            if (
                is_settled
                and not delivery.alert.notice
                and other in channels_for(state, state.policy, delivery.alert)
            ):
                events.append(Rerouted(now, id, channel, ()))
    return events


def _takers(state: State, policy: Policy, alert: Alert) -> tuple[str, ...]:
    """The channels that are to be owed an alert that nobody has, and are not yet."""
    owed = [name for name in policy.channels if alert.id in state.pending.get(name, ())]
    takers = tuple(name for name in channels_for(state, policy, alert) if name not in owed)
    if takers or owed:
        return takers
    if alert.id not in state.unheard or not policy.channels:
        return ()
    # Its channel is gone, and no filter fits. The wrong channel is better than none.
    return (min(policy.channels, key=lambda name: subjects.channel(name) in state.health),)
