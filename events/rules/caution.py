"""A part of a system that fails is one problem, however many tasks need it."""

from msgspec.structs import replace

from events.model.caution import Caution
from events.model.state import State
from events.model.times import DAY
from events.model.types import CautionChanged, Event, Origin, Recovered, Resumed
from events.rules import health


def subject(connection: str, part: str) -> str:
    return f"part:{connection}/{part}"


def change(state: State, connection: str, caution: Caution, now: float) -> list[Event]:
    before = state.caution(connection)
    if caution == before:
        return []
    events: list[Event] = [CautionChanged(now, connection, caution)]
    for part in sorted(before.barred.keys() - caution.barred.keys()):
        events += health.recover(state, subject(connection, part), now)
    return events


def review(state: State, connection: str, now: float) -> list[Event]:
    """After a beat: say what has been barred, and forget what no task needs any more."""
    caution = state.caution(connection)
    if not caution.barred or state.silence(connection, None, now):
        return []
    events: list[Event] = []
    kept = {}
    for part, bar in caution.barred.items():
        about = subject(connection, part)
        if now > bar.until + DAY:
            if about in state.health:
                events.append(Recovered(now, about))
            continue
        kept[part] = bar
        if bar.until > now or bar.failures >= health.STRIKES:
            events += health.flag(state, about, bar.fault, now)
    if kept != caution.barred:
        events.append(CautionChanged(now, connection, replace(caution, barred=kept)))
    return events


def resume(state: State, id: str | None, origin: Origin, now: float) -> list[Event]:
    """Allow one more try of what is barred. A logon is allowed only by its connection's name."""
    watch = state.tasks.get(id or "")
    events: list[Event] = []
    for connection in state.policy.connections:
        named = id is not None and id.lower() == connection
        before = after = state.caution(connection)
        if named or id is None or (watch and watch.connection == connection):
            barred = {p: replace(bar, until=min(bar.until, now)) for p, bar in after.barred.items()}
            after = replace(after, barred=barred)
        if named:
            after = replace(after, doubtful_logons=max(after.doubtful_logons - 1, 0), answer="")
        if after == before:
            continue
        events.append(CautionChanged(now, connection, after))
        if after.doubtful_logons < before.doubtful_logons:
            events.append(Resumed(now, f"connection:{connection}", origin))
        for part, bar in before.barred.items():
            if bar != after.barred[part]:
                events.append(Resumed(now, subject(connection, part), origin))
    return events
