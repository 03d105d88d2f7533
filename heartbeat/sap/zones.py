"""A system's time zone, from the rules in its own TTZ tables."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from datetime import UTC, date, datetime

from actors.ports import Clock
from events.model.errors import BadInput, Trouble
from events.model.times import DAY, HOUR, MINUTE, zone_of
from heartbeat.sap.faults import Refusal, reraise_if_systemic
from heartbeat.sap.statements import Reader, equals, fixed

# For systems that give their zone's name but not its rules. SAP's EST, unlike IANA's, has DST.
_IANA = {
    "UTC": "UTC",
    "CET": "Europe/Berlin",
    "GMTUK": "Europe/London",
    "EET": "Europe/Athens",
    "EST": "America/New_York",
    "CST": "America/Chicago",
    "MST": "America/Denver",
    "PST": "America/Los_Angeles",
    "INDIA": "Asia/Kolkata",
    "JAPAN": "Asia/Tokyo",
    "AUSNSW": "Australia/Sydney",
    "BRAZIL": "America/Sao_Paulo",
    "CAT": "Etc/GMT-2",
    **{f"UTC{hours:+}": f"Etc/GMT{-hours:+}" for hours in range(-12, 15)},
}
_YEARLY = "YEARFROM MONTHFROM WEEKDCFROM WEEKDFROM TIMEFROM MONTHTO WEEKDCTO WEEKDTO TIMETO"


class SystemZone:
    """Remembers an answer for a day, and a failure for 15 minutes."""

    def __init__(
        self,
        override: str | None,
        clock: Clock,
        read: Reader,
        current_offset: Callable[[], Awaitable[int]] | None = None,
    ) -> None:
        self._clock, self._read, self._current_offset = clock, read, current_offset
        self.is_set_by_user = bool(override)
        self._zone = override
        self._ask_again = math.inf if override else -math.inf
        self._failure: Trouble | None = None
        self._asking = asyncio.Lock()

    @property
    def if_known(self) -> str | None:
        return self._zone

    def forget_failure(self) -> None:
        if self._failure:
            self._ask_again = -math.inf

    async def get(self) -> str:
        async with self._asking:
            if (now := self._clock.monotonic()) >= self._ask_again:
                try:
                    self._zone, self._ask_again = await self._ask(), now + DAY
                    self._failure = None
                except Trouble as trouble:  # yesterday's answer, if there is one, stands
                    reraise_if_systemic(trouble)
                    self._failure, self._ask_again = trouble, now + 15 * MINUTE
        if self._zone:
            return self._zone
        if self._current_offset:
            try:  # never remembered: it holds only until the clocks change
                return posix_rule(await self._current_offset())
            except Trouble as trouble:
                reraise_if_systemic(trouble)
        error = Refusal if isinstance(self._failure, Refusal) else Trouble
        raise error(
            "unavailable",
            'The system\'s time zone is unknown. Set timezone, such as "Europe/Berlin", on the '
            f"connection, or let the user read the TTZ tables. {self._failure}",
            self._failure.fault.part if self._failure else "",
        )

    async def _ask(self) -> str:
        (name,) = await self._row("TTZCU", "TZONESYS")
        try:
            return await self._rule(name)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            if name not in _IANA:
                raise
            return _IANA[name]

    async def _rule(self, name: str) -> str:
        offset_rule, dst_rule = await self._row("TTZZ", "ZONERULE DSTRULE", *equals("TZONE", name))
        sign, span = await self._row("TTZR", "UTCSIGN UTCDIFF", *equals("ZONERULE", offset_rule))
        where = equals("DSTRULE", dst_rule)
        (saving,) = await self._row("TTZD", "DSTDIFF", *where) if dst_rule else ("0",)
        try:
            offset = _seconds(span) * (-1 if sign == "-" else 1)
            changes = await self._changes(where) if _seconds(saving) else ""
            rule = posix_rule(offset, _seconds(saving), changes)
            datetime.now(zone_of(rule)).utcoffset()
        except (ValueError, BadInput):
            raise Trouble("bad-reply", "The TTZ tables hold a rule that makes no sense.") from None
        return rule

    async def _changes(self, where: tuple[str, ...]) -> str:
        """When summer time starts and ends this year: on fixed dates, else by a yearly rule."""
        year = datetime.fromtimestamp(self._clock.now(), UTC).year
        dated = fixed("TTZDF", "YEARACT DATEFROM TIMEFROM DATETO TIMETO", where)
        for row in (await self._read(dated, 1000)).rows:
            if int(row[0]) == year:
                return _on_date(*row[1:3]) + _on_date(*row[3:])
        rules = (await self._read(fixed("TTZDV", _YEARLY, where), 1000)).rows
        rule = max((row for row in rules if int(row[0]) <= year), default=None)
        if rule is None or not int(rule[1]):
            return ""
        return "".join(
            _on_weekday(int(month), int(occurrence), int(weekday), time)
            for month, occurrence, weekday, time in (rule[1:5], rule[5:])
        )

    async def _row(self, table: str, fields: str, *where: str) -> tuple[str, ...]:
        if not (rows := (await self._read(fixed(table, fields, where), 1)).rows):
            raise Refusal("not-found", f"{table} has no entry for the system's zone.")
        return rows[0]


def posix_rule(offset: int, saving: int = 0, changes: str = "") -> str:
    """Offsets are seconds east of UTC; POSIX counts westwards."""
    standard = f"{_name(offset)}{_clock_time(-offset)}"
    if not changes:
        return standard
    summer = "" if saving == HOUR else _clock_time(-offset - saving)
    return f"{standard}{_name(offset + saving)}{summer}{changes}"


def _on_weekday(month: int, occurrence: int, weekday: int, time: str) -> str:
    # POSIX agrees with SAP on the rest: 5 is the last, and each time is in the outgoing offset.
    return f",M{month}.{occurrence}.{weekday - 1}/{_clock_time(_seconds(time))}"


def _on_date(text: str, time: str) -> str:
    day = date.fromisoformat(text)
    return _on_weekday(day.month, (day.day + 6) // 7, day.isoweekday() % 7 + 1, time)


def _seconds(hhmmss: str) -> int:
    number = int(hhmmss or 0)
    return number // 10000 * 3600 + number // 100 % 100 * 60 + number % 100


def _clock_time(seconds: int) -> str:
    hours, rest = divmod(abs(seconds), 3600)
    fraction = f":{rest // 60:02}:{rest % 60:02}" if rest else ""
    return f"{'-' if seconds < 0 else ''}{hours}{fraction}"


def _name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"<{'-' if offset < 0 else '+'}{hours:02}{f'{minutes:02}' if minutes else ''}>"
