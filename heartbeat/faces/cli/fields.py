"""The options that `add` and `edit` share, and the task fields that they stand for."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

from events.model.effect import is_blank
from events.model.errors import BadInput

F = TypeVar("F", bound=Callable[..., None])


class Field(NamedTuple):
    flags: str
    key: str  # "check.x" is the field x of `check`
    metavar: str  # "" for a flag; ends in "..." where it may be repeated
    help: str


FIELDS = (
    Field("--on --connection", "connectionId", "SYSTEM", "The system; not needed if there is one."),
    Field("--check", "check.type", "TYPE", "A built-in check. See: heartbeat checks"),
    Field("--query", "sampleQuery", "SQL", "A SELECT; each row is a finding."),
    Field("--at", "startAt", "WHEN", "When to remind, or to start: 'tomorrow 10am', 'in 2h'."),
    Field("--until --expires", "expiresAt", "WHEN", "When the task ends."),
    Field("--every", "every", "TIME", "Its own interval, such as 30s or 1h."),
    Field("--priority", "priority", "LEVEL", "high, medium or low."),
    Field("--category", "category", "NAME", "dump, transport, job, idoc, reminder, custom ..."),
    Field("--cooldown", "cooldownMinutes", "MINUTES", "The least time between two alerts."),
    Field("--threshold", "alertThreshold", "N", "Alert only when the count exceeds this."),
    Field("--max-checks", "maxChecks", "N", "End after this many successful checks."),
    Field("--remove-when-done/--keep", "removeWhenDone", "", "End with the first alert."),
    Field("--instruction", "checkInstructions", "TEXT...", "For the model to judge findings by."),
    Field("--condition", "condition", "TEXT", "The same, as one sentence."),
    Field("--reason", "reason", "TEXT", "Why it is watched; shown in its alerts."),
    Field("--transport", "check.transport", "REQUEST...", "Filter: a request, as DEVK900001."),
    Field("--name", "check.name", "PATTERN...", "Filter: the name of a job, queue, and so on."),
    Field("--user", "check.user", "PATTERN...", "Filter: the SAP user."),
    Field("--error", "check.error", "PATTERN...", "Filter: the runtime error."),
    Field("--program", "check.program", "PATTERN...", "Filter: the program."),
    Field("--partner", "check.partner", "PATTERN...", "Filter: an IDoc's partner."),
    Field("--status", "check.status", "PATTERN...", "Filter: an IDoc's status."),
    Field("--function", "check.function", "PATTERN...", "Filter: a tRFC's function module."),
    Field("--destination", "check.destination", "PATTERN...", "Filter: a queue's destination."),
    Field("--subobject", "check.subobject", "PATTERN...", "Filter: a log's subobject."),
    Field("--user-type", "check.userType", "PATTERN...", "Filter: a locked user's type."),
    Field("--exclude", "check.exclude", "PATTERN...", "Filter: what to leave out."),
    Field("--older-than", "check.olderThan", "TIME", "Filter: the least age, such as 2h."),
    Field("--within", "check.within", "TIME", "Filter: the period, such as 24h."),
    Field("--percent", "check.percent", "N", "Filter: how full a number range may be."),
    Field("--key", "check.keys", "COLUMN...", "The columns that identify a query's row."),
    Field("--set", "", "FIELD=VALUE...", "Any field, or check.FIELD. No value unsets it."),
)


def with_fields(command: F) -> F:
    """Turn the command's `**options` into one option for each of `FIELDS`."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    added = []
    for place, field in enumerate(FIELDS):
        # Always a list: of an option that is given twice, the parser would drop the first.
        kind: Any = list[str] if field.metavar else bool
        metavar = field.metavar.removesuffix("...") or None
        option = typer.Option(*field.flags.split(), metavar=metavar, help=field.help)
        annotation = Annotated[kind | None, option]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added.append(inspect.Parameter(f"f{place}", keyword, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in own + added}
    return command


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
    for place, field in enumerate(FIELDS):
        value, flag = options[f"f{place}"], field.flags.split()[0]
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
