"""All that the events add up to. Only `events.apply` changes it."""

from collections.abc import Iterator

from msgspec import Struct

from events.model import format1, lines
from events.model.alert import Alert
from events.model.caution import NO_CAUTION, Caution
from events.model.errors import Fault
from events.model.finding import Backlogs, Dismissal, Finding, PlannedRead
from events.model.incident import Incident, Mention
from events.model.policy import Policy
from events.model.subjects import Subject
from events.model.task import Document, Task
from events.model.types import Assignment, Origin, ReportSigned, Silence, SystemId, Terms

# Raise this once in a release that changes the state. `events.store.upgrade` reads the old one.
STATE_VERSION = 2


class Span(Struct, omit_defaults=True):
    """How long a condition that is held was there."""

    seen_at: float
    gone_at: float | None = None
    became: str = ""


class Turn(Struct, frozen=True, omit_defaults=True):
    """The last time that a scheduled check fell due."""

    late_since: float | None = None
    is_done: bool = False


class Watch(Struct, omit_defaults=True, kw_only=True):
    """A task, and all that is remembered for it."""

    id: str
    number: int
    document: Document
    task: Task | None = None  # None where the document cannot be read
    assignment: Assignment = Assignment()
    plan: tuple[PlannedRead, ...] = ()
    added: int = 0  # log positions
    revision: int = 0  # moves when an edit makes a check in flight worthless
    changed_at: float = 0
    changed_by: Origin | None = None
    ended: bool = False  # by itself, not by removal
    endings: int = 0  # how often it has
    applied: bool = False  # `heartbeat apply` added it
    shelved: int = 0  # the position of the event that holds what it has seen; 0 if that is here
    due_after: float | None = None  # its own times up to here are dealt with
    turns: int = 0  # how many have come
    turn: Turn | None = None

    # What SAP showed. This depends on the readings alone, never on thresholds or cooldowns.
    watched_from: float | None = None  # when it was added or enabled; format 1 does not say
    read_until: float | None = None
    widened: bool = False
    capped: bool = False
    count_from: float = 0  # rule 4 counts occurrences from here
    conditions: dict[str, Finding] = {}
    backlogs: Backlogs = {}  # the rows of those conditions that stand for many
    occurrences: dict[str, Finding] = {}
    cut: bool = False
    value: int | None = None
    note: str = ""
    awaited: int | None = None
    check_count: int = 0
    tried_at: float | None = None
    fault: Fault | None = None  # of the last try
    churn: int = 0  # these three as in `Checked`
    crossed: dict[str, float] = {}
    instances: tuple[str, ...] = ()

    # Unreported findings move from `unjudged` to `dismissed` or `waiting` (for the threshold),
    # then to `held` (by a cooldown or silence), then into an alert.
    unjudged: dict[str, Finding] = {}
    dismissed: dict[str, Dismissal] = {}
    waiting: dict[str, Finding] = {}
    held: dict[str, Finding] = {}
    held_by: tuple[str, ...] = ()
    held_spans: dict[str, Span] = {}
    unapplied: dict[str, str] = {}  # those that were due for judging and were not judged, and why
    partial: bool = False  # some came from a result that was cut
    met: bool = False  # the Agent found the instructions met
    notified_at: float | None = None
    notified: str = ""  # lastNotifiedFindings
    has_orphans: bool = False  # reported conditions that are still to get their incidents
    closed: frozenset[str] = frozenset()  # causes that somebody has closed, which stay quiet

    @property
    def connection(self) -> str | None:
        connection = self.document.get("connectionId")
        return connection if isinstance(connection, str) else None

    @property
    def line(self) -> str:
        return lines.line(self.connection or "", self.assignment.via)

    @property
    def enabled(self) -> bool:
        return self.document.get("enabled") is not False

    @property
    def needs_first_look(self) -> bool:
        """It is new, back, or reads something else now, and should not wait for a beat."""
        return self.tried_at is None or self.widened or self.capped

    @property
    def category(self) -> str | None:
        """Its own, or else that of its check."""
        own = self.task.category if self.task else None
        return own or self.assignment.category or None

    @property
    def name(self) -> str:
        return str(self.document.get("description") or self.id)

    def seen(self, finding: str) -> Finding | None:
        return self.conditions.get(finding) or self.occurrences.get(finding)

    def has_cleared(self, finding: Finding) -> bool:
        return finding.occurred is None and finding.id not in self.conditions

    def reported_conditions(self) -> list[Finding]:
        untold = {*self.unjudged, *self.dismissed, *self.waiting, *self.held}
        return [finding for id, finding in self.conditions.items() if id not in untold]


class Health(Struct, omit_defaults=True):
    """Something that is failing now. What is well has no entry."""

    since: float
    tried_at: float
    fault: Fault
    errors: int = 0  # in a row
    told: bool = False  # a problem went out, so a recovery is owed
    paused: bool = False
    blocked: bool = False  # rule 7


class Delivery(Struct, omit_defaults=True):
    alert: Alert
    attempts: int = 0
    refusals: int = 0
    reached: tuple[str, ...] = ()  # recipients
    missing: tuple[str, ...] = ()
    position: int = 0  # if set, the alert lacks its findings, and that event has them

    @property
    def is_set_aside(self) -> bool:
        return bool(self.refusals or self.missing)


class Repeats(Struct):
    """The timer for one system's repeats on a paced channel."""

    told_at: float  # of the last message about the system
    sent: int = 0  # messages with repeats alone, since its last news


class Pace(Struct, omit_defaults=True):
    """What one paced channel was last sent."""

    repeats: dict[str, Repeats] = {}  # by system
    trouble_at: float = 0  # of the last message with a problem or a recovery of systems
    troubled: tuple[str, ...] = ()


class Mirrored(Struct, omit_defaults=True):
    """An episode that a channel which keeps state has open."""

    alert: Alert  # the last that told of it, cut down to this one
    acknowledged: bool = False


class Tally(Struct, omit_defaults=True):
    """One system since the last digest."""

    checked: int = 0
    failed: int = 0
    found: int = 0
    dismissed: int = 0


class State(Struct, omit_defaults=True, kw_only=True):
    log_id: str = ""
    position: int = 0  # of the last event
    at: float = 0
    running: bool = False
    paused: Origin | None = None
    paused_until: float | None = None
    paused_for: str = ""  # the reason
    terms: Terms = Terms(**format1.TERMS)
    policy: Policy = Policy()
    zones: dict[str, str] = {}
    systems: dict[str, SystemId] = {}
    cautions: dict[str, Caution] = {}  # by line
    last_success: dict[str, float] = {}  # by line

    tasks: dict[str, Watch] = {}
    gone: dict[str, Watch] = {}  # kept, so that adding one again repeats no alert
    numbers: list[str] = []  # task ids by number
    watchlist_position: int = 0  # what heartbeat.json names
    saves: dict[int, dict[str, Document | None]] = {}  # by the position that they named
    merged_at: dict[int, int] = {}  # where in the log each of those was last merged
    save_digests: list[str] = []  # of the latest saves
    file_extras: Document = {}
    declined: dict[str, str] = {}  # of the last save, by task
    declined_at: float = 0

    health: dict[Subject, Health] = {}
    silences: dict[str, Silence] = {}
    maintained: dict[str, dict[str, float]] = {}  # by window and system: the start of the last
    pending: dict[str, dict[str, Delivery]] = {}  # by channel, then alert; oldest first
    # Alerts that have reached nobody: those that a channel is or was owed, and the others.
    unheard: dict[str, Delivery] = {}
    unrouted: dict[str, Delivery] = {}
    paces: dict[str, Pace] = {}  # by channel
    mirrored: dict[str, dict[str, Mirrored]] = {}  # by channel, then the episode's key

    incidents: dict[Subject, dict[str, Incident]] = {}  # by cause; with those that just resolved
    signed: ReportSigned | None = None

    tokens_day: int = 0  # days since the epoch
    tokens: int = 0
    digest_at: float = 0
    tallies: dict[str, Tally] = {}

    def silence(self, connection: str | None, task: str | None, now: float) -> Silence | None:
        """Of the silences that cover this system or task, the one that ends last."""
        if not self.silences:
            return None
        running = (each for each in self.silences.values() if each.since <= now < each.until)
        covering = (silence for silence in running if silence.covers(connection, task))
        return max(covering, key=lambda silence: silence.until, default=None)

    def is_paused(self, now: float) -> bool:
        return self.paused is not None and (self.paused_until is None or now < self.paused_until)

    def watch(self, task: str | None) -> Watch | None:
        """A task that is on the watchlist, or was."""
        return self.tasks.get(task or "") or self.gone.get(task or "")

    def incident(self, subject: Subject, cause: str) -> Incident | None:
        of_subject = self.incidents.get(subject)
        return of_subject.get(cause) if of_subject else None

    def mentioned(self, alert: Alert, mention: Mention) -> Incident | None:
        """None once it is forgotten."""
        incident = self.incident(alert.subject, mention.episode.cause)
        return incident if incident and incident.id == mention.episode.incident else None

    def open_incidents(self, subject: Subject | None = None) -> Iterator[Incident]:
        tables = self.incidents.values() if subject is None else [self.incidents.get(subject, {})]
        for of_subject in tables:
            for incident in of_subject.values():
                if incident.is_open:
                    yield incident

    def caution(self, connection: str) -> Caution:
        return self.cautions.get(connection, NO_CAUTION)

    def tokens_spent(self, now: float) -> int:
        return self.tokens if self.tokens_day == now // 86400 else 0

    def is_private(self, watch: Watch | None, connection: str | None) -> bool:
        """Whether what was read for this task or system must be kept from any model."""
        if watch and watch.assignment.private:
            return True
        system = self.policy.connections.get(connection or "")
        return system is not None and not system.share_with_model
