"""What most built-in checks are: the rows of a table that are in a bad state."""

import math
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from events.model.errors import Trouble
from events.model.policy import Capability
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.filters import Filters, like
from heartbeat.checks.rows import Row, since, until
from heartbeat.checks.scope import Want
from heartbeat.sap.faults import Refusal
from heartbeat.sap.port import Table


class Scan(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """Column names are separated by blanks."""

    id: str  # what each finding's id starts with
    table: str
    where: str
    key: str  # the columns that identify a finding
    entry: str = ""  # where a finding has several rows: further columns, which tell them apart
    status: str = ""  # of the key's columns, one that has few values
    show: str = ""  # further columns to read
    time: str = ""  # a date and a time column, or one that holds both
    in_utc: bool = False  # for occurrences; else `time` is on the system's wall clock
    occurs: bool = False  # rows are occurrences at `time`; else conditions since `time`
    ages: bool = True  # a condition counts only once it is `olderThan`, where that is set
    needs_age: bool = False  # with no `olderThan`, it is not read at all
    reuses_keys: bool = False  # so an id also holds `time`
    match: dict[str, str] = {}  # for each pattern field its columns; `exclude` takes the first's
    mixed_case: str = ""  # of those columns, the ones that may hold small letters
    by_name: bool = False  # the table is full of such rows, so each task's names go into the SQL
    is_slow: bool = False  # it changes slowly, so many rows are read only once an hour
    derive: Callable[[Row], Row] | None = None  # further cells for the wording
    keep: Callable[[Row, Filters], bool] | None = None  # a test that SQL cannot make
    also: Callable[[BeatReader], str] | None = None  # a further test, which goes by the date
    # A test that takes a subquery, and the reads that make up for it where there are none.
    subquery: str = ""
    lookup: Callable[[BeatReader, str, int | None], Awaitable[Table]] | None = None
    sift: Callable[[BeatReader, Table], Table] | None = None  # leaves out rows by what it has seen
    also_reads: dict[str, tuple[str, ...]] = {}  # the other tables of `subquery`
    noun: str
    summary: str  # formats over the cells, {when}, {limit} and {took}; a blank clause in [ ] goes
    group: str = ""
    title: str = ""  # where a finding is a thing with a name
    cause: str = ""  # what an incident is of, if not the group
    welcome: bool = False  # it opens no incident
    job: str = ""  # for failed runs: the column with the job's name
    started: str = ""  # and those with the run's start

    @cached_property
    def stamp(self) -> tuple[str, ...]:
        return tuple(self.time.split())

    @cached_property
    def columns(self) -> tuple[str, ...]:
        named = (self.key, self.entry, self.show, self.time, self.started, *self.match.values())
        return tuple(dict.fromkeys(" ".join(named).split()))

    @cached_property
    def row_key(self) -> tuple[str, ...]:
        return tuple(f"{self.key} {self.entry}".split())

    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {self.table: self.columns} | self.also_reads

    @property
    def tells_facts(self) -> bool:
        return True

    def matched_by(self, field: str) -> list[str]:
        return (self.match.get(field) or next(iter(self.match.values()))).split()

    def filters_in_sql(self, field: str) -> bool:
        """Whether SQL, which minds letter case, lets through all that the filter does."""
        mixed = self.mixed_case.split()
        return field == "exclude" or not any(name in mixed for name in self.matched_by(field))

    def looks_up(self, beat: BeatReader) -> bool:
        has_subqueries = beat.has_full_sql and self not in beat.memory.refuses_subquery
        return self.lookup is not None and not has_subqueries

    def condition(self, want: Want, beat: BeatReader) -> str:
        return " AND ".join(self.tests(want, beat))

    def tests(self, want: Want, beat: BeatReader) -> list[str]:
        tests = [f"( {self.where} )"]
        if self.also:
            tests.append(self.also(beat))
        if self.subquery and not self.looks_up(beat):
            tests.append(self.subquery)
        if want.only:
            tests.append(want.only)
        if want.start > -math.inf:
            tests.append(since(self.stamp, want.start, "UTC" if self.in_utc else beat.need_zone()))
        if want.end < math.inf:
            tests.append(until(self.stamp, want.end, beat.need_zone()))
        for field, patterns in want.filters.lists:
            test = like(self.matched_by(field), patterns)
            tests.append(f"NOT {test}" if field == "exclude" else test)
        return tests

    async def select(
        self, beat: BeatReader, want: Want, columns: Sequence[str], limit: int | None
    ) -> Table:
        query = f"SELECT {', '.join(columns)} FROM {self.table} WHERE {self.condition(want, beat)}"
        if self.lookup and self.looks_up(beat):
            return await self.lookup(beat, query, limit)
        try:
            table = await beat.select(query, limit)
        except Trouble as trouble:
            if not self.subquery or trouble.fault.kind != "query" or isinstance(trouble, Refusal):
                raise
            beat.memory.refuses_subquery.add(self)
            return await self.select(beat, want, columns, limit)
        if not self.sift:
            return table
        if table.rows:
            beat.gate.note(self, is_empty=False)
        return self.sift(beat, table)


@lru_cache(maxsize=4096)  # tasks with the same names must get the very same scan
def named(scan: Scan, names: tuple[str, ...]) -> Scan:
    return replace(scan, where=f"{scan.where} AND {like(scan.matched_by('name'), names)}")
