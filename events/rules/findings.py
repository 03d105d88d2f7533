"""Rules 3 and 4: from unreported findings to at most one alert."""

from typing import NamedTuple

from events.model.finding import Finding
from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted
from events.model.times import MINUTE
from events.model.types import AlertRaised, Ending, Event, FindingsHeld, HoldReason, TaskEnded
from events.rules.alerts import raise_alert
from events.rules.wording import findings_body, findings_title


class Hold(NamedTuple):
    reason: HoldReason
    until: float


def count(watch: Watch) -> int:
    """The number that is compared with `alertThreshold`."""
    if watch.value is not None:
        return watch.value
    ids = {*watch.conditions, *watch.waiting}
    for id, finding in watch.occurrences.items():
        if (finding.occurred or 0) >= watch.count_from:
            ids.add(id)
    return len(ids - watch.dismissed.keys())


def hold(state: State, watch: Watch, task: Task, now: float) -> Hold | None:
    """Why this task may not alert now, and until when."""
    silence = state.silence(watch.connection, watch.id, now)
    if silence:
        return Hold("silenced", silence.until)
    if watch.notified_at is not None and task.cooldown_minutes:
        end = round(watch.notified_at + task.cooldown_minutes * MINUTE, 3)
        if now < end:
            return Hold("cooldown", end)
    return None


def settle(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """Alert on what is unreported and past the threshold, or hold it until that is allowed."""
    if watch.unjudged:
        return []
    qualified = _qualified(watch, task)
    if not (qualified or watch.held):
        return []
    holding = hold(state, watch, task, now)
    if holding is None:
        return _report(state, watch, task, (*watch.held.values(), *qualified.values()), now)
    if qualified:
        return [FindingsHeld(now, watch.id, tuple(qualified), holding.reason)]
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


def ended(watch: Watch, why: Ending, now: float) -> TaskEnded:
    return TaskEnded(now, watch.id, why, watch.endings + 1)


def _qualified(watch: Watch, task: Task) -> dict[str, Finding]:
    threshold = task.alert_threshold
    if watch.waiting and threshold and count(watch) <= threshold:
        return {}
    return watch.waiting


def _report(
    state: State, watch: Watch, task: Task, findings: tuple[Finding, ...], now: float
) -> list[Event]:
    if not _is_done(watch, task, findings):
        return [_alert(state, watch, findings, [], now)]
    notes = ["This task is done, and has left the watchlist."]
    return [_alert(state, watch, findings, notes, now), ended(watch, "done", now)]


def _is_done(watch: Watch, task: Task, findings: tuple[Finding, ...]) -> bool:
    if not task.remove_when_done or watch.awaited:
        return False
    if watch.assignment.judged:
        return watch.met
    return not any(finding.id in watch.unapplied for finding in findings)


def _alert(
    state: State, watch: Watch, findings: tuple[Finding, ...], notes: list[str], now: float
) -> AlertRaised:
    if watch.held:
        notes = [f"A cooldown or silence held {counted(len(watch.held), 'finding(s)')}.", *notes]
    title = findings_title(watch, findings)
    body = findings_body(state, watch, findings, notes)
    occasion = None
    # A condition may have cleared and returned since a backup, and must then be news.
    if all(finding.occurred is not None for finding in findings):
        ids = sorted(finding.id for finding in findings)
        occasion = (watch.connection, watch.watched_from, watch.notified_at, ids)
    return raise_alert(
        state, now, "finding", title, body, watch=watch, findings=findings, occasion=occasion
    )
