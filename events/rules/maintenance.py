"""What the calendar does to silences and pauses: planned windows begin, and all of them end."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from events.model import types as e
from events.model.errors import Question
from events.model.policy import Maintenance, Policy
from events.model.state import State
from events.rules.zones import zone_for


def systems_of(state: State, window: Maintenance) -> list[str]:
    ids = state.policy.connections
    return [id for id in ids if any(fnmatchcase(id, pattern) for pattern in window.connections)]


def by_zone(state: State, window: Maintenance) -> dict[str, list[str]]:
    """Each system has it in its own zone. One whose zone is unknown goes on alerting."""
    systems = defaultdict(list)
    for id in systems_of(state, window):
        with suppress(Question):
            systems[window.schedule.zone or zone_for(state, id)].append(id)
    return systems


def begin(state: State, now: float) -> Iterator[e.Silenced]:
    """One that is begun late keeps its planned end. Apply each before taking the next."""
    for name, window in state.policy.maintenance.items():
        for zone, systems in by_zone(state, window).items():
            since = window.schedule.latest(now, zone)
            if since is None or now >= since + window.length:
                continue
            begun = state.maintained.get(name, {})
            waiting = tuple(id for id in systems if begun.get(id) != since)
            if waiting:
                reason = window.reason or f"Maintenance: {name}"
                id, until = silence_id(state), since + window.length
                silence = e.Silence(id, until, reason, None, waiting, since, window=name)
                yield e.Silenced(now, silence, e.SERVICE)


def next_start(state: State, now: float) -> float | None:
    starts = (
        next(window.schedule.after(now, zone), None)
        for window in state.policy.maintenance.values()
        for zone in by_zone(state, window)
    )
    return min(filter(None, starts), default=None)


def end(state: State, now: float) -> list[e.Event]:
    events: list[e.Event] = [
        e.SilenceEnded(now, silence.id, e.SERVICE)
        for silence in state.silences.values()
        if silence.until <= now
    ]
    if state.paused and not state.is_paused(now):
        events.append(e.Resumed(now, None, e.SERVICE))
    return events


def withdraw(state: State, policy: Policy, origin: e.Origin, now: float) -> list[e.Event]:
    """Before `policy` takes over: the silences of windows that it changes or lacks."""
    before, after = state.policy.maintenance, policy.maintenance
    return [
        e.SilenceEnded(now, silence.id, origin)
        for silence in state.silences.values()
        if silence.window and before.get(silence.window) != after.get(silence.window)
    ]


def silence_id(state: State) -> str:
    return f"s{state.position + 1}"
