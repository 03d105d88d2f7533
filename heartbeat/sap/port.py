"""What checks need from an SAP system, whichever transport reaches it."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct

from events.model.policy import Capability
from events.model.types import SystemId
from heartbeat.sap.guard import Guard


class TableRead(Struct, frozen=True):
    """A SELECT as RFC_READ_TABLE takes it."""

    table: str
    fields: tuple[str, ...]  # upper case; empty for all
    names: tuple[str, ...]  # what the result calls each field, or the count
    where: tuple[str, ...]  # tokens, each literal whole
    count: bool = False  # a lone COUNT(*): rows are counted on our side


class Select(Struct, frozen=True):
    """A SELECT that has passed rule 10. Only `heartbeat.sap.sql` makes one."""

    tokens: tuple[str, ...]  # without comments; joined by blanks they are the statement
    tables: tuple[str, ...]  # upper case
    lone_count: bool
    over_rfc: TableRead | str  # or the reason why RFC cannot express it


class Table(Struct, frozen=True):
    """Cells are text without padding; a negative number has its sign in front."""

    columns: tuple[str, ...]  # upper case
    rows: list[tuple[str, ...]]
    cut: bool = False  # there were more rows than the limit


class Dump(Struct, frozen=True, gc=False):
    id: str
    at: float
    error: str
    program: str
    user: str
    client: str = ""
    text: str = ""
    kin: str = ""  # as in `Finding`
    naming: str = ""


class Dumps(Struct, frozen=True):
    dumps: list[Dump]
    cut: bool = False


class Analysis(Struct, frozen=True):
    """Of one dump, as far as its source tells. It holds no variable."""

    chapters: dict[str, str]
    stack: tuple[str, ...]  # positions in the source, the innermost first


class GatewayError(Struct, frozen=True):
    id: str
    at: float
    kind: str  # such as "Frontend Error"
    text: str
    user: str
    service: str


class Certificate(Struct, frozen=True):
    address: str
    ends: float


class Identity(Struct, frozen=True):
    sid: str
    release: str


class Sap(Protocol):
    """Safe to call concurrently: it caps its own requests, and logs on once for all of them.

    Every call ends within the connection's `timeout`, counted per request from when that is
    sent, and raises `Trouble` for all that can go wrong.
    """

    guard: Guard
    username: str

    @property
    def capabilities(self) -> tuple[Capability, ...]: ...

    @property
    def requests(self) -> int:
        """Sent so far."""

    @property
    def skew(self) -> float:
        """SAP's clock minus ours, in seconds, as last seen; 0 where SAP has not said."""

    @property
    def knows_clock(self) -> bool: ...

    async def ping(self) -> None:
        """The cheapest request that proves that the system answers, logging on if need be."""

    async def select(self, select: Select, limit: int) -> Table: ...

    async def finds_nothing(self, selects: Sequence[Select]) -> bool:
        """Whether none has a row, in one request. It needs subqueries, and bars nothing."""

    async def try_sql(self) -> None:
        """Raises `Trouble` if no query can run, whatever it is."""

    async def dumps(self, since: float, limit: int, back_to: float | None = None) -> Dumps:
        """Every dump from `since` (on SAP's clock) on, from whichever source covers that time.

        Also those from `back_to` on, as far as that source still has them.
        """

    async def stored_dumps(self, since: float, limit: int, before: float = math.inf) -> Dumps:
        """The same from the dump table, which is cheaper and hides none, but has no short text."""

    async def cross_check_dumps(self) -> str | None:
        """Why the dump source hides dumps that the dump table holds; "" if it does not.

        None where there is nothing to compare. Raises `Trouble` if the table cannot be read.
        """

    async def dump_analysis(self, id: str) -> Analysis: ...

    async def gateway_errors(self, top: int) -> list[GatewayError]: ...

    async def certificate(self) -> Certificate: ...

    async def call(self, function: str, **arguments: object) -> dict[str, Any]: ...

    async def zone(self) -> str:
        """The system's zone for `events.model.times.zone_of`. Asked of SAP at most once a day."""

    async def row_zone(self) -> str:
        """The zone that rows are stamped in. This also keeps `skew` up to date."""

    async def identity(self) -> Identity: ...

    async def system_id(self) -> SystemId:
        """Asked of SAP once for each logon."""

    def forget(self) -> None:
        """Ask again for the clock, the system id and a zone that could not be read."""

    def allow_logon(self) -> None:
        """Rule 7: after one refused logon, every call raises that refusal until this is called."""

    async def close(self) -> None: ...
