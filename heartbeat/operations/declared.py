"""`apply`: making the watchlist match a file that is kept elsewhere, such as in git."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

from events.model.effect import extras_without_effect, without_effect
from events.model.errors import BadInput, Question
from events.model.fields import ZoneNeeded
from events.model.state import State
from events.model.task import MAX_TASKS, TIME_FIELDS, Document, wall_clock
from events.model.types import Origin
from events.projections.tasks import Calendar, calendar_of_new
from events.projections.watchlist import read_copy
from events.rules import declared, documents, zones
from events.rules.assignment import Assign, Check, check_for
from events.rules.merge import differing
from events.rules.watchlist import remove, save
from heartbeat.operations.declaration import About, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

FAULTS_SHOWN = 20

FieldChange = TypedDict("FieldChange", {"from": Any, "to": Any})


class TaskChange(TypedDict):
    id: str
    fields: dict[str, FieldChange]


class Applied(TypedDict):
    drift: bool
    added: list[str]
    changed: list[TaskChange]
    removed: list[str]
    kept: list[str]
    ended: list[str]
    unchanged: int
    warnings: list[str]
    calendar: NotRequired[dict[str, Calendar]]  # of those that are added or changed


@operation("changes", actions=())
async def apply(
    call: "Call",
    *,
    watchlist: Annotated[Any, About("What heartbeat.json may hold.")],
    prune: Annotated[bool, About("Remove what earlier applies added and the file lacks.")] = False,
    check: Annotated[bool, About("Change nothing, and only show the difference.")] = False,
) -> Applied:
    """Make the watchlist match a file: all of it or nothing."""
    state = call.state
    found, result = compare(state, call.assign, watchlist, prune)
    calendar = dict(_calendar(call, [*found.add, *found.change]))
    if calendar:
        result["calendar"] = calendar
    if check:
        return result
    origin = Origin(call.origin.by, "apply")
    for id in result["removed"]:
        call.record(remove(state, id, origin, call.now))
    for document in (*found.change, *found.add):
        call.record(save(state, document, origin, call.assign, call.now))
    return result


def _calendar(call: "Call", tasks: list[Document]) -> Iterator[tuple[str, Calendar]]:
    for document in tasks:
        if not (document.keys() & {"schedule", "every"} or "by" in document.get("check", ())):
            continue
        with suppress(Question):  # SAP has yet to tell the zone
            task = documents.validate(call.state, documents.complete(call.state, document))
            assignment = check_for(call.state, call.assign, task).assignment
            echoes = calendar_of_new(call.state, task, assignment, call.now)
            if echoes:
                yield task.id, echoes


def compare(
    state: State, assign: Assign[Check], content: Any, prune: bool
) -> tuple[declared.Difference, Applied]:
    copy = read_copy(state, content, twins_run=False)
    found = declared.difference(state, copy.tasks)
    in_doubt = {task["id"] for task in (*found.add, *found.change)}
    in_doubt.update(id for id, watch in state.tasks.items() if watch.assignment.problem)
    _require_valid(state, assign, [task for id, task in copy.tasks.items() if id in in_doubt])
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
        "warnings": [*extras_without_effect(copy.extras), *warnings],
    }


def _change(state: State, wanted: Document) -> TaskChange:
    ours = state.tasks[wanted["id"]].document
    theirs = documents.complete(state, wanted)
    change: TaskChange = {"id": wanted["id"], "fields": {}}
    for key in differing(state, ours, wanted):
        change["fields"][key] = {"from": ours.get(key), "to": theirs.get(key)}
    return change


def _require_valid(state: State, assign: Assign[Check], tasks: list[Document]) -> None:
    faults = []
    for task in tasks:
        try:
            _validate(state, assign, documents.complete(state, task))
        except BadInput as error:
            faults.append(f"Task {task['id']}: {error}")
    if len(faults) > FAULTS_SHOWN:
        faults[FAULTS_SHOWN:] = [f"And {len(faults) - FAULTS_SHOWN:,} more."]
    if faults:
        raise BadInput("\n".join([*faults, "Nothing was changed."]))


def _validate(state: State, assign: Assign[Check], document: Document) -> None:
    try:
        task = documents.validate(state, document)
    except ZoneNeeded:  # SAP will tell the zone later; all else can be tested without it
        in_utc = {key: f"{document[key]}Z" for key in TIME_FIELDS if wall_clock(document, key)}
        task = documents.validate(state, document | in_utc)
    with suppress(ZoneNeeded):
        zones.schedule_zone(state, task)
    check_for(state, assign, task)
