"""Reading a tool's arguments as models really send them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NoReturn

import msgspec

from events.model.errors import BadInput, suggest
from events.model.text import one_line
from events.model.values import meant, refuse_doubles, respell
from heartbeat.faces.mcp.tools import TAKES, Argument, Json, Tool
from heartbeat.workspace.files import parse_json

# The only arguments in which 0 or false can be meant.
_MAY_BE_ZERO = ("enabled", "reminderOnly", "removeWhenDone", "cooldownMinutes", "alertThreshold")
_NULLS = (None, "null", "undefined")


class Given(msgspec.Struct):
    arguments: Json
    ignored: list[str]  # that may have been meant


def read(tool: Tool, sent: Json) -> Given:
    """Some clients must send every argument, and fill those that they do not use."""
    sent = respell(sent, tool.arguments)
    refuse_doubles(sent, tool.arguments)
    action = meant(str(sent.get("action")), TAKES)
    applicable = ("action", *TAKES[action]) if action and not tool.operation else tool.arguments
    is_filled = _fills_blanks(sent, applicable)

    given = Given({}, [])
    for name, value in sent.items():
        argument = tool.arguments.get(name)
        if _is_zero(value) and (is_filled or name not in _MAY_BE_ZERO):
            if name in _MAY_BE_ZERO and name in applicable:
                given.ignored.append(name)
            continue
        # A list of choices has no blank, so any of them stands for one.
        is_a_filler = is_filled and name not in applicable and argument and argument.choices
        if _is_blank(value) or is_a_filler:
            continue
        value = _converted(name, value, argument or _unknown(tool, name))
        if not _is_blank(value):
            given.arguments[name] = value
    for name in tool.required:
        if name not in given.arguments:
            raise BadInput(f'The argument "{name}" is needed.')
    return given


def _unknown(tool: Tool, name: str) -> NoReturn:
    hint = suggest(name, tool.arguments) or f" There are: {', '.join(tool.arguments)}."
    raise BadInput(f'There is no argument "{one_line(name, 60)}".{hint}')


def _fills_blanks(sent: Json, applicable: Collection[str]) -> bool:
    """A client that sends null can say "not given", so it means its 0 and its false."""
    blanks = 0
    for name, value in sent.items():
        if value in _NULLS or not (_is_blank(value) or _is_zero(value)):
            continue
        if name not in applicable:
            return True
        blanks += name not in _MAY_BE_ZERO
    return blanks > 1


def _is_zero(value: Any) -> bool:
    return isinstance(value, int | float) and not value


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_is_blank(item) or _is_zero(item) for item in value.values())
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return value in _NULLS or (isinstance(value, str) and not value.strip())


def _converted(name: str, value: Any, argument: Argument) -> Any:
    if argument.type == list[str]:
        value = _as_list(name, value)
    elif argument.type == dict[str, Any]:
        value = _as_object(name, value)
    elif name in ("labels", "activeHours") and not isinstance(value, str):
        return value  # an object, which the task reads too
    elif argument.type is str and type(value) in (int, float):
        value = str(value)
    elif name == "cooldownMinutes" and isinstance(value, str):
        return value  # such as "2h", which the task reads
    try:
        value = msgspec.convert(value, argument.type, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"{name}: {error}.") from None
    if not argument.choices:
        return value
    if choice := meant(value, argument.choices):
        return choice
    hint = suggest(value, argument.choices) or f" There are: {', '.join(argument.choices)}."
    raise BadInput(f'There is no {name} "{one_line(value, 60)}".{hint}')


def _as_list(name: str, value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        with suppress(BadInput):  # an instruction may start with a bracket
            return parse_json(name, value)
    return [value]


def _as_object(name: str, value: Any) -> Any:
    if isinstance(value, str):
        value = parse_json(name, value) if value.lstrip().startswith("{") else {"type": value}
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if not _is_blank(item)}
    zeros = [key for key, item in kept.items() if _is_zero(item)]
    if zeros == ["olderThan"] and len(kept) == len(value):  # alone, it is no filler
        return kept
    return {key: item for key, item in kept.items() if key not in zeros}
