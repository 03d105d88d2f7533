"""Noticing that a connection leads to another system than it did."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from events.model import subjects
from events.model.finding import Reading
from events.model.policy import Policy
from events.model.state import State, Watch
from events.model.types import SERVICE, Event, SystemId, SystemLearnt
from events.rules import episodes, findings, identity, incidents
from events.rules.alerts import make_alert, raised


def learn(
    state: State,
    connection: str,
    seen: SystemId,
    readings: Iterable[tuple[Watch, Reading]],
    now: float,
) -> Iterator[Event]:
    """Its tasks start afresh on another system, where a reported id would hide something else."""
    if connection not in state.policy.connections:
        return
    seen = replace(seen, address=state.policy.connections[connection].address)
    known = state.systems.get(connection)
    if known == seen:
        return
    if known and not seen.sid and known.address == seen.address:
        return  # the same place, which would not say its id this time
    changed = identity.what_changed(known, seen, readings)
    watches = identity.affected(state, connection, changed)
    for watch in watches:
        if watch.id in state.tasks:
            yield from findings.flush(state, watch, now)
        yield from incidents.unwatch(state, watch, SERVICE, now)
    yield SystemLearnt(now, connection, seen, tuple(watch.id for watch in watches))
    if known and changed:
        yield _announce(state, connection, known, seen, now)


def _announce(state: State, connection: str, old: SystemId, new: SystemId, now: float) -> Event:
    name = connection.upper()
    if old.sid and new.sid:
        title = f"{name} is now system {new}"
        body = f"Until now this connection led to system {old}."
    else:
        title = f"{name} may be another system now"
        body = "Its address changed, and there is no system id from before and after to compare."
    body += " What is found there is reported afresh. If that is not meant, check heartbeat.toml."
    alert = make_alert(
        state,
        now,
        "problem",
        title,
        body,
        subject=subjects.system(connection),
        connection=connection,
        priority="medium",
    )
    mention = episodes.of_problem(state, alert, body, is_worse=True)
    return raised(state, replace(alert, mentions=(mention,)))


def leave(state: State, policy: Policy, now: float) -> list[Event]:
    """Before `policy` takes over: keep the old address of a system whose id was never learnt."""
    events: list[Event] = []
    for id, before in state.policy.connections.items():
        after = policy.connections.get(id)
        moved = after is None or after.address != before.address
        if moved and id in state.last_success and id not in state.systems:
            events.append(SystemLearnt(now, id, SystemId(address=before.address)))
    return events
