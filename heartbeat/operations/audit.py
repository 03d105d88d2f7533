"""Operations that read the log alone. They take no lock, write nothing and contact nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from math import inf
from typing import Annotated, get_args

import msgspec

from events.alert import AlertKind
from events.archive import to_line
from events.audit.alerts import Filter, find_alerts, story_of
from events.audit.history import History, Json, Period
from events.audit.why import why_alert, why_task
from events.errors import BadInput
from events.reader import Reader, read_log
from events.rules.zones import zone_for
from events.types import AnyEvent
from events.values import one_of
from heartbeat.language.systems import find_system
from heartbeat.language.when import past_time
from heartbeat.workspace import Workspace

Limit = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Page = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Position = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

PAGE = 1_000
TYPES = tuple(kind.__struct_config__.tag for kind in get_args(AnyEvent))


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

    def system_of(self, task: str | None) -> str | None:
        watch = task and (self.latest.tasks.get(task) or self.latest.gone.get(task))
        return watch.connection if watch else None

    def time(self, words: str, system: str | None = None, *, end: bool = False) -> float:
        return past_time(words, self.now, lambda: zone_for(self.latest, system), end=end)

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
        if not words:
            return self.now
        day = self.period(words, words, system)
        return day.since if day.until - day.since < 1 else min(day.until - 0.001, self.now)


@contextmanager
def inquiry(workspace: Workspace, now: float) -> Iterator[Inquiry]:
    if not workspace.log.exists():
        yield Inquiry(Reader(workspace.log), now)
        return
    with read_log(workspace.log) as reader:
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
        period, wanted = alert_filters(log, since, until, task_id, connection, kind, text)
        return [story.json() for story in find_alerts(log, period, wanted, limit)]


def alert_filters(
    log: Inquiry,
    since: str | None,
    until: str | None,
    task_id: str | None,
    connection: str | None,
    kind: str | None,
    text: str | None,
) -> tuple[Period, Filter]:
    system = log.system(connection)
    kind = choice("kind", kind, get_args(AlertKind)) if kind else None
    period = log.period(since, until, system or log.system_of(task_id))
    return period, Filter(task_id, system, kind, text)


def event_lines(
    log: Inquiry, since: str | None, until: str | None, after: int, type: str | None
) -> Iterator[bytes]:
    types = [choice("type", word, TYPES) for word in type.split(",")] if type else []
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
        return why_task(log, id, log.moment(at, log.system_of(id)))
