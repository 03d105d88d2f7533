"""What has no effect is refused by a command, and warned of in a file."""

import json

import pytest

from events.model import types as e
from tests.fakes.chats import ADDRESSES
from tests.rig import DUMPS, check, reminder

LATER = "2999-01-01T00:00:00Z"
IN_VAIN = [
    (DUMPS | {"channels": ["ops"]}, "channels"),
    (DUMPS | {"ticket": 7}, 'name it "x-ticket"'),
    (DUMPS | {"cooldownMinutes": float("nan")}, "cooldownMinutes"),
    (reminder(LATER, maxChecks=3), "maxChecks"),
    (reminder(LATER, every="1d", removeWhenDone=True), "removeWhenDone"),
    (DUMPS | {"schedule": "mon 09:00 UTC", "every": "1h"}, "every"),
    (DUMPS | {"thresholdWindow": "10m"}, "thresholdWindow"),
    (reminder(LATER, cooldownMinutes=5), "cooldownMinutes"),
    (reminder(LATER, sampleQuery="SELECT mandt FROM t000"), "sampleQuery"),
    (check("jobs-failed", name=""), "name"),
    (check("jobs-failed", name=[" "]), "name"),
    (check("dumps") | {"sampleQuery": "SELECT mandt FROM t000"}, "sampleQuery"),
    (check("transport-released", transport="DEVK900001") | {"condition": "Mine"}, "condition"),
]


@pytest.mark.parametrize(("task", "named"), IN_VAIN)
async def test_a_command_refuses_it_and_a_file_warns_and_runs(heartbeat, rig, task, named):
    refused = await heartbeat("add", "--task", json.dumps(task))
    assert refused.code == 2 and named in refused.err
    rig.write([task])
    [listed] = (await heartbeat("list", "--json")).json
    assert listed["state"] in ("active", "scheduled") and named in listed["warnings"][0]
    assert named in (await heartbeat("status")).err
    assert (await heartbeat("edit", task["id"], "--reason", "Still editable")).code == 0


async def test_a_note_of_ones_own_is_kept_in_silence(heartbeat, rig):
    added = await heartbeat("add", "--check", "dumps", "--set", "x-ticket=7", "--json")
    assert added.json["x-ticket"] == "7" and "warnings" not in added.json
    shown = (await heartbeat("show", added.json["id"], "--json")).json
    assert (await heartbeat("add", "--task", json.dumps(shown | {"id": "copy"}))).code == 0


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["add", "--check", "jobs-failed", "--name", ""], "--name is empty"),
        (["add", "--check", "jobs-failed", "--name", "A", "--name", ""], "--name is empty"),
        (["add", "--check", "dumps", "--on", ""], "--on is empty"),
        (["add", "--check", "dumps", "--id", ""], "--id is empty"),
        (["add", "--check", "dumps", "--check", "jobs"], "--check is given twice"),
        (["add", "--check", "dumps", "--on", "dev100", "--on", "qa100"], "one system"),
        (["add", "--check", "dumps", "--every", "1h", "--set", "every=2h"], "given twice"),
        (["edit", "dumps", "--set", "checkCount=0"], "kept by the service"),
        (["edit", "dumps", "--set", "channels=ops"], "heartbeat.toml"),
        (["silence", "--end", "s1", "--for", "2h"], "only the id"),
        (["init", "--password-env", "MY_PASSWORD"], "A system needs"),
        (["init", "--sysnr", "01"], "--rfc-host"),
    ],
)
async def test_an_option_that_would_be_dropped_is_refused(heartbeat, rig, args, cause):
    rig.write([DUMPS])
    ran = await heartbeat(*args)
    assert ran.code == 2 and cause in ran.err


async def test_options_add_to_the_check_of_a_task_in_json(heartbeat):
    task = json.dumps(check("jobs-failed", user="BATCH"))
    added = await heartbeat("add", "--task", task, "--name", "Z*", "--json")
    assert added.json["check"] == {"type": "jobs-failed", "user": "BATCH", "name": "Z*"}


async def test_settings_with_no_effect_are_named(heartbeat, rig):
    mail = '[channels.mail]\ntype = "apprise"\nurl = "json://127.0.0.1"\nsigningKeyEnv = "KEY"'
    rig.configure('modelUrl = "http://127.0.0.1/v1"', "allowSelfSigned = true", mail)
    rig.write({"every": "1m", "$schema": "x", "tasks": [DUMPS]})
    warnings = (await heartbeat("status", "--json")).json["warnings"]
    for warning, key in zip(
        warnings, ["modelUrl", "allowSelfSigned", "signingKeyEnv", "every"], strict=True
    ):
        assert key in warning and "has no effect" in warning


@pytest.mark.parametrize(
    ("task", "sentence", "left"),
    [
        (
            check("transport-released", "t", transport=["DEVK900001", "DEVK900002"]),
            "stop watching DEVK900001",
            "release of DEVK900002",
        ),
        (
            {"id": "t", "category": "transport", "description": "DEVK900001 and DEVK900002"},
            "stop watching transport DEVK900002",
            "release of DEVK900001",
        ),
        (
            check("jobs-failed", "t", name="ZBILL, ZPAY"),
            "stop watching job ZPAY",
            "failed jobs (name ZBILL)",
        ),
        (
            check("transport-released", "t", transport="DEVK900001"),
            "stop watching DEVK900001",
            None,
        ),
    ],
)
async def test_to_stop_watching_one_of_several_keeps_the_others(
    heartbeat, rig, task, sentence, left
):
    rig.write([task])
    assert (await heartbeat("ask", sentence)).code == 0
    labels = [task["checkLabel"] for task in (await heartbeat("list", "--json")).json]
    assert labels == ([left] if left else [])


async def test_a_command_under_sudo_names_the_person(heartbeat, rig, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "on-call")
    await heartbeat("pause")
    assert rig.events(e.Paused)[0].origin.by == "on-call"


@pytest.mark.parametrize("service", ADDRESSES)
async def test_init_takes_a_chats_address_and_keeps_it_out_of_the_settings(
    heartbeat, chats, tmp_path_factory, service
):
    folder = tmp_path_factory.mktemp("new")
    said = (await heartbeat("init", "--webhook", ADDRESSES[service], folder=folder)).out
    said += (examined := await heartbeat("doctor", "--send", folder=folder)).out
    assert said.count(f"is for {service}") == 2 and examined.code == 0
    assert "Test message from Heartbeat" in chats.shown[0]
    assert "SECRET" not in said + (folder / "heartbeat.toml").read_text()


async def test_a_description_that_was_made_up_follows_the_check(heartbeat):
    await heartbeat("add", "--id", "t", "--transport", "DEVK900001", "--transport", "DEVK900002")
    edited = await heartbeat("edit", "t", "--transport", "DEVK900002", "--json")
    assert edited.json["description"] == "Release of DEVK900002"


async def test_a_release_watch_that_could_never_pass_its_threshold_is_refused(heartbeat):
    ran = await heartbeat("add", "--transport", "DEVK900001", "--threshold", "1")
    assert ran.code == 2 and "never alert" in ran.err
