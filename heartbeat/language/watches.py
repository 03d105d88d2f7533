"""From the phrases of a sentence about a check to a new task, or to one look at SAP."""

import re
from dataclasses import replace

from events.model.errors import BadInput, Question
from events.model.schedule_words import as_schedule
from events.model.task import Document
from events.model.times import HOUR, iso
from heartbeat.checks.catalog import Builtin
from heartbeat.language import lexicon
from heartbeat.language.amounts import LENGTH, number
from heartbeat.language.choosing import choose, fields_of, name_filters, names_of, one, states
from heartbeat.language.context import Context, NotUnderstood, duration_text, seconds
from heartbeat.language.marking import Slots
from heartbeat.language.phrases import UNKNOWN
from heartbeat.language.request import Request
from heartbeat.language.systems import find_system, matching
from heartbeat.language.timewords import CLOCK_ONLY, read_time

# These would have SAP do something.
_A_COMMAND = re.compile(
    r"(?:run|cancel|abort|terminate|release|import|lock|open|start|stop|restart|end|finish"
    r"|complete|delay|hold|free|print|mail|update|make it|ignore|exclude|skip|leave out)"
    r" (?!errors?|fail|terminat|table|entr|locks|requests?|queue|records?|and |monitoring"
    r"|watching|tracking)",
    re.I,
)
_A_QUESTION = re.compile(
    r"(?:is|are|was|were|has|have|did|does|do|any\w*|will|when (?:does|will)) ", re.I
)
_PAST = re.compile(r"\b(?:was|were|did|had|has|have|ran|got|(?<!is )(?<!gets )[a-z]+ed)\b", re.I)
_OF_A_TASK = {
    *("priority", "cooldown", "every", "days", "clock", "hours", "once"),
    *("until_done", "lasting", "by", "over", "least"),
}
_HIGH = ("critical", "urgent", "urgently", "important", "p1")
NIGHT_BEGINS = "yesterday 18:00"


def about_a_check(sentence: str, slots: Slots, context: Context) -> Request:
    if UNKNOWN in slots or _A_COMMAND.match(sentence):
        raise NotUnderstood
    is_a_question = bool(_A_QUESTION.match(sentence)) or next(iter(slots), "") in ("asks", "looks")
    if "said by_user" in slots and not any(
        "user" in slot for slot in slots.keys() - {"said by_user"}
    ):
        raise NotUnderstood
    if "watch" not in slots and _is_about_the_past(sentence, slots):
        return _look(sentence, slots, context)
    if (is_a_question and "alert" not in slots) or not _is_a_watch(slots):
        if slots.keys() & {"watch", "alert", "must"} or re.match("remind", sentence, re.I):
            raise NotUnderstood
        return _look(sentence, slots, context)
    return Request(action="add_task", task=_new_watch(sentence, slots, context))


def _is_about_the_past(sentence: str, slots: Slots) -> bool:
    """As in "tell me if ZBILLING failed today"."""
    if not slots.keys() & {"tell", "alert"} or "when" not in slots:
        return False
    has_a_period = bool(slots.keys() & {"during", "since"})
    return slots["when"] == ["whether"] or (has_a_period and bool(_PAST.search(sentence)))


def _is_a_watch(slots: Slots) -> bool:
    if slots.keys() & {"watch", "alert", "must"}:
        return True
    if "polls" in slots and "tell" not in slots:  # a threshold is of no use to one look
        return bool(slots.keys() & {"every", "clock", "over", "least"})
    return "tell" in slots and bool(slots.keys() & {"when", "every", "clock"})


def _speaks_of_trouble(check: Builtin, slots: Slots) -> bool:
    """ "When a new job appears" and "more than 5 IDocs" do not."""
    nouns = slots.get("thing", ())
    is_exact = any(
        lexicon.is_a_transaction(noun) or noun.lower() == check.type != "jobs" for noun in nouns
    )
    has_a_sign = slots.keys() & {"state", "percent", "status", "by", "ahead"}
    return bool(is_exact or has_a_sign or "new" in check.states.split())


# Questions


def _look(sentence: str, slots: Slots, context: Context) -> Request:
    said = states(slots)
    if "running" in said and not slots.keys() & {"older", "span"}:
        has_run = re.match(r"(?:did|has|have) .*\brun\b", sentence, re.I)
        said = said - {"running"} | {"finished" if has_run else "running"}
    systems = tuple(dict.fromkeys(find_system(w, context.systems) for w in slots.get("system", ())))
    homes = {home for each in slots.get("transport", ()) for home in _homes(each, context)}
    if not said and _is_elsewhere(slots, context):
        said = {"imported"}
    check = choose(slots, said)
    is_a_round = "polls" in slots or "transport" in slots or bool(names_of(slots))
    if not (is_a_round or _speaks_of_trouble(check, slots) or "shown" in check.states.split()):
        raise NotUnderstood
    counts_itself = {"over", "least"} if "moreThan" in fields_of(check) else set()
    if slots.keys() & _OF_A_TASK - counts_itself:
        raise NotUnderstood
    is_its_own = _has_own_period(check)
    filters = _filters(check, slots, span="older", within=is_its_own)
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
        filters["within"], since = (
            duration_text(f"{round((context.now - since) / 60)} minutes"),
            None,
        )
    _require_whole(check, filters)
    params = {"check": {"type": check.type, **filters}}
    return Request(action="look", systems=systems, since=since, until=until, params=params)


def _has_own_period(check: Builtin) -> bool:
    """Its `within` is what it tests, and no cut-off for old rows."""
    return any(field.name == "within" and field.default for field in check.fields)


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


# Watches


def _new_watch(sentence: str, slots: Slots, context: Context) -> Document:
    said = states(slots)
    if "must" in slots:
        if not slots.keys() & {"by", "within"}:
            raise NotUnderstood
        said = {"unfinished"} if said <= {"finished", "running"} else said
    if "by" in slots:
        said -= {"running"}  # "is still running by 06:00"
    if not said and "when" in slots and _is_elsewhere(slots, context):
        said = {"imported"}
    if not said and "older" in slots and "thing" not in slots:
        said = {"running"}  # "when ZBILLING goes past 2 hours"
    if "up" in said or slots.keys() & {"asks", "since"}:
        raise NotUnderstood
    check = choose(slots, said)
    is_an_event = slots.keys() & {"when", "occurs", "until_done", "over", "least", "older"}
    if is_an_event and not (said or _speaks_of_trouble(check, slots)):
        raise NotUnderstood
    # "More than 5 dumps every hour" may be a rate.
    amounts = [name for name in slots if name in ("over", "least", "every")]
    if "polls" not in slots and amounts[1:] == ["every"]:
        raise NotUnderstood
    span = _meaning_of_span(slots, check)
    fields = tuning(slots)
    if "moreThan" in fields_of(check):
        fields.pop("alertThreshold", None)
    is_a_rate = "alertThreshold" in fields and "within" not in fields_of(check)
    if is_a_rate and (window := one(slots, "within")):
        fields["thresholdWindow"] = duration_text(window)
    filters = _filters(check, slots, span=span, within=not is_a_rate)
    if said == {"running"} and "olderThan" not in filters:
        raise NotUnderstood
    _require_whole(check, filters)
    system = _system(check, slots, context)
    if "by" in filters and fields.get("every") == "1d":
        del fields["every"]  # it is the deadline that is daily
    task: Document = {
        "description": sentence[0].upper() + sentence[1:],
        "category": check.category,
        "connectionId": system,
        "check": {"type": check.type, **filters},
        **fields,
        **_times(slots, system, context),
    }
    # An import watch stays, as a step after the main import can still fail.
    if check.type == "transport-released" or slots.keys() & {"until_done", "once"}:
        task["removeWhenDone"] = True
    if span == "lasting":
        slots = slots | {"lasting": [*slots.get("lasting", ()), *slots["span"]]}
    return task | _lifetime(slots, system, context)


def tuning(slots: Slots) -> Document:
    """The fields that say how often a task checks and alerts."""
    fields: Document = {}
    if (count := _count(slots)) is not None:
        fields["alertThreshold"] = count
    if cooldown := one(slots, "cooldown"):
        minutes = seconds(cooldown) / 60
        fields["cooldownMinutes"] = int(minutes) if minutes.is_integer() else minutes
    if priority := (one(slots, "priority") or "").lower():
        fields["priority"] = "high" if priority in _HIGH else priority.replace("normal", "medium")
    if every := one(slots, "every", "regularly"):
        fields["every"] = duration_text(every)
    return fields


def _count(slots: Slots) -> int | None:
    count = one(slots, "over", "least")
    return max(0, int(number(count)) - ("least" in slots)) if count else None


def ending(slots: Slots, system: str | None, start: float, context: Context) -> float | None:
    """The end that "until 18:00" or "for 2 hours" gives to what begins at `start`."""
    if not (text := one(slots, "until", "lasting")):
        return None
    if "until" in slots:
        return context.ahead(f"until {text}", system)
    amount = text if re.fullmatch(LENGTH, text.lower()) else f"a {text}"
    return replace(context, now=start).ahead(amount, system)


def _meaning_of_span(slots: Slots, check: Builtin) -> str:
    """A bare "for 2 hours" is an age after "jobs stuck", and the task's life after "dumps"."""
    if not (span := one(slots, "span")):
        return ""
    order = ["state" if slot in ("percent", "status", "over") else slot for slot in slots]
    before = [slot for slot in order[: order.index("span")] if slot in ("state", "thing")]
    after_state = before[-1:] == ["state"] or ("when" in slots and "state" in before)
    if _has_own_period(check):
        return "older"
    if fields_of(check) & {"olderThan", "for"} and "state" in order:
        if not after_state:
            raise Question(f'Do you mean "for more than {span}" or "for the next {span}"?')
        return "older"
    if "when" in slots or after_state:
        raise NotUnderstood
    return "lasting"


def _filters(check: Builtin, slots: Slots, *, span: str, within: bool) -> Document:
    has = fields_of(check)
    filters = name_filters(check, slots)
    if percent := one(slots, "percent"):
        filters["percent"] = int(number(percent))
    if "moreThan" in has and (count := _count(slots)) is not None:
        filters["moreThan"] = count
    if age := one(slots, "older", *(("span",) if span == "older" else ())):
        is_of_a_limit = "percent" in filters or "full" in states(slots) or "olderThan" not in has
        field = "for" if is_of_a_limit and "for" in has else "olderThan"
        filters["within" if _has_own_period(check) else field] = duration_text(age)
    if "ahead" in slots and "expiring" not in check.states:
        raise NotUnderstood
    if period := one(slots, "ahead", *(("within",) if within else ())):
        filters["within"] = duration_text(period)
    if by := one(slots, "by"):
        filters["by"] = _schedule(one(slots, "days"), by)
    if filters.keys() - has or filters.get("percent", 0) > 100:
        raise NotUnderstood
    return filters


def _require_whole(check: Builtin, filters: Document) -> None:
    for field in check.fields:
        if field.name == "transport" and field.name not in filters:
            raise Question("Which transport? Give its number, like DEVK900001.")
        if field.required and field.name not in filters:
            raise Question(
                f'That is the check {check.type}, which needs its "{field.name}". {field.help}.'
            )


def _schedule(days: str | None, clock: str) -> str:
    text = " ".join(filter(None, [days, f"at {clock}" if clock.isdecimal() else clock])).lower()
    try:
        as_schedule(text)
    except Question:
        raise
    except BadInput:
        raise NotUnderstood from None
    return text


def active_hours(text: str) -> str:
    ends = re.findall(r"(\d+)(?::(\d+))? ?([ap]m)?", text.lower())
    halves = [half for _, _, half in ends if half]
    padded = all(len(hour) == 2 and minute for hour, minute, _ in ends)
    clear = len(halves) == 2 or (not halves and (padded or any(int(e[0]) > 12 for e in ends)))
    clocks = [
        (int(hour) % 12 + 12 * (half == "pm") if half else int(hour), int(minute or 0))
        for hour, minute, half in ends
    ]
    if len(ends) != 2 or not clear or any(clock > (24, 0) or clock[1] > 59 for clock in clocks):
        raise Question("Which hours do you mean? Write them like 08:00-18:00.")
    return "-".join(f"{hour:02}:{minute:02}" for hour, minute in clocks)


def _times(slots: Slots, system: str, context: Context) -> Document:
    """When it is checked."""
    fields = {}
    if hours := one(slots, "hours"):
        fields["activeHours"] = active_hours(hours)
    if clock := one(slots, "clock"):
        fields["schedule"] = _schedule(one(slots, "days"), clock)
    elif "days" in slots and "by" not in slots:
        raise NotUnderstood
    if clock or "by" in slots:
        context.zone(system)  # which asks SAP, or the user
    return fields


def _homes(request: str, context: Context) -> list[str]:
    return matching(request[:-7], context.systems) if request[:-7] else []


def _is_elsewhere(slots: Slots, context: Context) -> bool:
    """Whether it names a request, and a system that the request is not from."""
    homes = {home for request in slots.get("transport", ()) for home in _homes(request, context)}
    named = {find_system(word, context.systems) for word in slots.get("system", ())}
    return bool(homes and named) and homes.isdisjoint(named)


def _system(check: Builtin, slots: Slots, context: Context) -> str:
    named = {find_system(word, context.systems) for word in slots.get("system", ())}
    if len(named) > 1:
        raise NotUnderstood
    # A request's number tells where it is released, not where it is imported.
    requests = slots["transport"] if check.type == "transport-released" else []
    system = named.pop() if named else find_system(next(iter(requests), None), context.systems)
    for request in requests:
        if (home := _homes(request, context)) and system not in home:
            raise Question(f"Do you mean its release in {home[0]}, or its import into {system}?")
    return system


def _lifetime(slots: Slots, system: str, context: Context) -> Document:
    fields, start = {}, context.now
    if "during" in slots:
        if (one(slots, "during") or "").lower() != "today" or slots.keys() & {"until", "lasting"}:
            raise NotUnderstood
        slots = slots | {"until": ["midnight"]}
    if starts := one(slots, "starts"):
        # "From 9am until 5pm" may mean each day.
        if "until" in slots and (read_time(starts) or {}).keys() <= CLOCK_ONLY:
            raise NotUnderstood
        start = context.ahead(starts, system)
        fields["startAt"] = iso(start)
    if end := ending(slots, system, start, context):
        if end <= start:
            raise Question("It would end before it starts. When should it end?")
        fields["expiresAt"] = iso(end)
    return fields
