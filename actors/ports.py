"""What the actors need from outside. `heartbeat.service.wiring` supplies the real ones."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from events.model.alert import Alert, Attempt
from events.model.caution import Caution
from events.model.errors import Fault
from events.model.finding import (
    Exchange,
    Finding,
    Measure,
    PlannedRead,
    Reading,
    Run,
    Verdict,
    Window,
)
from events.model.task import Task
from events.model.types import SystemId
from events.rules.assignment import Assign, Check

C = TypeVar("C", bound=Check)  # the adapters' own type of check


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Wall time, which may jump either way."""

    def monotonic(self) -> float: ...

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer: ...


class Read(Struct, Generic[C], frozen=True, gc=False):
    check: C
    window: Window
    # What is to be followed up: its conditions, should they go, and jobs that have failed.
    conditions: Mapping[str, Finding] | None = None
    failed_jobs: Mapping[str, Run] | None = None
    task: str = ""
    backlogs: Mapping[str, str] | None = None  # as in `Watch`
    occurrences: Mapping[str, Finding] | None = None  # if given, new findings get their causes


class BeatResult(Struct, frozen=True):
    """What one beat read."""

    outcomes: Sequence[Reading | Fault]  # one for each read, in order
    read_at: float  # SAP's clock when the reads began
    zone: str | None  # the system's zone; None if it would not say
    system: SystemId
    # The verdict of the dump feed's cross-check: why the feed is blind, "" if it can
    # see, None if there was none in this beat.
    blind: str | None = None


class Keeper(Protocol):
    """Holds one system's `Caution`, for longer than any client lives."""

    caution: Caution


class System(Protocol[C]):
    """One SAP system. Several beats may read it at once."""

    @property
    def requests(self) -> int:
        """How many requests it has sent so far."""

    async def read(self, reads: Sequence[Read[C]], shown_in: str | None = None) -> BeatResult:
        """Merge and make the reads; with none, only log on and learn the zone.

        Findings give their times in the zone `shown_in`, or else in the system's.

        Raises `Trouble` when the system cannot be reached or logged on to. After a refused logon
        it raises that again, without contacting SAP, until `allow_logon`.
        """

    def allow_logon(self) -> None: ...

    def forget(self) -> None:
        """Ask again for what it remembers of the system, such as its clock."""

    def use_keeper(self, keeper: Keeper) -> None: ...

    async def close(self) -> None: ...


class ControlPort(System[C], Protocol[C]):
    """A system's sapcontrol."""

    async def diagnose(self) -> str:
        """Why ADT or RFC may be down, as a sentence. It is empty if not known, and is soon back."""


class Meter(Protocol):
    """Stands between the model and the day's budget and the log."""

    def allow(self, tokens: int) -> None:
        """Called before each request with its estimated cost. Raises `Trouble` past the budget."""

    def record(self, exchange: Exchange) -> None:
        """Called after each request, whatever came of it."""


class Brief(Struct, frozen=True):
    """What the model is told about a task."""

    task: Task
    instructions: tuple[str, ...]  # the user's own words, the only grounds for a dismissal
    now: float
    zone: str
    full_sql: bool = True  # else reads are limited to one table, without aggregates


class Model(Protocol):
    """Both calls end within a deadline, and raise `Trouble` for all that can go wrong."""

    async def judge(self, brief: Brief, findings: Sequence[Finding], meter: Meter) -> Verdict: ...

    async def plan(
        self, brief: Brief, read: Callable[[PlannedRead], Awaitable[Reading]], meter: Meter
    ) -> tuple[PlannedRead, ...]:
        """Work out which reads answer a free-form task. `read` raises `Trouble` if one fails."""


class Channel(Protocol):
    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        """One attempt, within a deadline. Whatever goes wrong is an outcome, not an exception.

        The recipients in `reached` have the alert from an earlier attempt, and are left out.
        """

    async def refresh(self, still_open: Sequence[Alert]) -> Attempt:
        """Tell a receiver that forgets at a restart what is open. Any other needs nothing."""

    async def close(self) -> None: ...


class Outside(Protocol):
    """The adapters in force now. They change with the settings, and outlive any actor."""

    @property
    def assign(self) -> Assign[Check]: ...

    def system(self, connection: str) -> System[Any]: ...

    def control(self, connection: str) -> ControlPort[Any]: ...

    def channel(self, name: str) -> Channel: ...

    def model(self) -> Model: ...


class Observer(Protocol):
    """Hears what is worth measuring and is not in the log."""

    def beat(self, connection: str, lag: float, seconds: float) -> None: ...

    def skipped(self, connection: str) -> None:
        """A check fell due while the one before it was still running."""

    def measured(self, task: str, measures: Sequence[Measure]) -> None:
        """These replace the task's earlier ones."""

    def restarted(self, actor: str) -> None: ...
