"""SAP's clock, and the zone that its rows are really stamped in, as SAP itself shows them."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import NamedTuple

from actors.ports import Clock
from events.model.errors import Trouble
from events.model.times import HOUR, MINUTE, local, nearest_moment
from heartbeat.sap.faults import reraise_if_systemic
from heartbeat.sap.zones import SystemZone, posix_rule

STEP = 15 * MINUTE  # every zone's offset is a multiple of this
NOISE = 2.0  # SAP tells the time in whole seconds, and that takes a moment to arrive


class Shown(NamedTuple):
    """What a system showed of its time."""

    wall: datetime | None = None  # its wall clock, just now
    utc: float | None = None  # its clock in UTC, just now
    dumps: tuple[tuple[datetime, float], ...] = ()  # recent ones, by the wall clock and in UTC


class SapClock:
    """Asks once an hour, and whenever this machine's clock has been set."""

    def __init__(self, clock: Clock, zone: SystemZone, ask: Callable[[], Awaitable[Shown]]) -> None:
        self._clock, self._zone, self._ask = clock, zone, ask
        self.skew = 0.0
        self.is_known = False
        self._row_zone: str | None = None  # where that is not the zone that the system declares
        self._due = -math.inf  # monotonic
        self._host_offset = 0.0
        self._asking = asyncio.Lock()

    def now(self) -> float:
        return self._clock.now() + self.skew

    def saw(self, utc: float) -> None:
        skew = utc - self._clock.now()
        self.skew = skew if abs(skew) > NOISE else 0.0
        self.is_known = True

    def forget(self) -> None:
        self._due = -math.inf
        self._zone.forget_failure()

    async def row_zone(self) -> str:
        """An application server stamps rows by its own zone, whatever TTZCU says."""
        async with self._asking:
            monotonic = self._clock.monotonic()
            host_offset = self._clock.now() - monotonic
            if monotonic >= self._due or abs(host_offset - self._host_offset) > NOISE:
                # Set first, so that a request that hangs does not hold up every beat.
                self._due, self._host_offset = monotonic + 15 * MINUTE, host_offset
                await self._measure()
                self._due = monotonic + HOUR
        return self._row_zone or await self._zone.get()

    async def _measure(self) -> None:
        try:
            declared = await self._zone.get()
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            declared = None
        shown = await self._ask()
        self._row_zone = None
        if shown.wall and shown.utc is not None:
            self._row_zone = _other_zone(declared, ((shown.wall, shown.utc),))
        elif shown.wall and declared:
            self.saw(nearest_moment(shown.wall, declared, self._clock.now()))
        elif declared and not self._zone.is_set_by_user:
            self._row_zone = _other_zone(declared, shown.dumps)


def _other_zone(declared: str | None, pairs: tuple[tuple[datetime, float], ...]) -> str | None:
    """The offset that all pairs of a wall clock and UTC agree on, if it is not the declared one."""
    offsets = set()
    for wall, utc in pairs:
        offset = int(round((wall.replace(tzinfo=UTC).timestamp() - utc) / STEP) * STEP)
        usual = local(utc, declared).utcoffset() if declared else None
        if usual is not None and usual.total_seconds() == offset:
            return None
        offsets.add(offset)
    if len(offsets) != 1 or abs(min(offsets)) > 14 * HOUR:
        return None
    return posix_rule(offsets.pop())


def wall_clock(date: str, time: str) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{date}T{time}")
    except ValueError:
        return None
