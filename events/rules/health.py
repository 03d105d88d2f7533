"""Rules 5 to 7: counting failures, saying so, pausing and recovering."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from events.model import lines, subjects
from events.model.alert import Alert, AlertKind
from events.model.errors import BadInput, Fault, suggest
from events.model.incident import PROBLEM, Resolution
from events.model.state import Health, State
from events.model.subjects import Subject
from events.model.text import counted
from events.model.times import DAY, say_time, show_duration
from events.model.types import (
    AlertRaised,
    AutoPaused,
    Beat,
    CheckFailed,
    Event,
    Failed,
    LogonBlocked,
    Origin,
    Planned,
    Recovered,
    Resumed,
)
from events.rules import episodes, incidents
from events.rules.alerts import make_alert, raised
from events.rules.zones import display_zone

STRIKES = 3


class _Titles(NamedTuple):
    """Each may hold {} for the subject's name."""

    problem: str
    recovery: str = ""  # with none, nobody is told
    paused: str = ""


_TITLES = {
    "connection": _Titles(
        "{} could not be checked", "{} can be checked again", "{} is auto-paused"
    ),
    "task": _Titles("Could not check: {}", "Checked again: {}", "Auto-paused: {}"),
    "model": _Titles(
        "The model is failing", "The model is answering again", "The model is auto-paused"
    ),
    "budget": _Titles("The model's tokens for today are spent", "The model has tokens again"),
    "channel": _Titles("Channel {} is not taking alerts", "Channel {} is taking alerts again"),
    "recipient": _Titles("Alerts do not reach {}", "Nothing more is owed to {}"),
    "invalid": _Titles("Invalid task, not checked: {}", "Valid again: {}"),
    "cut": _Titles("Too many results to read them all: {}"),
    "dumps": _Titles("{} is hiding its dumps", "{} is showing its dumps again"),
    "part": _Titles("{} is failing", "{} works again"),
    "file": _Titles("{} cannot be used", "{} is in use again"),
}
_OF_A_SYSTEM = {
    "unreachable": "{} is unreachable",
    "timeout": "{} does not answer",
    "logon-refused": "{} refused the logon",
}
# What to do next, by the kind of subject. Each may hold {} for its name.
_NEXT = {
    "connection": "see whether SAP is up and can be reached from here, then run: heartbeat doctor",
    "sapcontrol": "see whether the host and its sapstartsrv are up, then run: heartbeat doctor",
    "task": "try it, and correct the task or the user's rights: heartbeat trigger {}",
    "model": "check its address and key: heartbeat doctor",
    "budget": "wait for the next day (UTC), or raise modelTokensPerDay in heartbeat.toml.",
    "channel": "check its address, and that the receiver is up: heartbeat doctor --send",
    "recipient": "correct this one in the channel's address, or take it out.",
    "invalid": "correct it: heartbeat edit {}",
    "cut": "narrow the task with a filter: heartbeat edit {}",
    "dumps": "check the user's rights: heartbeat doctor",
    "part": "see what it needs: heartbeat doctor",
    "file": "correct the file. It is read again as soon as it is saved.",
}


def fail(state: State, failure: Beat | CheckFailed | Failed) -> Iterator[Event]:
    """A failure of a system, a task or the model, and all that follows from it."""
    yield failure
    if isinstance(failure, Beat):
        subject = subjects.connection(failure.line)
    elif isinstance(failure, CheckFailed):
        subject = subjects.task(failure.task)
    else:
        subject = failure.subject
    health = state.health[subject]
    if health.blocked or health.fault.part:
        return
    if isinstance(failure, Beat) and health.fault.kind == "logon-refused":
        yield from _refused_logon(state, failure.connection, health, failure.at)
    elif not _is_expected(state, subject, failure.at):
        yield from _counted_failure(state, subject, health, failure.at)


def _refused_logon(state: State, connection: str, health: Health, now: float) -> list[Event]:
    body = f"{health.fault.message}\nNothing there is being checked."
    if "heartbeat resume" not in body:
        body += f"\nNext: correct the password, then run: heartbeat resume {connection}"
    alert = announce(state, subjects.connection(connection), "problem", body, now, is_worse=True)
    return [LogonBlocked(now, connection), alert]


def _is_expected(state: State, subject: Subject, now: float) -> bool:
    about = subjects.about(subject)
    connection = state.tasks[about.task].connection if about.task else about.connection
    return state.silence(connection, about.task, now) is not None


def _counted_failure(state: State, subject: Subject, health: Health, now: float) -> list[Event]:
    about = subjects.about(subject)
    events: list[Event] = []
    if about.task and state.tasks[about.task].plan and health.errors == STRIKES:
        events.append(Planned(now, about.task, ()))  # the plan may be what is wrong
    if health.paused:
        return events
    failures = counted(health.errors, "failure(s)")
    body = f"{health.fault.message}\n{failures} in a row, since {_since(state, subject, health)}."
    if subject == subjects.MODEL:
        body += ' Findings still go out, marked "instructions not applied".'
    if health.errors >= state.policy.max_consecutive_errors:
        body += "\nIt is now tried at a slow pace, and resumes by itself."
        events.append(AutoPaused(now, subject))
        events.append(announce(state, subject, "problem", body, now, _TITLES[about.kind].paused))
    elif health.errors == STRIKES:  # after a resume too, as the count starts again
        events.append(announce(state, subject, "problem", body, now))
    return events


def recover(state: State, subject: Subject, now: float) -> list[Event]:
    """What follows from a success."""
    health = state.health.get(subject)
    if health is None:
        return []
    if not (health.told and _TITLES[subjects.about(subject).kind].recovery):
        return forget(state, subject, now)
    body = (
        f"The trouble began at {_since(state, subject, health)} and lasted"
        f" {show_duration(max(now - health.since, 0))}. The last error: {health.fault.message}"
    )
    return [announce(state, subject, "recovery", body, now), *forget(state, subject, now)]


def forget(
    state: State, subject: Subject, now: float, how: Resolution = "recovered"
) -> list[Event]:
    """It is failing no longer, or no longer matters. Only channels that keep state are told."""
    return [*incidents.end_problem(state, subject, how, now), Recovered(now, subject)]


def flag(state: State, subject: Subject, fault: Fault | None, now: float) -> list[Event]:
    """One problem at once, for as long as `fault` lasts, however its wording changes."""
    if fault is None:
        return recover(state, subject, now)
    health = state.health.get(subject)
    if health is None:
        return [
            Failed(now, subject, fault),
            announce(state, subject, "problem", fault.message, now),
        ]
    if health.fault != fault:
        return [Failed(now, subject, fault)]
    return []


def budget_renewed(state: State, now: float) -> list[Event]:
    """After a success. A small request may still fit on the day on which a larger one did not."""
    spent = state.health.get(subjects.BUDGET)
    if spent is None or spent.since // DAY == now // DAY:
        return []
    return recover(state, subjects.BUDGET, now)


def announce(
    state: State,
    subject: Subject,
    kind: Literal["problem", "recovery"],
    body: str,
    now: float,
    title: str = "",
    *,
    is_worse: bool = False,
) -> AlertRaised:
    """`title` may hold {} for the subject's name."""
    detail = body.partition("\n")[0]
    if kind == "recovery":
        title = _TITLES[subjects.about(subject).kind].recovery
        alert = _about(state, subject, "recovery", title, body, now)
        ended = state.incident(subject, PROBLEM)
        mentions = (ended.mention,) if ended and ended.is_open else ()
        return raised(state, replace(alert, mentions=mentions))
    alert = problem(state, subject, now, title, body)
    mention = episodes.of_problem(state, alert, detail, is_worse=is_worse)
    return raised(state, replace(alert, mentions=(mention,)))


def problem(state: State, subject: Subject, now: float, title: str = "", body: str = "") -> Alert:
    about = subjects.about(subject)
    if not title and about.detail == lines.OS_LOGON:
        title = f"{about.name.upper()}'s sapcontrol refused the logon"
    elif not title and about.kind == "connection":
        title = _OF_A_SYSTEM.get(state.health[subject].fault.kind, "")
    if not re.search(r": heartbeat \w", body):  # else it has said what to do
        advice = _NEXT[
            lines.SAPCONTROL if about.kind == "connection" and about.detail else about.kind
        ]
        body += f"\nNext: {advice.format(about.name)}"
    return _about(state, subject, "problem", title or _TITLES[about.kind].problem, body, now)


def _about(
    state: State, subject: Subject, kind: AlertKind, title: str, body: str, now: float
) -> Alert:
    about = subjects.about(subject)
    watch = state.tasks.get(about.task or "")
    return make_alert(
        state,
        now,
        kind,
        title.format(watch.name if watch else _name(about)),
        body,
        subject=subject,
        watch=watch,
        connection=about.connection,
        priority="medium" if subject in (subjects.MODEL, subjects.BUDGET) else "high",
    )


def _name(about: subjects.About) -> str:
    if about.kind == "part":
        return f"{about.name.upper()}: {about.detail}"
    if about.kind == "connection" and about.detail:
        return f"{about.name.upper()}'s {about.detail}"
    if about.kind == "recipient":
        return f"{about.detail} on channel {about.channel}"
    if about.connection:
        return about.connection.upper()
    return about.name


def _since(state: State, subject: Subject, health: Health) -> str:
    return say_time(health.since, display_zone(state, subjects.about(subject).connection))


def is_blocked(state: State, connection: str) -> bool:
    """Rule 7: no logon may be tried."""
    health = state.health.get(subjects.connection(connection))
    return health is not None and health.blocked


def resume_all(state: State, origin: Origin, now: float) -> list[Resumed]:
    """Lift every pause. A refused logon is lifted only by name, as each try risks the user."""
    events = []
    if state.paused:
        events.append(Resumed(now, None, origin))
    for subject, health in state.health.items():
        if health.paused and not health.blocked:
            events.append(Resumed(now, subject, origin))
    return events


def resume(state: State, id: str, origin: Origin, now: float) -> list[Resumed]:
    """Lift the pause of a connection, a task or the model."""
    known = [*state.policy.connections, *state.tasks, subjects.MODEL]
    if id not in known and id.lower() not in state.policy.connections:
        raise BadInput(f'"{id}" is no connection or task.{suggest(id, known)}')
    control = lines.line(id.lower(), lines.SAPCONTROL)
    named = [subjects.connection(id.lower()), subjects.connection(control), subjects.task(id)]
    if id == subjects.MODEL:
        named.append(subjects.MODEL)
    events = []
    for subject in named:
        health = state.health.get(subject)
        if health and (health.paused or health.blocked):
            events.append(Resumed(now, subject, origin))
    return events
