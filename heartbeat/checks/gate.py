"""Most scans find no row, beat after beat. One request asks whether that holds for them all."""

import asyncio
import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from events.model.errors import Trouble
from events.model.times import DAY, HOUR
from heartbeat.checks.check import Source
from heartbeat.sap.port import Select

if TYPE_CHECKING:
    from heartbeat.checks.beat import BeatReader

WORTH_IT = 2  # scans
QUIET_FOR = HOUR  # before one that had rows is trusted to have none


class Gate:
    """Only a row in the reply says that all is empty. After anything else each scan reads."""

    def __init__(self) -> None:
        self._empty: set[Source] = set()
        self._had_rows_at: dict[Source, float] = {}
        self._rests_until = -math.inf

    def note(self, scan: Source, now: float, *, is_empty: bool) -> None:
        if not is_empty:
            self._had_rows_at[scan] = now
            self._empty.discard(scan)
        elif abs(now - self._had_rows_at.get(scan, -math.inf)) >= QUIET_FOR:
            self._empty.add(scan)

    def may_cover(self, scan: Source, now: float) -> bool:
        return scan in self._empty and not 0 < self._rests_until - now <= DAY

    def ask(self, beat: "BeatReader", queries: Mapping[Source, Select]) -> "Answer":
        if len(queries) < WORTH_IT:
            return {}
        return dict.fromkeys(queries, asyncio.create_task(self._are_empty(beat, queries)))

    async def _are_empty(self, beat: "BeatReader", queries: Mapping[Source, Select]) -> bool:
        try:
            request = partial(beat.sap.finds_nothing, list(queries.values()))
            if await beat.ask(request, optional=True):
                beat.sql_works = True
                return True
        except Trouble as trouble:
            self._rests_until = beat.now + (DAY if trouble.fault.kind == "dumped" else HOUR)
        self._empty -= queries.keys()
        return False


Answer = Mapping[Source, asyncio.Task[bool]]
