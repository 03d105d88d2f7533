"""One logon to ADT, shared by all requests.

Rule 7 shapes it: only one request at a time ever carries the password. The others travel on the
session's cookies, so a changed password is refused once, however many requests are under way.
After an answer that may have been a refusal, a request without the password goes first.
"""

import asyncio
from contextlib import suppress
from functools import lru_cache

import aiohttp
from yarl import URL

from actors.ports import Clock
from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.sap import cost
from heartbeat.sap.adt import logon, tls
from heartbeat.sap.adt.replies import OUTAGES, Reply, fault
from heartbeat.sap.faults import timed_out
from heartbeat.sap.guard import Guard
from heartbeat.workspace.settings.schema import ConnectionSettings

MAX_REPLY_BYTES = 64 * 2**20
LOGOFF_SECONDS = 2.0
# When this many sessions in a row get 401, a proxy wants the password with every request.
COOKIE_TRIES = 2

_DISCOVERY = {"Accept": "application/atomsvc+xml, */*", "X-CSRF-Token": "Fetch"}
# Some systems lack the first, or give no token there.
_DISCOVERY_PATHS = ("/sap/bc/adt/core/discovery", "/sap/bc/adt/discovery")


class HungUp(Exception):
    """The connection ended after a password was sent."""


class Ticket:
    """What a logon gave us, as the headers that send it back."""

    def __init__(self) -> None:
        # A stateful session dumps after 36 queries.
        self.headers = {"X-sap-adt-sessiontype": "stateless"}
        self.cookies: dict[str, str] = {}
        self.needs_password = False

    def take(self, set_cookies: list[str]) -> None:
        for line in set_cookies:
            name, _, value = line.partition(";")[0].partition("=")
            self.cookies[name.strip()] = value.strip()
        self.headers["Cookie"] = "; ".join(f"{k}={v}" for k, v in self.cookies.items() if v)


class Session:
    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        self.requests = 0
        self.logons = 0
        self.guard = Guard(settings, clock)
        self.url = lru_cache(maxsize=16)(self._url)
        self._settings = settings
        self._discovery = _DISCOVERY_PATHS[0]  # the one that worked last
        self._http: aiohttp.ClientSession | None = None
        self._ticket: Ticket | None = None
        self._logon: asyncio.Task[Ticket] | None = None
        self._cookies_refused = 0
        self._closed = False
        self._slots = asyncio.Semaphore(settings.max_concurrent)
        self._password_turn = asyncio.Lock()

    async def ping(self) -> None:
        ticket, url = self._ticket, self.url(self._discovery)
        if ticket is None:
            await self._log_on_once()
            return
        if ticket.needs_password:
            await self.request(url, _DISCOVERY)
            return
        async with self._slots:
            reply = await self._send(ticket, url, _DISCOVERY)
            has_ended = reply.ends_session or await self._ignores_cookies(url, reply)
        if has_ended:
            if ticket is self._ticket:
                self._ticket = None
            if self._ticket is None:
                await self._log_on_once()
        elif reply.status != 200:
            raise fault(reply)

    async def _ignores_cookies(self, url: URL, reply: Reply) -> bool:
        """However a system says that a session has ended, it says the same to a stranger."""
        if reply.status in OUTAGES or (reply.status == 200 and (reply.is_from_adt or reply.token)):
            return False
        return logon.shape(await self._send(Ticket(), url, _DISCOVERY)) == logon.shape(reply)

    async def request(self, url: URL, headers: dict[str, str], body: bytes | None = None) -> Reply:
        """A GET, or with a body a POST. Any reply but a 200 with data is `Trouble`."""
        renewals = 0
        while True:
            ticket = self._ticket or await self._log_on_once()
            async with self._slots:
                if ticket is not self._ticket:  # it ended while this request waited its turn
                    continue
                send = self._send_with_password if ticket.needs_password else self._send
                reply = await send(ticket, url, headers, body)
            if not reply.ends_session:
                if not ticket.needs_password:
                    self._cookies_refused = 0
                if reply.status == 200:
                    return reply
                raise fault(reply)
            if ticket is self._ticket:
                self._ticket = None
                self._cookies_refused += reply.status == 401
            renewals += 1
            if renewals > (COOKIE_TRIES if reply.status == 401 else 1):
                raise fault(reply)

    async def close(self) -> None:
        ticket, self._ticket = self._ticket, None
        if self._logon:  # let it end, so that those who wait for it get an answer
            await asyncio.wait([self._logon], timeout=LOGOFF_SECONDS)
        if ticket := ticket or self._ticket:
            await self._log_off(ticket)
        self._closed, self._ticket = True, None
        if self._http:
            await self._http.close()

    async def _log_on_once(self) -> Ticket:
        """All who need a logon share one, and its failure. A caller's cancellation spares it."""
        self.guard.check_logon()
        if self._logon is None:
            self._logon = asyncio.create_task(self._log_on())
            self._logon.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._logon)

    async def _log_on(self) -> Ticket:
        try:
            ticket = Ticket()
            reply = await self._discover(ticket)
            if not self._lets_in(reply):
                await self._log_off(ticket)  # even a failed request may have opened a session
                raise self._not_logged_on(reply)
            ticket.headers["X-CSRF-Token"] = reply.token
            ticket.needs_password = (
                not _has_session(ticket) or self._cookies_refused >= COOKIE_TRIES
            )
            self._ticket = ticket
            self.logons += 1
            return ticket
        finally:
            self._logon = None

    async def _discover(self, ticket: Ticket) -> Reply:
        first = await self._send_with_password(ticket, self.url(self._discovery), _DISCOVERY)
        lacks_token = self._lets_in(first) and not first.token
        if first.status != 404 and not lacks_token:
            return first
        (other,) = set(_DISCOVERY_PATHS) - {self._discovery}
        second = await self._send_with_password(ticket, self.url(other), _DISCOVERY)
        if lacks_token and not (self._lets_in(second) and second.token):
            return first  # the dump feed needs no token
        if self._lets_in(second):
            self._discovery = other
        return second

    def _lets_in(self, reply: Reply) -> bool:
        return reply.status == 200 and not reply.is_logon_page and not self.guard.caution.answer

    def _not_logged_on(self, reply: Reply) -> Trouble:
        found = fault(reply).fault
        kind = found.kind if found.kind == "logon-page" else "unreachable"
        message = f"Cannot log on to ADT. {found.message}"
        if self.guard.caution.answer and reply.status not in OUTAGES:
            message += (
                " A wrong password may look the same, so it is not sent again until this answer"
                " changes. If it was wrong, correct it and run:"
                f" heartbeat resume {self._settings.id}"
            )
        return Trouble(kind, message)

    async def _log_off(self, ticket: Ticket) -> None:
        if _has_session(ticket):
            with suppress(Trouble, TimeoutError):
                async with asyncio.timeout(LOGOFF_SECONDS):
                    await self._send(ticket, self.url("/sap/public/bc/icf/logoff"), {})

    async def _send_with_password(
        self, ticket: Ticket, url: URL, headers: dict[str, str], body: bytes | None = None
    ) -> Reply:
        """If the password must not be sent yet, this gives the answer to a request without it."""
        async with self._password_turn:
            self.guard.check_logon()
            credentials = self._credentials()
            if doubted := self.guard.caution.answer:
                if ticket.needs_password:  # a request that was queued behind the doubtful one
                    return Reply(url.path, 401, b"")
                without = await self._send(Ticket(), url, headers)
                if logon.shape(without) == doubted or not logon.invites(without):
                    return without
            try:
                reply = await self._send(ticket, url, headers | credentials, body)
            except HungUp:
                trouble = Trouble("unreachable", f"{self._settings.url} hung up at the logon.")
                self._doubt("hung up", trouble)
                raise trouble from None
            if reply.status == 401:
                self._ticket = None
                raise self.guard.refuse()
            if logon.proves(reply, _has_session(ticket), mid_session=ticket.needs_password):
                self.guard.trust_logon()
            elif credentials and reply.status not in OUTAGES:
                self._doubt(logon.shape(reply), fault(reply))
            return reply

    def _doubt(self, answer: str, trouble: Trouble) -> None:
        self._ticket = None
        self.guard.doubt_logon(answer, trouble)

    def _credentials(self) -> dict[str, str]:
        settings = self._settings
        if settings.auth_method == "cert":
            return {}
        if settings.auth_method != "basic":
            raise Trouble(
                "setup", f'authMethod "{settings.auth_method}" is not supported: use basic or cert.'
            )
        password = settings.password.reveal(f"the password for {settings.id}")
        try:
            return {"Authorization": aiohttp.encode_basic_auth(settings.username, password)}
        except ValueError:
            raise Trouble(
                "setup", "The username has a colon, or the password is not valid text."
            ) from None

    async def _send(
        self, ticket: Ticket, url: URL, headers: dict[str, str], body: bytes | None = None
    ) -> Reply:
        """One request, within the timeout."""
        headers = ticket.headers | headers
        try:
            async with asyncio.timeout(self._settings.timeout):
                try:
                    return await self._exchange(ticket, url, headers, body)
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                    # SAP may close an idle socket just as we use it. aiohttp repeats only a GET.
                    if body is None:
                        raise
                    return await self._exchange(ticket, url, headers, body)
        except TimeoutError:
            raise timed_out(self._settings) from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "")
            advice = f"Its certificate is not trusted: {cause}. Name its authority in customCA."
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = one_line(str(error), 200) or type(error).__name__
            advice = f"{cause.rstrip('.')}. Check the url, the network and that the system is up."
        raise Trouble("unreachable", f"Cannot reach {self._settings.url}. {advice}")

    async def _exchange(
        self, ticket: Ticket, url: URL, headers: dict[str, str], body: bytes | None
    ) -> Reply:
        http, method = self._open(), "GET" if body is None else "POST"
        self.requests += 1
        once = (_never_repeat,) if "Authorization" in headers else None
        async with http.request(
            method, url, headers=headers, data=body, allow_redirects=False, middlewares=once
        ) as response:
            said = response.headers
            if cookies := said.getall("Set-Cookie", None):
                ticket.take(cookies)
            # A refusal counts even if its page never arrives whole.
            if response.status == 401 or said.get("sap-err-id") == "ICFLOGONREQUIRED":
                return Reply(url.path, 401, b"")
            content = bytearray()
            while chunk := await response.content.readany():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise Trouble(
                        "bad-reply",
                        f"SAP's reply is larger than {MAX_REPLY_BYTES >> 20} MB. "
                        "Select fewer columns or rows.",
                    )
        cost.note(requests=1, bytes=len(content))
        if response.status != 200:
            content = _without_secrets(content, headers, ticket)
        return Reply(
            url.path,
            response.status,
            bytes(content),
            said.get("Content-Type", ""),
            said.get("X-CSRF-Token", ""),
            said.get("Location", ""),
            said.get("sap-authenticated") == "true",
        )

    def _open(self) -> aiohttp.ClientSession:
        if self._closed:
            raise Trouble("unreachable", f"The connection to {self._settings.id} was closed.")
        if self._http is None:
            self._http = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=tls.context(self._settings)),
                cookie_jar=aiohttp.DummyCookieJar(),  # the real one is slow, and ignores IP hosts
                timeout=aiohttp.ClientTimeout(total=None),
            )
        return self._http

    def _url(self, path: str) -> URL:
        settings = self._settings
        query = {"sap-client": settings.client, "sap-language": settings.language}
        try:
            url = URL(f"{settings.url}{path}")
        except ValueError as error:
            raise Trouble("setup", f"The url of {settings.id} is not valid: {error}") from None
        return url.extend_query({k: v for k, v in query.items() if v} | {"saml2": "disabled"})


def _without_secrets(page: bytearray, headers: dict[str, str], ticket: Ticket) -> bytearray:
    """A proxy's error page may echo the request, and its text goes into the log and alerts."""
    basic = headers.get("Authorization", "").removeprefix("Basic ")
    for secret in (basic, *ticket.cookies.values()):
        if len(secret) >= 8:  # shorter cookies hold a client or a language
            page = page.replace(secret.encode(errors="replace"), b"[secret]")
    return page


def _has_session(ticket: Ticket) -> bool:
    return any(name.startswith(("SAP_SESSIONID", "MYSAPSSO2")) for name in ticket.cookies)


async def _never_repeat(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would repeat a GET whose connection is dropped, and with it the password."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise  # nothing was sent
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientResponseError):
        raise HungUp from None
