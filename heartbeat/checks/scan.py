"""What most built-in checks are: the rows of a table that are in a bad state."""

import math
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from events.model.errors import Fault
from events.model.finding import OVERLAP
from events.model.policy import Capability
from events.model.times import HOUR
from heartbeat.checks import buckets
from heartbeat.checks.beat import BeatReader, attempt, together
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import NO_FILTERS, Filters, like
from heartbeat.checks.rows import Row, rows_of, since, until
from heartbeat.checks.scan_rows import ScanRows, Want
from heartbeat.checks.trail import Counts, Look, Trail
from heartbeat.sap.port import Table

# Counts show a late row at once, unless another goes at the same time and no extreme moves.
SWEEP_WITH_COUNTS = 6 * HOUR
SWEEP_WITHOUT = HOUR


class Scan(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """Column names are separated by blanks."""

    id: str  # what each finding's id starts with
    table: str
    where: str
    key: str  # the columns that identify a finding
    show: str = ""  # further columns to read
    time: str = ""  # a date and a time column, or one that holds both
    occurs: bool = False  # rows are occurrences at `time`; else conditions since `time`
    ages: bool = True  # a condition counts only once it is `olderThan`, where that is set
    needs_age: bool = False  # with no `olderThan`, it is not read at all
    reuses_keys: bool = False  # so an id also holds `time`
    match: dict[str, str] = {}  # for each pattern field its columns; `exclude` takes the first's
    derive: Callable[[Row], Row] | None = None  # further cells for the wording
    keep: Callable[[Row, Filters], bool] | None = None  # a test that SQL cannot make
    fetch: Callable[[BeatReader, str], Awaitable[Table]] = BeatReader.select
    also_reads: dict[str, tuple[str, ...]] = {}  # the other tables of `fetch`
    noun: str
    summary: str  # formats over the cells, {when} and {limit}; a clause in [ ] goes if it is blank
    group: str = ""
    title: str = ""  # where a finding is a thing with a name
    cause: str = ""  # what an incident is of, if not the group
    job: str = ""  # for failed runs: the column with the job's name
    started: str = ""  # and those with the run's start

    @cached_property
    def stamp(self) -> tuple[str, ...]:
        return tuple(self.time.split())

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = " ".join(
            (self.key, self.show, self.time, self.started, *self.match.values())
        ).split()
        return tuple(dict.fromkeys(names))

    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {self.table: self.columns} | self.also_reads

    def matched_by(self, field: str) -> list[str]:
        return (self.match.get(field) or next(iter(self.match.values()))).split()

    def query(self, want: Want, beat: BeatReader) -> str:
        where = self.condition(want, beat)
        return f"SELECT {', '.join(self.columns)} FROM {self.table} WHERE {where}"

    def condition(self, want: Want, beat: BeatReader) -> str:
        tests = [f"( {self.where} )"]
        if want.buckets:
            tests.append(want.buckets)
        if want.start > -math.inf:
            tests.append(since(self.stamp, want.start, beat.need_zone()))
        if want.end < math.inf:
            tests.append(until(self.stamp, want.end, beat.need_zone()))
        for field, patterns in want.filters.lists:
            test = like(self.matched_by(field), patterns)
            tests.append(f"NOT {test}" if field == "exclude" else test)
        return " AND ".join(tests)

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> Sequence[Outcome]:
        return await ScanRun(self, beat, asks).outcomes()


class ScanRun:
    """One beat's read of a scan, for all tasks that ask. They share one SELECT where they can."""

    def __init__(self, scan: Scan, beat: BeatReader, asks: Sequence[Ask]) -> None:
        self._scan = scan
        self._beat = beat
        self._asks = asks

    async def outcomes(self) -> list[Outcome]:
        if self._scan.occurs:
            return await self._occurrences()
        return await self._conditions()

    async def _conditions(self) -> list[Outcome]:
        wants = [self._want(filters) for filters, _ in self._asks]
        no_zone = self._beat.zone
        if not isinstance(no_zone, Fault):
            return await self._read(wants)
        # Only those that need no time can be read.
        timeless = [want for want in wants if want == Want(want.filters)]
        outcomes = {}
        if timeless:
            outcomes = dict(zip(timeless, await self._read(timeless), strict=True))
        return [outcomes.get(want, no_zone) for want in wants]

    def _want(self, filters: Filters) -> Want:
        start, end = -math.inf, math.inf
        if filters.within:
            start = self._beat.now - filters.within
        if filters.older_than and self._scan.ages:
            end = self._beat.now - filters.older_than
        return Want(filters, start, end)

    async def _occurrences(self) -> list[Outcome]:
        now = self._beat.now
        trail = self._beat.trails[self._scan]
        can_count = "full-sql" in self._beat.sap.capabilities
        look = Look(trail, self._asks, now, SWEEP_WITH_COUNTS if can_count else SWEEP_WITHOUT)
        overlap = OVERLAP
        if look.sweeps or can_count:
            overlap = look.reach
        starts = {window: math.floor(window.start(now, overlap)) for window in look.windows}

        counts = None
        if can_count:
            counts = await self._count(trail, min(starts.values()))
        moved = buckets.moved(counts, look, self._scan.stamp)
        if moved is None:
            return look.finish([QUIET] * len(self._asks), counts)
        wants = [Want(filters, starts[window], buckets=moved) for filters, window in self._asks]
        return look.finish(await self._read(wants), counts)

    async def _count(self, trail: Trail, start: float) -> Counts | None:
        scan = self._scan
        # From a whole hour, so that the oldest bucket stays as it was.
        where = scan.condition(Want(NO_FILTERS, start // HOUR * HOUR), self._beat)
        key = scan.key.split()[-1]
        return await buckets.count(self._beat, trail, scan.table, where, scan.stamp, key)

    async def _read(self, wants: list[Want]) -> list[Outcome]:
        start = min(want.start for want in wants)
        end = max(want.end for want in wants)
        shared = await self._rows(Want(NO_FILTERS, start, end, wants[0].buckets))
        if shared.cut:
            return await self._each_alone(wants, shared)
        if not shared.cells:
            return [QUIET] * len(wants)
        return [shared.reading(want) for want in wants]

    async def _each_alone(self, wants: list[Want], shared: ScanRows) -> list[Outcome]:
        """The cap may have cut off what a task is after, so each asks for just that."""
        queries = {want: self._scan.query(want, self._beat) for want in wants}
        distinct = {query: want for want, query in queries.items()}
        reads = (attempt(self._narrowly(query, want, shared)) for query, want in distinct.items())
        found = dict(zip(distinct, await together(reads), strict=True))
        outcomes: list[Outcome] = []
        for want in wants:
            rows = found[queries[want]]
            outcomes.append(rows if isinstance(rows, Fault) else rows.reading(want))
        return outcomes

    async def _narrowly(self, query: str, want: Want, shared: ScanRows) -> ScanRows:
        beat = self._beat
        rows = shared if query == shared.query else await self._rows(want)
        if not (rows.cut and self._scan.stamp and beat.zone_if_known):
            return rows
        # Rows come in no order, so a backlog could hide the newest ones for ever.
        recent = min(window.start(beat.now) for _, window in self._asks)
        newest = replace(want, start=recent - max(beat.now - want.end, 0))
        if newest.start <= want.start:
            return rows
        more = await self._rows(newest)
        return ScanRows(self._scan, beat, query, more.cells + rows.cells, cut=True)

    async def _rows(self, want: Want) -> ScanRows:
        scan = self._scan
        query = scan.query(want, self._beat)
        table = await scan.fetch(self._beat, query)
        return ScanRows(scan, self._beat, query, rows_of(table, scan.columns), table.cut)
