"""Operations that read the log alone. They take no lock, write nothing and contact nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import inf
from typing import Annotated, get_args

import msgspec

from events.audit import timeline as account
from events.audit import verify as verification
from events.audit import whatif
from events.audit.alerts import Filter, audited_json, find_alerts, story_of
from events.audit.history import SLACK, History, Json, Period
from events.audit.why import why_alert, why_task
from events.model.alert import AlertKind
from events.model.errors import BadInput, Failure, suggest
from events.model.task import Document, read_task, tidy
from events.model.times import iso
from events.model.types import AnyEvent
from events.model.values import one_of
from events.projections.status import status
from events.projections.watchlist import listed_task
from events.rules.zones import display_zone, zone_for
from events.store.archive import to_line
from events.store.reader import Progress, Reader, read_log
from heartbeat.language.systems import find_system
from heartbeat.language.when import past_time
from heartbeat.workspace.folder import Workspace

Limit = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Page = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Position = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

PAGE = 1_000
TYPES = tuple(kind.__struct_config__.tag for kind in get_args(AnyEvent))

# A face that can show how far long work has come sets this.
progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Inquiry(History):
    """A log, and what the words that people type mean in it."""

    def __init__(self, reader: Reader, now: float) -> None:
        super().__init__(reader)
        self.now = now

    def system(self, word: str | None) -> str | None:
        """A system may have left the settings since."""
        if not (word and self.reader.last):
            return None
        return find_system(word, {*self.latest.policy.connections, *self.latest.zones})

    def task(self, id: str) -> str:
        """A task may have left the watchlist since."""
        if id not in (known := self.latest.numbers):
            raise BadInput(f'The log knows no task "{id}".{suggest(id, known[-1000:])}')
        return id

    def system_of(self, task: str | None) -> str | None:
        watch = task and (self.latest.tasks.get(task) or self.latest.gone.get(task))
        return watch.connection if watch else None

    def time(self, words: str, system: str | None = None, *, end: bool = False) -> float:
        return past_time(words, self.now, lambda: zone_for(self.latest, system), end=end)

    @cached_property
    def zone(self) -> str:
        return display_zone(self.latest)

    def period(self, since: str | None, until: str | None, system: str | None = None) -> Period:
        """Both ends are included: all of a day, or the very millisecond."""
        start = self.time(since, system) if since else -inf
        end = self.time(until, system, end=True) if until else inf
        if until and end == self.time(until, system):
            end += 0.0005
        if end <= start:
            raise BadInput(f'"{since}" is after "{until}", so there is no time between them.')
        return Period(start, end)

    def moment(self, words: str | None, system: str | None = None) -> float:
        """A day or a month stands for its last moment so far."""
        present = max(self.now, self.ends_at)  # the log's clock may be ahead of ours
        if not words:
            return present
        day = self.period(words, words, system)
        if day.since > present + SLACK:
            raise BadInput(f'"{words}" is still to come, and the log knows only the past.')
        return day.since if day.until - day.since < 1 else min(day.until - 0.001, present)


@contextmanager
def inquiry(workspace: Workspace, now: float) -> Iterator[Inquiry]:
    if not workspace.log.exists():
        yield Inquiry(Reader(workspace.log), now)
        return
    with read_log(workspace.log) as reader:
        reader.progress = progress.get()
        yield Inquiry(reader, now)


def choice(name: str, word: str, choices: tuple[str, ...]) -> str:
    try:
        return one_of(choices)(word)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def alerts(
    workspace: Workspace,
    now: float,
    *,
    since: str | None = None,
    until: str | None = None,
    task_id: str | None = None,
    connection: str | None = None,
    kind: str | None = None,
    text: str | None = None,
    limit: Limit | None = None,
) -> list[Json]:
    """Oldest first; with `limit`, the newest so many."""
    with inquiry(workspace, now) as log:
        period, wanted = alert_filters(
            log, since, until, Filter(task_id, connection, kind, text, limit)
        )
        return [story.json() for story in find_alerts(log, period, wanted)]


def alert_filters(
    log: Inquiry, since: str | None, until: str | None, typed: Filter
) -> tuple[Period, Filter]:
    system = log.system(typed.connection)
    kind = choice("kind", typed.kind, get_args(AlertKind)) if typed.kind else None
    period = log.period(since, until, system or log.system_of(typed.task))
    return period, replace(typed, connection=system, kind=kind)


def event_lines(
    log: Inquiry, since: str | None, until: str | None, after: int, type: str | None
) -> Iterator[bytes]:
    types = [choice("type", word, TYPES) for word in set(type.split(","))] if type else []
    return map(to_line, log.rows(log.period(since, until), after, types))


def events(
    workspace: Workspace,
    now: float,
    *,
    since: str | None = None,
    until: str | None = None,
    after: Position = 0,
    type: str | None = None,
    limit: Page = PAGE,
) -> list[Json]:
    """A page of the raw log. For the next page, give the last `position` as `after`."""
    with inquiry(workspace, now) as log:
        lines = islice(event_lines(log, since, until, after, type), limit)
        return [msgspec.json.decode(line) for line in lines]


def why(workspace: Workspace, now: float, *, id: str, at: str | None = None) -> Json:
    """`id` is a task's or an alert's."""
    with inquiry(workspace, now) as log:
        if id not in log.latest.numbers and (story := story_of(log, id)):
            return why_alert(log, story, log.moment(at, story.alert.connection))
        system = log.system_of(id)
        moment = log.moment(at, system)
        return why_task(log, id, moment, log.time(at, system) if at else moment)


def replay(workspace: Workspace, now: float, *, at: str | None = None) -> Json:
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
) -> Iterator[Json]:
    task, system = log.task(task_id) if task_id else None, log.system(connection)
    period = log.period(since, until, system or log.system_of(task))
    return account.timeline(log, period, task, system, after)


def timeline(
    workspace: Workspace,
    now: float,
    *,
    since: str | None = None,
    until: str | None = None,
    task_id: str | None = None,
    connection: str | None = None,
    after: Position = 0,
    limit: Page = PAGE,
) -> list[Json]:
    """A page, as in `events`."""
    with inquiry(workspace, now) as log:
        return list(islice(timeline_entries(log, since, until, task_id, connection, after), limit))


def what_if(
    workspace: Workspace,
    now: float,
    *,
    task_id: str,
    changes: Document | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Json:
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
        "recorded": [audited_json(alert) for alert in tried.recorded],
        "alerts": [audited_json(alert) for alert in tried.alerts],
        "unreported": tried.unreported,
    }


def verify(workspace: Workspace, now: float, *, head: str | None = None) -> Json:
    """A damaged log is an answer too: `ok` is false."""
    if head is not None and not re.fullmatch("[0-9a-f]{16,64}", head := head.strip().lower()):
        raise BadInput("head: expected a hash, or at least the first 16 of its 64 hex digits.")
    require_log(workspace)
    with inquiry(workspace, now) as log:
        return verification.verify(log.reader, head)


def require_log(workspace: Workspace) -> None:
    if not workspace.log.is_file():
        raise Failure(f"There is no log at {workspace.log}.")
