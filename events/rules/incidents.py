"""What people do with incidents, and ending those that nothing watches any more."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from events.model import subjects
from events.model import types as e
from events.model.alert import RANKS, Alert, AlertKind
from events.model.errors import BadInput
from events.model.incident import PROBLEM, Incident, Priority, Resolution
from events.model.state import State, Watch
from events.model.subjects import Subject
from events.model.values import quoted
from events.rules.alerts import is_private, make_alert

_OFFERED = 5


def priority_of(state: State, incident: Incident) -> Priority:
    """That of its task as it is now."""
    watch = state.watch(incident.task)
    return watch.task.priority if watch and watch.task else incident.episode.priority


def worst_first(state: State, incidents: Iterable[Incident]) -> list[Incident]:
    """By priority; then what is nobody's; then what blinds us; then the latest news."""

    def rank(incident: Incident) -> tuple[int, bool, bool, float]:
        return (
            RANKS[priority_of(state, incident)],
            incident.acknowledged is not None,
            incident.episode.kind != "problem",
            -incident.episode.began,
        )

    return sorted(incidents, key=rank)


def find(state: State, prefixes: Iterable[str]) -> list[Incident]:
    """Open incidents, each by its id or the start of that."""
    known = (incident for table in state.incidents.values() for incident in table.values())
    by_id = sorted(known, key=lambda incident: incident.id)
    found = {}
    for prefix in prefixes:
        start = prefix.lower()
        first = bisect_left(by_id, start, key=lambda incident: incident.id)
        last = bisect_left(by_id, f"{start}~", key=lambda incident: incident.id)
        incident = _the_open_one(prefix, by_id[first:last])
        found[incident.id] = incident
    return list(found.values())


def _the_open_one(prefix: str, fitting: list[Incident]) -> Incident:
    found = [incident for incident in fitting if incident.is_open]
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(incident.id for incident in found[:_OFFERED])
        raise BadInput(f"{quoted(prefix)} fits {len(found):,} incidents, such as {ids}. Type more.")
    if fitting:
        raise BadInput(f"The incident {fitting[0].id} is resolved already.")
    raise BadInput(f"There is no open incident {quoted(prefix)}. See: heartbeat open")


def acknowledge(
    incident: Incident, origin: e.Origin, note: str, now: float
) -> list[e.IncidentAcknowledged]:
    taken = incident.acknowledged
    if taken and taken.by == origin.by and note in ("", incident.note):
        return []
    cause = incident.episode.cause
    return [e.IncidentAcknowledged(now, incident.id, incident.subject, cause, origin, note)]


def resolve(
    incident: Incident, how: Resolution, now: float, origin: e.Origin = e.SERVICE, note: str = ""
) -> e.IncidentResolved:
    cause = incident.episode.cause
    return e.IncidentResolved(now, incident.id, incident.subject, cause, how, origin, note)


def end_problem(state: State, subject: Subject, how: Resolution, now: float) -> list[e.Event]:
    incident = state.incident(subject, PROBLEM)
    return [resolve(incident, how, now)] if incident and incident.is_open else []


def end_problems_of(state: State, task: str, now: float) -> list[e.Event]:
    """A task that leaves the watchlist can have no recovery."""
    ended = (end_problem(state, subject, "unwatched", now) for subject in subjects.of_task(task))
    return [event for events in ended for event in events]


def unwatch(state: State, watch: Watch, origin: e.Origin, now: float) -> Iterator[e.Event]:
    """Ends the incidents of its findings."""
    for incident in list(state.open_incidents(subjects.task(watch.id))):
        if incident.episode.kind != "problem":
            yield resolve(incident, "unwatched", now, origin)


def alert_about(
    state: State, incident: Incident, now: float, title: str = "", body: str = ""
) -> Alert:
    """In the form of the incident's own alerts, so that the same channels take it."""
    kind: AlertKind = "problem" if incident.episode.kind == "problem" else "finding"
    alert = make_alert(
        state,
        now,
        kind,
        title,
        body,
        subject=incident.subject,
        watch=state.watch(incident.task),
        connection=incident.connection,
        priority=incident.episode.priority,
    )
    return replace(alert, mentions=(incident.mention,), private=is_private(state, incident))
