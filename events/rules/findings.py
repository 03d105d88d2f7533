"""Rules 3 and 4: from unreported findings to at most one alert."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from msgspec.structs import replace

from events.model.finding import Finding, total
from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted
from events.model.times import MINUTE, say_time, show_duration
from events.model.types import AlertRaised, Ending, Event, FindingsHeld, HoldReason, TaskEnded
from events.rules import episodes, incidents
from events.rules.alerts import make_alert, raised
from events.rules.wording import findings_body, findings_title, standing
from events.rules.zones import display_zone


class Hold(NamedTuple):
    reason: HoldReason
    until: float
    by: str  # in words


def count(watch: Watch) -> int:
    """The number that is compared with `alertThreshold`."""
    if watch.value is not None:
        return watch.value
    if watch.task and watch.task.threshold_window:
        ids = {*watch.conditions, *_densest(watch, watch.task.threshold_window)}
    else:
        ids = {*watch.conditions, *watch.waiting}
        for id, finding in watch.occurrences.items():
            if (finding.occurred or 0) >= watch.count_from:
                ids.add(id)
    ids -= watch.dismissed.keys()
    further_rows = sum(watch.conditions[id].count - 1 for id in watch.backlogs if id in ids)
    return len(ids) + further_rows


def _densest(watch: Watch, window: float) -> list[str]:
    """The occurrences of the last window, or of a fuller one that has something unreported.

    A burst need not end at a check, and may have come while nothing was checked.
    """
    counting = (f for f in watch.occurrences.values() if f.id not in watch.dismissed)
    in_order = sorted(counting, key=lambda finding: finding.occurred or 0)
    times = [finding.occurred or 0 for finding in in_order]
    best = range(bisect_right(times, (watch.read_until or 0) - window), len(times))
    unreported = -1  # the place of the latest so far
    for last, finding in enumerate(in_order):
        if finding.id in watch.waiting:
            unreported = last
        first = bisect_left(times, times[last] - window)
        if unreported >= first and last + 1 - first > len(best):
            best = range(first, last + 1)
    return [in_order[place].id for place in best]


def is_too_few(watch: Watch, task: Task) -> bool:
    return bool(task.alert_threshold) and count(watch) <= task.alert_threshold


def hold(state: State, watch: Watch, task: Task, now: float) -> Hold | None:
    """Why this task may not alert now, and until when."""
    silence = state.silence(watch.connection, watch.id, now)
    if silence:
        return Hold("silenced", silence.until, f'the silence {silence.id}, "{silence.reason}"')
    if watch.notified_at is not None and task.cooldown_minutes:
        end = round(watch.notified_at + task.cooldown_minutes * MINUTE, 3)
        if now < end:
            length = show_duration(task.cooldown_minutes * MINUTE)
            return Hold("cooldown", end, f"the cooldown of {length}")
    return None


def settle(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """Alert on what is unreported and past the threshold, or hold it until that is allowed."""
    if watch.unjudged:
        return []
    qualified = _qualified(watch, task)
    if not (qualified or watch.held):
        return []
    holding = hold(state, watch, task, now)
    due = (*watch.held.values(), *qualified.values())
    if holding is None:
        return _report(state, watch, task, due, now)
    if holding.reason == "cooldown" and episodes.has_returned(state, watch, due, now):
        return _report(state, watch, task, due, now)
    if qualified:
        return [FindingsHeld(now, watch.id, tuple(qualified), holding.reason, holding.by)]
    return []


def flush(state: State, watch: Watch, now: float) -> list[Event]:
    """Send what is held, as the task's memory is about to go."""
    unreported = dict(watch.held)
    if watch.task:
        unreported |= _qualified(watch, watch.task)
    unreported |= watch.unjudged
    if not unreported:
        return []
    notes = []
    if watch.unjudged:
        notes.append("Note: instructions not applied. The task changed.")
    return [_alert(state, watch, tuple(unreported.values()), notes, now)]


def ended(state: State, watch: Watch, why: Ending, now: float) -> list[Event]:
    """The incidents of its findings stay open."""
    problems = incidents.end_problems_of(state, watch.id, now)
    return [*problems, TaskEnded(now, watch.id, why, watch.endings + 1)]


def _qualified(watch: Watch, task: Task) -> dict[str, Finding]:
    if watch.waiting and is_too_few(watch, task):
        return {}
    return watch.waiting


def _report(
    state: State, watch: Watch, task: Task, findings: tuple[Finding, ...], now: float
) -> list[Event]:
    if not _is_done(watch, task, findings):
        return [_alert(state, watch, findings, [], now)]
    notes = ["This task is done, and has left the watchlist."]
    return [_alert(state, watch, findings, notes, now), *ended(state, watch, "done", now)]


def _is_done(watch: Watch, task: Task, findings: tuple[Finding, ...]) -> bool:
    if not task.remove_when_done or watch.awaited:
        return False
    if watch.assignment.judged:
        return watch.met
    if watch.assignment.type == "job-finished":  # yesterday's run is not the one that is awaited
        began = (watch.watched_from or 0) - MINUTE
        return any((finding.occurred or 0) >= began for finding in findings)
    return not any(finding.id in watch.unapplied for finding in findings)


def _alert(
    state: State, watch: Watch, findings: tuple[Finding, ...], notes: list[str], now: float
) -> AlertRaised:
    if watch.held:
        by = " and ".join(watch.held_by) or "a cooldown or silence"
        notes = [f"Held by {by}: {counted(total(watch.held.values()), 'finding(s)')}.", *notes]
    if watch.turn and watch.turn.is_done and watch.turn.late_since:
        due = say_time(watch.turn.late_since, display_zone(state, watch.connection))
        notes = [f"This check ran late: it was due at {due}.", *notes]
    title = findings_title(watch, findings)
    body = findings_body(state, watch, findings, notes)
    occasion = None
    # A condition may have cleared and returned since a backup, and must then be news.
    if all(finding.occurred is not None for finding in findings):
        ids = sorted(finding.id for finding in findings)
        occasion = (watch.connection, watch.watched_from, watch.notified_at, ids)
    alert = make_alert(
        state, now, "finding", title, body, watch=watch, findings=findings, occasion=occasion
    )
    mentions = episodes.of_findings(state, watch, alert)
    known = state.mentioned(alert, mentions[0]) if len(mentions) == 1 else None
    if known:
        alert = replace(
            alert, body=f"{alert.body}\n{standing(known, mentions[0], alert.zone, now)}"
        )
    return raised(state, replace(alert, mentions=mentions))
