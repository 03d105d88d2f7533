"""`heartbeat apply`, for teams that keep their tasks in git."""

import json
from contextlib import AsyncExitStack

import pytest

from events.model import types as e
from heartbeat.faces.serve import serving
from tests.rig import DUMPS, check, reminder

JOBS = check("jobs-failed", "jobs")


@pytest.fixture
def apply(heartbeat, tmp_path_factory):
    file = tmp_path_factory.mktemp("git") / "tasks.json"

    async def apply(content, *options):
        text = content if isinstance(content, str) else json.dumps({"tasks": content})
        file.write_text(text)
        ran = await heartbeat("apply", str(file), *options)
        assert file.read_text() == text
        return ran

    return apply


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def ids(heartbeat):
    return [task["id"] for task in (await heartbeat("list", "--json")).json]


@pytest.mark.parametrize("running", [False, True])
async def test_it_makes_the_watchlist_match_and_prints_the_difference(
    apply, heartbeat, rig, running
):
    async with AsyncExitStack() as stack:
        if running:
            await stack.enter_async_context(serving(rig.workspace, rig.clock, rig.console))
        assert (await apply([DUMPS, JOBS], "--check")).code == 1
        assert (
            await apply([DUMPS, JOBS])
        ).out == "+ dumps\n+ jobs\n2 added, 0 changed, 0 removed.\n"
        assert (await apply([DUMPS, JOBS], "--check")).code == 0
        await heartbeat("edit", "dumps", "--cooldown", "30")
        await heartbeat("remove", "jobs")
        drift = await apply([DUMPS, JOBS], "--check")
        assert (drift.code, drift.out.splitlines()[:3]) == (
            1,
            ["+ jobs", "~ dumps", "    cooldownMinutes: 30 -> unset"],
        )
        assert (await apply([DUMPS, JOBS], "--json")).json["drift"]
        assert not (await apply([DUMPS, JOBS], "--json")).json["drift"]
    assert rig.events(e.TaskAdded)[0].origin.via == "apply"


async def test_prune_removes_only_what_an_apply_added(apply, heartbeat):
    await heartbeat("add", "--task", json.dumps(DUMPS))
    await heartbeat("add", "--check", "idocs-error", "--id", "mine")
    await apply([DUMPS | {"priority": "high"}, JOBS])
    assert "--prune removes it" in (await apply([])).out
    assert [(await apply([], "--check", *prune)).code for prune in ((), ("--prune",))] == [0, 1]
    assert await ids(heartbeat) == ["dumps", "mine", "jobs"]
    assert (await apply([], "--prune")).out.startswith("- jobs\n")
    assert await ids(heartbeat) == ["dumps", "mine"]


async def test_what_has_ended_is_no_drift_and_tasks_need_no_id(apply, heartbeat, rig):
    tasks = [{"check": "dumps"}, reminder("2020-01-01T00:00:00Z")]
    await apply(tasks)
    await heartbeat("trigger")
    again = await apply(tasks, "--check", "--json")
    assert (again.code, again.json["ended"], again.json["unchanged"]) == (0, ["reminder"], 1)
    assert (await apply([reminder("2999-01-01T00:00:00Z")], "--json")).json["added"] == ["reminder"]


@pytest.mark.parametrize("set_up", [False, True])
async def test_check_writes_nothing_and_needs_no_sap(apply, heartbeat, rig, set_up):
    if set_up:
        await apply([DUMPS])
    rig.write([DUMPS | {"priority": "low"}])
    before = snapshot(rig.workspace.root)
    ran = await apply([DUMPS, JOBS | {"startAt": "2099-01-01 10:00"}], "--check", "--json")
    assert (ran.code, ran.json["added"]) == (1, ["jobs"])
    assert ran.json["changed"] == [
        {"id": "dumps", "fields": {"priority": {"from": "low", "to": None}}}
    ]
    assert (snapshot(rig.workspace.root), rig.sap.requests) == (before, 0)


@pytest.mark.parametrize("options", [(), ("--check",)])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"tasks": [\n{"id": "a" "b"}]}', "tasks.json, line 2"),
        ("", "is empty"),
        ('{"task": []}', 'expected {"tasks"'),
        ([JOBS, DUMPS | {"cooldownMinutes": "soon"}], "Task dumps: cooldownMinutes"),
        ([JOBS, DUMPS | {"connectionId": "prd"}], 'no connection "prd"'),
        ([JOBS, {"id": "q", "sampleQuery": "DELETE FROM t000"}], "Task q: sampleQuery"),
        ([JOBS, JOBS], 'Two tasks have the id "jobs"'),
    ],
)
async def test_an_invalid_file_exits_2_and_changes_nothing(
    apply, heartbeat, content, cause, options
):
    await apply([DUMPS])
    ran = await apply(content, "--prune", *options)
    assert ran.code == 2 and cause in ran.err
    assert await ids(heartbeat) == ["dumps"]


async def test_it_warns_of_a_field_with_no_effect_and_refuses_the_file_that_is_written(
    apply, heartbeat, rig
):
    assert 'Did you mean "enabled"' in (await apply([DUMPS | {"enabeld": False}])).err
    assert (await heartbeat("apply", str(rig.workspace.watchlist))).code == 2
    assert (await heartbeat("apply", str(rig.workspace.watchlist), "--check")).code == 0
    assert (await heartbeat("apply", "missing.json")).code == 2


async def test_a_file_past_the_usual_size_of_a_request_reaches_the_service(apply, running):
    tasks = [DUMPS | {"id": f"t{n}", "reason": "x" * 15_000, "enabled": False} for n in range(100)]
    assert len((await apply(tasks, "--json")).json["added"]) == 100
