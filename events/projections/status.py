"""How the service is doing, as `status`, `replay` and the metrics tell it."""

from collections import Counter
from typing import Any

from events.model.policy import DESKTOP
from events.model.state import MODEL, State
from events.model.times import iso, show_duration, show_time
from events.model.types import Silence
from events.rules import handover, schedule
from events.rules.zones import display_zone, system_zone

Json = dict[str, Any]


def connection_state(state: State, id: str, now: float) -> str:
    health = state.health.get(f"connection:{id}")
    if health and health.blocked:
        return "logon-refused"
    if schedule.is_held(state):
        return "paused"
    if health and health.paused:
        return "auto-paused"
    if state.silence(id, None, now):
        return "silenced"
    if schedule.next_open(state, id, now) > now:
        return "outside-active-hours"
    if health or _failing_part(state, id):
        return "failing"
    return "ok" if id in state.last_success else "not-checked"


def _failing_part(state: State, id: str) -> str | None:
    """Why tasks cannot be checked on a system that answers."""
    if state.caution(id).barred:
        for watch in state.tasks.values():
            if watch.connection == id and watch.enabled and watch.fault and watch.fault.part:
                return watch.fault.message
    return None


def _connection(state: State, id: str, tasks: int, now: float) -> Json:
    health = state.health.get(f"connection:{id}")
    in_doubt = {"logonInDoubt": True} if state.caution(id).doubtful_logons else {}
    return {
        "id": id,
        "state": connection_state(state, id, now),
        "tasks": tasks,
        "consecutiveErrors": health.errors if health else 0,
        "error": health.fault.message if health else _failing_part(state, id),
        "lastSuccessAt": iso(state.last_success[id]) if id in state.last_success else None,
        "zone": system_zone(state, id) or None,
    } | in_doubt


def _why_paused(state: State, connections: list[Json], now: float) -> str | None:
    """The reason, if no system that has tasks is being checked."""
    if not state.policy.enabled:
        return "enabled is false in the settings"
    if state.paused:
        return f"paused by {state.paused.by}"
    watched = [system for system in connections if system["tasks"]]
    resting = ("logon-refused", "auto-paused", "outside-active-hours")
    if not watched or any(system["state"] not in resting for system in watched):
        return None
    if all(system["state"] == "outside-active-hours" for system in watched):
        opens = min(schedule.next_open(state, system["id"], now) for system in watched)
        return f"outside active hours until {show_time(opens, display_zone(state))}"
    return ", ".join(f"{s['id'].upper()} {s['state'].replace('-', ' ')}" for s in watched)


def silence_json(silence: Silence) -> Json:
    return {
        "id": silence.id,
        "until": iso(silence.until),
        "reason": silence.reason,
        "taskId": silence.task,
        "connections": list(silence.connections),
    }


def status(state: State, now: float, *, running: bool, beating: bool = False) -> Json:
    watches, policy = state.tasks.values(), state.policy
    checked = Counter(watch.connection for watch in watches if schedule.is_checked(watch))
    connections = [_connection(state, id, checked[id], now) for id in policy.connections]
    reason = _why_paused(state, connections, now)
    word = "stopped" if not running else "beating" if beating else "paused" if reason else "active"
    problems = {
        subject: health.fault.message
        for subject, health in state.health.items()
        if not subject.startswith(("connection:", "invalid:"))
        and not (health.fault.part and subject.startswith("task:"))
    } | {
        f"invalid:{w.id}": w.assignment.problem
        for w in watches
        if w.assignment.problem and w.enabled
    }
    model = state.health.get(MODEL)
    unheard = handover.waiting_for_a_channel(state, now)
    return {
        "state": word,
        "reason": reason,
        "every": show_duration(policy.every),
        "activeHours": str(policy.active_hours) if policy.active_hours else None,
        "timezone": display_zone(state),
        "tasks": len(watches),
        "enabledTasks": sum(watch.enabled for watch in watches),
        "findingsHeld": sum(len(watch.held) for watch in watches),
        "connections": connections,
        "channels": [
            {"name": name, "pending": len(state.pending.get(name, ()))}
            for name in policy.channels or [DESKTOP]
        ],
        "model": policy.model
        and {
            "name": policy.model,
            "state": "ok" if not model else "auto-paused" if model.paused else "failing",
            "tokensToday": state.tokens_spent(now),
            "tokensPerDay": policy.tokens_per_day,
        },
        "silences": [silence_json(s) for s in state.silences.values() if now < s.until],
        "problems": [{"subject": key, "message": message} for key, message in problems.items()],
        "logPosition": state.position,
    } | ({"alertsWithNoChannel": unheard} if unheard else {})
