"""Posting JSON to a receiver."""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from actors.ports import Clock
from events.model.alert import Attempt
from heartbeat.channels.replies import Reply, no_answer, not_taken
from heartbeat.net.quoting import LONGEST_BODY, secrets_of

if TYPE_CHECKING:
    import aiohttp

BODY_WAIT = 2.0

Confirms = Callable[[bytes], bool]  # whether the body of a 2xx says that the message was taken


class Post(Protocol):
    async def __call__(
        self, url: str, body: bytes, confirms: Confirms, headers: dict[str, str] | None = None
    ) -> Attempt: ...


def is_no_web_page(body: bytes) -> bool:
    """A proxy's sign-on page comes with HTTP 200 too."""
    return not body.lstrip().startswith(b"<")


class Poster:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._session: aiohttp.ClientSession | None = None
        self._trusted: ssl.SSLContext | None = None

    async def post(
        self,
        url: str,
        body: bytes,
        confirms: Confirms,
        headers: dict[str, str] | None = None,
        *,
        secrets: Iterable[str],
        timeout: float,
    ) -> Attempt:
        import aiohttp

        from heartbeat.net import outbound

        proxy = outbound.proxy_for(url)
        try:
            async with asyncio.timeout(timeout):
                reply = await self._request(url, body, headers or {}, proxy)
        except TimeoutError:
            return no_answer(timeout)
        except aiohttp.InvalidURL:
            return Attempt("failed", "The address is not a valid http:// or https:// URL.")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Attempt("failed", outbound.why_unreachable(error, proxied=bool(proxy)))
        if reply.is_success and confirms(reply.body):
            return Attempt("delivered")
        return not_taken(reply, {*secrets, *secrets_of(proxy or "")})

    async def _request(
        self, url: str, body: bytes, headers: dict[str, str], proxy: str | None
    ) -> Reply:
        import aiohttp
        from yarl import URL

        from heartbeat.net import outbound

        if self._trusted is None and "https://" in f"{url} {proxy}".lower():
            self._trusted = await asyncio.to_thread(outbound.trusted)
        self._session = self._session or aiohttp.ClientSession(
            headers={"Content-Type": "application/json"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
        )
        async with self._session.post(
            # An address that is signed must go out letter for letter.
            URL(url, encoded=url.isascii() and " " not in url),
            data=body,
            headers={"User-Agent": "sap-heartbeat", **headers},
            allow_redirects=False,
            proxy=proxy,
            ssl=self._trusted or True,
        ) as response:
            pause = outbound.retry_after(response.headers.get("Retry-After", ""), self._clock.now())
            return Reply(response.status, await _start_of(response), pause)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


async def _start_of(response: "aiohttp.ClientResponse") -> bytes:
    """The status has said most, so a body that never ends must not fail the attempt."""
    import aiohttp

    body = b""
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(BODY_WAIT):
            while len(body) < LONGEST_BODY and (chunk := await response.content.readany()):
                body += chunk
    return body
