"""The wire to the model's server. Importing this imports openai, which takes about a second."""

import logging
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import openai

from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.model.endpoint import endpoint_of
from heartbeat.model.reply import Busy, Rejected
from heartbeat.net import outbound
from heartbeat.net.quoting import quoted_reason, reason_in
from heartbeat.workspace.settings.schema import ModelSettings

LONGEST_REPLY = 1_000_000  # bytes
_DEFAULT_KEY = ModelSettings(name="").key
_NO_KEY = "no-key"  # the package wants one even where the server does not


class _Listed(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Listed]


class Server:
    """Built in a thread, as it loads certificates and more of the package; used on the loop."""

    def __init__(self, settings: ModelSettings) -> None:
        for name in ("openai", "httpx2", "httpcore2"):  # below this they log addresses
            logging.getLogger(name).setLevel(logging.WARNING)
        self._settings = settings
        self.endpoint = endpoint = endpoint_of(settings)
        proxy = outbound.proxy_for(endpoint.url)
        self._proxied = bool(proxy)
        parts = urlsplit(settings.url or "")
        password = unquote(parts.password or "")
        basic = b64encode(f"{unquote(parts.username or '')}:{password}".encode()).decode()
        self._headers = {"Authorization": f"Basic {basic}"} if parts.username else {}
        self._secrets = {password or parts.username or "", basic, *endpoint.query.values()}
        self._secrets.add(unquote(urlsplit(proxy or "").password or ""))
        options: dict[str, Any] = {
            "api_key": _NO_KEY,
            "default_query": endpoint.query,
            "max_retries": 0,  # each request must pass the meter
            "timeout": None,  # it is for each read, so `Chat` sets a deadline instead
            "http_client": openai.DefaultAsyncHttpx2Client(
                follow_redirects=False, trust_env=False, proxy=proxy, verify=outbound.trusted()
            ),
        }
        self._client: openai.AsyncOpenAI
        if endpoint.azure_version:
            self._client = openai.AsyncAzureOpenAI(
                azure_endpoint=endpoint.url, api_version=endpoint.azure_version, **options
            )
        else:
            self._client = openai.AsyncOpenAI(base_url=endpoint.url, **options)
        _ = self._client.chat.completions, self._client.models  # imported on first use

    async def models(self) -> list[str]:
        """The ids on offer; none where the server will not list them."""
        try:
            with self._explained(""):
                client, headers = self._authorised()
                call = client.models.with_streaming_response.list(extra_headers=headers)
                body = await self._read(call, 10 * LONGEST_REPLY)
            return [model.id for model in msgspec.json.decode(body, type=_Listing).data]
        except (Trouble, ValueError):
            return []

    async def complete(self, request: dict[str, Any]) -> bytes:
        with self._explained(request["model"]):
            client, headers = self._authorised()
            create = client.chat.completions.with_streaming_response.create
            return await self._read(create(**request, extra_headers=headers), LONGEST_REPLY)

    async def close(self) -> None:
        await self._client.close()

    def without_secrets(self, text: str) -> str:
        """A server may repeat what it was sent. Very short values would match ordinary words."""
        for secret in sorted((s for s in self._secrets if len(s) > 3), key=len, reverse=True):
            text = text.replace(secret, "…")
        return text

    def _authorised(self) -> tuple[openai.AsyncOpenAI, dict[str, Any]]:
        settings = self._settings
        try:
            key = settings.key.reveal("the model's API key").strip()
        except Trouble as trouble:
            if settings.url and not self.endpoint.azure_version and settings.key == _DEFAULT_KEY:
                return self._client, self._headers or {"Authorization": openai.omit}
            raise Trouble("model", str(trouble)) from None
        if not (key and key.isascii() and key.isprintable()):
            raise Trouble("model", "The model's API key is blank, or has characters no key has.")
        self._secrets.add(key)
        return self._client.with_options(api_key=key), self._headers

    async def _read(self, call: AbstractAsyncContextManager[Any], limit: int) -> bytes:
        body = bytearray()
        async with call as response:
            async for chunk in response.iter_bytes():
                body += chunk
                if len(body) > limit:
                    raise Trouble("model", f"The model's reply is longer than {limit:,} bytes.")
        return bytes(body)

    @contextmanager
    def _explained(self, model: str) -> Iterator[None]:
        try:
            yield
        except Trouble:
            raise
        except openai.APIStatusError as error:
            raise self._refusal(error, model) from None
        except Exception as error:
            cause = outbound.why_unreachable(error, proxied=self._proxied)
            raise Trouble("model", f"No answer from the model's server. {cause}") from None

    def _refusal(self, error: openai.APIStatusError, model: str) -> Trouble:
        status = error.status_code
        message = f'The server answered HTTP {status} for the model "{model}".'
        if model != self._settings.name:
            message = f'{message[:-1]} ("{self._settings.name}").'
        if status in (401, 403):  # these quote a part of the key, which no search would find
            return Trouble("model", f"{message} Check the API key and its rights.")
        if 300 <= status < 400:
            return Trouble("model", f"{message} Redirects are not followed: set the final address.")
        if status == 404:
            message += " Check that name, and that modelUrl ends in /v1 (not for Azure)."
        body = error.response.content
        message = one_line(f"{message} {quoted_reason(reason_in(body), self._secrets)}")
        if status in (400, 422):
            return Rejected(message, body.decode(errors="replace"))
        header = error.response.headers.get("Retry-After")
        milliseconds = error.response.headers.get("Retry-After-Ms", "")  # Azure's
        if status == 429 and milliseconds.isdecimal():
            return Busy(message, int(milliseconds[:9]) / 1000)
        if header is not None and (status == 429 or status >= 500):
            return Busy(message, outbound.retry_after(header, time.time()))
        return Trouble("model", message)
