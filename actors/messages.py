"""What the actors say to each other."""

from asyncio import Future
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from actors.ports import Brief, Meter, Model, Read, System
from events.model.errors import Fault
from events.model.finding import Finding, PlannedRead, Verdict
from events.model.types import Checked, Event

Rhythm = tuple[str, float]  # a connection and an interval: tasks that share one beat together


class Message(Struct, frozen=True):
    pass


# To the Supervisor, the Scheduler and the Notifier


class Committed(Message, frozen=True):
    events: Sequence[Event]


# To the Scheduler


class Enrol(Message, frozen=True):
    """Replaces what the task asked for before."""

    task: str
    rhythm: Rhythm | None
    alarm: float | None
    now: bool = False  # check it without waiting for the next beat


class RetryAt(Message, frozen=True):
    channel: str
    at: float


class Probe(Message, frozen=True):
    """The connection's settings changed, so an auto-pause need not wait for its slow pace."""

    connection: str


# To a Watcher


class Due(Message, frozen=True):
    at: float


class Trigger(Message, frozen=True):
    """Answered with the fault, "" for a check that succeeded, or None if there is none to make."""

    done: Future[str | None]


class Review(Message, frozen=True):
    """The task, the settings or the time has changed: look at the state again."""

    check_now: bool = False


class Outcome(Message, frozen=True):
    """None: the beat has recorded all there is to say, which is a quiet check or `beat_fault`."""

    request: "Request"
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


class Lost(Message, frozen=True):
    """An actor has failed, and will not answer what it was asked."""

    actor: str


# To a Connection


class Request(Message, frozen=True):
    """Take part in the next beat. Without a read, only reach the system and learn its zone."""

    due: float
    task: str | None = None
    revision: int = 0
    read: Read | None = None
    done: Future[Fault | None] | None = None


class Visit(Message, frozen=True):
    """Use the system outside a beat, still under rule 7. `done` gets the result or the error."""

    call: Callable[[System], Awaitable[Any]]
    done: Future[Any]


# To the Agent


class Judge(Message, frozen=True):
    brief: Brief
    findings: tuple[Finding, ...]


class Plan(Message, frozen=True):
    brief: Brief


class Consult(Message, frozen=True):
    """Use the model for no task, still within the budget and in the log."""

    call: Callable[[Model, Meter], Awaitable[Any]]
    done: Future[Any]


# To the Notifier


class Deliver(Message, frozen=True):
    """End the backoff of one channel, or of all. `done` waits until no attempt is under way."""

    channel: str | None = None
    done: Future[None] | None = None


class Finish(Message, frozen=True):
    """Start nothing more, and say when the attempts under way have ended."""

    done: Future[None]
