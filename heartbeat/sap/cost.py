"""What a piece of work takes from SAP, apart from any other that goes on meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Cost:
    requests: int = 0
    rows: int = 0  # or dumps
    bytes: int = 0  # of the replies, uncompressed


_current: ContextVar[Cost | None] = ContextVar("cost", default=None)


@contextmanager
def measured() -> Iterator[Cost]:
    cost = Cost()
    token = _current.set(cost)
    try:
        yield cost
    finally:
        _current.reset(token)


def is_measured() -> bool:
    return _current.get() is not None


def note(*, requests: int = 0, rows: int = 0, bytes: int = 0) -> None:
    cost = _current.get()
    if cost:
        cost.requests += requests
        cost.rows += rows
        cost.bytes += bytes
