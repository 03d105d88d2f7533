"""The real clock."""

import asyncio
import time
from collections.abc import Callable


class SystemClock:
    def now(self) -> float:
        return round(time.time(), 3)  # the log keeps milliseconds

    def monotonic(self) -> float:
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], None]) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, callback)
