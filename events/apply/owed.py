"""How events change what is owed to whom."""

from msgspec.structs import replace

from events.model import types as e
from events.model.policy import CONSOLE, DESKTOP
from events.model.state import Delivery, State


def raised(state: State, event: e.AlertRaised) -> None:
    alert = event.alert
    for channel in event.channels:
        state.pending.setdefault(channel, {})[alert.id] = Delivery(alert)
    if not state.terms.owed_for:
        return
    kept = Delivery(replace(alert, findings=()), position=state.position)
    if _names_a_channel(event.channels):
        state.unheard[alert.id] = kept
    else:
        state.unrouted[alert.id] = kept
    while state.unrouted:
        oldest = next(iter(state.unrouted.values())).alert
        if event.at - oldest.at <= state.terms.owed_for:
            break
        del state.unrouted[oldest.id]


def begin_to_keep_track(state: State) -> None:
    """Format 1 does not say whether somebody has what is still owed, so take it that nobody has."""
    for channel, pending in state.pending.items():
        if _names_a_channel((channel,)):
            for id, delivery in pending.items():
                state.unheard[id] = Delivery(delivery.alert)


def tried(state: State, event: e.DeliveryTried) -> None:
    if event.outcome in ("delivered", "partial") and event.channel != CONSOLE:
        state.unheard.pop(event.alert, None)
        state.unrouted.pop(event.alert, None)
    if event.settles:
        _settle(state, event.channel, event.alert)
        return
    delivery = state.pending[event.channel][event.alert]
    delivery.attempts += 1
    if event.outcome == "refused":
        delivery.refusals += 1
    if event.outcome == "partial":
        delivery.reached = event.reached
        delivery.missing = event.missing


def rerouted(state: State, event: e.Rerouted) -> None:
    old = _settle(state, event.channel, event.alert)
    _owe(state, old, event.to)


def routed(state: State, event: e.Routed) -> None:
    kept = state.unheard.get(event.alert) or state.unrouted[event.alert]
    _owe(state, kept, event.to)


def _owe(state: State, old: Delivery, channels: tuple[str, ...]) -> None:
    id = old.alert.id
    for channel in channels:
        fresh = Delivery(old.alert, reached=old.reached, position=old.position)
        state.pending.setdefault(channel, {}).setdefault(id, fresh)
    if id in state.unrouted and _names_a_channel(channels):
        state.unheard[id] = state.unrouted.pop(id)


def _settle(state: State, channel: str, alert: str) -> Delivery:
    delivery = state.pending[channel].pop(alert)
    if not state.pending[channel]:
        del state.pending[channel]
    return delivery


def _names_a_channel(channels: tuple[str, ...]) -> bool:
    return any(name not in (CONSOLE, DESKTOP) for name in channels)
