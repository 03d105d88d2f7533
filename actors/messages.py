"""What the actors say to each other."""

from asyncio import Future
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from actors.ports import Brief, Meter, Read
from events.model.errors import Fault
from events.model.finding import Finding, PlannedRead, Verdict
from events.model.hours import ActiveHours
from events.model.types import Checked, Event


class Cadence(NamedTuple):
    """Tasks that share one are checked in the same beats."""

    line: str
    interval: float
    hours: ActiveHours | None = None  # their own


class Message(Struct, frozen=True):
    pass


# To the Supervisor, the Scheduler and the Notifier


class Committed(Message, frozen=True):
    events: Sequence[Event]


# To the Scheduler


class Schedule(Message, frozen=True):
    """Replaces what the task asked for before."""

    task: str
    cadence: Cadence | None
    alarm: float | None
    check_now: bool = False  # without waiting for the next beat


class RetryAt(Message, frozen=True):
    channel: str
    at: float


class FollowUpAt(Message, frozen=True):
    at: float | None


class Probe(Message, frozen=True):
    """The connection's settings changed, so an auto-pause need not wait for its slow pace."""

    connection: str


# To a Watcher


class Due(Message, frozen=True):
    at: float


class Triggered(Struct, frozen=True):
    """How a `Trigger` ended. With neither field, there was no check to make."""

    checked: bool = False
    error: str | None = None


class Trigger(Message, frozen=True):
    done: Future[Triggered]


class Review(Message, frozen=True):
    """The task, the settings or the time has changed: look at the state again."""

    check_now: bool = False


class CheckResult(Message, frozen=True):
    """With no result, the beat has recorded all there is to say: a quiet check, or its fault."""

    request: "JoinBeat"
    result: Checked | Fault | None = None
    beat_fault: Fault | None = None


class Answered(Message, frozen=True):
    findings: tuple[str, ...]
    verdict: Verdict
    why_not: str = ""


class PlanMade(Message, frozen=True):
    brief: Brief
    plan: tuple[PlannedRead, ...] | Fault


class Fetched(Message, frozen=True):
    """What the log holds at the position where the task's memory was shelved."""

    position: int
    event: Event | None


class ConnectionLost(Message, frozen=True):
    """It has failed, and will not answer what it was asked."""


class AgentLost(Message, frozen=True):
    """The same."""


# To a Connection


class JoinBeat(Message, frozen=True):
    """Take part in the next beat. Without a read, only reach the system and learn its zone."""

    due: float
    task: str | None = None
    revision: int = 0
    read: Read[Any] | None = None
    done: Future[Fault | None] | None = None


class UseSystem(Message, frozen=True):
    """Run `work` outside a beat, if rule 7 allows. `done` gets the result or the error."""

    work: Callable[[], Awaitable[Any]]
    done: Future[Any]


# To the Agent


class Judge(Message, frozen=True):
    brief: Brief
    findings: tuple[Finding, ...]


class Plan(Message, frozen=True):
    brief: Brief


class UseModel(Message, frozen=True):
    """Run `work` for no task, still within the budget and in the log."""

    work: Callable[[Meter], Awaitable[Any]]
    done: Future[Any]


# To the Notifier


class Deliver(Message, frozen=True):
    """End the backoff of one channel, or of all.

    With `done`, no message waits to gather more, and it is set once no attempt is under way.
    """

    channel: str | None = None
    done: Future[None] | None = None


class FollowUp(Message, frozen=True):
    """Something may have fallen due for an incident."""


class Finish(Message, frozen=True):
    """Start nothing more, and say when the attempts under way have ended."""

    done: Future[None]
