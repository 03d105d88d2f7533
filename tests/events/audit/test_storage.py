import asyncio
import gzip
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from actors import journal
from events.model.errors import BadInput
from events.model.state import STATE_VERSION
from events.store import index
from events.store.chain import LogError, pack, unpack
from events.store.reader import read_log
from heartbeat.operations import storage
from heartbeat.workspace.folder import Workspace
from tests.events.audit.helpers import audit
from tests.rig import DUMPS

CHANGE = """UPDATE events SET body = replace(body, '"at":18', '"at":17') WHERE position = 30"""


def unseen(done, total):
    pass


def sql(log, statement, *values):
    with closing(sqlite3.connect(log)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.fixture
async def aged(rig, monkeypatch):
    """Five hours with an alert in each, several snapshots, and archives of 25 events."""
    monkeypatch.setattr(journal, "SNAPSHOT_EVERY", 0)
    monkeypatch.setattr(storage, "PART", 25)
    monkeypatch.setattr(storage, "BATCH", 10)
    monkeypatch.setattr(storage, "BREATH", 0)
    await rig.start(DUMPS)
    rig.old_file = rig.file()
    for _ in range(5):
        rig.sap.add_dumps(2)
        await rig.beat(12)
    return rig


def answers(rig):
    early = rig.clock.now() - 4.5 * 3600
    verified = audit(rig, "verify")
    return (
        (verified["ok"], verified["head"]),
        audit(rig, "events"),
        audit(rig, "alerts", since=early, until=early + 7200),
        audit(rig, "why", id="dumps", at=early),
        audit(rig, "replay", at=early),
        audit(rig, "timeline", since=early),
        audit(rig, "what-if", taskId="dumps", changes={"cooldownMinutes": 90}),
    )


async def archive(rig):
    return await asyncio.to_thread(
        storage.archive, rig.workspace.log, rig.clock.now() - 3600, unseen
    )


@pytest.mark.parametrize("snapshots", ["kept", "deleted"])
async def test_archiving_beside_the_service_changes_no_answer(aged, snapshots):
    before, log = answers(aged), aged.workspace.log
    result = await archive(aged)
    assert len(result["files"]) > 1
    assert sql(log, "SELECT min(position) FROM events") == [(result["events"] + 1,)]
    if snapshots == "deleted":
        sql(log, "DELETE FROM snapshots")
    assert answers(aged) == before
    assert before[0][0]
    assert (await archive(aged))["events"] == 0

    aged.titles()
    await aged.call("add", task=DUMPS | {"id": "newer", "enabled": False})
    aged.write(aged.old_file | {"tasks": [DUMPS | {"priority": "low"}]})  # its base is archived
    await aged.restart()
    assert await aged.task_ids() == ["dumps", "newer"]
    aged.sap.add_dumps(1)
    assert await aged.beat() == ["1 new dump found"]
    assert audit(aged, "verify")["ok"]


async def test_archiving_gives_disk_space_back(aged):
    await aged.stop()
    result = await archive(aged)
    assert result["logBytes"] < result["logBytesBefore"]
    assert sql(aged.workspace.log, "PRAGMA freelist_count") == [(0,)]


async def test_an_end_at_any_step_of_archiving_loses_nothing(aged, monkeypatch):
    """Each run gets one step further than the run before, on the same starting files."""
    await aged.stop()
    before, data = answers(aged), aged.workspace.data
    shutil.copytree(data, pristine := data.with_name("pristine"))
    left = 0

    def step(*_):
        nonlocal left
        if (left := left - 1) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(storage.os, "fsync", step)
    monkeypatch.setattr(storage.time, "sleep", step)
    monkeypatch.setattr(storage, "pack", lambda state: step() or pack(state))
    for steps in range(1, 8):
        shutil.rmtree(data)
        shutil.copytree(pristine, data)
        left = steps
        with pytest.raises(KeyboardInterrupt):
            storage.archive(aged.workspace.log, aged.clock.now() + 1, unseen)
        assert answers(aged) == before
        storage.archive(aged.workspace.log, aged.clock.now() + 1, unseen)
        assert answers(aged) == before
        assert sql(aged.workspace.log, "SELECT count(*) FROM events") == [(1,)]


async def test_without_its_archives_the_service_starts_and_an_audit_names_the_file(aged):
    for name in (await archive(aged))["files"]:
        (aged.workspace.data / name).unlink()
    await aged.restart()
    assert await aged.task_ids() == ["dumps"]
    with pytest.raises(LogError, match=r"Events 1 to 25 are in events-.*missing"):
        audit(aged, "verify")


async def test_an_index_may_be_deleted_and_the_next_archiving_makes_it_again(aged):
    files = (await archive(aged))["files"]
    before, indexes = answers(aged), sorted(aged.workspace.data.glob("*.index.zip"))
    assert len(indexes) == len(files)
    for file in indexes:
        file.unlink()
    assert answers(aged) == before
    await archive(aged)
    assert sorted(aged.workspace.data.glob("*.index.zip")) == indexes
    assert answers(aged) == before


async def test_an_index_that_is_damaged_or_lacks_an_event_is_named(aged):
    await archive(aged)
    with read_log(aged.workspace.log) as reader:
        first = reader.archives[0]
    path = index.path_of(first)
    index.write(path, list(first.rows(0, first.last, news=True))[:-1])
    assert audit(aged, "verify")["problems"] == [index.damaged(path)]
    path.write_bytes(b"not a zip")
    assert audit(aged, "verify")["problems"] == [index.damaged(path)]
    with pytest.raises(LogError, match="Delete it: nothing is lost"):
        audit(aged, "why", id="dumps")


async def test_a_backup_of_a_live_log_holds_its_archives_and_gives_the_same_answers(aged, tmp_path):
    await archive(aged)
    before = answers(aged)
    (data := tmp_path / "copy" / ".heartbeat").mkdir(parents=True)
    result = storage.backup(aged.workspace.log, data, unseen)
    indexes = {path.name for path in aged.workspace.data.glob("*.index.zip")}
    assert {path.name for path in data.iterdir()} == {"events.db", *result["archives"], *indexes}
    assert result["head"] == before[0][1]
    with pytest.raises(BadInput, match="overwrites nothing"):
        storage.backup(aged.workspace.log, data, unseen)
    aged.workspace = Workspace(data.parent)
    assert answers(aged) == before


@pytest.mark.parametrize(
    "damage",
    [
        CHANGE,
        "DELETE FROM events WHERE position = 30",
        "UPDATE events SET hash = 'text' WHERE position = 30",
        "DELETE FROM events WHERE position >= 30",
    ],
)
async def test_verify_names_the_first_bad_event(aged, damage):
    await aged.stop()
    sql(aged.workspace.log, damage)
    result = audit(aged, "verify")
    assert (result["ok"], result["firstBadEvent"], result["events"]) == (False, 30, 29)


async def test_a_damaged_log_is_not_archived_and_a_damaged_archive_is_named(aged):
    await aged.stop()
    sql(aged.workspace.log, CHANGE)
    with pytest.raises(LogError, match="event 30"):
        await archive(aged)
    assert sql(aged.workspace.log, "SELECT min(position) FROM events") == [(26,)]
    (file,) = aged.workspace.data.glob("*.gz*")
    lines = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
    lines[6] = lines[6].replace(b'"at":1', b'"at":2')
    file.write_bytes(gzip.compress(b"".join(lines)))
    assert audit(aged, "verify")["firstBadEvent"] == 7
    file.write_bytes(b"not gzip")
    assert "cannot be unpacked" in audit(aged, "verify")["problems"][0]


async def test_verify_finds_a_snapshot_that_differs_from_the_events(aged):
    log = aged.workspace.log
    position, packed = sql(log, "SELECT position, state FROM snapshots")[0]
    (state := unpack(packed, STATE_VERSION)).tasks["dumps"].check_count += 1
    sql(log, "UPDATE snapshots SET state = ? WHERE position = ?", pack(state), position)
    assert f"snapshot at event {position} differs" in audit(aged, "verify")["problems"][0]


async def test_a_kept_head_shows_that_the_end_was_cut_off(aged):
    kept = audit(aged, "verify")
    await aged.beat()
    assert audit(aged, "verify", head=kept["head"])["headPosition"] == kept["events"]
    await aged.stop()
    for table in ("events", "snapshots"):
        sql(aged.workspace.log, f"DELETE FROM {table} WHERE position >= ?", kept["events"])
    assert audit(aged, "verify")["ok"]
    assert not audit(aged, "verify", head=kept["head"])["ok"]


async def test_snapshots_are_only_a_cache_even_where_the_clock_leapt(aged):
    aged.clock.jump(400 * 86400)
    aged.sap.add_dumps(1)
    await aged.beat()
    leapt = aged.clock.now()
    aged.clock.jump(-400 * 86400)
    await aged.beat(30)
    assert len(audit(aged, "alerts", since=leapt - 3600)) == 1
    before = answers(aged)
    assert audit(aged, "why", id="dumps", at=aged.clock.now() - 7200)["reason"] == "nothing-new"
    sql(aged.workspace.log, "DELETE FROM snapshots")
    assert answers(aged) == before


@pytest.mark.parametrize("writable", [True, False])
async def test_reading_leaves_every_file_as_it_was(aged, monkeypatch, writable):
    await aged.stop()
    monkeypatch.setattr(os, "access", lambda *_: writable)  # modes do not bind root

    def files():
        return {path: path.read_bytes() for path in aged.workspace.data.iterdir()}

    before = files()
    with read_log(aged.workspace.log):
        assert writable or files() == before
    answers(aged)
    assert files() == before
