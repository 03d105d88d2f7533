"""The `System` port: the reads that are due together on one SAP system, merged."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from actors.ports import BeatResult, Clock, Keeper, Read
from events.model.errors import Fault
from events.model.times import DAY, HOUR, MINUTE
from heartbeat.checks.beat import BeatReader, SystemFailed, attempt, together
from heartbeat.checks.check import Ask, Check, Outcome, Source, combined
from heartbeat.checks.dumps import DUMPS
from heartbeat.checks.followups import follow_up
from heartbeat.checks.trail import Trail
from heartbeat.sap.guard import SQL
from heartbeat.sap.port import Sap

ROW_CAP = 50_000  # rows or dumps in one read


async def _read(beat: BeatReader, source: Source, asks: list[Ask]) -> Sequence[Outcome]:
    result = await attempt(source.read(beat, asks))
    if isinstance(result, Fault):
        return [result] * len(asks)
    return result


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
        self._known: dict[str, str] = {}
        self._trails: dict[Source, Trail] = defaultdict(Trail)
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

    async def close(self) -> None:
        await self.sap.close()

    async def read(self, reads: Sequence[Read[Check]], shown_in: str | None = None) -> BeatResult:
        asks: dict[Source, list[Ask]] = defaultdict(list)
        for read in reads:
            for source, filters in read.check.parts:
                asks[source].append((filters, read.window))

        beat = BeatReader(
            self.sap, self._clock, self._cap, self._concurrent, self._known, self._trails
        )
        beat.shown_in = shown_in
        try:
            await self._prepare(beat, asks)
            blind = await self._cross_check(beat) if DUMPS in asks else None
            beat.blind = self._blind or bool(blind)
            results = await self._read_sources(beat, asks)
            answers = dict(zip(asks, map(iter, results), strict=True))
            outcomes = [_outcome_of(read.check, answers) for read in reads]
            outcomes = await follow_up(beat, reads, outcomes)
            # Last, as a logon in the middle of the beat may have led to another system.
            system = await beat.ask(self.sap.system_id, optional=True)
        except SystemFailed as failed:
            self._failing = True
            raise failed.trouble from None
        self._failing = False
        if blind is not None:
            self._blind = bool(blind)
        return BeatResult(outcomes, beat.now, beat.system_zone, system, blind)

    async def _read_sources(
        self, beat: BeatReader, asks: dict[Source, list[Ask]]
    ) -> list[Sequence[Outcome]]:
        """They are read again if that showed SAP's clock to be other than we thought."""
        for _ in range(2):
            skew = self.sap.skew
            beat.now = self._clock.now() + skew
            results = await together(_read(beat, *wanted) for wanted in asks.items())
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
