"""A check is one or more parts. Parts that share a source are read together, whoever asked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from events.model.errors import Fault
from events.model.finding import Reading, Window
from events.model.policy import Capability
from events.model.types import Assignment
from heartbeat.checks.filters import Filters

if TYPE_CHECKING:
    from heartbeat.checks.beat import BeatReader

Outcome = Reading | Fault
Ask = tuple[Filters, Window]
QUIET = Reading()


class Source(Protocol):
    """Something to read in SAP. It is hashable, and equal sources are one."""

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        """The tables that it queries, each with columns that it needs."""

    @property
    def needs(self) -> Capability: ...

    async def read(self, beat: "BeatReader", asks: Sequence[Ask]) -> Sequence[Outcome]:
        """One outcome for each ask. `Trouble` fails them all."""


class Check(Struct, frozen=True, gc=False):
    assignment: Assignment
    parts: tuple[tuple[Source, Filters], ...] = ()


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
    return Reading(tuple(findings.values()), any(reading.cut for reading in readings))
