"""From the fields that a command gives to a task's document. One that could not run is refused."""

from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING

from events.model.effect import is_blank, without_effect
from events.model.errors import BadInput, Question
from events.model.state import State, Watch
from events.model.task import (
    BOOKKEEPING,
    FIELDS,
    TIME_FIELDS,
    Document,
    Task,
    check_size,
    make_id,
    tidy,
)
from events.model.times import iso
from events.model.values import meant, refuse_doubles, respell
from events.rules import documents, watchlist, zones
from events.rules.assignment import check_for

if TYPE_CHECKING:
    from heartbeat.checks.check import Check
    from heartbeat.operations.call import Call


async def new(call: "Call", fields: Document) -> Document:
    fields = _spelt(fields)
    request = _awaited_release(fields)
    if request and not fields.get("connectionId"):
        fields = fields | {"connectionId": call.system(request)}  # DEVK900001 is on DEV
    document = documents.complete(call.state, tidy(await _understood(call, fields, None)))
    _refuse_without_effect(document, fields)
    if "id" not in document:
        document["id"] = _unused_id(call.state, make_id(document))
    if not isinstance(document["id"], str):
        raise BadInput("id: expected text.")
    if "description" not in document:
        task, check = runnable(call, document)
        if task.is_reminder:
            raise BadInput("A reminder needs a description.")
        document["description"] = _description(check.assignment.label)
    return {"id": document["id"]} | document


async def edited(call: "Call", id: str, changes: Document) -> Document:
    if not changes:
        raise BadInput("Nothing to change: give at least one field.")
    changes = _spelt(changes)
    if changes.get("id", id) != id:
        raise BadInput("A task's id cannot be changed.")
    for key in changes:
        name = meant(key, BOOKKEEPING)
        if name:
            raise BadInput(f"{name} is kept by the service, and cannot be changed.")
    connection = changes.get("connectionId") or _editable(call.state, id, changes).connection
    changes = await _understood(call, changes, connection)
    watch = _editable(call.state, id, changes)  # again, as that may have waited for SAP
    merged = _merged(watch, changes)
    check_size(merged)
    document = documents.complete(call.state, tidy(merged))
    _refuse_without_effect(document, changes)
    if not watch.assignment.problem:  # an invalid task may be mended one field at a time
        _, check = runnable(call, document)
        if "description" not in changes and watch.name == _description(watch.assignment.label):
            document["description"] = _description(check.assignment.label)
    return document


def runnable(call: "Call", document: Document) -> tuple[Task, "Check"]:
    task = documents.validate(call.state, document)
    if task.is_reminder and task.start_at is None and not task.repeats:
        raise BadInput("A reminder needs a time (startAt, or --at), or a schedule.")
    if task.start_at and task.expires_at and task.expires_at <= task.start_at:
        raise BadInput("expiresAt must be after startAt.")
    _require_a_time(call, task)
    return task, check_for(call.state, call.assign, task)


def _require_a_time(call: "Call", task: Task) -> None:
    if task.schedule is None:
        return
    watch = call.state.tasks.get(task.id)
    zone = zones.schedule_zone(call.state, task, watch.assignment.zone if watch else "")
    start = max(call.now, (task.start_at or 0) - 1)
    if next(task.schedule.after(start, zone), inf) > (task.expires_at or inf):
        raise Question("None of its times comes before expiresAt. When should it end?")


def _awaited_release(fields: Document) -> str | None:
    check = fields.get("check")
    if not isinstance(check, dict) or "import" in str(check):
        return None
    request = check.get("transport")
    if isinstance(request, list) and request:
        request = request[0]
    return str(request) if request else None


def _unused_id(state: State, stem: str) -> str:
    """Never that of an earlier task, whose memory would keep this one quiet."""
    id, twin = stem, 1
    while state.watch(id):
        twin += 1
        id = f"{stem}-{twin}"
    return id


def _description(label: str) -> str:
    """For a task that was given none. It follows the check, until someone words it."""
    return label[:1].upper() + label[1:]


def _editable(state: State, id: str, changes: Document) -> Watch:
    gone = state.gone.get(id)
    has_a_new_time = changes.get("startAt") or changes.get("schedule")
    if gone and gone.ended and gone.task and gone.task.is_reminder and has_a_new_time:
        return gone
    return watchlist.find(state, id)


def _merged(watch: Watch, changes: Document) -> Document:
    document = watch.document | changes
    old, new = watch.document.get("check"), changes.get("check")
    if isinstance(new, dict):
        if isinstance(old, dict) and new.get("type") in (None, old.get("type")):
            new = old | new
        is_other = new.get("type") not in (None, watch.assignment.type)
        if is_other and "category" not in changes and watch.category == watch.assignment.category:
            document.pop("category", None)  # it was the old check's
        document["check"] = {key: value for key, value in new.items() if not is_blank(value)}
    return {key: value for key, value in document.items() if changes.get(key, "") is not None}


def _spelt(fields: Document) -> Document:
    """The fields under our names for them."""
    check_size(fields)
    fields = respell(fields, FIELDS)
    refuse_doubles(fields, FIELDS)
    return fields


def _refuse_without_effect(document: Document, given: Document) -> None:
    """A command is told of what it gives in vain. A file is only warned."""
    names = set(given)
    if isinstance(given.get("check"), dict):
        names.update(f"check.{key}" for key in given["check"])
    for name, warning in without_effect(document).items():
        if name in names:
            raise BadInput(warning)


async def _understood(call: "Call", fields: Document, connection: object) -> Document:
    """The fields with "DEV" and "tomorrow at 10am" resolved."""
    fields = dict(fields)
    system = connection if isinstance(connection, str) else None
    if fields.get("connectionId"):
        system = fields["connectionId"] = call.system(str(fields["connectionId"]).strip())
    for key in TIME_FIELDS:
        if isinstance(fields.get(key), str) and fields[key].strip():
            fields[key] = iso(await call.future_time(fields[key], system))
    if fields.get("schedule") or (
        isinstance(fields.get("check"), dict) and "by" in fields["check"]
    ):
        with suppress(Question):  # the schedule may name its own, or else its review asks
            await call.with_zone(lambda zone: zone(system))
    return fields
