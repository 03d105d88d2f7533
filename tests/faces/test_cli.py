"""The installed command, in real processes on the real clock."""

import json
import os
import re
import signal
from functools import partial
from types import SimpleNamespace

import pytest

from heartbeat.checks import catalog
from heartbeat.faces.cli.fields import OPTIONS
from heartbeat.service.clock import SystemClock
from heartbeat.workspace.folder import Workspace
from tests.processes import command, spawn
from tests.rig import DUMPS


@pytest.fixture
def bare(tmp_path):
    """A folder that has not been set up."""
    return SimpleNamespace(workspace=Workspace(tmp_path))


@pytest.fixture
async def heartbeat(rig):
    heartbeat = partial(command, rig)
    rig.sap.clock = SystemClock()
    yield heartbeat
    if rig.workspace.address.exists():
        await heartbeat("stop")


async def test_the_demo_tells_the_whole_story_and_leaves_nothing(bare, tmp_path):
    process = await spawn(bare, "demo")
    out, err = await process.communicate()
    assert re.findall(r"^\d.*?\] (.*?)\r?$", out.decode(), re.MULTILINE) == [
        "DEV100: 5 new dumps found",
        "DEV100: 2 new dumps found",
        "DEV100: Transport DEVK900001 released",
        "DEV100: Outbound queue R3AD_SALES (CRM) is blocked",
        "DEV100: Resolved: Outbound queue R3AD_SALES (CRM) is blocked",
        "Reminder: Review the batch job",
        "DEV100 is unreachable",
        "DEV100 is auto-paused",
        "DEV100 can be checked again",
    ]
    assert (process.returncode, err, list(tmp_path.iterdir())) == (0, b"", [])


@pytest.mark.parametrize("running", [False, True])
async def test_commands_work_the_same_with_the_service_running_or_stopped(heartbeat, rig, running):
    if running:
        assert (await heartbeat("start", "--json")).json["state"] == "active"
    await heartbeat("pause")
    added = await heartbeat("add", "--check", "dumps", "--error", "TIME_*", "--id", "d", "--json")
    assert added.json["check"] == {"type": "dumps", "error": "TIME_*"}
    edited = await heartbeat("edit", "d", "--error", "", "--cooldown", "5", "--json")
    assert (edited.json["check"], edited.json["cooldownMinutes"]) == ({"type": "dumps"}, 5)
    rig.sap.add_dumps(5)
    assert (rig.sap.requests, rig.alerts()) == (0, [])
    triggered = (await heartbeat("trigger", "--json")).json
    assert (triggered["checked"], triggered["failed"], triggered["alerts"]) == (1, 0, rig.alerts())
    assert triggered["alerts"][0]["title"] == "5 new dumps found"
    rig.sap.outage = "sso"
    assert (await heartbeat("trigger")).code == 1
    line = await heartbeat("status", "--line")
    assert line.out.startswith("❤️ zzz (paused by") if running else line.out == ""
    assert re.search(r"^d +DEV100 +dumps +paused", (await heartbeat("list")).out, re.MULTILINE)
    assert (await heartbeat("stop", "--json")).json == {"wasRunning": running}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
async def test_run_follows_its_files_refuses_a_twin_and_ends_cleanly_on_sigterm(heartbeat, rig):
    rig.sap.add_dumps(5)
    process = await spawn(rig, "run")
    try:
        assert b"is running" in await process.stderr.readline()
        rig.write([DUMPS])
        assert b"DEV100: 5 new dumps found" in await process.stdout.readline()
        twin = await heartbeat("run")
        assert twin.code == 1 and "already running" in twin.err
    finally:
        process.send_signal(signal.SIGTERM)
    assert await process.wait() == 0
    assert type(rig.events()[-1]).__name__ == "ServiceStopped"
    assert rig.file()["tasks"][0]["checkCount"] == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["show", "nothing"], 'There is no task "nothing"'),
        (["add", "--query", "DELETE FROM e070"], "SELECT"),
        (["add", "--check", "dump"], 'Did you mean "dumps"?'),
        (["add", "Call", "--at", "2020-01-01T10:00Z"], "past"),
        (["add", "--check", "dumps", "--on", "prd"], 'No system is called "prd"'),
        (["add", "Anything odd"], "model"),
    ],
)
async def test_a_mistake_is_exit_2_with_its_cause_and_changes_nothing(heartbeat, rig, args, cause):
    ran = await heartbeat(*args)
    assert (ran.code, ran.out) == (2, "") and cause in ran.err
    assert not rig.workspace.watchlist.exists()


async def test_a_look_at_a_strange_folder_leaves_nothing_and_init_sets_it_up(bare, tmp_path):
    await (await spawn(bare, "status")).communicate()
    assert list(tmp_path.iterdir()) == []
    options = ["--id", "DEV100", "--url", "https://sap.invalid", "--user", "ME", "--mcp"]
    options += ["--sapcontrol", "none"]
    out, _ = await (await spawn(bare, "init", *options)).communicate()
    assert b"HEARTBEAT_PASSWORD_DEV100" in out
    assert "[connections.dev100]" in (tmp_path / "heartbeat.toml").read_text()
    assert "heartbeat" in json.loads((tmp_path / ".vscode/mcp.json").read_text())["servers"]


async def test_the_morning_preset_is_added_to_each_matching_system_once(rig):
    for id in ("prd100", "prd200"):
        await rig.add_system(id)
    await rig.start()
    first = await rig.call("add-preset", preset="morning", connections=["prd*"])
    systems = [task["connectionId"] for task in first["added"]]
    assert systems.count("prd200") + len(first["cannot"]["prd200"]) == len(catalog.MORNING)
    again = await rig.call("add-preset", preset="morning", connections=["prd*"])
    assert (again["added"], again["unchanged"]) == ([], len(first["added"]))
    assert (await rig.call("trigger"))["errors"] == []


async def test_a_check_that_a_task_makes_already_is_left_out_of_a_preset_and_warned_of(rig):
    await rig.start(DUMPS)
    assert (await rig.call("add-preset", preset="morning"))["unchanged"] == 1
    twin = await rig.call("add", task={"check": "dumps"})
    assert twin["id"].startswith("dumps-") and "both will alert" in twin["warnings"][0]


async def test_a_dry_run_shows_what_a_task_would_find_and_remembers_nothing(rig):
    rig.sap.add_dumps(3)
    await rig.start()
    assert (await rig.call("preview", task=DUMPS))["count"] == 3
    assert (await rig.task_ids(), rig.titles()) == ([], [])
    await rig.call("add", task=DUMPS)
    assert rig.titles() == ["3 new dumps found"]


def test_every_filter_of_every_check_is_an_option_of_add():
    filters = {f"check.{f.name}" for builtin in catalog.CATALOG.values() for f in builtin.fields}
    assert filters - {option.key for option in OPTIONS} == {"check.sql"}  # which is --query
