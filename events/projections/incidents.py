"""Incidents as commands show them."""

from typing import Literal, NotRequired, TypedDict

from events.model.exposure import Notice, Open, SystemName
from events.model.incident import Incident, Priority
from events.model.state import State
from events.model.times import iso
from events.rules import incidents
from events.rules.alerts import is_private

IncidentState = Literal["open", "acknowledged", "resolved"]


class IncidentJson(TypedDict):
    id: Open[str]
    connectionId: SystemName[str | None]
    taskId: Open[str | None]
    title: Notice[str]
    priority: Open[Priority]
    state: Open[IncidentState]
    count: int
    openedAt: Open[str]
    lastSeenAt: Open[str]
    acknowledgedBy: NotRequired[Open[str]]
    note: NotRequired[Notice[str]]
    resolvedAt: NotRequired[Open[str]]
    private: NotRequired[Open[bool]]


def incident_json(state: State, incident: Incident) -> IncidentJson:
    result: IncidentJson = {
        "id": incident.id,
        "connectionId": incident.connection,
        "taskId": incident.task,
        "title": incident.title,
        "priority": incidents.priority_of(state, incident),
        "state": "open",
        "count": incident.size,
        "openedAt": iso(incident.opened_at),
        "lastSeenAt": iso(incident.last_seen_at),
    }
    if incident.acknowledged:
        result["state"] = "acknowledged"
        result["acknowledgedBy"] = incident.acknowledged.by
    if incident.note:
        result["note"] = incident.note
    if incident.resolved_at is not None:
        result["state"] = "resolved"
        result["resolvedAt"] = iso(incident.resolved_at)
    if is_private(state, incident):
        result["private"] = True
    return result
