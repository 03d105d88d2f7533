"""What the actors need from outside. `heartbeat.service.wiring` supplies the real ones."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from msgspec import Struct

from events.model.alert import Alert, Attempt
from events.model.caution import Caution
from events.model.errors import Fault
from events.model.finding import Exchange, Finding, PlannedRead, Reading, Verdict, Window
from events.model.policy import Policy
from events.model.task import Task
from events.model.types import SystemId


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Wall time, which may jump either way."""

    def monotonic(self) -> float: ...

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer: ...


class Check(Protocol):
    """A task's check, ready to run. Only the `System` knows what is inside."""

    @property
    def type(self) -> str:
        """A built-in's type, or "reminder", "query" or "agent"."""

    @property
    def label(self) -> str:
        """For people, such as "release of DEVK900001"."""

    @property
    def category(self) -> str:
        """That of a task which names none."""

    @property
    def judged(self) -> bool:
        """The task's instructions are for the Agent to apply to new findings."""

    @property
    def private(self) -> bool:
        """It reads tables that no model may see."""

    @property
    def cross_client(self) -> bool:
        """It finds the same in every client of a system."""


class Assign(Protocol):
    def __call__(self, task: Task, policy: Policy, plan: tuple[PlannedRead, ...] = ()) -> Check:
        """Which check a task gets, or `BadInput` that says why it gets none.

        The task's connection is in `policy`, unless it is a reminder. A free-form task gets the
        type "agent", which makes the reads of `plan`, under the limits that hold for the model.
        """


class Read(Struct, frozen=True, gc=False):
    check: Check
    window: Window


class Round(Struct, frozen=True):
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


class System(Protocol):
    """One SAP system. Several beats may read it at once."""

    @property
    def requests(self) -> int:
        """How many requests it has sent so far."""

    async def read(self, reads: Sequence[Read]) -> Round:
        """Merge and make the reads; with none, only log on and learn the zone.

        Raises `Trouble` when the system cannot be reached or logged on to. After a refused logon
        it raises that again, without contacting SAP, until `allow_logon`.
        """

    def allow_logon(self) -> None: ...

    def forget(self) -> None:
        """Ask again for what it remembers of the system, such as its clock."""

    def use_keeper(self, keeper: Keeper) -> None: ...

    async def close(self) -> None: ...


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
    rfc: bool = False  # reads are limited to one table, without aggregates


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

    async def close(self) -> None: ...


class Outside(Protocol):
    """The adapters in force now. They change with the settings, and outlive any actor."""

    @property
    def assign(self) -> Assign: ...

    def system(self, connection: str) -> System: ...

    def channel(self, name: str) -> Channel: ...

    def model(self) -> Model: ...


class Observer(Protocol):
    """Hears what is worth measuring and is not in the log."""

    def beat(self, connection: str, lag: float, seconds: float) -> None: ...

    def skipped(self, connection: str) -> None:
        """A check fell due while the one before it was still running."""

    def restarted(self, actor: str) -> None: ...
