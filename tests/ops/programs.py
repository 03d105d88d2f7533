"""Real programs on loopback. A test skips where its program is missing."""

import asyncio
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import pytest

from heartbeat.faces.serve import serving

ROOT = Path(__file__).resolve().parents[2]
OPS = ROOT / "ops"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


def run(name, *arguments, **options):
    """What the program printed. It must succeed."""
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


async def get(url, **params):
    async with aiohttp.ClientSession() as session, session.get(url, params=params) as reply:
        assert reply.status == 200, await reply.text()
        return await (reply.json() if reply.content_type == "application/json" else reply.text())


async def eventually(look):
    """Another process gives no signal, so ask until the answer is something."""
    async with asyncio.timeout(60):
        while not (found := await look()):
            await asyncio.sleep(0.05)
        return found


@asynccontextmanager
async def server(command, *arguments, url=None):
    """Prometheus or Alertmanager, once it is ready. Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    address = url.removeprefix("http://") if url else address
    process = subprocess.Popen([command, f"--web.listen-address={address}", *arguments])

    async def ready():
        assert process.poll() is None, f"{command} did not start"
        with suppress(aiohttp.ClientError, AssertionError):
            return await get(f"http://{address}/-/ready")

    try:
        await eventually(ready)
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


@asynccontextmanager
async def served(rig, *tasks):
    """The rig's service with its HTTP face, as `heartbeat run` has it. Gives its address."""
    if tasks:
        rig.write({"version": 1, "tasks": tasks})
    async with serving(rig.workspace, rig.clock, rig.console) as rig.service:
        try:
            await rig.settle()
            yield rig.workspace.address.read_text()
        finally:
            rig.service = None
