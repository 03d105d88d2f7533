"""How events change incidents."""

from collections.abc import Iterable

from msgspec.structs import replace

from events.model import subjects
from events.model import types as e
from events.model.alert import Alert
from events.model.finding import Finding, Run
from events.model.incident import Acknowledgement, Incident, Mention
from events.model.state import State
from events.model.times import elapsed


def raised(state: State, alert: Alert) -> None:
    if alert.is_an_ending or not alert.mentions:
        return
    grown = {mention.episode.cause: _grow(state, alert, mention) for mention in alert.mentions}
    watch = state.watch(alert.task)
    for finding in alert.findings:
        incident = grown.get(finding.its_cause)
        if incident is None or finding.welcome:
            continue
        if finding.job:
            _note_failure(incident, finding)
        elif watch and finding.id in watch.conditions:
            incident.members.add(finding.id)
            incident.clear_since = None


def inherited(state: State, untold: Alert) -> None:
    opened = {}
    for mention in untold.mentions:
        incident = state.mentioned(untold, mention) or _open(state, untold, mention)
        incident.count += mention.count
        opened[mention.episode.cause] = incident
    watch = state.watch(untold.task)
    if watch is None or untold.kind == "problem":
        return
    watch.has_orphans = False
    for finding in watch.reported_conditions():
        if finding.its_cause in opened and not finding.welcome:
            opened[finding.its_cause].members.add(finding.id)


def _open(state: State, alert: Alert, mention: Mention) -> Incident:
    incident = Incident(
        subject=alert.subject,
        connection=alert.connection,
        episode=mention.episode,
        private=alert.private,
        opened_at=mention.episode.began,
        news_at=state.at,
        grown_at=state.at,
        last_seen_at=state.at,
        detail=mention.detail,
    )
    state.incidents.setdefault(alert.subject, {})[mention.episode.cause] = incident
    return incident


def _grow(state: State, alert: Alert, mention: Mention) -> Incident:
    incident = state.mentioned(alert, mention) or _open(state, alert, mention)
    if mention.news:
        _begin_episode(incident, mention, alert.at)
    incident.private |= alert.private
    incident.grown_at = alert.at
    incident.last_seen_at = alert.at
    incident.lull = 0
    incident.rate = mention.rate or incident.rate
    incident.alerts += 1
    incident.count += mention.count
    incident.detail = mention.detail
    return incident


def _begin_episode(incident: Incident, mention: Mention, at: float) -> None:
    incident.episode = mention.episode
    incident.news_at = at
    incident.alerts = 0
    incident.acknowledged = None
    incident.note = ""
    incident.clear_since = None
    if mention.news == "returned":
        incident.flaps = True
        incident.became = {}
        incident.resolved_at = None
        incident.resolution = None


def _note_failure(incident: Incident, failure: Finding) -> None:
    run = Run.of(failure)
    if incident.failed_run is None or run > incident.failed_run:
        incident.job = failure.job
        incident.failed_run = run
        incident.clear_since = None


def checked(state: State, event: e.Checked) -> None:
    of_task = state.incidents.get(subjects.task(event.task))
    if not of_task:
        return
    if event.cleared:
        _lose_members(of_task.values(), event)
    for finding in event.appeared:
        if finding.job and finding.its_cause in of_task:
            _note_failure(of_task[finding.its_cause], finding)
    mended = set(event.mended)
    for incident in of_task.values() if mended else ():
        if incident.job in mended:
            incident.clear_since = event.at


def _lose_members(incidents: Iterable[Incident], event: e.Checked) -> None:
    cleared = set(event.cleared)
    fates = {id: became for became, ids in event.became.items() for id in ids}
    for incident in incidents:
        gone = incident.members & cleared
        incident.members -= gone
        for became in sorted(fates[id] for id in gone if id in fates):
            incident.became[became] = incident.became.get(became, 0) + 1


def held(state: State, event: e.FindingsHeld) -> None:
    """A hold must not pass for a lull."""
    watch = state.tasks[event.task]
    for cause in {watch.held[id].its_cause for id in event.findings}:
        incident = state.incident(subjects.task(watch.id), cause)
        if incident and incident.is_open:
            incident.lull = max(incident.lull, elapsed(incident.last_seen_at, event.at))
            incident.last_seen_at = event.at


def acknowledged(state: State, event: e.IncidentAcknowledged) -> None:
    incident = state.incidents[event.subject][event.cause]
    incident.acknowledged = Acknowledgement(event.at, event.origin.by)
    incident.note = event.note or incident.note


def resolved(state: State, event: e.IncidentResolved) -> None:
    incident = state.incidents[event.subject][event.cause]
    incident.resolved_at = event.at
    incident.resolution = event.how
    incident.note = event.note or incident.note


def forget(state: State, resolved_by: float) -> None:
    for subject, of_subject in list(state.incidents.items()):
        kept = {
            cause: incident
            for cause, incident in of_subject.items()
            if incident.resolved_at is None or incident.resolved_at > resolved_by
        }
        if kept:
            state.incidents[subject] = kept
        else:
            del state.incidents[subject]


def clock_went_back(state: State, now: float) -> None:
    for of_subject in state.incidents.values():
        for incident in of_subject.values():
            _no_later_than(incident, now)


def _no_later_than(incident: Incident, now: float) -> None:
    incident.news_at = min(incident.news_at, now)
    incident.last_seen_at = min(incident.last_seen_at, now)
    if incident.clear_since is not None:
        incident.clear_since = min(incident.clear_since, now)
    if incident.resolved_at is not None:
        incident.resolved_at = min(incident.resolved_at, now)
    if incident.acknowledged and incident.acknowledged.at > now:
        incident.acknowledged = replace(incident.acknowledged, at=now)
    for told in incident.told.values():
        if told.at is not None:
            told.at = min(told.at, now)
