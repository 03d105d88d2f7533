"""What a check asks for, and what it yields."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from events.model.times import DAY, HOUR, MINUTE, show_duration

LOOK_BACK = DAY
# The most that a row's time may be off, by a clock, a zone or a late write.
LATENESS = 14 * HOUR
# Where a read on every beat cannot cover all of that, it covers this much.
OVERLAP = 15 * MINUTE
# Occurrences are remembered this long, so a check may read up to a day further back than asked.
MEMORY = 2 * DAY + 125 * MINUTE

NO_LONGER_WATCHED = "no longer watched"  # what becomes of a condition that is filtered out

BACKLOG = "backlog:"  # and the id of its oldest row, for a finding that stands for many
Backlogs = dict[str, str]  # by such a finding: the ids of its rows, `packed`


def packed(ids: Iterable[str]) -> str:
    """One text takes a quarter of the memory of as many as there are ids."""
    return "\n".join(sorted(ids))


def unpacked(ids: str) -> list[str]:
    return ids.split("\n") if ids else []


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that a check saw. Nothing in it depends on when it was read."""

    id: str
    summary: str  # one line, such as "ZBILLING aborted at 2027-03-26 15:04 UTC+1"
    noun: str  # for titles, such as "dump(s)" or "IDoc(s) in error"
    occurred: float | None = None  # set for an occurrence; None makes it a condition
    since: float | None = None  # when a condition or a failed run began, where SAP says
    group: str = ""  # what a storm is grouped by, such as "TIME_OUT in ZREPORT"
    title: str = ""  # names the thing, such as "Job ZBILLING failed"
    cause: str = ""  # what its incident is of, if not its group
    job: str = ""  # whose next good run mends it
    welcome: bool = False  # as a release is, so it opens no incident
    # For a thing that can get its id in several ways: what they all agree on, and which it was.
    kin: str = ""
    naming: str = ""
    count: int = 1  # of rows, for a backlog. Its summary starts with that
    why: str = ""  # what SAP says of its cause, for a few that are new
    facts: dict[str, tuple[str, ...]] | None = None  # by filter, where the task has rules for them

    @property
    def time(self) -> float | None:
        return self.occurred or self.since

    @property
    def its_cause(self) -> str:
        """A task's findings that share this are one incident."""
        return self.cause or self.group

    def with_count(self, count: int) -> "Finding":
        return replace(self, count=count, summary=f"{count} {self.summary.partition(' ')[2]}")


def total(findings: Iterable[Finding]) -> int:
    return sum(finding.count for finding in findings)


class Run(Struct, frozen=True, order=True, array_like=True):
    """Of a job."""

    ended: float
    started: float

    @classmethod
    def of(cls, failure: Finding) -> "Run":
        ended = failure.occurred or 0
        return cls(ended, failure.since or ended)


class Measure(Struct, frozen=True, gc=False):
    """A number beside a check's findings. It is served as a gauge, and never logged."""

    name: str
    value: float
    labels: tuple[str, ...] = ()  # their values


class Reading(Struct, frozen=True):
    """The result of a check that succeeded: all conditions, and the window's occurrences."""

    findings: tuple[Finding, ...] = ()
    cut: bool = False  # a cap was hit, so there may be more
    value: int | None = None  # the value of a lone COUNT(*), which has no findings of its own
    note: str = ""  # a steady fact for `lastResult`, such as "DEVK900001 is modifiable (D)"
    awaited: int | None = None  # of the things that a watch names, how many are still to come
    # Conditions that have left view and are not mended, by what they became, such as "aborted".
    became: dict[str, tuple[str, ...]] | None = None
    mended: tuple[str, ...] = ()  # failed jobs of which a later run has finished
    backlogs: Backlogs | None = None  # those of the findings that are new
    left: dict[str, tuple[str, ...]] | None = None  # by known backlog: its rows that have gone
    limits: tuple[Finding, ...] = ()  # conditions that count only once they have held
    holds_for: float | None = None  # for that long; None is two checks
    unseen: tuple[str, ...] = ()  # conditions whose ids start so could not be read
    instances: tuple[str, ...] = ()  # that the system lists
    measures: tuple[Measure, ...] = ()


class Window(Struct, frozen=True, gc=False):
    """Rule 2: how far back a task must read for occurrences. Times are on SAP's clock."""

    read_until: float | None = None
    widened: bool = False  # its filters were edited, so older occurrences may match now
    capped: bool = False  # it was disabled or removed, and that time is not caught up on
    waited: float = 0  # since it was added or enabled, while no check has succeeded
    # Up to here its source is known to have shown what there was. An empty reply proves nothing.
    proven_until: float | None = None

    def start(self, now: float, overlap: float = OVERLAP) -> float:
        first = now - self.waited - LOOK_BACK
        if self.read_until is None or self.read_until > now + OVERLAP:
            return first
        start = min(self.read_until, now) - overlap
        if self.widened:
            start = min(start, now - LOOK_BACK)
        return max(start, first) if self.capped else start


class PlannedRead(Struct, frozen=True, omit_defaults=True):
    """One read of a free-form task's plan, under the name of the tool that made it."""

    tool: Literal["analyze_abap_dumps", "execute_data_query"]
    sql: str = ""  # with dates as placeholders
    keys: tuple[str, ...] = ()  # the columns that identify a row; else the whole row


class Rule(Struct, frozen=True, omit_defaults=True):
    """An instruction as code applies it. A routine step has nothing to apply."""

    instruction: str
    keeps: bool = False  # only what fits, rather than all else
    # All must hold: one of these facts fits one of these patterns.
    tests: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    least_age: float = 0  # of a condition

    @property
    def sifts(self) -> bool:
        return bool(self.tests or self.least_age)

    def __str__(self) -> str:
        if self.least_age:
            return f"waits until it has lasted {show_duration(self.least_age)}"
        if not self.tests:
            return "needs nothing, as every check does that"
        tests = (f"{' or '.join(fields)} is {' or '.join(names)}" for fields, names in self.tests)
        return f"{'keeps only' if self.keeps else 'sets aside'} those whose {' and '.join(tests)}"


class Dismissal(Struct, frozen=True, omit_defaults=True):
    """Rule 11: a finding was set aside, under one of the user's own instructions."""

    finding: str
    instruction: str
    reason: str = ""
    again_at: float | None = None  # the verdict depends on the clock, and holds until then


class Verdict(Struct, frozen=True, omit_defaults=True):
    """The model's answer. A finding in neither list goes out as "instructions not applied"."""

    kept: tuple[str, ...] = ()
    dismissed: tuple[Dismissal, ...] = ()
    done: bool = False  # the instructions say that the task has served its purpose


class Exchange(Struct, frozen=True, omit_defaults=True):
    """One request to the model, kept whole for audit."""

    purpose: Literal["judge", "plan", "ask", "doctor"]
    model: str
    request: str
    reply: str
    input_tokens: int
    output_tokens: int
    error: str = ""
