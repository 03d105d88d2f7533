"""How events change what is owed to whom."""

from msgspec.structs import replace

from events.model import types as e
from events.model.alert import Alert
from events.model.incident import Told
from events.model.policy import CONSOLE, DESKTOP, Policy
from events.model.state import Delivery, Mirrored, Pace, Repeats, State


def raised(state: State, event: e.AlertRaised) -> None:
    alert = event.alert
    for channel in event.channels:
        state.pending.setdefault(channel, {})[alert.id] = Delivery(alert)
        _note_owed(state, channel, alert)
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
    deliveries = [state.pending[event.channel][id] for id in event.alerts]
    if event.outcome in ("delivered", "partial") and event.channel != CONSOLE:
        _arrived(state, event, [delivery.alert for delivery in deliveries if not delivery.reached])
        for id in event.alerts:
            state.unheard.pop(id, None)
            state.unrouted.pop(id, None)
    for delivery in deliveries:
        if event.settles:
            _settle(state, event.channel, delivery.alert.id)
        else:
            _count_attempt(delivery, event)


def _count_attempt(delivery: Delivery, event: e.DeliveryTried) -> None:
    delivery.attempts += 1
    if event.outcome == "refused":
        delivery.refusals += 1
    if event.outcome == "partial":
        delivery.reached = event.reached
        delivery.missing = event.missing


def _note_owed(state: State, channel: str, alert: Alert) -> None:
    if channel == CONSOLE:
        return
    is_a_repeat = alert.is_a_repeat  # which goes through all mentions
    for mention in alert.mentions:
        incident = state.mentioned(alert, mention)
        if incident is None:
            continue
        is_news = mention.episode.key == incident.episode.key and not is_a_repeat
        if is_news or channel not in incident.told:
            incident.told[channel] = Told(mention.episode.key)


def _arrived(state: State, event: e.DeliveryTried, alerts: list[Alert]) -> None:
    for alert in alerts:
        _note_told(state, event.channel, alert)
        if state.policy.route(event.channel).mirror:
            _mirror(state.mirrored.setdefault(event.channel, {}), alert)
    if event.message:
        _keep_pace(state.paces.setdefault(event.channel, Pace()), alerts, event.at)


def _note_told(state: State, channel: str, alert: Alert) -> None:
    for mention in alert.mentions:
        incident = state.mentioned(alert, mention)
        if incident and channel in incident.told:
            incident.told[channel].at = state.at


def _mirror(mirrored: dict[str, Mirrored], alert: Alert) -> None:
    for mention in alert.mentions:
        key = mention.episode.key
        if alert.is_an_ending:
            mirrored.pop(key, None)
        elif alert.notice != "acknowledged":
            alone = replace(alert, body="", findings=(), mentions=(mention,))
            mirrored.setdefault(key, Mirrored(alone)).alert = alone
        elif key in mirrored:
            mirrored[key].acknowledged = True


def _keep_pace(pace: Pace, alerts: list[Alert], at: float) -> None:
    of_incidents = [alert for alert in alerts if alert.mentions]
    news = {alert.connection for alert in of_incidents if alert.is_news}
    for system in filter(None, {alert.connection for alert in of_incidents}):
        sent = 0
        if system not in news:
            sent = pace.repeats.get(system, Repeats(at)).sent + 1
        pace.repeats[system] = Repeats(at, sent)
    troubled = {alert.connection for alert in alerts if alert.kind in ("problem", "recovery")}
    if any(troubled):
        pace.trouble_at = at
        pace.troubled = tuple(sorted(filter(None, troubled)))


def channels_changed(state: State, before: Policy) -> None:
    """A mirror that comes as another goes may be the same one, renamed, and closes its alerts."""
    added = [name for name in state.policy.channels if name not in before.channels]
    for channel in list(state.mirrored):
        if state.policy.route(channel).mirror:
            continue
        left_open = state.mirrored.pop(channel)
        kind = before.route(channel).mirror
        heirs = [name for name in added if state.policy.route(name).mirror == kind]
        if len(heirs) == 1:
            state.mirrored.setdefault(heirs[0], {}).update(left_open)


def clock_went_back(state: State, now: float) -> None:
    for pace in state.paces.values():
        pace.trouble_at = min(pace.trouble_at, now)
        for repeats in pace.repeats.values():
            repeats.told_at = min(repeats.told_at, now)


def rerouted(state: State, event: e.Rerouted) -> None:
    old = _settle(state, event.channel, event.alert)
    _note_told(state, event.channel, old.alert)  # nothing more is on its way there
    owe(state, old, event.to)


def routed(state: State, event: e.Routed) -> None:
    kept = state.unheard.get(event.alert) or state.unrouted[event.alert]
    owe(state, kept, event.to)


def owe(state: State, old: Delivery, channels: tuple[str, ...]) -> None:
    id = old.alert.id
    for channel in channels:
        fresh = Delivery(old.alert, reached=old.reached, position=old.position)
        state.pending.setdefault(channel, {}).setdefault(id, fresh)
        _note_owed(state, channel, old.alert)
    if id in state.unrouted and _names_a_channel(channels):
        state.unheard[id] = state.unrouted.pop(id)


def _settle(state: State, channel: str, alert: str) -> Delivery:
    delivery = state.pending[channel].pop(alert)
    if not state.pending[channel]:
        del state.pending[channel]
    return delivery


def _names_a_channel(channels: tuple[str, ...]) -> bool:
    return any(name not in (CONSOLE, DESKTOP) for name in channels)
