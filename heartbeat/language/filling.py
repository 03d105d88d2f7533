"""A check's filters, from the phrases of a question or of a watch."""

import re

from events.model.errors import BadInput, Question
from events.model.schedule_words import as_schedule
from events.model.task import Document
from heartbeat.checks.catalog import Builtin
from heartbeat.language import lexicon
from heartbeat.language.amounts import number
from heartbeat.language.choosing import fields_of, name_filters, one, states
from heartbeat.language.context import Context, NotUnderstood, duration_text
from heartbeat.language.marking import Slots
from heartbeat.language.systems import find_system, matching


def speaks_of_trouble(check: Builtin, slots: Slots) -> bool:
    """Words such as "when a new job appears" or "more than 5 IDocs" do not."""
    nouns = slots.get("thing", ())
    is_its_type = check.type != "jobs" and check.type in map(str.lower, nouns)
    is_exact = is_its_type or any(map(lexicon.is_a_transaction, nouns))
    has_a_sign = slots.keys() & {"state", "percent", "status", "by", "ahead"}
    has_a_sign |= slots.keys() & {"over", "least"} if "moreThan" in fields_of(check) else set()
    return bool(is_exact or has_a_sign or "new" in check.states.split())


def has_own_period(check: Builtin) -> bool:
    """Its `within` is what it tests, and no cut-off for old rows."""
    return any(field.name == "within" and field.default for field in check.fields)


def filters_of(check: Builtin, slots: Slots, *, span: str, within: bool) -> Document:
    has = fields_of(check)
    filters = name_filters(check, slots)
    if percent := one(slots, "percent"):
        if any(re.search("free|left", state, re.I) for state in slots.get("state", ())):
            raise Question('How much is then in use? Say that, like "90% used".')
        filters["percent"] = int(number(percent))
    if "moreThan" in has and (count := count_of(slots)) is not None:
        filters["moreThan"] = count
    if age := one(slots, "older", *(("span",) if span == "older" else ())):
        is_of_a_limit = "percent" in filters or "full" in states(slots) or "olderThan" not in has
        field = "for" if is_of_a_limit and "for" in has else "olderThan"
        filters["within" if has_own_period(check) else field] = duration_text(age)
    if "ahead" in slots and "expiring" not in check.states:
        raise NotUnderstood
    if period := one(slots, "ahead", *(("within",) if within else ())):
        filters["within"] = duration_text(period)
    if by := one(slots, "by"):
        filters["by"] = schedule_of(one(slots, "days"), by)
    if filters.keys() - has or filters.get("percent", 0) > 100:
        raise NotUnderstood
    return filters


def count_of(slots: Slots) -> int | None:
    count = one(slots, "over", "least")
    return max(0, int(number(count)) - ("least" in slots)) if count else None


def require_whole(check: Builtin, filters: Document) -> None:
    for field in check.fields:
        if field.name == "transport" and field.name not in filters:
            raise Question("Which transport? Give its number, like DEVK900001.")
        if field.required and field.name not in filters:
            raise Question(
                f'That is the check {check.type}, which needs its "{field.name}". {field.help}.'
            )


def schedule_of(days: str | None, clock: str) -> str:
    is_bare = re.fullmatch(r"\d+(?: o'clock)?", clock, re.I)
    text = " ".join(filter(None, [days, f"at {clock}" if is_bare else clock])).lower()
    try:
        as_schedule(text)
    except Question:
        raise
    except BadInput:
        raise NotUnderstood from None
    return text


def homes_of(request: str, context: Context) -> list[str]:
    return matching(request[:-7], context.systems) if request[:-7] else []


def all_homes(slots: Slots, context: Context) -> set[str]:
    return {home for request in slots.get("transport", ()) for home in homes_of(request, context)}


def named_systems(slots: Slots, context: Context) -> tuple[str, ...]:
    """Each once, in the order of the sentence."""
    return tuple(dict.fromkeys(find_system(w, context.systems) for w in slots.get("system", ())))


def is_elsewhere(slots: Slots, context: Context) -> bool:
    """Whether it names a request, and a system that the request is not from."""
    homes, named = all_homes(slots, context), named_systems(slots, context)
    return bool(homes and named) and homes.isdisjoint(named)
