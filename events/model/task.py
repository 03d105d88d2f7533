"""A task as users write it (its document), and as the rules read it."""

import hashlib
import re
import sys
from datetime import datetime
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Struct

from events.model.errors import BadInput
from events.model.fields import Field
from events.model.hours import ActiveHours
from events.model.incident import Labels, Priority
from events.model.schedule import Schedule
from events.model.values import as_text, quoted, refuse_doubles, respell

Document = dict[str, Any]

CATEGORIES = ("transport", "dump", "job", "idoc", "performance", "reminder", "custom")
PROVENANCE = ("addedAt", "addedBy")
# Written by the service for people to read; an edit to these changes nothing.
BOOKKEEPING = (
    "checkCount",
    "lastCheckedAt",
    "lastResult",
    "lastNotifiedAt",
    "lastNotifiedFindings",
)
# Added by `list` and `show`, whose output is also a valid task.
COMPUTED = (
    *("checkType", "checkLabel", "state", "problem", "warnings", "held", "private"),
    *("nextAt", "repeats", "deadlines", "plan", "findings", "appliedByCode"),
)
NOT_A_NUMBER = "NaN"  # as scripts write an empty cell. It counts as unset, with a warning
NOT_A_TASK = "notATask"  # holds a stray entry of the file, so that it is reported and kept
MAX_TASKS = 50_000
MAX_FIELDS = 200
MAX_NESTING = 20  # less than a file may have, so that any task can be written and read back


def _connection_id(value: Any) -> str:
    return sys.intern(as_text(value).lower())


def _metric(value: Any) -> str:
    name = as_text(value)
    if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
        raise BadInput(f"{quoted(name)} is no name. Use up to 64 letters, digits, - and _.")
    return name


class Task(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """A field that is declared here can be set from the file and from every face."""

    id: Annotated[
        str, Field("text", "Names the task.", flags=None, spoken=False, for_reminders=True)
    ]
    description: Annotated[
        str,
        Field(
            "text",
            "What the task watches, or what to remind of.",
            flags=None,
            for_reminders=True,
            cosmetic=True,
        ),
    ] = ""
    connection_id: Annotated[
        str | None,
        Field(
            "text",
            'The SAP system, such as "dev100" or "DEV". Not needed if there is one.',
            spelling=_connection_id,
            flags="--on --connection",
            metavar="SYSTEM",
            spoken=False,
            for_reminders=True,
            selects=True,
        ),
    ] = None
    enabled: Annotated[
        bool, Field("flag", "Whether it is checked.", flags=None, spoken=False, for_reminders=True)
    ] = True
    category: Annotated[
        str | None,
        Field(
            "text",
            "What the task is about; else what its check is about.",
            choices=CATEGORIES,
            spoken=False,
            for_reminders=True,
            selects=True,
        ),
    ] = None
    priority: Annotated[
        Priority, Field("text", "Of its alerts.", choices=get_args(Priority), for_reminders=True)
    ] = "medium"
    sample_query: Annotated[
        str | None,
        Field(
            "text",
            "One ABAP SQL SELECT. Each new row is a finding.",
            flags="--query",
            metavar="SQL",
            spoken=False,
            selects=True,
        ),
    ] = None
    check_instructions: Annotated[
        tuple[str, ...],
        Field(
            "texts",
            "Only for what a check or query cannot express: a model judges new findings by these."
            " Comparing with earlier findings and notifying need no instructions.",
            flags="--instruction",
            spoken=False,
        ),
    ] = ()
    condition: Annotated[
        str | None, Field("text", "What else a finding must meet, as one sentence for a model.")
    ] = None
    reason: Annotated[
        str | None,
        Field(
            "text",
            "Why it is watched; shown in its alerts.",
            spoken=False,
            for_reminders=True,
            cosmetic=True,
        ),
    ] = None
    labels: Annotated[
        Labels | None,
        Field(
            "labels",
            'Channels choose alerts by these, such as "team=billing".',
            flags="--label",
            spoken=False,
            for_reminders=True,
        ),
    ] = None
    runbook: Annotated[
        str | None,
        Field(
            "text",
            "A URL or a line of advice, which goes out with its alerts.",
            spoken=False,
            for_reminders=True,
            cosmetic=True,
        ),
    ] = None
    start_at: Annotated[
        float | None,
        Field(
            "time",
            'When to remind or to begin, such as "tomorrow at 10am".',
            flags="--at",
            for_reminders=True,
        ),
    ] = None
    expires_at: Annotated[
        float | None,
        Field("time", "When the task ends.", flags="--until --expires", for_reminders=True),
    ] = None
    reminder_only: Annotated[
        bool,
        Field(
            "flag",
            "Check nothing, and notify: once at startAt, or by schedule or every.",
            flags="--reminder",
            spoken=False,
            for_reminders=True,
            selects=True,
        ),
    ] = False
    remove_when_done: Annotated[
        bool,
        Field(
            "flag",
            "End the task with its first alert.",
            flags="--remove-when-done/--keep",
            for_reminders=True,
        ),
    ] = False
    cooldown_minutes: Annotated[
        float, Field("minutes", "The least time between two alerts.", flags="--cooldown")
    ] = 0
    alert_threshold: Annotated[
        float, Field("number", "Alert only when the count exceeds this.", flags="--threshold")
    ] = 0
    threshold_window: Annotated[
        float | None,
        Field("interval", 'The time within which that many must occur, such as "10m". Else 24h.'),
    ] = None
    max_checks: Annotated[int | None, Field("count", "End after this many successful checks.")] = (
        None
    )
    every: Annotated[
        float | None, Field("interval", 'Its own interval, such as "5m".', for_reminders=True)
    ] = None
    schedule: Annotated[
        Schedule | None,
        Field(
            "schedule",
            'When it reminds or checks, again and again: "mon 09:00", "weekdays 07:30",'
            ' "last day of month 17:00", or cron.',
            for_reminders=True,
        ),
    ] = None
    active_hours: Annotated[
        ActiveHours | None,
        Field("hours", 'Its own hours, such as "08:00-18:00", "mon-fri 08:00-18:00" or "always".'),
    ] = None
    metric: Annotated[
        str | None,
        Field(
            "text",
            "Serve a query's number to Prometheus under this name.",
            spelling=_metric,
            metavar="NAME",
            spoken=False,
        ),
    ] = None
    check: Annotated[
        dict[str, Any] | None,
        Field(
            "check",
            'A built-in check, such as {"type": "dumps", "user": "JSMITH"}.',
            flags=None,
            spoken=False,
            selects=True,
        ),
    ] = None

    @property
    def is_reminder(self) -> bool:
        return self.reminder_only or self.category == "reminder"

    @property
    def repeats(self) -> bool:
        """It has times of its own, each of which is logged."""
        return self.schedule is not None or (self.every is not None and self.is_reminder)

    @property
    def instructions(self) -> tuple[str, ...]:
        if self.condition:
            return (*self.check_instructions, self.condition)
        return self.check_instructions


# By their names in a document.
FIELDS: dict[str, Field] = {
    name: Task.__annotations__[attribute].__metadata__[0]
    for attribute, name in zip(Task.__struct_fields__, Task.__struct_encode_fields__, strict=True)
}
TIME_FIELDS = tuple(name for name, field in FIELDS.items() if field.form == "time")
KNOWN = (*FIELDS, *PROVENANCE, NOT_A_TASK)
_SPELT_BY_US = (*KNOWN, *BOOKKEEPING)
_LISTED = frozenset((*BOOKKEEPING, *COMPUTED))


def is_reminder(document: Document) -> bool:
    return document.get("reminderOnly") is True or document.get("category") == "reminder"


def is_not_a_number(key: str, value: Any) -> bool:
    return value == NOT_A_NUMBER and key in FIELDS and key not in ("id", "description")


def check_size(written: Document) -> None:
    if len(written) > MAX_FIELDS:
        raise BadInput(f"A task may have {MAX_FIELDS} fields, and this has {len(written):,}.")
    if _is_deeper(written, MAX_NESTING):
        raise BadInput(f"A task may be nested {MAX_NESTING} levels deep, and this is deeper.")


def _is_deeper(value: Any, levels: int) -> bool:
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list):
        return False
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in value)


def tidy(written: Document) -> Document:
    """The one spelling of a task. Unknown fields, and values that make no sense, stay as typed."""
    # Elsewhere than in our own output, a field such as "private" is somebody's typing.
    not_kept = _LISTED if "checkLabel" in written else BOOKKEEPING
    document: Document = {}
    for key, value in respell(written, _SPELT_BY_US).items():
        if key in not_kept or (_is_unset(value) and key in KNOWN):
            continue
        document[key] = value
        if key in FIELDS:
            try:  # noqa: SIM105 - `suppress` costs more than most spellings
                document[key] = FIELDS[key].spelt(value)
            except BadInput:
                pass
    if document.get("enabled") is True:
        del document["enabled"]
    return document


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_task(document: Document) -> Task:
    """The task that a tidy document describes, or `BadInput` that names the field."""
    refuse_doubles(document, KNOWN)
    if NOT_A_TASK in document:
        stray = quoted(document[NOT_A_TASK])
        raise BadInput(
            f"{NOT_A_TASK}: {stray} stood in the list of tasks, and is no object in braces."
        )
    values = {
        key: value
        for key, value in document.items()
        if key in FIELDS and not is_not_a_number(key, value)
    }
    # All spellings first: a wrong value is worse than a time whose zone is still to be learnt.
    for read in (Field.spelt, Field.meaning):
        for key, value in values.items():
            try:
                values[key] = read(FIELDS[key], value)
            except BadInput as error:
                raise type(error)(f"{key}: {error}") from None
    return msgspec.convert(values, Task)


def understand(document: Document) -> Task | None:
    """The task, if the document is valid."""
    try:
        return read_task(document)
    except BadInput:
        return None


def wall_clock(document: Document, key: str) -> datetime | None:
    """The field's time, if it is one that lacks a zone."""
    try:
        wall = datetime.fromisoformat(document[key])
    except (KeyError, TypeError, ValueError):
        return None
    if wall.tzinfo or not 1971 <= wall.year < 3000:
        return None
    return wall


def make_id(document: Document) -> str:
    """A readable id that comes out the same each time that the same task is saved without one."""
    about = [document.get(key) for key in ("description", "connectionId", "startAt")]
    if not about[0]:
        about += [document.get(key) for key in ("category", "sampleQuery", "check")]
    check = document.get("check")
    kind = check.get("type") if isinstance(check, dict) else document.get("category")
    words = re.findall(r"[a-z0-9]+", str(about[0] or kind or "task").lower())
    digest = hashlib.sha256(msgspec.json.encode(about, order="sorted")).hexdigest()
    return "-".join([*(word[:16] for word in words[:4]), digest[:6]])
