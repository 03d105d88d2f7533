"""Operations on the watchlist. A task that could not run is refused here, not stored."""

import asyncio
from typing import Any

from actors.ports import Check, Read, Round
from actors.review import check_for, review
from events.model.effect import is_blank, without_effect
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Window
from events.model.state import Watch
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
from events.model.types import TaskRemoved
from events.model.values import meant, refuse_doubles, respell
from events.projections.watchlist import listed_task, shown_task
from events.rules import schedule, watchlist
from heartbeat.language.systems import find_system
from heartbeat.operations.call import Call

PREVIEW_FINDINGS = 100


async def list_(call: Call, *, connection: str | None = None) -> list[Document]:
    state, now = call.state, call.now
    systems = call.systems([connection]) if connection else None
    watches = (w for w in state.tasks.values() if systems is None or w.connection in systems)
    return [listed_task(state, watch, now) for watch in watches]


async def show(call: Call, *, task_id: str) -> Document:
    return shown_task(call.state, watchlist.find(call.state, task_id), call.now)


async def add(call: Call, *, task: Document) -> Document:
    document = await _new(call, task)
    if document["id"] in call.state.tasks:
        raise BadInput(f'There is a task "{document["id"]}" already. Edit it, or use another id.')
    added, check = _runnable(call, document)
    twin = _doing(call).get(_work(added, check.label)) if check.type != "agent" else None
    result = _save(call, document)
    warnings = [f"The task {twin} makes the same check, so both will alert."] if twin else []
    if check.judged and not call.state.policy.model:
        warnings.append("No model is configured, so its instructions are not applied.")
    return result | ({"warnings": warnings} if warnings else {})


async def add_preset(
    call: Call, *, preset: str, connections: tuple[str, ...] = (), dry_run: bool = False
) -> dict[str, Any]:
    """Add what is missing of a routine. Tasks that are there, edited or not, stay as they are."""
    from heartbeat.checks.catalog import MORNING

    if preset.lower() != "morning":
        raise BadInput(f'There is no preset "{preset}". The one preset is "morning".')
    state = call.state
    systems = call.systems(connections) or [find_system(None, list(state.policy.connections))]
    documents = [
        tidy({"id": f"morning-{system}-{task['check']['type']}", "connectionId": system, **task})
        for system in systems
        for task in MORNING
    ]
    missing, refused, doing = [], {}, _doing(call)
    for document in documents:
        if document["id"] in state.tasks:
            continue
        try:
            task, check = _runnable(call, document)
        except BadInput as error:  # such as a table outside this connection's allowTables
            refused[document["id"]] = str(error)
        else:
            if _work(task, check.label) not in doing:
                missing.append(document)
    result = {"unchanged": len(documents) - len(missing) - len(refused), "refused": refused}
    if dry_run:
        return result | {"previews": await asyncio.gather(*(_try(call, d) for d in missing))}
    return result | {"added": [_save(call, document) for document in missing]}


async def preview(call: Call, *, task: Document) -> dict[str, Any]:
    """What a task would find now. Nothing is added, remembered, judged or sent."""
    result = await _try(call, await _new(call, task))
    if result["error"]:
        raise Failure(result["error"])
    return result


async def edit(call: Call, *, task_id: str, changes: Document) -> Document:
    """Null unsets a field. A reminder that has just fired comes back if it gets a new time."""
    if not changes:
        raise BadInput("Nothing to change: give at least one field.")
    changes = _spelt(changes)
    if changes.get("id", task_id) != task_id:
        raise BadInput("A task's id cannot be changed.")
    for key in changes:
        if name := meant(key, BOOKKEEPING):
            raise BadInput(f"{name} is kept by the service, and cannot be changed.")
    connection = changes.get("connectionId") or _editable(call, task_id, changes).connection
    changes = await _understood(call, changes, connection)
    watch = _editable(call, task_id, changes)  # again, as that may have waited for SAP
    merged = _edited(watch, changes)
    check_size(merged)
    document = watchlist.complete(call.state, tidy(merged))
    _refuse_without_effect(document, changes)
    if not watch.assignment.problem:  # an invalid task may be mended one field at a time
        _, check = _runnable(call, document)
        if "description" not in changes and watch.name == _description(watch.assignment.label):
            document["description"] = _description(check.label)
    return _save(call, document)


def _description(label: str) -> str:
    """For a task that was given none. It follows the check, until someone words it."""
    return label[:1].upper() + label[1:]


def _edited(watch: Watch, changes: Document) -> Document:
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


async def remove(call: Call, *, task_id: str) -> Document:
    removed = listed_task(call.state, watchlist.find(call.state, task_id), call.now)
    call.record([TaskRemoved(call.now, task_id, call.origin)])
    return removed | {"state": "removed"}


async def enable(call: Call, *, task_id: str) -> Document:
    return _save(call, watchlist.find(call.state, task_id).document | {"enabled": True})


async def disable(call: Call, *, task_id: str) -> Document:
    return _save(call, watchlist.find(call.state, task_id).document | {"enabled": False})


def _work(task: Task, label: str) -> tuple[object, ...]:
    """Tasks that agree in this report the same findings."""
    query = task.sample_query if label.startswith("query") else None
    return task.connection_id, label, query, task.instructions


def _doing(call: Call) -> dict[tuple[object, ...], str]:
    watches = filter(schedule.is_checked, call.state.tasks.values())
    return {_work(w.task, w.assignment.label): w.id for w in watches if w.task}


def _editable(call: Call, id: str, changes: Document) -> Watch:
    gone = call.state.gone.get(id)
    if gone and gone.ended and gone.task and gone.task.is_reminder and changes.get("startAt"):
        return gone
    return watchlist.find(call.state, id)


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


async def _understood(call: Call, fields: Document, connection: object) -> Document:
    """The fields with "DEV" and "tomorrow at 10am" resolved."""
    fields, system = dict(fields), None
    if fields.get("connectionId"):
        system = fields["connectionId"] = call.system(str(fields["connectionId"]).strip())
    elif isinstance(connection, str):
        system = connection
    for key in TIME_FIELDS:
        if isinstance(fields.get(key), str) and fields[key].strip():
            fields[key] = iso(await call.future_time(fields[key], system))
    return fields


async def _new(call: Call, task: Document) -> Document:
    task = _spelt(task)
    state, check = call.state, task.get("check")
    request = check.get("transport") if isinstance(check, dict) else None
    request = request[0] if isinstance(request, list) and request else request
    if request and not task.get("connectionId") and "import" not in str(check):
        task = task | {"connectionId": call.system(str(request))}  # DEVK900001 is on DEV
    document = watchlist.complete(state, tidy(await _understood(call, task, None)))
    _refuse_without_effect(document, task)
    if "id" not in document:
        # Never that of an earlier task, whose memory would keep this one quiet.
        document["id"], twin = (stem := make_id(document)), 1
        while document["id"] in state.tasks or document["id"] in state.gone:
            twin += 1
            document["id"] = f"{stem}-{twin}"
    if not isinstance(document["id"], str):
        raise BadInput("id: expected text.")
    if "description" not in document:
        task_read, made = _runnable(call, document)
        if task_read.is_reminder:
            raise BadInput("A reminder needs a description.")
        document["description"] = _description(made.label)
    return {"id": document["id"]} | document


def _runnable(call: Call, document: Document) -> tuple[Task, Check]:
    task = watchlist.validate(call.state, document)
    if task.is_reminder and task.start_at is None:
        raise BadInput("A reminder needs a time (startAt, or --at).")
    if task.start_at and task.expires_at and task.expires_at <= task.start_at:
        raise BadInput("expiresAt must be after startAt.")
    return task, check_for(call.crew, task)


def _save(call: Call, document: Document) -> Document:
    call.record(watchlist.save(call.state, document, call.origin, call.now))
    review(call.crew, call.state.tasks[document["id"]])
    return listed_task(call.state, call.state.tasks[document["id"]], call.now)


async def _try(call: Call, document: Document) -> dict[str, Any]:
    task, check = _runnable(call, document)
    result: dict[str, Any] = {"task": document, "checkType": check.type, "checkLabel": check.label}
    result |= {"count": 0, "cut": False, "findings": [], "note": "", "error": None}
    if task.is_reminder or check.type == "agent":
        note = (
            "It reads nothing." if task.is_reminder else "The model plans its reads once it runs."
        )
        return result | {"note": note}
    reads = [Read(check, Window())]
    try:
        round: Round = await call.visit(task.connection_id or "", lambda system: system.read(reads))
    except Trouble as trouble:
        return result | {"error": str(trouble)}
    if isinstance(reading := round.outcomes[0], Fault):
        return result | {"error": reading.message}
    return result | {
        "count": len(reading.findings) if reading.value is None else reading.value,
        "cut": reading.cut,
        "findings": [
            {"id": f.id, "summary": f.summary} for f in reading.findings[:PREVIEW_FINDINGS]
        ],
        "note": reading.note,
    }
