"""How events change incidents."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from events.model import subjects
from events.model import types as e
from events.model.alert import Alert
from events.model.finding import Finding, Run, unpacked
from events.model.incident import Acknowledgement, Incident, Mention
from events.model.state import State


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
            _add_member(incident, watch.conditions[finding.id])
    _note_peaks(grown.values())
    if watch and watch.closed:
        watch.closed = watch.closed.difference(grown)


def _add_member(incident: Incident, condition: Finding) -> None:
    incident.members[condition.id] = condition.count
    incident.clear_since = None


def _note_peaks(incidents: Iterable[Incident]) -> None:
    for incident in incidents:
        incident.peak = max(incident.peak, incident.left)


def inherited(state: State, untold: Alert) -> None:
    opened = {}
    for mention in untold.mentions:
        if mention.news:
            incident = _grow(state, untold, mention)
        else:
            incident = state.mentioned(untold, mention) or _open(state, untold, mention)
            incident.count += mention.count
        opened[mention.episode.cause] = incident
    watch = state.watch(untold.task)
    if watch is None or untold.kind == "problem":
        return
    watch.has_orphans = False
    for finding in watch.reported_conditions():
        if finding.its_cause in opened and not finding.welcome:
            _add_member(opened[finding.its_cause], finding)
    _note_peaks(opened.values())


def _open(state: State, alert: Alert, mention: Mention) -> Incident:
    incident = Incident(
        subject=alert.subject,
        connection=alert.connection,
        episode=mention.episode,
        private=alert.private,
        opened_at=mention.episode.began,
        nobodys_since=state.at,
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
    # A stream of episodes must not put off an escalation that is on its way.
    if incident.acknowledged or not (incident.is_open and incident.alerts):
        incident.nobodys_since = at
    for told in incident.told.values():
        told.behind_since = told.behind_since or at
    incident.episode = mention.episode
    incident.alerts = 0
    incident.acknowledged = None
    incident.note = ""
    incident.clear_since = None
    if mention.news == "returned":
        incident.flaps = True
        incident.became = {}
        incident.told = {}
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
    if event.cleared or event.left:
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
        members = incident.members
        gone: list[str] = []
        for backlog in members.keys() & event.left:
            members[backlog] -= len(event.left[backlog])
            gone += event.left[backlog]
        for id in members.keys() & cleared:
            del members[id]
            if id not in event.left:
                gone.append(id)
        for became in sorted(fates[id] for id in gone if id in fates):
            incident.became[became] = incident.became.get(became, 0) + 1


def gathered(state: State, event: e.Gathered) -> None:
    for backlog in event.findings:
        incident = state.incident(subjects.task(event.task), backlog.its_cause)
        rows = set(unpacked(event.backlogs[backlog.id]))
        if incident and not rows.isdisjoint(incident.members):
            incident.members = {id: n for id, n in incident.members.items() if id not in rows}
            incident.members[backlog.id] = backlog.count


def held(state: State, event: e.FindingsHeld) -> None:
    """A hold must not pass for a lull."""
    watch = state.tasks[event.task]
    by_cause = defaultdict(list)
    for id in event.findings:
        by_cause[watch.held[id].its_cause].append(watch.held[id])
    for cause, findings in by_cause.items():
        incident = state.incident(subjects.task(watch.id), cause)
        if incident and incident.is_open:
            incident.lull = incident.lull_until(event.at, findings)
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
    watch = state.watch(incident.task)
    if watch and incident.members and event.how == "closed":
        watch.closed |= {event.cause}
    elif watch and incident.members and event.how == "cleared":  # by the threshold
        watch.has_orphans = True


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
    incident.nobodys_since = min(incident.nobodys_since, now)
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
        if told.behind_since is not None:
            told.behind_since = min(told.behind_since, now)
