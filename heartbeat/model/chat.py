"""Every request to the model passes here: metered, kept for audit, and ended by a deadline."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from actors.ports import Meter
from events.model.errors import Trouble
from events.model.finding import Exchange
from heartbeat.model import names
from heartbeat.model.endpoint import endpoint_of
from heartbeat.model.options import Options
from heartbeat.model.reply import Busy, Message, Rejected, Reply, read_reply
from heartbeat.workspace.settings.schema import ModelSettings

if TYPE_CHECKING:
    from heartbeat.model.server import Server

Purpose = Literal["judge", "plan", "ask", "doctor"]
Schema = dict[str, Any]

USUAL_OUTPUT = 200
LONGEST_LOGGED = 50_000  # characters of a reply
RETRIES = 3  # of one request, where the server says when


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def estimate_tokens(text: str) -> int:
    """On the high side for prose, as SAP's names and numbers split into many tokens."""
    return len(text.encode()) // 3 + 1


def tool(name: str, description: str, required: Sequence[str] = (), /, **fields: Schema) -> Schema:
    parameters = {"type": "object", "properties": fields, "required": list(required)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def _request(
    messages: Sequence[Message], tools: Sequence[Schema], schema: Schema | None
) -> dict[str, Any]:
    request: dict[str, Any] = {"messages": list(messages)}
    if tools:
        request["tools"] = list(tools)
    if schema:
        answer = {"name": "answer", "strict": True, "schema": schema}
        request["response_format"] = {"type": "json_schema", "json_schema": answer}
    return request


def _is_openai(settings: ModelSettings) -> bool:
    with suppress(ValueError):  # the first request says what is wrong with the address
        return endpoint_of(settings).is_openai
    return False


class Chat:
    """Safe to use concurrently. All that can go wrong raises `Trouble`, with no secret in it."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._server: Server | None = None
        self._opening = asyncio.Lock()
        self._model: str | None = None  # the id, once the server has answered to it
        self._options = Options(is_openai=_is_openai(settings))

    async def deadline(self) -> float:
        """When work of several requests must end, on the loop's clock, if it begins now."""
        await self._open()
        return asyncio.get_running_loop().time() + self.settings.timeout

    async def ask(
        self,
        purpose: Purpose,
        messages: Sequence[Message],
        meter: Meter,
        *,
        tools: Sequence[Schema] = (),
        schema: Schema | None = None,
        deadline: float | None = None,
    ) -> Reply:
        """One answer. Not every server holds the model to `schema`, so check what comes back."""
        from_now = await self.deadline()
        deadline = deadline or from_now
        plain = _request(messages, tools, schema)
        retries = 0
        while True:
            request = self._options.added_to(plain)
            try:
                return await self._exchange(purpose, request, meter, deadline)
            except Rejected as rejected:
                self._options.learn(request, rejected.complaint)
                if self._options.added_to(plain) == request:
                    raise
            except Busy as busy:
                retries += 1
                if retries > RETRIES or asyncio.get_running_loop().time() + busy.wait >= deadline:
                    raise
                await asyncio.sleep(busy.wait)

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.close()

    async def _open(self) -> "Server":
        def build() -> "Server":
            from heartbeat.model.server import Server

            try:
                return Server(self.settings)
            except Trouble as trouble:
                raise Trouble("model", str(trouble)) from None
            except Exception as error:  # only its type, as its text may hold the address
                cause = f"modelUrl is not usable ({type(error).__name__})."
                raise Trouble("model", cause) from None

        async with self._opening:
            self._server = self._server or await asyncio.to_thread(build)
            return self._server

    async def _exchange(
        self, purpose: Purpose, request: dict[str, Any], meter: Meter, deadline: float
    ) -> Reply:
        server, sent = await self._open(), compact(request)
        meter.allow(estimate_tokens(sent) + USUAL_OUTPUT)
        model, body, error = self.settings.name, b"", "It was cancelled."
        tokens = (estimate_tokens(sent), 0)  # a request that we gave up on may still be billed
        try:
            async with asyncio.timeout_at(deadline):
                model = self._model or await self._resolve(server)
                body = await server.complete({"model": model, **request})
            reply = read_reply(body)
            written = estimate_tokens(compact(reply.message))
            tokens = (reply.input_tokens or tokens[0], reply.output_tokens or written)
            self._model, error = model, ""
            return reply
        except TimeoutError:
            error = f"The model did not answer within {self.settings.timeout:g} s (modelTimeout)."
            raise Trouble("model", error) from None
        except Trouble as trouble:
            error, tokens = str(trouble), tokens if body else (0, 0)
            raise
        finally:
            received = server.without_secrets(body.decode(errors="replace"))[:LONGEST_LOGGED]
            meter.record(Exchange(purpose, model, sent, received, *tokens, error))

    async def _resolve(self, server: "Server") -> str:
        name = self.settings.name
        if server.endpoint.deployment:
            return server.endpoint.deployment
        if server.endpoint.azure_version or not names.may_be_display_name(name):
            return names.guess(name)  # Azure lists models, but takes the names of deployments
        return names.resolve(name, await server.models())
