"""Which of the alerts that a paced channel is owed go now, and in which messages."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from events.model.alert import RANKS, Alert
from events.model.state import Delivery, Pace, State
from events.model.times import HOUR, MINUTE
from events.model.types import Wait

GATHER = 2.0  # seconds
GATHER_SYSTEMS = MINUTE
# After so many messages with repeats alone since the system's last news.
REPEAT_WAITS = (0, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR)
ACKNOWLEDGED_WAIT = 4 * HOUR
SINGLED_OUT = 10  # alerts of a refused message that are tried one by one, to find the culprit


class Message(Delivery, kw_only=True):
    """Its `alert` stands in for the text, which is made when it is sent."""

    parts: tuple[Delivery, ...]  # oldest first
    waited: dict[Wait, tuple[str, ...]]


class Outbox(NamedTuple):
    due: dict[str, Delivery]  # by id
    next_at: float = inf  # when more is


class Hold(NamedTuple):
    until: float
    reason: Wait | None = None  # None while it merely gathers


def outbox(
    state: State, channel: str, now: float, *, hurry: bool = False, in_doubt: Collection[str] = ()
) -> Outbox:
    """With `hurry`, nothing gathers. What is `in_doubt` stays one message, under one id."""
    pending = state.pending.get(channel, {})
    if not state.policy.route(channel).pace:
        return Outbox(pending)
    set_aside: dict[object, list[Delivery]] = defaultdict(list)
    timed, fresh = [], []
    for id, delivery in pending.items():
        if id in in_doubt:
            set_aside["in doubt"].append(delivery)
        elif delivery.is_set_aside or delivery.reached:
            set_aside[delivery.reached, delivery.missing].append(delivery)
        elif delivery.alert.kind in ("reminder", "digest"):
            timed.append(delivery)
        else:
            fresh.append(delivery)
    refused = set_aside.get(((), ()), [])
    if len(refused) <= SINGLED_OUT:
        set_aside.pop(((), ()), None)
        set_aside |= {delivery.alert.id: [delivery] for delivery in refused}

    messages = [_message(parts) for parts in (*set_aside.values(), timed) if parts]
    holds = [(delivery, hold(state, channel, delivery.alert, now)) for delivery in fresh]
    going = _going(holds, now, hurry)
    if going:
        messages.append(_message([delivery for delivery, _ in going], _waited(going, now)))
    next_at = min((held.until for _, held in holds if held.until > now), default=inf)
    return Outbox({message.alert.id: message for message in messages}, next_at)


def hold(state: State, channel: str, alert: Alert, now: float) -> Hold:
    """How long an alert waits on a paced channel, unless another takes it along."""
    pace = state.paces.get(channel) or Pace()
    gathered = round(alert.at + GATHER, 3) if alert.at <= now else now  # or the clock went back
    longer = Hold(0)
    if alert.is_a_repeat:
        longer = _repeat_hold(state, pace, alert, now)
    elif _follows_another_systems_trouble(pace, alert):
        longer = Hold(round(pace.trouble_at + GATHER_SYSTEMS, 3), "other-systems")
    return longer if longer.until > gathered else Hold(gathered)


def overdue(state: State, channel: str, now: float) -> dict[str, float]:
    """Since when each alert should have been there. Repeats that wait their turn are left out."""
    since = {}
    is_paced = state.policy.route(channel).pace
    for id, delivery in state.pending.get(channel, {}).items():
        alert = delivery.alert
        if not (is_paced and alert.is_a_repeat):
            since[id] = alert.at
            continue
        held = hold(state, channel, alert, now)
        if held.reason is None or held.until <= now or delivery.attempts:
            since[id] = min(held.until, now)
    return since


def _repeat_hold(state: State, pace: Pace, alert: Alert, now: float) -> Hold:
    timer = pace.repeats.get(alert.connection or "")
    told_at, sent = (timer.told_at, timer.sent) if timer else (0, 0)
    acknowledged_at = _acknowledged_at(state, alert)
    held = Hold(round(told_at + REPEAT_WAITS[min(sent, len(REPEAT_WAITS) - 1)], 3), "repeat")
    if acknowledged_at is not None:
        held = Hold(round(max(told_at, acknowledged_at) + ACKNOWLEDGED_WAIT, 3), "acknowledged")
    silence = state.silence(alert.connection, alert.task, now)
    if silence:
        return Hold(max(silence.until, held.until), "silence")
    return held


def _acknowledged_at(state: State, alert: Alert) -> float | None:
    """None unless all of its incidents are."""
    times = []
    for mention in alert.mentions:
        incident = state.mentioned(alert, mention)
        if incident is None or incident.acknowledged is None:
            return None
        times.append(incident.acknowledged.at)
    return min(times)


def _follows_another_systems_trouble(pace: Pace, alert: Alert) -> bool:
    if alert.kind not in ("problem", "recovery") or alert.connection is None:
        return False
    return pace.troubled != (alert.connection,)


def _going(
    holds: list[tuple[Delivery, Hold]], now: float, hurry: bool
) -> list[tuple[Delivery, Hold]]:
    """Once anything is due, all news goes with it, and the repeats of the same systems."""

    def is_due(held: Hold) -> bool:
        return held.until <= now or (hurry and held.reason in (None, "other-systems"))

    if not any(is_due(held) for _, held in holds):
        return []
    systems = {d.alert.connection for d, held in holds if is_due(held) or not d.alert.is_a_repeat}
    free = [(delivery, held) for delivery, held in holds if held.reason != "silence"]
    return [(delivery, held) for delivery, held in free if delivery.alert.connection in systems]


def _waited(going: list[tuple[Delivery, Hold]], now: float) -> dict[Wait, tuple[str, ...]]:
    by_reason = defaultdict(list)
    for delivery, held in going:
        if held.reason and now - delivery.alert.at > GATHER:
            by_reason[held.reason].append(delivery.alert.id)
    return {reason: tuple(ids) for reason, ids in by_reason.items()}


def _message(parts: list[Delivery], waited: dict[Wait, tuple[str, ...]] | None = None) -> Message:
    oldest = parts[0]
    alert = oldest.alert
    if len(parts) > 1:
        ids = " ".join(part.alert.id for part in parts)
        priority = min((part.alert.priority for part in parts), key=RANKS.__getitem__)
        alert = replace(alert, id=hashlib.sha256(ids.encode()).hexdigest()[:16], priority=priority)
    return Message(
        alert,
        oldest.attempts,
        oldest.refusals,
        oldest.reached,
        oldest.missing,
        oldest.position,
        parts=tuple(parts),
        waited=waited or {},
    )
