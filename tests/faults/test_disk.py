"""When the log cannot be used: it says so, fails /healthz, sends nothing, and recovers."""

import asyncio
import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from events.model import types as e
from events.model.errors import Failure
from events.store import log
from heartbeat.service.host import PROBE_EVERY
from tests.processes import command, eventually, get, hear, running
from tests.rig import DUMPS

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
posix = pytest.mark.skipif(os.name == "nt", reason="Windows protects a file that is open")


@linux
async def test_a_full_disk_holds_the_alert_until_there_is_room(real):
    from resource import RLIM_INFINITY, RLIMIT_FSIZE, prlimit

    real.write([DUMPS])
    async with running(real) as service:
        address = real.workspace.address.read_text()
        prlimit(service.pid, RLIMIT_FSIZE, (0, RLIM_INFINITY))
        real.sap.add_dumps(5)
        await hear(service, "Cannot use the log")
        status, text = await get(address, "/healthz")
        assert status == 503 and "events.db" in text
        refused = await command(real, "remove", "dumps")
        assert refused.code == 1 and "events.db" in refused.err
        assert real.hook.attempts == []

        prlimit(service.pid, RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
        await real.hook.wait_for(1)
        assert await get(address, "/healthz") == (200, "ok\n")
    assert real.titles() == ["5 new dumps found"]


@linux
async def test_a_read_only_folder_is_named_and_the_file_catches_up_later(real):
    under = ("setpriv", "--bounding-set", "-dac_override") if os.geteuid() == 0 else ()
    if under and (not shutil.which("setpriv") or (await command(real, "-h", under=under)).code):
        pytest.skip("root can write anywhere")
    real.write([DUMPS])
    real.workspace.data.chmod(0o500)
    refused = await command(real, "run", under=under)
    assert refused.code == 1 and "Cannot write in" in refused.err

    real.workspace.data.chmod(0o700)
    real.workspace.root.chmod(0o500)
    added = await command(real, "add", "--check", "jobs", "--id", "jobs", under=under)
    assert added.code == 0 and added.err.count("Cannot write heartbeat.json") == 1
    real.workspace.root.chmod(0o700)
    await real.start()
    assert [task["id"] for task in real.file()["tasks"]] == ["dumps", "jobs"]


async def test_a_locked_log_holds_the_alert_until_it_is_free(rig, monkeypatch):
    monkeypatch.setattr(log, "BUSY_SECONDS", 0.01)
    await rig.start(DUMPS)
    with closing(sqlite3.connect(rig.workspace.log)) as other:
        other.execute("BEGIN IMMEDIATE")
        rig.sap.add_dumps(5)
        assert await rig.beat(3) == []
        assert "database is locked" in rig.service.health_problem()
        with pytest.raises(Failure, match="locked"):
            await rig.call("pause")
    assert await rig.beat(2) == ["5 new dumps found"]
    assert rig.service.health_problem() is None


async def test_a_corrupt_log_is_left_as_it_is_and_the_way_out_is_named(rig):
    rig.workspace.log.write_bytes(garbage := b"garbage " * 1000)
    with pytest.raises(Failure, match=r"not a database.*Restore a backup"):
        await rig.start(DUMPS)
    assert rig.workspace.log.read_bytes() == garbage


@posix
async def test_a_log_overwritten_under_the_service_is_noticed(real):
    await real.start(DUMPS)
    with closing(sqlite3.connect(real.workspace.log)) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    good = real.workspace.log.read_bytes()
    real.workspace.log.write_bytes(bytes(reversed(good)))
    real.service._probed_at -= PROBE_EVERY
    await real.service.follow_files()
    real.sap.clock = real.clock
    real.sap.add_dumps(5)
    await real.wait(60, step=20)
    assert "not a database" in real.service.health_problem()
    assert real.titles() == []
    real.workspace.log.write_bytes(good)
    await real.wait(120, step=60)
    assert (real.service.health_problem(), real.titles()) == (None, ["5 new dumps found"])


@posix
@pytest.mark.parametrize("lost", ["events.db", "events.db-wal", "events.db*", "replaced"])
async def test_a_log_deleted_under_the_service_is_put_back_with_all_it_knew(rig, lost, caplog):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    for path in rig.workspace.data.glob(lost):
        path.unlink()
    if lost == "replaced":
        rig.workspace.log.unlink()
        rig.workspace.log.write_text("another")
    rig.sap.add_dumps(2)
    assert await rig.beat() == ["5 new dumps found"]
    assert "deleted or replaced" in rig.service.health_problem()
    assert await rig.beat() == ["2 new dumps found"]
    await rig.restart()
    assert (await rig.beat(), len(rig.events(e.LogCreated))) == ([], 1)
    assert "The log was restored" in caplog.text
    if lost == "replaced":
        assert (rig.workspace.data / "events.db.set-aside").read_text() == "another"


@posix
async def test_its_whole_folder_deleted_the_service_repeats_nothing_and_stays_in_reach(real):
    real.sap.add_dumps(5)
    real.write([DUMPS])
    async with running(real) as service:
        await real.hook.wait_for(1)
        await eventually(lambda: len(real.events(e.DeliveryTried)) == 2)
        shutil.rmtree(real.workspace.data, ignore_errors=True)
        await hear(service, "can be used again")
        await eventually(real.workspace.address.exists)
        real.sap.add_dumps(2)
        status, _ = await asyncio.gather(command(real, "status", "--json"), real.hook.wait_for(2))
        assert status.json["pid"] == service.pid
    assert real.titles() == ["5 new dumps found", "2 new dumps found"]
