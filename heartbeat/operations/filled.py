"""From the form that a model has filled in to a request. Nothing in it is taken on trust."""

import re

from events.model.errors import Question, Trouble
from events.model.schedule_words import as_schedule
from events.model.task import FIELDS, Document
from events.model.text import one_line
from events.model.times import iso
from heartbeat.checks.catalog import CATALOG
from heartbeat.language.context import Context
from heartbeat.language.request import Request, Selector
from heartbeat.language.systems import find_system
from heartbeat.operations.form import Answer, spoken_actions, spoken_fields

_ASIDES = {"action", "question", "description", "reason"}  # where not asked for, they ask nothing
_TIMES = ("startAt", "until", "since", "at")
_IN_A_REQUEST = ("taskId", "systems", "reason", *_TIMES)


def to_request(answer: Answer, text: str, context: Context) -> Request:
    """Raises `Question` for what is missing, and `Trouble` for what the model got wrong."""
    action = answer["action"]
    if action == "clarify":
        raise Question(one_line(answer.get("question", ""), 300) or "What do you want done?")
    _require_sound(answer, text)
    words = answer.get("systems", ())
    systems = tuple(dict.fromkeys(find_system(word, context.systems) for word in words))
    if len(systems) > 1 and action in ("add_task", "list_tasks"):
        raise Question("Which one system do you mean? Ask once for each.")
    system = systems[0] if len(systems) == 1 else None
    if action == "add_task":
        return Request(action=action, task=_new_task(answer, text, system, context))
    if action == "configure":
        return Request(action=action, settings=_settings(answer))
    if action == "list_tasks":
        return Request(action=action, select=Selector(connection_id=system) if system else None)
    select = _selected(answer)
    if action == "update_task":
        return Request(action=action, select=select, task=_fields(answer, system, context))
    past = {key: context.back(answer[key], system) for key in ("since", "at") if key in answer}
    params = _other_parameters(answer)
    start = context.ahead(answer["startAt"], system) if "startAt" in answer else None
    if start:
        params["startAt"] = iso(start)
    return Request(
        action=action,
        select=select,
        systems=() if select else systems,
        since=past.get("since"),
        until=_until(answer, start, system, context),
        at=past.get("at"),
        reason=answer.get("reason"),
        params=params or None,
    )


def _require_sound(answer: Answer, text: str) -> None:
    action = answer["action"]
    dropped = answer.keys() - _ASIDES - set(spoken_actions()[action].fields)
    if "taskId" in answer:
        dropped.discard("systems")  # a task's id says which system is meant
    if dropped:
        raise Trouble("model", f"It gave {', '.join(sorted(dropped))}, which {action} cannot take.")
    _require_said(text, answer.get("model"), *answer.get("ids", ()))
    for key in _TIMES:
        years = re.findall(r"(?<!\d)20\d\d(?=[-\d ,]|$)", answer.get(key, ""))
        _require_said(text, *years)  # else it has worked out a date


def _require_said(text: str, *values: str | None) -> None:
    """A name that the model made up would give a task that never alerts."""
    for value in filter(None, values):
        if value.strip("* ").lower() not in text.lower():
            raise Trouble("model", f'It gave "{one_line(value, 60)}", which you did not say.')


def _selected(answer: Answer) -> Selector | None:
    if "taskId" in answer:
        return Selector(id=answer["taskId"])
    if spoken_actions()[answer["action"]].needs_a_task:
        raise Question("Which task do you mean? Name its id, or what it watches.")
    return None


def _settings(answer: Answer) -> Document:
    settings = _other_parameters(answer)
    if settings.pop("start", False):
        settings["enabled"] = True
    return settings


def _other_parameters(answer: Answer) -> Document:
    takes = spoken_actions()[answer["action"]].fields
    return {key: answer[key] for key in takes if key in answer and key not in _IN_A_REQUEST}


def _until(
    answer: Answer, start: float | None, system: str | None, context: Context
) -> float | None:
    words = answer.get("until")
    if answer["action"] == "pause":
        return _end(words, system, context) if words else None
    if answer["action"] != "silence":
        return context.back(words, system, end=True) if words else None
    if not words:
        raise Question('For how long? Add an end, like "for 2 hours" or "until 18:00".')
    return context.end(words.removeprefix("for "), start or context.now, system)


def _end(words: str, system: str | None, context: Context) -> float:
    return context.ahead(f"until {words.removeprefix('until ').removeprefix('for ')}", system)


def _fields(answer: Answer, system: str | None, context: Context) -> Document:
    fields = {}
    if "schedule" in answer and not as_schedule(answer["schedule"]).zone:
        context.zone(system)  # which asks SAP, or the user
    for said, name in spoken_fields().items():
        if said not in answer:
            continue
        if said == "until":
            fields[name] = iso(_end(answer[said], system, context))
        elif FIELDS[name].form == "time":
            fields[name] = iso(context.ahead(answer[said], system))
        else:
            fields[name] = answer[said]
    return fields


def _new_task(answer: Answer, text: str, system: str | None, context: Context) -> Document:
    if answer.get("check") == "reminder":
        return _reminder(answer, text, system, context)
    if "check" not in answer:  # the Agent plans it, from the user's own words
        system = system or find_system(None, context.systems)
        task: Document = {"description": text, "category": "custom", "connectionId": system}
        return _fields(answer, system, context) | task
    check = _check(answer, text)
    is_a_release = check["type"] == "transport-released"
    # A request's number tells where it is released, not where it is imported.
    implied = check.get("transport") if is_a_release else None
    system = system or find_system(implied, context.systems)
    category = CATALOG[check["type"]].category
    task = {"description": text, "category": category, "connectionId": system}
    if is_a_release:
        task["removeWhenDone"] = True
    return task | {"check": check} | _fields(answer, system, context)


def _reminder(answer: Answer, text: str, system: str | None, context: Context) -> Document:
    if not answer.keys() & {"startAt", "schedule", "every"}:
        raise Question('When should I remind you? Say, for example, "in 2 hours".')
    if "condition" in answer:
        raise Question("A reminder fires whatever happens. At which time do you want it?")
    task: Document = {"description": text, "category": "reminder", "reminderOnly": True}
    if system:
        task["connectionId"] = system
    return task | _fields(answer, system, context)


def _check(answer: Answer, text: str) -> Document:
    builtin = CATALOG.get(answer["check"])
    if builtin is None:
        raise Trouble("model", f'It gave "{one_line(answer["check"], 60)}", which is no check.')
    check: Document = {"type": builtin.type}
    kinds = {field.name: field.kind for field in builtin.fields}
    for given in answer.get("filters", ()):
        name, value = given["name"], given["value"]
        if kinds.get(name) not in ("duration", "percent", "schedule"):
            _require_said(text, *value.split(","))
        check[name] = f"{check[name]},{value}" if check.get(name) else value
    return check
