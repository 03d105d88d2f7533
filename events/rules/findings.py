"""Rules 1 to 4 and 11: from a reading to at most one alert."""

from msgspec.structs import replace

from events.model.errors import Fault
from events.model.finding import LOOK_BACK, Finding, Reading, Verdict, Window
from events.model.state import MODEL, State, Watch
from events.model.task import Task
from events.model.text import counted
from events.model.times import MINUTE
from events.model.types import (
    AlertRaised,
    Checked,
    Ending,
    Event,
    FindingsHeld,
    HoldReason,
    Judged,
    TaskEnded,
)
from events.rules import health, identity
from events.rules.alerts import raise_alert
from events.rules.wording import findings_body, findings_title


def window(watch: Watch, task: Task, now: float) -> Window:
    """Rule 2. A first check looks back from when watching began, however late it is made."""
    began = watch.watched_from or watch.changed_at
    waited = 0.0
    if watch.capped or watch.read_until is None:
        waited = max(now - max(began, task.start_at or 0), 0)
    # An edit may have changed what it would have found.
    proven = max(began, watch.changed_at, task.start_at or 0) - LOOK_BACK
    if watch.occurrences:
        proven = max(proven, next(reversed(watch.occurrences.values())).occurred or 0)
    return Window(watch.read_until, watch.widened, watch.capped, waited, proven)


def observe(
    watch: Watch, task: Task, reading: Reading, read_at: float, now: float
) -> Checked | None:
    """What differs from the last reading; None for a quiet check."""
    findings = reading.findings if reading.value is None else _count(watch, task, reading)
    if findings:
        findings = identity.recognise(watch, findings)
    appeared: dict[str, Finding] = {}
    changed: dict[str, Finding] = {}
    present = set()
    for finding in findings:
        if finding.occurred is not None:
            known = watch.occurrences.get(finding.id)
        elif finding.id in present:
            continue  # rows that share their key columns are one finding
        else:
            known = watch.conditions.get(finding.id)
            present.add(finding.id)
        if known is None:
            appeared[finding.id] = finding
        elif finding.occurred is not None:
            continue  # it cannot change, though another source may word it differently
        elif known.summary != finding.summary and (
            finding.id in watch.dismissed or finding.id in watch.waiting
        ):
            changed[finding.id] = finding
    cleared = () if reading.cut else tuple(id for id in watch.conditions if id not in present)
    steady = (reading.cut, reading.value, reading.note) == (watch.cut, watch.value, watch.note)
    if steady and reading.awaited == watch.awaited and not (appeared or changed or cleared):
        return None
    new = sorted(appeared.values(), key=lambda finding: finding.time or 0)
    return Checked(
        now,
        watch.id,
        read_at,
        tuple(new),
        tuple(changed.values()),
        cleared,
        reading.cut,
        reading.value,
        reading.note,
        reading.awaited,
    )


def _count(watch: Watch, task: Task, reading: Reading) -> tuple[Finding, ...]:
    """A lone COUNT(*) is one condition: its value exceeds the threshold."""
    if (reading.value or 0) <= task.alert_threshold:
        return ()
    value = f"{'at least ' if reading.cut else ''}{reading.value}"
    summary = f"The count is {value}, above the threshold of {task.alert_threshold:g}"
    return (Finding("count", summary, "count(s)", title=f"Count is {value}: {watch.name}"),)


def count(watch: Watch) -> int:
    """Rule 4: the number that is compared with `alertThreshold`."""
    if watch.value is not None:
        return watch.value
    recent = (id for id, f in watch.occurrences.items() if (f.occurred or 0) >= watch.count_from)
    return len({*watch.conditions, *recent, *watch.waiting} - watch.dismissed.keys())


def instructions(watch: Watch, task: Task) -> tuple[str, ...]:
    """The user's words that the model may dismiss a finding under."""
    free_form = watch.assignment.type == "agent" and task.description
    return (task.description, *task.instructions) if free_form else task.instructions


def why_no_model(state: State, watch: Watch, now: float) -> str:
    """Why the model cannot be asked about this task now; "" if it can."""
    if not state.policy.model:
        return "No model is configured."
    if state.is_private(watch, watch.connection):
        return "This data is not shared with the model."
    if health.is_resting(state, MODEL, state.policy.every, now):
        return "The model is auto-paused."
    return ""


def cap(state: State, watch: Watch, now: float) -> list[Event]:
    """Rule 2: results that are cut raise one problem."""
    message = "SAP has more results than one check reads, so some may go unseen. Narrow the task."
    fault = Fault("bad-reply", message) if watch.cut else None
    return health.flag(state, f"cut:{watch.id}", fault, now)


def judge(
    watch: Watch, asked: tuple[str, ...], verdict: Verdict, why_not: str, now: float
) -> list[Event]:
    """Rule 11: take from a verdict only what the model is entitled to say."""
    ids = tuple(id for id in asked if id in watch.unjudged)
    grounds = instructions(watch, watch.task) if watch.task else ()
    open_ids, kept = set(ids), set(verdict.kept)
    dismissed = {
        d.finding: d
        for d in verdict.dismissed
        if d.finding in open_ids and d.finding not in kept and d.instruction in grounds
    }
    verdict = Verdict(
        tuple(id for id in ids if id in kept), tuple(dismissed.values()), verdict.done
    )
    verdict = replace(verdict, done=verdict.done and bool(verdict.kept))
    whole = len(verdict.kept) + len(dismissed) == len(ids)
    why_not = "" if whole else why_not or "The model gave no valid verdict."
    return [Judged(now, watch.id, ids, verdict, why_not)] if ids else []


def hold(state: State, watch: Watch, task: Task, now: float) -> tuple[HoldReason, float] | None:
    """Why this task may not alert now, and until when."""
    if state.silences and (silence := state.silence(watch.connection, watch.id, now)):
        return "silenced", silence.until
    if watch.notified_at is not None and task.cooldown_minutes:
        end = round(watch.notified_at + task.cooldown_minutes * MINUTE, 3)
        if now < end:
            return "cooldown", end
    return None


def settle(state: State, watch: Watch, task: Task, now: float) -> list[Event]:
    """Alert on what is unreported and past the threshold, or hold it until that is allowed."""
    if watch.unjudged or not (watch.waiting or watch.held):
        return []
    qualified = _qualified(watch, task)
    if holding := hold(state, watch, task, now):
        return [FindingsHeld(now, watch.id, tuple(qualified), holding[0])] if qualified else []
    if not (findings := (*watch.held.values(), *qualified.values())):
        return []
    unapplied = any(finding.id in watch.unapplied for finding in findings)
    met = watch.met if watch.assignment.judged else not unapplied
    done = task.remove_when_done and met and not watch.awaited
    notes = ["This task is done, and has left the watchlist."] if done else []
    alert = _alert(state, watch, findings, notes, now)
    return [alert, ended(watch, "done", now)] if done else [alert]


def ended(watch: Watch, why: Ending, now: float) -> TaskEnded:
    return TaskEnded(now, watch.id, why, watch.endings + 1)


def flush(state: State, watch: Watch, now: float) -> list[Event]:
    """Send what is held, as the task's memory is about to go."""
    qualified = _qualified(watch, watch.task) if watch.task else {}
    findings = tuple({**watch.held, **qualified, **watch.unjudged}.values())
    notes = ["Note: instructions not applied. The task changed."] if watch.unjudged else []
    return [_alert(state, watch, findings, notes, now)] if findings else []


def _qualified(watch: Watch, task: Task) -> dict[str, Finding]:
    threshold = task.alert_threshold
    return watch.waiting if watch.waiting and (not threshold or count(watch) > threshold) else {}


def _alert(
    state: State, watch: Watch, findings: tuple[Finding, ...], notes: list[str], now: float
) -> AlertRaised:
    if watch.held:
        notes = [f"A cooldown or silence held {counted(len(watch.held), 'finding(s)')}.", *notes]
    title, body = findings_title(watch, findings), findings_body(state, watch, findings, notes)
    occasion = None
    # A condition may have cleared and returned since a backup, and must then be news.
    if all(finding.occurred is not None for finding in findings):
        ids = sorted(finding.id for finding in findings)
        occasion = (watch.connection, watch.watched_from, watch.notified_at, ids)
    return raise_alert(
        state, now, "finding", title, body, watch=watch, findings=findings, occasion=occasion
    )
