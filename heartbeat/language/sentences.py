"""From a sentence to a request, with no model. Half understood is not understood."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from events.model.errors import Question
from events.model.task import Document
from events.model.times import iso
from heartbeat.language import asides, phrases, remarks
from heartbeat.language.amounts import LENGTH, number
from heartbeat.language.choosing import one
from heartbeat.language.context import Context, NotUnderstood, seconds
from heartbeat.language.edits import edit
from heartbeat.language.filling import named_systems
from heartbeat.language.grammar import parse
from heartbeat.language.intent import about_a_check
from heartbeat.language.looks import NIGHT_BEGINS
from heartbeat.language.marking import Slots, marked
from heartbeat.language.reminders import new_reminder
from heartbeat.language.request import Request, Selector
from heartbeat.language.selecting import selector
from heartbeat.language.watches import active_hours, ending, tuning

MAX_LENGTH = 500

_TIMELESS = ("status", "open", "ack", "why", "report", "list_tasks", "history")
_IDS = ("incident", "whole_id", "incident_start")
_NAMES = ("excluded", "name", "called", "caps", "program", "error")


def understand(
    text: str, now: float, systems: Collection[str], zone: Callable[[str | None], str]
) -> Request | None:
    """What the sentence asks for, or None if any part of it is not understood.

    `systems` are the lower-case connection ids. `zone` gives the zone for a system, or for None,
    and is called only if the words need it. Raises `Question` for what is missing or ambiguous.
    """
    if len(text) > MAX_LENGTH:
        return None
    sentence = asides.bare(text)
    context = Context(now, systems, zone)
    with suppress(NotUnderstood):
        return _whole(sentence, context)
    for reading in remarks.readings(sentence, systems):
        with suppress(NotUnderstood):
            return _remarked(_whole(asides.bare(reading.request), context), reading)
    return None


def _whole(sentence: str, context: Context) -> Request:
    if reminder := new_reminder(sentence, context):
        return Request(action="add_task", task=reminder)
    sentence, reason = asides.reason_of(sentence)
    words = marked(sentence, context.systems)
    if not words or words.lower().startswith("do not "):
        raise NotUnderstood
    parsed = parse(words) or _with_a_note(sentence, context.systems)
    if reason and (not parsed or parsed[0] not in ("silence", "pause")):
        raise NotUnderstood
    if parsed:
        return _request(parsed[0], parsed[1], sentence, reason, context)
    return edit(sentence, context) or about_a_check(sentence, phrases.read(words), context)


def _remarked(request: Request, reading: remarks.Remarked) -> Request:
    """The remark is kept where an action has a place for one."""
    task = request.task or {}
    if request.action == "stop":  # "we are done, stop" may be of anything
        raise NotUnderstood
    if reading.may_narrow and request.action.endswith(("_task", "configure")):
        raise NotUnderstood
    if request.action == "add_task" and "check" in task:  # it can do no harm by starting now
        first, *twins = (each | {"reason": reading.remark} for each in (task, *request.twins))
        return replace(request, task=first, twins=tuple(twins))
    if reading.names_a_time and request.action not in _TIMELESS:
        raise NotUnderstood
    is_of_all = request.action in ("silence", "pause", "ack", "close") and not request.select
    if is_of_all and reading.has_the_subject and "ids" not in (request.params or {}):
        raise NotUnderstood
    if request.action in ("silence", "pause"):
        return replace(request, reason=request.reason or reading.remark)
    if request.action in ("ack", "close"):
        return replace(request, params={"note": reading.remark} | (request.params or {}))
    return request


def _with_a_note(sentence: str, systems: Collection[str]) -> tuple[str, Slots] | None:
    noted = asides.note_of(sentence)
    parsed = parse(marked(noted[0], systems) or "") if noted else None
    if not (noted and parsed) or parsed[0] not in ("ack", "close") or "note" in parsed[1]:
        return None
    return parsed[0], parsed[1] | {"note": [noted[1].strip('"')]}


def _request(
    action: str, slots: Slots, sentence: str, reason: str | None, context: Context
) -> Request:
    if action == "why_incident":
        return Request(
            action="why", params={"id": (one(slots, "incident", "whole_id") or "").lower()}
        )
    if action == "configure":
        if re.fullmatch(rf"(?:every|each) (?:{LENGTH}|\w+)|\w+", sentence, re.I):
            raise NotUnderstood  # a fragment: "every 5 minutes"
        return Request(action=action, settings=_settings(slots))
    named = named_systems(slots, context)
    system = named[0] if len(named) == 1 else None
    if action in ("open", "ack", "close", "report"):
        select = selector(slots, system)
        is_in_sap = select and select.check_type == "client-open"  # "close the client"
        if is_in_sap and not re.search("incident|alert", sentence, re.I):
            raise NotUnderstood
        named = () if select or action == "report" else named  # which has every system
        return Request(action=action, select=select, systems=named, params=_about_incidents(slots))
    if action == "end_silence":
        id = one(slots, "silence_id", "short_id")
        params = {"id": id.lower()} if id else None
        select = selector(slots, system)
        return Request(action=action, select=select, systems=named, params=params)
    if action == "exclude":
        return _exclusion(slots, named)
    select = selector(slots, system)
    if len(named) > 1 and (select or action != "silence"):
        raise NotUnderstood
    if action.endswith("_task") or action == "why":
        return _about_one_task(action, slots, sentence, system, context)
    if action == "list_tasks":
        return Request(
            action=action, select=select or (Selector(connection_id=system) if system else None)
        )
    systems = () if select else named
    if action == "silence":
        start, end = _planned(slots, system, context)
        params = {"startAt": iso(start)} if start else None
        return Request(
            action=action, select=select, systems=systems, until=end, reason=reason, params=params
        )
    if action == "pause":
        return Request(
            action=action, until=ending(slots, None, context.now, context), reason=reason
        )
    since, until = _period(slots, system, context)
    return Request(action=action, select=select, systems=systems, since=since, until=until)


def _planned(slots: Slots, system: str | None, context: Context) -> tuple[float | None, float]:
    starts, until = one(slots, "starts"), one(slots, "until")
    if day := one(slots, "day"):
        starts = f"{day} {starts}"
    start = context.ahead(starts, system) if starts else None
    if start and until:
        return start, context.end(until, start, system)
    end = ending(slots, system, start or context.now, context)
    if not end:
        raise Question('For how long? Add an end, like "for 2 hours" or "until 18:00".')
    return start, end


def _about_incidents(slots: Slots) -> Document | None:
    params = {
        "ids": [id.lower() for id in (id for slot in _IDS for id in slots.get(slot, ()))],
        "note": one(slots, "note"),
        "sign": "signs" in slots,
    }
    return {key: value for key, value in params.items() if value} or None


def _exclusion(slots: Slots, systems: tuple[str, ...]) -> Request:
    names = [name.upper() for slot in _NAMES for name in slots.get(slot, ())]
    if slots.keys() & {"user", "transport"} or len(systems) > 1:
        raise NotUnderstood
    others = {slot: said for slot, said in slots.items() if slot not in _NAMES}
    select = selector(others, next(iter(systems), None))
    if not (select and names):
        raise Question(
            'Which ones? Name them, or say "remove the … task" or "silence … for 2 hours".'
        )
    return Request(action="update_task", select=select, params={"exclude": names})


def _about_one_task(
    action: str, slots: Slots, sentence: str, system: str | None, context: Context
) -> Request:
    if re.search(r"\b(?:all|reminders)\b", sentence, re.I):
        raise NotUnderstood
    select = selector(slots, system)
    # "The DEV task" is one task; "monitoring on DEV" may be all of them.
    if not select and not (system and re.search(r"\btask\b", sentence, re.I)):
        raise Question("Which task do you mean? Name its id, or what it watches.")
    changes = tuning(slots) if action == "update_task" else None
    if changes is not None and (percent := one(slots, "percent")):
        changes["check"] = {"percent": int(number(percent))}
    at = _moment(one(slots, "at"), system, context)
    select = select or Selector(connection_id=system)
    return Request(action=action, select=select, task=changes, at=at)


def _period(
    slots: Slots, system: str | None, context: Context
) -> tuple[float | None, float | None]:
    if "overnight" in slots or (one(slots, "during") or "").lower() == "last night":
        return context.back(NIGHT_BEGINS, system), None
    if lately := one(slots, "lately"):
        return context.now - seconds(lately), None
    during, since = one(slots, "during"), one(slots, "during", "since")
    start = context.back(since, system) if since else None
    return start, _day_end(during, system, context) if during else None


def _moment(text: str | None, system: str | None, context: Context) -> float | None:
    if not text:
        return None
    if (at := context.back(text, system)) != context.back(text, system, end=True):
        raise Question(f'At what time {text}? Add one, like "at 14:00".')
    return at


def _day_end(text: str, system: str | None, context: Context) -> float | None:
    """The end of "yesterday". A moment has none: "from 14:00" runs on until now."""
    end = context.back(text, system, end=True)
    return end if end != context.back(text, system) else None


def _settings(slots: Slots) -> Document:
    settings = tuning(slots)
    if model := one(slots, "model"):
        settings["model"] = model
    if hours := one(slots, "hours"):
        settings["activeHours"] = active_hours(hours)
    if errors := one(slots, "errors"):
        settings["maxConsecutiveErrors"] = int(number(errors))
    if not settings:
        raise NotUnderstood
    return settings | ({"enabled": True} if "enabled" in slots else {})
