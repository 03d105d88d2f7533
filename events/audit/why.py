"""Why a task did or did not alert, and the whole story of one alert: as data, and as text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from events.audit import words
from events.audit.alerts import DeliveryRecord, Filter, Story, find_alerts
from events.audit.answer import Answer, ChangeJson, CheckJson, VerdictJson
from events.audit.case import Case
from events.audit.coverage import MEANINGS, Coverage
from events.audit.history import History, Period, field
from events.audit.reasons import Reason, delivered, reasons, rule_for
from events.model import subjects
from events.model import types as e
from events.model.alert import findings_json
from events.model.finding import Finding
from events.model.incident import Incident
from events.model.policy import CONSOLE
from events.model.state import Watch
from events.model.text import counted, one_line, plain
from events.model.times import iso, show_duration
from events.projections.tasks import last_result, listed_task
from events.rules import findings
from events.rules.incidents import worst_first
from events.rules.zones import display_zone

LINES = 10  # of a list, in the text
Section = tuple[str, list[str]]

_KINDS = {
    "resolved": "An incident that was told says when it is over.",
    "reminder": "A reminder fires once, at its startAt or as soon after as the service runs.",
    "done": "A task that reaches its expiresAt or maxChecks ends, and says so.",
    "problem": "What keeps Heartbeat from checking or from telling anyone raises one problem.",
    "recovery": "The first success after a problem raises one recovery.",
    "digest": "The digest goes out once a day, even when all is well.",
}
_REPEATING = "It reminds once at each of its times. Those that were missed make one, marked late."


def why_task(log: History, id: str, at: float, since: float) -> Answer:
    """`since` is before `at` where a whole day or month was asked about."""
    case = Case(log, id, at, log.position_at(at))
    reason, *others = reasons(case)
    story = reason.story or case.last_alert
    rule = rule_for(reason.name, case.state)
    sections = [
        *(_period(case, Period(since, at)) if since < at else []),
        ("Also", [other.text for other in others]),
        ("Rule", [rule]),
        *_evidence(case),
        ("Open", open_lines(case, case.state.open_incidents(subjects.task(id)))),
        ("Alert" if reason.story else "Last alert", story_lines(case, story)),
        ("Problem", story_lines(case, case.problem)),
        ("Next alert", [] if reason.name == "alerted" else story_lines(case, case.next_alert)),
        *_setting(case),
    ]
    about = f"{id} at {case.time(at)}{', the end of the period' if since < at else ''}"
    return {
        **answer(case, reason, rule, about, sections),
        "also": [other.name for other in others],
        "alert": story.json() if story else None,
        "problemAlert": case.problem.json() if case.problem else None,
        "nextAlert": case.next_alert.json() if case.next_alert else None,
    }


def why_alert(log: History, story: Story, at: float) -> Answer:
    """All else is as it was when the alert was raised; `at` decides only the reason."""
    alert = story.alert
    case = Case(log, alert.task or "", alert.at, story.position)
    case.zone = display_zone(log.latest, alert.connection)
    state = log.latest if at >= log.latest.at else log.reader.state(log.position_at(at))[0]
    reason = delivered(story, state, at, case.time(alert.at))
    rule = _KINDS.get(alert.kind) if reason.name == "alerted" else None
    if alert.kind == "reminder" and case.watch and case.watch.turns and reason.name == "alerted":
        rule = _REPEATING
    rule = rule or rule_for(reason.name, case.state)
    steps = _steps(case, story)
    sections = [
        ("Rule", [rule]),
        ("Said", alert.body.splitlines()),
        ("Before", [f"{case.time(time)}: {text}" for time, text in _ends(steps)]),
        *([] if steps else _evidence(case)[:1]),
        ("Alert", story_lines(case, story)),
        ("Incidents", [f"{m.episode.incident}: {m.title}" for m in alert.mentions[:LINES]]),
        *_setting(case),
    ]
    result = answer(case, reason, rule, f"Alert {alert.id}", sections)
    result["alert"] = story.json()
    result["steps"] = [{"at": iso(time), "text": text} for time, text in steps]
    if alert.private or log.latest.is_private(None, alert.connection):
        result["private"] = True
    return result


def answer(case: Case, reason: Reason, rule: str, about: str, sections: list[Section]) -> Answer:
    state, watch, latest = case.state, case.watch, case.log.latest
    later = latest.watch(case.id)
    # What has become private since is kept from a model too.
    private = any(
        when.is_private(task, task.connection)
        for when in (state, latest)
        for task in (watch, later)
        if task
    )
    lines = [one_line(f"{about}: {reason.name}"), "", one_line(reason.text, 2000), ""]
    result: Answer = {
        "reason": reason.name,
        "summary": reason.text,
        "rule": rule,
        "explanation": "\n".join([*lines, *layout(sections)]),
        "at": iso(case.at),
        "taskId": case.id or None,
        "task": listed_task(state, watch, case.at) if watch else None,
        "changes": [_change_json(change) for change in case.changes],
        "settings": words.settings_json(state.policy),
        "settingsChange": _change_json(case.settings) if case.settings else None,
        "lastCheck": _check_json(case, watch) if watch else None,
        "verdict": _verdict_json(case),
        "logPosition": state.position,
    }
    if private:
        result["private"] = True
    return result


def layout(sections: Iterable[Section]) -> Iterator[str]:
    for label, lines in sections:
        for place, line in enumerate(lines):
            yield plain(f"{'' if place else label:12}{line}".replace("\n", " "))


def _change_json(change: e.TaskChange | e.SettingsChanged) -> ChangeJson:
    origin = e.SERVICE if isinstance(change, e.TaskEnded) else change.origin
    what = str(change.__struct_config__.tag).partition("-")[2]
    return {"at": iso(change.at), "change": what, "by": origin.by, "via": origin.via}


def _fresh(case: Case, watch: Watch) -> tuple[Finding, ...]:
    """What the last check saw for the first time."""
    if not case.checked or case.checked[1].at != watch.tried_at:
        return ()
    same_instant = case.log.events(case.checked[0], case.state.position)
    for _, event in same_instant:
        if event.at != watch.tried_at:
            break
        if isinstance(event, e.Beat) and watch.number in event.tasks:
            return ()
    return case.checked[1].appeared


def _in_view(watch: Watch) -> list[Finding]:
    recent = [f for f in watch.occurrences.values() if (f.occurred or 0) >= watch.count_from]
    return [*watch.conditions.values(), *recent]


def _check_json(case: Case, watch: Watch) -> CheckJson | None:
    if watch.tried_at is None:
        return None
    return {
        "at": iso(watch.tried_at),
        "result": last_result(watch),
        "error": watch.fault.message if watch.fault else None,
        "count": findings.count(watch),
        "cut": watch.cut,
        "findings": findings_json(_in_view(watch)),
        "new": findings_json(_fresh(case, watch)),
        "held": findings_json(watch.held.values()),
        "belowThreshold": findings_json(watch.waiting.values()),
    }


def _verdict_json(case: Case) -> VerdictJson | None:
    if not case.judged:
        return None
    judged = case.judged[1]
    return {
        "at": iso(judged.at),
        "model": case.asked.exchange.model if case.asked else None,
        "kept": list(judged.verdict.kept),
        "dismissed": [
            {"id": d.finding, "instruction": d.instruction, "reason": d.reason}
            for d in judged.verdict.dismissed
        ],
        "notApplied": judged.why_not or None,
    }


def _period(case: Case, period: Period) -> list[Section]:
    stories = find_alerts(case.log, period, Filter(case.id))
    lines = [
        f"Since {case.time(period.since)} this task raised {counted(len(stories), 'alert(s)')}."
    ]
    for story in stories[:LINES]:
        outcomes = [f"{d.channel}: {d.outcome}" for d in story.deliveries.values()]
        alert = story.alert
        lines.append(
            f'- {case.time(alert.at)}: "{alert.title}" ({", ".join([alert.id, *outcomes[1:]])})'
        )
    system = case.watch.connection if case.watch else None
    if system and (strip := Coverage(case.log, period).strips.get(system)):
        totals = (f"{MEANINGS[kind]} {show_duration(s)}" for kind, s in strip.seconds().items())
        lines.append(f"{system.upper()}: {', '.join(totals)}.")
        lines += [
            f"- {case.time(s.start)}, for {show_duration(s.end - s.start)}:"
            f" {MEANINGS[s.kind]}. {s.cause}"
            for s in strip.stretches
            if s.kind != "checked"
        ][:LINES]
    return [("Period", lines)]


def _evidence(case: Case) -> list[Section]:
    watch = case.watch
    if not watch or watch.tried_at is None:
        return []
    fresh = _fresh(case, watch)
    check = [f"{case.time(watch.tried_at)}: {words.sentence(last_result(watch))}"]
    if watch.fault and watch.read_until:
        check.append(f"The last success read up to {case.time(watch.read_until)}.")
    others = {*(f.id for f in fresh), *watch.held, *watch.waiting, *watch.dismissed}
    known = [f for f in _in_view(watch) if f.id not in others and f.id not in watch.unjudged]
    dismissed = [
        f'- {finding.summary} (under "{dismissal.instruction}": {dismissal.reason})'
        for id, dismissal in list(watch.dismissed.items())[-LINES:]
        if (finding := watch.seen(id))
    ]
    verdict = (
        [f"{case.time(case.judged[1].at)}: {words.verdict(case.judged[1])}"] if case.judged else []
    )
    return [
        ("Last check", check),
        (
            "New",
            _bullets(
                [f for f in fresh if f.id not in watch.held | watch.waiting | watch.dismissed]
            ),
        ),
        ("Held", _bullets([*watch.held.values()])),
        ("Too few", _bullets([*watch.waiting.values()])),
        ("Dismissed", dismissed),
        ("Reported", _bullets(known[::-1], 3)),
        ("Verdict", verdict),
    ]


def open_lines(case: Case, still_open: Iterable[Incident]) -> list[str]:
    lines = []
    for incident in worst_first(case.state, still_open):
        taken = incident.acknowledged
        who = f"{taken.by} has it since {case.time(taken.at)}" if taken else "nobody has it"
        lines.append(f"- {incident.id}: {incident.title} ({who})")
    return lines[:LINES] + ([f"- and {len(lines) - LINES} more"] if lines[LINES:] else [])


def _bullets(found: Sequence[Finding], most: int = LINES) -> list[str]:
    return [f"- {line}" for line in words.listed(found, most)]


def story_lines(case: Case, story: Story | None) -> list[str]:
    if not story:
        return []
    alert = story.alert
    return [
        f'{case.time(alert.at)}: "{alert.title}" ({alert.notice or alert.kind} {alert.id})',
        *(
            line
            for delivery in story.deliveries.values()
            for line in _attempts(case, story, delivery)
        ),
    ]


def _attempts(case: Case, story: Story, delivery: DeliveryRecord) -> Iterator[str]:
    """Attempts in a row that ended alike share a line."""
    name = delivery.channel
    for (outcome, detail), run in groupby(delivery.attempts, lambda a: (a.outcome, a.detail)):
        first, *rest = run
        when = f"at {case.time(first.at)}"
        if rest:
            when = f"{len(rest) + 1} times, {case.time(first.at)} to {case.time(rest[-1].at)}"
        word = "printed" if name == CONSOLE and outcome == "delivered" else outcome
        if first.along and outcome == "delivered":
            when += f", in message {first.message} with {counted(len(first.along), 'other(s)')}"
        yield f"- {name}: {word} {when}{f'. {detail}' if detail else ''}"
    if delivery.waited_for:
        length = show_duration(max(delivery.attempts[-1].at - story.alert.at, 0))
        yield f"- {name}: it had waited {length} for {words.WAITS[delivery.waited_for]}"
    if moved := delivery.rerouted:
        to = ", ".join(moved.to) or "no other"
        yield f"- {name}: left the settings at {case.time(moved.at)}; handed on to {to}"
    elif delivery.hold and delivery.hold.reason:
        until, what = case.time(delivery.hold.until), words.WAITS[delivery.hold.reason]
        yield f"- {name}: it waits until {until} at the latest, for {what}"
    elif delivery.outcome == "pending":
        yield f"- {name}: still owed when the log ends"


def _setting(case: Case) -> list[Section]:
    """The task and the settings then in force, and who made them so."""
    task: list[str] = []
    if watch := case.watch:
        system = f" on {watch.connection.upper()}" if watch.connection else ""
        skipped = ("id", "description", "connectionId", "addedAt", "addedBy")
        fields = [f"{k} = {words.shown(v)}" for k, v in watch.document.items() if k not in skipped]
        task = [f"{watch.name} [{watch.assignment.label or 'invalid'}{system}]", *fields]
    changes, before = [], None
    for change in case.changes:
        changes.append(f"{case.time(change.at)}: {words.change(change, before)}")
        before = getattr(change, "document", None)
    settings = []
    if case.settings:
        now = words.settings_json(case.state.policy)
        settings = [
            f"Every {now['every']}, active {now['activeHours'] or 'at all hours'},"
            f" {f'model {m}' if (m := now['model']) else 'no model'},"
            f" channels: {', '.join(now['channels']) or 'none'}",
            f"Since {case.time(case.settings.at)}, {words.who(case.settings.origin)}",
        ]
    return [("Task", task), ("Changes", changes), ("Settings", settings)]


def _steps(case: Case, story: Story) -> list[tuple[float, str]]:
    """How the alert's findings got there: when each was seen, judged and held."""
    ids = {finding.id for finding in story.alert.findings}
    steps: list[tuple[float, str]] = []
    if not ids:
        return steps
    for _, event in case.log.events(
        0, story.position - 1, news=True, having=[field("task", case.id)]
    ):
        match event:
            case e.Checked() if seen := [f for f in event.appeared if f.id in ids]:
                what = "; ".join(words.listed(seen, 2))
                steps.append((event.at, f"a check saw {counted(len(seen), 'finding(s)')}: {what}"))
            case e.Judged() if ids.intersection(event.findings):
                steps.append((event.at, words.verdict(event)))
            case e.FindingsHeld() if ids.intersection(event.findings):
                steps.append((event.at, words.held(event)))
            case e.AlertRaised() if ids.intersection(f.id for f in event.alert.findings):
                steps.clear()  # a condition that has cleared and returned since
    return steps


def _ends(steps: list[tuple[float, str]]) -> list[tuple[float, str]]:
    if len(steps) <= 2 * LINES:
        return steps
    return [
        *steps[:LINES],
        (steps[LINES][0], f"{len(steps) - 2 * LINES} more steps"),
        *steps[-LINES:],
    ]
