"""The history of incidents: how each began, who took it, and how it ended."""

from dataclasses import dataclass, field
from typing import NotRequired, cast

from msgspec.structs import replace

from events.apply import incidents as applying
from events.audit import history
from events.audit.history import History, Period
from events.model import types as e
from events.model.alert import Alert
from events.model.exposure import Open
from events.model.incident import Incident, Mention
from events.model.state import State
from events.model.subjects import Subject
from events.projections.incidents import IncidentJson, incident_json

_TYPES = history.tagged(
    "alert-raised", "incidents-inherited", "incident-acknowledged", "incident-resolved"
)


class PastIncidentJson(IncidentJson):
    resolution: NotRequired[Open[str]]
    secondsToAcknowledge: NotRequired[Open[float]]
    secondsToResolve: NotRequired[Open[float]]


@dataclass
class Chronicle:
    """One incident. Its `count` is of all its findings, however many are left."""

    incident: Incident
    was_inherited: bool = False
    news: list[tuple[float, Mention]] = field(default_factory=list)
    acknowledgements: list[e.IncidentAcknowledged] = field(default_factory=list)
    resolutions: list[e.IncidentResolved] = field(default_factory=list)
    acknowledged_at: float | None = None  # first
    acknowledged_by: str = ""

    @property
    def to_acknowledge(self) -> float | None:
        at = self.acknowledged_at
        return None if at is None else max(round(at - self.incident.opened_at, 3), 0)

    @property
    def to_resolve(self) -> float | None:
        at = self.incident.resolved_at
        return None if at is None else max(round(at - self.incident.opened_at, 3), 0)

    def json(self, state: State) -> PastIncidentJson:
        result = cast(PastIncidentJson, incident_json(state, self.incident))
        if self.incident.resolution:
            result["resolution"] = self.incident.resolution
        if self.to_acknowledge is not None:
            result["secondsToAcknowledge"] = self.to_acknowledge
        if self.to_resolve is not None:
            result["secondsToResolve"] = self.to_resolve
        return result


class Chronicles:
    """Hears events in order. Its small state holds incidents alone."""

    def __init__(self, before: State | None = None) -> None:
        self.by_id: dict[str, Chronicle] = {}
        self._state = State()
        self._earlier: dict[str, Chronicle] = {}  # resolved, and so of interest only if they return
        for subject, of_subject in (before.incidents if before else {}).items():
            self._take_over(subject, of_subject)

    def _take_over(self, subject: Subject, of_subject: dict[str, Incident]) -> None:
        self._state.incidents[subject] = {}
        for cause, known in of_subject.items():
            chronicle = Chronicle(replace(known, members={}))
            if known.acknowledged:
                chronicle.acknowledged_at = known.acknowledged.at
                chronicle.acknowledged_by = known.acknowledged.by
            self._state.incidents[subject][cause] = chronicle.incident
            (self.by_id if known.is_open else self._earlier)[known.id] = chronicle

    def hear(self, event: e.Event) -> None:
        state = self._state
        state.at = event.at
        match event:
            case e.AlertRaised(alert=alert) if not alert.is_an_ending:
                applying.raised(state, replace(alert, findings=()))
                self._mentioned(alert)
            case e.IncidentsInherited(untold=untold):
                applying.inherited(state, untold)
                for chronicle in self._mentioned(untold):
                    chronicle.was_inherited |= not chronicle.news
            case e.IncidentAcknowledged() if event.incident in self.by_id:
                applying.acknowledged(state, event)
                self._acknowledged(self.by_id[event.incident], event)
            case e.IncidentResolved() if event.incident in self.by_id:
                applying.resolved(state, event)
                self.by_id[event.incident].resolutions.append(event)

    def _mentioned(self, alert: Alert) -> list[Chronicle]:
        found = []
        for mention in alert.mentions:
            incident = self._state.incidents[alert.subject][mention.episode.cause]
            if incident.id not in self.by_id:
                self.by_id[incident.id] = self._earlier.get(incident.id) or Chronicle(incident)
            found.append(self.by_id[incident.id])
            if mention.news:
                found[-1].news.append((alert.at, mention))
        return found

    def _acknowledged(self, chronicle: Chronicle, event: e.IncidentAcknowledged) -> None:
        chronicle.acknowledgements.append(event)
        if chronicle.acknowledged_at is None:
            chronicle.acknowledged_at = event.at
            chronicle.acknowledged_by = event.origin.by


def find_incidents(log: History, period: Period) -> list[Chronicle]:
    """All that were open at some time in the period, as they stood at its end. Oldest first."""
    after, until = log.span(period)
    chronicles = Chronicles(log.reader.state(after)[0])
    for _, event in log.events(after, until, news=True, having=_TYPES):
        if event.at < period.until:
            chronicles.hear(event)
    return [
        chronicle
        for chronicle in sorted(chronicles.by_id.values(), key=lambda c: c.incident.opened_at)
        if chronicle.incident.is_open or (chronicle.incident.resolved_at or 0) >= period.since
    ]


def by_prefix(log: History, prefix: str, until: int) -> list[Chronicle]:
    chronicles = Chronicles()
    starts_so = history.field("incident", prefix).removesuffix(b'"')
    for _, event in log.events(0, until, news=True, having=[starts_so]):
        chronicles.hear(event)
    return [chronicle for id, chronicle in chronicles.by_id.items() if id.startswith(prefix)]
