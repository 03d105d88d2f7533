"""Whether another version of a task may tell anyone less. In doubt, it may."""

from math import inf
from typing import Any

from events.model.policy import Route
from events.model.state import State, Watch
from events.model.task import FIELDS, Document, Task, understand
from events.rules.blocks import every
from events.rules.documents import complete

_SELECTING = [name for name, field in FIELDS.items() if field.selects]
# Without one of these a check has a default, which may be narrower.
_LIMITS = (
    "type",
    "olderThan",
    "percent",
    "within",
    "by",
    "moreThan",
    "for",
    "sql",
    "keys",
    "transport",
)


def task_of(state: State, written: Document) -> Task | None:
    return understand(complete(state, written))


def narrower_fields(state: State, watch: Watch, theirs: Document, keys: list[str]) -> list[str]:
    """Of the fields in which `theirs` differs, those that must not be taken from it."""
    ours = watch.task
    if not keys or ours is None or watch.assignment.problem:
        return []
    new = task_of(state, theirs)
    if new is None:
        return keys
    known = dict.fromkeys(_SELECTING, not _reads_as_much(ours, new)) | _narrower(state, ours, new)
    # A field that nothing here knows of may watch less.
    return [key for key in keys if known.get(key, key in FIELDS and not FIELDS[key].cosmetic)]


def _narrower(state: State, ours: Task, new: Task) -> dict[str, bool]:
    starts_later = (new.start_at or 0) > max(ours.start_at or 0, state.at)
    return {
        "enabled": not new.enabled,
        "priority": any(_drops(route, ours, new) for route in state.policy.channels.values()),
        "checkInstructions": not set(new.check_instructions) <= set(ours.check_instructions),
        "condition": new.condition is not None,
        "startAt": ours.is_reminder or starts_later,
        "expiresAt": _is_sooner(new.expires_at, ours.expires_at),
        "maxChecks": _is_sooner(new.max_checks, ours.max_checks),
        "removeWhenDone": new.remove_when_done,
        "cooldownMinutes": new.cooldown_minutes > ours.cooldown_minutes,
        "alertThreshold": new.alert_threshold > ours.alert_threshold,
        "every": ours.is_reminder or every(state, new) > every(state, ours),
    }


def _is_sooner(end: float | None, other_end: float | None) -> bool:
    return (end or inf) < (other_end or inf)


def _drops(route: Route, ours: Task, new: Task) -> bool:
    return ours.priority in route.priorities and new.priority not in route.priorities


def _reads_as_much(ours: Task, new: Task) -> bool:
    for field in ("connection_id", "category", "reminder_only", "sample_query"):
        if getattr(ours, field) != getattr(new, field):
            return False
    if ours.check is None:
        return False
    if new.check is None:  # one of the extension's tasks, on which a filter may have been put
        return _only_filters(ours)
    keys = ours.check.keys() | new.check.keys()
    return all(_lets_through(key, ours.check.get(key), new.check.get(key)) for key in keys)


def _only_filters(task: Task) -> bool:
    check = task.check or {}
    by_category = {"dump": "dumps", "job": "jobs", "idoc": "idocs-error"}
    same_type = check.get("type") == by_category.get(task.category or "")
    return same_type and all(key == "type" or key not in _LIMITS for key in check)


def _lets_through(key: str, ours: Any, new: Any) -> bool:
    if ours == new:
        return True
    if key == "exclude":
        return _entries(new) <= _entries(ours)
    if key in _LIMITS and key != "transport":
        return False
    if new is None:
        return True
    return ours is not None and _entries(ours) <= _entries(new)


def _entries(value: Any) -> set[str]:
    texts = value if isinstance(value, list) else [value or ""]
    return {entry.strip().upper() for text in texts for entry in str(text).split(",")} - {""}
