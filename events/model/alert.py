"""An alert, and its public JSON form."""

from typing import Any, Literal

from msgspec import Struct

from events.model.finding import Finding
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
    # What it is about: "task:ID", "connection:ID", "channel:NAME", "model", "file:NAME", "digest".
    # A recovery has the subject of the problem that it ends.
    subject: str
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


def alert_json(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "kind": alert.kind,
        "taskId": alert.task,
        "connectionId": alert.connection,
        "priority": alert.priority,
        "title": alert.title,
        "body": alert.body,
        "count": alert.count,
        "findings": [{"id": f.id, "summary": f.summary} for f in alert.findings[:FINDINGS_SHOWN]],
        "raisedAt": iso(alert.at),
    }
