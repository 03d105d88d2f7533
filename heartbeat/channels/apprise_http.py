"""Apprise's requests, under our trust and proxy rule, and with their replies kept.

Its plugins call `requests.post` and tell only whether that went well, so the one place to step in
is the adapter that each such call makes. Nothing else in the process uses `requests`.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from actors.ports import Clock
from events.model.alert import Attempt
from events.model.errors import Trouble
from heartbeat.channels.replies import Reply, not_taken
from heartbeat.net import outbound
from heartbeat.net.quoting import secrets_of

_here = threading.local()


class Traffic:
    """What went wrong in one thread's requests."""

    def __init__(self, clock: Clock, secrets: Iterable[str], takes_pages: bool) -> None:
        self.failures: list[Attempt] = []
        self.was_answered = False
        self._lasting: list[Attempt] = []
        self._clock = clock
        self._takes_pages = takes_pages
        self._secrets = set(secrets)

    @property
    def failure(self) -> Attempt | None:
        """The message itself is to blame only if nothing else went wrong."""
        passing = [attempt for attempt in self.failures if attempt.outcome == "failed"]
        return max(passing or self.failures, key=lambda attempt: attempt.retry_after, default=None)

    def is_lasting(self, failure: Attempt) -> bool:
        return failure in self._lasting

    def answered(self, request: requests.PreparedRequest, response: requests.Response) -> None:
        """Raises for a web page, which Apprise would take for a success."""
        self.was_answered = True
        pause = outbound.retry_after(response.headers.get("Retry-After", ""), self._clock.now())
        reply = Reply(response.status_code, response.content, pause)
        is_a_stranger = reply.is_success and reply.is_a_web_page and not self._takes_pages
        if reply.is_success and b"error" not in reply.body and not is_a_stranger:
            return
        self._secrets |= secrets_of(request.url or "")
        self._secrets.update(str(request.headers.get("Authorization", "")).split())
        failure = not_taken(reply, self._secrets)
        self.failures.append(failure)
        if is_a_stranger:
            raise requests.ConnectionError
        if response.status_code < 500 and response.status_code not in (408, 429):
            self._lasting.append(failure)


class _Adapter(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        traffic: Traffic | None = getattr(_here, "traffic", None)
        if traffic is None:
            return super().send(request, *args, **options)
        proxy = None
        try:
            proxy = outbound.proxy_for(request.url or "")
            options["proxies"] = {"all": proxy} if proxy else {}
            response = super().send(request, *args, **options)
        except Trouble as trouble:
            traffic.failures.append(Attempt("failed", str(trouble)))
            raise requests.ConnectionError from None
        except requests.RequestException as error:
            cause = outbound.why_unreachable(error, proxied=bool(proxy))
            traffic.failures.append(Attempt("failed", cause))
            raise
        traffic.answered(request, response)
        return response

    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, bool(verify), cert)
        if verify and host["scheme"] == "https":  # an address may say verify=no
            pool["ssl_context"] = outbound.trusted()
        return host, pool

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        if not verify or cert:  # else it would only load a file of authorities once more
            super().cert_verify(conn, url, bool(verify), cert)


@contextmanager
def watching(clock: Clock, secrets: Iterable[str], *, takes_pages: bool) -> Iterator[Traffic]:
    requests.sessions.HTTPAdapter = _Adapter  # type: ignore[attr-defined]
    _here.traffic = Traffic(clock, secrets, takes_pages)
    try:
        yield _here.traffic
    finally:
        _here.traffic = None
