"""What the channels that post JSON have in common, and what a status means under rule 9."""

import asyncio
import math
import os
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING

from actors.ports import Attempt, Clock
from events.alert import Alert
from events.errors import Trouble
from heartbeat.settings.schema import ChannelSettings

if TYPE_CHECKING:
    import aiohttp

FINAL = (400, 413, 422)


def attempt_for(status: int, retry_after: float = 0) -> Attempt:
    if 200 <= status < 300:
        return Attempt("delivered")
    if status in FINAL:
        return Attempt("refused", f"The receiver refused the message with HTTP {status}.")
    hint = " Redirects are not followed: set the final address." if 300 <= status < 400 else ""
    return Attempt("failed", f"The receiver answered HTTP {status}.{hint}", retry_after)


def no_answer(seconds: float) -> Attempt:
    return Attempt("failed", f"No answer within {seconds:g} s.")


class HttpChannel:
    """An error's own text holds the address, so details are worded here."""

    def __init__(self, settings: ChannelSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._session: aiohttp.ClientSession | None = None

    async def _deliver(self, url: str, alert: Alert) -> Attempt:
        raise NotImplementedError

    async def send(self, alert: Alert) -> Attempt:
        import aiohttp

        try:
            url = self._settings.url.reveal("the channel's address").strip()
            async with asyncio.timeout(self._settings.timeout):
                return await self._deliver(url, alert)
        except Trouble as trouble:
            return Attempt("failed", str(trouble))
        except TimeoutError:
            return no_answer(self._settings.timeout)
        except aiohttp.ClientSSLError:
            return Attempt("failed", "TLS failed. Is the receiver's certificate trusted and valid?")
        except aiohttp.ClientConnectorDNSError:
            return Attempt("failed", "The receiver's host name was not found.")
        except (aiohttp.NonHttpUrlClientError, ValueError):
            return Attempt("failed", "The address is not a valid http:// or https:// URL.")
        except (aiohttp.ClientError, OSError) as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else type(error).__name__
            return Attempt("failed", f"The connection failed: {cause}.")

    async def _post(self, url: str, body: bytes, headers: dict[str, str]) -> Attempt:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            headers={"Content-Type": "application/json", "User-Agent": "sap-heartbeat"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            trust_env=True,  # HTTPS_PROXY is the only way out of many company networks
        )
        post = self._session.post(url, data=body, headers=headers, allow_redirects=False)
        async with post as reply:
            return attempt_for(reply.status, self._pause(reply.headers.get("Retry-After", "")))

    def _pause(self, retry_after: str) -> float:
        """The header holds seconds or a date."""
        with suppress(ValueError, OverflowError):
            date = parsedate_tz(retry_after)
            seconds = mktime_tz(date) - self._clock.now() if date else float(retry_after)
            if 0 < seconds < math.inf:
                return seconds
        return 0

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
