"""From the phrases of a request to watch something to a task with a typed check."""

import re
from dataclasses import replace

from events.model.errors import Question
from events.model.task import Document
from events.model.times import iso
from heartbeat.checks.catalog import Builtin
from heartbeat.language.amounts import LENGTH
from heartbeat.language.choosing import (
    choose,
    fields_of,
    one,
    states,
)
from heartbeat.language.context import Context, NotUnderstood, duration_text, seconds
from heartbeat.language.filling import (
    count_of,
    filters_of,
    has_own_period,
    homes_of,
    is_elsewhere,
    named_systems,
    require_whole,
    schedule_of,
    speaks_of_trouble,
)
from heartbeat.language.marking import Slots
from heartbeat.language.phrasebook import HIGH
from heartbeat.language.systems import find_system
from heartbeat.language.timewords import CLOCK_ONLY, read_time

_ALL_IS_WELL = re.compile(
    r"\b(?:is|are|looks?|gets?) (?:all )?(?:ok|okay|fine|healthy|good|clean|clear|gone)\b", re.I
)


def new_watch(sentence: str, slots: Slots, context: Context) -> Document:
    said = states(slots)
    if "must" in slots:
        if not slots.keys() & {"by", "within"}:
            raise NotUnderstood
        said = {"unfinished"} if said <= {"finished", "running"} else said
    if "by" in slots:
        said -= {"running"}  # "is still running by 06:00"
    if not said and slots.keys() & {"when", "into"} and is_elsewhere(slots, context):
        said = {"imported"}
    if not said and "older" in slots and set(slots.get("thing", ())) <= {"job", "jobs"}:
        said = {"running"}  # "when ZBILLING goes past 2 hours"
    if "when" in slots and _ALL_IS_WELL.search(sentence):
        raise NotUnderstood
    if "polls" in slots and "when" not in slots and said == {"up"}:
        said = {"down"}  # "check every minute that PRD is alive"
    if "up" in said or slots.keys() & {"asks", "since"}:
        raise NotUnderstood
    check = choose(slots, said)
    is_an_event = slots.keys() & {"when", "occurs", "until_done", "over", "least", "older"}
    if is_an_event and not (said or speaks_of_trouble(check, slots)):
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
    filters = filters_of(check, slots, span=span, within=not is_a_rate)
    if said == {"running"} and "olderThan" not in filters:
        raise NotUnderstood
    require_whole(check, filters)
    system = _system(check, slots, context)
    if "by" in filters and fields.get("every") == "1d":
        del fields["every"]  # it is the deadline that is daily
    task: Document = {
        "description": sentence[0].upper() + sentence[1:],
        "category": check.category,
        "connectionId": system,
        "check": {"type": check.type, **filters},
        **fields,
        **times(slots, system, context),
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
    if (count := count_of(slots)) is not None:
        fields["alertThreshold"] = count
    if cooldown := one(slots, "cooldown"):
        minutes = seconds(cooldown) / 60
        fields["cooldownMinutes"] = int(minutes) if minutes.is_integer() else minutes
    if priority := (one(slots, "priority") or "").lower():
        is_high = re.fullmatch(HIGH, priority)
        fields["priority"] = "high" if is_high else priority.replace("normal", "medium")
    if team := one(slots, "team"):
        fields["labels"] = {"team": team}
    if every := one(slots, "every", "regularly"):
        fields["every"] = duration_text(every)
    return fields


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
    if has_own_period(check):
        return "older"
    if fields_of(check) & {"olderThan", "for"} and "state" in order:
        if not after_state:
            raise Question(f'Do you mean "for more than {span}" or "for the next {span}"?')
        return "older"
    if "when" in slots or after_state:
        raise NotUnderstood
    return "lasting"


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


def times(slots: Slots, system: str | None, context: Context) -> Document:
    """When it is checked."""
    fields = {}
    hours, clock, days = one(slots, "hours"), one(slots, "clock"), one(slots, "days")
    if hours:
        fields["activeHours"] = active_hours(hours)
    if clock:
        fields["schedule"] = schedule_of(days, clock)
    elif days and "by" not in slots:
        # "Every Monday" lacks its time, where "on weekdays" bounds the checks.
        if not hours and re.match("every|each|nightly", days, re.I):
            raise Question(f'At what time {days}? Add one, like "at 07:00".')
        fields["activeHours"] = f"{_days(days)} {fields.get('activeHours', '00:00-24:00')}".strip()
    if clock or "by" in slots:
        context.zone(system)  # which asks SAP, or the user
    return fields


def _days(text: str) -> str:
    """As active hours have them."""
    text = re.sub(r"\b(?:on|during|every|each|daily|day)\b", "", text.lower()).strip()
    text = re.sub(r"(?:week|work|working |business )days?", "mon-fri", text)
    text = re.sub(" (?:and|or) ", ", ", re.sub("weekends?", "sat-sun", text))
    if re.search("morning|evening|night", text):
        raise NotUnderstood
    return re.sub(r" ?(?:-|\bto\b) ?", "-", text)


def _system(check: Builtin, slots: Slots, context: Context) -> str:
    named = named_systems(slots, context)
    # A request's number tells where it is released, not where it is imported.
    requests = slots["transport"] if check.type == "transport-released" else []
    system = named[0] if named else find_system(next(iter(requests), None), context.systems)
    for request in requests:
        if (home := homes_of(request, context)) and system not in home:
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
