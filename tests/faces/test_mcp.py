import json
import sys
from contextlib import AsyncExitStack
from datetime import datetime

import mcp
import pytest

from events.model import types as e
from heartbeat.faces.mcp.server import LONGEST_RESULT, make_server
from heartbeat.faces.mcp.tools import TAKES, TOOLS
from heartbeat.faces.serve import serving
from tests.rig import DUMPS, query

HR = "SELECT pernr, nachn FROM pa0002"
PRIVATE = "shareWithModel = false"


class Refused(Exception):
    pass


class Assistant:
    """An MCP client that remembers all that it has been told."""

    def __init__(self, workspace):
        self.server, self.heard = make_server(workspace), ""

    async def use(self, tool, /, **arguments):
        async with mcp.Client(self.server) as client:
            result = await client.call_tool(tool, arguments)
        self.heard += (text := result.content[0].text)
        if result.is_error:
            raise Refused(text)
        assert json.loads(text) == result.structured_content and len(text) <= LONGEST_RESULT
        return result.structured_content

    async def __call__(self, action, /, **arguments):
        return await self.use("manage_heartbeat", action=action, **arguments)

    async def look_everywhere(self, id):
        for action in ("trigger", "status", "history", "list_tasks", "get_watchlist", "pause"):
            await self(action)
        for action in ("get_watchlist", "why", "history", "disable_task", "enable_task"):
            await self(action, taskId=id)
        for alert in (await self("history"))["alerts"]:
            await self("why", alertId=alert["id"])
        await self("resume")


@pytest.fixture
def manage(rig):
    return Assistant(rig.workspace)


@pytest.fixture
def staff(rig):
    rig.sap.execute("DROP TABLE IF EXISTS PA0002")
    rig.sap.execute("CREATE TABLE PA0002 (PERNR TEXT, NACHN TEXT)")
    rig.sap.execute("INSERT INTO PA0002 VALUES ('1', 'ZSECRET')")


async def test_over_real_stdio_alerts_stay_out_of_the_protocol(rig, tmp_path):
    rig.write([DUMPS])
    rig.sap.add_dumps(5)
    args = ["-m", "heartbeat", "-C", str(rig.workspace.root), "mcp"]
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=args)) as client:

        async def manage(action, **arguments):
            result = await client.call_tool("manage_heartbeat", {"action": action, **arguments})
            return result.structured_content

        assert [tool.name for tool in (await client.list_tools()).tools] == [
            *("manage_heartbeat", "analyze_abap_dumps", "execute_data_query", "get_sap_system_info")
        ]
        assert (await manage("trigger"))["alerts"][0]["title"] == "5 new dumps found"
        try:
            status = await manage("configure", every="7m", enabled=True)
            assert (status["every"], status["wasRunning"]) == ("7m", False) and status["pid"]
        finally:
            assert await manage("stop") == {"wasRunning": True}


@pytest.mark.parametrize("running", [False, True])
async def test_a_task_from_first_to_last_with_the_service_running_or_not(manage, rig, running):
    rig.sap.add_dumps(5)
    async with AsyncExitStack() as stack:
        if running:
            await stack.enter_async_context(serving(rig.workspace, rig.clock, rig.console))
        task = {"description": "Dumps", "connectionId": "DEV", "check": {"type": "dumps"}}
        assert (await manage("add_task", dryRun=True, **task))["count"] == 5
        added = await manage("add_task", **task, cooldownMinutes="30", taskId="dumps", model=None)
        assert (added["task"]["connectionId"], "note" in added) == ("dev100", not running)
        assert (await manage("trigger", taskId="dumps"))["checked"] == 1
        assert [a["title"] for a in (await manage("history"))["alerts"]] == ["5 new dumps found"]
        assert (await manage("why", taskId="dumps"))["reason"] in ("alerted", "nothing-new")
        changed = await manage("update_task", taskId="dumps", priority="high", cooldownMinutes=None)
        assert (changed["task"]["priority"], changed["task"]["cooldownMinutes"]) == ("high", 30)
        changed = await manage("update_task", taskId="dumps", unset=["cooldownMinutes"])
        assert "cooldownMinutes" not in changed["task"]
        silence = await manage("silence", connectionId="dev*", until="2 hours", reason="Patch")
        assert (await manage("list_tasks"))["tasks"][0]["state"] == "silenced"
        await manage("end_silence", silenceId=silence["id"])
        assert (await manage("status"))["silences"] == []
        assert not (await manage("disable_task", taskId="dumps"))["task"]["enabled"]
        assert (await manage("enable_task", taskId="dumps"))["task"]["enabled"]
        assert (await manage("pause"))["reason"].startswith("paused by")
        assert (await manage("resume"))["resumed"] == ["all checks"]
        await manage("remove_task", taskId="dumps")
        assert (await manage("get_watchlist"))["total"] == 0
    assert rig.events(e.TaskAdded)[0].origin.via == "mcp"


async def test_a_time_in_words_is_taken_in_the_systems_zone(manage, rig):
    reminder = {"description": "Review", "reminderOnly": True}
    task = (await manage("add_task", startAt="tomorrow at 10am", **reminder))["task"]
    assert f"{datetime.fromisoformat(task['startAt']).astimezone(rig.sap.zone):%H:%M}" == "10:00"
    with pytest.raises(Refused, match=r"Ask the user: .* is skipped"):
        await manage("add_task", startAt="28 March 2032 at 02:30", **reminder)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"action": "add_task", "cooldownMinuts": 5}, 'Did you mean "cooldownMinutes"'),
        ({"action": "add_tasks"}, 'Did you mean "add_task"'),
        ({"taskId": "dumps"}, '"action" is needed'),
        ({"action": "stop", "taskId": "dumps"}, "stop does not take taskId"),
        ({"action": "remove_task"}, "needs taskId"),
        ({"action": "remove_task", "taskId": "dump"}, 'Did you mean "dumps"'),
        ({"action": "list_tasks", "limit": -1}, "limit: Expected `int` >= 1"),
        ({"action": "add_task", "sampleQuery": "DELETE FROM e070"}, "SELECT"),
        ({"action": "add_task", "check": {"type": "dumps", "usr": "X"}}, 'no field "usr"'),
        ({"action": "configure", "every": "often"}, "not a length of time"),
        ({"action": "configure", "modelUrl": "http://127.0.0.1:1"}, 'no argument "modelUrl"'),
        ({"action": "configure", "unset": ["channels"]}, 'no field "channels"'),
    ],
)
async def test_a_mistake_is_explained_and_changes_nothing(manage, rig, arguments, said):
    rig.write([DUMPS])
    settings = rig.workspace.settings.read_text()
    with pytest.raises(Refused, match=said):
        await manage.use("manage_heartbeat", **arguments)
    assert (await manage("list_tasks"))["total"] == 1
    assert rig.workspace.settings.read_text() == settings


def test_each_argument_is_taken_by_some_action():
    taken = {name for names in TAKES.values() for name in names}
    assert taken | {"action"} == TOOLS["manage_heartbeat"].arguments.keys()


async def test_a_long_watchlist_comes_in_pages_that_fit(manage, rig):
    rig.write([DUMPS | {"id": f"t{n}", "description": f"No. {n} " * 100} for n in range(500)])
    page = await manage("get_watchlist", limit=1000, offset=100)
    assert (page["total"], page["tasks"][0]["id"]) == (500, "t100")
    assert len(page["tasks"]) + page["tasksLeftOut"] == 200
    assert [t["id"] for t in (await manage("list_tasks", text="no. 499"))["tasks"]] == ["t499"]


async def test_the_read_tools_read_within_their_caps(manage, rig):
    rig.sap.add_dumps(30, error="TIME_OUT")
    for n in range(250):
        rig.sap.set_transport(f"DEVK9{n:05}", "D")
    dumps = await manage.use("analyze_abap_dumps", action="list_dumps", connectionId="DEV")
    assert (dumps["count"], len(dumps["dumps"]), dumps["dumps"][0]["error"]) == (30, 20, "TIME_OUT")
    sql = "SELECT trkorr FROM e070 WHERE as4date >= '{today-1}'"
    found = await manage.use("execute_data_query", sql=sql, maxRows=10_000)
    assert (len(found["rows"]), found["cut"]) == (200, True)
    assert found["rows"][0] == {"TRKORR": "DEVK900000"}
    info = await manage.use("get_sap_system_info")
    assert (info["systemId"], info["release"]) == ("DEV", "758")
    assert info["localTime"].endswith(("UTC+1", "UTC+2"))


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (HR, "HR data"),
        ("SELECT bcode FROM usr02", "password hashes"),
        ("SELECT mandt FROM t000", "allowTables"),
        ("UPDATE e070 SET trstatus = 'R'", "SELECT"),
    ],
)
async def test_rule_10_holds_before_anything_is_sent(manage, rig, sql, said):
    rig.configure(connection='allowTables = ["E070", "PA*", "USR02"]')
    with pytest.raises(Refused, match=said):
        await manage.use("execute_data_query", sql=sql)
    assert rig.sap.requests == 0


@pytest.mark.parametrize("answer", ["401", "form"])
async def test_an_assistant_that_keeps_trying_cannot_lock_the_sap_user(manage, rig, answer):
    rig.sap.password, rig.sap.wrong_password = "changed", answer
    for _ in range(3):
        with pytest.raises(Refused, match="heartbeat resume dev100"):
            await manage.use("get_sap_system_info")
        with pytest.raises(Refused, match="Only a person"):
            await manage("resume", connectionId="DEV")
        await manage("resume")
    assert rig.sap.refused_logons == 1


async def test_a_private_system_is_watched_and_never_read_out(manage, rig):
    rig.configure(connection=PRIVATE)
    rig.sap.add_dumps(7, program="ZSECRET")
    for tool in ("analyze_abap_dumps", "get_sap_system_info", "execute_data_query"):
        with pytest.raises(Refused, match=PRIVATE):
            await manage.use(tool, **({"sql": "SELECT * FROM t000"} if "query" in tool else {}))
    with pytest.raises(Refused, match="not shared"):
        await manage("add_task", category="dump", dryRun=True)
    await manage("add_task", id="dumps", category="dump")
    await manage("add_task", id="wrong", sampleQuery="SELECT mandt FROM zmissing")
    for _ in range(3):
        await manage.look_everywhere("dumps")
    await manage.look_everywhere("wrong")
    assert "ZSECRET" in str(rig.hook.received) and "Cannot find" in str(rig.hook.received)
    assert not any(word in manage.heard for word in ("ZSECRET", "7 new", "7 find", "Cannot find"))


async def test_closing_a_system_also_closes_its_history(manage, heartbeat, rig):
    rig.write([DUMPS])
    rig.sap.add_dumps(1, program="ZSECRET")
    assert "ZSECRET" in (await heartbeat("trigger")).out
    rig.configure(connection=PRIVATE)
    await manage.look_everywhere("dumps")
    assert "ZSECRET" not in manage.heard


async def test_hr_data_cannot_be_read_through_a_task(manage, rig, staff):
    rig.write([query("SELECT mandt FROM t000")])
    for fields in ({"sampleQuery": HR}, {"check": {"type": "query", "SQL": HR}}):
        for action in ({"action": "add_task"}, {"action": "update_task", "taskId": "query"}):
            with pytest.raises(Refused, match="HR data"):
                await manage.use("manage_heartbeat", **action, **fields)
    with pytest.raises(Refused, match="not shared"):
        await manage("add_task", check={"type": "users-locked"}, dryRun=True)
    assert rig.sap.requests == 0


async def test_the_users_own_private_task_stays_private_whatever_is_done_to_it(manage, rig, staff):
    rig.write([query(HR), query(HR, "once", removeWhenDone=True)])
    await manage.look_everywhere("query")
    assert str(rig.hook.received).count("NACHN=ZSECRET") >= 2
    harmless = {"taskId": "query", "sampleQuery": "SELECT mandt FROM t000"}
    with pytest.raises(Refused, match="only the user"):
        await manage("update_task", **harmless)
    await manage("remove_task", taskId="query")
    with pytest.raises(Refused, match="is taken"):
        await manage("add_task", **harmless)
    for id in ("query", "once"):
        await manage("why", taskId=id)
    assert (await manage("history", text="NACHN=ZS"))["alerts"] == []
    assert "ZSECRET" not in manage.heard


BLANKS = {
    name: {"string": "", "boolean": False, "array": [], "object": {}}.get(schema.get("type"), 0)
    for name, schema in TOOLS["manage_heartbeat"].schema["properties"].items()
    if name != "action"
}


async def test_a_client_that_fills_every_unused_argument_is_understood(manage, rig):
    for action in ("status", "list_tasks", "history", "trigger", "pause", "resume"):
        await manage(action, **BLANKS)
    filled = {"check": {"type": "dumps", "user": ""}, "taskId": "d", "cooldownMinutes": 30}
    assert (await manage("add_task", **BLANKS | filled))["task"]["enabled"]
    changed = await manage("update_task", **BLANKS | {"taskId": "d", "priority": "High"})
    assert changed["task"].items() >= {"enabled": True, "cooldownMinutes": 30}.items()
    assert "were ignored" in changed["warnings"][0]
    assert (await manage("configure", **BLANKS | {"every": 7}))["changed"] == {"every": "7"}
    await manage.use("analyze_abap_dumps", connectionId="", action="", since="", maxResults=0)


@pytest.mark.parametrize("others", [{}, {"model": None, "limit": None}, {"reason": ""}])
async def test_false_and_zero_count_where_they_can_have_been_meant(manage, rig, others):
    rig.write([DUMPS | {"cooldownMinutes": 30}])
    changed = await manage(
        "update_task", taskId="dumps", enabled=False, cooldownMinutes=0, **others
    )
    assert (changed["task"]["enabled"], changed["task"]["cooldownMinutes"]) == (False, 0)


@pytest.mark.parametrize(
    ("instructions", "read"),
    [
        ('["One", "Two"]', ["One", "Two"]),
        (['["One", "Two"]'], ["One", "Two"]),
        ("[x] y", ["[x] y"]),
    ],
)
async def test_an_object_or_a_list_may_come_as_json_text(manage, instructions, read):
    check = '{"type": "dumps", "user": "JSMITH"}'
    task = (await manage("add_task", check=check, check_instructions=instructions))["task"]
    assert (task["check"], task["checkInstructions"]) == (json.loads(check), read)
    with pytest.raises(Refused, match="PA0002"):
        await manage("add_task", check=json.dumps({"type": "query", "sql": HR}))


async def test_a_client_that_fills_only_the_actions_own_arguments_disables_nothing(manage, rig):
    rig.write([DUMPS])
    blanks = {"reason": "", "maxChecks": 0, "enabled": False, "condition": "null"}
    changed = await manage("update_task", taskId="dumps", priority="high", **blanks)
    assert changed["task"]["enabled"] and "condition" not in changed["task"]
    settings = await manage("configure", every="7m", model="", activeHours="", enabled=False)
    assert settings["changed"] == {"every": "7m"}
    await manage("status", **BLANKS | {"priority": "high", "kind": "finding"})


async def test_an_age_of_zero_is_not_dropped(manage):
    with pytest.raises(Refused, match="olderThan"):
        await manage("add_task", check={"type": "dumps", "olderThan": 0})
