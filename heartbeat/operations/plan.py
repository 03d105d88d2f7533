"""From what a sentence asks for to the parameters of an action, and an echo in words."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from events.model.errors import BadInput, Question
from events.model.task import Document, tidy
from events.model.text import one_line
from events.model.times import iso
from events.projections.tasks import Calendar, calendar_of_new, listed_task
from events.rules import blocks, documents
from events.rules.assignment import check_for
from events.rules.zones import display_zone
from heartbeat.language.request import Request, Selector
from heartbeat.operations import echo, said_edits
from heartbeat.operations.ask import Understood
from heartbeat.operations.call import Call

Json = dict[str, Any]

MAX_STEPS = 25
_WORDS = {
    "status": "show the status",
    "start": "start the service",
    "stop": "stop the service",
    "pause": "pause all checks",
    "resume": "resume checks",
    "trigger": "check now",
    "history": "show alerts",
    "list_tasks": "list tasks",
    "configure": "change the settings",
    "silence": "hold findings",
    "end_silence": "end the silence",
    "why": "say why it did or did not alert",
    "open": "show what is open",
    "look": "look now",
    "ack": "acknowledge",
    "report": "the morning check",
}


@dataclass
class _Draft:
    result: Understood
    head: str
    system: str | None  # in whose zone times are shown
    given: Json  # the parameters that every step has
    steps: list[Json] = field(default_factory=lambda: [{}])
    changes: Document = field(default_factory=dict)
    calendar: Calendar | None = None


def plan(call: Call, request: Request, text: str) -> Understood:
    if request.action == "start" and call.state.running and call.state.paused:
        request = Request(action="resume")  # it runs already
    request = said_edits.as_an_edit(call, request) or request
    draft = _begin(request)
    action = request.action
    if action == "add_task":
        _add(call, request, draft)
    elif action == "configure":
        _configure(request, draft)
    elif action == "look":
        _look(request, draft)
    elif action == "end_silence":
        _end_silence(call, request, draft)
    elif request.select and action in ("ack", "close"):
        _for_incidents(call, request.select, draft)
    elif request.select and action in ("list_tasks", "trigger", "history"):
        _for_some_tasks(call, request, request.select, draft)
    elif request.select:
        _for_one_task(call, request, request.select, text, draft)
    elif action == "silence":
        draft.steps = [{"connections": list(request.systems) or ["*"]}]
        draft.head += "" if request.systems else " on every system"
    elif request.systems and action != "status":
        draft.steps = _for_systems(call, request)
    if action == "silence":
        draft.steps[0]["reason"] = request.reason or text
    elif action == "pause" and request.reason:
        draft.steps[0]["reason"] = request.reason
    zone = display_zone(call.state, str(draft.system))
    details = echo.details(draft.given | draft.changes, zone)
    if draft.calendar:
        details += echo.next_times(draft.calendar, zone)
    return {
        **draft.result,
        "steps": [draft.given | step for step in draft.steps],
        "understood": [one_line(draft.head), *details],
    }


def _begin(request: Request) -> _Draft:
    head = _WORDS.get(request.action, request.action.replace("_", " "))
    if request.systems:
        head += f" on {', '.join(request.systems).upper()}"
    system = request.systems[0] if len(request.systems) == 1 else None
    times = {"since": request.since, "until": request.until, "at": request.at}
    given = {key: iso(at) for key, at in times.items() if at} | (request.params or {})
    return _Draft({"action": request.action}, head, system, given)


def _add(call: Call, request: Request, draft: _Draft) -> None:
    draft.changes = request.task or {}
    tasks = [documents.complete(call.state, tidy(each)) for each in (draft.changes, *request.twins)]
    draft.result["task"] = first = tasks[0]
    draft.steps = [{"task": task} for task in tasks]
    draft.system = first.get("connectionId")
    label = ""
    for task in reversed(tasks):  # so that the echo is of the first
        label = _tried(call, task, draft)
    systems = ", ".join(task["connectionId"] for task in tasks if task.get("connectionId"))
    where = f" on {systems.upper()}" if systems else ""
    draft.head += f' "{first["description"]}" [{label}{where}]'
    if request.twins:
        draft.result["connections"] = [task["connectionId"] for task in tasks]


def _tried(call: Call, task: Document, draft: _Draft) -> str:
    """Its check's label. A dry run shows one that cannot run, and adding it is refused."""
    state = call.state
    understood = documents.validate(state, {"id": "new"} | task)
    try:
        assignment = check_for(state, call.assign, understood).assignment
    except BadInput as error:
        if "check" not in task:
            raise
        draft.result["task"] = task | {"problem": str(error)}
        draft.result["problem"] = str(error)
        draft.steps = [{"task": task}]  # so that none is added
        return str(task["check"]["type"])
    draft.calendar = calendar_of_new(state, understood, assignment, call.now)
    return assignment.label


def _look(request: Request, draft: _Draft) -> None:
    draft.result["check"] = draft.given["check"]
    draft.result["connections"] = list(request.systems)
    draft.steps = [{"connections": list(request.systems)}]


def _for_incidents(call: Call, select: Selector, draft: _Draft) -> None:
    """The one that is open for such a task. Its words may be in the incident's title."""
    tasks = {task["id"] for task in replace(select, words=()).matching(_tasks(call, "why", select))}
    found = [
        incident
        for incident in call.state.open_incidents()
        if incident.task in tasks and all(word in incident.title.lower() for word in select.words)
    ]
    if not found:
        raise Question("No such incident is open. See: heartbeat open")
    if len(found) > 1:
        named = ", ".join(f"{each.id} ({one_line(each.title, 60)})" for each in found[:10])
        raise Question(f"That fits {len(found):,} incidents. Which do you mean: {named}?")
    draft.steps = [{"ids": [found[0].id]}]
    draft.head += f": {found[0].id} ({found[0].title})"


def _end_silence(call: Call, request: Request, draft: _Draft) -> None:
    id = draft.given.pop("id", None)
    found = [each for each in call.state.silences.values() if id in (None, each.id)]
    if request.select:
        task = request.select.pick(_tasks(call, request.action, request.select))
        found = [each for each in found if each.task == task["id"]]
    elif request.systems:
        found = [each for each in found if all(each.covers(s, None) for s in request.systems)]
    if not found:
        raise Question("There is no such silence. See: heartbeat status")
    # One that holds now comes before one that is planned.
    found = [each for each in found if each.since <= call.now] or found
    if len(found) > 1:
        named = ", ".join(f"{each.id} ({one_line(each.reason, 60)})" for each in found[:10])
        raise Question(f"Which silence do you mean: {named}?")
    (silence,) = found
    others = sorted(set(silence.connections) - set(request.systems))
    if request.systems and not request.select and others:
        raise Question(
            f"{silence.id} also holds {', '.join(others).upper()}."
            f' To end it for all, say "end silence {silence.id}".'
        )
    draft.steps = [{"id": silence.id}]
    draft.head += f": {silence.id} ({silence.reason})"


def _configure(request: Request, draft: _Draft) -> None:
    if not request.settings:
        raise Question("Which setting do you want changed?")
    draft.result["settings"] = draft.changes = request.settings
    draft.steps = [request.settings]
    if request.settings.get("enabled"):
        draft.head += ", and start the service"


def _for_some_tasks(call: Call, request: Request, select: Selector, draft: _Draft) -> None:
    tasks = _tasks(call, request.action, select)
    ids = [task["id"] for task in select.matching(tasks)]
    if request.action == "list_tasks":
        draft.result["only"] = ids
        draft.head += f": the {len(ids)} that fit"
        return
    ids = ids or [select.pick(tasks)["id"]]  # which asks
    draft.steps = _each(ids)
    draft.head += f", for {', '.join(ids)}"


def _for_one_task(call: Call, request: Request, select: Selector, text: str, draft: _Draft) -> None:
    action = request.action
    task = select.pick(_tasks(call, action, select))
    id = task["id"]
    changes = request.task or {}
    if action == "update_task":
        changes = said_edits.fitted(call, task, changes, draft.given.pop("exclude", []))
    rest = said_edits.without(call, task, text) if action in ("remove_task", "disable_task") else {}
    if rest and action == "disable_task":
        raise Question(f"{id} watches more than that. Disable it by its id?")
    if rest:
        draft.result["action"] = "update_task"
        draft.head = "change what is watched"
        changes = rest
    if action == "update_task" and not changes:
        raise Question(f"What do you want changed in {id}?")
    draft.steps = [{"id" if action == "why" else "taskId": id}]
    if changes:
        draft.steps[0]["changes"] = draft.changes = changes
    draft.result["task"] = task | changes
    draft.system = task.get("connectionId")
    draft.head += f": {id} ({task.get('description', '')})"


def _tasks(call: Call, action: str, select: Selector) -> list[Document]:
    """Those that the request may mean. The log can also speak of tasks that are gone."""
    state = call.state
    tasks: list[Document] = [{**listed_task(state, w, call.now)} for w in state.tasks.values()]
    if action in ("why", "history") and not select.matching(tasks):
        tasks += [{"id": watch.id} | watch.document for watch in state.gone.values()]
    return tasks


def _for_systems(call: Call, request: Request) -> list[Json]:
    if request.action == "resume":
        return [{"id": id} for id in request.systems]
    if request.action != "trigger":
        return [{"connection": id} for id in request.systems]
    state = call.state
    checked = filter(blocks.is_checked, state.tasks.values())
    due = [watch for watch in checked if not blocks.of_definition(state, watch, call.now)]
    ids = [watch.id for watch in due if watch.connection in request.systems]
    if not ids:
        systems = ", ".join(request.systems).upper()
        raise Question(f"No task is due on {systems}. What should I check?")
    return [{}] if len(ids) == len(due) else _each(ids)


def _each(ids: list[str]) -> list[Json]:
    if len(ids) > MAX_STEPS:
        raise Question(f"That fits {len(ids):,} tasks. Do you mean one, by its id, or all tasks?")
    return [{"taskId": id} for id in ids]
