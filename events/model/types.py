"""The events. Their tags and field names are the stored format: see docs/architecture.md."""

from fnmatch import fnmatchcase
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from events.model import lines
from events.model.alert import Alert, DeliveryOutcome
from events.model.caution import Caution
from events.model.errors import Fault
from events.model.finding import Backlogs, Exchange, Finding, PlannedRead, Rule, Verdict
from events.model.incident import Resolution
from events.model.policy import Policy
from events.model.schedule import Schedule
from events.model.subjects import Subject
from events.model.task import Document, Task

Via = Literal["cli", "http", "mcp", "ask", "apply", "file", "service"]
Ending = Literal["reminded", "done", "expired", "max-checks"]
HoldReason = Literal["cooldown", "silenced"]
# What a paced channel lets an alert wait for, beyond the seconds in which a message gathers.
Wait = Literal["repeat", "acknowledged", "silence", "other-systems"]


class Origin(Struct, frozen=True):
    """Who made a change, as their own client names them, and through which interface."""

    by: str
    via: Via


SERVICE = Origin("heartbeat", "service")


class Assignment(Struct, frozen=True, omit_defaults=True, gc=False):
    """Which check a task got, or why it got none."""

    type: str = ""  # a built-in's, or "reminder", "query" or "agent"
    label: str = ""  # for people, such as "release of DEVK900001"
    judged: bool = False  # the task's instructions are for the model to apply to new findings
    private: bool = False  # it reads tables that no model may see
    problem: str = ""
    cross_client: bool = False  # it finds the same in every client of a system
    category: str = ""  # the check's own
    key: str = ""  # the same for checks that find the same; format 1 has only the label for that
    zone: str = ""  # of the task's schedule
    deadline: Schedule | None = None  # of its check
    via: str = ""  # "sapcontrol", or empty for ADT or RFC
    slower: int = 1  # it is dear, and so by default is read at every so many beats
    transaction: str = ""  # which shows its findings
    rules: tuple[Rule, ...] = ()  # the instructions that code applies, and the model never sees

    @property
    def sifts(self) -> bool:
        return any(rule.sifts for rule in self.rules)


class SystemId(Struct, frozen=True, omit_defaults=True):
    """What a connection leads to. The id is empty where the system will not say."""

    sid: str = ""
    client: str = ""
    address: str = ""  # as in `ConnectionPolicy`

    def __str__(self) -> str:
        return f"{self.sid}, client {self.client}" if self.client else self.sid


class Silence(Struct, frozen=True, omit_defaults=True):
    id: str
    until: float
    reason: str
    task: str | None = None
    connections: tuple[str, ...] = ()  # patterns
    since: float = 0  # if it was planned
    window: str = ""  # the maintenance that it is one time of

    def covers(self, connection: str | None, task: str | None) -> bool:
        if task and self.task == task:
            return True
        if connection is None:
            return False
        return any(fnmatchcase(connection, pattern) for pattern in self.connections)


class Carried(Struct, frozen=True, omit_defaults=True):
    """Bookkeeping that came with a task from a file that this log did not write."""

    check_count: int = 0
    notified_at: float | None = None


class Terms(Struct, frozen=True):
    """The figures that give events their meaning. Lengths of time are in seconds."""

    look_back: float  # over which occurrences count towards a threshold
    memory: float  # for which an occurrence is remembered
    saves_kept: int  # copies of heartbeat.json whose last save is remembered
    alive_every: float  # a running service leaves no longer gap in the log
    # For which an alert that no channel takes waits for one. With 0, no alert is kept track of.
    owed_for: float = 0
    incidents: bool = False  # there are any


class Event(Struct, frozen=True, omit_defaults=True, tag_field="type", gc=False):
    at: float


class LogCreated(Event, frozen=True, tag="log-created"):
    id: str


class ServiceStarted(Event, frozen=True, tag="service-started"):
    version: str


class ServiceStopped(Event, frozen=True, tag="service-stopped"):
    # Set where the next process to open the log finds that the service never said goodbye.
    crashed_after: float | None = None


class Alive(Event, frozen=True, tag="alive"):
    """Written after a stretch with no other event, so that a gap in the log means "down"."""


class TermsChanged(Event, frozen=True, tag="terms-changed"):
    terms: Terms


class SettingsChanged(Event, frozen=True, tag="settings-changed"):
    policy: Policy
    origin: Origin


class ZoneLearnt(Event, frozen=True, tag="zone-learnt"):
    connection: str
    zone: str  # empty where the system could not be asked, or would not say


class SystemLearnt(Event, frozen=True, tag="system-learnt"):
    connection: str
    system: SystemId
    afresh: tuple[str, ...] = ()  # the tasks whose memory is of another system


class CautionChanged(Event, frozen=True, tag="caution-changed"):
    connection: str  # a line
    caution: Caution


class TaskAdded(Event, frozen=True, tag="task-added"):
    task: str
    number: int  # stands for the task in beats
    document: Document
    origin: Origin
    carried: Carried | None = None
    # What the document meant to the release that took it in; None if it was invalid.
    understood: Task | UnsetType | None = UNSET
    begins: bool = False  # watching begins now, however late the first check succeeds


class TaskEdited(Event, frozen=True, tag="task-edited"):
    task: str
    document: Document
    origin: Origin
    understood: Task | UnsetType | None = UNSET
    begins: bool = False  # watching begins now, however late the first check succeeds


class TaskRemoved(Event, frozen=True, tag="task-removed"):
    task: str
    origin: Origin


class TaskEnded(Event, frozen=True, tag="task-ended"):
    task: str
    why: Ending
    times: int = 0  # that a task with this id has now ended


class Shelved(Event, frozen=True, tag="shelved"):
    """What a task that has left had seen stays here, and leaves the state."""

    task: str
    seen: tuple[Finding, ...]
    waiting: tuple[str, ...] = ()  # of these, the ones below the threshold
    backlogs: Backlogs = {}


class Recalled(Event, frozen=True, tag="recalled"):
    """The task is back, and gets what was shelved."""

    task: str
    seen: tuple[Finding, ...]
    waiting: tuple[str, ...] = ()
    backlogs: Backlogs = {}


class CheckAssigned(Event, frozen=True, tag="check-assigned"):
    task: str
    assignment: Assignment


class FellDue(Event, frozen=True, tag="fell-due"):
    """One of a task's own times has come. It stands for any that were missed before it."""

    task: str
    due: float
    late_since: float | None = None  # the first that it stands for, if that is some time ago


class FileSaved(Event, frozen=True, tag="file-saved"):
    """Someone saved heartbeat.json. The next save of the same copy merges against this one."""

    shows: int  # the log position that the copy named; 0 for none
    changes: dict[str, Document | None]  # against its base; None is a deleted task
    extras: Document  # unknown fields at the top of the file
    declined: dict[str, str] = {}  # by task: what of the copy was not taken, and why
    merged_at: int = 0  # the log position after its changes
    digest: str = ""  # of its tasks, to know it when it is put back


class Beat(Event, frozen=True, tag="beat"):
    """A round of checks. `tasks` found nothing new or, where there is a fault, could not run."""

    connection: str
    tasks: tuple[int, ...] = ()
    read_at: float = 0
    fault: Fault | None = None
    via: str = ""

    @property
    def line(self) -> str:
        return lines.line(self.connection, self.via)


class Checked(Event, frozen=True, tag="checked"):
    """A check whose result differs from the one before it."""

    task: str
    read_at: float
    appeared: tuple[Finding, ...] = ()
    changed: tuple[Finding, ...] = ()  # unreported findings whose summary has moved on
    cleared: tuple[str, ...] = ()
    cut: bool = False
    value: int | None = None
    note: str = ""
    awaited: int | None = None
    became: dict[str, tuple[str, ...]] = {}  # as in `Reading`, of those that cleared
    mended: tuple[str, ...] = ()
    churn: int = 0  # checks in a row in which a query's rows were replaced by others
    backlogs: Backlogs = {}  # as in `Reading`
    left: dict[str, tuple[str, ...]] = {}
    crossed: dict[str, float] = {}  # limits that have yet to hold for long enough, and since when
    instances: tuple[str, ...] = ()  # all that the system has ever listed


class Gathered(Event, frozen=True, tag="gathered"):
    """Conditions that were reported singly are remembered as backlogs from now on."""

    task: str
    findings: tuple[Finding, ...]
    backlogs: Backlogs


class CheckFailed(Event, frozen=True, tag="check-failed"):
    task: str
    fault: Fault


class Planned(Event, frozen=True, tag="planned"):
    task: str
    reads: tuple[PlannedRead, ...]


class ModelAsked(Event, frozen=True, tag="model-asked"):
    task: str | None
    exchange: Exchange


class Judged(Event, frozen=True, tag="judged"):
    task: str
    findings: tuple[str, ...]
    verdict: Verdict
    why_not: str = ""  # why findings that the verdict leaves out were not judged
    by: Literal["model", "code"] = "model"


class FindingsHeld(Event, frozen=True, tag="findings-held"):
    task: str
    findings: tuple[str, ...]
    reason: HoldReason
    by: str = ""  # in words, such as: the cooldown of 30m


class AlertRaised(Event, frozen=True, tag="alert-raised"):
    alert: Alert
    channels: tuple[str, ...]


class NoticeRaised(Event, frozen=True, tag="notice-raised"):
    notice: Alert
    channel: str


class IncidentsInherited(Event, frozen=True, tag="incidents-inherited"):
    """What was reported before, and is still there, opens incidents without an alert."""

    untold: Alert


class IncidentEvent(Event, frozen=True):
    incident: str
    subject: Subject
    cause: str


class IncidentAcknowledged(IncidentEvent, frozen=True, tag="incident-acknowledged"):
    origin: Origin
    note: str = ""


class IncidentClear(IncidentEvent, frozen=True, tag="incident-clear"):
    """Nothing of it is left, or something is again, while it may not resolve."""

    clear: bool


class IncidentResolved(IncidentEvent, frozen=True, tag="incident-resolved"):
    how: Resolution
    origin: Origin = SERVICE
    note: str = ""


class IncidentsForgotten(Event, frozen=True, tag="incidents-forgotten"):
    """Those that can no longer be reopened leave the state."""

    resolved_by: float


class ReportSigned(Event, frozen=True, tag="report-signed"):
    head: str  # of the log that the report was made from
    position: int
    until: float  # it tells what happened up to then
    origin: Origin
    note: str = ""


class DeliveryTried(Event, frozen=True, tag="delivery-tried"):
    alert: str
    channel: str
    outcome: DeliveryOutcome
    detail: str = ""
    still_owed: bool = False  # format 1 does not say: there, only "failed" is
    reached: tuple[str, ...] = ()  # recipients, of a partial one
    missing: tuple[str, ...] = ()
    # On a paced channel: the message, and its other alerts unless it changed nothing for them.
    message: str = ""
    along: tuple[str, ...] = ()
    waited: dict[Wait, tuple[str, ...]] = {}

    @property
    def alerts(self) -> tuple[str, ...]:
        return (self.alert, *self.along)

    @property
    def settles(self) -> bool:
        return not self.still_owed and self.outcome != "failed"


class Rerouted(Event, frozen=True, tag="rerouted"):
    """A channel left the settings; its undelivered alert goes to these instead, if any."""

    alert: str
    channel: str
    to: tuple[str, ...]


class Routed(Event, frozen=True, tag="routed"):
    """An alert that has reached nobody is now owed to these channels too."""

    alert: str
    to: tuple[str, ...]


class Failed(Event, frozen=True, tag="failed"):
    """Trouble with anything but a beat, a check or a delivery, which have their own events."""

    subject: Subject
    fault: Fault


class AutoPaused(Event, frozen=True, tag="auto-paused"):
    subject: Subject


class LogonBlocked(Event, frozen=True, tag="logon-blocked"):
    connection: str


class Recovered(Event, frozen=True, tag="recovered"):
    subject: Subject


class Paused(Event, frozen=True, tag="paused"):
    origin: Origin
    until: float | None = None
    reason: str = ""


class Resumed(Event, frozen=True, tag="resumed"):
    subject: Subject | None  # None lifts a `Paused`
    origin: Origin


class Silenced(Event, frozen=True, tag="silenced"):
    silence: Silence
    origin: Origin


class SilenceEnded(Event, frozen=True, tag="silence-ended"):
    silence: str
    origin: Origin


TaskChange = TaskAdded | TaskEdited | TaskRemoved | TaskEnded

AnyEvent = (
    LogCreated
    | ServiceStarted
    | ServiceStopped
    | Alive
    | TermsChanged
    | SettingsChanged
    | ZoneLearnt
    | SystemLearnt
    | CautionChanged
    | TaskChange
    | Shelved
    | Recalled
    | CheckAssigned
    | FellDue
    | FileSaved
    | Beat
    | Checked
    | Gathered
    | CheckFailed
    | Planned
    | ModelAsked
    | Judged
    | FindingsHeld
    | AlertRaised
    | NoticeRaised
    | IncidentsInherited
    | IncidentAcknowledged
    | IncidentClear
    | IncidentResolved
    | IncidentsForgotten
    | ReportSigned
    | DeliveryTried
    | Rerouted
    | Routed
    | Failed
    | AutoPaused
    | LogonBlocked
    | Recovered
    | Paused
    | Resumed
    | Silenced
    | SilenceEnded
)
