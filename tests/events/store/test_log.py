import sqlite3
from contextlib import closing

import pytest

from actors import journal
from events.model import types as e
from events.store.chain import BrokenChain, LogError
from events.store.log import Log
from events.store.reader import read_log
from tests.rig import DUMPS, query, reminder


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
async def path(tmp_path):
    log, _ = await Log.open(tmp_path / "events.db")
    await log.append([e.Alive(at) for at in range(1, 6)])
    await log.close()
    return log.path


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = replace(body, '3', '9') WHERE position = 3",
        "DELETE FROM events WHERE position = 3",
    ],
)
async def test_a_changed_or_missing_event_is_named(path, damage):
    sql(path, damage)
    with pytest.raises(BrokenChain, match="at event 3"):
        await Log.open(path)


async def test_a_log_of_a_newer_format_is_refused_untouched(path):
    sql(path, "PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(LogError, match="has format 3"):
        await Log.open(path)
    assert path.read_bytes() == before


async def test_a_batch_is_written_whole_or_not_at_all(path):
    log, _ = await Log.open(path)
    sql(path, "INSERT INTO events VALUES (7, 'in the way', x'00')")
    with pytest.raises(LogError):
        await log.append([e.Alive(6), e.Alive(7)])
    await log.close()
    assert sql(path, "SELECT position FROM events WHERE position > 5") == [(7,)]


async def test_checks_that_are_due_together_share_a_commit_with_their_alerts(rig):
    await rig.start(*(DUMPS | {"id": f"t{n}"} for n in range(20)))
    commits = []
    rig.service.listeners.append(lambda events: commits.append([type(event) for event in events]))
    rig.sap.add_dumps()
    await rig.beat()
    (commit,) = [kinds for kinds in commits if e.Checked in kinds]
    assert commit.count(e.Checked) == commit.count(e.AlertRaised) == 20


@pytest.mark.parametrize(
    "damage", ["", "DELETE FROM snapshots", "UPDATE snapshots SET state = x'00'"]
)
async def test_snapshots_are_only_a_cache(rig, monkeypatch, damage):
    monkeypatch.setattr(journal, "SNAPSHOT_EVERY", 1)
    await rig.start(
        DUMPS | {"cooldownMinutes": 90}, query("SELECT a FROM b"), reminder("2027-04-01")
    )
    for _ in range(40):
        rig.sap.add_dumps()
        await rig.beat()
    live = rig.state
    await rig.stop()
    assert sql(rig.workspace.log, "SELECT position FROM snapshots")
    sql(rig.workspace.log, damage)
    with read_log(rig.workspace.log) as log:
        assert log.state()[0] == live
