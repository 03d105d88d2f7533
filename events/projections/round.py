"""The morning round: how each check stands on each system."""

from collections import Counter, defaultdict
from typing import TypedDict

from events.model import subjects
from events.model.exposure import Open, SystemName
from events.model.finding import total
from events.model.state import State, Watch
from events.model.times import MINUTE, iso
from events.projections.status import connection_state
from events.projections.tasks import task_state
from events.rules import blocks

STALE_AFTER = 2  # intervals without a check, and a minute
_RUNNING = ("active", "cooldown", "silenced")


class Cell(TypedDict):
    check: Open[str]
    tasks: Open[int]
    openIncidents: Open[int]
    result: Open[str]  # "ok" only if it was checked lately, and nothing is open or held


class SystemRow(TypedDict):
    id: SystemName[str]
    state: Open[str]
    lastSuccessAt: Open[str | None]
    checks: Open[list[Cell]]


def systems_by_checks(state: State, now: float) -> list[SystemRow]:
    watches: dict[str | None, dict[str, list[Watch]]] = defaultdict(lambda: defaultdict(list))
    for watch in state.tasks.values():
        if watch.enabled and watch.assignment.type != "reminder":
            watches[watch.connection][watch.assignment.type or "invalid"].append(watch)
    return [
        {
            "id": id,
            "state": connection_state(state, line, now),
            "lastSuccessAt": iso(state.last_success[line]) if line in state.last_success else None,
            "checks": [_cell(state, check, some, now) for check, some in watches[id].items()],
        }
        for id, line in blocks.main_lines(state).items()
    ]


def _cell(state: State, check: str, watches: list[Watch], now: float) -> Cell:
    own = (subject for watch in watches for subject in subjects.of_task(watch.id))
    still_open = sum(1 for subject in own for _ in state.open_incidents(subject))
    doubts = Counter(filter(None, (_doubt(state, watch, now) for watch in watches)))
    words = [f"{still_open} open"] if still_open else []
    words += [doubt for doubt, _ in doubts.most_common(1)]
    return {
        "check": check,
        "tasks": len(watches),
        "openIncidents": still_open,
        "result": ", ".join(words) or "ok",
    }


def _doubt(state: State, watch: Watch, now: float) -> str:
    """Why the task does not vouch for the system now."""
    word = task_state(state, watch, now)
    if watch.fault:
        return "failing"
    awaits_its_time = word == "scheduled" and watch.turns > 0
    if (word not in _RUNNING and not awaits_its_time) or watch.task is None:
        return word
    if watch.tried_at is None:
        return "not checked"
    is_stale = now - watch.tried_at > STALE_AFTER * blocks.every(state, watch.task) + MINUTE
    if is_stale and not awaits_its_time:
        return "stale"
    if watch.cut:
        return "cut"
    if watch.assignment.type == "dumps" and subjects.dumps(watch.connection or "") in state.health:
        return "hidden"
    return f"{total(watch.held.values())} held" if watch.held else ""
