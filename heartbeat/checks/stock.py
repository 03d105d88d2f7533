"""A scan's many rows, kept between beats, so that a beat reads only what has changed.

Over ADT each beat counts the latest rows by the hour and all rows by shelf, and reads where a
figure has moved. RFC cannot count, so there it reads the latest rows. A sweep of all keys finds
whatever those miss.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from events.model.finding import LATENESS, OVERLAP
from events.model.times import DAY, HOUR
from heartbeat.checks import buckets, survey
from heartbeat.checks.beat import BeatReader, batches
from heartbeat.checks.lookups import BATCH
from heartbeat.checks.paging import PAGE, Paging, Splits
from heartbeat.checks.rows import Cells, since
from heartbeat.checks.scope import Scope
from heartbeat.checks.shelves import Layout, Pile, Place, Shelves, Spread
from heartbeat.checks.trail import Counts
from heartbeat.sap.port import Table
from heartbeat.sap.sql import literal
from heartbeat.sap.turns import in_turns

if TYPE_CHECKING:
    from heartbeat.checks.scan import Scan

SWEEP_WITH_COUNTS = 12 * HOUR
SWEEP_WITHOUT = HOUR
MOST_CAPS = 20  # times as many rows as one read takes
MOST_LOOKED_UP = 4 * BATCH  # with more new keys, their shelves are read whole


class Stock:
    def __init__(self, scan: "Scan", scope: Scope, sample: list[Cells]) -> None:
        self.scan, self.scope = scan, scope
        keys = [key for key in scan.row_key if key != scan.status]
        self.layout = Layout(keys, scan.status, Spread.of(scan.columns, keys, sample))
        self.shelves = Shelves()
        self.is_cut = False
        self.read_at = -math.inf
        self.swept_at = -math.inf
        self.sweeps_every: float = SWEEP_WITHOUT
        self.counts: Counts = {}
        self.splits: Splits = {}
        self._turn = asyncio.Lock()

    async def refresh(self, beat: BeatReader, telling: set[str]) -> None:
        """`telling` are the columns that decide whether a task wants a row."""
        async with self._turn:
            refresh = _Refresh(self, beat, telling)
            await refresh.run()
            self.shelves, self.counts, self.is_cut = refresh.shelves, refresh.counts, refresh.is_cut
            self.read_at = beat.now
            if refresh.has_swept:
                self.swept_at = beat.now


class _Refresh:
    def __init__(self, stock: Stock, beat: BeatReader, telling: set[str]) -> None:
        self._stock, self._beat = stock, beat
        self._scan, self._layout = stock.scan, stock.layout
        self._want = stock.scope.want(beat.now)
        self._where = self._scan.condition(self._want, beat)
        needed = telling.union(self._scan.row_key)
        self._telling = [column for column in self._scan.columns if column in needed]
        self.shelves, self.counts, self.is_cut = stock.shelves, stock.counts, stock.is_cut
        self.has_swept = False
        self._may_change = False  # the shelves are a copy that nobody has counted yet

    async def run(self) -> None:
        scan, stock, beat = self._scan, self._stock, self._beat
        can_count = beat.has_full_sql and not (scan.is_slow or scan.looks_up(beat))
        sees_swaps = can_count and scan.stamp and not self.is_cut
        stock.sweeps_every = SWEEP_WITH_COUNTS if sees_swaps else SWEEP_WITHOUT
        counts = await self._count_latest() if can_count else None
        if stock.read_at == -math.inf:
            await self._sweep(is_first=True)
        else:
            has_latest = await self._read_latest(counts)
            if not has_latest or self._is_due_for_a_sweep():
                await self._sweep()
            elif can_count and not self.is_cut:
                await self._survey()
        self.counts = counts or {}

    def _is_due_for_a_sweep(self) -> bool:
        """It goes by when the next read will be, so that no gap is longer than the limit."""
        stock, now = self._stock, self._beat.now
        age, interval = now - stock.swept_at, now - stock.read_at
        return age < 0 or age + interval > stock.sweeps_every

    async def _sweep(self, *, is_first: bool = False) -> None:
        self.is_cut = False
        self.has_swept = True
        if is_first or self._scan.is_slow:
            await self._load(None)
        else:
            await self._compare(None)
        zone = self._beat.zone_if_known
        if self.is_cut and self._scan.stamp and zone:
            # Rows come in no order, so the others could hide the newest ones for ever.
            await self._take_in(since(self._scan.stamp, self._newest - DAY, zone))

    # The latest rows

    @property
    def _newest(self) -> float:
        """The time of a row that has only just come into the scope."""
        return self._beat.now - (self._stock.scope.older_than or 0)

    @property
    def _latest(self) -> float:
        """The same at the last read."""
        return self._newest - max(self._beat.now - self._stock.read_at, 0)

    async def _count_latest(self) -> Counts | None:
        scan, beat = self._scan, self._beat
        if len(scan.stamp) != 2 or beat.zone_if_known is None:
            return None
        start = max(self._latest, self._newest - DAY) if self.shelves else self._newest
        start -= LATENESS + HOUR  # for a change of clocks
        start -= start % HOUR  # so that the oldest bucket stays as it was
        where = f"{self._where} AND {since(scan.stamp, start, beat.need_zone())}"
        return await buckets.count(beat, scan.table, where, scan.stamp, self._layout.keys[-1])

    async def _read_latest(self, counts: Counts | None) -> bool:
        """False if new rows cannot be told by their time."""
        scan, zone = self._scan, self._beat.zone_if_known
        if not scan.stamp:
            return True
        if zone is None:
            return False
        test: str | None = since(scan.stamp, self._latest - OVERLAP, zone)
        if counts is not None:
            # What else has changed in a large bucket shows in the survey.
            ends = buckets.new_ends(counts, self.counts, scan.stamp)
            test = ends.test if ends else buckets.moved(counts, [self.counts], scan.stamp)
        if test:
            await self._take_in(test)
        return test != ""

    async def _take_in(self, test: str) -> None:
        pile, is_whole = await self._read(test, self._scan.columns, {})
        self.is_cut |= not is_whole
        async for place in in_turns(pile.places()):
            self._add(place, pile.pop(place))

    # All rows

    async def _survey(self) -> None:
        table, self._may_change = self._scan.table, False
        stale = await survey.stale_places(
            self._beat, table, self._where, self._layout, self.shelves
        )
        if stale is None or len(stale) > survey.MOST_PLACES:
            await self._sweep()
        elif stale:
            await self._compare(stale)

    async def _load(self, places: set[Place] | None) -> None:
        pile, is_whole = await self._read_places(places, self._scan.columns)
        shelve = self._put if is_whole else self._add  # what was not read may still be there
        async for place in in_turns(self._places_in(places, pile, is_whole)):
            shelve(place, pile.pop(place))

    async def _compare(self, places: set[Place] | None) -> None:
        """Reads only the columns that tell, and the rest for rows that are new or have changed."""
        tell = self._picker(self._telling)
        pile, is_whole = await self._read_places(places, self._telling)
        unknown: dict[Place, list[Cells]] = {}
        async for place in in_turns(self._places_in(places, pile, is_whole)):
            theirs = Counter(pile.pop(place))
            ours, kept = self._on(place), []
            for row in ours:
                theirs[tell(row)] -= 1
                if theirs[tell(row)] >= 0 or not is_whole:
                    kept.append(row)
            if len(kept) < len(ours):
                self._put(place, kept)
            if +theirs:
                unknown[place] = list(+theirs)[: MOST_LOOKED_UP + 1]
        if unknown:
            await self._look_up(unknown)

    async def _look_up(self, unknown: dict[Place, list[Cells]]) -> None:
        spread = self._layout.spread
        if spread is None or not self._layout.is_regular:
            return await self._load({(status, "") for status, _ in unknown})
        if sum(map(len, unknown.values())) > MOST_LOOKED_UP:
            return await self._load(set(unknown) if len(unknown) <= survey.MOST_PLACES else None)
        key_at = self._telling.index(spread.column)
        keys = sorted({row[key_at] for rows in unknown.values() for row in rows})
        for some in batches(keys, BATCH):
            await self._take_in(f"{spread.column} IN ( {', '.join(map(literal, some))} )")
        return None

    # Reading and shelving

    async def _read_places(
        self, places: set[Place] | None, columns: Sequence[str]
    ) -> tuple[Pile, bool]:
        test = "" if places is None else self._layout.test(places)
        pile, is_whole = await self._read(test, columns, {} if test else self._stock.splits)
        self.is_cut |= not is_whole
        return pile, is_whole

    async def _read(self, test: str, columns: Sequence[str], splits: Splits) -> tuple[Pile, bool]:
        scan, beat = self._scan, self._beat

        async def fetch(tests: Sequence[str]) -> Table:
            further = " AND ".join(filter(None, (test, *tests)))
            return await scan.select(beat, self._want.but(further), columns, min(PAGE, beat.cap))

        pile = Pile(self._layout.placer(columns))
        paging = Paging(fetch, pile.add, columns, self._layout.keys, MOST_CAPS * beat.cap, splits)
        return pile, await paging.read()

    def _places_in(self, places: set[Place] | None, pile: Pile, is_whole: bool) -> list[Place]:
        """Those of which all was read. A row may have come from another, if its key is odd."""
        found = {*pile.places(), *(self.shelves if is_whole else ())}
        return sorted(place for place in found if places is None or survey.covers(places, place))

    def _picker(self, columns: Sequence[str]) -> Callable[[Cells], Cells]:
        at = [self._scan.columns.index(column) for column in columns]
        return lambda row: tuple([row[index] for index in at])

    def _on(self, place: Place) -> list[Cells]:
        return self.shelves[place].rows if place in self.shelves else []

    def _add(self, place: Place, rows: list[Cells]) -> None:
        """In place of those with the same keys."""
        key_of = self._picker(self._scan.row_key)
        keys = set(map(key_of, rows))
        self._put(place, rows + [row for row in self._on(place) if key_of(row) not in keys])

    def _put(self, place: Place, rows: list[Cells]) -> None:
        old = self.shelves.get(place)
        new = self._layout.shelf(self._scan.columns, rows) if rows else None
        if new is old or (new and old and new.holds_the_same(old)):
            return
        if not self._may_change:
            self.shelves, self._may_change = Shelves(self.shelves), True
        if new:
            self.shelves[place] = new
        else:
            del self.shelves[place]
