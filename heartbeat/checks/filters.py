"""The typed fields of a task's `check`, and the name patterns among them."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from events.model.errors import BadInput, suggest
from events.model.patterns import matcher
from events.model.schedule import Schedule
from events.model.schedule_words import as_schedule
from events.model.text import one_line
from events.model.times import duration, show_duration
from events.model.values import as_amount, quoted, refuse_doubles, respell
from heartbeat.checks.vocabulary import FILTERS, Kind
from heartbeat.sap.sql import literal

MAX_ITEMS = 50
MAX_PATTERN = 40


class FilterField(Struct, frozen=True):
    """Patterns and names are lists, for which one string with commas will do."""

    name: str
    help: str
    default: str | None = None
    required: bool = False

    @property
    def kind(self) -> Kind:
        return FILTERS[self.name].kind


class Filters(Struct, frozen=True, gc=False, cache_hash=True):
    """A check's fields once read. Tasks with equal filters share their result."""

    lists: tuple[tuple[str, tuple[str, ...]], ...] = ()  # patterns and names, by field
    older_than: float | None = None
    within: float | None = None
    percent: float = 0
    by: Schedule | None = None
    more_than: float = 0
    holds_for: float | None = None
    metric: str = ""
    with_facts: bool = False  # its findings say what they are of, for the task's rules
    planned: bool = False  # one read of a free-form task's plan

    def get(self, field: str) -> tuple[str, ...]:
        for name, values in self.lists:
            if name == field:
                return values
        return ()

    def facts(self, **fields: str | tuple[str, ...]) -> dict[str, tuple[str, ...]] | None:
        """For a finding. A field that is left out is one that no rule can go by."""
        if not self.with_facts:
            return None
        return {name: (text,) if isinstance(text, str) else text for name, text in fields.items()}

    def __str__(self) -> str:
        words = [f"{name} {' '.join(values)}" for name, values in self.lists]
        if self.older_than:
            words.append(f"older than {show_duration(self.older_than)}")
        if self.within:
            words.append(f"within {show_duration(self.within)}")
        if self.percent:
            words.append(f"from {self.percent:g}%")
        if self.more_than:
            words.append(f"more than {self.more_than:g}")
        if self.holds_for is not None:
            words.append(f"for {show_duration(self.holds_for)}")
        if self.by:
            words.append(f"due {self.by}")
        return ", ".join(words)


NO_FILTERS = Filters()


def read_fields(written: dict[str, Any], fields: Sequence[FilterField]) -> dict[str, Any]:
    """The value of each field that is set or has a default, or `BadInput` that names the field."""
    names = [field.name for field in fields]
    given = respell(written, names)
    refuse_doubles(given, names)
    for key in given.keys() - names:
        only = ", ".join(names)
        raise BadInput(f"there is no field {quoted(key)} here, only {only}.{suggest(key, names)}")
    values = {}
    for key, field in zip(names, fields, strict=True):
        value = field.default if given.get(key) in (None, "", []) else given[key]
        try:
            if value is not None:
                values[field.name] = _READERS[field.kind](value)
        except BadInput as error:
            raise type(error)(f"{field.name}: {error}") from None
        if field.required and not values.get(field.name):
            raise BadInput(f'"{field.name}" is needed. {field.help}.')
    return values


def filters_of(values: dict[str, Any]) -> Filters:
    lists = tuple((name, v) for name, v in values.items() if isinstance(v, tuple) and v)
    ages = values.get("olderThan"), values.get("within")
    limits = values.get("moreThan", 0), values.get("for")
    return Filters(lists, *ages, values.get("percent", 0), values.get("by"), *limits)


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadInput("expected text.")
    return str(value).strip()


def _patterns(value: Any) -> tuple[str, ...]:
    texts = map(_text, value if isinstance(value, list | tuple) else [value])
    items = [item.strip().replace("%", "*") for text in texts for item in text.split(",")]
    if len(items) > MAX_ITEMS:
        raise BadInput(f"there are more than {MAX_ITEMS} entries.")
    for item in items:
        if len(item) > MAX_PATTERN or not item.isprintable():
            raise BadInput(f'"{one_line(item, 60)}" is not a name of up to {MAX_PATTERN} letters.')
    return tuple(dict.fromkeys(filter(None, items)))


def _names(value: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.upper() for name in _patterns(value)))
    for name in names:
        if not re.fullmatch(r"[A-Z0-9_/-]+", name):
            raise BadInput(f'"{name}" is not a name. Give it whole, without * or blanks.')
    return names


def _percent(value: Any) -> float:
    with suppress(ValueError):
        if 0 < (percent := float(str(value).rstrip("% "))) <= 100:
            return percent
    raise BadInput(f'"{one_line(str(value), 40)}" is not a percentage above 0 and up to 100.')


_READERS: dict[Kind, Callable[[Any], Any]] = {
    "patterns": _patterns,
    "names": _names,
    "duration": duration,
    "percent": _percent,
    "schedule": as_schedule,
    "count": as_amount,
    "text": _text,
}


def passes(filters: Filters, **fields: str | Sequence[str]) -> bool:
    """Each field has one text, or several of which one must fit. `exclude` goes by `name`."""
    for field, patterns in filters.lists:
        texts = fields["name" if field == "exclude" else field]
        fits = any(map(matcher(patterns), [texts] if isinstance(texts, str) else texts))
        if fits == (field == "exclude"):
            return False
    return True


def like(columns: Iterable[str], patterns: Iterable[str]) -> str:
    """The same test in SQL. That minds letter case, so it tries capitals as well."""
    tests = []
    for pattern in dict.fromkeys(form for p in patterns for form in (p, p.upper())):
        escaped = re.sub("[#_]", r"#\g<0>", pattern).replace("*", "%")
        escape = " ESCAPE '#'" if "#" in escaped else ""
        tests.append(f"LIKE {literal(escaped)}{escape}")
    return "( " + " OR ".join(f"{column} {test}" for column in columns for test in tests) + " )"
