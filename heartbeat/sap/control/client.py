"""The start services of one system.

Each call with the password is a logon of an operating-system user, which all instances may share.
So one such call is under way at a time, and the first refusal stops them all (rule 7).
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import suppress

import aiohttp
from msgspec.structs import replace
from yarl import URL

from actors.ports import Clock, Keeper
from events.model.errors import Trouble
from events.model.lines import OS_LOGON
from events.model.text import one_line
from events.model.times import HOUR
from heartbeat.sap import cost
from heartbeat.sap.adt import tls
from heartbeat.sap.control import addresses, replies
from heartbeat.sap.control.replies import Instance, Item
from heartbeat.sap.dumps import number
from heartbeat.sap.guard import InMemory
from heartbeat.workspace.settings.schema import ControlSettings

MAX_REPLY_BYTES = 64 * 2**20
MOST_INSTANCES = 200
REMEMBERED_FOR = HOUR  # which instance the url is, and which methods are protected

_HEADERS = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'}
_REFUSALS = ("invalid credentials", "permission denied")


class _Protected(Exception):
    """It wants a logon, or another one."""


class Control:
    def __init__(self, settings: ControlSettings, clock: Clock) -> None:
        self.settings, self._clock = settings, clock
        self.keeper: Keeper = InMemory()
        self.requests = 0
        self._url = URL(settings.url or "")
        self._http: aiohttp.ClientSession | None = None
        self._slots = asyncio.Semaphore(settings.max_concurrent)
        self._password_turn = asyncio.Lock()
        self._known: list[Instance] = []
        self._home = ("", -1)
        self._protected: set[tuple[URL, str]] = set()
        self._forget_at = -math.inf

    def forget(self) -> None:
        self._forget_at = -math.inf

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    async def instances(self, *, with_password: bool = True) -> list[Instance]:
        """From the configured one or, while that is down, from another that it has listed."""
        troubles = []
        for url in self._listers():
            try:
                listed = await self._call(url, "GetSystemInstanceList", with_password)
            except Trouble as trouble:
                troubles.append(trouble)
                continue
            if len(listed) > MOST_INSTANCES:
                raise Trouble("bad-reply", f"sapcontrol lists over {MOST_INSTANCES} instances.")
            self._known = list(map(replies.instance, listed))
            if not troubles and self._clock.monotonic() >= self._forget_at:
                await self._learn_home()
            return self._known
        raise troubles[0]

    def _listers(self) -> Iterator[URL]:
        others = (self.address_of(instance) for instance in self._known)
        yield self._url
        yield from [url for url in others if url != self._url][:2]

    async def _learn_home(self) -> None:
        self._protected.clear()
        with suppress(Trouble):
            said = await self.properties()
            self._home = said.get("SAPLOCALHOST", "").lower(), number(said.get("SAPSYSTEM", ""))
            self._forget_at = self._clock.monotonic() + REMEMBERED_FOR

    async def properties(self, instance: Instance | None = None) -> dict[str, str]:
        found = await self.call(instance, "GetInstanceProperties", with_password=False)
        return {item.get("property", ""): item.get("value", "") for item in found}

    def address_of(self, instance: Instance | None) -> URL:
        return addresses.address_of(self.settings, instance, self._home) if instance else self._url

    def why_no_logon(self, instance: Instance | None) -> str:
        if not self.settings.username:
            return "sapcontrol has no username."
        return addresses.why_no_password(self.settings, self.address_of(instance))

    async def call(
        self, instance: Instance | None, method: str, *, with_password: bool = True
    ) -> list[Item]:
        return await self._call(self.address_of(instance), method, with_password)

    async def _call(self, url: URL, method: str, with_password: bool) -> list[Item]:
        """Without the password first, so that an open method never gets it."""
        if (url, method) not in self._protected:
            with suppress(_Protected):
                return await self._send(url, method, {})
            self._protected.add((url, method))
        why_not = addresses.why_no_password(self.settings, url) if self.settings.username else ""
        if with_password and self.settings.username and not why_not:
            return await self._with_password(url, method)
        self._protected.discard((url, method))  # so that it works as soon as it is opened
        advice = why_not or "Give sapcontrol a username and a password."
        raise Trouble(
            "forbidden",
            f"sapcontrol on {url.host}:{url.port} protects {method}. {advice} Or open it in the"
            f" profile: {addresses.profile_line([method])}",
        )

    async def _with_password(self, url: URL, method: str) -> list[Item]:
        settings = self.settings
        async with self._password_turn:
            if not self.keeper.caution.refused:
                password = settings.password.reveal(f"sapcontrol's password for {settings.id}")
                logon = {"Authorization": _basic(settings.username, password)}
                try:
                    return await self._send(url, method, logon)
                except replies.Fault as fault:
                    raise _without(fault, method, password, logon["Authorization"][6:]) from None
                except _Protected:
                    self._note_refusal(url)
            self._protected.discard((url, method))
            raise Trouble("logon-refused", self.keeper.caution.refused, OS_LOGON)

    def _note_refusal(self, url: URL) -> None:
        message = (
            f"sapcontrol on {url.host} refused the logon of {self.settings.username}. No instance"
            " gets the password again, so that the user is not locked. Methods that are open are"
            f" still read. Correct it, then run: heartbeat resume {self.settings.id}"
        )
        self.keeper.caution = replace(self.keeper.caution, refused=message)

    async def _send(self, url: URL, method: str, logon: dict[str, str]) -> list[Item]:
        try:
            async with self._slots, asyncio.timeout(self.settings.timeout):
                status, body = await self._exchange(url, replies.request(method), logon)
        except TimeoutError:
            message = f"sapcontrol at {url} did not answer within {self.settings.timeout:g}s."
            raise Trouble("timeout", message) from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "")
            advice = f"Its certificate is not trusted: {cause}. Name its authority in customCA."
            raise Trouble("unreachable", f"Cannot reach sapcontrol at {url}. {advice}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # The text of a protocol error may quote the reply, and so an echo of the request.
            cause = one_line(str(error), 200) if isinstance(error, OSError) else ""
            message = f"Cannot reach sapcontrol at {url}. {cause or type(error).__name__}"
            raise Trouble("unreachable", f"{message.rstrip('.')}.") from None
        return _understood(url, method, status, body)

    async def _exchange(self, url: URL, body: bytes, logon: dict[str, str]) -> tuple[int, bytes]:
        if self._http is None:
            self._http = aiohttp.ClientSession(
                # sapstartsrv has few threads, and an idle socket may hold one.
                connector=aiohttp.TCPConnector(ssl=tls.context(self.settings), force_close=True),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None),
            )
        self.requests += 1
        headers = _HEADERS | logon
        async with self._http.post(url, data=body, headers=headers, allow_redirects=False) as reply:
            if reply.status in (401, 403):
                raise _Protected
            content = bytearray()
            while chunk := await reply.content.readany():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    limit = MAX_REPLY_BYTES >> 20
                    raise Trouble("bad-reply", f"sapcontrol's reply is larger than {limit} MB.")
        cost.note(requests=1, bytes=len(content))
        return reply.status, bytes(content)


def _understood(url: URL, method: str, status: int, body: bytes) -> list[Item]:
    """A fault may come with any status."""
    try:
        found = replies.items(method, body)
    except replies.Fault as fault:
        if any(words in fault.text.lower() for words in _REFUSALS):
            raise _Protected from None
        raise
    except Trouble:
        if status == 200:
            raise
        raise Trouble("unreachable", f"sapcontrol at {url} answered with HTTP {status}.") from None
    cost.note(rows=len(found))
    return found


def _basic(username: str, password: str) -> str:
    try:
        return aiohttp.encode_basic_auth(username, password)
    except ValueError:
        raise Trouble("setup", "The username has a colon, or the password is no text.") from None


def _without(fault: replies.Fault, method: str, *secrets: str) -> replies.Fault:
    text = fault.text
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return replies.Fault(method, text)
