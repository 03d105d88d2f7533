"""One event in words. `state` is always as it was before the event."""

from events.audit import words
from events.model import lines, subjects
from events.model import types as e
from events.model.finding import total
from events.model.policy import CONSOLE
from events.model.state import State
from events.model.text import counted
from events.model.times import show_duration, show_time
from events.rules.recurrence import LATE
from events.rules.zones import display_zone


def about(state: State, event: e.Event) -> tuple[str | None, str | None]:
    """The task and the system that an event concerns."""
    task, system = getattr(event, "task", None), getattr(event, "connection", None)
    match event:
        case e.AlertRaised(alert=alert) | e.NoticeRaised(notice=alert):
            return alert.task, alert.connection
        case e.IncidentsInherited(untold=alert):
            return alert.task, alert.connection
        case e.DeliveryTried() | e.Rerouted():
            alert = state.pending[event.channel][event.alert].alert
            return alert.task, alert.connection
        case e.Routed():
            alert = (state.unheard.get(event.alert) or state.unrouted[event.alert]).alert
            return alert.task, alert.connection
        case e.IncidentEvent():
            incident = state.incidents[event.subject][event.cause]
            return incident.task, incident.connection
        case e.TaskAdded() | e.TaskEdited():
            system = event.document.get("connectionId")
            return task, system if isinstance(system, str) else None
        case e.Silenced():
            task, system = _silenced(event.silence)
        case e.SilenceEnded():
            task, system = _silenced(state.silences[event.silence])
        case e.Failed() | e.AutoPaused() | e.Recovered() | e.Resumed() if event.subject:
            subject = subjects.about(event.subject)
            task, system = subject.task, subject.connection
    watch = state.tasks.get(task or "")
    return task, watch.connection if watch else system and lines.system_of(system)


def _silenced(silence: e.Silence) -> tuple[str | None, str | None]:
    return silence.task, silence.connections[0] if len(silence.connections) == 1 else None


def describe(state: State, event: e.Event) -> str:
    """Bookkeeping gets no text."""
    for tell in (
        _of_a_check,
        _of_an_alert,
        _of_an_incident,
        _of_health,
        _of_an_order,
        _of_the_service,
    ):
        text = tell(state, event)
        if text:
            return text
    return ""


def _of_the_service(state: State, event: e.Event) -> str:
    match event:
        case e.ServiceStarted():
            return f"the service started (version {event.version})"
        case e.ServiceStopped() if event.crashed_after is not None:
            ago = show_duration(event.at - event.crashed_after)
            return f"the service had crashed or been killed, {ago} before"
        case e.ServiceStopped():
            return "the service was stopped"
        case e.SystemLearnt(afresh=tasks) if tasks:
            now = f"system {event.system}" if event.system.sid else "perhaps another system"
            return f"it leads to {now}, so {counted(len(tasks), 'task(s)')} started afresh"
        case e.FileSaved(declined=declined) if declined:
            return f"heartbeat.json was saved. {' '.join(declined.values())}"
    return ""


def _of_an_order(state: State, event: e.Event) -> str:
    match event:
        case e.SettingsChanged():
            before, after = map(words.settings_json, (state.policy, event.policy))
            return f"settings changed {words.who(event.origin)}: {words.differences(before, after)}"
        case e.TaskAdded() | e.TaskEdited() | e.TaskRemoved() | e.TaskEnded():
            watch = state.tasks.get(event.task)
            return words.change(event, watch.document if watch else None)
        case e.Paused():
            length = f" for {show_duration(event.until - event.at)}" if event.until else ""
            reason = f': "{event.reason}"' if event.reason else ""
            return f"all checks were paused{length} {words.who(event.origin)}{reason}"
        case e.Resumed():
            what = subjects.in_words(event.subject) if event.subject else "all checks"
            return f"{what} resumed {words.who(event.origin)}"
        case e.Silenced(silence=silence):
            return _of_a_silence(state, silence, event)
        case e.SilenceEnded():
            reason = state.silences[event.silence].reason
            return f'the silence "{reason}" was ended {words.who(event.origin)}'
    return ""


def _of_a_silence(state: State, silence: e.Silence, event: e.Silenced) -> str:
    what = silence.task or ", ".join(silence.connections).upper()
    length = show_duration(silence.until - max(event.at, silence.since))
    when = ""
    if silence.since > event.at:
        when = f" from {show_time(silence.since, display_zone(state))}"
    elif silence.since and event.at - silence.since > LATE:
        when = f", {show_duration(event.at - silence.since)} late,"
    return f'{what} silenced for {length}{when} {words.who_silenced(event)}: "{silence.reason}"'


def _of_a_check(state: State, event: e.Event) -> str:
    match event:
        case e.FellDue(late_since=float(since)):
            return f"it fell due, late by {show_duration(event.at - since)}"
        case e.FellDue():
            return "it fell due"
        case e.CheckAssigned(assignment=got):
            return f"invalid: {got.problem}" if got.problem else f"its check is: {got.label}"
        case e.Beat(fault=fault) | e.CheckFailed(fault=fault) if fault:
            return f"could not check: {fault.message}"
        case e.Checked():
            return f"checked, {', '.join(_results(event)) or 'nothing new'}"
        case e.Gathered():
            return (
                f"{total(event.findings)} conditions are remembered as counts by cause from now on"
            )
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
    return ""


def _results(event: e.Checked) -> list[str]:
    results = []
    if event.appeared:
        results.append(f"{total(event.appeared)} new: {'; '.join(words.listed(event.appeared, 2))}")
    if event.changed:
        results.append(f"{len(event.changed)} changed")
    cleared = sum(id not in event.left for id in event.cleared) + sum(map(len, event.left.values()))
    if cleared:
        results.append(f"{cleared} cleared")
    results += [f"{len(ids)} of those {became}" for became, ids in event.became.items()]
    if event.mended:
        results.append(f"a later run has finished of {', '.join(event.mended[:10])}")
    if event.value is not None:
        results.append(f"the count is {event.value}")
    if event.crossed:
        results.append(f"{counted(len(event.crossed), 'limit(s)')} crossed, and not yet for long")
    if event.cut:
        results.append("the result was cut by a cap")
    if event.note:
        results.append(event.note)
    return results


def _of_an_alert(state: State, event: e.Event) -> str:
    match event:
        case e.AlertRaised(alert=alert):
            return f'ALERT "{alert.title}" ({alert.kind} {alert.id})'
        case e.DeliveryTried() if (event.channel, event.outcome) != (CONSOLE, "delivered"):
            detail = f". {event.detail}" if event.detail else ""
            more = f" and {len(event.along)} more" if event.along else ""
            return f"alert {event.alert}{more} to {event.channel}: {event.outcome}{detail}"
        case e.Rerouted():
            to = ", ".join(event.to) or "no other"
            return f"alert {event.alert} went from the removed channel {event.channel} to {to}"
        case e.Routed():
            return f"alert {event.alert} had reached nobody, and went to {', '.join(event.to)}"
    return ""


def _of_an_incident(state: State, event: e.Event) -> str:
    match event:
        case e.NoticeRaised(notice=notice):
            return f'{notice.notice} notice for {event.channel}: "{notice.title}" ({notice.id})'
        case e.IncidentsInherited(untold=untold) if untold.mentions:
            opened = counted(len(untold.mentions), "incident(s)")
            return f"{opened} opened for what was reported before"
        case e.IncidentAcknowledged() | e.IncidentResolved():
            title = state.incidents[event.subject][event.cause].title
            return f'incident {event.incident}, "{title}", {words.of_incident(event)}'
        case e.ReportSigned():
            return f"the report was signed {words.who(event.origin)}, at the head {event.head}"
    return ""


def _of_health(state: State, event: e.Event) -> str:
    match event:
        case e.CautionChanged(caution=caution):
            if caution.doubtful_logons > state.caution(event.connection).doubtful_logons:
                return "a logon may have counted as a wrong password"
        case e.Failed():
            return f"{subjects.in_words(event.subject)} is failing: {event.fault.message}"
        case e.AutoPaused():
            return f"{subjects.in_words(event.subject)} was auto-paused"
        case e.LogonBlocked():
            return "a logon was refused, so no other is tried"
        case e.Recovered():
            return f"{subjects.in_words(event.subject)} is no longer failing"
    return ""
