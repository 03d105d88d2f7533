"""A check is one or more parts. Parts that share a source are read together, whoever asked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from events.model.errors import Fault
from events.model.finding import Reading, Window
from events.model.policy import Capability
from events.model.types import Assignment
from heartbeat.checks.filters import Filters

if TYPE_CHECKING:
    from heartbeat.checks.beat import BeatReader
    from heartbeat.checks.scope import Want
    from heartbeat.checks.shelves import Shelves
    from heartbeat.checks.stock import Stock

Outcome = Reading | Fault
Ask = tuple[Filters, Window]
QUIET = Reading()


class View(NamedTuple):
    """What a task wants of a stock, as that was in one beat."""

    stock: "Stock"
    shelves: "Shelves"
    want: "Want"


class Stocked(Reading, frozen=True):
    """Beside its findings, rows that `changes` has yet to go through."""

    views: tuple[View, ...] = ()


class Source(Protocol):
    """Something to read in SAP. It is hashable, and equal sources are one."""

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        """The tables that it queries, each with columns that it needs."""

    @property
    def needs(self) -> Capability: ...


class Reader(Source, Protocol):
    """Any source but a scan, which `scan_run` reads."""

    async def read(self, beat: "BeatReader", asks: Sequence[Ask]) -> Sequence[Outcome]:
        """One outcome for each ask. `Trouble` fails them all."""


class Check(Struct, frozen=True, gc=False):
    assignment: Assignment
    parts: tuple[tuple[Source, Filters], ...] = ()
    allow_tables: tuple[str, ...] | None = None  # for the reads that explain a finding


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One failed part fails the check. Of findings that share an id, the first part's is kept."""
    if outcomes.count(QUIET) == len(outcomes):
        return QUIET
    readings = []
    for outcome in outcomes:
        if isinstance(outcome, Fault):
            return outcome
        readings.append(outcome)
    findings = {finding.id: finding for r in reversed(readings) for finding in r.findings}
    is_cut = any(reading.cut for reading in readings)
    views = tuple(view for r in readings if isinstance(r, Stocked) for view in r.views)
    if views:
        return Stocked(tuple(findings.values()), is_cut, views=views)
    return Reading(tuple(findings.values()), is_cut)
