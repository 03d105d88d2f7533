"""When a task reminds (rule 8), and when it ends."""

from collections.abc import Sequence

from msgspec.structs import replace

from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted, one_line
from events.model.times import say_time, show_duration
from events.model.types import AlertRaised, Ending, Event
from events.rules import findings, recurrence
from events.rules.alerts import make_alert, raised
from events.rules.zones import display_zone


def remind(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    if task.repeats:
        return _remind_again(state, watch, task, now)
    due = now if task.start_at is None else task.start_at
    if now < due:
        return []
    occasion = (watch.name, task.start_at or watch.watched_from, watch.endings)
    reminder = _reminder(state, watch, task, due, now, occasion)
    return [reminder, *findings.ended(state, watch, "reminded", now)]


def _remind_again(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    fell_due = recurrence.fall_due(watch, task, now)
    if fell_due is None:
        return end(state, watch, task, now)
    zone = display_zone(state, watch.connection)
    first = fell_due.late_since or fell_due.due
    notes = []
    if first < fell_due.due:
        notes.append(f"It also stands for the times since, up to {say_time(fell_due.due, zone)}.")
    following = recurrence.next_time(replace(watch, due_after=fell_due.due), task)
    notes.append(f"The next is at {say_time(following, zone)}." if following else "It is the last.")
    # After a clock was set back by days, a time may come again, and must then be a new alert.
    occasion = (watch.name, fell_due.due, watch.turns)
    return [fell_due, _reminder(state, watch, task, first, now, occasion, notes)]


def _reminder(
    state: State,
    watch: Watch,
    task: Task,
    due: float,
    now: float,
    occasion: object,
    notes: Sequence[str] = (),
) -> AlertRaised:
    when = say_time(due, display_zone(state, watch.connection))
    title = f"Reminder: {watch.name}"
    timing = f"It is due at {when}."
    if now - due > recurrence.LATE:
        title = f"Reminder (late): {watch.name}"
        timing = f"This is late by {show_duration(now - due)}: it was due at {when}."
    lines = [task.reason, " ".join([timing, *notes])]
    if watch.name not in one_line(title, 200):
        lines.insert(0, watch.name)
    body = "\n".join(filter(None, lines))
    alert = make_alert(state, now, "reminder", title, body, watch=watch, occasion=occasion)
    return raised(state, alert)


def end(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """End a task whose time or number of checks is up. What it holds goes out with it."""
    ending: Ending
    if task.expires_at is not None and now >= task.expires_at:
        ending = "expired"
        why = f"it expired at {say_time(task.expires_at, display_zone(state, watch.connection))}"
    elif task.is_reminder:
        return []
    elif task.max_checks is not None and watch.check_count >= task.max_checks:
        ending = "max-checks"
        why = f"it has had its {counted(task.max_checks, 'check(s)')} (maxChecks)"
    elif task.remove_when_done and _has_told_all(watch):
        ending = "done"
        why = "all that it waited for has been reported"
    else:
        return []
    title = f"Task ended: {watch.name}"
    body = f"This {'no longer reminds' if task.is_reminder else 'is no longer watched'}: {why}."
    occasion = (why, watch.watched_from, watch.endings)
    done = make_alert(state, now, "done", title, body, watch=watch, occasion=occasion)
    held = findings.flush(state, watch, now)
    return [*held, raised(state, done), *findings.ended(state, watch, ending, now)]


def _has_told_all(watch: Watch) -> bool:
    """As when the last request that a watch waited for is edited out of it."""
    if watch.awaited != 0 or watch.assignment.judged:
        return False
    is_read_up = not (watch.widened or watch.capped)
    return is_read_up and not (watch.waiting or watch.held)
