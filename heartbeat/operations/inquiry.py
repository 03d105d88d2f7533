"""Opening the log for a question, and what the question's words mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from math import inf

from events.audit.history import SLACK, History, Period
from events.model.errors import BadInput, Failure, suggest
from events.rules.zones import display_zone, zone_for
from events.store.reader import Progress, Reader, read_log
from heartbeat.language.systems import find_system
from heartbeat.language.when import past_time
from heartbeat.workspace.folder import Workspace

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
        watch = self.latest.watch(task) if task else None  # `latest` costs a replay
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


def require_log(workspace: Workspace) -> None:
    if not workspace.log.is_file():
        raise Failure(f"There is no log at {workspace.log}.")
