"""Writing the log: SQLite in WAL mode, each batch one durable transaction."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Self

import aiosqlite

from events.model.state import STATE_VERSION, State
from events.model.types import Event
from events.store.chain import FORMAT, GENESIS, BrokenChain, LogError, Row, link
from events.store.reader import END, IS_NEWS, check_format, explained, read_log
from events.store.upgrade import decode

BUSY_SECONDS = 5.0
_ROWS_AT_ONCE = 200
logger = logging.getLogger("heartbeat")

_DAMAGED = ("not a database", "malformed")  # in SQLite's words
_WAY_OUT = (
    "Restore a backup, or move it away with its -wal file: heartbeat.json then brings the tasks"
    " back, and what is found is reported afresh"
)
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE events (position INTEGER PRIMARY KEY, body TEXT NOT NULL, hash BLOB NOT NULL);
CREATE INDEX news ON events (position) WHERE {IS_NEWS};
CREATE TABLE snapshots (
    position INTEGER PRIMARY KEY, at REAL NOT NULL, version INTEGER NOT NULL,
    hash BLOB NOT NULL, state BLOB NOT NULL
);
CREATE TABLE archives (
    first INTEGER PRIMARY KEY, last INTEGER NOT NULL, hash BLOB NOT NULL, file TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def _insert(rows: list[Row]) -> tuple[str, list[object]]:
    marks = ", ".join(["(?, CAST(? AS TEXT), ?)"] * len(rows))
    return f"INSERT INTO events VALUES {marks}", list(chain.from_iterable(rows))


class Log:
    """Has one owner, the Journal. After any `LogError`, close it and open it again."""

    def __init__(self, path: Path, db: aiosqlite.Connection) -> None:
        self.path = path
        self._db = db
        self.position = 0
        self.head = GENESIS
        self.snapshot_position = 0
        self._format = FORMAT  # that the file is stamped with
        # Makes sure that no other process has the log. Without it, `close` restores nothing.
        self.claim: Callable[[], Awaitable[None]] | None = None
        self._files = [path, *(path.with_name(path.name + end) for end in ("-wal", "-shm"))]
        self._inodes: list[int] = []

    @classmethod
    async def open(cls, path: Path) -> tuple[Self, State]:
        """Open or create the log, and replay it from its last snapshot."""
        with explained(path):
            db = await aiosqlite.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
            try:
                found = next(iter(await db.execute_fetchall("PRAGMA user_version")))[0]
                check_format(path, found)
                if not found:
                    # Lets `archive` give space back without rewriting a live file.
                    await db.executescript("PRAGMA auto_vacuum = INCREMENTAL")
                await db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA journal_size_limit = 16777216;" + ("" if found else _SCHEMA)
                )
                log = cls(path, db)
                log._format = found or FORMAT
                state, log.head, log.snapshot_position = await asyncio.to_thread(log._replay, END)
                await db.execute_fetchall("PRAGMA user_version")  # which opens all three files
                log._inodes = log._find_inodes()
            except BaseException as error:
                await db.close()
                if isinstance(error, BrokenChain) or any(w in str(error) for w in _DAMAGED):
                    end = "." if isinstance(error, LogError) else ""  # `explained` ends the others
                    error.args = (f"{str(error).rstrip('.')}. {_WAY_OUT}{end}",)
                raise
        log.position = state.position
        return log, state

    def _replay(self, until: int) -> tuple[State, bytes, int]:
        with read_log(self.path) as reader:
            return reader.state(until)

    async def state_at(self, position: int) -> State:
        return (await asyncio.to_thread(self._replay, position))[0]

    async def event_at(self, position: int) -> Event | None:
        """One that is committed. None if its archive is away."""

        def read() -> Event | None:
            with suppress(LogError), read_log(self.path) as reader:
                for _, body, _ in reader.rows(position - 1, position):
                    return decode(body)
            return None

        return await asyncio.to_thread(read)

    def _find_inodes(self) -> list[int]:
        with suppress(FileNotFoundError):
            return [file.stat().st_ino for file in self._files]
        return []

    def check_place(self) -> None:
        """SQLite writes on into a deleted file, and all of that would be lost at the next start."""
        with explained(self.path):
            if self._find_inodes() != self._inodes:
                raise LogError(f"The log {self.path} was deleted or replaced while in use.")

    async def check_content(self) -> None:
        """SQLite trusts its cache, so only a new reader notices that the file was overwritten."""

        def read(position: int) -> bytes | None:
            with read_log(self.path) as reader:
                return reader.hash_at(position)

        head = self.head
        if await asyncio.to_thread(read, self.position) != head:
            raise LogError(f"The log {self.path} was overwritten while in use.")

    async def append(self, events: Sequence[Event], snapshot: bytes | None = None) -> None:
        """All or nothing. `snapshot` is the packed state after the last of the events."""
        rows = link(events, self.position, self.head)
        position, _, head = rows[-1]
        self.check_place()
        statements = [
            _insert(rows[n : n + _ROWS_AT_ONCE]) for n in range(0, len(rows), _ROWS_AT_ONCE)
        ]
        if snapshot:
            values = [position, events[-1].at, STATE_VERSION, head, snapshot]
            statements.append(("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", values))
        if self._format < FORMAT:  # so that an older release says "newer", and not "damaged"
            statements.append((f"PRAGMA user_version = {FORMAT}", []))
        # Each statement is a trip to the database's thread, and a lone one is atomic by itself.
        if len(statements) > 1:
            statements = [("BEGIN IMMEDIATE", []), *statements, ("COMMIT", [])]
        with explained(self.path):
            for statement in statements:
                await self._db.execute(*statement)
        self.position, self.head, self._format = position, head, FORMAT
        if snapshot:
            self.snapshot_position = position

    async def close(self) -> None:
        """A log that was deleted can be read for as long as it is open, so it is put back now."""
        copy = None
        with explained(self.path):
            try:
                if self.claim and self._find_inodes() != self._inodes:
                    await self.claim()
                    copy = await self._copy()
            finally:
                await self._db.close()
            if copy:
                self._put_back(copy)

    async def _copy(self) -> Path | None:
        copy = self.path.with_name(f"{self.path.name}.restoring")
        try:
            with explained(self.path):
                copy.unlink(missing_ok=True)
                await self._db.rollback()
                await self._db.execute("VACUUM INTO ?", (str(copy),))
        except LogError as error:
            logger.error("The log cannot be restored, so alerts may be repeated. %s", error)
            copy.unlink(missing_ok=True)
            return None
        return copy

    def _put_back(self, copy: Path) -> None:
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        for stale in self._files[1:]:
            stale.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            self.path.replace(aside := self.path.with_name(f"{self.path.name}.set-aside"))
            logger.warning("The file that stood in the log's place is now %s.", aside)
        copy.replace(self.path)
        logger.warning("The log was restored. To replace or delete it, stop the service first.")
