"""Fields that a task may hold and that do nothing. A command refuses them, and a file warns."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from events.model.errors import suggest
from events.model.task import FIELDS, KNOWN, Document, is_not_a_number, is_reminder
from events.model.values import quoted

_OWN = ("x-", "_", "$")  # what the names of people's own notes start with
_KNOWN = frozenset(KNOWN)
_CHANNELS_CHOOSE = " Each channel in heartbeat.toml says which alerts it takes."


def without_effect(document: Document) -> dict[str, str]:
    """A warning for each such field of a tidy document."""
    return dict(_without_effect(document))


def extras_without_effect(extras: Document) -> list[str]:
    """The same for what stands beside the tasks in a file."""
    keys = [key for key in extras if not is_own_note(key)]
    advice = 'Settings go in heartbeat.toml, and a note of your own starts with "x-".'
    return [f"{quoted(key)} has no effect beside the tasks. {advice}" for key in keys]


def is_own_note(key: str) -> bool:
    return key.lower().startswith(_OWN)


def _without_effect(document: Document) -> Iterator[tuple[str, str]]:
    for key, value in document.items():
        if key not in _KNOWN and not is_own_note(key):
            yield key, f'The field "{key[:100]}" has no effect.{_hint(key[:100])}'
        elif is_not_a_number(key, value):
            yield key, f'The field "{key}" has no effect: NaN is no value.'
    if document.get("schedule"):
        yield from _in_vain(document, ("every", "activeHours"), 'beside "schedule"')
    if is_reminder(document):
        yield from _on_a_reminder(document)
        return
    if not document.get("alertThreshold"):
        yield from _in_vain(document, ("thresholdWindow",), 'without "alertThreshold"')
    if not _is_a_query(document):
        yield from _in_vain(document, ("metric",), "but on a query")
    if isinstance(document.get("check"), dict):
        yield from _beside_a_check(document, document["check"])


def _is_a_query(document: Document) -> bool:
    check = document.get("check")
    if isinstance(check, dict):
        return str(check.get("type")).lower() == "query"
    return "sampleQuery" in document


def _in_vain(document: Document, keys: Iterable[str], where: str) -> Iterator[tuple[str, str]]:
    for key in keys:
        if document.get(key):
            yield key, f'The field "{key}" has no effect {where}.'


def _on_a_reminder(document: Document) -> Iterator[tuple[str, str]]:
    for_checks = (key for key, field in FIELDS.items() if not field.for_reminders)
    yield from _in_vain(document, for_checks, "on a reminder")
    if document.get("schedule") or document.get("every"):
        yield from _in_vain(document, ("removeWhenDone",), "on a reminder that repeats")
    else:
        yield from _in_vain(document, ("expiresAt",), "on a reminder that fires once")


def _beside_a_check(document: Document, check: Document) -> Iterator[tuple[str, str]]:
    for key, value in check.items():
        if key != "type" and is_blank(value):
            yield f"check.{key}", f'The filter "{key[:100]}" is empty, and so has no effect.'
    type = str(check.get("type")).lower().replace("_", "-")
    if document.get("sampleQuery") and (type != "query" or check.get("sql")):
        yield "sampleQuery", 'The field "sampleQuery" has no effect, as "check" says what is read.'
    if type == "transport-released":
        for key in ("checkInstructions", "condition"):
            if document.get(key):
                yield key, f'The field "{key}" has no effect on a release watch.'


def is_blank(value: object) -> bool:
    if isinstance(value, list):
        return all(map(is_blank, value))
    return isinstance(value, str) and not value.strip(" \t,")


@lru_cache(maxsize=1024)  # thousands of tasks may share a field of the user's own
def _hint(key: str) -> str:
    if key.lower() in ("channel", "channels"):
        return _CHANNELS_CHOOSE
    return suggest(key, FIELDS) or f' If it is a note of your own, name it "x-{key}".'
