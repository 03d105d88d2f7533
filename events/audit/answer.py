"""What `why` answers, as data."""

from typing import NotRequired, TypedDict

from events.audit.alerts import StoryJson
from events.audit.incidents import PastIncidentJson
from events.model.alert import FindingJson
from events.model.exposure import Notice, Open
from events.model.task import Document
from events.projections.tasks import ListedTask


class ChangeJson(TypedDict):
    at: str
    change: str
    by: str
    via: str


class CheckJson(TypedDict):
    at: str
    result: str
    error: str | None
    count: int
    cut: bool
    findings: list[FindingJson]
    new: list[FindingJson]
    held: list[FindingJson]
    belowThreshold: list[FindingJson]


class DismissalJson(TypedDict):
    id: str
    instruction: str
    reason: str


class VerdictJson(TypedDict):
    at: str
    model: str | None
    kept: list[str]
    dismissed: list[DismissalJson]
    notApplied: str | None


class StepJson(TypedDict):
    at: str
    text: str


class Answer(TypedDict):
    reason: Open[str]
    summary: str
    rule: Open[str]
    explanation: Notice[str]
    at: Open[str]
    taskId: Open[str | None]
    task: ListedTask | None
    changes: Open[list[ChangeJson]]
    settings: Document
    settingsChange: ChangeJson | None
    lastCheck: CheckJson | None
    verdict: VerdictJson | None
    logPosition: int
    private: NotRequired[Open[bool]]
    alert: NotRequired[StoryJson | None]
    # Of a task
    also: NotRequired[list[str]]
    problemAlert: NotRequired[StoryJson | None]
    nextAlert: NotRequired[StoryJson | None]
    # Of an incident, a system or a text: the last 100
    incidents: NotRequired[list[PastIncidentJson]]
    alerts: NotRequired[list[StoryJson]]
    # Of an alert
    steps: NotRequired[list[StepJson]]
