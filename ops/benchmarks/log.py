"""Our log beside the eventsourcing package: the same events, on SQLite, equally durable."""

import asyncio
import time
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
    began = time.perf_counter()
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
    return appended - began, replayed - appended


def beside_eventsourcing():
    print(f"{EVENTS:,} beats in batches of {BATCH}, beside eventsourcing; best of {ROUNDS}")
    runs = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as folder:
            runs.append(
                (*asyncio.run(ours(Path(folder, "a.db"))), *theirs(Path(folder, "b.db"), uuid4()))
            )
    rates = [EVENTS / min(seconds) for seconds in zip(*runs, strict=True)]
    for name, a, b in (("Append", *rates[::2]), ("Replay, chain verified", *rates[1::2])):
        verdict(name, f"{a:,.0f} and {b:,.0f} a second, {a / b:.1f}x", "5x", a / b >= 5)
