"""Operations that read the log alone. They take no lock, write nothing and contact nothing."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, TypedDict, get_args

import msgspec

from events.audit import timeline as account
from events.audit import verify as verification
from events.audit import whatif
from events.audit.alerts import Filter, StoryJson, find_alerts, story_of
from events.audit.answer import Answer
from events.audit.history import Period
from events.audit.incidents import by_prefix
from events.audit.why import why_alert, why_task
from events.audit.why_else import why_incident, why_system, why_text
from events.model.alert import AlertJson, AlertKind, marked_json
from events.model.errors import BadInput, suggest
from events.model.task import Document, read_task, tidy
from events.model.times import iso
from events.model.types import AnyEvent
from events.model.values import one_of
from events.projections.status import Status, status
from events.projections.tasks import ListedTask, listed_task
from events.store.archive import to_line
from heartbeat.language.systems import matching
from heartbeat.operations.declaration import About, OnlySystem, TaskId, operation
from heartbeat.operations.inquiry import Inquiry, inquiry, require_log
from heartbeat.workspace.folder import Workspace

Limit = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Page = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Position = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

PAGE = 1_000
ALERT_ID = re.compile("[0-9a-f]{16}")
INCIDENT_ID = re.compile("[a-z2-9]{1,8}|[A-Z2-9]{8}")  # a short word in capitals is SAP's
TYPES = tuple(kind.__struct_config__.tag for kind in get_args(AnyEvent))

_TIMES = "Such as '2 hours ago', 'yesterday 14:00', '3 March' or an ISO time."
At = Annotated[str | None, About(f"Else now. {_TIMES}", metavar="TIME")]
Since = Annotated[str | None, About(f"From when. {_TIMES}", "--from --since", "TIME")]
Until = Annotated[str | None, About("To when. A day is included whole.", "--to --until", "TIME")]
OnlyTask = Annotated[str | None, About("Only this task.", "--task", "TASK")]
After = Annotated[Position, About("Only those after this position.", metavar="N")]
PageSize = Annotated[Page, About("For the next page, give the last position as `after`.")]


class Replayed(TypedDict):
    at: str
    timezone: str
    tasks: list[ListedTask]
    status: Status


class Tried(TypedDict):
    taskId: str
    changes: Document
    timezone: str
    recorded: list[AlertJson]
    alerts: list[AlertJson]
    unreported: int


def choice(name: str, word: str, choices: tuple[str, ...]) -> str:
    try:
        return one_of(choices)(word)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


@operation("audit", actions=("history",))
def alerts(
    workspace: Workspace,
    now: float,
    *,
    since: Since = None,
    until: Until = None,
    task_id: OnlyTask = None,
    connection: OnlySystem = None,
    kind: Annotated[
        str | None, About("Only this kind of alert.", choices=get_args(AlertKind), said=None)
    ] = None,
    text: Annotated[str | None, About("Words in the alert or its findings.", said=None)] = None,
    limit: Annotated[
        Limit | None, About("Only the newest so many.", metavar="N", said=None)
    ] = None,
) -> list[StoryJson]:
    """List past alerts with their deliveries."""
    with inquiry(workspace, now) as log:
        period, wanted = alert_filters(log, since, until, task_id, connection, kind, text, limit)
        return [story.json() for story in find_alerts(log, period, wanted)]


def alert_filters(
    log: Inquiry,
    since: str | None,
    until: str | None,
    task_id: str | None,
    connection: str | None,
    kind: str | None,
    text: str | None,
    limit: int | None,
) -> tuple[Period, Filter]:
    system = log.system(connection)
    kind = choice("kind", kind, get_args(AlertKind)) if kind else None
    period = log.period(since, until, system or log.system_of(task_id))
    return period, Filter(task_id, system, kind, text, limit)


def event_lines(
    log: Inquiry, since: str | None, until: str | None, after: int, type: str | None
) -> Iterator[bytes]:
    types = [choice("type", word, TYPES) for word in set(type.split(","))] if type else []
    return map(to_line, log.rows(log.period(since, until), after, types))


@operation("audit", actions=())
def events(
    workspace: Workspace,
    now: float,
    *,
    since: Since = None,
    until: Until = None,
    after: After = 0,
    type: Annotated[str | None, About("Such as checked,alert-raised.", metavar="TYPES")] = None,
    limit: PageSize = PAGE,
) -> list[dict[str, Any]]:
    """A page of the raw log."""
    with inquiry(workspace, now) as log:
        lines = islice(event_lines(log, since, until, after, type), limit)
        return [msgspec.json.decode(line) for line in lines]


@operation("audit")
def why(
    workspace: Workspace,
    now: float,
    *,
    id: Annotated[
        str,
        About(
            "The id of a task, an alert, an incident or a system; or any text, as a job's name.",
            flags=None,
            metavar="WHAT",
            arguments=("taskId", "alertId", "incidentId", "connectionId", "text"),
            said="taskId",
        ),
    ],
    at: At = None,
    shared: Annotated[
        bool, About("Search only what is shared with a model.", arguments=(), said=None)
    ] = False,
) -> Answer:
    """Say why a task did or did not alert, or who was told of something, and when."""
    if not id.strip():
        raise BadInput("Say what to explain: a task, an alert, an incident, a system or any text.")
    with inquiry(workspace, now) as log:
        found = None if id in log.latest.numbers else _why_no_task(log, id.strip(), at, shared)
        return found or why_task(log, id, *_times(log, at, log.system_of(id)))


def _why_no_task(log: Inquiry, word: str, at: str | None, shared: bool) -> Answer | None:
    systems = matching(word, {*log.latest.policy.connections, *log.latest.zones})
    if len(systems) == 1:
        return why_system(log, systems[0], *_times(log, at, systems[0]))
    story = story_of(log, word) if ALERT_ID.fullmatch(word) else None
    if story:
        return why_alert(log, story, log.moment(at, story.alert.connection))
    moment, since = _times(log, at, None)
    if INCIDENT_ID.fullmatch(word):
        fitting = by_prefix(log, word.lower(), log.position_at(moment))
        fitting = [chronicle for chronicle in fitting if chronicle.incident.is_open] or fitting
        if len(fitting) == 1:
            return why_incident(log, fitting[0], moment)
    return why_text(log, word, moment, since, shared=shared)


def _times(log: Inquiry, at: str | None, system: str | None) -> tuple[float, float]:
    """The moment that is asked about; and the start of the day or month, if it ends one."""
    moment = log.moment(at, system)
    return moment, log.time(at, system) if at else moment


@operation("audit", actions=())
def replay(workspace: Workspace, now: float, *, at: At = None) -> Replayed:
    """The watchlist and the status as they were."""
    with inquiry(workspace, now) as log:
        moment = log.moment(at)
        state = log.reader.state(log.position_at(moment))[0]
        down = log.is_down(state, moment)
        return {
            "at": iso(moment),
            "timezone": log.zone,
            "tasks": [listed_task(state, watch, moment) for watch in state.tasks.values()],
            "status": status(state, moment, running=not down),
        }


def timeline_entries(
    log: Inquiry,
    since: str | None,
    until: str | None,
    task_id: str | None,
    connection: str | None,
    after: int = 0,
) -> Iterator[account.Entry]:
    task, system = log.task(task_id) if task_id else None, log.system(connection)
    period = log.period(since, until, system or log.system_of(task))
    return account.timeline(log, period, task, system, after)


@operation("audit", actions=(), command=False)
def timeline(
    workspace: Workspace,
    now: float,
    *,
    since: Since = None,
    until: Until = None,
    task_id: OnlyTask = None,
    connection: OnlySystem = None,
    after: After = 0,
    limit: PageSize = PAGE,
) -> list[account.Entry]:
    """A page of the log, in words."""
    with inquiry(workspace, now) as log:
        return list(islice(timeline_entries(log, since, until, task_id, connection, after), limit))


@operation("audit", actions=(), command=False)
def what_if(
    workspace: Workspace,
    now: float,
    *,
    task_id: TaskId,
    changes: Annotated[Document | None, About("A cooldownMinutes or alertThreshold.")] = None,
    since: Since = None,
    until: Until = None,
) -> Tried:
    """The task's alerts as recorded, and as they would have been with these fields."""
    for key in (changes or {}).keys() - whatif.FIELDS:
        raise BadInput(
            f'"{key}" cannot be tried on the record; {" and ".join(whatif.FIELDS)} can.'
            f"{suggest(key, whatif.FIELDS)}"
        )
    read_task({"id": task_id} | (changes or {}))
    changes = tidy(changes or {})
    with inquiry(workspace, now) as log:
        period = log.period(since, until, log.system_of(log.task(task_id)))
        tried = whatif.WhatIf(log, task_id, changes, period)
    return {
        "taskId": task_id,
        "changes": changes,
        "timezone": log.zone,
        "recorded": [marked_json(alert) for alert in tried.recorded],
        "alerts": [marked_json(alert) for alert in tried.alerts],
        "unreported": tried.unreported,
    }


@operation("audit", actions=())
def verify(
    workspace: Workspace,
    now: float,
    *,
    head: Annotated[
        str | None, About("A hash kept elsewhere, to find in the chain.", metavar="HASH")
    ] = None,
) -> verification.Verified:
    """Check the hash chain and the snapshots. A damaged log is an answer too: `ok` is false."""
    if head is not None and not re.fullmatch("[0-9a-f]{16,64}", head := head.strip().lower()):
        raise BadInput("head: expected a hash, or at least the first 16 of its 64 hex digits.")
    require_log(workspace)
    with inquiry(workspace, now) as log:
        return verification.verify(log.reader, head)
