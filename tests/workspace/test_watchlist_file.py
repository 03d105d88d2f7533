"""heartbeat.json and the settings, edited while the service runs or is stopped."""

import json
import os

import pytest

from events.model import types as e
from tests.rig import DUMPS, reminder
from tests.shared import SHARED, needs_shared

OTHER = DUMPS | {"id": "other"}


async def save(rig, content):
    rig.write(content)
    await rig.reload()


@pytest.mark.parametrize("empty", [False, True])
async def test_a_deleted_or_empty_file_comes_back_with_the_same_tasks_and_no_alert(rig, empty):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS | {"ticket": {"id": 7}})
    await rig.stop()
    before = rig.file()["tasks"]
    rig.workspace.watchlist.unlink()
    if empty:
        rig.write("")
        os.utime(rig.workspace.watchlist, (0, 0))
    await rig.start()
    assert rig.file()["tasks"] == before
    assert before[0]["ticket"] == {"id": 7}
    assert rig.titles() == ["5 new dumps found"]


async def test_a_trailing_comma_then_an_add_loses_no_task(rig):
    await rig.start(DUMPS)
    rig.write(
        f'{{"tasks": [{json.dumps(DUMPS)}, /* mine */ {json.dumps(OTHER)},], "team": "Basis"}}'
    )
    await rig.call("add", task=DUMPS | {"id": "third"})
    assert [task["id"] for task in rig.file()["tasks"]] == ["dumps", "other", "third"]
    assert rig.file()["team"] == "Basis"
    assert "mine" in rig.workspace.watchlist.read_text()


async def test_a_stale_copy_neither_deletes_a_newer_task_nor_revives_a_finished_one(rig):
    await rig.start(DUMPS, reminder("2027-03-26T14:01:00Z"))
    stale = rig.file()
    await rig.wait(60)
    await rig.call("add", task=OTHER)
    await rig.call("edit", taskId="dumps", changes={"priority": "high"})
    stale["tasks"][0]["cooldownMinutes"] = 5
    stale["tasks"][1]["description"] = "Reworded"
    await save(rig, stale)
    dumps, other = rig.file()["tasks"]
    assert (dumps["priority"], dumps["cooldownMinutes"], other["id"]) == ("high", 5, "other")
    assert len(rig.alerts()) == 1


async def test_a_second_save_of_one_copy_merges_against_the_first(rig):
    await rig.start(DUMPS)
    copy = rig.file()
    await save(rig, copy | {"tasks": [*copy["tasks"], OTHER]})
    await rig.restart()
    await save(rig, copy | {"tasks": [*copy["tasks"], OTHER | {"id": "renamed"}]})
    assert await rig.task_ids() == ["dumps", "renamed"]


async def test_a_file_deployed_from_git_merges_against_the_one_deployed_before(rig):
    fired = reminder("2027-03-26T14:00:00Z")
    await rig.start(DUMPS, OTHER, fired)
    await rig.call("add", task=DUMPS | {"id": "mine"})
    await save(rig, [DUMPS, fired])
    assert await rig.task_ids() == ["dumps", "mine"]
    assert len(rig.alerts()) == 1


async def test_with_no_known_base_an_edit_only_adds_and_updates(rig):
    await rig.start()
    await rig.call("add", task=DUMPS)
    await save(rig, {"logId": "another", "logPosition": 3, "tasks": [OTHER]})
    assert await rig.task_ids() == ["dumps", "other"]


async def test_a_task_deleted_from_the_file_while_stopped_is_removed(rig):
    await rig.start(DUMPS, OTHER)
    await rig.stop()
    rig.write(rig.file() | {"tasks": rig.file()["tasks"][1:]})
    await rig.start()
    assert await rig.task_ids() == ["other"]
    assert rig.events(e.TaskRemoved)[0].origin.via == "file"


async def test_a_file_that_does_not_parse_is_left_alone_and_reported_once(rig):
    await rig.start(DUMPS)
    good = rig.file()
    await save(rig, broken := '{"tasks": [\n  {"id": "a" "category": "dump"}]}')
    await rig.call("add", task=OTHER)
    await rig.restart()
    (problem,) = rig.alerts()
    assert "heartbeat.json, line 2, column 14" in problem["body"]
    assert rig.workspace.watchlist.read_text() == broken
    await save(rig, good)
    assert [task["id"] for task in rig.file()["tasks"]] == ["dumps", "other"]
    assert rig.titles() == ["heartbeat.json is in use again"]


async def test_an_invalid_task_stays_in_the_file_as_typed(rig):
    await rig.start(DUMPS | {"cooldownMinutes": "soon"}, OTHER)
    assert rig.file()["tasks"][0]["cooldownMinutes"] == "soon"
    assert 'cooldownMinutes: "soon" is not a number' in rig.alerts()[0]["body"]


async def test_a_stray_entry_is_reported_and_kept_and_the_others_run(rig):
    await rig.start("oops", DUMPS | {"cooldownMinutes": "2h"})
    assert '"oops" stood in the list of tasks' in rig.alerts()[0]["body"]
    stray, dumps = rig.file()["tasks"]
    assert (stray["notATask"], dumps["cooldownMinutes"]) == ("oops", 120)


async def test_a_reminder_whose_time_is_misnamed_is_reported_and_does_not_fire(rig):
    await rig.start(reminder(None, startTime="2027-04-01T10:00Z"))
    assert [alert["kind"] for alert in rig.alerts()] == ["problem"]
    assert await rig.task_ids() == ["reminder"]


async def test_a_connection_pointed_elsewhere_looks_back_a_day_and_repeats_nothing(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    await rig.beat(2)
    rig.sap.add_dumps(3, at=rig.clock.now() - 3600)
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().replace(rig.sap.url, f"{rig.sap.url}/.", 1))
    await rig.reload()
    assert rig.titles() == ["3 new dumps found"]


async def test_a_misspelt_field_gets_a_suggestion(rig):
    await rig.start(DUMPS | {"cooldownMinuts": 5})
    assert 'Did you mean "cooldownMinutes"?' in (await rig.call("list"))[0]["warnings"][0]


async def test_a_pasted_task_with_the_same_id_runs_too(rig):
    await rig.start(DUMPS, DUMPS | {"priority": "high"})
    assert await rig.task_ids() == ["dumps", "dumps-2"]


CLEAN = {
    "description": "Dumps",
    "connectionId": "dev100",
    "category": "dump",
    "cooldownMinutes": 30,
    "checkInstructions": ["Skip tests"],
    "startAt": "2027-03-27T09:00:00Z",
}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps({"tasks": [CLEAN]}, indent=1).replace("\n", "\r\n"),
        f"// mine\n[{json.dumps(CLEAN)},]",
        json.dumps(CLEAN | {"category": "DUMP", "connectionId": " Dev100", "enabled": "true"}),
        json.dumps(CLEAN | {"cooldownMinutes": "30", "reason": None, "expiresAt": ""}),
        json.dumps(
            CLEAN | {"checkInstructions": "Skip tests", "startAt": "2027-03-27T10:00+01:00"}
        ),
        json.dumps(CLEAN | {"startAt": "2027-03-27 10:00", "connectionId": None}),
    ],
)
async def test_a_file_as_people_save_it_gives_the_clean_files_task(rig, text):
    rig.write(text)
    await rig.start()
    (task,) = await rig.call("list")
    assert {key: task[key] for key in CLEAN} == CLEAN
    assert (task["enabled"], task["state"], rig.titles()) == (True, "scheduled", [])
    await save(rig, text)
    assert await rig.call("list") == [task]


@needs_shared
async def test_a_file_that_the_extension_wrote_keeps_its_fields(rig):
    rig.write(text := (SHARED / "samples/heartbeat-written-by-extension.json").read_text())
    await rig.start()
    assert rig.file()["tasks"][0].items() >= json.loads(text)["tasks"][0].items()


async def test_bookkeeping_is_written_at_most_once_a_minute_and_on_exit(rig):
    rig.configure('every = "10s"')
    await rig.start(DUMPS)
    counts = []
    for _ in range(7):
        await rig.wait(10)
        await rig.reload()
        counts.append(rig.file()["tasks"][0]["checkCount"])
    await rig.stop()
    assert [*counts, rig.file()["tasks"][0]["checkCount"]] == [0, 0, 0, 0, 0, 7, 7, 8]


async def test_settings_saved_unchanged_say_nothing_and_keep_cooldowns(rig):
    rig.sap.add_dumps()
    await rig.start(DUMPS | {"cooldownMinutes": 30})
    rig.alerts()
    rig.configure("# only a comment")
    await rig.reload()
    rig.sap.add_dumps()
    assert await rig.beat() == []
    assert (len(rig.events(e.SettingsChanged)), rig.sap.logons) == (1, 1)


async def test_a_bad_edit_keeps_the_last_good_settings_and_a_good_one_takes_over(rig):
    await rig.start(DUMPS)
    rig.configure('evry = "1m"')
    await rig.reload()
    assert (
        'heartbeat.toml, line 2: evry: there is no such setting. Did you mean "every"?'
        in (rig.alerts()[0]["body"])
    )
    rig.configure('every = "1m"')
    await rig.reload()
    await rig.wait(180, step=60)
    assert (await rig.call("show", taskId="dumps"))["checkCount"] == 5


async def test_a_task_runs_as_soon_as_its_connection_is_added(rig):
    await rig.start(DUMPS | {"connectionId": "qa100"})
    (await rig.add_system("qa100")).add_dumps()
    await rig.reload()
    assert rig.titles() == [
        "Invalid task, not checked: New dumps",
        "Valid again: New dumps",
        "1 new dump found",
    ]
