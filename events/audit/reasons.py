"""The one reason why a task did or did not alert.

First comes `no-such-task`; then the outcome of the last check, if there was one within an interval;
then why none ran.
"""

from math import inf
from typing import NamedTuple

from events.audit.alerts import DeliveryRecord, Story
from events.audit.case import Case
from events.audit.history import SLACK
from events.audit.words import ENDINGS, WAITS, sentence, who, who_silenced
from events.model import subjects
from events.model import types as e
from events.model.errors import suggest
from events.model.finding import total
from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted
from events.model.times import show_duration
from events.projections.status import pause_terms
from events.rules import blocks, findings, routing

RULES = {
    "alerted": "New findings raise one alert, which is owed to each channel until it accepts.",
    "nothing-new": "Only what is new is reported. The same finding is never reported twice.",
    "below-threshold": "An alert needs a count above alertThreshold, and something unreported.",
    "cooldown": "Findings seen in a cooldown are held, never dropped. They go out when it ends.",
    "silenced": "Findings seen in a silence are held, never dropped. They go out when it ends.",
    "dismissed": "A finding is dismissed only under one of the task's instructions.",
    "check-failed": '"Could not check" is never "all clear". Three failures in a row raise a'
    " problem, and the next success reads on from the last one.",
    "delivery-failed": "An alert is owed to a channel until it accepts, whatever it answers.",
    "paused": "Checks rest in a pause. The first one after it reads on from the last success.",
    "outside-active-hours": "What happens outside active hours is found when they begin.",
    "not-started": "Nothing happens before a task's startAt, or before its first check.",
    "not-due": "A task with a schedule runs at those times, and reads on from its last success.",
    "disabled": "A disabled task is not checked. Enabled again, it looks back 24 hours at most.",
    "no-such-task": "Only what is on the watchlist is checked.",
    "service-down": "While the service is down, only `heartbeat trigger` checks. The first check"
    " after it reads on from the last success.",
}

_FINAL_REFUSALS = (
    "A channel is tried until it accepts. Only a refusal of the message itself is final."
)


def rule_for(reason: str, state: State) -> str:
    """The rule as it was in force then."""
    if reason == "delivery-failed" and not state.terms.owed_for:
        return _FINAL_REFUSALS
    return RULES[reason]


class Reason(NamedTuple):
    name: str
    text: str
    story: Story | None = None  # the alert that it speaks of


def reasons(case: Case) -> list[Reason]:
    """The reason, and then any other that kept checks from running at that time."""
    if (watch := case.state.tasks.get(case.id)) is None:
        return [_no_such_task(case)]
    idle, task = _idle(case, watch), watch.task
    story = case.last_alert
    if task and task.is_reminder and story and [reason.name for reason in idle] == ["not-due"]:
        return [delivered(story, case.state, case.at, case.time(story.alert.at)), *idle]
    if not task or watch.tried_at is None:
        return idle or [Reason("not-started", "It was due, and its first turn had not finished.")]
    # A check takes a while, so with nothing in its way the next may be a little late.
    every = blocks.every(case.state, task)
    if case.at - watch.tried_at <= every + (0 if idle else min(every, SLACK)):
        return [_outcome(case, watch, task), *idle]
    if idle:
        return idle
    if not case.following and case.at - case.last_event_at > every:
        # It is too soon for the log to show a crash for certain.
        text = f"A check was due, and the log ends at {case.time(case.last_event_at)}."
        return [Reason("service-down", f"{text} The service was killed, or was waiting for SAP.")]
    text = f"A check was due, and none had finished since {case.time(watch.tried_at)}."
    return [Reason("check-failed", text)]


def _no_such_task(case: Case) -> Reason:
    change = case.changes[-1] if case.changes else None
    if isinstance(change, e.TaskEnded):
        text = f"The task had ended at {case.time(change.at)}: {ENDINGS[change.why]}."
    elif isinstance(change, e.TaskRemoved):
        text = f"The task had been removed at {case.time(change.at)} {who(change.origin)}."
    elif case.next_added:
        text = "The task did not exist yet."
    else:
        hint = suggest(case.id, case.log.latest.numbers[-1000:])
        text = f'The log knows no task or alert "{case.id}".{hint}'
    if added := case.next_added:
        text += f" It was added{' again' if change else ''} at {case.time(added.at)}."
    return Reason("no-such-task", text)


def _outcome(case: Case, watch: Watch, task: Task) -> Reason:
    position = case.last_check_position(watch, case.state.position)
    check = f"The check at {case.time(watch.tried_at or 0)}"
    story = case.last_alert
    if story and story.position > position and story.alert.kind == "finding":
        return delivered(story, case.state, case.at, case.time(story.alert.at))
    if watch.fault:
        return Reason("check-failed", f"{check} failed. {sentence(watch.fault.message)}")
    if watch.unjudged:
        what = counted(total(watch.unjudged.values()), "finding(s)")
        return Reason(
            "check-failed", f"{check} had not finished: the model had yet to judge {what}."
        )
    if watch.held:
        return _held(case, watch, task)
    count, threshold = findings.count(watch), task.alert_threshold
    if count <= threshold and (watch.waiting or watch.value):
        text = f"{check} counted {count}, which is not above the threshold of {threshold:g}."
        return Reason("below-threshold", text)
    if watch.waiting:  # the threshold was lowered while no Watcher ran
        text = f"{check} counted {count}, which was not above the threshold then in force."
        return Reason("below-threshold", text)
    if (
        case.judged
        and case.judged[0] > position
        and (dismissed := case.judged[1].verdict.dismissed)
    ):
        grounds = " and ".join(dict.fromkeys(f'"{d.instruction}"' for d in dismissed))
        what = counted(len(dismissed), "new finding(s)")
        who = "the model" if case.judged[1].by == "model" else "code"
        return Reason("dismissed", f"{check} saw {what}, which {who} dismissed under {grounds}.")
    if story := case.undelivered() or _just_released(case, watch, position):
        reason = delivered(story, case.state, case.at, case.time(story.alert.at))
        return reason._replace(text=f"{reason.text} {check} found nothing more.")
    if watch.crossed:
        limits = counted(len(watch.crossed), "limit(s)")
        return Reason(
            "below-threshold", f"{check} saw {limits} crossed, and not yet for long enough."
        )
    seen = " What it saw had been reported before." if count and watch.notified else ""
    return Reason("nothing-new", f"{check} ran, and found nothing new.{seen}")


def _just_released(case: Case, watch: Watch, check: int) -> Story | None:
    """What was held may go out a moment before a check ends, as at a trigger: that is one act."""
    story, held = case.last_alert, case.held
    if not (story and held and (watch.tried_at or 0) - story.alert.at < SLACK):
        return None
    was_held = any(finding.id in held.findings for finding in story.alert.findings)
    return (
        story if was_held and case.last_check_position(watch, check - 1) < story.position else None
    )


def _held(case: Case, watch: Watch, task: Task) -> Reason:
    state, number = case.state, total(watch.held.values())
    held = f"{counted(number, 'new finding(s)')} {'was' if number == 1 else 'were'} held"
    if silence := state.silence(watch.connection, watch.id, case.at):
        made = case.silences[silence.id]
        return Reason(
            "silenced",
            f'{held} by the silence "{silence.reason}", until {case.time(silence.until)}.'
            f" It was set at {case.time(made.at)} {who_silenced(made)}.",
        )
    if holding := findings.hold(state, watch, task, case.at):
        return Reason(
            "cooldown",
            f"{held} until {case.time(holding.until)}, by the cooldown of"
            f" {show_duration(task.cooldown_minutes * 60)} after the alert at"
            f" {case.time(watch.notified_at or 0)}.",
        )
    name = case.held.reason if case.held else "cooldown"
    what = "silence" if name == "silenced" else name
    return Reason(name, f"{held} by a {what}. It had ended, and the alert waited for the next run.")


def delivered(story: Story, state: State, at: float, raised: str) -> Reason:
    """`alerted`, unless a channel had not taken the alert by then."""
    text = f'The alert "{story.alert.title}" was raised at {raised}'
    channels = story.to_channels
    failures = {d.channel: why for d in channels if (why := _failure(d, state, at))}
    took = [d.channel for d in channels if d.outcome == "delivered" and d.channel not in failures]
    if failures:
        text += f", but had not reached {' or '.join(failures)}. {' '.join(failures.values())}"
        return Reason(
            "delivery-failed", text + (f" It reached {_all(took)}." if took else ""), story
        )
    waits = "".join(
        f" On {d.channel} it waits for {WAITS[d.hold.reason]}."
        for d in channels
        if d.hold and d.hold.reason
    )
    if took:
        return Reason("alerted", f"{text}, and delivered to {_all(took)}.{waits}", story)
    if owed := [d.channel for d in channels if d.outcome == "pending"]:
        return Reason("alerted", f"{text}, and is still owed to {_all(owed)}.{waits}", story)
    if later := routing.escalates_to(state, story.alert):
        only_if = f"{_all(later)} only if nobody acknowledges its incident in time"
        return Reason("alerted", f"{text}. It goes to {only_if}.", story)
    return Reason("alerted", f"{text}. It was only printed, as no channel was there for it.", story)


def _all(names: list[str]) -> str:
    return " and ".join(names)


def _failure(delivery: DeliveryRecord, state: State, at: float) -> str:
    """Why the channel had not taken the alert at that time; "" if nothing had gone wrong."""
    if at < delivery.routed_at:
        return ""
    if delivery.rerouted and delivery.rerouted.at <= at:
        return "" if delivery.rerouted.to else "The channel was removed from the settings."
    tried = [attempt for attempt in delivery.attempts if attempt.at <= at]
    if not tried and (down := state.health.get(subjects.channel(delivery.channel))):
        return sentence(f"The channel was failing: {down.fault.message}")
    for last in tried[-1:] or delivery.attempts[:1]:
        if last.outcome in ("failed", "refused", "partial"):
            return sentence(last.detail or last.outcome)
    return ""


def _idle(case: Case, watch: Watch) -> list[Reason]:
    """All that kept checks from running. What would outlast the others comes first."""
    found = blocks.blocks(case.state, watch, case.at)
    slowing = [block for block in found if block.cause.endswith("auto-paused")]
    idle = [_blocked(case, watch, block) for block in found if block not in slowing]
    if case.is_down:
        idle.append(Reason("service-down", _down(case)))
    return idle + [_auto_paused(case, watch, block) for block in slowing]


def _blocked(case: Case, watch: Watch, block: blocks.Block) -> Reason:
    match block.cause:
        case "disabled":
            return Reason("disabled", "The task was disabled.")
        case "not-started":
            return Reason("not-started", f"The task was not due until {case.time(block.until)}.")
        case "not-due":
            until = f"until {case.time(block.until)}" if block.until < inf else "before its end"
            return Reason("not-due", f"By its schedule, the task was not due again {until}.")
        case "invalid" | "needs-zone":
            text = f"The task was invalid, so it was not checked. {watch.assignment.problem}"
            return Reason("check-failed", text)
        case "logon-refused":
            return Reason(
                "paused",
                f"{str(watch.connection).upper()} had refused a logon. So as not to lock the user,"
                f" no other was tried until someone ran `heartbeat resume {watch.connection}`.",
            )
        case "outside-active-hours":
            hours = (watch.task and watch.task.active_hours) or case.state.policy.active_hours
            return Reason(
                "outside-active-hours",
                f"It was outside the active hours, {hours}."
                f" They next began at {case.time(block.until)}.",
            )
        case "paused" if case.paused:
            at, by = case.time(case.paused.at), who(case.paused.origin)
            terms = pause_terms(case.state, case.zone)
            return Reason("paused", sentence(f"All checks had been paused at {at} {by}{terms}"))
    return Reason("paused", "All checks were held, as enabled was false in the settings.")


def _auto_paused(case: Case, watch: Watch, block: blocks.Block) -> Reason:
    assert block.health
    what = "The task" if block.cause == "task-auto-paused" else str(watch.connection).upper()
    return Reason(
        "paused",
        f"{what} was auto-paused, having failed since {case.time(block.health.since)}, and was"
        f" tried at a slow pace. {sentence(block.health.fault.message)}",
    )


def _down(case: Case) -> str:
    following, last = case.following, case.time(case.last_event_at)
    if not case.state.running:
        if not (stopped := case.stopped):
            text = "The service had never been started."
        elif stopped.crashed_after is None:
            text = f"The service had been stopped at {case.time(stopped.at)}."
        else:
            text = _crashed(case.time(stopped.crashed_after))
    elif isinstance(following, e.ServiceStopped) and following.crashed_after is not None:
        text = _crashed(last)
    elif following:
        return (
            f"The service recorded nothing from {last} to {case.time(following.at)}: its host was"
            " asleep or stalled, or the clock was set forward."
        )
    else:
        return (
            f"The log ends at {last}, with no record of a stop. The service crashed or was killed"
            " then, unless this is a copy that was made then."
        )
    started = case.next_started
    return text + (f" It was started at {case.time(started.at)}." if started else "")


def _crashed(last: str) -> str:
    return f"The service had crashed or been killed. Its last sign of life was at {last}."
