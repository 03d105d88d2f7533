"""The HTTP face: /healthz and /metrics, which are open, and /api/OPERATION behind the token."""

import asyncio
import hmac
import json
import logging
from typing import Any
from urllib.parse import unquote

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from events.model.errors import BadInput, Failure, Question
from events.model.text import one_line
from events.model.types import Origin
from heartbeat import operations
from heartbeat.faces.metrics import Metrics
from heartbeat.operations.dispatch import perform
from heartbeat.service.host import Service
from heartbeat.workspace import files

MAX_BODY = 2**20
logger = logging.getLogger("heartbeat.faces.api")
# aiohttp would log each malformed request with a traceback and its bytes, which may hold the token.
logger.addFilter(
    lambda line: not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))
)


class Api:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._metrics = Metrics(service)
        self.renew_token()
        app = web.Application(client_max_size=MAX_BODY)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/metrics", self._scrape)
        app.router.add_route("*", "/{path:.*}", self._operate)
        self._runner = web.AppRunner(app, access_log=None, logger=logger, shutdown_timeout=2)
        self._site: web.TCPSite | None = None

    def renew_token(self) -> None:
        self._authorization = f"Bearer {self._service.workspace.ensure_token()}".encode()

    async def listen(self, host: str, port: int) -> str:
        """Serve there instead of where it served before. Returns the address."""
        if self._runner.server is None:
            await self._runner.setup()
        site = web.TCPSite(self._runner, host, port)
        try:
            await site.start()
        except OSError as error:
            await site.stop()
            raise Failure(
                f"Cannot listen on {host}:{port}: {error.strerror}. Set another in heartbeat.toml,"
                ' such as listen = "127.0.0.1:0" for any free port.'
            ) from None
        if self._site:
            await self._site.stop()
        self._site = site
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://{f'[{host}]' if ':' in host else host}:{site.port}"

    async def close(self) -> None:
        """Call it once the address is withdrawn. A command that is connected by then is served."""
        for _ in range(50):
            await asyncio.sleep(0.02)
            if not (self._runner.server and self._runner.server.connections):
                break
        await self._runner.cleanup()

    async def _healthz(self, request: web.Request) -> web.Response:
        problem = self._service.health_problem()
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    async def _scrape(self, request: web.Request) -> web.Response:
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=self._metrics.render(), headers={"Content-Type": kind})

    async def _operate(self, request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._authorization):
            message = "Send the token in .heartbeat/token, as Authorization: Bearer TOKEN."
            return _error(401, "unauthorized", message)
        name = request.path.removeprefix("/api/")
        try:
            harmless = operations.find(name).kind != "changes"
        except BadInput:
            known = ", ".join(operations.everything())
            return _error(404, "bad-input", f"The operations under /api/ are {known}.")
        if request.method != "POST" and not (request.method == "GET" and harmless):
            return _error(405, "bad-input", f"Use POST for {name}.")
        limit = MAX_BODY
        if name == "apply":
            limit = files.MAX_BYTES
            request = request.clone(client_max_size=limit)
        try:
            result = await perform(self._service, name, await _params(request), _origin(request))
        except web.HTTPRequestEntityTooLarge:
            return _error(413, "bad-input", f"The request is larger than {limit // 2**20} MB.")
        except BadInput as error:
            return _error(400, "question" if isinstance(error, Question) else "bad-input", error)
        except Failure as error:
            return _error(503, "failure", error)
        response = _json(200, result)
        response.headers["Heartbeat-Zone"] = self._service.zone
        if warnings := self._service.warnings:
            response.headers["Heartbeat-Warnings"] = json.dumps([w[:1000] for w in warnings])
        return response


async def _params(request: web.Request) -> Any:
    body = files.parse_json("The request", files.decode("The request", await request.read()))
    if body is None:
        return dict(request.query)
    return dict(request.query) | body if isinstance(body, dict) else body


def _origin(request: web.Request) -> Origin:
    via: Any = request.headers.get("Heartbeat-Via")
    by = one_line(unquote(request.headers.get("Heartbeat-User", "api")), 64)
    return Origin(by, via if via in ("cli", "mcp", "ask") else "http")


def _json(status: int, value: object) -> web.Response:
    return web.Response(
        status=status, body=msgspec.json.encode(value), content_type="application/json"
    )


def _error(status: int, kind: str, message: object) -> web.Response:
    return _json(status, {"kind": kind, "error": str(message)})
