"""The command as a child process, on the real clock."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


async def spawn(rig, *args, under=()):
    """`under` is a program that runs the command with fewer rights or resources."""
    command = [*under, sys.executable, "-m", "heartbeat", "-C", str(rig.workspace.root), *args]
    env = os.environ | {"PYTHONUTF8": "1"}
    return await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=env
    )


async def command(rig, *args, under=()):
    process = await spawn(rig, *args, under=under)
    out, err = await process.communicate()
    assert b"Traceback" not in err, err.decode()
    return Ran(process.returncode, out.decode(), err.decode())


async def hear(process, words):
    """Wait until the process has said this."""
    said = b""
    async with asyncio.timeout(60):
        while words.encode() not in (line := await process.stderr.readline()):
            said += line
            assert line and b"Traceback" not in line, said.decode()


@asynccontextmanager
async def running(rig, under=()):
    process = await spawn(rig, "run", under=under)
    try:
        await hear(process, "is running")
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def get(address, path):
    async with aiohttp.request("GET", address + path) as reply:
        return reply.status, await reply.text()


async def eventually(holds):
    """For what gives no signal, such as a file that another process writes."""
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.02)
