"""A part of a system that fails is one problem, however many tasks need it."""

from msgspec.structs import replace

from events.model import lines, subjects
from events.model.caution import Caution
from events.model.errors import Fault
from events.model.state import State
from events.model.subjects import Subject
from events.model.times import DAY
from events.model.types import CautionChanged, Event, Origin, Resumed
from events.rules import health


def change(state: State, connection: str, caution: Caution, now: float) -> list[Event]:
    before = state.caution(connection)
    if caution == before:
        return []
    events: list[Event] = [CautionChanged(now, connection, caution)]
    for part in sorted(before.barred.keys() - caution.barred.keys()):
        events += health.recover(state, subjects.part(connection, part), now)
    if caution.refused and not before.refused:  # at once, and in a silence too
        fault = Fault("logon-refused", caution.refused, lines.OS_LOGON)
        events += health.flag(state, _os_logon(lines.system_of(connection)), fault, now)
    return events


def _os_logon(connection: str) -> Subject:
    return subjects.part(connection, lines.OS_LOGON)


def _allow_os_logon(state: State, connection: str, origin: Origin, now: float) -> list[Event]:
    line, subject = lines.line(connection, lines.SAPCONTROL), _os_logon(connection)
    if not state.caution(line).refused:
        return []
    events: list[Event] = [CautionChanged(now, line, Caution()), Resumed(now, subject, origin)]
    return events + (health.forget(state, subject, now) if subject in state.health else [])


def review(state: State, connection: str, now: float) -> list[Event]:
    """After a beat: say what has been barred, and forget what no task needs any more."""
    caution = state.caution(connection)
    if not caution.barred or state.silence(connection, None, now):
        return []
    events: list[Event] = []
    kept = {}
    for part, bar in caution.barred.items():
        subject = subjects.part(connection, part)
        if now > bar.until + DAY:
            if subject in state.health:
                events += health.forget(state, subject, now)
            continue
        kept[part] = bar
        if bar.until > now or bar.failures >= health.STRIKES:
            events += health.flag(state, subject, bar.fault, now)
    if kept != caution.barred:
        events.append(CautionChanged(now, connection, replace(caution, barred=kept)))
    return events


def resume(state: State, id: str | None, origin: Origin, now: float) -> list[Event]:
    """Allow one more try of what is barred. A logon is allowed only by its connection's name."""
    watch = state.tasks.get(id or "")
    events: list[Event] = []
    for connection in state.policy.connections:
        if id is not None and id.lower() == connection:
            events += _allow(state, connection, origin, now, logon=True)
            events += _allow_os_logon(state, connection, origin, now)
        elif id is None or (watch and watch.connection == connection):
            events += _allow(state, connection, origin, now, logon=False)
    return events


def _allow(
    state: State, connection: str, origin: Origin, now: float, *, logon: bool
) -> list[Event]:
    before = state.caution(connection)
    barred = {part: replace(bar, until=min(bar.until, now)) for part, bar in before.barred.items()}
    after = replace(before, barred=barred)
    if logon:
        after = replace(after, doubtful_logons=max(before.doubtful_logons - 1, 0), answer="")
    if after == before:
        return []
    events: list[Event] = [CautionChanged(now, connection, after)]
    if after.doubtful_logons < before.doubtful_logons:
        events.append(Resumed(now, subjects.connection(connection), origin))
    for part, bar in before.barred.items():
        if bar != barred[part]:
            events.append(Resumed(now, subjects.part(connection, part), origin))
    return events
