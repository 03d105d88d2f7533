"""`why` for an incident, a system, or any text: who was told and when, and who acknowledged."""

from collections.abc import Iterator
from math import inf

from events.audit import words
from events.audit.alerts import Filter, Story, find_alerts
from events.audit.answer import Answer
from events.audit.case import Case
from events.audit.history import History, Period
from events.audit.incidents import Chronicle, find_incidents
from events.audit.reasons import RULES, Reason, delivered
from events.audit.why import LINES, Section, answer, open_lines, story_lines, why_task
from events.model.alert import Alert
from events.model.incident import Incident
from events.model.state import State, Watch
from events.model.text import counted, with_system
from events.model.times import DAY, show_duration
from events.projections.status import connection_state
from events.rules.alerts import is_private
from events.rules.escalation import Agenda
from events.rules.zones import display_zone

_OF_INCIDENTS = (
    "An incident is one cause on one system, from its first alert to its end. Unless somebody"
    " acknowledges it, it escalates."
)
_NOBODY = ["Nobody"]
_ALERTS_SHOWN = 5  # of each end of a long list


def why_incident(log: History, chronicle: Chronicle, at: float) -> Answer:
    incident = chronicle.incident
    case = _case(log, incident.task or "", incident.connection, at)
    period = Period(incident.opened_at - 1, at + 0.0005)
    stories = find_alerts(log, period, Filter(incident=incident.id, notices=True))
    reason = Reason(f"incident-{_state(incident)}", _summary(case, chronicle))
    told = _told(case, stories)
    if chronicle.was_inherited and incident.task and told == _NOBODY:
        told = [f"Nobody since then. For before: heartbeat alerts --task {incident.task}"]
    sections = [
        ("Rule", [_OF_INCIDENTS]),
        ("Latest", [incident.detail]),
        ("History", _history(case, chronicle)),
        ("Told", told),
        ("To come", list(_to_come(case, incident))),
        *_alerts(case, stories),
    ]
    result = answer(case, reason, _OF_INCIDENTS, f"Incident {incident.id}", sections)
    return _with(result, case, [chronicle], stories)


def why_system(log: History, system: str, at: float, since: float) -> Answer:
    """It looks back over the period that was asked about, or else a day."""
    case = _case(log, "", system, at)
    state = case.state
    period = Period(since if since < at else at - DAY, at + 0.0005)
    stories = find_alerts(log, period, Filter(connection=system, notices=True))
    chronicles = [c for c in find_incidents(log, period) if c.incident.connection == system]
    still_open = [i for i in state.open_incidents() if i.connection == system]
    text = f"{system.upper()} had {counted(len(still_open), 'incident(s)')} open."
    text += f" {_watching(case, system)}"
    reason = Reason("incident-open" if still_open else "nothing-open", text)
    sections = [
        ("Rule", [_OF_INCIDENTS]),
        ("Open", open_lines(case, still_open)),
        ("Incidents", _incident_lines(case, chronicles)),
        ("Told", _told(case, stories)),
        *_alerts(case, stories),
    ]
    about = f"{system.upper()} at {case.time(at)}, since {case.time(period.since)}"
    result = _with(answer(case, reason, _OF_INCIDENTS, about, sections), case, chronicles, stories)
    if any(each.is_private(None, system) for each in (state, log.latest)):
        result["private"] = True
    return result


def why_text(log: History, text: str, at: float, since: float, *, shared: bool) -> Answer | None:
    """None if nothing holds it. With `shared`, what is kept from a model holds nothing."""
    period = Period(since if since < at else -inf, at + 0.0005)
    stories = find_alerts(log, period, Filter(text=text, notices=True))
    if shared:
        stories = [story for story in stories if not _is_private(log, story.alert)]
    stories = [story for story in stories if story.alert.kind != "digest"] or stories
    case = _case(log, "", stories[-1].alert.connection if stories else None, at)
    untold = _having_it_untold(case.state, text, shared)
    if not stories:
        return why_task(log, untold[0].id, at, since) if untold else None

    ids = {id for story in stories for id in _incidents_with(story.alert, text)}
    start = Period(stories[0].alert.at, period.until)
    chronicles = [c for c in find_incidents(log, start) if c.incident.id in ids]
    last = next((s for s in reversed(stories) if not s.alert.notice), stories[-1])
    reason = delivered(last, case.state, at, case.time(last.alert.at))
    reason = reason._replace(text=f"It is in {counted(len(stories), 'alert(s)')}. {reason.text}")
    sections = [
        ("Rule", [RULES[reason.name]]),
        ("Not told", [f"Task {w.id} has it, too. See: heartbeat why {w.id}" for w in untold]),
        ("Incidents", _incident_lines(case, chronicles)),
        ("Told", _told(case, stories)),
        *_alerts(case, stories),
    ]
    result = answer(case, reason, RULES[reason.name], f'"{text}" at {case.time(at)}', sections)
    result["alert"] = last.json()
    return _with(result, case, chronicles, stories)


def _case(log: History, task: str, system: str | None, at: float) -> Case:
    case = Case(log, task, at, log.position_at(at))
    case.zone = display_zone(log.latest, system)
    return case


def _with(result: Answer, case: Case, chronicles: list[Chronicle], stories: list[Story]) -> Answer:
    latest = case.log.latest
    result["incidents"] = [chronicle.json(latest) for chronicle in chronicles[-100:]]
    result["alerts"] = [story.json() for story in stories[-100:]]
    if any(_is_private(case.log, story.alert) for story in stories):
        result["private"] = True
    if any(is_private(latest, chronicle.incident) for chronicle in chronicles):
        result["private"] = True
    return result


def _is_private(log: History, alert: Alert) -> bool:
    latest = log.latest
    if alert.kind == "digest":
        systems = latest.policy.connections
        return alert.private or any(latest.is_private(None, system) for system in systems)
    return alert.private or latest.is_private(latest.watch(alert.task), alert.connection)


def _having_it_untold(state: State, text: str, shared: bool) -> list[Watch]:
    """The tasks that hold such a finding back, or have dismissed it."""
    wanted = text.casefold()
    found = []
    for watch in state.tasks.values():
        if shared and state.is_private(watch, watch.connection):
            continue
        dismissed = filter(None, map(watch.seen, watch.dismissed))
        untold = (
            *watch.held.values(),
            *watch.waiting.values(),
            *watch.unjudged.values(),
            *dismissed,
        )
        if any(wanted in finding.summary.casefold() for finding in untold):
            found.append(watch)
    return found[:LINES]


def _incidents_with(alert: Alert, text: str) -> list[str]:
    wanted = text.casefold()
    causes = {f.its_cause for f in alert.findings if wanted in f.summary.casefold()}
    return [
        mention.episode.incident
        for mention in alert.mentions
        if not causes or mention.episode.cause in causes
    ]


def _state(incident: Incident) -> str:
    if not incident.is_open:
        return "resolved"
    return "acknowledged" if incident.acknowledged else "open"


def _summary(case: Case, chronicle: Chronicle) -> str:
    incident = chronicle.incident
    title = with_system(incident.title, incident.connection)
    parts = [f'"{title}" opened at {case.time(incident.opened_at)}.']
    if chronicle.to_acknowledge is None:
        parts.append("Nobody acknowledged it.")
    else:
        wait = show_duration(chronicle.to_acknowledge)
        parts.append(f"{chronicle.acknowledged_by} acknowledged it after {wait}.")
    if incident.resolution and chronicle.to_resolve is not None:
        how = words.RESOLUTIONS[incident.resolution]
        parts.append(f"It ended after {show_duration(chronicle.to_resolve)}: {how}.")
    return " ".join(parts)


def _history(case: Case, chronicle: Chronicle) -> list[str]:
    steps = [(at, words.NEWS[mention.news]) for at, mention in chronicle.news if mention.news]
    if chronicle.was_inherited:
        steps.insert(0, (chronicle.incident.opened_at, "reported before it had an incident"))
    steps += [(event.at, words.of_incident(event)) for event in chronicle.acknowledgements]
    steps += [(event.at, words.of_incident(event)) for event in chronicle.resolutions]
    steps.sort(key=lambda step: step[0])
    return _both_ends([[f"{case.time(at)}: {text}"] for at, text in steps], LINES, "step(s)")


def _incident_lines(case: Case, chronicles: list[Chronicle]) -> list[str]:
    lines = [[f"- {c.incident.id}: {_summary(case, c)}"] for c in chronicles]
    return _both_ends(lines, LINES, "incident(s)")


def _told(case: Case, stories: list[Story]) -> list[str]:
    """A line for each channel."""
    messages: dict[str, dict[str, float]] = {}
    for story in stories:
        for delivery in story.to_channels:
            for tried in delivery.attempts:
                if tried.outcome in ("delivered", "partial") and tried.at <= case.at:
                    sent = messages.setdefault(delivery.channel, {})
                    sent.setdefault(tried.message or story.alert.id, tried.at)
    lines = []
    for channel, sent in messages.items():
        first, last = case.time(min(sent.values())), case.time(max(sent.values()))
        when = f"at {first}" if len(sent) == 1 else f"from {first} to {last}"
        lines.append(f"{channel}: {counted(len(sent), 'message(s)')} {when}")
    return lines or _NOBODY


def _to_come(case: Case, incident: Incident) -> Iterator[str]:
    live = case.state.incident(incident.subject, incident.episode.cause)
    if live is None or live.id != incident.id or not live.is_open:
        return
    for due in Agenda(case.state, case.at).notices(live):
        what = "It escalates to" if due.purpose == "escalation" else "It is told again to"
        yield f"{what} {due.channel} at {case.time(due.at)}, unless somebody acknowledges it."


def _alerts(case: Case, stories: list[Story]) -> list[Section]:
    each = [story_lines(case, story) for story in stories]
    return [("Alerts", _both_ends(each, _ALERTS_SHOWN, "alert(s)"))]


def _both_ends(entries: list[list[str]], most: int, noun: str) -> list[str]:
    if len(entries) > 2 * most + 1:
        left_out = [f"… {counted(len(entries) - 2 * most, f'more {noun}')}"]
        entries = [*entries[:most], left_out, *entries[-most:]]
    return [line for entry in entries for line in entry]


def _watching(case: Case, system: str) -> str:
    state = case.state
    if system not in state.policy.connections:
        return "It was not in the settings."
    text = f"Its state was {connection_state(state, system, case.at)}"
    if system in state.last_success:
        text += f", and it was last checked at {case.time(state.last_success[system])}"
    return f"{text}. The service was not running." if case.is_down else f"{text}."
