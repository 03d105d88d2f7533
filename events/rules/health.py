"""Rules 5 to 7: counting failures, saying so, pausing and recovering.

A subject is "connection:ID", "task:ID", "channel:NAME", "recipient:CHANNEL/NAME" or "model",
whose failures are counted; or "invalid:TASK", "cut:TASK", "dumps:CONNECTION",
"part:CONNECTION/NAME", "file:NAME" or "budget", which are flagged at once.
"""

from events.model.alert import AlertKind
from events.model.errors import BadInput, Fault, suggest
from events.model.state import BUDGET, MODEL, Health, State
from events.model.text import counted
from events.model.times import DAY, MINUTE, show_duration, show_time
from events.model.types import (
    AlertRaised,
    AutoPaused,
    Event,
    Failed,
    LogonBlocked,
    Origin,
    Planned,
    Recovered,
    Resumed,
)
from events.rules.alerts import raise_alert
from events.rules.wording import heading
from events.rules.zones import display_zone

STRIKES = 3
SLOWEST_PROBE = 15 * MINUTE

# By kind of subject: the title of its problem, and of its recovery where it has one.
_TITLES = {
    "connection": ("{} could not be checked", "{} can be checked again"),
    "task": ("Could not check: {}", "Checked again: {}"),
    "channel": ("Channel {} is not taking alerts", "Channel {} is taking alerts again"),
    "recipient": ("Alerts do not reach {}", "Nothing more is owed to {}"),
    BUDGET: ("The model's tokens for today are spent", "The model has tokens again"),
    MODEL: ("The model is failing", "The model is answering again"),
    "invalid": ("Invalid task, not checked: {}", "Valid again: {}"),
    "cut": ("Too many results to read them all: {}", ""),
    "dumps": ("{} is hiding its dumps", "{} is showing its dumps again"),
    "part": ("{} is failing", "{} works again"),
    "file": ("{} cannot be used", "{} is in use again"),
}
_PAUSED = {"connection": "{} is auto-paused", "task": "Auto-paused: {}"}


def connection_of(subject: str) -> str | None:
    """The system, if the subject is one or a part of one."""
    what, _, name = subject.partition(":")
    return name.partition("/")[0] if what in ("connection", "dumps", "part") else None


def announce(
    state: State, subject: str, kind: AlertKind, body: str, now: float, title: str = ""
) -> AlertRaised:
    """A problem or a recovery. `title` may hold {} for the subject's name."""
    what, _, name = subject.partition(":")
    watch = state.tasks.get(name) if what in ("task", "invalid", "cut") else None
    connection = connection_of(subject)
    if watch:
        name = watch.name
    elif connection:
        name = connection.upper() + name.removeprefix(connection).replace("/", ": ", 1)
    elif what == "recipient":
        channel, _, recipient = name.partition("/")
        name = f"{recipient} on channel {channel}"
    title = (title or _TITLES[what][kind == "recovery"]).format(name)
    return raise_alert(
        state,
        now,
        kind,
        title,
        f"{heading(watch)} (task {watch.id})\n{body}" if watch else body,
        subject=subject,
        watch=watch,
        connection=connection,
        priority="medium" if subject in (MODEL, BUDGET) else "high",
    )


def _since(state: State, subject: str, health: Health) -> str:
    return show_time(health.since, display_zone(state, connection_of(subject)))


def after_failure(state: State, subject: str, now: float) -> list[Event]:
    """What follows from a failure of a connection, task or the model that was just recorded."""
    health, (what, _, name) = state.health[subject], subject.partition(":")
    if health.blocked or health.fault.part:
        return []
    if what == "connection" and health.fault.kind == "logon-refused":
        body = f"Nothing on {name.upper()} is being checked.\n{health.fault.message}"
        alert = announce(state, subject, "problem", body, now, "{} refused the logon")
        return [LogonBlocked(now, name), alert]
    watch = state.tasks[name] if what == "task" else None
    if state.silence(watch.connection, watch.id, now) if watch else state.silence(name, None, now):
        return []
    events: list[Event] = []
    if watch and watch.plan and health.errors == STRIKES:
        events.append(Planned(now, name, ()))  # the plan may be what is wrong
    body = (
        f"{health.fault.message}\n{counted(health.errors, 'failure(s)')} in a row,"
        f" since {_since(state, subject, health)}."
    )
    if subject == MODEL:
        body += ' Findings still go out, marked "instructions not applied".'
    if not health.paused and health.errors >= state.policy.max_consecutive_errors:
        body += "\nIt is now tried at a slow pace, and resumes by itself."
        title = _PAUSED.get(what, "The model is auto-paused")
        alert = announce(state, subject, "problem", body, now, title)
        return [*events, AutoPaused(now, subject), alert]
    # After a resume the count starts again, and the user who resumed is told again.
    if health.errors == STRIKES and not health.paused:
        events.append(announce(state, subject, "problem", body, now))
    return events


def recover(state: State, subject: str, now: float) -> list[Event]:
    """What follows from a success."""
    if not (health := state.health.get(subject)):
        return []
    if not (health.told and _TITLES[subject.partition(":")[0]][1]):
        return [Recovered(now, subject)]
    body = (
        f"The trouble began at {_since(state, subject, health)} and lasted"
        f" {show_duration(max(now - health.since, 0))}. The last error: {health.fault.message}"
    )
    return [announce(state, subject, "recovery", body, now), Recovered(now, subject)]


def flag(state: State, subject: str, fault: Fault | None, now: float) -> list[Event]:
    """One problem for as long as `fault` lasts, however its wording changes."""
    if fault is None:
        return recover(state, subject, now)
    if health := state.health.get(subject):
        return [] if health.fault == fault else [Failed(now, subject, fault)]
    return [Failed(now, subject, fault), announce(state, subject, "problem", fault.message, now)]


def budget_renewed(state: State, now: float) -> list[Event]:
    """After a success. A small request may still fit on the day on which a larger one did not."""
    spent = state.health.get(BUDGET)
    if spent is None or spent.since // DAY == now // DAY:
        return []
    return recover(state, BUDGET, now)


def is_resting(state: State, subject: str, every: float, now: float) -> bool:
    """Rule 6: what is auto-paused is probed at every third interval, or each 15 minutes."""
    health = state.health.get(subject)
    if not (health and health.paused):
        return False
    # Less half an interval, as `tried_at` is the end of a beat and `now` the start of one.
    return now - health.tried_at < max(every, min(3 * every, SLOWEST_PROBE)) - every / 2


def is_blocked(state: State, connection: str) -> bool:
    health = state.health.get(f"connection:{connection}")
    return bool(health and health.blocked)


def resume(state: State, id: str | None, origin: Origin, now: float) -> list[Resumed]:
    """Lift pauses. A refused logon is lifted only by name, as each new try risks the user."""
    if id is None:
        paused = [name for name, h in state.health.items() if h.paused and not h.blocked]
        return [Resumed(now, name, origin) for name in [*([None] if state.paused else []), *paused]]
    known = [*state.policy.connections, *state.tasks, MODEL]
    if id not in known and id.lower() not in state.policy.connections:
        raise BadInput(f'"{id}" is no connection or task.{suggest(id, known)}')
    subjects = (f"connection:{id.lower()}", f"task:{id}", *([MODEL] if id == MODEL else []))
    held = [name for name in subjects if (h := state.health.get(name)) and (h.paused or h.blocked)]
    return [Resumed(now, name, origin) for name in held]
