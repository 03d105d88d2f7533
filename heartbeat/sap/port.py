"""What checks need from an SAP system, whichever transport reaches it."""

from typing import Protocol

from msgspec import Struct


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
    id: str  # the same however the dump was read
    at: float
    error: str
    program: str
    user: str
    client: str = ""
    text: str = ""


class Dumps(Struct, frozen=True):
    dumps: list[Dump]
    cut: bool = False


class Identity(Struct, frozen=True):
    sid: str
    release: str


class Sap(Protocol):
    """Safe to call concurrently: it caps its own requests, and logs on once for all of them.

    Every call ends within the connection's `timeout`, counted per request from when that is
    sent, and raises `Trouble` for all that can go wrong.
    """

    requests: int  # sent so far
    skew: float  # SAP's clock minus ours, in seconds, as last seen; 0 where SAP does not say

    async def ping(self) -> None:
        """The cheapest request that proves that the system answers, logging on if need be."""

    async def select(self, select: Select, limit: int) -> Table: ...

    async def dumps(self, since: float, limit: int) -> Dumps:
        """Every dump from `since` (on SAP's clock) on, from whichever source covers that time."""

    async def cross_check_dumps(self) -> str | None:
        """Why the dump source hides dumps that the dump table holds; "" if it does not.

        None where there is nothing to compare. Raises `Trouble` if the table cannot be read.
        """

    async def zone(self) -> str:
        """The system's zone for `events.times.zone_of`. Asked of SAP at most once a day."""

    async def identity(self) -> Identity: ...

    def allow_logon(self) -> None:
        """Rule 7: after one refused logon, every call raises that refusal until this is called."""

    async def close(self) -> None: ...
