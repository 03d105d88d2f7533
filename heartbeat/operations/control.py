"""Operations on the service as a whole."""

import asyncio
import os
from itertools import chain, islice
from typing import Any

from msgspec import UNSET, UnsetType

from actors.messages import Deliver, Trigger
from actors.runtime import request
from events.model import types as e
from events.model.alert import alert_json
from events.model.effect import without_effect
from events.model.errors import BadInput, Failure
from events.model.state import State
from events.model.text import one_line
from events.model.times import iso
from events.projections import status as projection
from events.rules import caution, health, schedule, watchlist, zones
from events.rules.merge import declined_lately
from heartbeat.channels.desktop import has_desktop
from heartbeat.operations.call import Call
from heartbeat.service.host import Service

Json = dict[str, Any]

WARNINGS_SHOWN = 5
NOBODY_IS_TOLD = (
    "Nobody is being told: there is no channel and no desktop, so alerts are only printed."
    " Add a channel to heartbeat.toml."
)


def standing_warnings(service: Service) -> list[str]:
    settings = service.outside.settings
    return [*settings.notes, *([] if settings.channels or has_desktop() else [NOBODY_IS_TOLD])]


def task_warnings(state: State, now: float) -> list[str]:
    """What was written and does nothing stops nothing, so it is said wherever someone may look."""
    fields = (
        f"Task {id}: {warning}"
        for id, watch in state.tasks.items()
        for warning in without_effect(watch.document).values()
    )
    declined = declined_lately(state, now).values()
    found = chain(declined, watchlist.extras_without_effect(state.file_extras), fields)
    warnings = list(islice(found, WARNINGS_SHOWN + 1))
    if len(warnings) > WARNINGS_SHOWN:
        warnings[-1] = "There are more warnings about tasks. See: heartbeat list"
    return warnings


async def status(call: Call) -> Json:
    service, running = call.service, call.service.duty == "service"
    result = projection.status(call.state, call.now, running=running, beating=call.crew.beats > 0)
    result["problems"] = [p for p in result["problems"] if not p["subject"].startswith("file:")]
    result["problems"] += [{"subject": "file", "message": text} for text in service.warnings]
    return result | {
        "warnings": standing_warnings(service) + task_warnings(call.state, call.now),
        "pid": os.getpid() if running else None,
    }


def stop(service: Service) -> Json:
    service.stop_asked.set()
    return {"wasRunning": service.duty == "service"}


async def pause(call: Call) -> Json:
    if not call.state.paused:
        call.record([e.Paused(call.now, call.origin)])
    return await status(call)


async def resume(call: Call, *, id: str | None = None) -> Json:
    """Without `id`, lifts every pause but a refused logon."""
    state = call.state
    lifted = health.resume(state, id, call.origin, call.now)
    for event in lifted:
        kind, _, name = (event.subject or "").partition(":")
        if kind == "connection" and name in state.policy.connections:
            call.crew.outside.system(name).allow_logon()
    allowed = caution.resume(state, id, call.origin, call.now)
    for change in allowed:
        if isinstance(change, e.CautionChanged):
            call.crew.outside.system(change.connection).forget()
    events = [*lifted, *(event for event in allowed if event not in lifted)]
    call.record(events)
    resumed = [event.subject or "all checks" for event in events if isinstance(event, e.Resumed)]
    return await status(call) | {"resumed": resumed}


async def trigger(call: Call, *, task_id: str | None = None) -> Json:
    """Check now, then wait for the checks and for one attempt at each delivery."""
    state, crew, service = call.state, call.crew, call.service
    if task_id is not None:
        _require_due(call, task_id)
    ids = [task_id] if task_id is not None else list(state.tasks)
    waiting = (w for w in state.tasks.values() if w.enabled and schedule.awaits_zone(state, w))
    deciding = {id for watch in waiting for id in zones.deciding_systems(state, watch.connection)}

    heard: list[e.Event] = []
    service.listeners.append(heard.extend)
    try:
        await call.learn_zones(id for id in deciding if not zones.system_zone(state, id))
        await crew.ledger.synced()
        await service.start("checks" if service.duty == "commands" else service.duty)
        await service.refresh()
        ids = [id for id in ids if id in state.tasks and state.policy.enabled]
        answers = await asyncio.gather(
            *(request(crew.watchers.get(id), Trigger) for id in ids), return_exceptions=True
        )
        await request(crew.notifier, lambda done: Deliver(done=done))
        await crew.ledger.synced()
    finally:
        service.listeners.remove(heard.extend)
    if service.warnings and not state.tasks:  # "0 checked" would pass for all clear
        raise BadInput(f"Nothing was checked. {service.warnings[-1]}")
    if not state.policy.enabled:
        raise Failure("Nothing was checked, as enabled is false in the settings.")
    errors = [
        {"taskId": id, "error": str(answer)}
        for id, answer in zip(ids, answers, strict=True)
        # A task that ended in the meantime has no Watcher left to answer.
        if answer and not (isinstance(answer, Failure) and id not in state.tasks)
    ]
    return {
        "checked": answers.count(""),
        "failed": len(errors),
        "alerts": [alert_json(event.alert) for event in heard if isinstance(event, e.AlertRaised)],
        "errors": errors,
        "undelivered": sum(map(len, state.pending.values())),
    }


def _require_due(call: Call, id: str) -> None:
    watch = watchlist.find(call.state, id)
    if not watch.enabled:
        raise BadInput(f'The task "{id}" is disabled. Enable it first.')
    if watch.task and watch.task.start_at and watch.task.start_at > call.now:
        raise BadInput(f'The task "{id}" is not due until {iso(watch.task.start_at)}.')


async def silence(
    call: Call,
    *,
    until: str,
    reason: str,
    task_id: str | None = None,
    connections: tuple[str, ...] | str = (),
) -> Json:
    """`until` is a time or a length of time, in words or ISO."""
    patterns = (connections,) if isinstance(connections, str) else connections
    if (task_id is None) == (not patterns):
        raise BadInput('Name either a task or systems to silence; "*" is every system.')
    if not reason.strip():
        raise BadInput("A silence needs a reason.")
    systems = call.systems(patterns)
    task = watchlist.find(call.state, task_id) if task_id is not None else None
    zone_of = task.connection if task else systems[0] if len(systems) == 1 else None
    end = await call.future_time(until, zone_of)
    made = e.Silence(f"s{call.state.position + 1}", end, one_line(reason), task_id, tuple(systems))
    call.record([e.Silenced(call.now, made, call.origin)])
    return projection.silence_json(made)


async def end_silence(call: Call, *, id: str) -> Json:
    if (ended := call.state.silences.get(id)) is None:
        raise BadInput(f'There is no silence "{id}". `heartbeat status` lists them.')
    call.record([e.SilenceEnded(call.now, id, call.origin)])
    return projection.silence_json(ended)


async def configure(
    call: Call,
    *,
    model: str | UnsetType | None = UNSET,
    every: str | float | UnsetType | None = UNSET,
    active_hours: str | dict[str, Any] | UnsetType | None = UNSET,
    max_consecutive_errors: int | UnsetType | None = UNSET,
    enabled: bool | UnsetType | None = UNSET,
) -> Json:
    """Never credentials, addresses or channels: a model may be the caller. None unsets."""
    from heartbeat.workspace.settings.write import write_settings

    given = {
        "model": model,
        "every": every,
        "activeHours": active_hours,
        "maxConsecutiveErrors": max_consecutive_errors,
        "enabled": enabled,
    }
    if not (changes := {key: value for key, value in given.items() if value is not UNSET}):
        raise BadInput(f"Give at least one of {', '.join(given)}.")
    write_settings(call.service.workspace, changes)
    await call.service.refresh(call.origin)
    return await status(call) | {"changed": changes}
