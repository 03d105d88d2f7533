"""When a task is checked, when it reminds (rule 8) and when it ends."""

from contextlib import suppress
from typing import Literal

from events.model.errors import Fault, Question
from events.model.state import State, Watch
from events.model.task import TIME_FIELDS, Task, ZoneNeeded, wall_clock
from events.model.text import counted
from events.model.times import show_duration, show_time
from events.model.types import Event, Recovered
from events.rules import findings, health
from events.rules.alerts import raise_alert
from events.rules.wording import heading
from events.rules.zones import display_zone, system_zone, zone_for

Idle = Literal["disabled", "not-started", "paused", "outside-active-hours"]

LATE = 5.0  # seconds after which a reminder says that it is late
ALIVE_EVERY = 300.0  # a running service leaves no longer gap in the log


def every(state: State, task: Task) -> float:
    return task.every or state.policy.every


def next_open(state: State, connection: str | None, now: float) -> float:
    """`now` inside active hours, else when they next begin."""
    if (hours := state.policy.active_hours) is None:
        return now
    zone = hours.timezone or state.policy.timezone
    if not zone and connection in state.policy.connections:
        zone = system_zone(state, connection)
        if not zone:
            return now  # rather check at night than sit silent by day
    return hours.next_open(now, zone or display_zone(state))


def is_held(state: State) -> bool:
    """All checks are held, by `heartbeat pause` or by the setting `enabled`."""
    return bool(state.paused) or not state.policy.enabled


def connection_idle(state: State, connection: str, interval: float, now: float) -> Idle | None:
    """Why no beat is due on this connection now."""
    if is_held(state) or health.is_blocked(state, connection):
        return "paused"
    if next_open(state, connection, now) > now:
        return "outside-active-hours"
    return "paused" if health.is_resting(state, f"connection:{connection}", interval, now) else None


def task_idle(state: State, watch: Watch, task: Task, now: float) -> Idle | None:
    """Why this task takes no part in a beat now."""
    if not task.enabled:
        return "disabled"
    if task.start_at is not None and now < task.start_at:
        return "not-started"
    if watch.fault and health.is_resting(state, f"task:{watch.id}", every(state, task), now):
        return "paused"
    return None


def is_checked(watch: Watch) -> bool:
    """Whether the task belongs in beats: it is enabled, valid, and no reminder."""
    task = watch.task
    return bool(task and task.enabled and not task.is_reminder and not watch.assignment.problem)


def has_more_to_do(watch: Watch, task: Task) -> bool:
    """Whether even a quiet check can lead to an alert or an end."""
    return bool(watch.waiting or watch.held or watch.unjudged or task.max_checks or task.expires_at)


def has_wall_clock_time(watch: Watch) -> bool:
    return watch.task is None and any(wall_clock(watch.document, key) for key in TIME_FIELDS)


def awaits_zone(state: State, watch: Watch) -> bool:
    """Its time lacks a zone, and a system that will give one has not been asked yet."""
    with suppress(Question):
        try:
            if has_wall_clock_time(watch):
                zone_for(state, watch.connection)
        except ZoneNeeded:
            return True
    return False


def validity(state: State, watch: Watch, now: float) -> list[Event]:
    """Rule 5: an invalid task raises its problem at once."""
    subject, problem = f"invalid:{watch.id}", watch.assignment.problem
    if problem and (not watch.enabled or awaits_zone(state, watch)):
        return [Recovered(now, subject)] if subject in state.health else []
    return health.flag(state, subject, Fault("invalid-task", problem) if problem else None, now)


def remind(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    due = now if task.start_at is None else task.start_at
    if now < due:
        return []
    when = show_time(due, display_zone(state, watch.connection))
    late = now - due > LATE
    lines = [
        watch.name,
        *filter(None, [task.reason]),
        f"This is late by {show_duration(now - due)}: it was due at {when}." if late else when,
    ]
    title = f"{'Reminder (late)' if late else 'Reminder'}: {watch.name}"
    occasion = (watch.name, task.start_at or watch.watched_from, watch.endings)
    body = "\n".join(lines)
    alert = raise_alert(state, now, "reminder", title, body, watch=watch, occasion=occasion)
    return [alert, findings.ended(watch, "reminded", now)]


def end(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """End a task whose time or number of checks is up. What it holds goes out with it."""
    if task.expires_at is not None and now >= task.expires_at:
        when = show_time(task.expires_at, display_zone(state, watch.connection))
        why, ended = f"it expired at {when}", findings.ended(watch, "expired", now)
    elif task.max_checks is not None and watch.check_count >= task.max_checks:
        why = f"it has had its {counted(task.max_checks, 'check(s)')} (maxChecks)"
        ended = findings.ended(watch, "max-checks", now)
    elif task.remove_when_done and _has_told_all(watch):
        why = "all that it waited for has been reported"
        ended = findings.ended(watch, "done", now)
    else:
        return []
    body = f"{heading(watch)}\nThis is no longer watched: {why}."
    title, occasion = f"Task ended: {watch.name}", (why, watch.watched_from, watch.endings)
    done = raise_alert(state, now, "done", title, body, watch=watch, occasion=occasion)
    return [*findings.flush(state, watch, now), done, ended]


def _has_told_all(watch: Watch) -> bool:
    """As when the last request that a watch waited for is edited out of it."""
    if watch.awaited != 0 or watch.widened or watch.capped or watch.assignment.judged:
        return False
    return not (watch.waiting or watch.held)


def next_alarm(state: State, watch: Watch, now: float) -> float | None:
    """The next moment, beats aside, at which the task has something to do."""
    if (task := watch.task) is None or not task.enabled:
        return None
    holding = findings.hold(state, watch, task, now) if watch.held else None
    moments = (task.start_at, task.expires_at, holding[1] if holding else None)
    return min((at for at in moments if at is not None and at > now), default=None)
