"""Values as people type them, in tasks and settings. Each reader raises `BadInput`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from events.errors import BadInput, suggest

MAX_TEXT = 20_000


def as_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadInput("expected text.")
    if len(text := str(value).strip()) > MAX_TEXT:
        raise BadInput(f"it is longer than {MAX_TEXT:,} characters.")
    return text


def as_texts(value: Any) -> list[str]:
    return [t for v in (value if isinstance(value, list) else [value]) if v and (t := as_text(v))]


def as_flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise BadInput(f'"{value}" is neither true nor false.')
    return word in ("true", "yes", "1")


def as_amount(value: Any) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(as_text(value))) <= 1e9:
            return int(number) if number.is_integer() else number
    raise BadInput(f'"{value}" is not a number from 0 to a billion.')


def as_count(value: Any) -> int:
    if not isinstance(number := as_amount(value), int) or number < 1:
        raise BadInput(f'"{value}" is not a whole number of 1 or more.')
    return number


def one_of(choices: tuple[str, ...]) -> Callable[[Any], str]:
    def choose(value: Any) -> str:
        if (word := as_text(value).lower()) not in choices:
            hint = suggest(word, choices)
            raise BadInput(f'"{value}" is not one of {", ".join(choices)}.{hint}')
        return word

    return choose
