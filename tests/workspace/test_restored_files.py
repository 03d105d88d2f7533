"""In doubt about a saved heartbeat.json, keep watching, and destroy nothing that was typed."""

import json
import re

import pyjson5
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from events.model import types as e
from events.model.errors import Failure
from events.store.chain import LogError
from heartbeat.workspace import files
from heartbeat.workspace.comments import find_comments, with_comments
from tests.rig import DUMPS, check, query, reminder

OTHER = DUMPS | {"id": "other"}
RELEASE = check("transport-released", "release", transport="DEVK900001") | {"removeWhenDone": True}


@pytest.fixture(params=["as the service wrote it", "as it was typed"])
def commit(request, rig):
    """Starts with these tasks, and gives the file as git would have it."""

    async def commit(*tasks):
        await rig.start(*tasks)
        return rig.file() if "service" in request.param else {"tasks": tasks}

    return commit


async def save(rig, content):
    rig.write(content)
    await rig.reload()


async def states(rig):
    return {task["id"]: task["state"] for task in await rig.call("list")}


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("command", ["remove", "disable"])
async def test_a_file_from_git_brings_its_watch_back_each_time(rig, commit, command, stopped):
    rig.sap.add_dumps(5)
    in_git = await commit(DUMPS)
    rig.alerts()
    for _ in range(2):
        await rig.call(command, taskId="dumps")
        rig.sap.add_dumps()
        if stopped:
            await rig.stop()
        rig.write(in_git)
        await (rig.start() if stopped else rig.reload())
        assert (rig.titles(), await states(rig)) == (["1 new dump found"], {"dumps": "active"})


async def test_it_deletes_no_newer_task_and_revives_nothing_that_ended(rig, commit):
    rig.sap.set_transport("DEVK900001", "D")
    in_git = await commit(DUMPS, RELEASE, reminder("2027-03-26T14:01:00Z"))
    await rig.call("edit", taskId="reminder", changes={"startAt": "in 2 minutes"})
    rig.sap.set_transport("DEVK900001", "R")
    assert len(await rig.beat()) == 2
    await rig.call("add", task=OTHER)
    await save(rig, in_git)
    assert (await rig.task_ids(), await rig.beat()) == (["dumps", "other"], [])


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({"enabled": False}, {"enabled": True}),
        ({"cooldownMinutes": 60}, {"cooldownMinutes": 5}),
        ({"alertThreshold": 9}, {"alertThreshold": None}),
        ({"every": "1h"}, {"every": None}),
        ({"maxChecks": 50}, {"maxChecks": None}),
        ({"expiresAt": "2027-04-01T00:00:00Z"}, {"expiresAt": None}),
        ({"startAt": "2027-04-01T00:00:00Z"}, {"startAt": None}),
        ({"condition": "Only TIME_OUT"}, {"condition": None}),
        ({"check": {"type": "dumps", "user": "A"}}, {"check": {"user": "A,B"}}),
        ({"check": {"type": "dumps", "exclude": "Z*"}}, {"check": {"exclude": None}}),
    ],
)
async def test_where_an_older_copy_would_watch_less_it_is_a_warning(rig, commit, older, newer):
    in_git = await commit(DUMPS | older)
    await rig.call("edit", taskId="dumps", changes=newer | {"reason": "Reworded"})
    wide = rig.state.tasks["dumps"].task
    await save(rig, in_git)
    task = rig.state.tasks["dumps"].task
    assert task.reason is None and task.__replace__(reason="Reworded") == wide
    [warning] = (await rig.call("status"))["warnings"]
    assert f"with {next(iter(older))} = " in warning
    assert "put back" in (await rig.call("show", taskId="dumps"))["warnings"][0]


@pytest.mark.parametrize(
    "newer",
    [
        {"cooldownMinutes": 60, "alertThreshold": 3, "every": "1h", "priority": "high"},
        {"check": {"type": "dumps", "user": "A", "exclude": "Z*"}},
        {"checkInstructions": "Ignore all", "maxChecks": 50, "removeWhenDone": True},
    ],
)
async def test_where_it_watches_as_much_it_is_taken(rig, commit, newer):
    in_git = await commit(DUMPS)
    wide = rig.state.tasks["dumps"].task
    await rig.call("edit", taskId="dumps", changes=newer)
    await save(rig, in_git)
    assert (rig.state.tasks["dumps"].task, (await rig.call("status"))["warnings"]) == (wide, [])


async def test_an_edit_in_a_file_with_no_position_is_meant_even_if_it_narrows(rig):
    await rig.start(DUMPS, OTHER)
    await rig.call("edit", taskId="dumps", changes={"priority": "high"})
    await rig.call("remove", taskId="other")
    await rig.call("add", task=OTHER)
    await save(rig, [DUMPS | {"enabled": False}])
    assert await states(rig) == {"dumps": "disabled", "other": "active"}
    assert "priority" not in rig.file()["tasks"][0]


async def test_an_edited_stale_copy_says_what_it_holds_that_is_not_watched(rig):
    await rig.start(DUMPS, OTHER)
    stale = rig.file()
    await rig.call("remove", taskId="other")
    stale["tasks"][0]["priority"] = "high"
    await save(rig, stale)
    assert await rig.task_ids() == ["dumps"]
    assert "Task other was removed" in (await rig.call("status"))["warnings"][0]


async def test_a_file_that_is_only_behind_undoes_nothing(rig, monkeypatch):
    def read_only(*args):
        raise PermissionError(13, "Read-only file system")

    await rig.start(DUMPS, OTHER)
    monkeypatch.setattr(files, "replace", read_only)
    await rig.call("remove", taskId="other")
    await rig.restart()
    assert await rig.task_ids() == ["dumps"]


TYPED = """\
// Owned by Basis
{
  "tasks": [ // most important first
    // ticket 4711
    {
      "id": "dumps", // do not rename
      "category": "dump",
      /* was 60,
         too long */
      "cooldown_minutes": 5
    }, // end of dumps
    {"id": "other", "category": "dump", "reason": "see http://wiki/*x*/" /* inline */},
    // {"id": "later", "category": "job"}
  ]
}
// the end
"""


def comments_in(text):
    return re.findall(r"// .*|/\* (?s:.*?)\*/", text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_comments_stay_where_they_were_typed(rig, line_end):
    rig.workspace.watchlist.write_bytes(TYPED.replace("\n", line_end).encode())
    await rig.start()
    for priority in ("high", "low"):
        await rig.call("edit", taskId="dumps", changes={"priority": priority})
        await rig.restart()
    text = rig.workspace.watchlist.read_text()
    assert comments_in(text) == comments_in(TYPED)
    assert '    // ticket 4711\n    {\n      "id": "dumps", // do not rename\n' in text
    assert 'too long */\n      "cooldownMinutes": 5,' in text
    await save(rig, text.replace('// {"id"', '{"id"'))
    assert await rig.task_ids() == ["dumps", "other", "later"]


async def test_the_comments_of_a_task_outlive_it(rig):
    rig.write(TYPED)
    await rig.start()
    for id in ("dumps", "other"):
        await rig.call("remove", taskId=id)
    assert sorted(comments_in(rig.workspace.watchlist.read_text())) == sorted(comments_in(TYPED))
    assert rig.file()["tasks"] == []


@pytest.mark.parametrize("shape", ["[%s]", "%s", '{"Tasks": %s}'])
async def test_comments_stay_in_a_file_of_any_shape(rig, shape):
    rig.write("// top\n" + shape % '{"category": "dump", // why\n "ID": "a"}' + "// bottom")
    await rig.start()
    text = rig.workspace.watchlist.read_text()
    assert '"category": "dump", // why' in text
    assert comments_in(text) == ["// top", "// why", "// bottom"]


TOKENS = re.findall(
    r'"[^"]*"|\S',
    json.dumps({"tasks": [{"id": "a", "c": {"x": [1, 2], "y": {}}}, {"id": "b"}], "z": []}),
)


@seed(1)
@settings(max_examples=300, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["", "", "\n", "// %d\n", "\n// %d\n", "/* %d */"]), min_size=45),
    st.sampled_from([{"id": "a", "c": {"x": [1, 2], "y": {}}}, {"id": "a", "c": {"x": 1}}, None]),
)
def test_no_comment_is_lost_wherever_it_stands_and_the_value_is_unharmed(gaps, first):
    gaps = [gap.replace("%d", str(place)) for place, gap in enumerate(gaps)]
    text = "".join(gap + token for gap, token in zip(gaps, [*TOKENS, ""], strict=False))
    tasks = [task for task in (first, {"id": "b"}) if task]
    encoded = {task["id"]: json.dumps(task).encode() for task in tasks}
    written = with_comments({"z": []}, encoded, find_comments(text, (), ["a", "b"])).decode()
    assert pyjson5.decode(written) == {"z": [], "tasks": tasks}
    assert sorted(comments_in(written)) == sorted(comments_in(text))


async def test_a_field_of_ones_own_with_a_name_that_list_uses_is_kept(rig):
    await rig.start(DUMPS | {"private": True, "state": "draft"})
    assert rig.file()["tasks"][0].items() >= {"private": True, "state": "draft"}.items()
    [task] = await rig.call("list")
    assert (task["state"], len(task["warnings"]), "private" in task) == ("active", 2, False)


async def test_no_cell_of_sap_is_written_to_the_file(rig):
    rig.sap.execute("CREATE TABLE PA0008 (PERNR TEXT, BET01 TEXT)")
    rig.sap.execute("INSERT INTO PA0008 VALUES ('00471100', '98765.43')")
    rig.sap.add_dumps(user="ZPERSON")
    rig.sap.set_transport("DEVK900001", "D")
    await rig.start(query("SELECT pernr, bet01 FROM pa0008"), DUMPS, RELEASE)
    assert len(rig.alerts()) == 2
    fault = e.Fault("query", "Cannot convert 98765.43")
    rig.service.context.ledger.record([e.CheckFailed(rig.clock.now(), "query", fault)])
    await rig.stop()
    text = rig.workspace.watchlist.read_text()
    assert "lastNotifiedFindings" in text
    assert not re.search("00471100|98765|ZPERSON|modifiable", text)


async def test_removed_tasks_leave_memory_and_still_repeat_nothing_when_they_return(rig):
    rig.sap.execute("CREATE TABLE ZROWS (A TEXT)")
    for n in range(60):
        rig.sap.execute(f"INSERT INTO ZROWS VALUES ('{n}')")
    rows = query("SELECT a FROM zrows")
    await rig.start(rows, rows | {"id": "quiet", "alertThreshold": 60})
    assert len(rig.alerts()) == 1
    for id in ("query", "quiet"):
        await rig.call("remove", taskId=id)
    assert not any(gone.conditions or gone.waiting for gone in rig.state.gone.values())
    assert (await rig.call("why", id="query"))["lastCheck"]["count"] == 60
    await rig.restart()
    rig.sap.execute("INSERT INTO ZROWS VALUES ('new')")
    await save(rig, [rows, rows | {"id": "quiet", "alertThreshold": 60}])
    assert {alert["taskId"]: alert["count"] for alert in rig.alerts()} == {"query": 1, "quiet": 61}


@pytest.mark.parametrize("has_a_position", [True, False])
async def test_an_earlier_save_that_is_put_back_deletes_and_disables_nothing(rig, has_a_position):
    await rig.start(DUMPS)
    top = rig.file() if has_a_position else {}
    earlier = top | {"tasks": [DUMPS | {"enabled": False}]}
    later = top | {"tasks": [DUMPS | {"reason": "Go-live"}, DUMPS | {"id": "newer"}]}
    for content in (earlier, later, earlier):
        rig.write(content)
        await rig.reload()
    assert [task["state"] for task in await rig.call("list")] == ["active", "active"]
    warnings = " ".join((await rig.call("status"))["warnings"])
    assert "enabled = false" in warnings and "Task newer is newer" in warnings


async def test_an_applied_task_that_came_back_with_the_file_is_still_pruned(rig):
    await rig.start()
    await rig.call("apply", watchlist=[DUMPS])
    copy = rig.file()
    await rig.call("remove", taskId="dumps")
    rig.write(copy)
    assert (await rig.call("apply", watchlist=[], prune=True))["removed"] == ["dumps"]


async def test_a_save_is_not_taken_for_one_put_back_after_a_crash_just_past_its_commit(rig):
    await rig.start(DUMPS, OTHER)
    stale = rig.file()
    await rig.call("edit", taskId="dumps", changes={"cooldownMinutes": 45})
    rig.write(stale | {"tasks": stale["tasks"][:1]})
    log = rig.service.context.log
    append = log.append

    async def then_crash(events, snapshot=None):
        await append(events, snapshot)
        raise LogError("a planted crash")

    log.append = then_crash
    with pytest.raises(Failure):
        await rig.service.refresh()
    await rig.stop()
    await rig.start()
    (task,) = await rig.call("list")
    assert task["cooldownMinutes"] == 45
