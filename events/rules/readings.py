"""Rules 1 and 2: how far back a task reads, and what is new in a reading."""

from events.model import subjects
from events.model.errors import Fault
from events.model.finding import LOOK_BACK, NO_LONGER_WATCHED, Finding, Reading, Window
from events.model.state import State, Watch
from events.model.task import Task
from events.model.types import Checked, Event
from events.rules import health, identity, limits

_CUT = "SAP has more results than one check reads, so some may go unseen."


def window(watch: Watch, task: Task, now: float) -> Window:
    """A first check looks back from when watching began, however late it is made."""
    began = max(watch.watched_from or watch.changed_at, task.start_at or 0)
    waited = 0.0
    if watch.capped or watch.read_until is None:
        waited = max(now - began, 0)
    # An edit may have changed what it would have found.
    proven = max(began, watch.changed_at) - LOOK_BACK
    if watch.occurrences:
        newest = next(reversed(watch.occurrences.values()))
        proven = max(proven, newest.occurred or 0)
    return Window(watch.read_until, watch.widened, watch.capped, waited, proven)


def observe(
    watch: Watch, task: Task, reading: Reading, read_at: float, now: float
) -> Checked | None:
    """What differs from the last reading; None for a quiet check."""
    findings = reading.findings
    if reading.value is not None:
        findings = _count_as_finding(watch, task, reading)
    crossed: dict[str, float] = {}
    instances: tuple[str, ...] = ()
    if reading.limits or reading.instances:
        counting, crossed = limits.sustained(watch, reading, read_at)
        missing, instances = limits.roll_call(watch, reading)
        findings += (*counting, *missing)
    if findings or watch.conditions:
        appeared, changed, cleared = _compare(watch, findings, reading)
    else:
        appeared, changed, cleared = (), (), ()
    has_news = appeared or changed or cleared or reading.mended or reading.left
    has_moved = crossed != watch.crossed or instances != watch.instances
    if not (has_news or has_moved) and _is_steady(watch, reading):
        return None
    return Checked(
        now,
        watch.id,
        read_at,
        appeared,
        changed,
        cleared,
        reading.cut,
        reading.value,
        reading.note,
        reading.awaited,
        became=_became(watch, reading, cleared),
        mended=reading.mended,
        backlogs=reading.backlogs or {},
        left=reading.left or {},
        churn=watch.churn + 1 if appeared and cleared and _lacks_keys(watch, task) else 0,
        crossed=crossed,
        instances=instances,
    )


def _became(watch: Watch, reading: Reading, cleared: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    cleared += tuple(id for ids in (reading.left or {}).values() for id in ids)
    if not cleared:
        return {}
    if watch.widened:  # it is no longer asked for, which says nothing of it
        return {NO_LONGER_WATCHED: cleared}
    gone = set(cleared)
    fates = {}
    for became, ids in (reading.became or {}).items():
        if not gone.isdisjoint(ids):  # or it is still there, under another id
            fates[became] = tuple(id for id in ids if id in gone)
    return fates


def _lacks_keys(watch: Watch, task: Task) -> bool:
    return watch.assignment.type == "query" and not any(
        key.lower() == "keys" for key in task.check or ()
    )


def _is_steady(watch: Watch, reading: Reading) -> bool:
    before = (watch.cut, watch.value, watch.note, watch.awaited)
    return before == (reading.cut, reading.value, reading.note, reading.awaited)


def _compare(
    watch: Watch, findings: tuple[Finding, ...], reading: Reading
) -> tuple[tuple[Finding, ...], tuple[Finding, ...], tuple[str, ...]]:
    """Those that have appeared, oldest first; those that have changed; and the ids that cleared."""
    appeared: dict[str, Finding] = {}
    changed = []
    present = set()
    for finding in identity.recognise(watch, findings):
        if finding.occurred is not None:
            # It cannot change, though another source may word it differently.
            if finding.id not in watch.occurrences:
                appeared[finding.id] = finding
        elif finding.id not in present:  # rows that share their key columns are one finding
            present.add(finding.id)
            if finding.id not in watch.conditions:
                appeared[finding.id] = finding
            elif _has_changed(watch, finding):
                changed.append(finding)
    cleared: tuple[str, ...] = ()
    if not reading.cut:
        absent = (id for id in watch.conditions if id not in present)
        cleared = tuple(id for id in absent if not id.startswith(reading.unseen))
    oldest_first = sorted(appeared.values(), key=lambda finding: finding.time or 0)
    return tuple(oldest_first), tuple(changed), cleared


def _has_changed(watch: Watch, condition: Finding) -> bool:
    """New wording matters only while it may still be reported."""
    if watch.conditions[condition.id].summary == condition.summary:
        return False
    return condition.id in watch.dismissed or condition.id in watch.waiting


def _count_as_finding(watch: Watch, task: Task, reading: Reading) -> tuple[Finding, ...]:
    """A lone COUNT(*) is one condition: its value exceeds the threshold."""
    if (reading.value or 0) <= task.alert_threshold:
        return ()
    value = f"at least {reading.value}" if reading.cut else f"{reading.value}"
    summary = f"The count is {value}, above the threshold of {task.alert_threshold:g}"
    return (Finding("count", summary, "count(s)", title=f"Count is {value}: {watch.name}"),)


def checked(state: State, event: Checked) -> list[Event]:
    """A check with news. Results that are cut raise one problem."""
    fault = Fault("bad-reply", _CUT) if event.cut else None
    return [event, *health.flag(state, subjects.cut(event.task), fault, event.at)]
