"""The options that `add` and `edit` share, and the task fields that they stand for."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

from events.errors import BadInput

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
        kind: Any = list[str] if field.metavar.endswith("...") else str if field.metavar else bool
        metavar = field.metavar.removesuffix("...") or None
        option = typer.Option(*field.flags.split(), metavar=metavar, help=field.help)
        annotation = Annotated[kind | None, option]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added.append(inspect.Parameter(f"f{place}", keyword, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in own + added}
    return command


def document(options: dict[str, Any]) -> dict[str, Any]:
    """The task fields that were given. An empty value is None, which unsets a field."""
    pairs: list[tuple[str, Any]] = []
    for place, field in enumerate(FIELDS):
        if (value := options[f"f{place}"]) is not None:
            pairs += [(field.key, value)] if field.key else map(assignment, value)
    fields: dict[str, Any] = {}
    for key, value in pairs:
        owner = fields
        if key.startswith("check."):
            owner = fields["check"] = fields.get("check") or {}
            if not isinstance(owner, dict):
                raise BadInput("Give the type of check with --check.")
        single = value[0] if isinstance(value, list) and len(value) == 1 else value
        owner[key.removeprefix("check.")] = None if single == "" else single
    return fields


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise BadInput(f'--set takes FIELD=VALUE, not "{text}".')
    return key.strip(), value
