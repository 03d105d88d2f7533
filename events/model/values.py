"""Values as people type them, in tasks and settings. Each reader raises `BadInput`."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from events.model.errors import BadInput, suggest
from events.model.text import one_line

MAX_TEXT = 20_000
MAX_LABEL = 200
MAX_LABELS = 20


def quoted(value: object) -> str:
    """For a message, which a huge value must not fill."""
    return f'"{one_line(str(value)[:1000], 80)}"'


def as_json(value: object) -> str:
    """The same, for a field's value. None is a field that is not set."""
    return "unset" if value is None else one_line(msgspec.json.encode(value).decode(), 200)


def _folded(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=32)
def _spellings(known: tuple[str, ...]) -> dict[str, str]:
    return {_folded(name): name for name in known}


def meant(key: str, known: Iterable[str]) -> str | None:
    """The known key that "connectionID" or "Connection_Id" stands for."""
    return _spellings(tuple(known)).get(_folded(key))


def respell(table: dict[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """The table with known keys in our spelling. A second spelling of one stays as typed."""
    known, spelt = tuple(known), {}
    for key, value in table.items():
        name = key if key in known else meant(key, known)
        spelt[key if name is None or name in table or name in spelt else name] = value
    return spelt


def refuse_doubles(table: dict[str, Any], known: Iterable[str]) -> None:
    """For a table that was respelt."""
    for key in table.keys() - known:
        if name := meant(key, known):
            raise BadInput(f"{name} is given twice, once as {quoted(key)}. Keep one.")


def as_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadInput("expected text.")
    if len(text := str(value).strip()) > MAX_TEXT:
        raise BadInput(f"it is longer than {MAX_TEXT:,} characters.")
    return text


def as_name(value: Any) -> str:
    """Text that goes into a logon or a path, where a pasted control character does harm."""
    if not (text := as_text(value)).isprintable():
        raise BadInput("it holds an invisible character. Type it again.")
    return text


def as_texts(value: Any) -> list[str]:
    return [t for v in (value if isinstance(value, list) else [value]) if v and (t := as_text(v))]


def as_list(value: Any) -> list[str]:
    """Commas separate too."""
    return [word.strip() for text in as_texts(value) for word in text.split(",") if word.strip()]


def as_flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise BadInput(f"{quoted(value)} is neither true nor false.")
    return word in ("true", "yes", "1")


def as_amount(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", value.strip()):
        thousands, fraction = re.sub("[.,]", "", value), float(value.replace(",", "."))
        raise BadInput(f"{quoted(value)} may be {thousands} or {fraction:g}. Write the number.")
    with suppress(ValueError):
        if 0 <= (number := float(as_text(value))) <= 1e9:
            return int(number) if number.is_integer() else number
    raise BadInput(f"{quoted(value)} is not a number from 0 to a billion.")


def as_count(value: Any) -> int:
    if not isinstance(number := as_amount(value), int) or number < 1:
        raise BadInput(f"{quoted(value)} is not a whole number of 1 or more.")
    return number


def one_of(choices: tuple[str, ...]) -> Callable[[Any], str]:
    def choose(value: Any) -> str:
        if (word := as_text(value).lower()) not in choices:
            hint = suggest(word, choices)
            raise BadInput(f"{quoted(value)} is not one of {', '.join(choices)}.{hint}")
        return choices[choices.index(word)]  # one string for all tasks

    return choose


def as_labels(value: Any) -> dict[str, str]:
    """From a table, or from text such as "team=billing, site=ulm"."""
    pairs = value.items() if isinstance(value, dict) else _pairs(value)
    labels: dict[str, str] = {}
    for typed, text in pairs:
        name = typed.strip().lower()
        if not re.fullmatch(r"[a-z][a-z0-9_.-]{0,63}", name):
            raise BadInput(f"{quoted(typed)} is no name for a label. Use letters, digits, - and _.")
        if name in labels:
            raise BadInput(f"the label {name} is given twice. Keep one.")
        labels[name] = as_name(str(text).lower() if isinstance(text, bool) else text)
        if not 0 < len(labels[name]) <= MAX_LABEL:
            raise BadInput(f"the label {name} needs a value of up to {MAX_LABEL} characters.")
    if len(labels) > MAX_LABELS:
        raise BadInput(f"there are more than {MAX_LABELS} labels.")
    return labels


def _pairs(value: Any) -> list[tuple[str, str]]:
    pairs = []
    for entry in ",".join(as_texts(value)).split(","):
        name, equals, text = entry.partition("=")
        if equals:
            pairs.append((name, text))
        elif entry.strip():
            raise BadInput(f"{quoted(entry)} is no label. Write it like team=billing.")
    return pairs
