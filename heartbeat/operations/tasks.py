"""Operations on the watchlist."""

from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from events.model.alert import FindingJson, findings_json
from events.model.errors import BadInput, Failure, Fault
from events.model.finding import total
from events.model.task import Document, Task
from events.model.text import one_line
from events.model.types import Assignment
from events.projections.tasks import (
    Calendar,
    ListedTask,
    ShownTask,
    calendar_of_new,
    listed_task,
    shown_task,
)
from events.rules import blocks, watchlist
from events.rules.assignment import review
from heartbeat.operations import drafts
from heartbeat.operations.declaration import About, OnlySystem, TaskId, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

Fields = Annotated[Document, About("The task's fields.", holds_fields=True)]


class Preview(Calendar):
    task: Document
    checkType: str
    checkLabel: str
    count: int
    cut: bool
    findings: list[FindingJson]
    note: str
    error: str | None


class PresetAdded(TypedDict):
    unchanged: int
    refused: dict[str, str]
    roles: dict[str, str]
    cannot: dict[str, list[str]]  # by system: the checks that its connection cannot serve
    added: NotRequired[list[ListedTask]]
    previews: NotRequired[list[Preview]]


@operation("reads", actions=("list_tasks", "get_watchlist"))
async def list_(call: "Call", *, connection: OnlySystem = None) -> list[ListedTask]:
    """Show the watchlist."""
    state, now = call.state, call.now
    watches = list(state.tasks.values())
    if connection:
        systems = call.systems([connection])
        watches = [watch for watch in watches if watch.connection in systems]
    return [listed_task(state, watch, now) for watch in watches]


@operation("reads", actions=())
async def show(call: "Call", *, task_id: TaskId) -> ShownTask:
    """Show a task, the check that it got, and what it holds or has dismissed."""
    return shown_task(call.state, watchlist.find(call.state, task_id), call.now)


@operation("changes", actions=("add_task",))
async def add(call: "Call", *, task: Fields) -> ListedTask:
    """Add a task."""
    document = await drafts.new(call, task)
    if document["id"] in call.state.tasks:
        raise BadInput(f'There is a task "{document["id"]}" already. Edit it, or use another id.')
    added, check = drafts.runnable(call, document)
    warnings = []
    twin = _doing(call).get(_work(added, check.assignment))
    if twin and check.assignment.type != "agent":
        warnings.append(f"The task {twin} makes the same check, so both will alert.")
    if check.assignment.judged and not call.state.policy.model:
        by_code = {rule.instruction for rule in check.assignment.rules}
        left = ", ".join(
            f'"{one_line(text, 60)}"' for text in added.instructions if text not in by_code
        )
        warnings.append(f"No model is configured, so these instructions are not applied: {left}.")
    result = _save(call, document)
    if warnings:
        result["warnings"] = warnings
    return result


@operation("changes", actions=(), command=False)
async def add_preset(
    call: "Call",
    *,
    preset: Annotated[str, About("morning: the routine of a Basis admin.")],
    connections: Annotated[tuple[str, ...], About("Names or patterns of systems.")] = (),
    dry_run: Annotated[bool, About("Show what it would find now, and add nothing.")] = False,
) -> PresetAdded:
    """Add what is missing of a routine. Tasks that are there, edited or not, stay as they are."""
    import asyncio

    from heartbeat.operations.preset import role_of, what_it_can_do

    if preset.lower() != "morning":
        raise BadInput(f'There is no preset "{preset}". The one preset is "morning".')
    systems = call.systems(connections) or [call.system(None)]
    found = await asyncio.gather(*(role_of(call, system) for system in systems))
    roles = dict(zip(systems, found, strict=True))
    able = await asyncio.gather(*(what_it_can_do(call, *each) for each in roles.items()))
    routine = [task for tasks, _ in able for task in tasks]
    missing, refused = _lacking(call, routine)
    cannot = {system: types for system, (_, types) in zip(systems, able, strict=True) if types}
    unchanged = len(routine) - len(missing) - len(refused)
    result: PresetAdded = {
        "unchanged": unchanged,
        "refused": refused,
        "roles": dict(roles),
        "cannot": cannot,
    }
    if dry_run:
        result["previews"] = await asyncio.gather(*(_try(call, task) for task in missing))
    else:
        result["added"] = [_save(call, task) for task in missing]
    return result


def _lacking(call: "Call", routine: list[Document]) -> tuple[list[Document], dict[str, str]]:
    """Those that nothing does yet: the ones that can run, and why the others cannot."""
    missing = []
    refused = {}
    doing = _doing(call)
    for document in routine:
        if document["id"] in call.state.tasks:
            continue
        fixed = document["id"].replace("jobs-unusual", "jobs-long-running")
        if fixed in call.state.tasks:  # both would tell of one job
            refused[document["id"]] = f"{fixed} watches that with a fixed limit. Remove it first."
            continue
        try:
            task, check = drafts.runnable(call, document)
        except BadInput as error:  # such as a table outside this connection's allowTables
            refused[document["id"]] = str(error)
            continue
        if _work(task, check.assignment) not in doing:
            missing.append(document)
    return missing, refused


@operation("changes", actions=(), command=False)
async def preview(call: "Call", *, task: Fields) -> Preview:
    """What a task would find now. Nothing is added, remembered, judged or sent."""
    result = await _try(call, await drafts.new(call, task))
    if result["error"]:
        raise Failure(result["error"])
    return result


@operation("changes", actions=("update_task",))
async def edit(call: "Call", *, task_id: TaskId, changes: Fields) -> ListedTask:
    """Null unsets a field. A reminder that has just fired comes back if it gets a new time."""
    return _save(call, await drafts.edited(call, task_id, changes))


@operation("changes", actions=("remove_task",))
async def remove(call: "Call", *, task_id: TaskId) -> ListedTask:
    """Take a task off the watchlist."""
    removed = listed_task(call.state, watchlist.find(call.state, task_id), call.now)
    call.record(watchlist.remove(call.state, task_id, call.origin, call.now))
    removed["state"] = "removed"
    return removed


@operation("changes", actions=("enable_task",))
async def enable(call: "Call", *, task_id: TaskId) -> ListedTask:
    """Check a task again. It looks back 24 hours at most."""
    return _save(call, watchlist.find(call.state, task_id).document | {"enabled": True})


@operation("changes", actions=("disable_task",))
async def disable(call: "Call", *, task_id: TaskId) -> ListedTask:
    """Keep a task, but do not check it."""
    return _save(call, watchlist.find(call.state, task_id).document | {"enabled": False})


def _work(task: Task, assignment: Assignment) -> tuple[object, ...]:
    """Tasks that agree in this report the same findings."""
    return task.connection_id, assignment.key, task.instructions


def _doing(call: "Call") -> dict[tuple[object, ...], str]:
    doing = {}
    for watch in filter(blocks.is_checked, call.state.tasks.values()):
        if not watch.assignment.key:  # from format 1, and no Watcher has run since
            call.record(review(call.state, watch, call.assign, call.now).events)
        if watch.task:
            doing[_work(watch.task, watch.assignment)] = watch.id
    return doing


def _save(call: "Call", document: Document) -> ListedTask:
    state = call.state
    call.record(watchlist.save(state, document, call.origin, call.assign, call.now))
    return listed_task(state, state.tasks[document["id"]], call.now)


async def _try(call: "Call", document: Document) -> Preview:
    task, check = drafts.runnable(call, document)
    result = Preview(
        **calendar_of_new(call.state, task, check.assignment, call.now),
        task=document,
        checkType=check.assignment.type,
        checkLabel=check.assignment.label,
        count=0,
        cut=False,
        findings=[],
        note="",
        error=None,
    )
    if task.is_reminder:
        return {**result, "note": "It reads nothing."}
    if check.assignment.type == "agent":
        return {**result, "note": "The model plans its reads once it runs."}
    reading = await call.read(task.connection_id or "", check)
    if isinstance(reading, Fault):
        return {**result, "error": reading.message}
    found = (*reading.findings, *reading.limits)
    return {
        **result,
        "count": total(found) if reading.value is None else reading.value,
        "cut": reading.cut,
        "findings": findings_json(found),
        "note": reading.note,
    }
