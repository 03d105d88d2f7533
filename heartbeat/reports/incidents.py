"""Incidents as a table of a web page."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any

from events.audit.words import RESOLUTIONS
from events.model.times import show_duration
from heartbeat.reports.page import headings, table, text

Json = Mapping[str, Any]


def incidents_table(incidents: Sequence[Json], when: Callable[[str], str], none: str) -> str:
    if not incidents:
        return f"<p>{none}</p>"
    head = headings("Opened", "System", "Incident", "Time to acknowledge", "Time to resolve")
    return _medians(incidents) + table(head, (_row(incident, when) for incident in incidents))


def _medians(incidents: Sequence[Json]) -> str:
    parts = []
    for key, verb in (("secondsToAcknowledge", "acknowledge"), ("secondsToResolve", "resolve")):
        times = [incident[key] for incident in incidents if key in incident]
        if times:
            parts.append(f"to {verb} {show_duration(median(times))}, over {len(times):,}")
    return f'<p class="soft">The median time {"; ".join(parts)}.</p>' if parts else ""


def _row(incident: Json, when: Callable[[str], str]) -> str:
    task = f"task {incident['taskId']}, " if incident["taskId"] else ""
    about = f"{incident['priority']}, {task}incident {incident['id']}"
    return (
        f'<td class="fit">{when(incident["openedAt"])}</td>'
        f'<td class="fit">{text((incident["connectionId"] or "").upper())}</td>'
        f'<td class="text">{text(incident["title"])}<small>{text(about)}</small></td>'
        f'<td class="text">{_acknowledged(incident)}</td><td>{_resolved(incident)}</td>'
    )


def _acknowledged(incident: Json) -> str:
    seconds = incident.get("secondsToAcknowledge")
    who = ": ".join(filter(None, [incident.get("acknowledgedBy"), incident.get("note")]))
    if seconds is not None:
        return f"{show_duration(seconds)}<small>{text(who)}</small>"
    return text(who) if "acknowledgedBy" in incident else f"Nobody did<small>{text(who)}</small>"


def _resolved(incident: Json) -> str:
    if "secondsToResolve" not in incident:
        return '<span class="bad">Still open</span>'
    how = RESOLUTIONS[incident["resolution"]]
    return f"{show_duration(incident['secondsToResolve'])}<small>{how}</small>"
