"""From a sentence to an action and its parameters. Carrying it out is up to the caller."""

import re
from datetime import datetime
from typing import Any, cast

from actors.review import check_for
from events.model.errors import BadInput, Question, Trouble
from events.model.task import Document, tidy
from events.model.text import one_line
from events.model.times import iso, show_time
from events.model.values import as_json
from events.projections.watchlist import listed_task
from events.rules import schedule, watchlist
from events.rules.zones import display_zone
from heartbeat.language import sentences
from heartbeat.language.context import Context
from heartbeat.language.request import Request
from heartbeat.language.when import past_time
from heartbeat.operations.call import Call

Json = dict[str, Any]

LONGEST = 2000  # characters
MAX_STEPS = 25
NOT_UNDERSTOOD = (
    "I did not understand all of that.{} Can you put it another way? For example:"
    ' "Monitor DEV for new dumps", or "Remind me tomorrow at 10am to check the batch job".'
)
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
    "why": "say why it did or did not alert",
}
_TIMES = {"startAt": "From", "expiresAt": "Until", "since": "From", "until": "Until", "at": "At"}


async def understand(call: Call, *, text: str, now: str | None = None) -> Json:
    """Changes no task or setting. `steps` are parameters: the action is carried out for each."""
    if not text.strip() or len(text) > LONGEST:
        raise BadInput(f"Say what you want, in up to {LONGEST:,} characters.")
    at = real = call.now
    if now is not None:
        at = await call.with_zone(lambda zone: past_time(now, real, lambda: zone(None)))
    systems = list(call.state.policy.connections)
    try:
        if request := await call.with_zone(lambda z: sentences.understand(text, at, systems, z)):
            return _plan(call, request, text) | {"by": "grammar"}
        if not call.state.policy.model:
            raise Question(NOT_UNDERSTOOD.format(""))
        return await _by_model(call, text, at, systems) | {"by": "model"}
    except Question as question:
        return {"action": "clarify", "question": str(question)}


async def _by_model(call: Call, text: str, now: float, systems: list[str]) -> Json:
    from heartbeat.model import ChatModel
    from heartbeat.operations import form as asking

    tasks = [{"id": watch.id} | watch.document for watch in call.state.tasks.values()]
    try:
        answer = await call.consult(
            lambda model, meter: asking.interpret(
                cast(ChatModel, model).chat, text, systems, tasks, meter
            )
        )
        request = await call.with_zone(
            lambda zone: asking.to_request(answer, text, Context(now, systems, zone))
        )
        return _plan(call, request, text)
    except Question:
        raise
    except (Trouble, BadInput) as error:
        raise Question(NOT_UNDERSTOOD.format(f" The model could not help. {error}")) from None


def _plan(call: Call, request: Request, text: str) -> Json:
    action, changes = request.action, request.task or {}
    times = {key: iso(at) for key in ("since", "until", "at") if (at := getattr(request, key))}
    plan: Json = {"action": action, "steps": [times]}
    head = _WORDS.get(action, action.replace("_", " "))
    system = request.systems[0] if len(request.systems) == 1 else None
    if request.systems:
        head += f" on {', '.join(request.systems).upper()}"

    if action == "add_task":
        task = watchlist.complete(call.state, tidy(changes))
        check = check_for(call.crew, watchlist.validate(call.state, {"id": "new"} | task))
        plan |= {"task": task, "steps": [{"task": task}]}
        system = task.get("connectionId")
        where = f" on {system.upper()}" if system else ""
        head += f' "{task["description"]}" [{check.label}{where}]'
    elif action == "configure":
        if not (changes := request.settings or {}):
            raise Question("Which setting do you want changed?")
        plan |= {"settings": changes, "steps": [changes]}
        head += ", and start the service" if changes.get("enabled") else ""
    elif request.select and action in ("list_tasks", "trigger", "history"):
        ids = [task["id"] for task in request.select.matching(_tasks(call, request))]
        if action == "list_tasks":
            plan["only"] = ids
            head += f": the {len(ids)} that fit"
        else:
            ids = ids or [request.select.pick(_tasks(call, request))["id"]]  # which asks
            plan["steps"] = _each([times | {"taskId": id} for id in ids])
            head += f", for {', '.join(ids)}"
    elif request.select:
        task = request.select.pick(_tasks(call, request))
        if action in ("remove_task", "disable_task") and (rest := _without(task, text)):
            if action == "disable_task":
                raise Question(f"{task['id']} watches more than that. Disable it by its id?")
            plan["action"] = action = "update_task"
            head, changes = "change what is watched", rest
        name = "id" if action == "why" else "taskId"
        step = times | {name: task["id"]} | ({"changes": changes} if changes else {})
        if action == "update_task" and not changes:
            raise Question(f"What do you want changed in {task['id']}?")
        plan |= {"task": task | changes, "steps": [step]}
        system = task.get("connectionId")
        head += f": {task['id']} ({task.get('description', '')})"
    elif action == "silence":
        plan["steps"] = [times | {"connections": list(request.systems) or ["*"]}]
        head += "" if request.systems else " on every system"
    elif request.systems and action != "status":
        plan["steps"] = _for_systems(call, request, times)
    if action == "silence":
        plan["steps"][0]["reason"] = request.reason or text

    zone = display_zone(call.state, str(system))
    return plan | {"understood": [one_line(head), *_details(times | changes, zone)]}


def _without(task: Document, text: str) -> Document:
    """The edit that takes out what the sentence names, if the task watches that among others."""
    words = {word.strip(".-") for word in re.findall(r"[\w/*.-]+", text.upper())}
    if task["id"].upper() in words:
        return {}
    check = task.get("check")
    changes: Document = {}
    if not isinstance(check, dict):
        if task.get("checkType") != "transport-released":
            return {}
        # The extension's kind, which names its requests in its text or its query.
        requests = task["checkLabel"].removeprefix("release of")
        check = {"type": "transport-released", "transport": requests}
        changes = {"sampleQuery": None, "category": "transport"}
    for key, value in check.items():
        texts = value if isinstance(value, list) else [value]
        entries = [entry.strip() for text in texts for entry in str(text).split(",")]
        left = [entry for entry in entries if not _is_named(entry.upper(), key, words)]
        if key not in ("type", "exclude", "keys", "sql") and 0 < len(left) < len(entries):
            return changes | {"check": check | {key: left}}
    return {}


def _is_named(entry: str, key: str, words: set[str]) -> bool:
    if key == "transport":  # a request may be named without its system
        return entry in words or entry[-7:] in words or entry in {word[-7:] for word in words}
    return entry in words


def _tasks(call: Call, request: Request) -> list[Document]:
    """Those that the request may mean. The log can also speak of tasks that are gone."""
    state = call.state
    tasks = [listed_task(state, watch, call.now) for watch in state.tasks.values()]
    past = request.action in ("why", "history")
    if past and request.select and not request.select.matching(tasks):
        tasks += [{"id": watch.id} | watch.document for watch in state.gone.values()]
    return tasks


def _for_systems(call: Call, request: Request, times: Json) -> list[Json]:
    if request.action == "resume":
        return [{"id": id} for id in request.systems]
    if request.action == "history":
        return [times | {"connection": id} for id in request.systems]
    due = [
        watch
        for watch in call.state.tasks.values()
        if schedule.is_checked(watch) and watch.task and (watch.task.start_at or 0) <= call.now
    ]
    if not (ids := [watch.id for watch in due if watch.connection in request.systems]):
        raise Question(
            f"No task is due on {', '.join(request.systems).upper()}. What should I check?"
        )
    return [{}] if len(ids) == len(due) else _each([{"taskId": id} for id in ids])


def _each(steps: list[Json]) -> list[Json]:
    if len(steps) > MAX_STEPS:
        raise Question(f"That fits {len(steps):,} tasks. Do you mean one, by its id, or all tasks?")
    return steps


def _details(fields: Json, zone: str) -> list[str]:
    lines = []
    for key in fields.keys() & _TIMES.keys():
        at = datetime.fromisoformat(fields[key]).timestamp()
        word = "At" if fields.get("reminderOnly") else _TIMES[key]
        lines.append(f"{word} {show_time(at, zone)} ({fields[key]})")
    in_head = ("description", "connectionId", "check", "category", "reminderOnly", "enabled")
    shown = (
        fields.keys()
        - _TIMES.keys()
        - set(in_head if "description" in fields and "category" in fields else ["enabled"])
    )
    rest = [f"{key} = {_shown(value)}" for key, value in fields.items() if key in shown]
    return sorted(lines) + ([one_line(", ".join(rest))] if rest else [])


def _shown(value: object) -> str:
    if value is None or isinstance(value, dict):
        return as_json(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
