"""From the slots of a monitoring request to a task with a typed check."""

import re
from dataclasses import replace

from events.model.errors import Question
from events.model.task import Document
from events.model.times import iso
from heartbeat.language.amounts import LENGTH, number
from heartbeat.language.context import Context, NotUnderstood, duration_text, seconds
from heartbeat.language.grammar import Slots
from heartbeat.language.systems import find_system, matching
from heartbeat.language.timewords import CLOCK_ONLY, read_time

# For each thing, the check for each state that it can be said to be in; "" is none said.
_CHECKS = {
    "dump": {"": "dumps"},
    "job": {
        "": "jobs",
        "trouble": "jobs",
        "failed slow": "jobs",
        "failed stuck": "jobs",
        "failed": "jobs-failed",
        "stuck": "jobs-long-running",
        "slow": "jobs-long-running",
        "slow stuck": "jobs-long-running",
        "running": "jobs-long-running",
        "delayed": "jobs-delayed",
        "not_run": "jobs-not-run",
    },
    "request": {
        "": "transport-released",
        "released": "transport-released",
        "imported": "transport-imported",
    },
    "idoc": {"": "idocs-error", "failed": "idocs-error", "stuck": "idocs-stuck"},
    "update": {"": "updates-failed", "failed": "updates-failed"},
    "trfc": {"": "trfc-errors", "failed": "trfc-errors"},
    "queue": {"": "queues-blocked", "stuck": "queues-blocked"},
    "log": {"": "application-log", "failed": "application-log"},
    "client": {"open": "client-open"},
    "range": {"": "number-ranges", "full": "number-ranges"},
    "users": {"locked": "users-locked"},
}
_STATES = {word for states in _CHECKS.values() for state in states for word in state.split()}
_CATEGORIES = {"dump": "dump", "job": "job", "request": "transport", "idoc": "idoc"}
_JOB = ("name", "user", "exclude")
_FILTERS = {
    "dumps": ("error", "program", "user", "exclude"),
    "transport-released": ("transport",),
    "transport-imported": ("transport",),
    "jobs": (*_JOB, "olderThan"),
    "jobs-failed": _JOB,
    "jobs-long-running": (*_JOB, "olderThan"),
    "jobs-delayed": (*_JOB, "olderThan"),
    "jobs-not-run": ("name", "within"),
    "idocs-stuck": ("olderThan",),
    "updates-failed": ("user",),
    "queues-blocked": ("name",),
    "number-ranges": ("percent",),
}


def one(slots: Slots, *names: str) -> str | None:
    """The value of these slots. A second value would be dropped, so it is not understood."""
    values = {value.lower(): value for name in names for value in slots.get(name, ())}
    if len(values) > 1:
        raise NotUnderstood
    return next(iter(values.values()), None)


def subject(slots: Slots) -> tuple[str, str]:
    """The thing that the sentence speaks of, and its state. Either may be empty."""
    implied = {"job_word": "job", "transport": "request"}
    things = {implied.get(name, name) for name in slots} & _CHECKS.keys()
    if "not_run" in slots:
        things.add("job")
    if len(things) > 1:
        raise NotUnderstood
    return "".join(things), " ".join(sorted(slots.keys() & _STATES))


def check_type(thing: str, state: str) -> str:
    if not (kind := _CHECKS.get(thing, {}).get(state)):
        raise NotUnderstood
    return kind


def category(thing: str) -> str:
    return _CATEGORIES.get(thing, "custom")


def new_watch(sentence: str, slots: Slots, context: Context) -> Document:
    thing, state = subject(slots)
    kind = check_type(thing, state)
    # "When a new job appears" and "more than 5 IDocs" do not speak of failures.
    event = slots.keys() & {"when", "occurs", "until_done", "over", "least", "older"}
    if event and not state and thing != "dump" and "percent" not in slots:
        raise NotUnderstood
    # "Check DEV for dumps" may mean once, now.
    if "polls" in slots and not slots.keys() & {"every", "regularly", "over", "least"}:
        raise NotUnderstood
    # "More than 5 dumps every hour" may be a rate.
    amounts = [name for name in slots if name in ("over", "least", "every")]
    if "polls" not in slots and amounts[1:] == ["every"]:
        raise NotUnderstood
    slots = _place_span(slots, kind)
    check = _check(kind, state, slots)
    system = _system(kind, check, slots, context)
    task: Document = {
        "description": sentence[0].upper() + sentence[1:],
        "category": category(thing),
        "connectionId": system,
        "check": check,
        **tuning(slots),
    }
    # An import watch stays, as a step after the main import can still fail.
    if kind == "transport-released" or slots.keys() & {"until_done", "once"}:
        task["removeWhenDone"] = True
    return task | _lifetime(slots, system, context)


def tuning(slots: Slots) -> Document:
    """The fields that say how often a task checks and alerts."""
    fields: Document = {}
    if count := one(slots, "over", "least"):
        fields["alertThreshold"] = max(0, int(number(count)) - ("least" in slots))
    if cooldown := one(slots, "cooldown"):
        minutes = seconds(cooldown) / 60
        fields["cooldownMinutes"] = int(minutes) if minutes.is_integer() else minutes
    if priority := one(slots, "priority"):
        fields["priority"] = priority.lower().replace("normal", "medium")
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


def _place_span(slots: Slots, kind: str) -> Slots:
    """A bare "for 2 hours" is an age after "jobs stuck", and the task's life after "dumps"."""
    if not (span := one(slots, "span")):
        return slots
    order = ["state" if name in _STATES else name for name in slots]
    before = [name for name in order[: order.index("span")] if name == "state" or name in _CHECKS]
    after_state = before[-1:] == ["state"]
    if kind == "jobs-not-run":
        meaning = "within"
    elif "olderThan" in _FILTERS.get(kind, ()) and "state" in order:
        if not after_state:
            raise Question(f'Do you mean "for more than {span}" or "for the next {span}"?')
        meaning = "older"
    elif "when" in slots or after_state:
        raise NotUnderstood
    else:
        meaning = "lasting"
    return slots | {meaning: [*slots.get(meaning, ()), span]}


def _filters(kind: str, slots: Slots) -> Document:
    names = {
        "name": one(slots, "name", "called", "caps"),
        **{field: one(slots, field) for field in ("user", "program", "error", "transport")},
    }
    check: Document = {field: value.upper() for field, value in names.items() if value}
    if kind == "dumps" and "name" in check:  # "TIME_OUT dumps", but "ZREPORT dumps" is a program
        if "error" in check or check["name"].startswith(("Z", "Y", "/", "SAP", "CL_", "*")):
            raise NotUnderstood
        check["error"] = check.pop("name")
    if "exclude" in slots:
        check["exclude"] = [name.upper() for name in slots["exclude"]]
    for slot, field in (("older", "olderThan"), ("within", "within")):
        if text := one(slots, slot):
            check[field] = duration_text(text)
    if percent := one(slots, "percent"):
        check["percent"] = int(number(percent))
    return check


def _check(kind: str, state: str, slots: Slots) -> Document:
    check = _filters(kind, slots)
    if check.keys() - set(_FILTERS.get(kind, ())) or check.get("percent", 0) > 100:
        raise NotUnderstood
    if state == "running" and "olderThan" not in check:
        raise NotUnderstood
    if kind.startswith("transport") and "transport" not in check:
        if (one(slots, "request") or "").lower().endswith("s"):
            raise NotUnderstood
        raise Question("Which transport? Give its number, like DEVK900001.")
    if kind == "jobs-not-run" and not check.keys() >= {"name", "within"}:
        raise Question('Which job, and in how long? Say "if job Z_SYNC has not run in 24 hours".')
    return {"type": kind, **check}


def _system(kind: str, check: Document, slots: Slots, context: Context) -> str:
    # A request's number tells where it is released, not where it is imported.
    implied = check["transport"] if kind == "transport-released" else None
    system = find_system(one(slots, "system") or implied, context.systems)
    if implied and (home := matching(implied[:-7], context.systems)) and system not in home:
        raise Question(f"Do you mean its release in {home[0]}, or its import into {system}?")
    return system


def _lifetime(slots: Slots, system: str, context: Context) -> Document:
    fields, start = {}, context.now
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
