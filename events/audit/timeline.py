"""The log as a readable account. It streams, and beats in which nothing happened share a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from events.audit.account import about, describe
from events.audit.history import History, Period, was_down
from events.model import types as e
from events.model.state import State
from events.model.text import counted, one_line
from events.model.times import iso, show_duration


class Entry(TypedDict):
    position: int
    at: str
    type: str
    taskId: str | None
    connectionId: str | None
    text: str


def timeline(
    log: History, period: Period, task: str | None, system: str | None, after: int = 0
) -> Iterator[Entry]:
    """With a task, what bears on it is shown too: its system's troubles, and the service's."""
    first, last = log.span(period)
    state, events = log.replay(max(first, after), last)
    lull: _Lull | None = None
    for event in events:
        if not period.holds(event.at):
            continue
        quiet = isinstance(event, e.Beat) and not event.fault
        entries = [*_breaks(state, event), *(() if quiet else _news(state, event, task, system))]
        if entries and lull:
            yield lull.entry(task, system)
            lull = None
        yield from entries
        if quiet and isinstance(event, e.Beat) and (checks := _checks(state, event, task, system)):
            lull = lull or _Lull(event.at)
            lull.checks += checks
            lull.ended, lull.position = event.at, state.position + 1
    if lull:
        yield lull.entry(task, system)


@dataclass
class _Lull:
    began: float
    ended: float = 0
    position: int = 0
    checks: int = 0

    def entry(self, task: str | None, system: str | None) -> Entry:
        length = self.ended - self.began
        over = f" over {show_duration(length)}" if length >= 1 else ""
        text = f"{counted(self.checks, 'check(s)')}{over} found nothing new"
        return _entry(self.position, self.began, "quiet", task, system, text)


def _breaks(state: State, event: e.Event) -> Iterator[Entry]:
    """What shows only in the time between two events."""
    if event.at < state.at - 1:
        text = f"the clock was set back by {show_duration(state.at - event.at)}"
        yield _entry(state.position, event.at, "clock", None, None, text)
    elif state.running and was_down(state, event) and not isinstance(event, e.ServiceStopped):
        text = f"nothing is recorded for {show_duration(event.at - state.at)}: the host slept"
        yield _entry(state.position, state.at, "gap", None, None, f"{text}, or its clock leapt")


def _news(state: State, event: e.Event, task: str | None, system: str | None) -> Iterator[Entry]:
    its_task, its_system = about(state, event)
    if task and its_task is None and task in state.tasks:
        system = state.tasks[task].connection
    if task and its_task not in (None, task):
        return
    if system and its_system != system and (its_system or its_task):
        return
    text = describe(state, event)
    if text:
        kind = str(event.__struct_config__.tag)
        yield _entry(state.position + 1, event.at, kind, its_task, its_system, text)


def _checks(state: State, beat: e.Beat, task: str | None, system: str | None) -> int:
    if system not in (None, beat.connection):
        return 0
    if task is None:
        return len(beat.tasks)
    return int(task in state.tasks and state.tasks[task].number in beat.tasks)


def _entry(
    position: int, at: float, kind: str, task: str | None, system: str | None, text: str
) -> Entry:
    return {
        "position": position,
        "at": iso(at),
        "type": kind,
        "taskId": task,
        "connectionId": system,
        "text": one_line(text, 2000),
    }
