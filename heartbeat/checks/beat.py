"""One beat's way to SAP. It tells a read that fails from a system that does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from events.errors import BadInput, Fault, Trouble
from heartbeat.sap.port import Sap, Select, Table
from heartbeat.sap.sql import parse

T = TypeVar("T")

_FAIL_THE_BEAT = ("logon-refused", "setup")
_IN_DOUBT = ("unreachable", "timeout", "logon-page")
_log = logging.getLogger(__name__)


class BeatFailed(Exception):
    """Not a `Trouble`, so that it passes every handler that fails a single read."""

    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class Beat:
    def __init__(self, sap: Sap, cap: int, concurrent: int, known: dict[str, str]) -> None:
        self.sap, self.cap = sap, cap
        self.now = 0.0  # on SAP's clock
        self.zone: str | Fault = "UTC"  # or what the checks that need it fail with
        self.blind = False  # the dump feed hid dumps when it was last cross-checked
        self.known = known  # facts about the system that outlive the beat
        # Reads wait here and not in the client, where a ping would queue behind them all.
        self._slots = asyncio.Semaphore(concurrent)
        self._pinging = asyncio.Lock()
        self._pings = 0
        self._failure: Trouble | None = None

    @property
    def zone_if_known(self) -> str | None:
        return None if isinstance(self.zone, Fault) else self.zone

    async def learn_zone(self) -> None:
        self.zone = await attempt(self.ask(self.sap.zone))
        if isinstance(self.zone, Fault):
            message = f"This check needs the system's time zone. {self.zone.message}"
            self.zone = Fault(self.zone.kind, message)

    def need_zone(self) -> str:
        if isinstance(self.zone, Fault):
            raise Trouble(self.zone.kind, self.zone.message)
        return self.zone

    async def select(self, query: Select | str, limit: int | None = None) -> Table:
        select = parse(query) if isinstance(query, str) else query
        return await self.ask(lambda: self.sap.select(select, limit or self.cap))

    async def ask(self, call: Callable[[], Awaitable[T]]) -> T:
        """Raises `Trouble` if this read fails, and `BeatFailed` if the system does."""
        async with self._slots:
            if self._failure:
                raise BeatFailed(self._failure)
            try:
                return await call()
            except Trouble as trouble:
                if trouble.fault.kind in _FAIL_THE_BEAT:
                    self._failure = trouble
                    raise BeatFailed(trouble) from None
                if trouble.fault.kind in _IN_DOUBT:
                    await self.ping()
                raise

    async def ping(self) -> None:
        """Reads that fail together share one ping."""
        pings = self._pings
        async with self._pinging:
            if pings == self._pings and not self._failure:
                try:
                    await self.sap.ping()
                except Trouble as trouble:
                    self._failure = trouble
                self._pings += 1
        if self._failure:
            raise BeatFailed(self._failure)


async def attempt(job: Awaitable[T]) -> T | Fault:
    """The result, or why there is none. Only `BeatFailed` gets past."""
    try:
        return await job
    except BeatFailed:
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
