"""Whoever reads the output, or does not, can neither be attacked nor stop the service."""

import asyncio
import os
import subprocess
import sys

import pytest

from heartbeat.service.clock import SystemClock
from tests.processes import command, eventually
from tests.rig import query

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty, or pipes of a known size")
HOSTILE = "A\x9b2J\u202eB"


def heartbeat(rig, *args):
    return [sys.executable, "-m", "heartbeat", "-C", str(rig.workspace.root), *args]


@posix
@pytest.mark.parametrize("args", [["events"], ["alerts", "--csv"], ["alerts", "--html"], ["list"]])
async def test_a_terminal_gets_nothing_that_it_would_obey(rig, args):
    import pty

    rig.sap.insert("TBTCO", JOBNAME=HOSTILE, JOBCOUNT="1", STATUS="A")
    await rig.start(query("SELECT jobname FROM tbtco", id=f"q{HOSTILE}", description=HOSTILE))
    await rig.stop()
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(
        heartbeat(rig, *args), stdout=theirs, env=os.environ | {"PYTHONUTF8": "1"}
    ):
        os.close(theirs)
        with pytest.raises(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
            raise OSError
    os.close(ours)
    assert "2J" in shown.decode() and not {"\x9b", "\u202e"} & set(shown.decode())
    assert HOSTILE in (await command(rig, "events")).out


@posix
async def test_checks_deliveries_and_the_stop_go_on_while_nobody_reads_the_output(rig):
    rig.clock = rig.sap.clock = SystemClock()
    rig.configure('every = "1s"')
    rig.write([query("SELECT jobname FROM tbtco")])
    unread, full = os.pipe()
    os.set_blocking(full, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(full, b"x" * 4096)
    os.set_blocking(full, True)
    process = await asyncio.create_subprocess_exec(*heartbeat(rig, "run"), stdout=full, stderr=full)
    try:
        await eventually(rig.workspace.address.exists)
        for count in (1, 2):
            rig.sap.insert("TBTCO", JOBNAME=f"Z{count}", JOBCOUNT="1", STATUS="A")
            await rig.hook.wait_for(received=count)
        process.terminate()
        assert await asyncio.wait_for(process.wait(), 60) == 0
    finally:
        if process.returncode is None:
            process.kill()
        os.close(unread)
        os.close(full)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
async def test_a_command_run_as_root_leaves_no_file_that_locks_the_owner_out(rig):
    for path in (rig.workspace.root, *rig.workspace.root.rglob("*")):
        os.chown(path, 4711, 4711)
    await command(rig, "add", "--check", "dumps")
    await command(rig, "init", "--webhook", rig.hook.url)
    assert {path.stat().st_uid for path in rig.workspace.root.rglob("*")} == {4711}


@posix
async def test_init_in_a_terminal_asks_again_after_a_wrong_answer(rig, tmp_path):
    import pty

    folder = tmp_path / "new"
    ours, theirs = pty.openpty()
    answers = ["no address", rig.sap.url, "", "MONITOR", "", rig.hook.url, "n"]
    os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
    init = ["init", "--sapcontrol", "none", "--password-env", "SECRET"]
    args = [sys.executable, "-m", "heartbeat", "-C", str(folder), *init]
    ran = subprocess.run(args, stdin=theirs, capture_output=True, text=True, timeout=60)
    os.close(theirs)
    os.close(ours)
    assert ran.returncode == 0 and ran.stdout.count("That will not do") == 1
    settings = (folder / "heartbeat.toml").read_text(encoding="utf-8")
    assert "[connections.dev100]" in settings and rig.sap.url in settings
    assert rig.hook.url not in settings
