"""Raising an alert: its id, and the channels that it is owed to."""

import hashlib
from fnmatch import fnmatchcase

from events.model import subjects
from events.model.alert import Alert, AlertKind, Priority
from events.model.finding import Finding
from events.model.policy import CONSOLE, DESKTOP, Policy, Route
from events.model.state import State, Watch
from events.model.subjects import Subject
from events.model.text import one_line, plain
from events.model.types import AlertRaised


def raise_alert(
    state: State,
    now: float,
    kind: AlertKind,
    title: str,
    body: str,
    *,
    subject: Subject | None = None,
    watch: Watch | None = None,
    connection: str | None = None,
    priority: Priority = "high",
    findings: tuple[Finding, ...] = (),
    occasion: object = None,
) -> AlertRaised:
    """An alert about `watch`, whose priority it takes, or else about `subject`.

    The same `occasion` gives the same id, so a receiver can drop what a restored backup repeats.
    """
    task_id = category = None
    if watch:
        task_id = watch.id
        category = watch.category
        connection = watch.connection
        subject = subject or subjects.task(watch.id)
        if watch.task:
            priority = watch.task.priority
    assert subject
    seed = f"{state.log_id} {state.position} {now} {kind} {subject} {title}"
    if occasion is not None:
        seed = f"{state.log_id} {kind} {subject} {occasion}"
    alert = Alert(
        id=hashlib.sha256(seed.encode()).hexdigest()[:16],
        at=now,
        kind=kind,
        priority=priority,
        title=one_line(title, 200),
        body=plain(body),
        subject=subject,
        task=task_id,
        connection=connection,
        category=category,
        count=len(findings),
        findings=findings,
        private=_is_private(state, kind, watch, connection),
    )
    return AlertRaised(now, alert, (CONSOLE, *channels_for(state.policy, alert)))


def _is_private(state: State, kind: AlertKind, watch: Watch | None, connection: str | None) -> bool:
    if kind == "digest":
        return any(state.is_private(each, each.connection) for each in state.tasks.values())
    return state.is_private(watch, connection)


def channels_for(policy: Policy, alert: Alert) -> list[str]:
    if is_about_channel(alert):
        return _for_a_channels_problem(policy, alert)
    if not policy.channels:
        return [DESKTOP]
    return [name for name, route in policy.channels.items() if _takes(route, alert)]


def _for_a_channels_problem(policy: Policy, alert: Alert) -> list[str]:
    """The others that take it, else all others. A lone channel may well take this short one."""
    others = [name for name in policy.channels if alert.subject != subjects.channel(name)]
    routed = [name for name in others if _takes(policy.channels[name], alert)]
    return routed or others or list(policy.channels)


def is_about_channel(alert: Alert) -> bool:
    return subjects.about(alert.subject).channel is not None


def _takes(route: Route, alert: Alert) -> bool:
    if alert.kind != "digest" and not _passes(route.priorities, alert.priority):
        return False
    return (
        _passes(route.connections, alert.connection)
        and _passes(route.categories, alert.category)
        and _passes(route.kinds, alert.kind)
    )


def _passes(patterns: tuple[str, ...], value: str | None) -> bool:
    """A filter passes an alert that lacks the attribute, such as an outage's category."""
    if not patterns or value is None:
        return True
    return any(fnmatchcase(value, pattern) for pattern in patterns)
