"""Channels that keep state: what they were told to open, they are told to close."""

from collections.abc import Iterator

from msgspec.structs import replace

from events.model.alert import Alert, Purpose
from events.model.incident import Incident
from events.model.state import Mirrored, State
from events.model.times import MINUTE
from events.model.types import NoticeRaised
from events.rules.alerts import make_alert

REFRESH_EVERY = MINUTE  # Alertmanager forgets its alerts when it restarts


def catch_up(state: State, channel: str, now: float) -> Iterator[NoticeRaised]:
    """A notice for each episode that the channel has wrong, once it has all that it was owed."""
    owed = state.pending.get(channel, {}).values()
    if not all(delivery.is_set_aside for delivery in owed):
        return
    on_its_way = {m.episode.key for d in owed if d.alert.notice for m in d.alert.mentions}
    keeps_acknowledgements = state.policy.route(channel).mirror == "pagerduty"
    for key, mirrored in list(state.mirrored.get(channel, {}).items()):
        if key in on_its_way:
            continue
        incident = _standing_for(state, channel, mirrored)
        if incident is None:
            yield _notice(state, channel, mirrored.alert, "ended", now)
        elif keeps_acknowledgements and incident.acknowledged and not mirrored.acknowledged:
            yield _notice(state, channel, mirrored.alert, "acknowledged", now)


def still_open(state: State, channel: str) -> list[Alert]:
    """One alert for each episode that the channel should show."""
    mirrored = state.mirrored.get(channel, {}).values()
    return [each.alert for each in mirrored if _standing_for(state, channel, each)]


def _standing_for(state: State, channel: str, mirrored: Mirrored) -> Incident | None:
    """An episode stands for its open incident until the channel has a later one."""
    mention = mirrored.alert.mentions[0]
    incident = state.incident(mirrored.alert.subject, mention.episode.cause)
    if incident is None or not incident.is_open:
        return None
    latest = incident.episode.key
    if latest == mention.episode.key:  # also where an earlier incident began with the same row
        return incident
    if incident.id != mention.episode.incident or latest in state.mirrored[channel]:
        return None
    return incident


def _notice(state: State, channel: str, last: Alert, purpose: Purpose, now: float) -> NoticeRaised:
    kind = "resolved" if purpose == "ended" else last.kind
    title = f"{purpose.capitalize()}: {last.mentions[0].title}"
    made = make_alert(state, now, kind, title, "", subject=last.subject)
    notice = replace(last, id=made.id, at=now, kind=kind, title=made.title, count=0, notice=purpose)
    return NoticeRaised(now, notice, channel)
