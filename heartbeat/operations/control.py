"""Operations on the service as a whole."""

import os
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

from msgspec import UNSET, UnsetType

from events.model import subjects
from events.model import types as e
from events.model.alert import AlertJson, marked_json
from events.model.errors import BadInput, Failure
from events.model.exposure import Notice, Open
from events.model.state import State
from events.model.text import one_line
from events.model.times import iso, zone_name
from events.projections import status as projection
from events.projections.status import SilenceJson
from events.rules import blocks, caution, health, maintenance, pacing, watchlist
from heartbeat.operations.declaration import About, operation
from heartbeat.operations.warnings import standing_warnings

if TYPE_CHECKING:
    from heartbeat.operations.call import Call
    from heartbeat.service.host import Service


class Status(projection.Status):
    warnings: Open[list[str]]
    pid: Open[int | None]


class Stopped(TypedDict):
    wasRunning: bool


class Resumed(Status):
    resumed: Open[list[str]]


class Configured(Status):
    changed: Open[dict[str, Any]]


class CheckError(TypedDict):
    taskId: Open[str]
    error: Notice[str]
    private: NotRequired[Open[bool]]


class Triggered(TypedDict):
    checked: Open[int]
    failed: Open[int]
    alerts: Open[list[AlertJson]]
    errors: Open[list[CheckError]]
    undelivered: Open[int]


@operation("reads")
async def status(call: "Call") -> Status:
    """Show how the service and each system are doing."""
    service, state = call.service, call.state
    running = service.duty == "service"
    result = projection.status(state, call.now, running=running, beating=call.context.beats > 0)
    # The log's word on the files may be older than this process's.
    problems = [p for p in result["problems"] if subjects.about(p["subject"]).kind != "file"]
    problems += [{"subject": subjects.FILES, "message": text} for text in service.warnings]
    for system in result["connections"]:
        system["zone"] = system["zone"] and zone_name(system["zone"], call.now)
    return {
        **result,
        "timezone": zone_name(result["timezone"], call.now),
        "problems": problems,
        "warnings": standing_warnings(service, state, call.now),
        "pid": os.getpid() if running else None,
    }


@operation("changes")
def stop(service: "Service") -> Stopped:
    """Stop the service."""
    service.stop_asked.set()
    return {"wasRunning": service.duty == "service"}


@operation("changes")
async def pause(
    call: "Call",
    *,
    until: Annotated[
        str | None, About("Its end: 2h, 'tomorrow 6am' or an ISO time.", "--until --for", "WHEN")
    ] = None,
    reason: Annotated[str | None, About("Why, for the audit.")] = None,
) -> Status:
    """Hold all checks, for a time or until `resume`. Reminders still fire."""
    end = None if until is None else await call.end_time(until, None, None)
    state = call.state
    if not state.paused or reason or end != state.paused_until:
        call.record([e.Paused(call.now, call.origin, end, one_line(reason or ""))])
    return await status(call)


@operation("changes")
async def resume(
    call: "Call",
    *,
    id: Annotated[
        str | None,
        About(
            "A connection, a task, or `model`.",
            flags=None,
            metavar="ID",
            arguments=("taskId", "connectionId"),
            said="systems",
        ),
    ] = None,
) -> Resumed:
    """Lift a pause. A refused logon is lifted only by its connection's id."""
    state, outside = call.state, call.service.outside
    if id is None:
        lifted = health.resume_all(state, call.origin, call.now)
    else:
        lifted = health.resume(state, id, call.origin, call.now)
    for connection in state.policy.connections:
        if any(event.subject == subjects.connection(connection) for event in lifted):
            outside.system(connection).allow_logon()
    allowed = caution.resume(state, id, call.origin, call.now)
    for change in allowed:
        if isinstance(change, e.CautionChanged) and change.connection in state.policy.connections:
            outside.system(change.connection).forget()
    events = [*lifted, *(event for event in allowed if event not in lifted)]
    call.record(events)
    resumed = [event.subject or "all checks" for event in events if isinstance(event, e.Resumed)]
    return {**await status(call), "resumed": list(resumed)}


@operation("changes")
async def trigger(
    call: "Call",
    *,
    task_id: Annotated[str | None, About("Else all tasks.", flags=None, metavar="TASK")] = None,
) -> Triggered:
    """Check now, whatever the hour or an auto-pause, and try each delivery once."""
    state, service = call.state, call.service
    if task_id is not None:
        _require_due(state, task_id, call.now)
    heard: list[e.Event] = []
    service.listeners.append(heard.extend)
    try:
        outcomes = await call.check_now(list(state.tasks) if task_id is None else [task_id])
    finally:
        service.listeners.remove(heard.extend)
    if service.warnings and not state.tasks:  # "0 checked" would pass for all clear
        raise BadInput(f"Nothing was checked. {service.warnings[-1]}")
    if not state.policy.enabled:
        raise Failure("Nothing was checked, as enabled is false in the settings.")
    errors = [_error(state, id, outcome.error) for id, outcome in outcomes.items() if outcome.error]
    return {
        "checked": sum(outcome.checked for outcome in outcomes.values()),
        "failed": len(errors),
        "alerts": [marked_json(event.alert) for event in heard if isinstance(event, e.AlertRaised)],
        "errors": errors,
        "undelivered": sum(len(pacing.overdue(state, name, call.now)) for name in state.pending),
    }


def _require_due(state: State, id: str, now: float) -> None:
    found = blocks.of_definition(state, watchlist.find(state, id), now)
    if blocks.find(found, "disabled"):
        raise BadInput(f'The task "{id}" is disabled. Enable it first.')
    waiting = blocks.find(found, "not-started")
    if waiting:
        raise BadInput(f'The task "{id}" is not due until {iso(waiting.until)}.')


def _error(state: State, id: str, message: str) -> CheckError:
    error: CheckError = {"taskId": id, "error": message}
    watch = state.watch(id)
    if watch and state.is_private(watch, watch.connection):
        error["private"] = True
    return error


@operation("changes")
async def silence(
    call: "Call",
    *,
    until: Annotated[
        str, About("Its end: 2h, 'tomorrow 6am' or an ISO time.", "--until --for", "WHEN")
    ],
    reason: Annotated[str, About("Why, for the audit.")],
    start_at: Annotated[
        str | None, About("Its start, such as 'Saturday 22:00'. Else now.", "--from", "WHEN")
    ] = None,
    task_id: Annotated[str | None, About("Or name systems.", flags=None, metavar="TASK")] = None,
    connections: Annotated[
        tuple[str, ...] | str,
        About(
            "A system, or a pattern such as 'prd*'.",
            flags="--on",
            metavar="SYSTEM",
            arguments=("connectionId",),
            said="systems",
        ),
    ] = (),
) -> SilenceJson:
    """Hold the findings of a task or of systems during maintenance. They go out when it ends."""
    patterns = (connections,) if isinstance(connections, str) else connections
    if (task_id is None) == (not patterns):
        raise BadInput('Name either a task or systems to silence; "*" is every system.')
    if not reason.strip():
        raise BadInput("A silence needs a reason.")
    systems = call.systems(patterns)
    zone_of = systems[0] if len(systems) == 1 else None
    if task_id is not None:
        zone_of = watchlist.find(call.state, task_id).connection
    start = None if start_at is None else await call.future_time(start_at, zone_of)
    end = await call.end_time(until, start, zone_of)
    id = maintenance.silence_id(call.state)
    made = e.Silence(id, end, one_line(reason), task_id, tuple(systems), since=start or 0)
    call.record([e.Silenced(call.now, made, call.origin)])
    return projection.silence_json(made)


@operation("changes", command=False)
async def end_silence(
    call: "Call",
    *,
    id: Annotated[str, About("As status lists it.", arguments=("silenceId",), said=None)],
) -> SilenceJson:
    """End a silence early, or call off one that is planned."""
    ended = call.state.silences.get(id)
    if ended is None:
        raise BadInput(f'There is no silence "{id}". `heartbeat status` lists them.')
    call.record([e.SilenceEnded(call.now, id, call.origin)])
    return projection.silence_json(ended)


# Never credentials, addresses or channels: a model may be the caller. None unsets.
@operation("changes", command=False)
async def configure(
    call: "Call",
    *,
    model: Annotated[str | UnsetType | None, About("The model that judges findings.")] = UNSET,
    every: Annotated[
        str | float | UnsetType | None, About('The interval of all tasks, such as "5m".')
    ] = UNSET,
    active_hours: Annotated[
        str | dict[str, Any] | UnsetType | None, About('When to check, such as "08:00-18:00".')
    ] = UNSET,
    max_consecutive_errors: Annotated[
        int | UnsetType | None, About("Auto-pause after this many.")
    ] = UNSET,
    enabled: Annotated[
        bool | UnsetType | None, About("True also starts the service.", said="start")
    ] = UNSET,
) -> Configured:
    """Change the settings."""
    from heartbeat.workspace.settings.write import write_settings

    given = {
        "model": model,
        "every": every,
        "activeHours": active_hours,
        "maxConsecutiveErrors": max_consecutive_errors,
        "enabled": enabled,
    }
    changes = {key: value for key, value in given.items() if value is not UNSET}
    if not changes:
        raise BadInput(f"Give at least one of {', '.join(given)}.")
    write_settings(call.service.workspace, changes)
    await call.service.refresh(call.origin)
    return {**await status(call), "changed": changes}
