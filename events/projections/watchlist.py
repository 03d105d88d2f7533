"""heartbeat.json, both ways."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Raw, json

from events.model.errors import BadInput
from events.model.state import State, Watch
from events.model.task import MAX_TASKS, NOT_A_TASK, Document, check_size, make_id, tidy
from events.model.text import counted
from events.model.times import iso
from events.model.types import Carried
from events.model.values import meant, quoted, refuse_doubles, respell
from events.projections.tasks import stored_task
from events.rules.merge import Copy

_OWN_FIELDS = ("version", "lastModified", "lastModifiedBy", "logId", "logPosition", "tasks")
_TASK_MARKS = ("id", "description", "category", "sampleQuery", "check", "reminderOnly")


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


def read_copy(state: State, content: Any, *, twins_run: bool = True) -> Copy:
    """A saved file: the usual object, a bare list of tasks, or one task."""
    top = _usual_object(content)
    tasks: dict[str, Document] = {}
    ids: list[str | None] = []
    carried = {}
    twins: dict[str, int] = {}
    for place, entry in enumerate(_entries(top), 1):
        if entry is None or entry == {}:
            ids.append(None)
            continue
        written = entry if isinstance(entry, dict) else {NOT_A_TASK: entry}
        document = _document(written, place)
        id = stem = document["id"]
        if id in tasks and not twins_run:
            raise BadInput(f"Two tasks have the id {quoted(id)}. Give each an id of its own.")
        while id in tasks:  # a task that was copied and pasted runs too
            twins[stem] = twins.get(stem, 1) + 1
            id = f"{stem}-{twins[stem]}"
        tasks[id] = document | {"id": id}
        ids.append(id)
        if "logId" not in top and (bookkeeping := _carried(written, state.at)):
            carried[id] = bookkeeping
    extras = {key: value for key, value in top.items() if key not in _OWN_FIELDS}
    return Copy(tasks, _position_shown(state, top), extras, carried, tuple(ids))


def _usual_object(content: Any) -> Document:
    if isinstance(content, list):
        return {"tasks": content}
    if isinstance(content, dict):
        content = respell(content, _OWN_FIELDS)
        refuse_doubles(content, _OWN_FIELDS)
        if "tasks" in content:
            return dict(content)
        if any(value and meant(key, _TASK_MARKS) for key, value in content.items()):
            return {"tasks": [content]}
    raise BadInput('expected {"tasks": [...]}, a list of tasks, or one task.')


def _entries(top: Document) -> list[Any]:
    version = top.get("version") or 1
    if str(version) not in ("1", "1.0"):
        raise BadInput(f"version {quoted(version)} is unknown; this release reads version 1.")
    if isinstance(top["tasks"], dict):
        return [top["tasks"]]
    entries = top["tasks"] or []
    if not isinstance(entries, list):
        raise BadInput('"tasks" must be a list.')
    if len(entries) > MAX_TASKS:
        raise BadInput(f"it holds {len(entries):,} tasks, and the limit is {MAX_TASKS:,}.")
    return entries


def _document(written: Document, place: int) -> Document:
    """Tidy, with its id first."""
    try:
        check_size(written)
    except BadInput as error:
        raise BadInput(f"task {place}: {error}") from None
    document = tidy(written)
    id = document.pop("id", None) or make_id(document)
    if not isinstance(id, str):
        raise BadInput(f"the id of task {place} must be text.")
    return {"id": id} | document


def _position_shown(state: State, top: Document) -> int:
    """0 unless the file names a position of this log."""
    position = str(top.get("logPosition"))[:20]
    if top.get("logId") != state.log_id or not position.isdecimal():
        return 0
    return int(position) if int(position) <= state.position else 0


def _carried(entry: Document, now: float) -> Carried | None:
    """The extension's count of checks, and the start of its cooldown."""
    count, notified_at = entry.get("checkCount"), None
    with suppress(ValueError, OSError):
        notified_at = min(datetime.fromisoformat(str(entry.get("lastNotifiedAt"))).timestamp(), now)
    count = count if isinstance(count, int) and 0 < count < 2**31 else 0
    return Carried(count, notified_at) if count or notified_at else None
