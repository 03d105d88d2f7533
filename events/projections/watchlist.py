"""heartbeat.json, both ways, and tasks as commands show them."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Raw, json

from events.model.effect import without_effect
from events.model.errors import BadInput
from events.model.state import State, Watch
from events.model.task import MAX_TASKS, NOT_A_TASK, Document, check_size, make_id, tidy
from events.model.text import counted
from events.model.times import iso
from events.model.types import Carried
from events.model.values import meant, quoted, refuse_doubles, respell
from events.rules import findings, health, schedule
from events.rules.merge import Copy, declined_lately

_OWN_FIELDS = ("version", "lastModified", "lastModifiedBy", "logId", "logPosition", "tasks")
_TASK_MARKS = ("id", "description", "category", "sampleQuery", "check", "reminderOnly")


def last_result(watch: Watch) -> str:
    if watch.fault:
        return f"Could not check: {watch.fault.message}"
    if watch.note:
        return watch.note
    count = findings.count(watch)
    what = f"Count is {count}" if watch.value is not None else counted(count, "finding(s)")
    return f"{what} or more" if watch.cut else what if count else "Nothing found"


def stored_task(watch: Watch) -> Document:
    """The task with its bookkeeping, as the extension writes it."""
    task = {"id": watch.id, **watch.document, "checkCount": watch.check_count}
    task.setdefault("enabled", True)
    if watch.tried_at is not None:
        task |= {"lastCheckedAt": iso(watch.tried_at), "lastResult": last_result(watch)}
    if watch.notified_at is not None:
        task |= {"lastNotifiedAt": iso(watch.notified_at), "lastNotifiedFindings": watch.notified}
    return task


def filed_task(watch: Watch) -> bytes:
    """The task as the file has it. People commit that file, so it holds nothing that SAP said."""
    task = stored_task(watch)
    if watch.fault:
        task["lastResult"] = f"Could not check ({watch.fault.kind})"
    elif watch.awaited and "lastResult" in task:
        task["lastResult"] = f"Waiting for {counted(watch.awaited, 'request(s)')}"
    elif watch.note:
        task["lastResult"] = "Nothing more to wait for"
    if "lastNotifiedFindings" in task:
        task["lastNotifiedFindings"] = f"See: heartbeat why {watch.id}"
    return json.encode(task)


def heading(state: State) -> Document:
    """What stands above the tasks in the file."""
    last = max(state.tasks.values(), key=lambda watch: watch.changed_at, default=None)
    by_user = last and last.changed_by and last.changed_by.via != "service"
    return {
        "version": 1,
        "lastModified": iso(state.at),
        "lastModifiedBy": "user" if by_user else "heartbeat",
        "logId": state.log_id,
        "logPosition": state.watchlist_position,
        **state.file_extras,
    }


def watchlist(state: State) -> bytes:
    """The file's content. Each task is encoded at once, so that 10,000 need little memory."""
    tasks = [Raw(filed_task(watch)) for watch in state.tasks.values()]
    return json.format(json.encode(heading(state) | {"tasks": tasks}), indent=2) + b"\n"


def is_unedited(state: State, content: bytes) -> bool:
    """Whether this is what would be written now, but for the time at its top."""
    mark = f'"logId": "{state.log_id}",\n  "logPosition": {state.watchlist_position},'.encode()
    place = content.find(mark, 0, 300)
    if place < 0 or not content.startswith(b'{\n  "version": 1,\n  "lastModified": '):
        return False
    return content.count(b"\n", 0, place) == 4 and watchlist(state).endswith(content[place:])


def task_state(state: State, watch: Watch, now: float) -> str:
    """One word for what the task is doing."""
    task, own = watch.task, state.health.get(f"task:{watch.id}")
    if not watch.enabled:
        return "disabled"
    if task is None or watch.assignment.problem:
        return "needs-zone" if schedule.awaits_zone(state, watch) else "invalid"
    if task.is_reminder or (task.start_at is not None and now < task.start_at):
        return "scheduled"
    system = state.health.get(f"connection:{watch.connection}")
    if (own and own.paused) or (system and system.paused):
        return "auto-paused"
    if schedule.is_held(state) or health.is_blocked(state, watch.connection or ""):
        return "paused"
    if holding := findings.hold(state, watch, task, now):
        return holding[0]
    return "failing" if watch.fault else "active"


def listed_task(state: State, watch: Watch, now: float) -> Document:
    task = stored_task(watch) | {
        "checkType": watch.assignment.type or None,
        "checkLabel": watch.assignment.label or None,
        "state": task_state(state, watch, now),
    }
    if watch.assignment.category:
        task.setdefault("category", watch.assignment.category)
    warnings = list(without_effect(watch.document).values())
    if declined := declined_lately(state, now).get(watch.id):
        warnings.append(declined.removeprefix(f"Task {watch.id}: "))
    optional = {
        "problem": watch.assignment.problem,
        "warnings": warnings,
        "held": len(watch.held),
        "private": state.is_private(watch, watch.connection),
    }
    task = {key: value for key, value in task.items() if key not in optional}
    return task | {key: value for key, value in optional.items() if value}


def shown_task(state: State, watch: Watch, now: float) -> Document:
    """A listed task, and what it remembers."""

    def rows(ids: dict[str, Any]) -> list[Document]:
        seen = ((id, watch.seen(id) or watch.held.get(id)) for id in list(ids)[-100:])
        return [{"id": id, "summary": finding.summary if finding else ""} for id, finding in seen]

    dismissed = rows(watch.dismissed)
    for row in dismissed:
        dismissal = watch.dismissed[row["id"]]
        row |= {"instruction": dismissal.instruction, "reason": dismissal.reason}
        row["judgedAgainAt"] = iso(dismissal.again_at) if dismissal.again_at else None
    return listed_task(state, watch, now) | {
        "plan": [{"tool": r.tool, "sql": r.sql, "keys": list(r.keys)} for r in watch.plan],
        "findings": {
            "count": findings.count(watch),
            "conditions": rows(watch.conditions),
            "belowThreshold": rows(watch.waiting),
            "held": rows(watch.held),
            "dismissed": dismissed,
        },
    }


def read_copy(state: State, content: Any, *, twins_run: bool = True) -> Copy:
    """A saved file: the usual object, a bare list of tasks, or one task."""
    if isinstance(content, dict):
        content = respell(content, _OWN_FIELDS)
        refuse_doubles(content, _OWN_FIELDS)
        if "tasks" not in content and any(v and meant(k, _TASK_MARKS) for k, v in content.items()):
            content = [content]
    top = {"tasks": content} if isinstance(content, list) else content
    if not isinstance(top, dict) or "tasks" not in top:
        raise BadInput('expected {"tasks": [...]}, a list of tasks, or one task.')
    if str(top.get("version") or 1) not in ("1", "1.0"):
        raise BadInput(
            f"version {quoted(top['version'])} is unknown; this release reads version 1."
        )
    entries = [top["tasks"]] if isinstance(top["tasks"], dict) else top["tasks"] or []
    if not isinstance(entries, list):
        raise BadInput('"tasks" must be a list.')
    if len(entries) > MAX_TASKS:
        raise BadInput(f"it holds {len(entries):,} tasks, and the limit is {MAX_TASKS:,}.")

    position = str(top.get("logPosition"))[:20] if top.get("logId") == state.log_id else ""
    shows = int(position) if position.isdecimal() and int(position) <= state.position else 0
    tasks: dict[str, Document] = {}
    ids: list[str | None] = []
    carried = {}
    twins: dict[str, int] = {}
    for place, entry in enumerate(entries, 1):
        if entry is None or entry == {}:
            ids.append(None)
            continue
        if not isinstance(entry, dict):
            entry = {NOT_A_TASK: entry}
        try:
            check_size(entry)
        except BadInput as error:
            raise BadInput(f"task {place}: {error}") from None
        document = tidy(entry)
        id = written = document.get("id") or make_id(document)
        if not isinstance(id, str):
            raise BadInput(f"the id of task {place} must be text.")
        if id in tasks and not twins_run:
            raise BadInput(f"Two tasks have the id {quoted(id)}. Give each an id of its own.")
        while id in tasks:  # a task that was copied and pasted runs too
            twins[written] = twins.get(written, 1) + 1
            id = f"{written}-{twins[written]}"
        tasks[id] = {"id": id} | document | {"id": id}
        ids.append(id)
        if "logId" not in top and (bookkeeping := _carried(entry, state.at)):
            carried[id] = bookkeeping
    extras = {key: value for key, value in top.items() if key not in _OWN_FIELDS}
    return Copy(tasks, shows, extras, carried, tuple(ids))


def _carried(entry: Document, now: float) -> Carried | None:
    """The extension's count of checks, and the start of its cooldown."""
    count, notified_at = entry.get("checkCount"), None
    with suppress(ValueError, OSError):
        notified_at = min(datetime.fromisoformat(str(entry.get("lastNotifiedAt"))).timestamp(), now)
    count = count if isinstance(count, int) and 0 < count < 2**31 else 0
    return Carried(count, notified_at) if count or notified_at else None
