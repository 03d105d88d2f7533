"""Raising an alert: its id, and the channels that it is owed to."""

import hashlib
from fnmatch import fnmatchcase

from events.model.alert import Alert, AlertKind, Priority
from events.model.finding import Finding
from events.model.policy import CONSOLE, DESKTOP, Policy, Route
from events.model.state import State, Watch
from events.model.text import one_line, plain
from events.model.types import AlertRaised


def raise_alert(
    state: State,
    now: float,
    kind: AlertKind,
    title: str,
    body: str,
    *,
    subject: str = "",
    watch: Watch | None = None,
    connection: str | None = None,
    priority: Priority = "high",
    findings: tuple[Finding, ...] = (),
    occasion: object = None,
) -> AlertRaised:
    """An alert about `watch`, whose priority it takes, or else about `subject`.

    The same `occasion` gives the same id, so a receiver can drop what a restored backup repeats.
    """
    task = watch.task if watch else None
    if watch:
        subject, connection = subject or f"task:{watch.id}", watch.connection
    seed = f"{state.log_id} {state.position} {now} {kind} {subject} {title}"
    if occasion is not None:
        seed = f"{state.log_id} {kind} {subject} {occasion}"
    alert = Alert(
        id=hashlib.sha256(seed.encode()).hexdigest()[:16],
        at=now,
        kind=kind,
        priority=task.priority if task else priority,
        title=one_line(title, 200),
        body=plain(body),
        subject=subject,
        task=watch.id if watch else None,
        connection=connection,
        category=watch.category if watch else None,
        count=len(findings),
        findings=findings,
        private=state.is_private(watch, connection) or (kind == "digest" and _any_private(state)),
    )
    return AlertRaised(now, alert, (CONSOLE, *channels_for(state.policy, alert)))


def _any_private(state: State) -> bool:
    return any(state.is_private(watch, watch.connection) for watch in state.tasks.values())


def channels_for(policy: Policy, alert: Alert) -> list[str]:
    if not policy.channels:
        return [] if is_about_channel(alert) else [DESKTOP]
    others = [name for name in policy.channels if alert.subject != f"channel:{name}"]
    routed = [name for name in others if _takes(policy.channels[name], alert)]
    # A lone channel that refused one message may well take the short one that says so.
    return routed or ((others or list(policy.channels)) if is_about_channel(alert) else [])


def channel_of(subject: str) -> str | None:
    """The channel, if the subject is one or a recipient of one."""
    what, _, name = subject.partition(":")
    return name.partition("/")[0] if what in ("channel", "recipient") else None


def is_about_channel(alert: Alert) -> bool:
    return channel_of(alert.subject) is not None


def _takes(route: Route, alert: Alert) -> bool:
    """A filter passes an alert that lacks the attribute, such as an outage's category."""
    return all(
        not patterns or value is None or any(fnmatchcase(value, p) for p in patterns)
        for patterns, value in (
            (route.priorities, None if alert.kind == "digest" else alert.priority),
            (route.connections, alert.connection),
            (route.categories, alert.category),
            (route.kinds, alert.kind),
        )
    )
