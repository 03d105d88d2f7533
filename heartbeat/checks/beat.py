"""One beat's way to SAP. It tells a read that fails from a system that does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from actors.ports import Clock
from events.model.errors import BadInput, Fault, Trouble
from events.model.times import DAY, moments, say_time
from heartbeat.checks.check import Source
from heartbeat.checks.gate import Answers, Gate
from heartbeat.checks.memory import Memory
from heartbeat.sap.faults import NO_ANSWER, NO_LOGON, Refusal
from heartbeat.sap.guard import SQL
from heartbeat.sap.port import Sap, Select, Table
from heartbeat.sap.sql import parse

T = TypeVar("T")


_log = logging.getLogger(__name__)


class SystemFailed(Exception):
    """Not a `Trouble`, so that it passes every handler that fails a single read."""

    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class BeatReader:
    def __init__(
        self, sap: Sap, clock: Clock, cap: int, concurrent: int, memory: Memory, gate: Gate
    ) -> None:
        self.sap, self.cap = sap, cap
        self.now = 0.0  # on SAP's clock
        self.system_zone: str | None = None
        self.zone: str | Fault = "UTC"  # of rows, or what the checks that need it fail with
        self.shown_in: str | None = None  # the user's own zone
        self.blind = False  # the dump feed hid dumps when it was last cross-checked
        self.memory, self.gate = memory, gate
        self.has_full_sql = "full-sql" in sap.capabilities
        self.at_the_gate: Answers = {}
        self._clock = clock
        # Reads wait here and not in the client, where a ping would queue behind them all.
        self._slots = asyncio.Semaphore(concurrent)
        self._examining = asyncio.Lock()
        self._exams = 0
        self._failure: Trouble | None = None
        self.sql_works = False
        self._no_sql: Trouble | None = None

    @property
    def zone_if_known(self) -> str | None:
        return None if isinstance(self.zone, Fault) else self.zone

    @property
    def display_zone(self) -> str:
        """That of a finding's times, which the rest of its alert has too."""
        return self.shown_in or self.system_zone or self.zone_if_known or "UTC"

    def say(self, at: float, *, seconds: bool = False) -> str:
        return say_time(at, self.display_zone, seconds=seconds)

    async def is_empty(self, source: Source) -> bool:
        """Whether the gate has found it so."""
        return source in self.at_the_gate and source in await self.at_the_gate[source]

    def say_wall_clock(self, wall: datetime | None) -> str:
        if wall is None:
            return "an unknown time"
        if self.zone_if_known is None:
            return f"{wall:%Y-%m-%d %H:%M} system time"
        return self.say(moments(wall, self.zone_if_known)[0])

    async def learn_zone(self, *, needs_sql: bool) -> None:
        with suppress(Trouble):
            self.system_zone = await self.ask(self.sap.zone, optional=True)
        try:
            self.zone = await self.ask(self.sap.row_zone, optional=True)
        except Trouble as trouble:
            self.zone = self.system_zone or await self._no_zone(trouble, needs_sql)

    async def _no_zone(self, trouble: Trouble, needs_sql: bool) -> Fault:
        if needs_sql and self._is_in_doubt(trouble):
            await self.examine()
        if needs_sql and self._no_sql:
            return self._blame_sql(self._no_sql).fault
        message = f"This check needs the system's time zone. {trouble}"
        return Fault(trouble.fault.kind, message, trouble.fault.part)

    def need_zone(self) -> str:
        if isinstance(self.zone, Fault):
            raise Trouble(self.zone.kind, self.zone.message, self.zone.part)
        return self.zone

    async def select(self, query: Select | str, limit: int | None = None) -> Table:
        select = parse(query) if isinstance(query, str) else query

        async def run() -> Table:
            if self._no_sql:
                raise self._blame_sql(self._no_sql)
            return await self.sap.select(select, limit or self.cap)

        try:
            table = await self.ask(run)
        except Trouble:
            if self._no_sql:
                raise self._blame_sql(self._no_sql) from None
            raise
        self.sql_works = True
        return table

    async def ask(self, call: Callable[[], Awaitable[T]], *, optional: bool = False) -> T:
        """Raises `Trouble` if this read fails, and `SystemFailed` if the system does.

        An optional read is one that a sound system may well refuse.
        """
        async with self._slots:
            if self._failure:
                raise SystemFailed(self._failure)
            try:
                return await call()
            except Trouble as trouble:
                if trouble.fault.kind in NO_LOGON:
                    self._failure = trouble
                    raise SystemFailed(trouble) from None
                if optional and trouble.fault.kind in NO_ANSWER:
                    await self.examine(ping_only=True)
                elif not optional and self._is_in_doubt(trouble):
                    await self.examine()
                raise

    def _is_in_doubt(self, trouble: Trouble) -> bool:
        """Whether more than this one read may be failing."""
        if isinstance(trouble, Refusal) or trouble.fault.part:
            return False
        return trouble.fault.kind in NO_ANSWER or not (self.sql_works or self._no_sql)

    async def examine(self, *, ping_only: bool = False) -> None:
        """Find out whether the system, or its SQL, fails. Reads that fail together share this."""
        exams = self._exams
        async with self._examining:
            if exams == self._exams and not self._failure:
                try:
                    await self.sap.ping()
                    if not ping_only:
                        await self._try_sql()
                except Trouble as trouble:
                    self._failure = trouble
                self._exams += 1
        if self._failure:
            raise SystemFailed(self._failure)

    async def _try_sql(self) -> None:
        """A logon proves little. A system that gives neither rows nor dumps fails as a whole."""
        try:
            self.sap.guard.check_part(SQL)
            await self.sap.try_sql()
        except Trouble as no_sql:
            if no_sql.fault.kind in NO_LOGON:
                raise
            self._no_sql = self._no_sql or no_sql
            if not no_sql.fault.part and not await self._gives_dumps():
                raise
        else:
            self.sql_works = True
            self.sap.guard.lift(SQL)

    async def _gives_dumps(self) -> bool:
        try:
            await self.sap.dumps(self._clock.now() + self.sap.skew, 1)
        except Trouble as trouble:
            if trouble.fault.kind in NO_LOGON:
                raise
            return False
        return True

    def _blame_sql(self, no_sql: Trouble) -> Trouble:
        """What every query fails with. SQL is barred only here, where a task needed it."""
        if not no_sql.fault.part:
            rest = 0.0
            bar = self.sap.guard.caution.barred.get(SQL)
            if bar and no_sql.fault.kind == "dumped":
                # Each try is a dump, so the longer it has lasted, the less often it is tried.
                rest = min((self._clock.now() - bar.since) / 4, DAY)
            fault = Fault(no_sql.fault.kind, f"No query runs. {no_sql}")
            no_sql = self._no_sql = self.sap.guard.bar(SQL, fault, max(rest, 0))
        return Trouble(no_sql.fault.kind, no_sql.fault.message, no_sql.fault.part)


async def attempt(job: Awaitable[T]) -> T | Fault:
    """The result, or why there is none. Only `SystemFailed` gets past."""
    try:
        return await job
    except SystemFailed:
        raise
    except Trouble as trouble:
        return trouble.fault
    except BadInput as error:
        return Fault("query", str(error))
    except Exception as error:
        _log.exception("A check failed")
        return Fault(
            "internal", f"This check has a bug ({type(error).__name__}). Please report it."
        )


async def together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """All results in order. The first exception cancels the other jobs."""
    if len(jobs := list(jobs)) == 1:
        return [await jobs[0]]
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
