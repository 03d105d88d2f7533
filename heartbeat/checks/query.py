"""A user's or a plan's own SELECT. Each row is a condition; identical queries run once."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from events.model.errors import Fault, Trouble, suggest
from events.model.finding import Finding, Measure, Reading
from events.model.policy import Capability
from events.model.text import one_line
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import Filters
from heartbeat.checks.rows import digest, row_id
from heartbeat.sap.port import Select, Table, TableRead
from heartbeat.sap.sql import fill

MAX_SUMMARY = 2000  # it is all that the model sees of a row
MAX_FACT = 255
_AGGREGATES = frozenset(("COUNT(", "SUM(", "MIN(", "MAX(", "AVG("))


class Query(Struct, frozen=True, gc=False, cache_hash=True):
    select: Select
    dated: bool

    @property
    def needs(self) -> Capability:
        return "sql" if isinstance(self.select.over_rfc, TableRead) else "full-sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        read = self.select.over_rfc
        if not isinstance(read, TableRead):
            return dict.fromkeys(self.select.tables, ())
        tested = [token for token in read.where if token[0].isalpha() and token != "NOT"]
        return {read.table: read.fields or tuple(tested[:1])}

    @property
    def columns(self) -> frozenset[str]:
        """Those that it names. A count has no rows to tell apart."""
        tokens = self.select.tokens
        if self.select.lone_count or not _AGGREGATES.isdisjoint(tokens[:3]):
            return frozenset()
        fields = " ".join(tokens[1 : tokens.index("FROM")])
        return frozenset(re.findall(r"([\w/]+)(?= ,|$)", fields))

    def query_for_the_gate(self, beat: BeatReader, asks: Sequence[Ask]) -> Select | None:
        """A count has a row whatever it finds, and not every clause may stand in a subquery."""
        is_plain = isinstance(self.select.over_rfc, TableRead) and not self.select.lone_count
        return self._filled(beat) if is_plain else None

    def _filled(self, beat: BeatReader) -> Select:
        return fill(self.select, beat.now, beat.need_zone()) if self.dated else self.select

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        if await beat.is_empty(self):
            return [_measured(QUIET, filters, 0) for filters, _ in asks]
        table = await beat.select(self._filled(beat))
        beat.gate.note(self, is_empty=not table.rows)
        outcomes = {f: self._outcome(table, f) for f in {filters for filters, _ in asks}}
        return [outcomes[filters] for filters, _ in asks]

    def _outcome(self, table: Table, filters: Filters) -> Outcome:
        planned = filters.planned
        if self.select.lone_count and not planned:
            if len(table.rows) != 1 or not table.rows[0][0].isdecimal():
                raise Trouble("bad-reply", "SAP's reply to COUNT(*) is not a number.")
            count = int(table.rows[0][0])
            return _measured(Reading(cut=table.cut, value=count), filters, count)
        if filters.metric and self._is_one_figure(table):
            figure = _figure(table)
            # A threshold is mostly whole, and only this is logged.
            return _measured(Reading(value=math.ceil(figure)), filters, figure)
        columns, keys = table.columns, filters.get("keys")
        for key in keys if columns else ():
            if key not in columns:
                hint = suggest(key, columns)
                return Fault("query", f"The key {key} is not a column of the result.{hint}")
        if not table.rows:
            return _measured(Reading(cut=table.cut), filters, 0)
        # Sorted, so that putting the columns in another order makes no row new.
        places = sorted(
            (place for place, name in enumerate(columns) if name in keys or not keys),
            key=columns.__getitem__,
        )
        prefix, lead = "row", ""
        if planned:  # a plan's other reads may give the same cells
            prefix = f"row-{digest(' '.join(self.select.tokens))[:8]}"
            lead = f"{self.select.tables[0]}: "
        findings = []
        for row in table.rows:
            cells = ", ".join([f"{name}={cell}" for name, cell in zip(columns, row, strict=True)])
            id = row_id(prefix, [row[place] for place in places])
            facts = _facts(columns, row) if filters.with_facts else None
            findings.append(Finding(id, one_line(lead + cells, MAX_SUMMARY), "row(s)", facts=facts))
        if filters.with_facts:  # rows that share their keys are one finding, and may differ
            rows = Counter(finding.id for finding in findings)
            findings = [replace(f, facts=None) if rows[f.id] > 1 else f for f in findings]
        return _measured(Reading(tuple(findings), table.cut), filters, len(findings))

    def _is_one_figure(self, table: Table) -> bool:
        tokens = self.select.tokens
        is_total = "GROUP" not in tokens and not _AGGREGATES.isdisjoint(tokens[:3])
        return is_total and len(table.columns) == 1


def _facts(columns: Sequence[str], row: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each cell, and a number also as people write it: 4711 for 0000004711, and 0 for 0.00."""
    facts: dict[str, tuple[str, ...]] = {}
    for column, cell in zip(columns, row, strict=True):
        if re.fullmatch(r"-?\d{1,25}(\.\d{1,14})?", cell):
            facts[column] = (cell, f"{Decimal(cell).normalize():f}")
        elif len(cell) <= MAX_FACT:
            facts[column] = (cell,)
    return facts


def _figure(table: Table) -> float:
    """The sum of no rows is blank."""
    text = table.rows[0][0] if table.rows else ""
    if not re.fullmatch(r"(-?\d{1,18}(\.\d+)?([eE][+-]?0?1?\d)?)?", text):
        raise Trouble("bad-reply", "The query has a metric, and its result is not a number.")
    return float(text or 0)


def _measured(reading: Reading, filters: Filters, value: float) -> Reading:
    if not filters.metric or reading.cut:
        return reading
    return replace(reading, measures=(Measure("value", value, (filters.metric,)),))
