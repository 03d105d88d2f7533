"""An alert, and its public JSON form."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NotRequired, TypedDict

from msgspec import Struct

from events.model.exposure import Notice, Open, SystemName
from events.model.finding import Finding
from events.model.subjects import Subject
from events.model.times import iso

AlertKind = Literal["finding", "reminder", "done", "problem", "recovery", "digest"]
Priority = Literal["high", "medium", "low"]
DeliveryOutcome = Literal[
    "delivered",
    "partial",  # some of the channel's recipients have it
    "failed",  # the receiver could not be reached, or takes nothing now
    "refused",  # the receiver found fault with the message
    "skipped",  # there is no desktop to show it on
]

FINDINGS_SHOWN = 100


class Alert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The title says what and how many; the body adds the system, since when, and details."""

    id: str
    at: float
    kind: AlertKind
    priority: Priority
    title: str
    body: str
    subject: Subject  # a recovery has that of the problem that it ends
    task: str | None = None
    connection: str | None = None
    category: str | None = None
    count: int = 0
    findings: tuple[Finding, ...] = ()  # all of them
    private: bool = False  # holds data that no model may see

    @property
    def headline(self) -> str:
        """The title with its system, for a subject line or a lock screen."""
        system = (self.connection or "").upper()
        return self.title if self.title.startswith(system) else f"{system}: {self.title}"


class Missed(Struct, frozen=True):
    """A recipient that did not get an alert which others of its channel have."""

    recipient: str
    detail: str
    lasting: bool = False  # the receiver says that waiting will not help


class Attempt(Struct, frozen=True):
    """What came of sending an alert. It enters the log, so it holds no secret."""

    outcome: DeliveryOutcome
    detail: str = ""
    retry_after: float = 0  # seconds, where the receiver asked for a pause
    # Of a partial one: the recipients that have the alert by now, and the others.
    reached: tuple[str, ...] = ()
    missed: tuple[Missed, ...] = ()


class FindingJson(TypedDict):
    id: str
    summary: str


class AlertJson(TypedDict):
    id: Open[str]
    kind: Open[AlertKind]
    taskId: Open[str | None]
    connectionId: SystemName[str | None]
    priority: Open[Priority]
    title: Notice[str]
    body: str
    count: int
    findings: list[FindingJson]
    raisedAt: Open[str]
    private: NotRequired[Open[bool]]


def findings_json(findings: Iterable[Finding]) -> list[FindingJson]:
    shown = islice(findings, FINDINGS_SHOWN)
    return [{"id": finding.id, "summary": finding.summary} for finding in shown]


def alert_json(alert: Alert) -> AlertJson:
    """As a webhook gets it."""
    return {
        "id": alert.id,
        "kind": alert.kind,
        "taskId": alert.task,
        "connectionId": alert.connection,
        "priority": alert.priority,
        "title": alert.title,
        "body": alert.body,
        "count": alert.count,
        "findings": findings_json(alert.findings),
        "raisedAt": iso(alert.at),
    }


def marked_json(alert: Alert) -> AlertJson:
    """As a result holds it."""
    result = alert_json(alert)
    if alert.private:
        result["private"] = True
    return result
