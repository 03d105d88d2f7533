"""`apply`: making the watchlist match a file that is kept elsewhere, such as in git."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from actors.review import assigned, review
from events.apply import apply as apply_event
from events.model.effect import without_effect
from events.model.errors import BadInput
from events.model.state import State
from events.model.task import MAX_TASKS, TIME_FIELDS, Document, ZoneNeeded, wall_clock
from events.model.types import Event, Origin, SettingsChanged, TaskRemoved
from events.projections.watchlist import read_copy
from events.rules import declared, watchlist
from events.rules.merge import differing, merge
from events.store.reader import read_log
from heartbeat.checks import assign
from heartbeat.service import watchlist_file
from heartbeat.workspace import files
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import load_settings

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

Json = dict[str, Any]

FAULTS_SHOWN = 20


async def apply(call: "Call", *, watchlist: Any, prune: bool = False, check: bool = False) -> Json:
    """All of it or nothing. `watchlist` is what heartbeat.json may hold."""
    state = call.state
    found, result = _compare(state, watchlist, prune)
    if not check:
        _carry_out(call, found, prune)
    return result


def _carry_out(call: "Call", found: declared.Difference, prune: bool) -> None:
    state, origin = call.state, Origin(call.origin.by, "apply")
    if prune:
        call.record(TaskRemoved(call.now, id, origin) for id in found.dropped)
    for document in (*found.change, *found.add):
        call.record(watchlist.save(state, document, origin, call.now))
        review(call.crew, state.tasks[document["id"]])


def check_offline(workspace: Workspace, content: Any, prune: bool, now: float) -> Json:
    """What `apply` would do. It writes nothing, not even what any other command takes in first."""
    state = _state_at(workspace)

    def imagine(events: Iterable[Event]) -> None:
        for event in events:
            apply_event(state, event)

    imagine([SettingsChanged(now, load_settings(workspace).policy, watchlist_file.EDITOR)])
    with suppress(BadInput):  # then the last good tasks run
        saved = files.read_bytes(workspace.watchlist)
        copy, _ = watchlist_file.read_saved(state, workspace.watchlist.name, saved)
        if copy:
            then = state
            if copy.shows and copy.shows != state.watchlist_position:
                then = _state_at(workspace, copy.shows)
            shown = {id: watch.document for id, watch in then.tasks.items()} if copy.shows else {}
            new = watchlist_file.is_new(workspace, saved)
            if merged := merge(state, copy, shown, now, is_new=new):
                imagine(watchlist_file.events_of(state, copy, merged, now))
    return _compare(state, content, prune)[1]


def _state_at(workspace: Workspace, *position: int) -> State:
    if not (workspace.log.is_file() and workspace.log.stat().st_size):
        return State()
    with read_log(workspace.log) as reader:
        return reader.state(*position)[0]


def _compare(state: State, content: Any, prune: bool) -> tuple[declared.Difference, Json]:
    copy = read_copy(state, content, twins_run=False)
    found = declared.difference(state, copy.tasks)
    ended = set(found.ended)
    _require_valid(state, [task for id, task in copy.tasks.items() if id not in ended])
    removed = found.dropped if prune else []
    if len(state.tasks) - len(removed) + len(found.add) > MAX_TASKS:
        raise BadInput(f"The watchlist would hold more than {MAX_TASKS:,} tasks.")
    warnings = [
        f"Task {id}: {warning}"
        for id, task in copy.tasks.items()
        for warning in without_effect(task).values()
    ]
    return found, {
        "drift": bool(found.add or found.change or removed),
        "added": [task["id"] for task in found.add],
        "changed": [_change(state, task) for task in found.change],
        "removed": removed,
        "kept": [] if prune else found.dropped,
        "ended": found.ended,
        "unchanged": found.unchanged,
        "warnings": [*watchlist.extras_without_effect(copy.extras), *warnings],
    }


def _change(state: State, wanted: Document) -> Json:
    ours = state.tasks[wanted["id"]].document
    theirs = watchlist.complete(state, wanted)
    keys = differing(state, ours, wanted)
    fields = {key: {"from": ours.get(key), "to": theirs.get(key)} for key in keys}
    return {"id": wanted["id"], "fields": fields}


def _require_valid(state: State, tasks: list[Document]) -> None:
    faults = []
    for task in tasks:
        try:
            _validate(state, watchlist.complete(state, task))
        except BadInput as error:
            faults.append(f"Task {task['id']}: {error}")
    if more := faults[FAULTS_SHOWN:]:
        faults[FAULTS_SHOWN:] = [f"And {len(more):,} more."]
    if faults:
        raise BadInput("\n".join([*faults, "Nothing was changed."]))


def _validate(state: State, document: Document) -> None:
    try:
        task = watchlist.validate(state, document)
    except ZoneNeeded:  # SAP will tell the zone later; all else can be tested without it
        in_utc = {key: f"{document[key]}Z" for key in TIME_FIELDS if wall_clock(document, key)}
        task = watchlist.validate(state, document | in_utc)
    assigned(state, assign, task)
