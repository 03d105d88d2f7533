"""Rule 2 for rows that turn up late: which earlier times a read of occurrences must look at again.

Each read leaves a mark under its time. A task's window names the last read that entered the log,
so a result that is lost on the way costs a wider read, and never a finding. With no mark, as after
a restart, the read is a sweep: all of the time in which a late row may lie.
"""

from collections import deque
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from events.model.finding import LATENESS, Reading, Window
from events.model.times import HOUR
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters

MARKS_KEPT = 256  # about one for each interval that tasks have
SPENT_KEPT = 8  # for a task that missed a few beats of the others

Counts = dict[tuple[str, ...], tuple[str, ...]]  # what SAP says of each bucket of time


class Mark(Struct, frozen=True):
    swept_at: float
    counts: Counts
    cut: frozenset[Filters]  # whose last sweep was cut
    proven_at: float  # when the source last showed anything


def reads_on(window: Window) -> bool:
    """Whether the task has seen all that its last read did, and wants no more than that."""
    return window.read_until is not None and not (window.widened or window.capped)


class Trail:
    """One source's marks on one system."""

    def __init__(self) -> None:
        self._marks: dict[float, Mark] = {}
        self._spent: deque[float] = deque()

    def mark_for(self, window: Window) -> Mark | None:
        return self._marks.get(window.read_until or 0) if reads_on(window) else None

    def leave(self, now: float, mark: Mark, used: set[Window]) -> None:
        if twin := self._marks.get(now):  # two reads at one moment: keep what holds for both
            counts = dict(mark.counts.items() & twin.counts.items())
            swept_at = min(mark.swept_at, twin.swept_at)
            proven_at = min(mark.proven_at, twin.proven_at)
            mark = Mark(swept_at, counts, mark.cut | twin.cut, proven_at)
        self._marks[now] = mark
        for time in {window.read_until for window in used}:
            if time is not None and time != now and time not in self._spent:
                self._spent.append(time)
        while len(self._spent) > SPENT_KEPT:
            self._marks.pop(self._spent.popleft(), None)
        if len(self._marks) > MARKS_KEPT:
            del self._marks[next(iter(self._marks))]


class Look:
    """One read of a source, for all who ask. It sweeps if any of them is due for that."""

    def __init__(self, trail: Trail, asks: Sequence[Ask], now: float, sweep_every: float) -> None:
        self._trail, self._asks, self._now = trail, asks, now
        self.windows = {window for _, window in asks}
        self.marks: list[Mark] = []
        self.sweeps = False
        # A row may have come just after the last sweep. The hour is for a change of clocks.
        self.reach = LATENESS + sweep_every + HOUR
        for window in self.windows:
            mark = trail.mark_for(window)
            if mark is None:
                self.sweeps = True
                continue
            if not any(mark is other for other in self.marks):
                self.marks.append(mark)
            # It goes by when the next read will be, so that no gap is longer than `sweep_every`.
            age, interval = now - mark.swept_at, now - (window.read_until or now)
            if age < 0 or age + interval >= sweep_every:
                self.sweeps = True

    def finish(
        self, outcomes: list[Outcome], counts: Counts | None = None, proven_at: float = 0
    ) -> list[Outcome]:
        """A sweep that was cut counts as cut until the next, so that it is one problem."""
        if self.sweeps:
            swept_at = self._now
            cut = frozenset(
                filters
                for (filters, window), found in zip(self._asks, outcomes, strict=True)
                if isinstance(found, Reading) and found.cut and reads_on(window)
            )
        else:
            swept_at = min(mark.swept_at for mark in self.marks)
            cut = frozenset[Filters]().union(*(mark.cut for mark in self.marks))
        self._trail.leave(self._now, Mark(swept_at, counts or {}, cut, proven_at), self.windows)
        if self.sweeps or not cut:
            return outcomes
        return [
            replace(found, cut=True) if filters in cut and isinstance(found, Reading) else found
            for (filters, _), found in zip(self._asks, outcomes, strict=True)
        ]
