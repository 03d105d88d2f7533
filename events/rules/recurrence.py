"""Rule 15: when a task that does not go with every beat is due."""

import math
from collections.abc import Iterator
from itertools import count, takewhile

from events.model.schedule import Echo, echo
from events.model.state import State, Watch
from events.model.task import Task
from events.model.times import MINUTE, show_duration
from events.model.types import FellDue
from events.rules.active_hours import active_window

LATE = 5.0  # seconds after which a reminder or a scheduled check says so
USUAL = 5 * MINUTE  # a longer setting makes a dear check no rarer still
LONG = 15 * MINUTE  # any longer interval keeps its phase, and no retry waits for longer


# Schedules, and reminders with `every`


def times(watch: Watch, task: Task) -> Iterator[float]:
    """Those that the log does not have yet, so missed ones too."""
    if task.schedule:
        after = max(watch.due_after or 0, (task.start_at or 0) - 0.001)
        coming = task.schedule.after(after, _zone(watch))
    else:
        first, every = _first_and_every(watch, task)
        done = 0
        if watch.due_after is not None:
            done = max(_intervals(first, watch.due_after, every) + 1, 0)
        coming = (round(first + number * every, 3) for number in count(done))
    return takewhile(lambda time: time <= (task.expires_at or math.inf), coming)


def next_time(watch: Watch, task: Task) -> float | None:
    return next(times(watch, task), None)


def fall_due(watch: Watch, task: Task, now: float) -> FellDue | None:
    """Several that were missed make one."""
    first = next_time(watch, task)
    if first is None or now < first:
        return None
    until = min(now, task.expires_at or math.inf)
    if task.schedule:
        due = task.schedule.latest(until, _zone(watch)) or first
    else:
        start, every = _first_and_every(watch, task)
        due = round(start + _intervals(start, until, every) * every, 3)
    return FellDue(now, watch.id, due, late_since=first if now - first > LATE else None)


def echo_of(watch: Watch, task: Task, now: float) -> Echo:
    words = f"every {show_duration(task.every or 0)}"
    if task.schedule:
        words = task.schedule.in_words(_zone(watch), now)
    return echo(words, times(watch, task))


def _zone(watch: Watch) -> str:
    return watch.assignment.zone or "UTC"  # which is between an edit and its review


def _first_and_every(watch: Watch, task: Task) -> tuple[float, float]:
    assert task.every
    return task.start_at or _began(watch) + task.every, task.every


def _began(watch: Watch) -> float:
    return watch.watched_from or watch.changed_at


def _intervals(start: float, end: float, every: float) -> int:
    return math.floor((end - start + 0.0005) / every)  # the clock counts milliseconds


# Checks


def interval(state: State, task: Task) -> float:
    if task.every:
        return task.every
    every, watch = state.policy.every, state.tasks.get(task.id)
    if watch is None or watch.assignment.slower == 1:
        return every
    return max(every, min(every, USUAL) * watch.assignment.slower)


def has_own_times(state: State, task: Task) -> bool:
    """Such a check takes part in beats only from when it is due until it has succeeded."""
    every = interval(state, task)
    return task.schedule is not None or every > state.policy.every or every > LONG


def beat_interval(state: State, task: Task) -> float:
    if has_own_times(state, task):
        return min(state.policy.every, LONG)
    return interval(state, task)


def is_due(state: State, watch: Watch, task: Task, now: float) -> bool:
    """Of a check with its own times."""
    if watch.fault:
        return True
    if task.schedule:
        return watch.turn is not None and not watch.turn.is_done
    return watch.needs_first_look or now >= next_in_phase(state, watch, task)


def next_in_phase(state: State, watch: Watch, task: Task) -> float:
    """After its last check. It counts from when the task or the active hours began."""
    every = interval(state, task)
    start = max(_began(watch), task.start_at or 0)
    if every > LONG:
        start -= start % MINUTE  # so that tasks that were added together share their beats
    if watch.tried_at is None:
        return start
    opened, _ = active_window(state, watch.connection, watch.tried_at, task.active_hours)
    start = max(start, opened)
    return round(start + (_intervals(start, watch.tried_at, every) + 1) * every, 3)
