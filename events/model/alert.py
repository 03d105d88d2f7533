"""An alert, and its public JSON form."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NotRequired, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from events.model.exposure import Notice, Open, SystemName
from events.model.finding import Finding
from events.model.incident import Labels, Mention, Priority
from events.model.subjects import Subject
from events.model.text import with_system
from events.model.times import iso

AlertKind = Literal["finding", "resolved", "reminder", "done", "problem", "recovery", "digest"]
# A notice has the form of an alert, and tells one channel how an incident stands.
Purpose = Literal["escalation", "still-open", "acknowledged", "ended"]
DeliveryOutcome = Literal[
    "delivered",
    "partial",  # some of the channel's recipients have it
    "failed",  # the receiver could not be reached, or takes nothing now
    "refused",  # the receiver found fault with the message
    "skipped",  # there is no desktop to show it on
]

FINDINGS_SHOWN = 100
INCIDENTS_SHOWN = 5  # in a line that can be pasted into a terminal
RANKS: dict[Priority, int] = {"high": 0, "medium": 1, "low": 2}


class Alert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The title names the thing, and the body gives the details."""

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
    mentions: tuple[Mention, ...] = ()
    labels: Labels = {}
    runbook: str = ""
    task_name: str = ""
    zone: str = ""  # in which it gives times; format 1 does not say
    notice: Purpose | None = None
    parts: tuple[str, ...] = ()  # the alerts of a message that combines several

    @property
    def incidents(self) -> list[str]:
        return [mention.episode.incident for mention in self.mentions]

    @property
    def is_an_ending(self) -> bool:
        return self.kind in ("resolved", "recovery")

    @property
    def is_a_repeat(self) -> bool:
        """It only adds to incidents that are open."""
        if self.kind != "finding" or self.notice or not self.mentions:
            return False
        return sum(mention.count for mention in self.mentions if not mention.news) == self.count

    @property
    def is_news(self) -> bool:
        return not self.is_a_repeat and self.notice != "still-open"

    @property
    def headline(self) -> str:
        """The title with its system, for a subject line or a lock screen."""
        return with_system(self.title, self.connection)

    @property
    def details(self) -> str:
        lines = [self.body]
        if self.task_name not in self.title and self.task_name != self.task:
            lines.append(f"Task: {self.task_name}")
        if self.runbook and not self.is_an_ending:
            lines.append(f"Runbook: {self.runbook}")
        return "\n".join(filter(None, lines))

    @property
    def text(self) -> str:
        """What a person reads under the headline."""
        if self.parts:
            return self.body
        if self.mentions and not self.is_an_ending:
            return f"{self.details}\n{how_to_acknowledge(self.incidents)}".strip()
        return self.details

    def about_one(self, mention: Mention) -> "Alert":
        """For a channel that shows each incident by itself."""
        body = self.body if len(self.mentions) == 1 and self.body else mention.detail
        return replace(self, title=mention.title, body=body, mentions=(mention,))


def how_to_acknowledge(incidents: list[str]) -> str:
    if len(incidents) > INCIDENTS_SHOWN:
        return "To see and take them: heartbeat open"
    return f"To take {'them' if incidents[1:] else 'it'}: heartbeat ack {' '.join(incidents)}"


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
    in_doubt: bool = False  # no answer came, so it may have arrived


class FindingJson(TypedDict):
    id: str
    summary: str
    why: NotRequired[str]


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
    incidents: NotRequired[Open[list[str]]]
    labels: NotRequired[Open[Labels]]
    runbook: NotRequired[Open[str]]
    notice: NotRequired[Open[Purpose]]
    alerts: NotRequired[Open[list[str]]]
    private: NotRequired[Open[bool]]


def findings_json(findings: Iterable[Finding]) -> list[FindingJson]:
    return list(map(_finding_json, islice(findings, FINDINGS_SHOWN)))


def _finding_json(finding: Finding) -> FindingJson:
    shown: FindingJson = {"id": finding.id, "summary": finding.summary}
    if finding.why:
        shown["why"] = finding.why
    return shown


def _body_by_itself(alert: Alert) -> str:
    """A program may pass on the title and the body alone, so the two name the system and task."""
    if not (alert.task_name and alert.connection):
        return alert.body
    heading = f"{alert.connection.upper()}: {alert.task_name}"
    if alert.task_name in alert.title:
        heading = f"On {alert.connection.upper()}"
    return f"{heading}\n{alert.body}".strip()


def _plain_json(alert: Alert) -> AlertJson:
    result: AlertJson = {
        "id": alert.id,
        "kind": alert.kind,
        "taskId": alert.task,
        "connectionId": alert.connection,
        "priority": alert.priority,
        "title": alert.title,
        "body": _body_by_itself(alert),
        "count": alert.count,
        "findings": findings_json(alert.findings),
        "raisedAt": iso(alert.at),
    }
    if alert.runbook:
        result["runbook"] = alert.runbook
    if alert.notice:
        result["notice"] = alert.notice
    if alert.parts:
        result["alerts"] = list(alert.parts)
    return result


def alert_json(alert: Alert) -> AlertJson:
    """As a webhook gets it."""
    return {**_plain_json(alert), "incidents": alert.incidents, "labels": alert.labels}


def marked_json(alert: Alert) -> AlertJson:
    """As a result holds it. An alert from before there were incidents reads as it always did."""
    result = alert_json(alert) if alert.zone else _plain_json(alert)
    if alert.private:
        result["private"] = True
    return result
