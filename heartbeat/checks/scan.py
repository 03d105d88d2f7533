"""The one runner behind most built-in checks: rows of a table that are in a bad state."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from events.errors import Fault
from events.finding import Finding, Reading
from events.text import one_line
from events.times import show_duration
from heartbeat.checks.beat import Beat, attempt, together
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import NO_FILTERS, Filters, like, matcher
from heartbeat.checks.rows import Row, moments, row_id, rows_of, shown, since, until, wall_clock


class Want(Struct, frozen=True, gc=False):
    """The rows that a task is after: its filters, and the span that their time must lie in."""

    filters: Filters
    start: float = -math.inf
    end: float = math.inf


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
    written_late: float = 0  # an occurrence may appear this long after the time that it carries
    match: dict[str, str] = {}  # for each pattern field its columns; `exclude` takes the first's
    derive: Callable[[Row], Row] | None = None  # further cells for the wording
    keep: Callable[[Row, Filters], bool] | None = None  # a test that SQL cannot make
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
        return {self.table: self.columns}

    def matched_by(self, field: str) -> list[str]:
        return (self.match.get(field) or next(iter(self.match.values()))).split()

    def query(self, want: Want, beat: Beat) -> str:
        tests = [f"( {self.where} )"]
        if want.start > -math.inf:
            tests.append(since(self.stamp, want.start, beat.need_zone()))
        if want.end < math.inf:
            tests.append(until(self.stamp, want.end, beat.need_zone()))
        for field, patterns in want.filters.lists:
            tests.append(("NOT " * (field == "exclude")) + like(self.matched_by(field), patterns))
        return f"SELECT {', '.join(self.columns)} FROM {self.table} WHERE {' AND '.join(tests)}"

    async def read(self, beat: Beat, asks: Sequence[Ask]) -> list[Outcome]:
        wants = [self._want(ask, beat.now) for ask in asks]
        if not isinstance(beat.zone, Fault):
            return await self._merged(beat, wants, asks)
        timeless = [want for want in wants if want == Want(want.filters)]
        found = await self._merged(beat, timeless, asks) if timeless else []
        outcomes = dict(zip(timeless, found, strict=True))
        return [outcomes.get(want, beat.zone) for want in wants]

    def _want(self, ask: Ask, now: float) -> Want:
        filters, window = ask
        if self.occurs:
            return Want(filters, math.floor(min(window.start(now), now - self.written_late)))
        start = now - filters.within if filters.within else -math.inf
        end = now - filters.older_than if filters.older_than and self.ages else math.inf
        return Want(filters, start, end)

    async def _merged(self, beat: Beat, wants: list[Want], asks: Sequence[Ask]) -> list[Outcome]:
        widest = Want(NO_FILTERS, min([w.start for w in wants]), max([w.end for w in wants]))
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
        table = await beat.select(query)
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
        return Finding(
            row_id(scan.id, [row[column] for column in scan.key.split()]),
            _worded(scan.summary, words),
            scan.noun,
            occurred=at if scan.occurs else None,
            since=None if scan.occurs else at,
            group=_worded(scan.group, words),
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
