"""How the service is doing, as `status`, `replay` and the metrics tell it."""

from collections import Counter
from collections.abc import Iterator
from typing import NotRequired, TypedDict

from events.model import lines, subjects
from events.model.exposure import Notice, Open, SubjectName, SystemName
from events.model.finding import total
from events.model.policy import DESKTOP
from events.model.state import State
from events.model.subjects import Subject
from events.model.times import iso, show_duration, show_time
from events.model.types import Silence
from events.rules import blocks, handover, maintenance, pacing
from events.rules.active_hours import own_hours
from events.rules.zones import display_zone, system_zone

# The first that applies is the system's state.
_STATES: dict[blocks.Cause, str] = {
    "logon-refused": "logon-refused",
    "not-enabled": "paused",
    "paused": "paused",
    "system-auto-paused": "auto-paused",
}
_RESTING = ("logon-refused", "auto-paused", "outside-active-hours")


class ConnectionStatus(TypedDict):
    id: SystemName[str]
    state: Open[str]
    tasks: Open[int]
    consecutiveErrors: Open[int]
    error: Notice[str | None]
    lastSuccessAt: Open[str | None]
    zone: Open[str | None]
    openIncidents: NotRequired[Open[int]]
    logonInDoubt: NotRequired[Open[bool]]
    sapcontrol: NotRequired[Open[str]]  # its own state, where it has tasks beside the others


class ChannelStatus(TypedDict):
    name: Open[str]
    pending: Open[int]
    waiting: NotRequired[Open[int]]  # repeats, for their turn


class ModelStatus(TypedDict):
    name: Open[str]
    state: Open[str]
    tokensToday: Open[int]
    tokensPerDay: Open[int]


class SilenceJson(TypedDict):
    id: Open[str]
    startAt: NotRequired[Open[str]]  # if it was planned
    until: Open[str]
    reason: Open[str]
    taskId: Open[str | None]
    connections: Open[list[str]]


class WindowJson(TypedDict):
    name: Open[str]
    words: Open[str]
    next: Open[list[str]]  # empty while the zone is not known
    length: Open[str]
    connections: Open[list[str]]


class Problem(TypedDict):
    subject: SubjectName[Subject]
    message: Notice[str]


class Status(TypedDict):
    state: Open[str]
    reason: Open[str | None]
    every: Open[str]
    activeHours: Open[str | None]
    timezone: Open[str]
    tasks: Open[int]
    enabledTasks: Open[int]
    findingsHeld: Open[int]
    connections: Open[list[ConnectionStatus]]
    channels: Open[list[ChannelStatus]]
    model: Open[ModelStatus | None]
    silences: Open[list[SilenceJson]]
    problems: Open[list[Problem]]
    logPosition: Open[int]
    openIncidents: NotRequired[Open[int]]  # absent only in a replay of format 1
    alertsWithNoChannel: NotRequired[Open[int]]
    maintenance: NotRequired[Open[list[WindowJson]]]
    pausedUntil: NotRequired[Open[str]]


def status(state: State, now: float, *, running: bool, beating: bool = False) -> Status:
    watches = state.tasks.values()
    policy = state.policy
    checked = Counter(watch.connection for watch in watches if blocks.is_checked(watch))
    main = blocks.main_lines(state)
    connections = [_connection(state, line, checked[id], now) for id, line in main.items()]
    used = {watch.line for watch in watches if blocks.is_checked(watch)}
    for system in connections:
        control = lines.line(system["id"], lines.SAPCONTROL)
        if control in used and control != main[system["id"]]:
            system["sapcontrol"] = connection_state(state, control, now)
    reason = _why_paused(state, connections, now)
    result: Status = {
        "state": _service_state(running, beating, paused=reason is not None),
        "reason": reason,
        "every": show_duration(policy.every),
        "activeHours": str(policy.active_hours) if policy.active_hours else None,
        "timezone": display_zone(state),
        "tasks": len(watches),
        "enabledTasks": sum(watch.enabled for watch in watches),
        "findingsHeld": sum(total(watch.held.values()) for watch in watches),
        "connections": connections,
        "channels": [_channel(state, name, now) for name in policy.channels or [DESKTOP]],
        "model": _model(state, now),
        "silences": [silence_json(s) for s in state.silences.values() if now < s.until],
        "problems": _problems(state, set(main.values())),
        "logPosition": state.position,
    }
    if state.terms.incidents:
        still_open = Counter(incident.connection for incident in state.open_incidents())
        result["openIncidents"] = still_open.total()
        for system in connections:
            system["openIncidents"] = still_open[system["id"]]
    unheard = handover.waiting_for_a_channel(state, now)
    if unheard:
        result["alertsWithNoChannel"] = unheard
    if policy.maintenance:
        result["maintenance"] = list(_windows(state, now))
    if state.paused_until and state.is_paused(now):
        result["pausedUntil"] = iso(state.paused_until)
    return result


def _windows(state: State, now: float) -> Iterator[WindowJson]:
    """One for each zone that its systems are in."""
    for name, window in state.policy.maintenance.items():
        zones = maintenance.by_zone(state, window)
        length = show_duration(window.length)
        for zone, systems in zones.items():
            echo = window.schedule.echo(zone, now)
            yield {"name": name, **echo, "length": length, "connections": systems}
        placed = {id for systems in zones.values() for id in systems}
        others = [id for id in maintenance.systems_of(state, window) if id not in placed]
        if others:
            words = f"{window.schedule}, once the system has told its time zone"
            yield {
                "name": name,
                "words": words,
                "next": [],
                "length": length,
                "connections": others,
            }


def _service_state(running: bool, beating: bool, *, paused: bool) -> str:
    if not running:
        return "stopped"
    if beating:
        return "beating"
    return "paused" if paused else "active"


def connection_state(state: State, line: str, now: float) -> str:
    found = blocks.of_system(state, line, now)
    for cause, word in _STATES.items():
        if blocks.find(found, cause):
            return word
    if state.silence(lines.system_of(line), None, now):
        return "silenced"
    if blocks.find(found, "outside-active-hours"):
        return "outside-active-hours"
    if _error(state, line) is not None:
        return "failing"
    return "ok" if line in state.last_success else "not-checked"


def _error(state: State, line: str) -> str | None:
    """Why the system does not answer, or why tasks cannot be checked although it does."""
    health = state.health.get(subjects.connection(line))
    if health:
        return health.fault.message
    caution = state.caution(line)
    if not caution.barred:
        return caution.refused or None
    for watch in state.tasks.values():
        if watch.line == line and watch.enabled and watch.fault and watch.fault.part:
            return watch.fault.message
    return None


def _connection(state: State, line: str, tasks: int, now: float) -> ConnectionStatus:
    id = lines.system_of(line)
    health = state.health.get(subjects.connection(line))
    succeeded_at = state.last_success.get(line)
    result: ConnectionStatus = {
        "id": id,
        "state": connection_state(state, line, now),
        "tasks": tasks,
        "consecutiveErrors": health.errors if health else 0,
        "error": _error(state, line),
        "lastSuccessAt": None if succeeded_at is None else iso(succeeded_at),
        "zone": system_zone(state, id) or None,
    }
    if state.caution(id).doubtful_logons or state.caution(lines.line(id, lines.SAPCONTROL)).refused:
        result["logonInDoubt"] = True
    return result


def _why_paused(state: State, connections: list[ConnectionStatus], now: float) -> str | None:
    """The reason, if no system that has tasks is being checked."""
    if blocks.find(blocks.of_service(state, now), "not-enabled"):
        return "enabled is false in the settings"
    if state.paused and state.is_paused(now):
        return f"paused by {state.paused.by}{pause_terms(state, display_zone(state))}"
    watched = {system["id"]: system["state"] for system in connections if system["tasks"]}
    if not watched or any(word not in _RESTING for word in watched.values()):
        return None
    has_control = any(each.get("sapcontrol", _RESTING[0]) not in _RESTING for each in connections)
    if has_control or _keeps_own_hours(state, watched):
        return None
    if set(watched.values()) == {"outside-active-hours"}:
        opens = min(block.until for id in watched for block in blocks.of_system(state, id, now))
        return f"outside active hours until {show_time(opens, display_zone(state))}"
    return ", ".join(f"{id.upper()} {word.replace('-', ' ')}" for id, word in watched.items())


def _keeps_own_hours(state: State, systems: dict[str, str]) -> bool:
    """Whether some task is still checked outside the hours of the settings."""
    return any(
        watch.task and own_hours(watch.task)
        for watch in filter(blocks.is_checked, state.tasks.values())
        if systems.get(watch.connection or "") == "outside-active-hours"
    )


def pause_terms(state: State, zone: str) -> str:
    until = f" until {show_time(state.paused_until, zone)}" if state.paused_until else ""
    return f"{until}: {state.paused_for}" if state.paused_for else until


def _channel(state: State, name: str, now: float) -> ChannelStatus:
    result: ChannelStatus = {"name": name, "pending": len(pacing.overdue(state, name, now))}
    waiting = len(state.pending.get(name, ())) - result["pending"]
    if waiting:
        result["waiting"] = waiting
    return result


def _model(state: State, now: float) -> ModelStatus | None:
    policy = state.policy
    if not policy.model:
        return None
    health = state.health.get(subjects.MODEL)
    word = "ok"
    if health:
        word = "auto-paused" if health.paused else "failing"
    return {
        "name": policy.model,
        "state": word,
        "tokensToday": state.tokens_spent(now),
        "tokensPerDay": policy.tokens_per_day,
    }


def _problems(state: State, main_lines: set[str]) -> list[Problem]:
    """All but those that a connection's own entry gives."""
    problems: list[Problem] = []
    for subject, health in state.health.items():
        kind = subjects.about(subject).kind
        follows_from_a_part = kind == "task" and health.fault.part
        has_an_entry = (
            subject in map(subjects.connection, main_lines) if kind == "connection" else False
        )
        if not (has_an_entry or kind == "invalid" or follows_from_a_part):
            problems.append({"subject": subject, "message": health.fault.message})
    # These are known before any Watcher has run.
    for watch in state.tasks.values():
        problem = watch.assignment.problem
        if problem and watch.enabled:
            problems.append({"subject": subjects.invalid(watch.id), "message": problem})
    return problems


def silence_json(silence: Silence) -> SilenceJson:
    result: SilenceJson = {
        "id": silence.id,
        "until": iso(silence.until),
        "reason": silence.reason,
        "taskId": silence.task,
        "connections": list(silence.connections),
    }
    if silence.since:
        result["startAt"] = iso(silence.since)
    return result
