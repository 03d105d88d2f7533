"""The stored form of events: JSON, each chained to the one before by SHA-256."""

import zlib
from collections.abc import Iterable, Iterator
from hashlib import sha256

import msgspec

from events.model.errors import Failure
from events.model.state import State
from events.model.types import Event
from events.store.upgrade import SNAPSHOT_VERSIONS, decode, decode_state

FORMAT = 2
GENESIS = bytes(32)

Row = tuple[int, bytes, bytes]  # position, body, hash

encode = msgspec.json.Encoder().encode


class LogError(Failure):
    """The log cannot be read or written."""


class BrokenChain(LogError):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(f"The log is damaged at event {position}: {cause}.")
        self.position = position


def link(events: Iterable[Event], position: int, head: bytes) -> list[Row]:
    """The rows that follow the event at `position`, whose hash is `head`."""
    rows = []
    for event in events:
        body = encode(event)
        head = sha256(head + body).digest()
        position += 1
        rows.append((position, body, head))
    return rows


def verified(rows: Iterable[Row], position: int, head: bytes) -> Iterator[tuple[Event, bytes]]:
    """Each event with its hash, for rows that must follow `position` and `head`."""
    for number, body, stored in rows:
        position += 1
        if number != position:
            raise BrokenChain(position, "it is missing")
        head = sha256(head + body).digest()
        if head != stored:
            raise BrokenChain(position, "its hash does not match")
        try:
            yield decode(body), head
        except msgspec.DecodeError as error:
            raise BrokenChain(position, f"it is no event ({error})") from None


def pack(state: State) -> bytes:
    return zlib.compress(encode(state), 3)


def unpack(snapshot: bytes, version: int) -> State | None:
    """None where it is damaged or too new. A snapshot is only a cache, so that is no error."""
    if version not in SNAPSHOT_VERSIONS:
        return None
    try:
        return decode_state(zlib.decompress(snapshot), version)
    except (zlib.error, msgspec.DecodeError, TypeError, AttributeError):
        return None
