"""What outlives a beat on one system. None of it is in the log: without it, reads are dearer."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from events.model.finding import Run
from heartbeat.checks.check import Source
from heartbeat.checks.trail import Trail
from heartbeat.sap.port import GatewayError

if TYPE_CHECKING:
    from heartbeat.checks.job_history import Usual
    from heartbeat.checks.stock import Stock


@dataclass
class Memory:
    known: dict[str, str] = field(default_factory=dict)
    trails: dict[Source, Trail] = field(default_factory=lambda: defaultdict(Trail))
    stocks: dict[Source, "Stock"] = field(default_factory=dict)
    crowded: set[Source] = field(default_factory=set)  # worth putting filters into the SQL
    # By table and hour: the parked queues that are left out in SQL, where it has no subqueries.
    parked: dict[tuple[str, float], set[tuple[str, ...]]] = field(default_factory=dict)
    job_runs: dict[str, tuple[float, list[Run]]] = field(default_factory=dict)  # and when read
    usuals: dict[str, "Usual | None"] = field(default_factory=dict)  # of the jobs that run now
    gateway_errors: dict[str, GatewayError] = field(default_factory=dict)
    gateway_since: float = math.inf  # from when on those are all
    dump_opened_at: dict[str, float] = field(default_factory=dict)  # by cause
    closed_at: dict[str, float] = field(default_factory=dict)  # tables of causes that SAP refused
    # What the release cannot do.
    lacks_substring: bool = False  # it came with 7.50
    refuses_subquery: set[Source] = field(default_factory=set)
    refuses_filters: set[Source] = field(default_factory=set)  # such as a pattern that is too long
