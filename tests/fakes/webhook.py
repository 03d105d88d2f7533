"""A receiver on loopback whose answers a test scripts."""

import asyncio
import json
from typing import NamedTuple

from aiohttp import web


class Posted(NamedTuple):
    path: str
    headers: dict
    raw: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.raw)


class FakeWebhook:
    """Use `start` and `stop`, or `async with`. After a `stop` it starts again on the same port."""

    def __init__(self):
        self.status = 200
        self.script = []  # statuses for the next requests, which come before `status`
        self.text = "ok"
        self.refuses = None  # bytes, for which it answers a request with 400
        self.headers = {}  # of each answer
        self.attempts = []  # every request, as `Posted`
        self.received = []  # the JSON of those that it accepted
        self.answering = asyncio.Event()  # clear it to make requests hang
        self.answering.set()
        self._changed = asyncio.Condition()
        self._port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}/hook"

    async def start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        await self._runner.cleanup()

    close = stop
    __aenter__ = start

    async def __aexit__(self, *_):
        await self.stop()

    async def wait_for(self, received=0, attempts=0):
        async with asyncio.timeout(30), self._changed:
            await self._changed.wait_for(
                lambda: len(self.received) >= received and len(self.attempts) >= attempts
            )

    async def _handle(self, request):
        status = self.script.pop(0) if self.script else self.status
        if self.refuses and self.refuses in await request.read():
            status = 400
        posted = Posted(request.path_qs, request.headers.copy(), await request.read(), status)
        self.attempts.append(posted)
        if 200 <= status < 300:
            self.received.append(posted.json)
        async with self._changed:
            self._changed.notify_all()
        await self.answering.wait()
        return web.Response(status=status, headers=self.headers, text=self.text)
