"""Copying the log, and moving its oldest events to archives. Both work beside a running service."""

import gzip
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from math import inf
from pathlib import Path
from typing import TypedDict

from events.audit.history import time_of
from events.model.errors import BadInput
from events.model.state import STATE_VERSION
from events.store import index
from events.store.archive import Archive, file_name, to_line
from events.store.chain import GENESIS, pack, verified
from events.store.reader import Progress, Reader, explained, read_log

PART = 100_000  # events in a file, which is as much as a look into the past must unpack
BATCH = 2_000  # rows that are deleted under one hold of the write lock
BREATH = 0.01  # between batches, so that the service gets the lock
PATIENCE = 30.0


class Copied(TypedDict):
    file: str
    events: int
    head: str
    archives: list[str]


class Archived(TypedDict):
    events: int
    files: list[str]
    archiveBytes: int
    logBytesBefore: int
    logBytes: int


@contextmanager
def _whole(path: Path) -> Iterator[Path]:
    """A file to fill, for its owner alone. It gets its name only when it is whole and on disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def backup(log: Path, to: Path, progress: Progress) -> Copied:
    """One moment of the log, as a single file, with its archives beside it."""
    target = to / log.name if to.is_dir() else to
    if target.exists():
        raise BadInput(f"{target} exists already, and a backup overwrites nothing.")
    if not target.parent.is_dir():
        raise BadInput(f"{target.parent} is not a folder.")
    with read_log(log) as reader, explained(target):
        for archive in reader.archives:
            if not archive.path.exists():
                raise archive.missing()
            for file in (archive.path, index.path_of(archive)):
                copy = target.resolve().with_name(file.name)
                if copy != file and file.exists():
                    with _whole(copy) as partial:
                        shutil.copyfile(file, partial)
        with _whole(target) as partial, closing(sqlite3.connect(partial)) as db:
            if reader.db:
                reader.db.backup(
                    db, pages=4096, progress=lambda _, left, total: progress(total - left, total)
                )
            db.execute("PRAGMA journal_mode = DELETE")  # so it can be read from read-only media
        return {
            "file": str(target),
            "events": reader.last,
            "head": (reader.hash_at(reader.last) or GENESIS).hex(),
            "archives": [archive.path.name for archive in reader.archives],
        }


def archive(log: Path, before: float, progress: Progress) -> Archived:
    """Move the events up to the first one at or after `before`. The newest always stays.

    A part is written, read back and entered in the table `archives` before any of its rows are
    deleted. So a kill at any point loses nothing, and the next run carries on.
    """
    size, made = _size(log), []
    with read_log(log) as reader:
        rows = reader.rows(reader.archived)
        stay = (row[0] for row in rows if row[0] == reader.last or time_of(row) >= before)
        begin, end = reader.archived, next(stay, 1) - 1
    with explained(log), closing(sqlite3.connect(log, timeout=PATIENCE)) as db:
        db.execute("PRAGMA synchronous = FULL")
        _delete(db, begin)
        for after in range(begin, end, PART):
            with read_log(log) as reader:
                state = reader.state(min(after + PART, end))[0]
                part = _write_part(reader, state.log_id, after, state.position)
            with db:
                db.execute("INSERT INTO archives VALUES (?, ?, ?, ?)", (*part[:3], part.path.name))
                # The service then starts without reading the archives.
                snapshot = (part.last, state.at, STATE_VERSION, part.hash, pack(state))
                db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", snapshot)
            _delete(db, part.last)
            made.append(part.path)
            progress(part.last - begin, end - begin)
        # This holds the write lock while it waits for readers, so it must not wait long.
        db.executescript("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)")
    _write_missing_indexes(log)
    return {
        "events": max(end - begin, 0),
        "files": [str(path) for path in made],
        "archiveBytes": sum(path.stat().st_size for path in made),
        "logBytesBefore": size,
        "logBytes": _size(log),
    }


def _write_missing_indexes(log: Path) -> None:
    with read_log(log) as reader:
        archives = reader.archives
    for part in archives:
        if part.path.exists() and not index.path_of(part).exists():
            with explained(log), _whole(index.path_of(part)) as partial:
                index.write(partial, part.rows(0, part.last, news=True))


def _size(log: Path) -> int:
    size = log.stat().st_size
    with suppress(FileNotFoundError):
        size += log.with_name(f"{log.name}-wal").stat().st_size
    return size


def _write_part(reader: Reader, log_id: str, after: int, last: int) -> Archive:
    earliest, latest = inf, -inf
    for at in map(time_of, reader.rows(after, last)):
        earliest, latest = min(earliest, at), max(latest, at)
    name = file_name(log_id, after + 1, last, earliest, latest)
    part = Archive(after + 1, last, b"", reader.path.resolve().with_name(name))
    head = reader.hash_at(after) or GENESIS
    with _whole(part.path) as partial:
        with gzip.open(partial, "wb", compresslevel=6) as file:
            file.writelines(map(to_line, reader.rows(after, last)))
        written = part._replace(path=partial).rows(after, last)
        for _, head in verified(written, after, head):  # noqa: B007, B020
            pass
    return part._replace(hash=head)


def _delete(db: sqlite3.Connection, last: int) -> None:
    (first,) = db.execute("SELECT min(position) FROM events").fetchone()
    for start in range(first or 1, last + 1, BATCH):
        db.executescript(
            f"BEGIN IMMEDIATE; DELETE FROM events WHERE position < {min(start + BATCH, last + 1)};"
            " PRAGMA incremental_vacuum; COMMIT"
        )
        time.sleep(BREATH)
