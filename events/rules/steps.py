"""What a task does next, beats aside. Its Watcher does that, and a what-if does the same."""

from typing import Literal, NamedTuple

from events.model import subjects
from events.model.errors import Fault
from events.model.finding import Verdict
from events.model.state import State, Watch
from events.model.task import Task
from events.model.types import Event
from events.rules import (
    backlogs,
    blocks,
    endings,
    findings,
    health,
    inheritance,
    recurrence,
    resolutions,
    sifting,
    verdicts,
)


class Step(NamedTuple):
    kind: Literal[
        "remind", "judge", "ask-model", "inherit", "report", "resolve", "gather", "end", "fall-due"
    ]
    events: list[Event]


def next_step(state: State, watch: Watch, now: float, *, busy: bool) -> Step | None:
    """Take it, and ask again, until there is none. A task is `busy` while it awaits an answer."""
    task = watch.task
    if task is None or not task.enabled:
        return None
    if task.is_reminder:
        if watch.assignment.problem:
            return None
        return _if_any(Step("remind", endings.remind(state, watch, task, now)))
    if watch.unjudged and not busy:
        return _judging(state, watch, task, now)
    report = findings.settle(state, watch, task, now)
    if report:
        return Step("report", report)
    # A task that is back has first to see what is still there.
    if watch.has_orphans and not (watch.capped or findings.is_too_few(watch, task)):
        return Step("inherit", [inheritance.revive(state, watch, now)])
    resolved = resolutions.settle(state, watch, task, now)
    if resolved or busy:
        return _if_any(Step("resolve", resolved))
    gathered = backlogs.gather(state, watch, now)
    if gathered:
        return Step("gather", gathered)
    ended = endings.end(state, watch, task, now)
    if ended:
        return Step("end", ended)
    has_times = task.repeats and not watch.assignment.problem
    fell_due = recurrence.fall_due(watch, task, now) if has_times else None
    return Step("fall-due", [fell_due]) if fell_due else None


def _if_any(step: Step) -> Step | None:
    return step if step.events else None


def _judging(state: State, watch: Watch, task: Task, now: float) -> Step:
    sifted = sifting.sift(watch, task, now)
    if sifted:
        return Step("judge", sifted)
    ids = tuple(watch.unjudged)
    if not verdicts.instructions(watch, task):
        return Step("judge", verdicts.judge(watch, ids, Verdict(kept=ids), "", now))
    why_not = verdicts.why_no_model(state, watch, now)
    if why_not:
        return Step("judge", verdicts.judge(watch, ids, Verdict(), why_not, now))
    return Step("ask-model", [])


def may_have_a_step(state: State, watch: Watch, task: Task) -> bool:
    """Whether even a quiet check can lead to an alert, an end, or a rest until its next time."""
    is_unreported = watch.waiting or watch.held or watch.unjudged or watch.has_orphans
    if is_unreported or task.max_checks or task.expires_at:
        return True
    if recurrence.has_own_times(state, task):
        return True
    return resolutions.may_follow_a_quiet_check(state, watch, task)


def next_alarm(state: State, watch: Watch, now: float) -> float | None:
    """The next moment, beats aside, at which the task may have a step to take."""
    task = watch.task
    if task is None or not task.enabled:
        return None
    moments = [task.start_at, task.expires_at]
    if task.repeats:
        moments.append(recurrence.next_time(watch, task))
    elif not task.is_reminder and recurrence.has_own_times(state, task):
        moments.append(recurrence.next_in_phase(state, watch, task))
    if watch.held:
        holding = findings.hold(state, watch, task, now)
        if holding:
            moments.append(holding.until)
    return min((at for at in moments if at is not None and at > now), default=None)


def validity(state: State, watch: Watch, now: float) -> list[Event]:
    """Rule 5: an invalid task raises its problem at once."""
    subject = subjects.invalid(watch.id)
    problem = watch.assignment.problem
    if not problem:
        return health.recover(state, subject, now)
    if watch.enabled and not blocks.awaits_zone(state, watch):
        return health.flag(state, subject, Fault("invalid-task", problem), now)
    if subject in state.health:
        return health.forget(state, subject, now)  # it is no more valid, so nobody is told
    return []
