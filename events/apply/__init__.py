"""`apply(state, event)`: the only way that the state changes, live or in replay.

It changes the state in place, as a copy of 10,000 tasks for each event would be too slow.
"""

from collections.abc import Callable
from typing import Any

from events.apply import memory, owed
from events.model import types as e
from events.model.errors import Fault
from events.model.state import Health, State, Tally, Watch

_appliers: dict[type[e.Event], Callable[[State, Any], None]] = {}


def apply(state: State, event: e.Event) -> State:
    if event.at < state.at - 1:
        _clock_went_back(state, event.at)
    state.position += 1
    state.at = event.at
    if applier := _appliers.get(type(event)):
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
    for health in state.health.values():
        health.tried_at = min(health.tried_at, now)
    if state.digest_at > now + 86400:
        state.digest_at = now


def _fail(state: State, subject: str, fault: Fault, at: float, counts: bool = True) -> None:
    health = state.health.setdefault(subject, Health(at, at, fault))
    health.tried_at, health.fault = at, fault
    health.errors += counts


def _tally(state: State, connection: str | None) -> Tally:
    return state.tallies.get(connection or "") or state.tallies.setdefault(
        connection or "", Tally()
    )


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
    state.terms = event.terms


@_applies
def _settings_changed(state: State, event: e.SettingsChanged) -> None:
    if state.policy.digest is None:
        state.digest_at, state.tallies = event.at, {}
    before, after = state.policy.connections, event.policy.connections
    if moved := {id for id in before.keys() & after if before[id].address != after[id].address}:
        for watch in state.tasks.values():
            watch.widened |= watch.connection in moved  # it may be another system now
    state.policy = event.policy


@_applies
def _zone_learnt(state: State, event: e.ZoneLearnt) -> None:
    state.zones[event.connection] = event.zone


@_applies
def _system_learnt(state: State, event: e.SystemLearnt) -> None:
    state.systems[event.connection] = event.system
    for id in event.afresh:
        if watch := state.tasks.get(id) or state.gone.get(id):
            memory.start_afresh(watch, event.at)
            watch.revision = state.position


@_applies
def _caution_changed(state: State, event: e.CautionChanged) -> None:
    state.cautions[event.connection] = event.caution


@_applies
def _task_added(state: State, event: e.TaskAdded) -> None:
    if event.number == len(state.numbers):
        state.numbers.append(event.task)
    watch = state.gone.pop(event.task, None) or Watch(
        id=event.task, number=event.number, document={}
    )
    watch = state.tasks[event.task] = _redefined(state, watch, event)
    watch.added = watch.revision = state.position
    watch.capped, watch.ended, watch.met, watch.check_count = True, False, False, 0
    watch.applied = event.origin.via == "apply"
    if event.carried:
        watch.check_count, watch.notified_at = event.carried.check_count, event.carried.notified_at


@_applies
def _task_edited(state: State, event: e.TaskEdited) -> None:
    state.tasks[event.task] = _redefined(state, state.tasks[event.task], event)


def _redefined(state: State, watch: Watch, event: e.TaskAdded | e.TaskEdited) -> Watch:
    if watch.document and watch.document.get("connectionId") != event.document.get("connectionId"):
        watch = Watch(
            id=watch.id,
            number=watch.number,
            document={},
            added=watch.added,
            endings=watch.endings,
            applied=watch.applied,
        )
    if memory.redefine(watch, event.document, event.understood or None):
        watch.revision = state.position
        if health := state.health.get(f"task:{watch.id}"):
            health.errors, health.paused = 0, False
    if event.begins:
        watch.watched_from = event.at
    watch.changed_at, watch.changed_by = event.at, event.origin
    state.declined.pop(watch.id, None)
    state.watchlist_position = state.position
    return watch


def _leave(state: State, task: str) -> Watch:
    watch = state.gone[task] = state.tasks.pop(task)
    for kind in ("task", "invalid", "cut"):
        state.health.pop(f"{kind}:{task}", None)
    state.declined.pop(task, None)
    watch.changed_at, state.watchlist_position = state.at, state.position
    return watch


@_applies
def _task_removed(state: State, event: e.TaskRemoved) -> None:
    _leave(state, event.task).changed_by = event.origin


@_applies
def _task_ended(state: State, event: e.TaskEnded) -> None:
    watch = _leave(state, event.task)
    watch.ended, watch.changed_by = True, e.SERVICE
    watch.endings = event.times


@_applies
def _shelved(state: State, event: e.Shelved) -> None:
    memory.shelve(state.gone[event.task], event, state.position)


@_applies
def _recalled(state: State, event: e.Recalled) -> None:
    memory.recall(state.tasks[event.task], event)


@_applies
def _check_assigned(state: State, event: e.CheckAssigned) -> None:
    watch = state.tasks[event.task]
    if watch.assignment.label not in ("", event.assignment.label):
        watch.widened, watch.revision = True, state.position
    watch.assignment = event.assignment


@_applies
def _file_saved(state: State, event: e.FileSaved) -> None:
    state.saves[event.shows] = {**state.saves.pop(event.shows, {}), **event.changes}
    for position in [position for position in state.saves if position][: -state.terms.saves_kept]:
        del state.saves[position]
        state.merged_at.pop(position, None)
    if event.merged_at:
        state.merged_at[event.shows] = event.merged_at
    state.declined = dict(event.declined)
    if event.declined:
        state.declined_at = event.at
    state.file_extras, state.watchlist_position = event.extras, state.position


@_applies
def _beat(state: State, event: e.Beat) -> None:
    tasks, numbers, at = state.tasks, state.numbers, event.at
    if event.fault is None:
        state.last_success[event.connection] = at
        _tally(state, event.connection).checked += len(event.tasks)
        look_back = state.terms.look_back
        for number in event.tasks:
            memory.succeeded(tasks[numbers[number]], at, event.read_at, look_back)
        return
    expected = state.silence(event.connection, None, at)
    counts = not (expected or event.fault.part)
    _fail(state, f"connection:{event.connection}", event.fault, at, counts)
    _tally(state, event.connection).failed += len(event.tasks)
    for number in event.tasks:
        watch = tasks[numbers[number]]
        watch.tried_at, watch.fault = at, event.fault


@_applies
def _checked(state: State, event: e.Checked) -> None:
    watch = state.tasks[event.task]
    memory.checked(watch, event, state.terms)
    tally = _tally(state, watch.connection)
    tally.checked += 1
    tally.found += len(event.appeared)


@_applies
def _check_failed(state: State, event: e.CheckFailed) -> None:
    watch = state.tasks[event.task]
    watch.tried_at, watch.fault = event.at, event.fault
    expected = state.silence(watch.connection, watch.id, event.at)
    counts = not (expected or event.fault.part)
    _fail(state, f"task:{watch.id}", event.fault, event.at, counts)
    _tally(state, watch.connection).failed += 1


@_applies
def _planned(state: State, event: e.Planned) -> None:
    state.tasks[event.task].plan = event.reads


@_applies
def _model_asked(state: State, event: e.ModelAsked) -> None:
    spent = event.exchange.input_tokens + event.exchange.output_tokens
    state.tokens, state.tokens_day = state.tokens_spent(event.at) + spent, int(event.at // 86400)


@_applies
def _judged(state: State, event: e.Judged) -> None:
    watch = state.tasks[event.task]
    memory.judged(watch, event)
    _tally(state, watch.connection).dismissed += len(event.verdict.dismissed)


@_applies
def _findings_held(state: State, event: e.FindingsHeld) -> None:
    memory.held(state.tasks[event.task], event)


@_applies
def _alert_raised(state: State, event: e.AlertRaised) -> None:
    alert = event.alert
    owed.raised(state, event)
    if alert.kind == "finding" and alert.task:
        memory.reported(state.tasks.get(alert.task) or state.gone[alert.task], event)
    elif alert.kind == "problem" and alert.subject in state.health:
        state.health[alert.subject].told = True
    elif alert.kind == "digest":
        state.digest_at, state.tallies = event.at, {}


@_applies
def _delivery_tried(state: State, event: e.DeliveryTried) -> None:
    owed.tried(state, event)
    if event.outcome not in ("failed", "refused"):
        return
    fault = Fault("unreachable" if event.outcome == "failed" else "bad-reply", event.detail)
    subject = f"channel:{event.channel}"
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
    state.health[f"connection:{event.connection}"].blocked = True


@_applies
def _recovered(state: State, event: e.Recovered) -> None:
    del state.health[event.subject]


@_applies
def _paused(state: State, event: e.Paused) -> None:
    state.paused = event.origin


@_applies
def _resumed(state: State, event: e.Resumed) -> None:
    if event.subject is None:
        state.paused = None
    elif health := state.health.get(event.subject):
        health.errors, health.paused, health.blocked = 0, False, False


@_applies
def _silenced(state: State, event: e.Silenced) -> None:
    state.silences[event.silence.id] = event.silence


@_applies
def _silence_ended(state: State, event: e.SilenceEnded) -> None:
    del state.silences[event.silence]
