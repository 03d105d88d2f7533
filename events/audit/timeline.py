"""The log as a readable account. It streams, and beats in which nothing happened share a line."""

from collections.abc import Iterator
from dataclasses import dataclass

from events.audit import words
from events.audit.history import History, Json, Period, was_down
from events.model import types as e
from events.model.policy import CONSOLE
from events.model.state import State
from events.model.text import counted, one_line
from events.model.times import iso, show_duration
from events.rules.health import connection_of


def timeline(
    log: History, period: Period, task: str | None, system: str | None, after: int = 0
) -> Iterator[Json]:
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

    def entry(self, task: str | None, system: str | None) -> Json:
        length = self.ended - self.began
        over = f" over {show_duration(length)}" if length >= 1 else ""
        text = f"{counted(self.checks, 'check(s)')}{over} found nothing new"
        return _entry(self.position, self.began, "quiet", task, system, text)


def _breaks(state: State, event: e.Event) -> Iterator[Json]:
    """What shows only in the time between two events."""
    if event.at < state.at - 1:
        text = f"the clock was set back by {show_duration(state.at - event.at)}"
        yield _entry(state.position, event.at, "clock", None, None, text)
    elif state.running and was_down(state, event) and not isinstance(event, e.ServiceStopped):
        text = f"nothing is recorded for {show_duration(event.at - state.at)}: the host slept"
        yield _entry(state.position, state.at, "gap", None, None, f"{text}, or its clock leapt")


def _news(state: State, event: e.Event, task: str | None, system: str | None) -> Iterator[Json]:
    about, where = _about(state, event)
    if task and about is None and (watch := state.tasks.get(task)):
        system = watch.connection
    if task and about not in (None, task):
        return
    if system and where != system and (where or about):
        return
    if text := _describe(state, event):
        kind = str(event.__struct_config__.tag)
        yield _entry(state.position + 1, event.at, kind, about, where, text)


def _checks(state: State, beat: e.Beat, task: str | None, system: str | None) -> int:
    if system not in (None, beat.connection):
        return 0
    if task is None:
        return len(beat.tasks)
    return int(task in state.tasks and state.tasks[task].number in beat.tasks)


def _entry(
    position: int, at: float, kind: str, task: str | None, system: str | None, text: str
) -> Json:
    return {
        "position": position,
        "at": iso(at),
        "type": kind,
        "taskId": task,
        "connectionId": system,
        "text": one_line(text, 2000),
    }


def _about(state: State, event: e.Event) -> tuple[str | None, str | None]:
    """The task and the system that an event concerns."""
    task, system = getattr(event, "task", None), getattr(event, "connection", None)
    match event:
        case e.AlertRaised(alert=alert):
            return alert.task, alert.connection
        case e.DeliveryTried() | e.Rerouted():
            alert = state.pending[event.channel][event.alert].alert
            return alert.task, alert.connection
        case e.Routed():
            alert = (state.unheard.get(event.alert) or state.unrouted[event.alert]).alert
            return alert.task, alert.connection
        case e.TaskAdded() | e.TaskEdited():
            system = event.document.get("connectionId")
            return task, system if isinstance(system, str) else None
        case e.Silenced() | e.SilenceEnded():
            silence = state.silences[s] if isinstance(s := event.silence, str) else s
            task = silence.task
            system = silence.connections[0] if len(silence.connections) == 1 else None
        case e.Failed() | e.AutoPaused() | e.Recovered() | e.Resumed():
            kind, _, name = (event.subject or "").partition(":")
            task = name if kind in ("task", "invalid", "cut") else None
            system = connection_of(event.subject or "")
    watch = state.tasks.get(task or "")
    return task, watch.connection if watch else system


def _describe(state: State, event: e.Event) -> str:
    """`state` is as it was before the event. Bookkeeping gets no text."""
    subject = (getattr(event, "subject", None) or "all checks").replace(":", " ", 1)
    match event:
        case e.ServiceStarted():
            return f"the service started (version {event.version})"
        case e.ServiceStopped(crashed_after=last):
            if last is None:
                return "the service was stopped"
            return (
                f"the service had crashed or been killed, {show_duration(event.at - last)} before"
            )
        case e.SettingsChanged():
            before, after = map(words.settings_json, (state.policy, event.policy))
            return f"settings changed {words.who(event.origin)}: {words.differences(before, after)}"
        case e.TaskAdded() | e.TaskEdited() | e.TaskRemoved() | e.TaskEnded():
            watch = state.tasks.get(event.task)
            return words.change(event, watch.document if watch else None)
        case e.SystemLearnt(afresh=tasks) if tasks:
            now = f"system {event.system}" if event.system.sid else "perhaps another system"
            return f"it leads to {now}, so {counted(len(tasks), 'task(s)')} started afresh"
        case e.CautionChanged(caution=caution):
            if caution.doubtful_logons > state.caution(event.connection).doubtful_logons:
                return "a logon may have counted as a wrong password"
        case e.CheckAssigned(assignment=got):
            return f"invalid: {got.problem}" if got.problem else f"its check is: {got.label}"
        case e.Beat(fault=fault) | e.CheckFailed(fault=fault) if fault:
            return f"could not check: {fault.message}"
        case e.Checked():
            return _checked(event)
        case e.Planned():
            reads = "; ".join(read.sql or read.tool for read in event.reads)
            return f"the model planned: {reads}" if reads else "its plan was dropped"
        case e.ModelAsked(exchange=asked):
            tokens = asked.error or f"{asked.input_tokens + asked.output_tokens} tokens"
            return f"{asked.model} was asked ({asked.purpose}): {tokens}"
        case e.Judged():
            return words.verdict(event)
        case e.FindingsHeld():
            return words.held(event)
        case e.AlertRaised(alert=alert):
            return f'ALERT "{alert.title}" ({alert.kind} {alert.id})'
        case e.DeliveryTried() if (event.channel, event.outcome) != (CONSOLE, "delivered"):
            detail = f". {event.detail}" if event.detail else ""
            return f"alert {event.alert} to {event.channel}: {event.outcome}{detail}"
        case e.Rerouted():
            to = ", ".join(event.to) or "no other"
            return f"alert {event.alert} went from the removed channel {event.channel} to {to}"
        case e.Routed():
            return f"alert {event.alert} had reached nobody, and went to {', '.join(event.to)}"
        case e.FileSaved(declined=declined) if declined:
            return f"heartbeat.json was saved. {' '.join(declined.values())}"
        case e.Failed():
            return f"{subject} is failing: {event.fault.message}"
        case e.AutoPaused():
            return f"{subject} was auto-paused"
        case e.LogonBlocked():
            return "a logon was refused, so no other is tried"
        case e.Recovered():
            return f"{subject} is no longer failing"
        case e.Paused():
            return f"all checks were paused {words.who(event.origin)}"
        case e.Resumed():
            return f"{subject} resumed {words.who(event.origin)}"
        case e.Silenced(silence=silence):
            what = silence.task or ", ".join(silence.connections).upper()
            length = show_duration(silence.until - event.at)
            return f'{what} silenced for {length} {words.who(event.origin)}: "{silence.reason}"'
        case e.SilenceEnded():
            reason = state.silences[event.silence].reason
            return f'the silence "{reason}" was ended {words.who(event.origin)}'
    return ""


def _checked(event: e.Checked) -> str:
    parts = {
        f"{len(event.appeared)} new: {'; '.join(words.listed(event.appeared, 2))}": event.appeared,
        f"{len(event.changed)} changed": event.changed,
        f"{len(event.cleared)} cleared": event.cleared,
        f"the count is {event.value}": event.value is not None,
        "the result was cut by a cap": event.cut,
        event.note: event.note,
    }
    return f"checked, {', '.join(text for text, holds in parts.items() if holds) or 'nothing new'}"
