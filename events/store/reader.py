"""Reading the log. It never writes, so it works beside a running service or on a copy."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from events.apply import apply
from events.model.state import State
from events.store import index
from events.store.archive import Archive
from events.store.chain import FORMAT, GENESIS, LogError, Row, unpack, verified

END = 2**62
# Beats are most of the log. The index `news` holds the rest, under this very expression.
IS_NEWS = """substr(body, 1, 14) != '{"type":"beat"'"""
NEWS = f"events INDEXED BY news WHERE {IS_NEWS} AND"

Progress = Callable[[int, int], object]  # how far, out of how much
PROGRESS_EVERY = 10_000


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite or the disk says into a `LogError` that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise  # whoever reads our output has left, which is no fault of the log
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise LogError(f"Cannot use the log {path}: {cause}.") from None


def check_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise LogError(
            f"{path} has format {found}, and this release reads up to {FORMAT}."
            " Upgrade Heartbeat. The file was not changed."
        )


def _holds(body: bytes, part: bytes) -> bool:
    return body.startswith(part) if part[:1] == b"{" else part in body


def _holds_sql(part: bytes) -> str:
    body = "CAST(body AS BLOB)"
    return f"substr({body}, 1, {len(part)}) = ?" if part[:1] == b"{" else f"instr({body}, ?)"


def _archived(
    archive: Archive, after: int, until: int, news: bool, having: Sequence[bytes]
) -> Iterator[Row]:
    indexed = index.path_of(archive)
    if news and indexed.exists() and archive.path.exists():
        return index.rows(indexed, after, until, having)
    return archive.rows(after, until, news=news)


class Reader:
    """The events in the archives and in the database, as one log. With no `db` it is empty."""

    def __init__(self, path: Path, db: sqlite3.Connection | None = None) -> None:
        self.path = path
        self.db = db
        self.progress: Progress | None = None
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self.archives = [
            Archive(first, last, hash, path.resolve().parent / Path(file).name)
            for first, last, hash, file in self.query("SELECT * FROM archives ORDER BY first")
        ]
        # Up to here the archives count, even if the database still has some of the same rows.
        self.archived = self.archives[-1].last if self.archives else 0
        newest = self.query("SELECT position FROM events ORDER BY position DESC LIMIT 1")
        self.last: int = max(next(newest, [0])[0], self.archived)

    def query(self, sql: str, *values: object) -> Iterator[Any]:
        if self.db is None:
            return iter(())
        self._cursors.add(cursor := self.db.execute(sql, values))
        return cursor

    def close(self) -> None:
        """A cursor that was not read to its end would keep the file open, and its WAL growing."""
        for cursor in self._cursors:
            cursor.close()

    def rows(
        self, after: int = 0, until: int = END, *, news: bool = False, having: Sequence[bytes] = ()
    ) -> Iterator[Row]:
        """Streams. With `news`, beats are left out; with `having`, bodies that hold none of it.

        A part that starts with a brace must start the body, which is much quicker to test.
        """
        rows = self._rows(after, until, news, having)
        return self._reporting(rows, self.progress) if self.progress else rows

    def _rows(self, after: int, until: int, news: bool, having: Sequence[bytes]) -> Iterator[Row]:
        for archive in self.archives:
            if after < archive.last and archive.first <= until:
                for row in _archived(archive, after, until, news, having):
                    if not having or any(_holds(row[1], part) for part in having):
                        yield row
        holds = " OR ".join(map(_holds_sql, having)) or "1"
        # Not `yield from`, which would close the cursor of a database that is already closed.
        for row in self.query(
            f"SELECT position, CAST(body AS BLOB), hash FROM {NEWS if news else 'events WHERE'}"
            f" position > ? AND position <= ? AND ({holds}) ORDER BY position",
            max(after, self.archived),
            until,
            *having,
        ):
            yield row

    def _reporting(self, rows: Iterator[Row], progress: Progress) -> Iterator[Row]:
        for count, row in enumerate(rows, 1):
            if not count % PROGRESS_EVERY:
                progress(row[0], self.last)
            yield row

    def hash_at(self, position: int) -> bytes | None:
        for archive in self.archives:
            if position == archive.last:  # so the service can start without the files
                return archive.hash
        return next((hash for _, _, hash in self.rows(position - 1, position)), None)

    def snapshot(self, until: int = END) -> tuple[State, bytes]:
        """The last sound snapshot up to a position, and its hash; else the empty state."""
        for position, version, packed, head in self.query(
            "SELECT position, version, state, hash FROM snapshots WHERE position <= ?"
            " ORDER BY position DESC",
            until,
        ):
            state = unpack(packed, version) if head == self.hash_at(position) else None
            if state and state.position == position:
                return state, head
        return State(), GENESIS

    def state(self, until: int = END) -> tuple[State, bytes, int]:
        """The state at a position, the hash there, and the position of the snapshot used."""
        state, head = self.snapshot(until)
        start = state.position
        for event, head in verified(self.rows(start, until), start, head):  # noqa: B007, B020
            apply(state, event)
        return state, head, start


def _mode(path: Path) -> str:
    """How to open the file so that it stays as it is, and nothing is left beside it."""
    if path.with_name(f"{path.name}-wal").exists():
        return "mode=ro"  # in use, or left by a crash
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return "mode=rw"  # SQLite makes -wal and -shm files, and with mode=ro never removes them
    return "mode=ro&immutable=1"


@contextmanager
def read_log(path: Path) -> Iterator[Reader]:
    """One consistent view of the log, however long it is kept open."""
    with explained(path):
        uri = f"{path.resolve().as_uri()}?{_mode(path.resolve())}"
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            db.executescript("PRAGMA query_only = ON; BEGIN")
            check_format(path, found := db.execute("PRAGMA user_version").fetchone()[0])
            if not found and db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise LogError(f"{path} is not a Heartbeat log.")
            with closing(Reader(path, db if found else None)) as reader:
                yield reader
