"""A clock that moves only when a test moves it."""

import heapq
import itertools
from datetime import datetime


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOW = at("2027-03-26T14:00:00Z")


class FakeTimer:
    def __init__(self, callback):
        self.callback = callback

    def cancel(self):
        self.callback = None


class FakeClock:
    def __init__(self, now=NOW):
        self._start = now
        self._elapsed = 0.0
        self._timers = []
        self._order = itertools.count()

    def now(self):
        return round(self._start + self._elapsed, 3)

    def monotonic(self):
        return self._elapsed

    def call_later(self, seconds, callback):
        timer = FakeTimer(callback)
        heapq.heappush(self._timers, (self._elapsed + seconds, next(self._order), timer))
        return timer

    def jump(self, seconds):
        """Move wall time alone, as a suspend or a time server does."""
        self._start += seconds

    def advance(self, seconds):
        """Let time pass at once. Timers that fell due fire at the end of it."""
        self._elapsed += seconds
        while self._timers and self._timers[0][0] <= self._elapsed + 1e-6:
            timer = heapq.heappop(self._timers)[2]
            if timer.callback:
                timer.callback()
