"""One time for each key, with the earliest at hand."""

import heapq
import itertools
from collections.abc import Hashable
from math import inf
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Timers(Generic[K]):
    def __init__(self) -> None:
        self._due: dict[K, float] = {}
        self._heap: list[tuple[float, int, K]] = []  # an entry that differs from `_due` is stale
        self._order = itertools.count()

    @property
    def earliest(self) -> float:
        return self._heap[0][0] if self._heap else inf

    def set(self, key: K, at: float | None) -> None:
        """None cancels it."""
        if at is None:
            self._due.pop(key, None)
        elif self._due.get(key) != at:
            self._due[key] = at
            heapq.heappush(self._heap, (at, next(self._order), key))
            if len(self._heap) > 2 * len(self._due) + 100:
                self._rebuild()

    def set_all(self, at: float) -> None:
        self._due = dict.fromkeys(self._due, at)
        self._rebuild()

    def pop_due(self, until: float) -> tuple[K, float] | None:
        while self.earliest <= until:
            at, _, key = heapq.heappop(self._heap)
            if self._due.get(key) == at:
                del self._due[key]
                return key, at
        return None

    def _rebuild(self) -> None:
        self._heap = sorted((at, next(self._order), key) for key, at in self._due.items())
