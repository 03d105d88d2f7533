"""Which of a scan's rows a task is after, and which are read for several."""

import math
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from events.model.times import DAY
from heartbeat.checks.filters import NO_FILTERS, Filters

if TYPE_CHECKING:
    from heartbeat.checks.scan import Scan


class Want(Struct, frozen=True, gc=False):
    """Filters, and the span that a row's time must lie in."""

    filters: Filters
    start: float = -math.inf
    end: float = math.inf
    only: str = ""  # SQL for the only ones of those rows that need to be read

    def but(self, only: str) -> "Want":
        return replace(self, only=only)


class Scope(Struct, frozen=True, gc=False):
    """What SAP is asked for. It may be more than a task wants, and is never less."""

    filters: Filters = NO_FILTERS  # their lists alone
    within: float | None = None
    older_than: float | None = None

    @classmethod
    def of(cls, scan: "Scan", asked: Iterable[Filters], *, with_lists: bool) -> "Scope":
        scopes = {cls._of_one(scan, filters, with_lists) for filters in asked}
        return reduce(or_, scopes)

    @classmethod
    def _of_one(cls, scan: "Scan", filters: Filters, with_lists: bool) -> "Scope":
        in_sql = NO_FILTERS
        if with_lists:
            in_sql = Filters(tuple(each for each in filters.lists if scan.filters_in_sql(each[0])))
        return cls(in_sql, filters.within, filters.older_than if scan.ages else None)

    def __or__(self, other: "Scope") -> "Scope":
        shared = tuple(entry for entry in self.filters.lists if entry in other.filters.lists)
        within = max(self.within, other.within) if self.within and other.within else None
        older_than = min(self.older_than or 0, other.older_than or 0) or None
        return Scope(Filters(shared), within, older_than)

    def want(self, now: float) -> Want:
        # From a whole day, so that old rows leave together, and not one with each beat.
        start = (now - self.within) // DAY * DAY if self.within else -math.inf
        return Want(self.filters, start, now - self.older_than if self.older_than else math.inf)
