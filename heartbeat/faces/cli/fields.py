"""The options that `add` and `edit` share, and the task fields that they stand for."""

from typing import Annotated, Any, NamedTuple

import typer

from events.model.effect import is_blank
from events.model.errors import BadInput
from events.model.fields import Field
from events.model.task import FIELDS
from heartbeat.checks.vocabulary import FILTERS, Filter
from heartbeat.faces.cli.commands import flag_for, with_choices

_METAVARS = {
    "text": "TEXT",
    "texts": "TEXT...",
    "labels": "NAME=VALUE...",
    "flag": "",
    "time": "WHEN",
    "interval": "TIME",
    "schedule": "SCHEDULE",
    "hours": "HOURS",
    "minutes": "MINUTES",
    "patterns": "PATTERN...",
    "names": "NAME...",
    "duration": "TIME",
}


class Option(NamedTuple):
    flags: str
    key: str  # "check.x" is the field x of `check`
    metavar: str  # "" for a flag; ends in "..." where it may be repeated
    help: str


def _of_field(name: str, field: Field) -> Option:
    metavar = field.metavar or _METAVARS.get(field.form, "N")
    help = with_choices(field.help, field.choices)
    return Option(field.flags or flag_for(name), name, metavar, help)


def _of_filter(name: str, filter: Filter) -> Option:
    metavar = _METAVARS.get(filter.kind, "N")
    return Option(
        filter.flag or flag_for(name), f"check.{name}", metavar, f"Filter: {filter.help}."
    )


OPTIONS = (
    Option("--check", "check.type", "TYPE", "A built-in check. See: heartbeat checks"),
    *(_of_field(name, field) for name, field in FIELDS.items() if field.flags is not None),
    *(_of_filter(name, filter) for name, filter in FILTERS.items() if filter.flag is not None),
    Option("--set", "", "FIELD=VALUE...", "Any field, or check.FIELD. No value unsets it."),
)


def filter_options() -> dict[str, Any]:
    places = [n for n, option in enumerate(OPTIONS) if n and option.key.startswith("check.")]
    return {name: option for name, option in options().items() if int(name[1:]) in places}


def options() -> dict[str, Any]:
    annotations = {}
    for place, option in enumerate(OPTIONS):
        # Always a list: of an option that is given twice, the parser would drop the first.
        kind: Any = list[str] if option.metavar else bool
        metavar = option.metavar.removesuffix("...") or None
        declared = typer.Option(*option.flags.split(), metavar=metavar, help=option.help)
        annotations[f"f{place}"] = Annotated[kind | None, declared]
    return annotations


def document(options: dict[str, Any], written: dict[str, Any], *, unsets: bool) -> dict[str, Any]:
    """The fields of the options, over those `written`. With `unsets`, an empty value is None."""
    fields = dict(written)
    for key, (flag, value) in _given(options).items():
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if unsets and is_blank(value):
            value = None
        elif any(map(is_blank, value if isinstance(value, list) else [value])):
            # As from a variable that is not set.
            raise BadInput(f"{flag} is empty. Give it a value, or leave it out.")
        if not key.startswith("check."):
            fields[key] = value
            continue
        check = fields.get("check") or {}
        if not isinstance(check, dict):
            raise BadInput("Give the type of check with --check.")
        fields["check"] = check | {key.removeprefix("check."): value}
    return fields


def _given(options: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """By field: the option that gave it, and its value."""
    given: dict[str, tuple[str, Any]] = {}
    for place, field in enumerate(OPTIONS):
        value, flag = options.get(f"f{place}"), field.flags.split()[0]
        if value is None:
            continue
        if not field.key:
            for key, text in map(assignment, value):
                if key in given:
                    raise BadInput(f"{key} is given twice. Keep one.")
                given[key] = (f"{flag} {key}", text)
            continue
        if field.key == "connectionId":
            value = ",".join(value)  # a preset takes several
        elif field.metavar and not field.metavar.endswith("...") and len(value) > 1:
            raise BadInput(f"{flag} is given twice. Keep one.")
        given[field.key] = (flag, value)
    return given


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise BadInput(f'--set takes FIELD=VALUE, not "{text}".')
    return key.strip(), value
