"""The daily digest, which goes out even when all is well."""

from collections import defaultdict
from dataclasses import dataclass, field

from events.model import subjects
from events.model.policy import ActiveHours
from events.model.state import State, Tally
from events.model.text import counted, one_line
from events.model.times import show_time
from events.model.types import Event
from events.rules.alerts import raise_alert
from events.rules.zones import display_zone

UNCHECKED_SHOWN = 5


@dataclass
class _System:
    tasks: int = 0
    held: int = 0
    unchecked: list[str] = field(default_factory=list)  # why


def next_digest(state: State) -> float | None:
    """When the next one is due. One that was missed while the service was down is in the past."""
    minute = state.policy.digest
    if minute is None:
        return None
    window = ActiveHours(minute, minute + 1)
    zone = display_zone(state)
    due = window.next_open(state.digest_at, zone)
    if due > state.digest_at:
        return due
    return window.next_open(state.digest_at + 60, zone)


def digest(state: State, head: str, now: float) -> list[Event]:
    due = next_digest(state)
    if due is None or now < due:
        return []
    systems = _by_system(state)
    lines = [f"Since {show_time(state.digest_at, display_zone(state))}"]
    all_checked = not systems[None].unchecked
    for id in state.policy.connections:
        tally = state.tallies.get(id, Tally())
        lines.append(_summary(id, systems[id], tally))
        lines += _unchecked_lines(systems[id])
        if not _was_all_checked(systems[id], tally):
            all_checked = False
    lines += _unchecked_lines(systems[None])
    lines.append(f"Log head: {head}")

    found = sum(tally.found for tally in state.tallies.values())
    title = f"Daily digest: {found} found, {'all' if all_checked else 'not all'} could be checked"
    alert = raise_alert(
        state,
        now,
        "digest",
        title,
        "\n".join(lines),
        subject=subjects.DIGEST,
        priority="low",
        occasion=(state.digest_at, due),
    )
    return [alert]


def _by_system(state: State) -> dict[str | None, _System]:
    """Tasks whose system is not in the settings are under None."""
    systems: dict[str | None, _System] = defaultdict(_System)
    for watch in state.tasks.values():
        if not watch.enabled or watch.assignment.type == "reminder":
            continue
        system = systems[watch.connection if watch.connection in state.policy.connections else None]
        system.tasks += 1
        system.held += len(watch.held)
        if watch.assignment.problem:
            system.unchecked.append(one_line(f"{watch.id}: {watch.assignment.problem}", 200))
        elif watch.fault:
            system.unchecked.append(one_line(f"{watch.id}: {watch.fault.message}", 200))
    for id in state.policy.connections:
        hidden = state.health.get(subjects.dumps(id))
        if hidden:
            systems[id].unchecked.append(hidden.fault.message)
    return systems


def _summary(id: str, system: _System, tally: Tally) -> str:
    return (
        f"{id.upper()}: {counted(system.tasks, 'task(s)')}, {counted(tally.checked, 'check(s)')},"
        f" {tally.found} found, {system.held} held, {tally.dismissed} dismissed,"
        f" {tally.failed} could not be checked"
    )


def _was_all_checked(system: _System, tally: Tally) -> bool:
    if tally.failed or system.unchecked:
        return False
    return tally.checked > 0 or system.tasks == 0


def _unchecked_lines(system: _System) -> list[str]:
    lines = [f"- not checked now: {why}" for why in system.unchecked[:UNCHECKED_SHOWN]]
    if len(system.unchecked) > UNCHECKED_SHOWN:
        lines.append(f"- and {len(system.unchecked) - UNCHECKED_SHOWN} more")
    return lines
