"""One beat's read of a scan, for all tasks that ask. They share one SELECT where they can."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from events.model.errors import Fault, Trouble
from events.model.finding import OVERLAP
from events.model.times import HOUR
from heartbeat.checks import buckets
from heartbeat.checks.beat import BeatReader, attempt, together
from heartbeat.checks.check import QUIET, Ask, Outcome, Stocked, View
from heartbeat.checks.filters import NO_FILTERS, Filters
from heartbeat.checks.rows import cells_of
from heartbeat.checks.scan import Scan
from heartbeat.checks.scan_rows import ScanRows
from heartbeat.checks.scope import Scope, Want
from heartbeat.checks.stock import Stock
from heartbeat.checks.trail import Counts, Look
from heartbeat.sap.port import Select
from heartbeat.sap.statements import trusted

# Counts show a late row at once, unless another goes at the same time and no extreme moves.
SWEEP_WITH_COUNTS = 6 * HOUR
SWEEP_WITHOUT = HOUR
# Up to so many conditions are simply read on each beat. Without counts that is worth more.
FEW_WITH_COUNTS = 100
FEW_WITHOUT = 500


class Run(ABC):
    def __init__(self, scan: Scan, beat: BeatReader, asks: Sequence[Ask]) -> None:
        self._scan, self._beat, self._asks = scan, beat, asks
        self._few = min(FEW_WITH_COUNTS if beat.has_full_sql else FEW_WITHOUT, beat.cap)

    @abstractmethod
    def all_wanted(self) -> Want | None: ...

    def query_for_the_gate(self) -> Select | None:
        scan, want = self._scan, self.all_wanted()
        if want is None:
            return None
        return trusted(scan.table, scan.row_key[0], scan.tests(want, self._beat))

    def _scope_of(self, asked: Iterable[Filters]) -> Scope:
        """Filters that all share go into the SQL, once there are rows enough for that to matter."""
        scan, memory = self._scan, self._beat.memory
        with_lists = scan in memory.crowded and scan not in memory.refuses_filters
        return Scope.of(scan, asked, with_lists=with_lists)

    async def outcomes(self) -> list[Outcome]:
        try:
            return await self._outcomes()
        except Trouble as trouble:
            is_filtered = self._scope_of(filters for filters, _ in self._asks).filters.lists
            if trouble.fault.kind != "query" or not is_filtered:
                raise
        self._beat.memory.refuses_filters.add(self._scan)
        return await self._outcomes()

    @abstractmethod
    async def _outcomes(self) -> list[Outcome]: ...

    async def _rows(self, want: Want, limit: int | None = None) -> ScanRows:
        scan = self._scan
        table = await scan.select(self._beat, want, scan.columns, limit)
        return ScanRows(scan, self._beat, cells_of(table, scan.columns), table.cut)


class Conditions(Run):
    def __init__(self, scan: Scan, beat: BeatReader, asks: Sequence[Ask]) -> None:
        super().__init__(scan, beat, asks)
        asked = [filters for filters, _ in asks]
        if isinstance(beat.zone, Fault):  # only those that need no time can be read
            asked = [filters for filters in asked if self._want(filters) == Want(filters)]
        self._asked = set(asked)

    def _want(self, filters: Filters) -> Want:
        start, end = -math.inf, math.inf
        if filters.within:
            start = self._beat.now - filters.within
        if filters.older_than and self._scan.ages:
            end = self._beat.now - filters.older_than
        return Want(filters, start, end)

    def all_wanted(self) -> Want | None:
        return self._scope_of(self._asked).want(self._beat.now) if self._asked else None

    async def _outcomes(self) -> list[Outcome]:
        if await self._beat.is_empty(self._scan):
            return [QUIET] * len(self._asks)
        outcomes = await self._read() if self._asked else {}
        no_zone = self._beat.zone if isinstance(self._beat.zone, Fault) else QUIET
        return [outcomes.get(filters, no_zone) for filters, _ in self._asks]

    async def _read(self) -> dict[Filters, Outcome]:
        scan, beat = self._scan, self._beat
        scope = self._scope_of(self._asked)
        stock = beat.memory.stocks.get(scan)
        if stock and beat.zone_if_known:
            scope |= stock.scope
        if stock is None or stock.scope != scope:
            rows = await self._rows(scope.want(beat.now), self._few)
            beat.gate.note(scan, is_empty=not (rows.cells or rows.cut))
            if not rows.cut:
                return {filters: rows.reading(self._want(filters)) for filters in self._asked}
            beat.memory.crowded.add(scan)
            if stock is None and self._scope_of(self._asked) != scope:
                return await self._read()
            stock = beat.memory.stocks[scan] = Stock(scan, scope, rows.cells)
        return await self._from(stock)

    async def _from(self, stock: Stock) -> dict[Filters, Outcome]:
        await stock.refresh(self._beat, self._telling())
        if stock.shelves.size <= self._few // 2 and not stock.is_cut:
            self._beat.memory.stocks.pop(self._scan, None)
        views = {f: View(stock, stock.shelves, self._want(f)) for f in self._asked}
        return {f: Stocked(cut=stock.is_cut, views=(view,)) for f, view in views.items()}

    def _telling(self) -> set[str]:
        columns: set[str] = set()
        for filters in self._asked:
            if self._want(filters) != Want(filters):
                columns.update(self._scan.stamp)
            for field, _ in filters.lists:
                columns.update(self._scan.matched_by(field))
        return columns


class Occurrences(Run):
    def __init__(self, scan: Scan, beat: BeatReader, asks: Sequence[Ask]) -> None:
        super().__init__(scan, beat, asks)
        self._has_counts = beat.has_full_sql and len(scan.stamp) == 2
        sweep_every = SWEEP_WITH_COUNTS if self._has_counts else SWEEP_WITHOUT
        look = self._look = Look(beat.memory.trails[scan], asks, beat.now, sweep_every)
        overlap = look.reach if look.sweeps or self._has_counts else OVERLAP
        self._starts = {w: math.floor(w.start(beat.now, overlap)) for w in look.windows}

    def all_wanted(self) -> Want:
        # From a whole hour, so that the oldest bucket stays as it was.
        return Want(NO_FILTERS, min(self._starts.values()) // HOUR * HOUR)

    async def _outcomes(self) -> list[Outcome]:
        counts: Counts | None = None
        if await self._beat.is_empty(self._scan):
            counts = {}
        elif self._has_counts:
            counts = await self._count()
        return self._look.finish(await self._read_what_moved(counts), counts)

    async def _count(self) -> Counts | None:
        scan, beat = self._scan, self._beat
        where = scan.condition(self.all_wanted(), beat)
        counts = await buckets.count(beat, scan.table, where, scan.stamp, scan.row_key[-1])
        beat.gate.note(scan, is_empty=counts == {})
        if counts and buckets.rows_in(counts) > self._few:
            beat.memory.crowded.add(scan)
        return counts

    async def _read_what_moved(self, counts: Counts | None) -> list[Outcome]:
        look, stamp = self._look, self._scan.stamp
        if counts is None or (counts and look.sweeps):
            return await self._read("")
        before = [mark.counts for mark in look.marks]
        moved = buckets.moved(counts, before, stamp)
        if moved is None:
            return [QUIET] * len(self._asks)
        ends = buckets.new_ends(counts, before[0], stamp) if len(before) == 1 else None
        if ends and ends.test:
            rows = await self._rows(self.all_wanted().but(ends.test))
            if len(rows.cells) == ends.rows and not rows.cut:
                return [rows.reading(want) for want in self._wants(ends.test)]
        return await self._read(moved)

    def _wants(self, only: str) -> list[Want]:
        return [Want(filters, self._starts[window], only=only) for filters, window in self._asks]

    async def _read(self, only: str) -> list[Outcome]:
        in_sql = self._scope_of(filters for filters, _ in self._asks).filters
        shared = Want(in_sql, min(self._starts.values()), only=only)
        rows = await self._rows(shared)
        if not self._has_counts:
            self._beat.gate.note(self._scan, is_empty=not (rows.cells or rows.cut))
        if len(rows.cells) > self._few:
            self._beat.memory.crowded.add(self._scan)
        if rows.cut:
            return await self._each_alone(self._wants(only), shared, rows)
        return [rows.reading(want) for want in self._wants(only)]

    async def _each_alone(self, wants: list[Want], shared: Want, rows: ScanRows) -> list[Outcome]:
        """The cap may have cut off what a task is after, so each asks for just that."""
        distinct = list(dict.fromkeys(map(_as_sql_sees_it, wants)))
        reads = (attempt(self._narrowly(w, rows if w == shared else None)) for w in distinct)
        found = dict(zip(distinct, await together(reads), strict=True))
        outcomes: list[Outcome] = []
        for want in wants:
            its_rows = found[_as_sql_sees_it(want)]
            outcomes.append(its_rows if isinstance(its_rows, Fault) else its_rows.reading(want))
        return outcomes

    async def _narrowly(self, want: Want, rows: ScanRows | None) -> ScanRows:
        beat = self._beat
        rows = rows or await self._rows(want)
        # Rows come in no order, so a backlog could hide the newest ones for ever.
        recent = min(window.start(beat.now) for _, window in self._asks)
        if not rows.cut or recent <= want.start:
            return rows
        more = await self._rows(replace(want, start=recent))
        return ScanRows(self._scan, beat, more.cells + rows.cells, cut=True)


def _as_sql_sees_it(want: Want) -> Want:
    return replace(want, filters=Filters(want.filters.lists))


def run_of(scan: Scan, beat: BeatReader, asks: Sequence[Ask]) -> Run:
    return Occurrences(scan, beat, asks) if scan.occurs else Conditions(scan, beat, asks)
