"""Rule 12: which zone a wall-clock time is in."""

from events.model.errors import Question
from events.model.fields import ZoneNeeded
from events.model.state import State
from events.model.task import Task
from events.model.times import DAY, local

_ASK = "Name the zone with the time, or set timezone in heartbeat.toml."


def system_zone(state: State, connection: str) -> str | None:
    """None before the system was asked, and "" where that gave no answer."""
    return state.policy.connections[connection].timezone or state.zones.get(connection)


def deciding_systems(state: State, connection: str | None) -> list[str]:
    """The systems whose zones decide, for a task on `connection`."""
    if state.policy.timezone:
        return []
    if connection and tells_its_zone(state, connection):
        return [connection]
    return [id for id in state.policy.connections if tells_its_zone(state, id)]


def tells_its_zone(state: State, connection: str) -> bool:
    """sapcontrol does not."""
    system = state.policy.connections.get(connection)
    return system is not None and (system.has_abap or system.timezone is not None)


def still_to_ask(state: State, connection: str | None) -> list[str]:
    """Those of the deciding systems whose zone is not known."""
    return [id for id in deciding_systems(state, connection) if not system_zone(state, id)]


def zone_for(state: State, connection: str | None) -> str:
    """The zone, or `ZoneNeeded` while a system is still to be asked, or a `Question`."""
    zones = {id: system_zone(state, id) for id in deciding_systems(state, connection)}
    if not zones:
        return state.policy.timezone or state.policy.host_zone
    unknown = [id.upper() for id, zone in zones.items() if not zone]
    if unknown:
        error = ZoneNeeded if None in zones.values() else Question
        raise error(f"The time zone of {', '.join(unknown)} is not known. {_ASK}")
    known = sorted({zone for zone in zones.values() if zone})
    if len(known) > 1 and len({_offsets(zone, state.at) for zone in known}) > 1:
        raise Question(f"The systems are in different time zones. {_ASK}")
    return known[0]


def _offsets(zone: str, now: float) -> tuple[object, ...]:
    """Two spellings of a zone are the same zone if they agree all through the next year."""
    return tuple(local(now + week * 7 * DAY, zone).utcoffset() for week in range(53))


def display_zone(state: State, connection: str | None = None) -> str:
    """The zone to show times in, where there is nobody to ask."""
    try:
        return zone_for(state, connection)
    except Question:
        return state.policy.host_zone


def schedule_zone(state: State, task: Task, known: str = "") -> str:
    """Raises `Question`. The `known` one stays while rule 12 gives none, as after a new system."""
    if task.schedule is None or task.schedule.zone:
        return ""
    try:
        return zone_for(state, task.connection_id)
    except Question as question:
        if known:
            return known
        raise type(question)(f"schedule: {question}") from None
