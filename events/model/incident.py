"""An incident: one cause on one system, from its first alert to its end."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from events.model import subjects
from events.model.finding import Finding, Run
from events.model.subjects import Subject
from events.model.text import counted
from events.model.times import MINUTE, elapsed

Priority = Literal["high", "medium", "low"]
Labels = dict[str, str]

PROBLEM = "(problem)"  # the cause of a subject's problem
_SEEN_AFTER = 10 * MINUTE  # the last finding may have come that long before it was seen

IncidentKind = Literal["conditions", "occurrences", "job", "problem"]
News = Literal[
    "opened",
    "returned",  # within an hour of its resolution
    "after-a-lull",
    "faster",
    "worse",  # a problem that somebody must now act on
]
Resolution = Literal[
    "cleared",
    "mended",  # a later run of the job has finished
    "quiet",
    "expired",
    "recovered",
    "closed",
    "unwatched",  # its task was removed, or is on another system now
]


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An incident from one piece of news to the next. A channel that keeps state mirrors it."""

    incident: str
    cause: str = ""
    kind: IncidentKind
    title: str  # names the thing
    noun: str = ""  # if set, the title follows a count, as in "3 dumps: TIME_OUT in ZREPORT"
    began: float
    first: str = ""  # finding
    number: int = 0  # of episodes just before it with the same first finding
    key: str
    # As they were when it began, since they are part of its name in Alertmanager.
    priority: Priority
    category: str | None = None
    labels: Labels = {}

    def named(self, count: int) -> str:
        if self.noun:
            return f"{counted(count, self.noun)}: {self.title}"
        if count <= 1 or self.kind in ("problem", "conditions"):
            return self.title
        return f"{self.title} {count} times"

    def named_since(self, count: int, since: str, *, more: bool) -> str:
        if self.noun:
            noun = f"more {self.noun}" if more else self.noun
            return f"{counted(count, noun)} since {since}: {self.title}"
        if not more:
            return f"{self.named(count)} since {since}"
        comma = "," if self.kind == "conditions" else ""
        return f"{self.title}{comma} {counted(count, 'more time(s)')} since {since}"


class Mention(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one alert says of one incident."""

    episode: Episode
    count: int = 0  # of its findings
    size: int = 0  # of the incident, with those
    detail: str = ""  # the latest finding, or the problem
    news: News | None = None  # why an episode begins
    rate: float = 0  # findings an hour, where that is the pace to compare later ones with

    @property
    def title(self) -> str:
        return self.episode.named(self.size)


class Told(Struct, omit_defaults=True):
    """What a channel knows of an incident."""

    episode: str  # its key
    at: float | None = None  # of the last message; None while news is on its way
    behind_since: float | None = None  # when the first episode began that it has not heard of


class Acknowledgement(Struct, frozen=True):
    at: float
    by: str


class Incident(Struct, kw_only=True, omit_defaults=True):
    subject: Subject
    connection: str | None = None
    episode: Episode
    private: bool = False
    opened_at: float
    nobodys_since: float  # escalation counts from here
    grown_at: float  # by an alert
    last_seen_at: float  # the same, or by findings that are held
    lull: float = 0  # the longest time without a finding, since its last alert
    rate: float = 0
    alerts: int = 0  # in this episode; 0 for one that was inherited, and has not grown
    count: int = 0  # of all its findings
    detail: str = ""

    members: dict[str, int] = {}  # the conditions that are still there, each with its count
    peak: int = 0  # the most that there were at once
    became: dict[str, int] = {}  # those that left view unmended, by what they became
    job: str = ""
    failed_run: Run | None = None
    flaps: bool = False
    clear_since: float | None = None

    told: dict[str, Told] = {}  # by channel
    acknowledged: Acknowledgement | None = None
    note: str = ""
    resolved_at: float | None = None
    resolution: Resolution | None = None

    @property
    def id(self) -> str:
        return self.episode.incident

    @property
    def task(self) -> str | None:
        return subjects.about(self.subject).task

    @property
    def is_open(self) -> bool:
        return self.resolved_at is None

    @property
    def left(self) -> int:
        return sum(self.members.values())

    @property
    def size(self) -> int:
        """The conditions that are left, or else all that there were."""
        return self.left if self.is_open and self.members else self.total

    @property
    def total(self) -> int:
        """A condition that flaps is still one."""
        return self.peak if self.flaps and self.peak else self.count

    @property
    def title(self) -> str:
        return self.episode.named(self.size)

    @property
    def mention(self) -> Mention:
        return Mention(episode=self.episode, size=self.size, detail=self.detail)

    def lull_until(self, now: float, findings: Iterable[Finding]) -> float:
        """The longest time without a finding. They go by their own times, as checks may be rare."""
        last = min(self.last_seen_at, now)
        between = sorted(f.time for f in findings if f.time and last < f.time < now)
        gap = max(elapsed(*pair) for pair in pairwise([last, *between, now]))
        return max(self.lull, min(gap + _SEEN_AFTER, elapsed(last, now)))
