"""Writing the log: SQLite in WAL mode, each batch one durable transaction."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import aiosqlite

from events.chain import FORMAT, GENESIS, link
from events.reader import END, IS_NEWS, check_format, explained, read_log
from events.state import STATE_VERSION, State
from events.types import Event

BUSY_SECONDS = 5.0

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


class Log:
    """Has one owner, the Journal. After any `LogError`, close it and open it again."""

    def __init__(self, path: Path, db: aiosqlite.Connection) -> None:
        self.path = path
        self._db = db
        self.position = 0
        self.head = GENESIS
        self.snapshot_position = 0

    @classmethod
    async def open(cls, path: Path) -> tuple[Self, State]:
        """Open or create the log, and replay it from its last snapshot."""
        with explained(path):
            db = await aiosqlite.connect(path, timeout=BUSY_SECONDS)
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
                state, log.head, log.snapshot_position = await asyncio.to_thread(log._replay, END)
            except BaseException:
                await db.close()
                raise
        log.position = state.position
        return log, state

    def _replay(self, until: int) -> tuple[State, bytes, int]:
        with read_log(self.path) as reader:
            return reader.state(until)

    async def state_at(self, position: int) -> State:
        return (await asyncio.to_thread(self._replay, position))[0]

    async def append(self, events: Sequence[Event], snapshot: bytes | None = None) -> None:
        """All or nothing. `snapshot` is the packed state after the last of the events."""
        rows = link(events, self.position, self.head)
        position, _, head = rows[-1]
        with explained(self.path):
            await self._db.executemany("INSERT INTO events VALUES (?, CAST(? AS TEXT), ?)", rows)
            if snapshot:
                await self._db.execute(
                    "INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)",
                    (position, events[-1].at, STATE_VERSION, head, snapshot),
                )
            await self._db.commit()
        self.position, self.head = position, head
        if snapshot:
            self.snapshot_position = position

    async def close(self) -> None:
        with explained(self.path):
            await self._db.close()
