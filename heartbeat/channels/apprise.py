"""ntfy, mail and all else that Apprise has an address for. It blocks."""

import hashlib
import logging
import re
from collections.abc import Iterable
from typing import Any

import apprise
from apprise.conversion import convert_between
from apprise.plugins.email import NotifyEmail
from apprise.plugins.workflows import NotifyWorkflows

from actors.ports import Clock
from events.model.alert import Alert, Attempt, Missed
from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.channels import mail
from heartbeat.channels.apprise_http import Traffic, watching
from heartbeat.channels.blocking import Sending
from heartbeat.channels.chat import CHATS
from heartbeat.channels.fitting import fitted
from heartbeat.channels.markup import inert

# They log hosts, recipients and tokens, at every level.
_TALKATIVE = ("apprise", "urllib3", "oauthlib", "requests_oauthlib")
_SECOND_ADDRESS = re.compile(r"[\s,;][a-z0-9]+://", re.IGNORECASE)
_ANY_RECEIVER = re.compile(r"(json|form|xml)s?://", re.IGNORECASE)  # which may answer anything
_ASSET = apprise.AppriseAsset(
    app_id="Heartbeat",
    app_desc="Heartbeat",
    app_url="",
    image_url_mask="",  # or each reader's client would fetch an icon from a third party
    image_url_logo="",
    http_redirects=False,
)


def service_at(url: str) -> Any:
    """Apprise's plugin for the address, or `Trouble`."""
    for name in _TALKATIVE:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
    if _SECOND_ADDRESS.search(url):
        raise Trouble("setup", "It has several addresses. Give each a channel of its own.")
    service = apprise.Apprise.instantiate(url, asset=_ASSET)
    if service is None:
        raise Trouble("setup", "Apprise does not accept the address, or lacks a library.")
    if isinstance(service, NotifyEmail) and not service.targets:
        raise Trouble("setup", "None of its recipients is a mail address.")
    return service


def require_sound(url: str) -> None:
    service = service_at(url)
    if isinstance(service, NotifyEmail):
        for recipient in mail.unreadable(service, url):
            raise Trouble("setup", recipient.detail)


def send(sending: Sending, url: str, secrets: Iterable[str], clock: Clock) -> Attempt:
    alert, reached = sending.alert, sending.reached
    service = _with_priority(service_at(url), url, alert)
    # To give up on a slow receiver sooner than the channel does would send it the alert twice.
    service.socket_connect_timeout = max(service.socket_connect_timeout, sending.timeout)
    service.socket_read_timeout = max(service.socket_read_timeout, sending.timeout)
    if type(service) is NotifyEmail:
        return mail.send(sending, service, url, secrets)
    title = inert(one_line(alert.headline))
    body = _body(service, title, inert(alert.text or alert.title))
    with watching(clock, secrets, takes_pages=bool(_ANY_RECEIVER.match(url))) as traffic:
        targets = _Targets(service, url, reached, traffic)
        # The service's own call: `Apprise.notify` uses a pool of threads that exit waits for.
        sent = service.notify(
            title=title,
            body=body,
            notify_type=apprise.NotifyType(_severity(alert)),
            body_format=apprise.NotifyFormat.TEXT,
        )
    if sent:
        return Attempt("delivered")
    unexplained = f"{service.service_name} could not be reached, or did not take the message."
    return targets.outcome(traffic.failure or Attempt("failed", unexplained))


def _with_priority(service: Any, url: str, alert: Alert) -> Any:
    """Where the service knows a high and a low priority, and the address sets none."""
    if alert.priority == "medium" or re.search(r"[?&]priority=", url, re.IGNORECASE):
        return service
    choices = service.template_args.get("priority", {}).get("values") or ()
    if alert.priority not in (choices.values() if isinstance(choices, dict) else choices):
        return service
    return service_at(f"{url}{'&' if '?' in url else '?'}priority={alert.priority}")


def _severity(alert: Alert) -> str:
    if alert.kind in ("finding", "problem"):
        return {"high": "failure", "medium": "warning", "low": "info"}[alert.priority]
    return "success" if alert.is_an_ending else "info"


def _body(service: Any, title: str, body: str) -> str:
    is_teams = isinstance(service, NotifyWorkflows)
    if is_teams:
        service.body_maxlen = CHATS["teams"].limit - 2000  # Apprise's own is 1,000
        service.maxlen_in_bytes = True

    def spaced(text: str) -> str:
        return text.replace("\n", "\n\n") if is_teams else text  # or its lines run together

    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # too long would be refused
    if service.overflow_mode == apprise.OverflowMode.TRUNCATE:
        body = fitted(body, lambda text: _fits(service, title, spaced(text)))
    return spaced(body)


def _fits(service: Any, title: str, body: str) -> bool:
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        body = f"### {title}\r\n{body}"
    if 0 < service.body_max_line_count < len(body.splitlines()):
        return False
    format = service.resolve_format(apprise.NotifyFormat.TEXT)
    converted = convert_between(apprise.NotifyFormat.TEXT, format, body)
    texts = (converted, service.dialect_convert(converted, format))
    size = max(len(text.encode()) if service.maxlen_in_bytes else len(text) for text in texts)
    return not 0 < service.body_maxlen < size


class _Targets:
    """Topics, rooms or numbers. A plugin asks before each whether it has the message already."""

    def __init__(self, service: Any, url: str, reached: tuple[str, ...], traffic: Traffic) -> None:
        self._url = url
        self._traffic = traffic
        self._reached = set(reached)
        self._asked: dict[str, int] = {}  # with the number of failures before its turn
        self._piece = 0
        service.is_delivered = self._is_delivered
        service.mark_delivered = self._mark_delivered

    def _name(self, key: object) -> str:
        """A topic is a secret, and a mere number means something else under another address."""
        text = f"{key!r} {self._piece} {self._url if isinstance(key, int) else ''}"
        return f"recipient {hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def _is_delivered(self, key: object, per_message: bool = False) -> bool:
        if type(key) is object:  # Apprise's own mark, before each piece of a split message
            self._piece += 1
            return False
        self._asked.setdefault(self._name(key), len(self._traffic.failures))
        return self._name(key) in self._reached

    def _mark_delivered(self, key: object, per_message: bool = False) -> None:
        if type(key) is not object:
            self._reached.add(self._name(key))

    def outcome(self, failure: Attempt) -> Attempt:
        missed = []
        for name, place in self._asked.items():
            if name not in self._reached:
                own = next(iter(self._traffic.failures[place:]), failure)
                missed.append(Missed(name, own.detail, lasting=self._traffic.is_lasting(own)))
        if not (self._reached and missed and self._traffic.was_answered):
            return failure
        reached = tuple(sorted(self._reached))
        return Attempt("partial", failure.detail, failure.retry_after, reached, tuple(missed))
