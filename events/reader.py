"""Reading the log. It never writes, so it works beside a running service or on a copy."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from events.apply import apply
from events.chain import FORMAT, GENESIS, LogError, Row, unpack, verified
from events.state import STATE_VERSION, State

END = 2**62
# Beats are most of the log. The index `news` holds the rest, under this very expression.
IS_NEWS = """substr(body, 1, 14) != '{"type":"beat"'"""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite or the disk says into a `LogError` that names the file."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise LogError(f"Cannot use the log {path}: {cause}.") from None


def check_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise LogError(
            f"{path} has format {found}, and this release reads up to {FORMAT}."
            " Upgrade Heartbeat. The file was not changed."
        )


class Reader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def rows(self, after: int = 0, until: int = END, *, news: bool = False) -> Iterator[Row]:
        """Streams. With `news`, beats are left out."""
        source = f"events INDEXED BY news WHERE {IS_NEWS} AND" if news else "events WHERE"
        return self.db.execute(
            f"SELECT position, CAST(body AS BLOB), hash FROM {source}"
            " position > ? AND position <= ? ORDER BY position",
            (after, until),
        )

    def snapshot(self, until: int = END) -> tuple[State, bytes]:
        """The last sound snapshot up to a position, and its hash; else the empty state."""
        found = self.db.execute(
            "SELECT s.state, s.hash FROM snapshots s JOIN events e USING (position)"
            " WHERE s.version = ? AND s.position <= ? AND s.hash = e.hash ORDER BY s.position DESC",
            (STATE_VERSION, until),
        )
        for packed, head in found:
            if state := unpack(packed):
                return state, head
        return State(), GENESIS

    def state(self, until: int = END) -> tuple[State, bytes, int]:
        """The state at a position, the hash there, and the position of the snapshot used."""
        state, head = self.snapshot(until)
        start = state.position
        for event, head in verified(self.rows(start, until), start, head):  # noqa: B007, B020
            apply(state, event)
        return state, head, start


@contextmanager
def read_log(path: Path) -> Iterator[Reader]:
    """One consistent view of the log, however long it is kept open."""
    with explained(path):
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)
        try:
            db.execute("BEGIN")
            check_format(path, db.execute("PRAGMA user_version").fetchone()[0])
            yield Reader(db)
        finally:
            db.close()
