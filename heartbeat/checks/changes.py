"""From stocks to each task's reading. Only rows that have come or gone are looked at."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from actors.ports import Read
from events.model.finding import Finding, Reading, unpacked
from events.model.times import DAY
from events.rules import identity
from events.rules.backlogs import Gathering
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import Check, Outcome, Stocked, View
from heartbeat.checks.rows import Cells
from heartbeat.checks.scan_rows import ScanRows
from heartbeat.checks.scope import Want
from heartbeat.checks.shelves import Shelf, Shelves
from heartbeat.checks.trail import reads_on
from heartbeat.sap.turns import in_turns

FORGOTTEN_AFTER = 2 * DAY


class Seen(NamedTuple):
    """What a task's last reading was made from."""

    read_at: float
    views: tuple[View, ...]
    plain: frozenset[str]  # the conditions that came from no stock
    twins: dict[str, int]  # for an id that several rows have: how many beyond the first


class Changes:
    """A task's window names the last read that entered the log. Only that one is built on.

    With any other, as after a restart, all rows are held against what the task knows.
    """

    def __init__(self) -> None:
        self._seen: dict[str, Seen] = {}

    async def settle(
        self, beat: BeatReader, reads: Sequence[Read[Check]], outcomes: list[Outcome]
    ) -> None:
        """Each outcome that rests on a stock, or ends a backlog, becomes a whole reading."""
        tallies = {}
        for place, (read, outcome) in enumerate(zip(reads, outcomes, strict=True)):
            if isinstance(outcome, Reading) and (isinstance(outcome, Stocked) or read.backlogs):
                tallies[place] = _Tally(read, outcome, self._built_on(read, outcome))
        if tallies:
            await _go_through(beat, tallies.values())
        for place, tally in tallies.items():
            outcomes[place], seen = tally.finish(beat)
            self._remember(reads[place], None if tally.is_cut else seen)
        if self._seen:
            recent = self._seen.items()
            self._seen = {id: s for id, s in recent if beat.now - s.read_at < FORGOTTEN_AFTER}

    def _built_on(self, read: Read[Check], outcome: Reading) -> Seen | None:
        seen = self._seen.get(read.task)
        if seen is None or seen.read_at != read.window.read_until or not reads_on(read.window):
            return None
        stocks = [view.stock for view in _views_of(outcome)]
        return seen if stocks == [view.stock for view in seen.views] else None

    def _remember(self, read: Read[Check], seen: Seen | None) -> None:
        self._seen.pop(read.task, None)
        # Of two reads at one moment, the window cannot say which entered the log.
        if read.task and seen and seen.views and seen.read_at != read.window.read_until:
            self._seen[read.task] = seen


def _views_of(reading: Reading) -> tuple[View, ...]:
    return reading.views if isinstance(reading, Stocked) else ()


class _Tally:
    """One task's rows that came and went."""

    def __init__(self, read: Read[Check], reading: Reading, before: Seen | None) -> None:
        self.views, self.before, self.is_cut = _views_of(reading), before, reading.cut
        self._conditions = read.conditions or {}
        self._backlogs = read.backlogs or {}
        self._net: Counter[str] = Counter()
        self._fresh: dict[str, Finding] = {}  # known conditions, as they now read
        self._new = Gathering()
        self._occurrences = [f for f in reading.findings if f.occurred is not None]

        plain = {self._known_id(f): f for f in reading.findings if f.occurred is None}
        self._plain = frozenset(plain)
        earlier = before.plain if before else frozenset()
        self._net.subtract(earlier - self._plain)
        self.came(finding for id, finding in plain.items() if id not in earlier)
        self._fresh |= {id: plain[id] for id in plain.keys() & self._conditions}

    @cached_property
    def _backlog_of(self) -> dict[str, str]:
        return {id: backlog for backlog, ids in self._backlogs.items() for id in unpacked(ids)}

    def _known_id(self, finding: Finding) -> str:
        """Format 1 knew a job by its kin."""
        known = self._conditions.get(finding.kin)
        if known and finding.id not in self._conditions and identity.may_be_one(finding, known):
            return known.id
        return finding.id

    def came(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            id = self._known_id(finding)
            if id in self._conditions:
                self._fresh.setdefault(id, finding)
            elif id not in self._net and id not in self._backlog_of:
                self._new.add(finding)
            self._net[id] += 1

    def went(self, findings: Iterable[Finding]) -> None:
        self._net.subtract(map(self._known_id, findings))

    def finish(self, beat: BeatReader) -> tuple[Reading, Seen]:
        gone, twins = self._gone_and_twins()
        left = defaultdict(list)
        for id in sorted(gone - self._conditions.keys()):
            left[self._backlog_of[id]].append(id)
        gone |= {id for id, rows in left.items() if len(rows) == self._conditions[id].count}

        findings = [self._fresh.get(id, f) for id, f in self._conditions.items() if id not in gone]
        new, backlogs = self._new.result(self._conditions, beat.display_zone)
        reading = Reading(
            (*findings, *new, *self._occurrences),
            self.is_cut,
            backlogs=backlogs,
            left={id: tuple(rows) for id, rows in left.items()},
        )
        return reading, Seen(beat.now, self.views, self._plain, twins)

    def _gone_and_twins(self) -> tuple[set[str], dict[str, int]]:
        twins = dict(self.before.twins) if self.before else {}
        gone = set()
        if self.before is None:
            known = (self._conditions.keys() - self._backlogs.keys()) | self._backlog_of.keys()
            gone = known - self._net.keys()
        for id, change in self._net.items():
            was_there = self.before and (id in self._conditions or id in self._backlog_of)
            rows = change + (1 + twins.pop(id, 0) if was_there else 0)
            if rows > 1:
                twins[id] = rows - 1
            elif rows < 1 and was_there:
                gone.add(id)
        return set() if self.is_cut else gone, twins


class _Step(NamedTuple):
    tally: _Tally
    old: View | None
    new: View


async def _go_through(beat: BeatReader, tallies: Iterable[_Tally]) -> None:
    """Tasks that go from the same shelves to the same shelves share the work on each row."""
    alike = defaultdict(list)
    for tally in tallies:
        olds = tally.before.views if tally.before else [None] * len(tally.views)
        for old, new in zip(olds, tally.views, strict=True):
            if old is None or old.shelves is not new.shelves or old.want != new.want:
                alike[id(old and old.shelves), id(new.shelves)].append(_Step(tally, old, new))
    for steps in alike.values():
        _, old, new = steps[0]
        before = old.shelves if old else Shelves()
        async for place in in_turns(sorted(before.keys() | new.shelves)):
            _compare(beat, steps, before.get(place), new.shelves.get(place))


def _compare(beat: BeatReader, steps: list[_Step], old: Shelf | None, new: Shelf | None) -> None:
    scan = steps[0].new.stock.scan
    has_aged = any(_has_aged(beat, step, shelf) for step in steps for shelf in {old, new} if shelf)
    if old is new and not has_aged:
        return
    old_rows = Counter[Cells](old.rows if old else ())
    new_rows = Counter[Cells](new.rows if new else ())
    if not has_aged:
        old_rows, new_rows = old_rows - new_rows, new_rows - old_rows
    went = ScanRows(scan, beat, old_rows.elements())
    came = ScanRows(scan, beat, new_rows.elements())
    for tally, old_view, new_view in steps:
        if old_view:
            tally.went(went.findings(old_view.want))
        tally.came(came.findings(new_view.want))


def _has_aged(beat: BeatReader, step: _Step, shelf: Shelf) -> bool:
    """Whether a row has grown old enough for the task, or too old."""
    if step.old is None or step.old.want == step.new.want:
        return False
    zone = beat.need_zone()
    if shelf.times is None or shelf.times[0] != zone:
        times = ScanRows(step.new.stock.scan, beat, shelf.rows).times()
        shelf.times = (zone, array("d", sorted(times)))
    return _span_in(shelf.times[1], step.old.want) != _span_in(shelf.times[1], step.new.want)


def _span_in(times: Sequence[float], want: Want) -> tuple[int, int]:
    return bisect_left(times, want.start), bisect_right(times, want.end)
