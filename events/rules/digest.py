"""The daily digest, which goes out even when all is well."""

from collections import Counter

from events.model.policy import ActiveHours
from events.model.state import State, Tally
from events.model.text import counted, one_line
from events.model.times import show_time
from events.model.types import Event
from events.rules.alerts import raise_alert
from events.rules.zones import display_zone


def next_digest(state: State) -> float | None:
    """When the next one is due. One that was missed while the service was down is in the past."""
    if (minute := state.policy.digest) is None:
        return None
    window, zone = ActiveHours(minute, minute + 1), display_zone(state)
    due = window.next_open(state.digest_at, zone)
    return due if due > state.digest_at else window.next_open(state.digest_at + 60, zone)


def digest(state: State, head: str, now: float) -> list[Event]:
    if (due := next_digest(state)) is None or now < due:
        return []
    tasks: Counter[str | None] = Counter()
    held: Counter[str | None] = Counter()
    blind: dict[str | None, list[str]] = {}
    for watch in state.tasks.values():
        if watch.enabled and watch.assignment.type != "reminder":
            tasks[watch.connection] += 1
            held[watch.connection] += len(watch.held)
            if why := watch.assignment.problem or (watch.fault and watch.fault.message):
                known = watch.connection if watch.connection in state.policy.connections else None
                blind.setdefault(known, []).append(one_line(f"{watch.id}: {why}", 200))

    lines = [f"Since {show_time(state.digest_at, display_zone(state))}"]
    troubled = None in blind
    for id in [*state.policy.connections, None]:
        if id:
            tally = state.tallies.get(id, Tally())
            lines.append(
                f"{id.upper()}: {counted(tasks[id], 'task(s)')},"
                f" {counted(tally.checked, 'check(s)')}, {tally.found} found, {held[id]} held,"
                f" {tally.dismissed} dismissed, {tally.failed} could not be checked"
            )
            troubled |= bool(tally.failed or id in blind or (tasks[id] and not tally.checked))
            if hidden := state.health.get(f"dumps:{id}"):
                blind.setdefault(id, []).append(hidden.fault.message)
                troubled = True
        lines += [f"- not checked now: {line}" for line in blind.get(id, [])[:5]]
        if more := blind.get(id, [])[5:]:
            lines.append(f"- and {len(more)} more")
    lines.append(f"Log head: {head}")
    found = sum(tally.found for tally in state.tallies.values())
    title = f"Daily digest: {found} found, {'not all' if troubled else 'all'} could be checked"
    body = "\n".join(lines)
    occasion = (state.digest_at, due)
    alert = raise_alert(
        state, now, "digest", title, body, subject="digest", priority="low", occasion=occasion
    )
    return [alert]
