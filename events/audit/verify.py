"""Checking the whole log: its chain, and that each snapshot is what the events add up to."""

from itertools import zip_longest
from typing import NotRequired, TypedDict

from events.apply import apply
from events.model.state import State
from events.model.times import iso
from events.store import index
from events.store.archive import Archive
from events.store.chain import GENESIS, BrokenChain, LogError, unpack, verified
from events.store.reader import END, Reader
from events.store.upgrade import SNAPSHOT_VERSIONS


class Verified(TypedDict):
    ok: bool
    events: int
    head: str
    lastEventAt: str | None
    snapshots: int
    archives: int
    firstBadEvent: int | None
    problems: list[str]
    headPosition: NotRequired[int | None]


def verify(reader: Reader, kept: str | None = None) -> Verified:
    """`kept` is a hash from elsewhere, or its start, in hex. `head` is the last sound hash."""
    state, head, kept_at = State(), GENESIS, None
    marks = {position for (position,) in reader.query("SELECT position FROM snapshots")}
    ends = {archive.last: archive.hash for archive in reader.archives}
    problems: list[str] = []
    first_bad, snapshots = None, 0
    try:
        for event, hash in verified(reader.rows(), 0, GENESIS):
            position = state.position + 1
            if ends.get(position, hash) != hash:
                raise BrokenChain(position, "the archive does not end as the log says it does")
            try:
                apply(state, event)
            except LookupError:
                state.position = position - 1
                raise BrokenChain(position, "it does not follow from the events before") from None
            head = hash
            if kept and hash.hex().startswith(kept):
                kept_at = position
            if position in marks:
                snapshots += 1
                problems += _snapshot_problems(reader, state, head)
        if (newest := max(marks, default=0)) > state.position:
            raise BrokenChain(state.position + 1, f"it is missing, and a snapshot is of {newest}")
        problems += filter(None, map(_index_problem, reader.archives))
    except BrokenChain as broken:
        first_bad = broken.position
        problems.insert(0, str(broken))
    if kept and not kept_at:
        problems.append(
            f"The hash {kept} is not in the chain. Events up to it were changed or cut off, or it"
            " is from another log."
        )
    result: Verified = {
        "ok": not problems,
        "events": state.position,
        "head": head.hex(),
        "lastEventAt": iso(state.at) if state.position else None,
        "snapshots": snapshots,
        "archives": len(reader.archives),
        "firstBadEvent": first_bad,
        "problems": problems,
    }
    if kept:
        result["headPosition"] = kept_at
    return result


def _index_problem(archive: Archive) -> str:
    """Searches trust it, so it must hold just what the archive does."""
    path = index.path_of(archive)
    if not path.exists():
        return ""
    copies = index.rows(path, 0, END, ())
    pairs = zip_longest(archive.rows(0, archive.last, news=True), copies)
    try:
        return "" if all(row == copy for row, copy in pairs) else index.damaged(path)
    except LogError as error:
        return str(error)


def _snapshot_problems(reader: Reader, state: State, head: bytes) -> list[str]:
    sql = "SELECT version, at, hash, state FROM snapshots WHERE position = ?"
    version, at, hash, packed = next(reader.query(sql, state.position))
    if version not in SNAPSHOT_VERSIONS:
        return []  # one from a later release is never used
    if (at, hash, unpack(packed, version)) == (state.at, head, state):
        return []
    return [
        f"The snapshot at event {state.position} differs from a replay of the events. It is only a"
        " cache: delete its row from the table snapshots."
    ]
