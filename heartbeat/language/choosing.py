"""Which check a sentence speaks of, and which of its filters each name is for."""

import re

from events.model.errors import Question
from events.model.task import Document
from heartbeat.checks.catalog import CATALOG, Builtin
from heartbeat.language import lexicon
from heartbeat.language.context import NotUnderstood
from heartbeat.language.marking import Slots

UNLABELLED = ("name", "from", "for", "in")  # by the word before them
MESSAGE_TYPES = (
    "orders|ordrsp|ordchg|invoic|desadv|matmas|debmas|cremas|shpmnt|delfor|hrmd_a|wmmbxy"
)

_WAITING_IDOC = ("30", "64", "66", "75")
_OF_A_PROGRAM = ("Z", "Y", "/", "SAP", "CL_", "*")
_OF_A_USER = ("RFC", "BATCH", "WF", "BG", "FF")
_AN_INSTANCE = re.compile(r"[^ZY][^_]*_\d\d")
_AN_OBJECT = re.compile("^[ZY]|BELEG")  # of a number range
_IMPLIED_FIELDS = {"transport": "transport", "by": "by", "percent": "percent", "status": "status"}


def one(slots: Slots, *names: str) -> str | None:
    """The value of these slots. A second value would be dropped, so it is not understood."""
    values = {value.lower(): value for name in names for value in slots.get(name, ())}
    if len(values) > 1:
        raise NotUnderstood
    return next(iter(values.values()), None)


def states(slots: Slots) -> set[str]:
    return {lexicon.state_of(text) for text in slots.get("state", ())}


def fields_of(check: Builtin) -> set[str]:
    return {field.name for field in check.fields}


def named_checks(slots: Slots) -> list[Builtin]:
    """Those that every noun fits. With no noun, the other words may leave no doubt."""
    nouns = list(slots.get("thing", ()))
    if "transport" in slots:
        nouns.append("transport")
    if not nouns:
        labels = [slot.split("label ")[1] for slot in slots if "label " in slot]
        nouns = [label for label in labels if lexicon.checks_called(label)][:1]
    nouns = nouns or _implied_nouns(slots)
    if not nouns:
        return []
    first, *others = map(lexicon.checks_called, nouns)
    return [check for check in first if all(check in other for other in others)]


def _implied_nouns(slots: Slots) -> list[str]:
    said, names = (
        states(slots),
        [name.upper() for slot in UNLABELLED for name in slots.get(slot, ())],
    )
    if "locked" in said:
        return ["user"]
    if names and said == {"down"} and all(map(_AN_INSTANCE.fullmatch, names)):
        return ["instance"]
    if names and "percent" in slots and said <= {"full"} and all(map(_AN_OBJECT.search, names)):
        return ["number range"]
    if "private" in said:
        return ["work process"]
    if names and not said and "by" not in slots:
        is_an_error = all(_bare(CATALOG["dumps"], name) == "error" for name in names)
        return ["dump"] if is_an_error else ["job"] * ("older" in slots)
    if names or said & {"slow", "unusual", "delayed"} or ("running" in said and "older" in slots):
        return ["job"]
    return ["reachable"] if said & {"down", "unreachable", "up"} else []


def choose(slots: Slots, said: set[str]) -> Builtin:
    """The narrowest check that finds all that is `said`, and that has the filters."""
    needed = {field for slot, field in _IMPLIED_FIELDS.items() if slot in slots}
    fitting = [check for check in named_checks(slots) if needed <= fields_of(check)]
    if len(fitting) > 1 or said:
        said = said or _implied_state(slots)
        fitting = [check for check in fitting if said <= set(check.states.split())] or (
            fitting[:1] if said == {"plain"} else []
        )
    if not fitting:
        raise NotUnderstood
    given = needed | ({"name"} if names_of(slots) else set())

    def rank(check: Builtin) -> tuple[int, int]:
        lacking = {field.name for field in check.fields if field.required} - given
        return len(lacking), 0 if said == {"plain"} else len(check.states.split())

    return min(fitting, key=rank)


def _implied_state(slots: Slots) -> set[str]:
    if "status" in slots:
        return {"waiting" if slots["status"][0] in _WAITING_IDOC else "failed"}
    return {"plain"}


def names_of(slots: Slots) -> dict[str, list[str]]:
    """By what introduced them."""
    plain = (*UNLABELLED, "by_user", "except", "number")
    return {slot: said for slot, said in slots.items() if slot in plain or "label " in slot}


def name_filters(check: Builtin, slots: Slots) -> Document:
    if "said except" in slots and not any(slot.startswith("except") for slot in slots):
        raise NotUnderstood
    filters: dict[str, list[str]] = {}
    for introducer, names in names_of(slots).items():
        for name in names:
            filters.setdefault(field_for(check, introducer, name.upper()), []).append(name.upper())
    if source := one(slots, "source"):
        filters["source"] = [source.lower()]
    for slot in ("transport", "status"):
        if slot in slots:
            filters.setdefault(slot, []).extend(text.upper() for text in slots[slot])
    _require_the_right_statuses(check, filters.get("status", []))
    is_one = {field for field, names in filters.items() if len(names) == 1 and field != "exclude"}
    return {field: names[0] if field in is_one else names for field, names in filters.items()}


def _require_the_right_statuses(check: Builtin, statuses: list[str]) -> None:
    """Or the task would never alert."""
    from heartbeat.checks.scan import Scan

    wheres = " ".join(source.where for source in check.sources if isinstance(source, Scan))
    if any(f"'{status}'" not in wheres for status in statuses):
        raise NotUnderstood


def field_for(check: Builtin, introducer: str, name: str) -> str:
    has = fields_of(check)
    field: str | None = _bare(check, name)
    label = introducer.partition("label ")[2]
    if label:
        field = lexicon.field_labelled(check, label)
        if field is None and check in lexicon.checks_called(label):  # as in "queue CRM_01"
            field = _bare(check, name)
    if introducer.startswith("except"):
        is_its_subject = field in (_bare(check, name), "error", "program") and check.type == "dumps"
        is_excludable = field != "user" if is_its_subject else field == _bare(check, name)
        field = "exclude" if is_excludable else None
    elif introducer == "by_user":
        field = "user"
    elif introducer == "from" and has & {"partner", "destination"}:
        field = "partner" if "partner" in has else "destination"
    elif introducer in UNLABELLED:
        field = _unlabelled(check, introducer, name)
    elif introducer == "number":
        field = "status" if "status" in has else "name" if check.type == "client-open" else None
    if field is None or field not in has:
        raise NotUnderstood
    return field


def _unlabelled(check: Builtin, introducer: str, name: str) -> str:
    """A name in the wrong filter gives a task that never alerts, so in doubt it asks."""
    field = _bare(check, name)
    if check.type == "dumps" and field == "user":
        if introducer == "in":
            return "program"
        if introducer == "name" or re.match("R(?!FC)", name):  # as SAP's reports are named
            raise Question(
                f'Is {name} a user, a program or an error? Say "user {name}" or the like.'
            )
    is_a_type = re.match(f"{MESSAGE_TYPES}|z", name, re.I)
    if "partner" in fields_of(check) and introducer == "for" and not is_a_type:
        raise Question(f'Is {name} a message type or a partner? Say "partner {name}" or the like.')
    return field


def _bare(check: Builtin, name: str) -> str:
    """The filter of a name that nothing introduces."""
    if check.type == "dumps":
        if name.startswith(_OF_A_PROGRAM):
            return "program"
        return "error" if re.search("[_*]", name) and not name.startswith(_OF_A_USER) else "user"
    if check.type == "locks" and not re.fullmatch(r"[A-Z]{4}\d?|[ZY/].*|.*[\d*].*", name):
        return "user"  # a table has a short name, such as VBAK
    return "name" if "name" in fields_of(check) else "user"
