"""Making an alert, and raising it."""

import hashlib

from events.model import subjects
from events.model.alert import Alert, AlertKind
from events.model.finding import Finding, total
from events.model.incident import Incident, Priority
from events.model.policy import CONSOLE
from events.model.state import State, Watch
from events.model.subjects import Subject
from events.model.text import one_line, plain
from events.model.types import AlertRaised
from events.rules import routing
from events.rules.zones import display_zone


def make_alert(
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
) -> Alert:
    """An alert about `watch`, whose priority it takes, or else about `subject`.

    The same `occasion` gives the same id, so a receiver can drop what a restored backup repeats.
    """
    task_id = category = None
    task_name = runbook = ""
    if watch:
        task_id = watch.id
        task_name = one_line(watch.name, 150)
        category = watch.category
        connection = watch.connection
        subject = subject or subjects.task(watch.id)
        if watch.task:
            priority = watch.task.priority
            runbook = one_line(watch.task.runbook or "", 2000)
    assert subject
    seed = f"{state.log_id} {state.position} {now} {kind} {subject} {title}"
    if occasion is not None:
        seed = f"{state.log_id} {kind} {subject} {occasion}"
    return Alert(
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
        count=total(findings),
        findings=findings,
        private=_is_private(state, kind, watch, connection),
        labels=routing.labels_of(state.policy, watch, connection),
        runbook=runbook,
        task_name="" if kind == "reminder" else task_name,
        zone=display_zone(state, connection),
    )


def raised(state: State, alert: Alert) -> AlertRaised:
    channels = routing.channels_for(state, state.policy, alert)
    return AlertRaised(alert.at, alert, (CONSOLE, *channels))


def _is_private(state: State, kind: AlertKind, watch: Watch | None, connection: str | None) -> bool:
    if kind != "digest":
        return state.is_private(watch, connection)
    if any(is_private(state, incident) for incident in state.open_incidents()):
        return True
    return any(state.is_private(each, each.connection) for each in state.tasks.values())


def is_private(state: State, incident: Incident) -> bool:
    return incident.private or state.is_private(state.watch(incident.task), incident.connection)
