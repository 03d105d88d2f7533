"""Input past a limit is refused with its cause, by a process with little memory and time."""

import asyncio
import itertools
import json
import shutil
import sys

import pytest

from events.model.errors import BadInput
from tests.rig import DUMPS, query

CAPS = ("prlimit", f"--as={300 * 2**20}", "--cpu=10")
# One process reads them all, as each start of Python costs more than a refusal does.
READ = """
import json, pathlib, sys
from events.model.errors import BadInput
from events.projections.watchlist import read_copy
from events.model.state import State
from events.model.task import read_task
from heartbeat.workspace import files
from heartbeat.workspace.settings.sources import from_toml, read_text

for path in map(pathlib.Path, sys.argv[1:]):
    try:
        if path.suffix == ".toml":
            from_toml(read_text(path))
        else:
            content = files.parse_json(path.name, files.decode(path.name, files.read_bytes(path)))
            [read_task(task) for task in read_copy(State(), content).tasks.values()]
    except BadInput as error:
        print(json.dumps(str(error)))
"""
PAST = [
    ("json", lambda: "[" * 100_000, "more than 32 levels"),
    ("json", lambda: "[" + "{}," * 5_000_000 + "]", "more than 3,000,000 values"),
    ("json", lambda: "[" + '{"id": 1},' * 50_001 + "]", "the limit is 50,000"),
    ("json", lambda: json.dumps(DUMPS | dict.fromkeys(range(100_000))), "may have 200 fields"),
    ("json", lambda: '{"id": 1, "a": ' + "[" * 25 + "]" * 25 + "}", "nested 20 levels"),
    ("json", lambda: json.dumps(DUMPS | {"sampleQuery": "x" * 10**7}), "than 20,000 characters"),
    ("json", lambda: json.dumps(DUMPS | {"every": "1" * 10**7}), "not a length of time"),
    ("json", lambda: json.dumps(DUMPS | {"enabled": ["x"] * 10**5}), "neither true nor false"),
    ("toml", lambda: "#" * 5_000_000, "larger than 4 MB"),
    ("toml", lambda: "a = " + "[" * 100_000, "nested too deeply"),
    ("toml", lambda: "a." * 100_000 + "a = 1", "nested too deeply"),
    ("toml", lambda: f'activeHours = "8{" " * 10**6}18"', "is not a window"),
    ("toml", lambda: f'listen = "{"9" * 10_000}"', "is not an address"),
]


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs util-linux")
async def test_a_file_past_a_limit_is_refused_in_a_few_words(tmp_path):
    paths = [tmp_path / f"{place}.{kind}" for place, (kind, _, _) in enumerate(PAST)]
    for path, (_, make, _) in zip(paths, PAST, strict=True):
        path.write_text(make())
    with (huge := tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**32)
    (endless := tmp_path / "endless.json").symlink_to("/dev/zero")
    causes = [*(cause for _, _, cause in PAST), "larger than 64 MB", "it is not a file"]
    reader = await asyncio.create_subprocess_exec(
        *CAPS, sys.executable, "-c", READ, *paths, huge, endless, stdout=asyncio.subprocess.PIPE
    )
    messages = (await reader.communicate())[0].decode().splitlines()
    for message, cause in zip(messages, causes, strict=True):
        assert cause in message and len(message) < 300


async def test_time_runs_forward_in_the_log_while_a_long_file_is_taken_in(rig):
    """Each step back would be a pass over all tasks, so a full watchlist would take minutes."""
    ticks = itertools.count(int(rig.clock.now()) * 1000)
    rig.clock.now = lambda: next(ticks) / 1000
    await rig.start(*(DUMPS | {"id": f"t{n}", "enabled": False} for n in range(5)))
    times = [event.at for event in rig.events()]
    assert times == sorted(times)


@pytest.mark.parametrize("most", [2, 6])
async def test_a_system_gets_as_many_requests_at_once_as_its_settings_allow(rig, most):
    async def receive():
        nonlocal under_way
        seen.append(under_way := under_way + 1)
        await asyncio.sleep(0.05)
        under_way -= 1

    seen, under_way, rig.sap.receive = [], 0, receive
    rig.configure(connection=f"maxConcurrent = {most}")
    sql = "SELECT COUNT(*) FROM e070 WHERE as4user = 'U{}'"
    await rig.start(*(query(sql.format(n), f"q{n}") for n in range(8)))
    assert max(seen) == most


async def test_a_command_cannot_add_a_task_too_deep_for_the_file_to_be_read_back(rig):
    await rig.start()
    with pytest.raises(BadInput, match="nested 20 levels"):
        await rig.call("add", task=DUMPS | {"mine": json.loads("[" * 30 + "]" * 30)})
