"""The one runner behind most built-in checks: rows of a table that are in a bad state."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from events.model.errors import Fault
from events.model.finding import OVERLAP, Finding, Reading
from events.model.text import one_line
from events.model.times import HOUR, moments, show_duration
from heartbeat.checks import buckets
from heartbeat.checks.beat import Beat, attempt, together
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import NO_FILTERS, Filters, like, matcher
from heartbeat.checks.rows import Row, row_id, rows_of, shown, since, until, wall_clock
from heartbeat.checks.trail import Look
from heartbeat.sap.port import Table

# Counts show a late row at once, unless another goes at the same time and no extreme moves.
SWEEP_WITH_COUNTS = 6 * HOUR
SWEEP_WITHOUT = HOUR


class Want(Struct, frozen=True, gc=False):
    """The rows that a task is after: its filters, and the span that their time must lie in."""

    filters: Filters
    start: float = -math.inf
    end: float = math.inf
    buckets: str = ""  # SQL for the only parts of that span that need to be read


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
    fetch: Callable[[Beat, str], Awaitable[Table]] = Beat.select
    also_reads: dict[str, tuple[str, ...]] = {}  # the other tables of `fetch`
    noun: str
    summary: str  # formats over the cells, {when} and {limit}; a clause in [ ] goes if it is blank
    group: str = ""

    @cached_property
    def stamp(self) -> tuple[str, ...]:
        return tuple(self.time.split())

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = " ".join((self.key, self.show, self.time, *self.match.values())).split()
        return tuple(dict.fromkeys(names))

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {self.table: self.columns} | self.also_reads

    def matched_by(self, field: str) -> list[str]:
        return (self.match.get(field) or next(iter(self.match.values()))).split()

    def query(self, want: Want, beat: Beat) -> str:
        return f"SELECT {', '.join(self.columns)} FROM {self.table} WHERE {self._where(want, beat)}"

    def _where(self, want: Want, beat: Beat) -> str:
        tests = [f"( {self.where} )"]
        if want.buckets:
            tests.append(want.buckets)
        if want.start > -math.inf:
            tests.append(since(self.stamp, want.start, beat.need_zone()))
        if want.end < math.inf:
            tests.append(until(self.stamp, want.end, beat.need_zone()))
        for field, patterns in want.filters.lists:
            tests.append(("NOT " * (field == "exclude")) + like(self.matched_by(field), patterns))
        return " AND ".join(tests)

    async def read(self, beat: Beat, asks: Sequence[Ask]) -> list[Outcome]:
        if self.occurs:
            return await self._occurrences(beat, asks)
        wants = [self._want(filters, beat.now) for filters, _ in asks]
        if not isinstance(beat.zone, Fault):
            return await self._merged(beat, wants, asks)
        timeless = [want for want in wants if want == Want(want.filters)]
        found = await self._merged(beat, timeless, asks) if timeless else []
        outcomes = dict(zip(timeless, found, strict=True))
        return [outcomes.get(want, beat.zone) for want in wants]

    async def _occurrences(self, beat: Beat, asks: Sequence[Ask]) -> list[Outcome]:
        can_count = beat.sap.full_sql
        trail = beat.trails[self]
        look = Look(trail, asks, beat.now, SWEEP_WITH_COUNTS if can_count else SWEEP_WITHOUT)
        overlap = look.reach if look.sweeps or can_count else OVERLAP
        starts = {window: math.floor(window.start(beat.now, overlap)) for window in look.windows}

        counts = None
        if can_count:
            # From a whole hour, so that the oldest bucket stays as it was.
            where = self._where(Want(NO_FILTERS, min(starts.values()) // HOUR * HOUR), beat)
            key = self.key.split()[-1]
            counts = await buckets.count(beat, trail, self.table, where, self.stamp, key)
        moved = buckets.moved(counts, look, self.stamp)
        if moved is None:
            return look.finish([QUIET] * len(asks), counts)
        wants = [Want(filters, starts[window], buckets=moved) for filters, window in asks]
        return look.finish(await self._merged(beat, wants, asks), counts)

    def _want(self, filters: Filters, now: float) -> Want:
        start = now - filters.within if filters.within else -math.inf
        end = now - filters.older_than if filters.older_than and self.ages else math.inf
        return Want(filters, start, end)

    async def _merged(self, beat: Beat, wants: list[Want], asks: Sequence[Ask]) -> list[Outcome]:
        start, end = min([want.start for want in wants]), max([want.end for want in wants])
        widest = Want(NO_FILTERS, start, end, wants[0].buckets)
        query = self.query(widest, beat)
        shared = await self._rows(beat, query)
        if not shared.cut:
            return list(map(shared.reading, wants)) if shared.cells else [QUIET] * len(wants)

        recent = min(window.start(beat.now) for _, window in asks)

        # The cap may have cut off what a task is after, so each asks for just that.
        async def narrowly(narrow: str, want: Want) -> _Rows:
            rows = shared if narrow == query else await self._rows(beat, narrow)
            # Rows come in no order, so a backlog could hide the newest ones for ever.
            newest = replace(want, start=recent - max(beat.now - want.end, 0))
            if rows.cut and self.stamp and beat.zone_if_known and newest.start > want.start:
                more = await self._rows(beat, self.query(newest, beat))
                return _Rows(self, beat, more.cells + rows.cells, cut=True)
            return rows

        queries = {want: self.query(want, beat) for want in wants}
        distinct = {narrow: want for want, narrow in queries.items()}
        results = await together(attempt(narrowly(*pair)) for pair in distinct.items())
        found = dict(zip(distinct, results, strict=True))
        return [
            rows if isinstance(rows := found[queries[want]], Fault) else rows.reading(want)
            for want in wants
        ]

    async def _rows(self, beat: Beat, query: str) -> "_Rows":
        table = await self.fetch(beat, query)
        return _Rows(self, beat, rows_of(table, self.columns), table.cut)


class _Rows:
    """What one SELECT gave. Each row is dated, and worded, once for all tasks."""

    def __init__(self, scan: Scan, beat: Beat, cells: list[Row], cut: bool) -> None:
        self.cells, self.cut = cells, cut
        self._scan, self._zone = scan, beat.zone_if_known
        self._walls = [wall_clock(row, scan.stamp) if scan.stamp else None for row in cells]
        # In the hour that comes twice the later moment counts: no window loses the row, and no
        # age is overstated. A row without a time is as old as can be.
        self._times = [
            moments(wall, self._zone or "UTC") if wall else (-math.inf, -math.inf)
            for wall in self._walls
        ]
        self._oldest_first = sorted(range(len(cells)), key=self._times.__getitem__)
        self._readings: dict[Want, Reading] = {}
        self._findings: dict[tuple[int, float | None], Finding] = {}

    def reading(self, want: Want) -> Reading:
        if want not in self._readings:
            self._readings[want] = self._reading(want)
        return self._readings[want]

    def _reading(self, want: Want) -> Reading:
        scan, cells, filters = self._scan, self.cells, want.filters
        found = [n for n in self._oldest_first if want.start <= self._times[n][1] <= want.end]
        for field, patterns in filters.lists if found else ():
            fits, columns, wanted = matcher(patterns), scan.matched_by(field), field != "exclude"
            found = [n for n in found if any(fits(cells[n][c]) for c in columns) is wanted]
        findings: dict[str, Finding] = {}
        for n in found:
            if scan.keep is None or scan.keep(cells[n], filters):
                if (key := (n, filters.older_than)) not in self._findings:
                    self._findings[key] = self._finding(*key)
                findings.setdefault(self._findings[key].id, self._findings[key])
        return Reading(tuple(findings.values()), self.cut)

    def _finding(self, n: int, older_than: float | None) -> Finding:
        scan, row, wall = self._scan, self.cells[n], self._walls[n]
        words = defaultdict(str, row, when=shown(wall, self._zone))
        words.update(scan.derive(row) if scan.derive else {}, limit=show_duration(older_than or 0))
        at = self._times[n][0] if wall and self._zone else None
        id = row_id(scan.id, [row[column] for column in scan.key.split()])
        kin = naming = ""
        if scan.reuses_keys:
            kin, naming = id, "dated"
            id += "/" + "".join([row[column] for column in scan.stamp])
        return Finding(
            id,
            _worded(scan.summary, words),
            scan.noun,
            occurred=at if scan.occurs else None,
            since=None if scan.occurs else at,
            group=_worded(scan.group, words),
            kin=kin,
            naming=naming,
        )


def _worded(template: str, words: Row) -> str:
    parts = template.replace("]", "[").split("[")  # the odd ones were in brackets
    blank = defaultdict[str, str](str)
    return one_line(
        "".join(
            text
            for index, part in enumerate(parts)
            if (text := part.format_map(words)) != part.format_map(blank) or index % 2 == 0
        )
    )
