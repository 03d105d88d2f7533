"""The `System` port: the reads that are due together on one SAP system, merged."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Iterator, Sequence
from typing import cast

from actors.ports import BeatResult, Clock, Keeper, Read
from events.model.errors import Fault
from events.model.times import DAY, HOUR, MINUTE
from events.model.types import SystemId
from heartbeat.checks.beat import BeatReader, SystemFailed, attempt, together
from heartbeat.checks.causes import explain
from heartbeat.checks.changes import Changes
from heartbeat.checks.check import Ask, Check, Outcome, Reader, Source, combined
from heartbeat.checks.dumps import DUMPS
from heartbeat.checks.followups import follow_up
from heartbeat.checks.gate import Gate
from heartbeat.checks.memory import Memory
from heartbeat.checks.query import Query
from heartbeat.checks.scan import Scan
from heartbeat.checks.scan_run import Run, run_of
from heartbeat.checks.trail import reads_on
from heartbeat.checks.unusual_jobs import UnusualJobs
from heartbeat.sap.guard import SQL
from heartbeat.sap.port import Sap, Select

ROW_CAP = 50_000  # rows or dumps in one read
STOCK_KEPT = 2 * DAY  # after the last task has asked for it


async def _read(job: Awaitable[Sequence[Outcome]], asks: list[Ask]) -> Sequence[Outcome]:
    result = await attempt(job)
    if isinstance(result, Fault):
        return [result] * len(asks)
    return result


async def _read_all(beat: BeatReader, asks: dict[Source, list[Ask]]) -> list[Sequence[Outcome]]:
    runs = {scan: run_of(scan, beat, asks[scan]) for scan in asks if isinstance(scan, Scan)}
    beat.at_the_gate = beat.gate.ask(beat, _likely_empty(beat, asks, runs))

    async def outcomes(source: Source) -> Sequence[Outcome]:
        if isinstance(source, Scan):
            return await runs[source].outcomes()
        return await cast(Reader, source).read(beat, asks[source])

    found: dict[Source, Sequence[Outcome]] = {}

    # What the gate shows to be empty sends nothing, and so needs no job of its own.
    async def after_the_gate(sources: list[Source]) -> None:
        to_read = [source for source in sources if not await beat.is_empty(source)]
        results = await together(_read(outcomes(source), asks[source]) for source in to_read)
        found.update(zip(to_read, results, strict=True))
        for source in sources:
            if source not in found:
                found[source] = await _read(outcomes(source), asks[source])

    groups = defaultdict(list)
    for source in asks:
        groups[beat.at_the_gate.get(source, source)].append(source)
    await together(map(after_the_gate, groups.values()))
    return [found[source] for source in asks]


def _likely_empty(
    beat: BeatReader, asks: dict[Source, list[Ask]], runs: dict[Scan, Run]
) -> dict[Source, Select]:
    """A new or edited task gets a read of its own, which shows what is wrong with it."""
    if not (beat.has_full_sql and beat.zone_if_known) or beat.sap.guard.caution.barred:
        return {}
    queries: dict[Source, Select] = {}
    for source, asked in asks.items():
        if not beat.gate.expects_empty(source, beat.now):
            continue
        if all(reads_on(window) for _, window in asked):
            query = None
            if isinstance(source, Scan):
                query = runs[source].query_for_the_gate()
            elif isinstance(source, Query | UnusualJobs):
                query = source.query_for_the_gate(beat, asked)
            if query:
                queries[source] = query
    return queries


def _outcome_of(check: Check, answers: dict[Source, Iterator[Outcome]]) -> Outcome:
    """Each source answers in the order in which it was asked."""
    if len(check.parts) == 1:
        return next(answers[check.parts[0][0]])
    return combined([next(answers[source]) for source, _ in check.parts])


class SapSystem:
    """`concurrent` is the connection's `maxConcurrent`."""

    def __init__(self, sap: Sap, clock: Clock, *, concurrent: int = 4, cap: int = ROW_CAP) -> None:
        self.sap = sap
        self._clock, self._concurrent, self._cap = clock, concurrent, cap
        self._memory = Memory()
        self._gate = Gate()
        self._changes = Changes()
        self._system = SystemId()
        self._failing = False
        self._blind = False
        self._cross_check_at = -math.inf  # monotonic

    @property
    def requests(self) -> int:
        return self.sap.requests

    def allow_logon(self) -> None:
        self.sap.allow_logon()

    def forget(self) -> None:
        self.sap.forget()

    def use_keeper(self, keeper: Keeper) -> None:
        self.sap.guard.keeper = keeper

    def sweeps_every(self, check: Check) -> float | None:
        """How often all of its rows are read again, if they are too many for each beat."""
        stocks = (self._memory.stocks.get(source) for source, _ in check.parts)
        return min((stock.sweeps_every for stock in stocks if stock), default=None)

    async def close(self) -> None:
        await self.sap.close()

    async def read(self, reads: Sequence[Read[Check]], shown_in: str | None = None) -> BeatResult:
        asks: dict[Source, list[Ask]] = defaultdict(list)
        for read in reads:
            for source, filters in read.check.parts:
                asks[source].append((filters, read.window))

        beat = BeatReader(
            self.sap, self._clock, self._cap, self._concurrent, self._memory, self._gate
        )
        beat.shown_in = shown_in
        try:
            await self._prepare(beat, asks)
            blind = await self._cross_check(beat) if DUMPS in asks else None
            beat.blind = self._blind or bool(blind)
            results = await self._read_sources(beat, asks)
            answers = dict(zip(asks, map(iter, results), strict=True))
            outcomes = [_outcome_of(read.check, answers) for read in reads]
            await self._changes.settle(beat, reads, outcomes)
            outcomes = await follow_up(beat, reads, outcomes)
            # So late, as a logon in the middle of the beat may have led to another system.
            system = await beat.ask(self.sap.system_id, optional=True)
            await explain(beat, reads, outcomes)
        except SystemFailed as failed:
            self._failing = True
            raise failed.trouble from None
        self._failing = False
        self._tidy(system, beat.now)
        if blind is not None:
            self._blind = bool(blind)
        return BeatResult(outcomes, beat.now, beat.system_zone, system, blind)

    def _tidy(self, system: SystemId, now: float) -> None:
        stocks = self._memory.stocks
        is_another = system.sid and self._system.sid and system != self._system
        for scan, stock in list(stocks.items()):
            if is_another or (stock.shelves and now - stock.read_at > STOCK_KEPT):
                del stocks[scan]
        if is_another:
            self._memory.job_runs.clear()
            self._memory.gateway_since = math.inf
        if system.sid:
            self._system = system

    async def _read_sources(
        self, beat: BeatReader, asks: dict[Source, list[Ask]]
    ) -> list[Sequence[Outcome]]:
        """They are read again if that showed SAP's clock to be other than we thought."""
        for _ in range(2):
            skew = self.sap.skew
            beat.now = self._clock.now() + skew
            results = await _read_all(beat, asks)
            if abs(self.sap.skew - skew) <= MINUTE:
                break
        return results

    async def _prepare(self, beat: BeatReader, asks: dict[Source, list[Ask]]) -> None:
        needs_sql = any(source.tables for source in asks)
        # What failed last time is tried with a request or two, and not with every read.
        if (asks and self._failing) or (needs_sql and SQL in self.sap.guard.caution.barred):
            await beat.examine()
            if beat.sql_works:
                self.sap.forget()
        await beat.learn_zone(needs_sql=needs_sql)
        if not asks:
            await beat.examine(ping_only=True)  # the zone may have come from memory

    async def _cross_check(self, beat: BeatReader) -> str | None:
        """Daily, and on every beat while the feed is blind, so that recovery is seen."""
        now = self._clock.monotonic()
        if now < self._cross_check_at and not self._blind:
            return None
        verdict = await attempt(beat.ask(self.sap.cross_check_dumps, optional=True))
        if isinstance(verdict, Fault):
            lasting = verdict.kind in ("forbidden", "unavailable", "query")
            self._cross_check_at = now + (DAY if lasting else HOUR)
            return None
        if not verdict:  # bad news is asked for again, in case this beat fails before it is told
            self._cross_check_at = now + DAY
        return verdict
