"""A simulated system on its sockets."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from email.utils import formatdate
from functools import cached_property, partial
from ssl import SSLContext

from aiohttp import web

from heartbeat.simulator.adt import Adt
from heartbeat.simulator.control import Sapcontrol
from heartbeat.simulator.rfc.gateway import Gateway
from heartbeat.simulator.servers import ABAP, CENTRAL
from heartbeat.simulator.system import System


class Simulator(System):
    url = ""  # set by `start`
    sapcontrol_url = ""  # set by `start_sapcontrol`
    rfc: dict[str, str] | None = None  # pyrfc's parameters, set by `start_rfc`

    @cached_property
    def adt(self) -> Adt:
        return Adt(self)

    @cached_property
    def sapcontrol(self) -> Sapcontrol:
        return Sapcontrol(self)

    @cached_property
    def _gateway(self) -> Gateway:
        return Gateway(self)

    @cached_property
    def _running(self) -> AsyncExitStack:
        return AsyncExitStack()

    async def start(
        self, port: int = 0, host: str = "127.0.0.1", *, tls: SSLContext | None = None
    ) -> None:
        """Serve ADT. With `tls`, a client certificate that it verifies counts as a logon."""
        self.url = _url(host, await self._listen(self.handle, host, port, tls), tls)

    async def start_sapcontrol(
        self, port: int = 0, host: str = "127.0.0.1", *, tls: SSLContext | None = None
    ) -> None:
        """The next instance is 100 ports on, as in SAP."""
        control = self.sapcontrol
        control.is_secure = tls is not None
        for nr in (ABAP, CENTRAL):
            handle = partial(control.handle, nr)
            control.ports[nr] = await self._listen(handle, host, port and port + 100 * nr, tls)
        self.sapcontrol_url = _url(host, control.ports[ABAP], tls)

    async def _listen(
        self,
        handle: Callable[[web.BaseRequest], Awaitable[web.Response]],
        host: str,
        port: int,
        tls: SSLContext | None,
    ) -> int:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        app.on_response_prepare.append(self._set_date)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await runner.setup()
        self._running.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
        return int(runner.addresses[0][1])

    async def start_rfc(self, port: int = 0, host: str = "127.0.0.1") -> None:
        server = await asyncio.start_server(self._gateway.accept, host, port)
        self._running.callback(self._gateway.hang_up)
        self._running.callback(server.close)
        self.rfc = {"ashost": host, "sysnr": "00", "port": str(server.sockets[0].getsockname()[1])}

    async def stop(self) -> None:
        """Close the sockets. The data stays, and it can be started again."""
        await self._running.aclose()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        return await self.adt.handle(request)

    async def _set_date(self, request: web.Request, response: web.StreamResponse) -> None:
        """SAP sends no Date. A proxy does, by its own clock."""
        del response.headers["Date"]
        if self.proxy_clock_offset is not None:
            at = self.clock.now() + self.proxy_clock_offset
            response.headers["Date"] = formatdate(at, usegmt=True)

    def expire_sessions(self, status: int = 403) -> None:
        """End every session. Over ADT, 403 is a stale token and 400 a session that timed out."""
        for session in self.adt.sessions.values():
            session.expired = status
        self._gateway.hang_up()


def _url(host: str, port: int, tls: SSLContext | None) -> str:
    name = f"[{host}]" if ":" in host else host
    return f"{'https' if tls else 'http'}://{name}:{port}"
