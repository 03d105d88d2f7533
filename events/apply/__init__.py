"""`apply(state, event)`: the only way that the state changes, live or in replay.

It changes the state in place, as a copy of 10,000 tasks for each event would be too slow.
"""

from collections.abc import Callable
from typing import Any

from events.apply import incidents, memory, owed, tasks
from events.model import subjects
from events.model import types as e
from events.model.errors import Fault
from events.model.finding import total
from events.model.state import Delivery, Health, State, Tally, Turn
from events.model.subjects import Subject

_appliers: dict[type[e.Event], Callable[[State, Any], None]] = {}


def apply(state: State, event: e.Event) -> State:
    if event.at < state.at - 1:
        _clock_went_back(state, event.at)
    state.position += 1
    state.at = event.at
    applier = _appliers.get(type(event))
    if applier:
        applier(state, event)
    return state


def _applies(applier: Callable[[State, Any], None]) -> Callable[[State, Any], None]:
    _appliers[applier.__annotations__["event"]] = applier
    return applier


def _clock_went_back(state: State, now: float) -> None:
    """Else cooldowns and probes would wait for the clock, and an old check would look recent."""
    for watch in (*state.tasks.values(), *state.gone.values()):
        if watch.notified_at and watch.notified_at > now:
            watch.notified_at = now
        if watch.tried_at and watch.tried_at > now:
            watch.tried_at = now
        # Within a day, no time comes twice. Further back, it must not fall silent for that long.
        if watch.due_after and watch.due_after > now + 86400:
            watch.due_after = now
    for health in state.health.values():
        health.tried_at = min(health.tried_at, now)
    if state.digest_at > now + 86400:
        state.digest_at = now
    incidents.clock_went_back(state, now)
    owed.clock_went_back(state, now)


def _fail(state: State, subject: Subject, fault: Fault, at: float, counts: bool = True) -> None:
    health = state.health.setdefault(subject, Health(at, at, fault))
    health.tried_at = at
    health.fault = fault
    if counts:
        health.errors += 1


def _tally(state: State, connection: str | None) -> Tally:
    name = connection or ""
    if name not in state.tallies:
        state.tallies[name] = Tally()
    return state.tallies[name]


def _start_tallies(state: State, at: float) -> None:
    state.digest_at = at
    state.tallies = {}


@_applies
def _log_created(state: State, event: e.LogCreated) -> None:
    state.log_id = event.id


@_applies
def _service_started(state: State, event: e.ServiceStarted) -> None:
    state.running = True


@_applies
def _service_stopped(state: State, event: e.ServiceStopped) -> None:
    state.running = False


@_applies
def _terms_changed(state: State, event: e.TermsChanged) -> None:
    if event.terms.owed_for and not state.terms.owed_for:
        owed.begin_to_keep_track(state)
    if event.terms.incidents and not state.terms.incidents:
        for watch in (*state.tasks.values(), *state.gone.values()):
            watch.has_orphans = bool(watch.conditions)
    state.terms = event.terms


@_applies
def _settings_changed(state: State, event: e.SettingsChanged) -> None:
    if state.policy.digest is None:
        _start_tallies(state, event.at)
    before, after = state.policy.connections, event.policy.connections
    moved = {id for id in before.keys() & after if before[id].address != after[id].address}
    if moved:
        for watch in state.tasks.values():
            if watch.connection in moved:
                watch.widened = True  # it may be another system now
    for name in list(state.maintained):
        if state.policy.maintenance[name] != event.policy.maintenance.get(name):
            del state.maintained[name]
    policy_before, state.policy = state.policy, event.policy
    owed.channels_changed(state, policy_before)


@_applies
def _zone_learnt(state: State, event: e.ZoneLearnt) -> None:
    state.zones[event.connection] = event.zone


@_applies
def _system_learnt(state: State, event: e.SystemLearnt) -> None:
    state.systems[event.connection] = event.system
    for id in event.afresh:
        watch = state.watch(id)
        if watch:
            memory.start_afresh(watch, event.at)
            watch.revision = state.position


@_applies
def _caution_changed(state: State, event: e.CautionChanged) -> None:
    state.cautions[event.connection] = event.caution


@_applies
def _task_added(state: State, event: e.TaskAdded) -> None:
    tasks.added(state, event)


@_applies
def _task_edited(state: State, event: e.TaskEdited) -> None:
    tasks.edited(state, event)


@_applies
def _task_removed(state: State, event: e.TaskRemoved) -> None:
    watch = tasks.leave(state, event.task, event.origin)
    if state.terms.incidents:
        watch.has_orphans = bool(watch.conditions)


@_applies
def _task_ended(state: State, event: e.TaskEnded) -> None:
    watch = tasks.leave(state, event.task, e.SERVICE)
    watch.ended = True
    watch.endings = event.times


@_applies
def _shelved(state: State, event: e.Shelved) -> None:
    memory.shelve(state.gone[event.task], event, state.position)


@_applies
def _recalled(state: State, event: e.Recalled) -> None:
    memory.recall(state.tasks[event.task], event)


@_applies
def _check_assigned(state: State, event: e.CheckAssigned) -> None:
    tasks.assigned(state, event)


@_applies
def _fell_due(state: State, event: e.FellDue) -> None:
    watch = state.tasks[event.task]
    watch.due_after = event.due
    watch.turns += 1
    if watch.task and not watch.task.is_reminder:
        watch.turn = Turn(event.late_since)


@_applies
def _file_saved(state: State, event: e.FileSaved) -> None:
    tasks.file_saved(state, event)


@_applies
def _beat(state: State, event: e.Beat) -> None:
    if event.fault:
        _failed_beat(state, event, event.fault)
        return
    state.last_success[event.line] = event.at
    _tally(state, event.connection).checked += len(event.tasks)
    look_back = state.terms.look_back
    for number in event.tasks:
        memory.succeeded(state.tasks[state.numbers[number]], event.at, event.read_at, look_back)


def _failed_beat(state: State, event: e.Beat, fault: Fault) -> None:
    expected = state.silence(event.connection, None, event.at)
    counts = not (expected or fault.part)
    _fail(state, subjects.connection(event.line), fault, event.at, counts)
    _tally(state, event.connection).failed += len(event.tasks)
    for number in event.tasks:
        memory.failed(state.tasks[state.numbers[number]], event.at, fault)


@_applies
def _checked(state: State, event: e.Checked) -> None:
    watch = state.tasks[event.task]
    memory.checked(watch, event, state.terms)
    incidents.checked(state, event)
    tally = _tally(state, watch.connection)
    tally.checked += 1
    tally.found += total(event.appeared)


@_applies
def _gathered(state: State, event: e.Gathered) -> None:
    memory.gathered(state.tasks[event.task], event)
    incidents.gathered(state, event)


@_applies
def _check_failed(state: State, event: e.CheckFailed) -> None:
    watch = state.tasks[event.task]
    memory.failed(watch, event.at, event.fault)
    expected = state.silence(watch.connection, watch.id, event.at)
    counts = not (expected or event.fault.part)
    _fail(state, subjects.task(watch.id), event.fault, event.at, counts)
    _tally(state, watch.connection).failed += 1


@_applies
def _planned(state: State, event: e.Planned) -> None:
    state.tasks[event.task].plan = event.reads


@_applies
def _model_asked(state: State, event: e.ModelAsked) -> None:
    spent = event.exchange.input_tokens + event.exchange.output_tokens
    state.tokens = state.tokens_spent(event.at) + spent
    state.tokens_day = int(event.at // 86400)


@_applies
def _judged(state: State, event: e.Judged) -> None:
    watch = state.tasks[event.task]
    memory.judged(watch, event)
    _tally(state, watch.connection).dismissed += len(event.verdict.dismissed)


@_applies
def _findings_held(state: State, event: e.FindingsHeld) -> None:
    memory.held(state.tasks[event.task], event)
    incidents.held(state, event)


@_applies
def _alert_raised(state: State, event: e.AlertRaised) -> None:
    alert = event.alert
    incidents.raised(state, alert)
    owed.raised(state, event)
    if alert.kind == "finding" and alert.task:
        memory.reported(state.tasks.get(alert.task) or state.gone[alert.task], event)
    elif alert.kind == "problem" and alert.subject in state.health:
        state.health[alert.subject].told = True
    elif alert.kind == "digest":
        _start_tallies(state, event.at)


@_applies
def _notice_raised(state: State, event: e.NoticeRaised) -> None:
    owed.owe(state, Delivery(event.notice), (event.channel,))


@_applies
def _incidents_inherited(state: State, event: e.IncidentsInherited) -> None:
    incidents.inherited(state, event.untold)


@_applies
def _incident_acknowledged(state: State, event: e.IncidentAcknowledged) -> None:
    incidents.acknowledged(state, event)


@_applies
def _incident_clear(state: State, event: e.IncidentClear) -> None:
    state.incidents[event.subject][event.cause].clear_since = event.at if event.clear else None


@_applies
def _incident_resolved(state: State, event: e.IncidentResolved) -> None:
    incidents.resolved(state, event)


@_applies
def _incidents_forgotten(state: State, event: e.IncidentsForgotten) -> None:
    incidents.forget(state, event.resolved_by)


@_applies
def _report_signed(state: State, event: e.ReportSigned) -> None:
    state.signed = event


@_applies
def _delivery_tried(state: State, event: e.DeliveryTried) -> None:
    owed.tried(state, event)
    if event.outcome not in ("failed", "refused"):
        return
    fault = Fault("unreachable" if event.outcome == "failed" else "bad-reply", event.detail)
    subject = subjects.channel(event.channel)
    known = state.health.get(subject)
    if known and known.fault.kind != fault.kind and not event.still_owed:
        del state.health[subject]  # in format 1, an outage after a refusal is a new problem
    _fail(state, subject, fault, event.at)


@_applies
def _rerouted(state: State, event: e.Rerouted) -> None:
    owed.rerouted(state, event)


@_applies
def _routed(state: State, event: e.Routed) -> None:
    owed.routed(state, event)


@_applies
def _failed(state: State, event: e.Failed) -> None:
    _fail(state, event.subject, event.fault, event.at)


@_applies
def _auto_paused(state: State, event: e.AutoPaused) -> None:
    state.health[event.subject].paused = True


@_applies
def _logon_blocked(state: State, event: e.LogonBlocked) -> None:
    state.health[subjects.connection(event.connection)].blocked = True


@_applies
def _recovered(state: State, event: e.Recovered) -> None:
    del state.health[event.subject]


@_applies
def _paused(state: State, event: e.Paused) -> None:
    state.paused = event.origin
    state.paused_until = event.until
    state.paused_for = event.reason


@_applies
def _resumed(state: State, event: e.Resumed) -> None:
    if event.subject is None:
        state.paused = None
        state.paused_until = None
        state.paused_for = ""
    elif event.subject in state.health:
        health = state.health[event.subject]
        health.errors = 0
        health.paused = False
        health.blocked = False


@_applies
def _silenced(state: State, event: e.Silenced) -> None:
    silence = state.silences[event.silence.id] = event.silence
    if silence.window:
        begun = dict.fromkeys(silence.connections, silence.since)
        state.maintained.setdefault(silence.window, {}).update(begun)


@_applies
def _silence_ended(state: State, event: e.SilenceEnded) -> None:
    del state.silences[event.silence]
