"""A simulated system on its sockets."""

from contextlib import AsyncExitStack
from functools import cached_property
from ssl import SSLContext

from aiohttp import web

from heartbeat.simulator.adt import Adt
from heartbeat.simulator.system import System


class Simulator(System):
    url = ""  # set by `start`

    @cached_property
    def adt(self) -> Adt:
        return Adt(self)

    @cached_property
    def _running(self) -> AsyncExitStack:
        return AsyncExitStack()

    async def start(
        self, port: int = 0, host: str = "127.0.0.1", *, tls: SSLContext | None = None
    ) -> None:
        """Serve ADT. With `tls`, a client certificate that it verifies counts as a logon."""
        server = web.Server(self.handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        self._running.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if tls else 'http'}://{name}:{runner.addresses[0][1]}"

    async def stop(self) -> None:
        """Close the sockets. The data stays, and it can be started again."""
        await self._running.aclose()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        return await self.adt.handle(request)

    def expire_sessions(self, status: int = 403) -> None:
        """End every ADT session: 403 is a stale token, 400 a session that timed out."""
        for session in self.adt.sessions.values():
            session.expired = status
