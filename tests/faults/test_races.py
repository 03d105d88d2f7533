"""Commands, a service that comes and goes, and an editor, all at once."""

import asyncio
import io
import json
import sys

import pytest

from heartbeat.faces.client import Client
from heartbeat.workspace import files
from heartbeat.workspace.folder import Workspace
from tests.processes import command, hear, spawn
from tests.rig import DUMPS


async def test_commands_that_race_each_other_and_a_start_and_a_stop_lose_no_edit(real):
    added, racing = [], True

    def keep_adding(name):
        client = Client(Workspace(real.workspace.root), "cli", io.StringIO(), pytest.fail)
        while racing:
            task = DUMPS | {"id": f"{name}{len(added)}", "enabled": False}
            added.append(client.call("add", task=task)["id"])

    adders = asyncio.gather(*(asyncio.to_thread(keep_adding, name) for name in "abc"))
    try:
        starts = await asyncio.gather(*(command(real, "start", "--json") for _ in range(2)))
    finally:
        stop = await command(real, "stop")
        racing = False
    await adders
    assert sorted(start.json["wasRunning"] for start in starts) == [False, True]
    assert stop.code == 0
    assert sorted(task["id"] for task in real.file()["tasks"]) == sorted(added)


async def test_a_service_waits_for_one_that_is_still_stopping(real):
    with real.workspace.lock("service"):
        service = await spawn(real, "run")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(service.wait(), 2)
    try:
        await hear(service, "is running")
    finally:
        service.kill()
        await service.communicate()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere two files cannot be exchanged")
@pytest.mark.parametrize("by_rename", [False, True])
def test_a_save_just_after_the_last_look_at_the_file_is_not_written_over(tmp_path, by_rename):
    (path := tmp_path / "heartbeat.json").write_text("old")

    def edited(looked_at):
        found = looked_at.read_text()
        if found == "old":
            (saved := tmp_path / "saved" if by_rename else path).write_text("theirs")
            saved.replace(path)
        return found != "old"

    assert not files.replace(path, b"ours", edited)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "theirs")


@pytest.mark.parametrize("name", ["heartbeat.json", "heartbeat.toml"])
async def test_a_command_in_the_middle_of_an_editors_save_waits_for_it(rig, name):
    await rig.start(DUMPS)
    path = rig.workspace.root / name
    text = json.dumps([DUMPS, DUMPS | {"id": "typed"}]) if "json" in name else path.read_text()
    path.write_text("")
    asyncio.get_running_loop().call_later(0.1, path.write_text, text)
    await rig.call("add", task=DUMPS | {"id": "added"})
    assert len(rig.file()["tasks"]) == 2 + ("json" in name)
    assert rig.titles() == []


async def test_deleted_settings_stay_in_force_and_the_alert_that_was_owed_arrives(rig, monkeypatch):
    monkeypatch.setattr(files, "EMPTY_GRACE", 0)
    rig.hook.status = 503
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    rig.workspace.settings.unlink()
    await rig.reload()
    rig.hook.status = 200
    assert await rig.beat() == ["heartbeat.toml cannot be used", "5 new dumps found"]
