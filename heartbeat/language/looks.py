"""From the phrases of a question to one look at SAP."""

import re

from events.model.errors import Question
from events.model.times import HOUR
from heartbeat.language.choosing import (
    choose,
    fields_of,
    names_of,
    one,
    states,
)
from heartbeat.language.context import Context, NotUnderstood, duration_text, seconds
from heartbeat.language.filling import (
    all_homes,
    filters_of,
    has_own_period,
    is_elsewhere,
    named_systems,
    require_whole,
    speaks_of_trouble,
)
from heartbeat.language.marking import Slots
from heartbeat.language.request import Request

_OF_A_TASK = {
    *("priority", "cooldown", "every", "days", "clock", "hours", "once"),
    *("until_done", "lasting", "by", "over", "least", "team"),
}
NIGHT_BEGINS = "yesterday 18:00"


def look(sentence: str, slots: Slots, context: Context) -> Request:
    if re.search(r"\b(?:task|watch|the (?:good|healthy|clean))\b", sentence, re.I):
        raise NotUnderstood  # "show the dump task" is no look, and a look finds only trouble
    said = states(slots)
    if "running" in said and not slots.keys() & {"older", "span"}:
        has_run = re.match(r"(?:did|has|have) .*\brun\b", sentence, re.I)
        said = said - {"running"} | {"finished" if has_run else "running"}
    systems = named_systems(slots, context)
    homes = all_homes(slots, context)
    if re.search(r": (?:ignore|exclude|skip)\b", sentence, re.I):
        raise NotUnderstood  # it may be meant for a task
    if not (said or homes) and "transport" in slots and systems and len(context.systems) > 1:
        raise Question('Do you mean "released" or "imported"?')
    if not said and is_elsewhere(slots, context):
        said = {"imported"}
    check = choose(slots, said)
    is_a_check = "polls" in slots or any("look" in words for words in slots.get("looks", ()))
    is_a_round = is_a_check or "transport" in slots or bool(names_of(slots))
    if not (is_a_round or speaks_of_trouble(check, slots) or "shown" in check.states.split()):
        raise NotUnderstood
    counts_itself = {"over", "least"} if "moreThan" in fields_of(check) else set()
    if slots.keys() & _OF_A_TASK - counts_itself:
        raise NotUnderstood
    is_its_own = has_own_period(check)
    filters = filters_of(check, slots, span="older", within=is_its_own)
    if said == {"running"} and "olderThan" in fields_of(check):
        filters.setdefault("olderThan", "1s")
    if "for" in filters:  # one look cannot tell
        raise NotUnderstood
    if check.type == "transport-released":
        systems = systems or tuple(sorted(homes))
    elif check.type == "transport-imported" and not systems:
        systems = tuple(system for system in context.systems if system not in homes)
    since, until = _period(slots, systems[0] if len(systems) == 1 else None, context, is_its_own)
    if since and is_its_own:
        filters["within"] = duration_text(f"{round((context.now - since) / 60)} minutes")
        since = None
    require_whole(check, filters)
    params = {"check": {"type": check.type, **filters}}
    return Request(action="look", systems=systems, since=since, until=until, params=params)


def _period(
    slots: Slots, system: str | None, context: Context, is_its_own: bool
) -> tuple[float | None, float | None]:
    said = one(slots, "during", "since", "starts", *(() if is_its_own else ("within",)))
    if not said:
        if "until" in slots:
            raise NotUnderstood
        return None, None
    if "within" in slots and not is_its_own:
        return context.now - seconds(said), None
    is_night = re.fullmatch("overnight|last night|(?:during|in) the night", said, re.I)
    if is_night or said.lower() == "this morning":
        midnight = context.back("today", system)
        ends = midnight + (8 if is_night else 12) * HOUR
        begins = context.back(NIGHT_BEGINS, system) if is_night else midnight
        return begins, ends if "during" in slots and ends < context.now else None
    start, end = context.back(said, system), None
    if until := one(slots, "until"):
        end = context.back(until, system, end=True)
    elif "during" in slots:
        end = context.back(said, system, end=True)
        if end == start:  # "at 14:00" is no period
            raise NotUnderstood
    return start, end if end and end < context.now else None
