"""Whether another version of a task may tell anyone less. In doubt, it may."""

from math import inf
from typing import Any

from events.model.policy import Route
from events.model.state import State, Watch
from events.model.task import Document, Task, understand
from events.rules.schedule import every
from events.rules.watchlist import complete

_WHAT_IT_READS = ("connectionId", "category", "reminderOnly", "sampleQuery", "check")
# Without one of these a check has a default, which may be narrower.
_LIMITS = ("type", "olderThan", "percent", "within", "sql", "keys", "transport")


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
    reads_less = not _reads_as_much(ours, new)
    narrower = dict.fromkeys(_WHAT_IT_READS, reads_less) | {
        "enabled": not new.enabled,
        "priority": any(_drops(route, ours, new) for route in state.policy.channels.values()),
        "checkInstructions": not set(new.check_instructions) <= set(ours.check_instructions),
        "condition": new.condition is not None,
        "startAt": ours.is_reminder or (new.start_at or 0) > max(ours.start_at or 0, state.at),
        "expiresAt": (new.expires_at or inf) < (ours.expires_at or inf),
        "maxChecks": (new.max_checks or inf) < (ours.max_checks or inf),
        "removeWhenDone": new.remove_when_done,
        "cooldownMinutes": new.cooldown_minutes > ours.cooldown_minutes,
        "alertThreshold": new.alert_threshold > ours.alert_threshold,
        "every": every(state, new) > every(state, ours),
    }
    return [key for key in keys if narrower.get(key)]


def _drops(route: Route, ours: Task, new: Task) -> bool:
    return ours.priority in route.priorities and new.priority not in route.priorities


def _reads_as_much(ours: Task, new: Task) -> bool:
    for field in ("connection_id", "category", "reminder_only", "sample_query"):
        if getattr(ours, field) != getattr(new, field):
            return False
    if ours.check is None or new.check is None:
        # A filter that was put on one of the extension's tasks, which has a category and no check.
        return new.check is None and ours.check is not None and _only_filters(ours)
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
    return new is None or (ours is not None and _entries(ours) <= _entries(new))


def _entries(value: Any) -> set[str]:
    texts = value if isinstance(value, list) else [value or ""]
    return {entry.strip().upper() for text in texts for entry in str(text).split(",")} - {""}
