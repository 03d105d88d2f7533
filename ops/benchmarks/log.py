"""Our log beside bare SQLite and the eventsourcing package: the same events, equally durable."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID, uuid4

from eventsourcing.domain import DomainEvent
from eventsourcing.persistence import DatetimeAsISO, EventStore, JSONTranscoder, Mapper, UUIDAsHex
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore
from stage import verdict

from events.model.types import Beat
from events.store.chain import GENESIS, verified
from events.store.log import Log
from events.store.reader import read_log

EVENTS, BATCH, ROUNDS = 100_000, 100, 5
TASKS = (11, 12, 13, 14, 15)


class TheirBeat(DomainEvent):
    connection: str
    tasks: list[int]
    read_at: float


async def ours(path):
    log, _ = await Log.open(path)
    began = time.perf_counter()
    for _ in range(EVENTS // BATCH):
        await log.append(
            [Beat(now := round(time.time(), 3), "prd100", TASKS, now) for _ in range(BATCH)]
        )
    appended = time.perf_counter()
    with read_log(path) as reader:
        assert sum(1 for _ in verified(reader.rows(), 0, GENESIS)) == EVENTS
    replayed = time.perf_counter()
    await log.close()
    return appended - began, replayed - appended


def bare(path, source):
    """The very rows that ours wrote, ready made, into a table with no index."""
    with read_log(source) as reader:
        rows = [(position, body.decode(), hash) for position, body, hash in reader.rows()]
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            " CREATE TABLE events (position INTEGER PRIMARY KEY, body TEXT, hash BLOB)"
        )
        began = time.perf_counter()
        for first in range(0, EVENTS, BATCH):
            with db:
                db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows[first : first + BATCH])
        return time.perf_counter() - began


def theirs(path, stream: UUID):
    datastore = SQLiteDatastore(str(path))  # in WAL mode, with SQLite's default synchronous=FULL
    recorder = SQLiteApplicationRecorder(datastore)
    recorder.create_table()
    with datastore.transaction(commit=False) as cursor:
        cursor.execute("PRAGMA synchronous")
        assert cursor.fetchone()[0] == 2
    transcoder = JSONTranscoder()
    transcoder.register(UUIDAsHex())
    transcoder.register(DatetimeAsISO())
    store = EventStore(Mapper(transcoder), recorder)
    for first in range(0, EVENTS, BATCH):
        store.put(
            [
                TheirBeat(
                    stream,
                    n,
                    TheirBeat.create_timestamp(),
                    "prd100",
                    list(TASKS),
                    round(time.time(), 3),
                )
                for n in range(first, first + BATCH)
            ]
        )
    appended = time.perf_counter()
    assert sum(1 for _ in store.get(stream)) == EVENTS
    replayed = time.perf_counter()
    datastore.close()
    return replayed - appended


def beside_its_peers():
    print(f"{EVENTS:,} beats in batches of {BATCH}; best of {ROUNDS}")
    runs = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as folder:
            a, b, c = (Path(folder, f"{name}.db") for name in "abc")
            runs.append((*asyncio.run(ours(a)), bare(b, a), theirs(c, uuid4())))
    append, replay, bare_append, their_replay = (
        EVENTS / min(seconds) for seconds in zip(*runs, strict=True)
    )
    figure = f"{append:,.0f} and {bare_append:,.0f} a second, {append / bare_append:.2f}x"
    print(f"  Append, beside bare SQLite: {figure}")
    ratio = replay / their_replay
    figure = f"{replay:,.0f} and {their_replay:,.0f} a second, {ratio:.1f}x"
    verdict("Replay with the chain verified, beside eventsourcing", figure, "5x", ratio >= 5)
