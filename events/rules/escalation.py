"""What the passing of time does to incidents: `after`, `repeatEvery`, and growing old."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from events.model import subjects
from events.model import types as e
from events.model.alert import Alert, Purpose
from events.model.incident import PROBLEM, Incident
from events.model.lines import OS_LOGON
from events.model.policy import Route
from events.model.state import State
from events.model.subjects import Subject
from events.model.times import DAY, MINUTE, say_time, show_duration
from events.rules import health, incidents, routing
from events.rules.episodes import REOPENS_FOR
from events.rules.zones import display_zone

# For what no check may ever resolve, such as a job that is not run again.
EXPIRES_ONCE_ACKNOWLEDGED = DAY
EXPIRES = 7 * DAY
FIRST_LOOK = MINUTE
FORGOTTEN_AFTER = 2 * REOPENS_FOR  # so that many go at once

_NOBODY = "Nobody has acknowledged it."


class Due(NamedTuple):
    at: float
    incident: Incident
    purpose: Purpose | None = None  # None where it expires
    channel: str = ""


class Agenda:
    """All that is to come as things stand. Making one costs a look at each incident."""

    def __init__(self, state: State, now: float, started_at: float = 0) -> None:
        self._started_at = started_at if started_at <= now else 0  # the clock was set back
        self._state = state
        self._now = now
        self._interested: dict[tuple[Subject, bool], list[str]] = {}
        self._routes = {
            name: route
            for name, route in state.policy.channels.items()
            if route.after or route.repeat_every or route.mirror
        }

    def events(self) -> Iterator[e.Event]:
        """What has fallen due. Apply each before taking the next."""
        state, now = self._state, self._now
        for subject in [subject for subject in state.health if _cannot_recover(state, subject)]:
            yield from health.forget(state, subject, now, "unwatched")
        for due in [due for due in self._all() if due.at <= now]:
            if not due.incident.is_open:
                continue
            if due.purpose:
                yield _notice(state, due.incident, due.purpose, due.channel, now)
            else:
                yield incidents.resolve(due.incident, "expired", now)
        if self._forgetting_at() <= now:
            yield e.IncidentsForgotten(now, now - REOPENS_FOR - 1)

    def next_at(self) -> float:
        return min([self._forgetting_at(), *(due.at for due in self._all())])

    def _all(self) -> Iterator[Due]:
        for incident in self._state.open_incidents():
            for due in (*self.notices(incident), *_expiry(incident)):
                yield self._after_any_silence(self._after_a_first_look(due))

    def _after_a_first_look(self, due: Due) -> Due:
        """What fell due while the service was down may have been mended meanwhile."""
        watch = self._state.tasks.get(due.incident.task or "")
        checked = watch or self._state.health.get(due.incident.subject)
        if checked and (checked.tried_at or 0) < self._started_at - self._state.policy.every:
            return due._replace(at=max(due.at, self._started_at + FIRST_LOOK))
        return due

    def _after_any_silence(self, due: Due) -> Due:
        if not self._state.silences:
            return due
        silence = self._state.silence(due.incident.connection, due.incident.task, self._now)
        return due._replace(at=max(due.at, silence.until)) if silence else due

    def notices(self, incident: Incident) -> Iterator[Due]:
        is_mended = incident.job and incident.clear_since and not incident.flaps
        if incident.acknowledged or is_mended or not incident.alerts:
            return
        for channel, route in self._routes.items():
            due = _next_notice(incident, channel, route)
            if due and channel in self._channels_of(incident):
                yield due

    def _channels_of(self, incident: Incident) -> list[str]:
        state = self._state
        alike = (incident.subject, incident.episode.kind == "problem")
        if alike not in self._interested:
            alert = incidents.alert_about(state, incident, self._now)
            names = routing.interested(state, state.policy, alert)
            self._interested[alike] = [n for n in names if subjects.channel(n) != incident.subject]
        return self._interested[alike]

    def _forgetting_at(self) -> float:
        tables = self._state.incidents.values()
        times = (incident.resolved_at for table in tables for incident in table.values())
        return min(filter(None, times), default=inf) + FORGOTTEN_AFTER


def is_waiting(state: State, incident: Incident, now: float) -> bool:
    """Whether the incident has yet to escalate to some channel."""
    return any(due.purpose == "escalation" for due in Agenda(state, now).notices(incident))


def _next_notice(incident: Incident, channel: str, route: Route) -> Due | None:
    told = incident.told.get(channel)
    if told is None or told.episode != incident.episode.key:
        since = max(incident.nobodys_since, (told and told.behind_since) or 0)
        if route.after:
            return Due(round(since + route.after, 3), incident, "escalation", channel)
        if route.mirror:  # it is new, or the incident opened without an alert
            return Due(since, incident, "still-open", channel)
    if not route.repeat_every:
        return None
    told_at = told.at if told else incident.nobodys_since
    if told_at is None:  # the last is still on its way
        return None
    return Due(round(told_at + route.repeat_every, 3), incident, "still-open", channel)


def _cannot_recover(state: State, subject: Subject) -> bool:
    """Its incident is open, and no check is left that could end it."""
    incident = state.incident(subject, PROBLEM)
    if incident is None or not incident.is_open or state.health[subject].blocked:
        return False
    about = subjects.about(subject)
    if about.task:
        return about.task in state.tasks and not state.tasks[about.task].enabled
    on_it = (watch for watch in state.tasks.values() if watch.connection == about.connection)
    if about.kind == "connection":
        on_it = (watch for watch in on_it if watch.assignment.via == about.detail)
    is_a_refusal = about.detail == OS_LOGON
    return not (about.connection is None or is_a_refusal or any(w.enabled for w in on_it))


def _expiry(incident: Incident) -> Iterator[Due]:
    has_no_recovery = incident.episode.kind == "problem" and (
        subjects.about(incident.subject).kind == "system"
    )
    if incident.episode.kind != "job" and not has_no_recovery:
        return
    at = incident.last_seen_at + EXPIRES
    if incident.acknowledged:
        at = max(incident.acknowledged.at, incident.last_seen_at) + EXPIRES_ONCE_ACKNOWLEDGED
    yield Due(round(at, 3), incident)


def _notice(
    state: State, incident: Incident, purpose: Purpose, channel: str, now: float
) -> e.NoticeRaised:
    since = say_time(incident.opened_at, display_zone(state, incident.connection))
    length = show_duration(max(now - incident.opened_at, 0))
    title = incident.title if purpose == "escalation" else f"Still open: {incident.title}"
    lines = [f"Open for {length}, since {since}. {_NOBODY}"]
    if incident.detail not in title:
        lines.insert(0, incident.detail)
    alert = incidents.alert_about(state, incident, now, title, "\n".join(lines))
    return e.NoticeRaised(now, replace(alert, notice=purpose, count=incident.size), channel)


def as_it_stands(state: State, alert: Alert) -> Alert:
    """A notice may have waited for its channel, while somebody took the incident."""
    incident = state.mentioned(alert, alert.mentions[0]) if alert.notice else None
    if incident is None or incident.acknowledged is None:
        return alert
    taken = f"{incident.acknowledged.by} has acknowledged it since."
    return replace(alert, body=alert.body.replace(_NOBODY, taken))
