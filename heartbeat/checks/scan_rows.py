"""From the rows that a scan has read to each task's findings."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from events.model.finding import Finding, Reading
from events.model.patterns import matcher
from events.model.text import one_line
from events.model.times import moments, show_duration
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import QUIET
from heartbeat.checks.filters import Filters
from heartbeat.checks.rows import Cells, Row, row_id, wall_clock
from heartbeat.checks.scope import Want

if TYPE_CHECKING:
    from heartbeat.checks.scan import Scan


class _Dated(Struct, gc=False):
    """In the hour that comes twice, a row's time has two meanings."""

    row: Row
    wall: datetime | None = None
    earliest: float = -math.inf  # a row without a time is as old as can be
    latest: float = -math.inf


class ScanRows:
    """What one SELECT gave. Each row is dated, and worded, once for all tasks."""

    def __init__(
        self, scan: "Scan", beat: BeatReader, cells: Iterable[Cells], cut: bool = False
    ) -> None:
        self.cells = list(cells)
        self.cut = cut
        self._scan = scan
        self._beat = beat
        self._zone = "UTC" if scan.in_utc else beat.zone_if_known
        rows = [dict(zip(scan.columns, row, strict=True)) for row in self.cells]
        self._oldest_first = sorted(map(self._dated, rows), key=lambda d: (d.earliest, d.latest))
        self._readings: dict[Want, Reading] = {}
        self._findings: dict[tuple[int, float | None, bool], Finding] = {}

    def _dated(self, row: Row) -> _Dated:
        wall = wall_clock(row, self._scan.stamp) if self._scan.stamp else None
        if wall is None:
            return _Dated(row)
        return _Dated(row, wall, *moments(wall, self._zone or "UTC"))

    def times(self) -> list[float]:
        return [dated.latest for dated in self._oldest_first]

    def findings(self, want: Want) -> list[Finding]:
        """One for each row, so several may share an id."""
        return [self._finding(dated, want.filters) for dated in self._wanted(want)]

    def reading(self, want: Want) -> Reading:
        if not (self.cells or self.cut):
            return QUIET
        if want not in self._readings:
            findings: dict[str, Finding] = {}
            for finding in self.findings(want):
                findings.setdefault(finding.id, finding)
            self._readings[want] = Reading(tuple(findings.values()), self.cut)
        return self._readings[want]

    def _wanted(self, want: Want) -> list[_Dated]:
        # The later meaning counts: no window loses the row, and no age is overstated.
        found = [dated for dated in self._oldest_first if want.start <= dated.latest <= want.end]
        for field, patterns in want.filters.lists:
            found = self._matching(found, field, patterns)
        keep = self._scan.keep
        if keep:
            found = [dated for dated in found if keep(dated.row, want.filters)]
        return found

    def _matching(self, rows: list[_Dated], field: str, patterns: tuple[str, ...]) -> list[_Dated]:
        fits = matcher(patterns)
        columns = self._scan.matched_by(field)
        wanted = field != "exclude"
        return [dated for dated in rows if any(fits(dated.row[c]) for c in columns) is wanted]

    def _finding(self, dated: _Dated, filters: Filters) -> Finding:
        key = (id(dated), filters.older_than, filters.with_facts)
        if key not in self._findings:
            finding = self._worded(dated, filters.older_than)
            if filters.with_facts:
                finding = replace(finding, facts=self._facts(dated.row))
            self._findings[key] = finding
        return self._findings[key]

    def _facts(self, row: Row) -> dict[str, tuple[str, ...]]:
        scan = self._scan
        return {field: tuple(row[name] for name in scan.matched_by(field)) for field in scan.match}

    def _worded(self, dated: _Dated, older_than: float | None) -> Finding:
        scan, row = self._scan, dated.row
        words = defaultdict(str, row, when=self._beat.say_wall_clock(dated.wall))
        if scan.in_utc and dated.wall:
            words["when"] = self._beat.say(dated.earliest)
        if scan.derive:
            words.update(scan.derive(row))
        words["limit"] = show_duration(older_than or 0)
        id = row_id(scan.id, [row[column] for column in scan.key.split()])
        kin = naming = ""
        if scan.reuses_keys:
            kin, naming = id, "dated"
            id += "/" + "".join([row[column] for column in scan.stamp])
        at = dated.earliest if dated.wall and self._zone else None
        started = self._started(row) if scan.occurs else None
        if at and started:
            words["took"] = show_duration((at if at >= started else dated.latest) - started)
        return Finding(
            id,
            _filled(scan.summary, words),
            scan.noun,
            occurred=at if scan.occurs else None,
            since=started if scan.occurs else at,
            group=_filled(scan.group, words),
            title=_filled(scan.title, words),
            cause=_filled(scan.cause, words),
            job=row[scan.job] if scan.job else "",
            welcome=scan.welcome,
            kin=kin,
            naming=naming,
        )

    def _started(self, row: Row) -> float | None:
        wall = wall_clock(row, tuple(self._scan.started.split()))
        return moments(wall, self._zone)[0] if wall and self._zone else None


@cache
def _clauses(template: str) -> list[tuple[str, str | None]]:
    """Each with how it reads when all its cells are blank, if it is in brackets."""
    blank = defaultdict[str, str](str)
    parts = enumerate(template.replace("]", "[").split("["))
    return [(part, part.format_map(blank) if n % 2 else None) for n, part in parts if part]


def _filled(template: str, words: Row) -> str:
    """A clause in brackets is left out if all its cells are blank."""
    if not template:
        return ""
    texts = []
    for clause, when_blank in _clauses(template):
        text = clause.format_map(words)
        if text != when_blank:
            texts.append(text)
    return one_line("".join(texts))
