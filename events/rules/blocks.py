"""Why a task is not running, and until when. The Scheduler acts on this, and the rest word it."""

from contextlib import suppress
from math import inf
from typing import Literal, NamedTuple

from events.model import lines, subjects
from events.model.errors import Question
from events.model.fields import ZoneNeeded
from events.model.hours import ActiveHours
from events.model.state import Health, State, Watch
from events.model.task import TIME_FIELDS, Task, wall_clock
from events.model.times import MINUTE
from events.rules import recurrence
from events.rules.active_hours import active_window, own_hours
from events.rules.zones import zone_for

SLOWEST_PROBE = 15 * MINUTE

# In the order in which they are listed, which docs/audit.md promises for `why`.
Cause = Literal[
    "disabled",
    "not-started",
    "invalid",
    "needs-zone",  # its time lacks a zone, and a system that will give one has not been asked yet
    "not-enabled",  # by the setting
    "paused",  # by the command
    "logon-refused",
    "outside-active-hours",
    "system-auto-paused",
    "task-auto-paused",
    "not-due",  # by its schedule
]


class Block(NamedTuple):
    cause: Cause
    until: float = inf  # of an auto-pause, its next probe; inf where somebody must act
    health: Health | None = None  # of what has failed


def blocks(state: State, watch: Watch, now: float) -> list[Block]:
    """All that holds for the task. A reminder fires whatever holds for its system."""
    found = of_definition(state, watch, now)
    task = watch.task
    if task is None:
        return found + of_system(state, watch.line, now)
    if not task.is_reminder:
        interval = recurrence.beat_interval(state, task)
        found += of_system(state, watch.line, now, interval, own_hours(task))
        found += of_own_failures(state, watch)
    return found + of_schedule(state, watch, task, now)


def of_schedule(state: State, watch: Watch, task: Task, now: float) -> list[Block]:
    if not task.repeats or watch.assignment.problem:
        return []
    if not task.is_reminder and recurrence.is_due(state, watch, task, now):
        return []
    until = recurrence.next_time(watch, task) or inf
    return [Block("not-due", until)] if now < until else []


def of_definition(state: State, watch: Watch, now: float) -> list[Block]:
    found = []
    task = watch.task
    if not watch.enabled:
        found.append(Block("disabled"))
    if task and task.start_at is not None and now < task.start_at:
        found.append(Block("not-started", task.start_at))
    if task is None or watch.assignment.problem:
        found.append(Block("needs-zone" if awaits_zone(state, watch) else "invalid"))
    return found


def of_system(
    state: State,
    line: str,
    now: float,
    interval: float | None = None,
    hours: ActiveHours | None = None,
) -> list[Block]:
    """What holds for all tasks of a line with this interval, which sets the pace of probes."""
    found = of_service(state, now)
    health = state.health.get(subjects.connection(line))
    if health and health.blocked:
        found.append(Block("logon-refused", health=health))
    opens, _ = active_window(state, lines.system_of(line), now, hours)
    if opens > now:
        found.append(Block("outside-active-hours", opens))
    if health and health.paused:
        probe = next_probe(health, interval or state.policy.every)
        found.append(Block("system-auto-paused", probe, health))
    return found


def of_service(state: State, now: float) -> list[Block]:
    found = []
    if not state.policy.enabled:
        found.append(Block("not-enabled"))
    if state.is_paused(now):
        found.append(Block("paused", state.paused_until or inf))
    return found


def of_own_failures(state: State, watch: Watch) -> list[Block]:
    if not (watch.fault and watch.task):
        return []
    health = state.health.get(subjects.task(watch.id))
    if not (health and health.paused):
        return []
    probe = next_probe(health, recurrence.beat_interval(state, watch.task))
    return [Block("task-auto-paused", probe, health)]


def stopping(found: list[Block], now: float) -> Block | None:
    """The first that keeps a check from running now. An auto-pause lets its probes through."""
    for block in found:
        if now < block.until:
            return block
    return None


def find(found: list[Block], *causes: Cause) -> Block | None:
    for block in found:
        if block.cause in causes:
            return block
    return None


def next_probe(health: Health, interval: float) -> float:
    """Rule 6: what is auto-paused is probed at every third interval, or each 15 minutes."""
    pace = max(interval, min(3 * interval, SLOWEST_PROBE))
    # Less half an interval, as `tried_at` is the end of a beat, and the next is asked at its start.
    return health.tried_at + pace - interval / 2


def every(state: State, task: Task) -> float:
    return recurrence.interval(state, task)


def is_checked(watch: Watch) -> bool:
    """Whether the task belongs in beats: it is enabled, valid, and no reminder."""
    task = watch.task
    if task is None or watch.assignment.problem:
        return False
    return task.enabled and not task.is_reminder


def has_wall_clock_time(watch: Watch) -> bool:
    """One that is still to be given its zone."""
    if watch.task:
        schedule = watch.task.schedule
        return schedule is not None and not (schedule.zone or watch.assignment.zone)
    return any(wall_clock(watch.document, key) for key in TIME_FIELDS)


def awaits_zone(state: State, watch: Watch) -> bool:
    if not has_wall_clock_time(watch):
        return False
    with suppress(Question):
        try:
            zone_for(state, watch.connection)
        except ZoneNeeded:
            return True
    return False


def is_in_beats(state: State, watch: Watch, now: float) -> bool:
    """Whether it takes part in the next beat of its system, if nothing blocks that."""
    task = watch.task
    if task is None or not is_checked(watch):
        return False
    return not recurrence.has_own_times(state, task) or recurrence.is_due(state, watch, task, now)


def next_at(state: State, watch: Watch, now: float) -> float | None:
    """When it will next remind or be checked. None where somebody must act first."""
    task = watch.task
    found = blocks(state, watch, now)
    if task is None or any(block.until == inf for block in found):
        return None
    at = max([now, *(block.until for block in found)])
    if task.is_reminder or watch.tried_at is None or find(found, "not-due"):
        return at
    if not is_in_beats(state, watch, now):
        at = max(at, recurrence.next_in_phase(state, watch, task))
    elif watch.fault or not recurrence.has_own_times(state, task):
        at = max(at, watch.tried_at + recurrence.beat_interval(state, task))
    return max(at, active_window(state, watch.connection, at, own_hours(task))[0])


def main_lines(state: State) -> dict[str, str]:
    """By system, the line that stands for it: sapcontrol's only where nothing else is checked."""
    used = {watch.line for watch in state.tasks.values() if is_checked(watch)}
    main = {}
    for id, system in state.policy.connections.items():
        control = lines.line(id, lines.SAPCONTROL)
        is_alone = not system.has_abap or (control in used and id not in used)
        main[id] = control if is_alone else id
    return main
