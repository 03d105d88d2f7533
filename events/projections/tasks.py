"""Tasks as commands show them."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict, cast

from msgspec.structs import replace

from events.model.alert import FINDINGS_SHOWN, FindingJson
from events.model.effect import without_effect
from events.model.exposure import Notice, Open
from events.model.finding import total
from events.model.schedule import Echo
from events.model.state import State, Watch
from events.model.task import Document, Task
from events.model.text import counted
from events.model.times import iso
from events.model.types import Assignment
from events.rules import blocks, findings, recurrence
from events.rules.merge import declined_lately
from events.rules.wording import CHURN, KEYS_HINT
from events.rules.zones import display_zone, schedule_zone

# The first that applies is the task's state.
_STATES: dict[blocks.Cause, str] = {
    "disabled": "disabled",
    "invalid": "invalid",
    "needs-zone": "needs-zone",
    "not-started": "scheduled",
    "system-auto-paused": "auto-paused",
    "task-auto-paused": "auto-paused",
    "logon-refused": "paused",
    "not-enabled": "paused",
    "paused": "paused",
    "not-due": "scheduled",
}


class Calendar(TypedDict):
    """A task's schedules in words, with their next times."""

    repeats: NotRequired[Open[Echo]]
    deadlines: NotRequired[Open[Echo]]


class ListedTask(Calendar):
    """It has the fields of its document too."""

    id: Open[str]
    checkCount: Open[int]
    lastCheckedAt: NotRequired[Open[str]]
    lastResult: NotRequired[Notice[str]]
    lastNotifiedAt: NotRequired[Open[str]]
    lastNotifiedFindings: NotRequired[Notice[str]]
    checkType: Open[str | None]
    checkLabel: Open[str | None]
    state: Open[str]
    nextAt: NotRequired[Open[str]]
    problem: NotRequired[Open[str]]
    warnings: NotRequired[Open[list[str]]]
    held: NotRequired[Notice[int]]
    private: NotRequired[Open[bool]]


class Dismissed(FindingJson):
    instruction: str
    reason: str
    judgedAgainAt: str | None


class Remembered(TypedDict):
    count: int
    conditions: list[FindingJson]
    belowThreshold: list[FindingJson]
    held: list[FindingJson]
    dismissed: list[Dismissed]


class PlannedJson(TypedDict):
    tool: str
    sql: str
    keys: list[str]


class RuleJson(TypedDict):
    instruction: str
    effect: str


class ShownTask(ListedTask):
    appliedByCode: Open[list[RuleJson]]
    plan: Notice[list[PlannedJson]]
    findings: Notice[Remembered]


def last_result(watch: Watch) -> str:
    if watch.fault:
        return f"Could not check: {watch.fault.message}"
    if watch.note:
        return watch.note
    count = findings.count(watch)
    what = counted(count, "finding(s)") if watch.value is None else f"Count is {count}"
    if watch.cut:
        return f"{what} or more"
    return what if count else "Nothing found"


def stored_task(watch: Watch) -> Document:
    """The task with its bookkeeping, as the extension writes it."""
    task = {"id": watch.id, **watch.document, "checkCount": watch.check_count}
    task.setdefault("enabled", True)
    if watch.tried_at is not None:
        task["lastCheckedAt"] = iso(watch.tried_at)
        task["lastResult"] = last_result(watch)
    if watch.notified_at is not None:
        task["lastNotifiedAt"] = iso(watch.notified_at)
        task["lastNotifiedFindings"] = watch.notified
    return task


def task_state(state: State, watch: Watch, now: float) -> str:
    """One word for what the task is doing."""
    causes = {block.cause for block in blocks.blocks(state, watch, now)}
    for cause, word in _STATES.items():
        if cause in causes:
            return word
    task = watch.task
    if task is None or task.is_reminder:
        return "scheduled"
    holding = findings.hold(state, watch, task, now)
    if holding and holding.reason == "silenced":
        return "silenced"
    if "outside-active-hours" in causes:
        return "outside-active-hours"
    if holding:
        return "cooldown"
    return "failing" if watch.fault else "active"


def listed_task(state: State, watch: Watch, now: float) -> ListedTask:
    assignment = watch.assignment
    task = stored_task(watch)
    task["checkType"] = assignment.type or None
    task["checkLabel"] = assignment.label or None
    task["state"] = task_state(state, watch, now)
    if assignment.category:
        task.setdefault("category", assignment.category)
    next_at = blocks.next_at(state, watch, now) if state.terms.incidents else None
    optional: dict[str, Any] = {
        "nextAt": next_at and iso(next_at),
        "repeats": None,
        "deadlines": None,
        **_calendar(state, watch, now),
        "problem": assignment.problem,
        "warnings": _warnings(state, watch, now),
        "held": total(watch.held.values()),
        "private": state.is_private(watch, watch.connection),
    }
    for key, value in optional.items():
        task.pop(key, None)  # somebody's typing must not pass for ours
        if value:
            task[key] = value
    return cast(ListedTask, task)


def _calendar(state: State, watch: Watch, now: float) -> Calendar:
    task, deadline = watch.task, watch.assignment.deadline
    echoes: Calendar = {}
    if task and task.repeats and not watch.assignment.problem and state.terms.incidents:
        echoes["repeats"] = recurrence.echo_of(watch, task, now)
    if deadline:
        echoes["deadlines"] = deadline.echo(display_zone(state, watch.connection), now)
    return echoes


def calendar_of_new(state: State, task: Task, assignment: Assignment, now: float) -> Calendar:
    """As it would be, were the task added now."""
    watch = Watch(
        id=task.id,
        number=0,
        document={"connectionId": task.connection_id},
        task=task,
        assignment=replace(assignment, zone=schedule_zone(state, task)),
        watched_from=now,
        due_after=now if task.schedule else None,
    )
    return _calendar(state, watch, now)


def _warnings(state: State, watch: Watch, now: float) -> list[str]:
    warnings = list(without_effect(watch.document).values())
    if watch.churn >= CHURN:
        warnings.append(KEYS_HINT.format(watch.id))
    declined = declined_lately(state, now).get(watch.id)
    if declined:
        warnings.append(declined.removeprefix(f"Task {watch.id}: "))
    return warnings


def shown_task(state: State, watch: Watch, now: float) -> ShownTask:
    """A listed task, and what it remembers."""
    return {
        **listed_task(state, watch, now),
        "appliedByCode": [
            {"instruction": r.instruction, "effect": str(r)} for r in watch.assignment.rules
        ],
        "plan": [{"tool": r.tool, "sql": r.sql, "keys": list(r.keys)} for r in watch.plan],
        "findings": {
            "count": findings.count(watch),
            "conditions": _newest(watch, watch.conditions),
            "belowThreshold": _newest(watch, watch.waiting),
            "held": _newest(watch, watch.held),
            "dismissed": [_dismissed(watch, row) for row in _newest(watch, watch.dismissed)],
        },
    }


def _newest(watch: Watch, ids: Iterable[str]) -> list[FindingJson]:
    rows: list[FindingJson] = []
    for id in list(ids)[-FINDINGS_SHOWN:]:
        finding = watch.seen(id) or watch.held.get(id)
        rows.append({"id": id, "summary": finding.summary if finding else ""})
    return rows


def _dismissed(watch: Watch, row: FindingJson) -> Dismissed:
    dismissal = watch.dismissed[row["id"]]
    return {
        **row,
        "instruction": dismissal.instruction,
        "reason": dismissal.reason,
        "judgedAgainAt": iso(dismissal.again_at) if dismissal.again_at else None,
    }
