"""From a sentence to a request, with no model. Half understood is not understood."""

import re
from collections.abc import Callable, Collection

from events.model.errors import Question
from events.model.task import Document
from events.model.text import plain
from events.model.times import iso
from heartbeat.language import choosing, phrases
from heartbeat.language.amounts import LENGTH, number
from heartbeat.language.choosing import one
from heartbeat.language.context import Context, NotUnderstood, seconds
from heartbeat.language.grammar import parse
from heartbeat.language.intent import about_a_check
from heartbeat.language.looks import NIGHT_BEGINS
from heartbeat.language.marking import Slots, marked
from heartbeat.language.reminders import new_reminder
from heartbeat.language.request import Request, Selector
from heartbeat.language.systems import find_system
from heartbeat.language.timewords import TIME
from heartbeat.language.watches import active_hours, ending, tuning

MAX_LENGTH = 500

_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u2010\u2011\u2013\u2014", '\'\'"""""----'
)
_OPENING = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|alright|so|quick question|quickly"
    r"|please|pls|plz|kindly|just|go ahead and|let's|copilot"
    r"|heartbeat(?=[,:])|(?:would|do) you mind|(?:can|could|would|will) (?:you|u)|(?:can|could"
    r"|may) i have|(?:can|could|may) i(?= see| get)"
    r"|i(?: want| need| would like|'d like)(?: you)? to)[,:!]? )+",
    re.I,
)
_CLOSING = re.compile(r"(?:[ ,.!?]+(?:please|pls|plz|thanks|thank you|thx|for me))*[ .!?]*$", re.I)
_NOW = re.compile(r",? (?:(?:right |for )?now|immediately|right away|at the moment)$", re.I)
_WORKS = (
    "(?:maintenance|upgrade|patch(?:ing)?|refresh|downtime|restart|reboot|copy|migration|window"
    "|update|tests?|testing|outage|cutover)"
)
_SILENCE = re.compile(
    r"((?:.* )?(?:silence|mute|snooze|suppress|quiet|no alerts) .+?)"
    r"(?:,? (?:because(?: of)?|due to|reason:?"
    rf"|(?:for|during)(?= (?:the |an? )?(?:\w+ ){{0,2}}{_WORKS}$))"
    rf"|,(?= (?:we|i|they|it)\b| (?:\w+ ){{0,2}}{_WORKS}\b))"
    rf" (.+?)(,? for {LENGTH}|,? until {TIME})?",
    re.I,
)
_REASON_FIRST = re.compile(r"((?:we|i|they)\b[^,]+), (?:so )?((?:silence|mute|snooze) .+)", re.I)
# In a reason, these would add to the request itself.
_NOT_A_REASON = re.compile(
    r"\b(?:but|except|unless|only|if|start\w*|from|until|and|then|too|also|tonight|tomorrow)\b",
    re.I,
)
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
    sentence = bare(text)
    context = Context(now, systems, zone)
    try:
        if reminder := new_reminder(sentence, context):
            return Request(action="add_task", task=reminder)
        reason = None
        if explained := _SILENCE.fullmatch(sentence):
            sentence, reason = explained[1] + (explained[3] or ""), explained[2]
        elif led := _REASON_FIRST.fullmatch(sentence):
            reason, sentence = led[1], led[2]
        words = marked(sentence, systems)
        if not words or words.lower().startswith("do not "):
            return None
        parsed = parse(words)
        if not parsed and _NOW.search(words):
            parsed = parse(_NOW.sub("", words))
        if reason and (not parsed or parsed[0] != "silence" or _NOT_A_REASON.search(reason)):
            return None
        if not parsed:
            return about_a_check(sentence, phrases.read(words), context)
        return _request(parsed[0], parsed[1], sentence, reason, context)
    except NotUnderstood:
        return None


def bare(text: str) -> str:
    """Without quotation marks and courtesies."""
    sentence = plain(" ".join(text.translate(_TYPOGRAPHY).split()))
    sentence = re.sub(r"""^(["'])(.*)\1[.!?]?$""", r"\2", sentence)
    return _CLOSING.sub("", _OPENING.sub("", sentence))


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
    named = tuple(dict.fromkeys(find_system(w, context.systems) for w in slots.get("system", ())))
    system = named[0] if len(named) == 1 else None
    if action in ("open", "ack", "close", "report"):
        select = _selector(slots, system)
        named = () if select else named
        return Request(action=action, select=select, systems=named, params=_about_incidents(slots))
    if action == "exclude":
        return _exclusion(slots, named)
    select = _selector(slots, system)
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
        return Request(action=action, until=ending(slots, None, context.now, context))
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
    select = _selector(others, next(iter(systems), None))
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
    select = _selector(slots, system)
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


def _selector(slots: Slots, system: str | None) -> Selector | None:
    """None if the sentence names no task, or only a system."""
    if "job_word" in slots:
        slots = slots | {"thing": [*slots.get("thing", ()), "job"]}
    thing = slots.keys() & {"thing", "transport"}
    state = choosing.states(slots)
    if task_id := one(slots, "task_id"):
        return Selector(id=task_id)
    named = ("words", "name", "called", "caps", "user", "program", "error")
    words = tuple(
        word for slot in named for text in slots.get(slot, ()) for word in text.lower().split()
    )
    transport = one(slots, "transport")
    if slots.keys() & {"reminders", "reminders_about"}:
        if thing or state:
            raise NotUnderstood
        return Selector(category="reminder", connection_id=system, words=words)
    if not (thing or state or words):
        return None
    check = choosing.choose(slots | {"name": [""]}, state) if thing or state else None
    kind = check.category if check else None
    return Selector(
        category=kind,
        connection_id=system,
        check_type=check.type if check and (state or kind in ("custom", "performance")) else None,
        transport=transport and transport.upper(),
        words=words,
    )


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
