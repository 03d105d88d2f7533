"""The daily digest, which goes out even when all is well."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from events.model import subjects
from events.model.finding import total
from events.model.hours import ActiveHours
from events.model.incident import Incident
from events.model.state import State, Tally
from events.model.text import counted, one_line, with_system
from events.model.times import say_time, show_duration
from events.model.types import Event
from events.rules import incidents, recurrence
from events.rules.alerts import make_alert, raised
from events.rules.zones import display_zone

UNCHECKED_SHOWN = 5
OPEN_SHOWN = 15


@dataclass
class _System:
    tasks: int = 0
    has_beats: bool = False  # else it may rightly have had no check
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
    still_open = incidents.worst_first(state, state.open_incidents())
    lines = _open_lines(still_open, now)
    lines.append(f"Since {say_time(state.digest_at, display_zone(state))}")
    all_checked = not systems[None].unchecked
    open_by_system = Counter(incident.connection for incident in still_open)
    for id in state.policy.connections:
        tally = state.tallies.get(id, Tally())
        lines.append(_summary(id, systems[id], tally, open_by_system[id]))
        lines += _unchecked_lines(systems[id])
        if not _was_all_checked(state, systems[id], tally):
            all_checked = False
    lines += _unchecked_lines(systems[None])
    lines.append(f"Log head: {head}")

    found = sum(tally.found for tally in state.tallies.values())
    figures = [f"{found} found", f"{'all' if all_checked else 'not all'} could be checked"]
    if still_open:
        figures.insert(0, counted(len(still_open), "incident(s) open"))
    title = f"Daily digest: {', '.join(figures)}"
    alert = make_alert(
        state,
        now,
        "digest",
        title,
        "\n".join(lines),
        subject=subjects.DIGEST,
        priority="low",
        occasion=(state.digest_at, due),
    )
    return [raised(state, alert)]


def _open_lines(still_open: list[Incident], now: float) -> list[str]:
    lines = []
    for incident in still_open[:OPEN_SHOWN]:
        title = with_system(incident.title, incident.connection)
        age = show_duration(max(now - incident.opened_at, 0))
        taken = f"{incident.acknowledged.by} has it" if incident.acknowledged else "nobody has it"
        lines.append(one_line(f"- {title} ({incident.id}, open for {age}, {taken})"))
    if len(still_open) > OPEN_SHOWN:
        lines.append(f"- and {len(still_open) - OPEN_SHOWN} more")
    return lines


def _by_system(state: State) -> dict[str | None, _System]:
    """Tasks whose system is not in the settings are under None."""
    systems: dict[str | None, _System] = defaultdict(_System)
    for watch in state.tasks.values():
        if not watch.enabled or watch.assignment.type == "reminder":
            continue
        system = systems[watch.connection if watch.connection in state.policy.connections else None]
        system.tasks += 1
        system.has_beats |= not (watch.task and recurrence.has_own_times(state, watch.task))
        system.held += total(watch.held.values())
        if watch.assignment.problem:
            system.unchecked.append(one_line(f"{watch.id}: {watch.assignment.problem}", 200))
        elif watch.fault:
            system.unchecked.append(one_line(f"{watch.id}: {watch.fault.message}", 200))
    for id in state.policy.connections:
        hidden = state.health.get(subjects.dumps(id))
        if hidden:
            systems[id].unchecked.append(hidden.fault.message)
    return systems


def _summary(id: str, system: _System, tally: Tally, still_open: int) -> str:
    lead = f"{still_open} open, " if still_open else ""
    return (
        f"{id.upper()}: {lead}{counted(system.tasks, 'task(s)')},"
        f" {counted(tally.checked, 'check(s)')},"
        f" {tally.found} found, {system.held} held, {tally.dismissed} dismissed,"
        f" {tally.failed} could not be checked"
    )


def _was_all_checked(state: State, system: _System, tally: Tally) -> bool:
    if tally.failed or system.unchecked:
        return False
    return tally.checked > 0 or not system.tasks or not (system.has_beats or state.paused)


def _unchecked_lines(system: _System) -> list[str]:
    lines = [f"- not checked now: {why}" for why in system.unchecked[:UNCHECKED_SHOWN]]
    if len(system.unchecked) > UNCHECKED_SHOWN:
        lines.append(f"- and {len(system.unchecked) - UNCHECKED_SHOWN} more")
    return lines
