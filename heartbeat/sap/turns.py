"""Long computations take turns, so that timers and other replies are served in between."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

TURN = 0.02  # seconds
BETWEEN = 0.002

_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def wait_for_turn() -> None:
    """Many systems may answer at once. Only one goes on at a time."""
    async with _queues.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(BETWEEN)


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    began = time.perf_counter()
    for item in items:
        if time.perf_counter() - began > TURN:
            await wait_for_turn()
            began = time.perf_counter()
        yield item
