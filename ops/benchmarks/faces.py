"""Every command, API operation and MCP action at 10, 1,000 and 10,000 tasks, and big inputs."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict

import mcp
from stage import fetch, megabytes, staged, total, verdict

SIZES = ((1, 10), (10, 100), (100, 100))  # systems, and tasks on each
NEW = {"id": "new", "connectionId": "s0", "category": "dump"}
SQL = "SELECT trkorr FROM e070"

COMMANDS = (
    *("status", "status --line", "list", "list --json", "show s0-1", "checks"),
    *("add --id new --check dumps --on s0", "add --check dumps --on s0 --dry-run"),
    *("edit new --cooldown 5", "disable new", "enable new", "trigger new", "remove new"),
    *("pause", "resume", "silence s0-1 --for 1s --reason test", "trigger", "ask status"),
    *("doctor", "alerts", "events", "why s0-1", "replay", "verify"),
    *("look dumps --on s0", "ask any dumps today on s0", "ask --dry-run watch sm58 on s0"),
    *("ask what is broken", "open", "report"),
)
OPERATIONS = (
    *((name, {}) for name in ("status", "list", "pause", "resume", "trigger", "doctor")),
    *((name, {}) for name in ("alerts", "events", "replay", "timeline", "verify")),
    ("preview", {"task": NEW}),
    ("add", {"task": NEW}),
    ("edit", {"taskId": "new", "changes": {"priority": "low"}}),
    *((name, {"taskId": "new"}) for name in ("show", "disable", "enable", "what-if", "remove")),
    ("add-preset", {"preset": "morning", "connections": ["s0"], "dryRun": True}),
    ("silence", {"taskId": "s0-1", "until": "1s", "reason": "test"}),
    ("configure", {"maxConsecutiveErrors": 21}),
    ("why", {"id": "s0-1"}),
    ("look", {"check": {"type": "dumps"}, "connections": ["s0"]}),
)
ACTIONS = (
    *((name, {}) for name in ("status", "start", "list_tasks", "get_watchlist", "history")),
    *((name, {}) for name in ("pause", "resume", "trigger")),
    ("add_task", NEW),
    ("update_task", {"taskId": "new", "priority": "high"}),
    *((name, {"taskId": "new"}) for name in ("disable_task", "enable_task", "why", "remove_task")),
    ("silence", {"taskId": "s0-1", "until": "1s", "reason": "test"}),
    ("configure", {"maxConsecutiveErrors": 22}),
    ("look", {"check": "dumps", "connectionId": "s0"}),
)
TOOLS = {"analyze_abap_dumps": {}, "execute_data_query": {"sql": SQL}, "get_sap_system_info": {}}


def timed(work, *args, **params):
    began = time.perf_counter()
    work(*args, **params)
    return time.perf_counter() - began


def run(command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stderr}{done.stdout[-500:]}"


def quick_commands():
    print("Commands at 10 tasks, service running, above a bare Python; median of 15")
    with staged(1, 10, "mixed", every="1h") as stage, stage.service():
        lines = {"bare": [sys.executable, "-c", "pass"]}
        lines |= {w: [*stage.command, *w.split()] for w in ("status", "list", "add --check dumps")}
        rounds = [[timed(run, line) for line in lines.values()] for _ in range(15)]
    bare, *others = map(statistics.median, zip(*rounds, strict=True))
    for name, seconds in zip(list(lines)[1:], others, strict=True):
        verdict(name, f"{1000 * (seconds - bare):.0f} ms", "250 ms", seconds - bare <= 0.25)


async def over_mcp(stage, note, actions=ACTIONS, tools=TOOLS):
    server = mcp.StdioServerParameters(command=sys.executable, args=[*stage.command[1:], "mcp"])
    calls = [(name, "manage_heartbeat", {"action": name} | params) for name, params in actions]
    calls += [(tool, tool, {"connectionId": "s0"} | params) for tool, params in tools.items()]
    async with mcp.Client(server) as client:
        for name, tool, arguments in calls:
            began = time.perf_counter()
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            note(f"MCP {name}", time.perf_counter() - began)


def edit_the_file(stage):
    content = json.loads(stage.workspace.watchlist.read_bytes())
    content["tasks"][0]["priority"] = "high"
    stage.workspace.watchlist.write_text(json.dumps(content, indent=2))
    began = time.perf_counter()
    assert stage.api("show", taskId="s0-0")["priority"] == "high"
    return time.perf_counter() - began


def every_face():
    print("Milliseconds at 10, 1,000 and 10,000 tasks, and the last over the one before")
    table = defaultdict(list)

    def note(name, seconds):
        table[name].append(1000 * seconds)

    for systems, tasks in SIZES:
        with staged(systems, tasks, "mixed", every="1h") as stage:
            for start in ("first start-up", "start-up"):
                began = time.perf_counter()
                with stage.service() as service:
                    note(start, time.perf_counter() - began)
                    stage.api("trigger")
                    if start == "start-up":
                        time.sleep(systems * 0.05)  # the first beats are staggered
                        table["memory in MB"].append(megabytes(service))
                        while_running(stage, note)
                    began = time.perf_counter()
            note("shutdown", time.perf_counter() - began)
            for words in ("status", "list", "add --check dumps --on s0", "trigger"):
                note(f"stopped: {words}", timed(run, [*stage.command, *words.split()]))
    show(table)


def show(table):
    for name, (small, medium, large) in table.items():
        print(f"  {name[:44]:44} {small:7.0f} {medium:7.0f} {large:7.0f} {large / medium:6.1f}x")


def while_running(stage, note):
    for words in COMMANDS:
        note(words, timed(run, [*stage.command, *words.split()]))
    note("backup", timed(run, [*stage.command, "backup", stage.workspace.root / "copy.db"]))
    for path in ("healthz", "metrics"):
        note(f"/{path}", timed(fetch, f"{stage.workspace.address.read_text()}/{path}"))
    for name, params in OPERATIONS:
        note(f"/api/{name}", timed(stage.api, name, **params))
    declared = stage.workspace.root / "tasks.json"
    tasks = stage.api("list")
    declared.write_text(json.dumps([task | {"reason": "From git"} for task in tasks]))
    note("apply, changing all", timed(run, [*stage.command, "apply", declared]))
    note("apply --check", timed(run, [*stage.command, "apply", declared, "--check"]))
    note("/api/apply, changing none", timed(stage.api, "apply", watchlist=stage.api("list")))
    asyncio.run(over_mcp(stage, note))
    note("an edit to the file", edit_the_file(stage))


def with_incidents():
    print("Milliseconds at 10, 1,000 and 10,000 open incidents, and the last over the one before")
    table = defaultdict(list)
    jobs = (
        "INSERT INTO TBTCO (JOBNAME, JOBCOUNT, STATUS, STRTDATE, STRTTIME)"
        " WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
        " SELECT 'ZHUNG' || i, '1', 'R', '20200101', '000000' FROM n"
    )
    for size in (10, 1000, 10_000):
        with staged(1, 0, "mixed", every="1h") as stage, stage.service():
            stage.control(0, "sql", sql=jobs, params=[size])
            stage.api("add", task=NEW | {"check": {"type": "jobs-long-running", "name": "ZHUNG*"}})
            stage.api("trigger")
            first, second, *others = (incident["id"] for incident in stage.api("open"))
            assert len(others) == size - 2
            commands = (
                *("open", "report", "status", "ask what is broken", "look jobs-long-running"),
                *(f"ack {first}", f"why {first}", "why ZHUNG7", f"close {first}"),
            )
            for words in commands:
                seconds = timed(run, [*stage.command, *words.split()])
                table[words.replace(first, "ID")].append(seconds)
            for name, params in (("open", {}), ("report", {}), ("ack", {"ids": [second]})):
                table[f"/api/{name}"].append(timed(stage.api, name, **params))
            table["/metrics"].append(timed(stage.metrics))
            actions = [("open", {}), ("report", {}), ("close", {"incidentId": second})]
            asyncio.run(over_mcp(stage, lambda name, took: table[name].append(took), actions, {}))
            table["close --on s0"].append(timed(run, [*stage.command, "close", "--on", "s0"]))
    show({name: [1000 * each for each in seconds] for name, seconds in table.items()})


def big_inputs():
    print("One check of a big result: seconds for the first and the next, and memory added")
    rows = (
        "INSERT INTO E07T (TRKORR, AS4TEXT) WITH RECURSIVE n(i) AS"
        " (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
        " SELECT 'K' || i, 'Text ' || i FROM n"
    )
    for what, size in (("dumps", 1000), ("dumps", 10_000), ("rows", 5000), ("rows", 50_000)):
        with staged(1, 0, "mixed", every="1h") as stage, stage.service() as service:
            task = {"sampleQuery": "SELECT trkorr, as4text FROM e07t"} if what == "rows" else {}
            stage.api("add", task=NEW | task)
            stage.api("trigger")
            before = megabytes(service)
            if what == "rows":
                stage.control(0, "sql", sql=rows, params=[size])
            else:
                stage.control(0, "dumps", count=size)
            first, second = timed(stage.api, "trigger"), timed(stage.api, "trigger")
            (alert,) = stage.api("alerts", kind="finding")
            assert total(stage.metrics(), "heartbeat_deliveries_pending") == 0
            added = megabytes(service) - before
            assert alert["count"] == size
            print(f"  {size:,} {what}: {first:.2f} s, {second:.2f} s, {added:.0f} MB")
