"""When a task reminds (rule 8), and when it ends."""

from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted, one_line
from events.model.times import say_time, show_duration
from events.model.types import Ending, Event
from events.rules import findings
from events.rules.alerts import make_alert, raised
from events.rules.zones import display_zone

LATE = 5.0  # seconds after which a reminder says that it is late


def remind(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    due = now if task.start_at is None else task.start_at
    if now < due:
        return []
    when = say_time(due, display_zone(state, watch.connection))
    title = f"Reminder: {watch.name}"
    timing = f"It is due at {when}."
    if now - due > LATE:
        title = f"Reminder (late): {watch.name}"
        timing = f"This is late by {show_duration(now - due)}: it was due at {when}."
    lines = [task.reason, timing]
    if watch.name not in one_line(title, 200):
        lines.insert(0, watch.name)
    body = "\n".join(filter(None, lines))
    occasion = (watch.name, task.start_at or watch.watched_from, watch.endings)
    alert = make_alert(state, now, "reminder", title, body, watch=watch, occasion=occasion)
    return [raised(state, alert), *findings.ended(state, watch, "reminded", now)]


def end(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """End a task whose time or number of checks is up. What it holds goes out with it."""
    ending: Ending
    if task.expires_at is not None and now >= task.expires_at:
        ending = "expired"
        why = f"it expired at {say_time(task.expires_at, display_zone(state, watch.connection))}"
    elif task.max_checks is not None and watch.check_count >= task.max_checks:
        ending = "max-checks"
        why = f"it has had its {counted(task.max_checks, 'check(s)')} (maxChecks)"
    elif task.remove_when_done and _has_told_all(watch):
        ending = "done"
        why = "all that it waited for has been reported"
    else:
        return []
    title = f"Task ended: {watch.name}"
    body = f"This is no longer watched: {why}."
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
