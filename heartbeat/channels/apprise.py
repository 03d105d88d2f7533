"""Mail, Teams, Slack, ntfy, PagerDuty and all else that Apprise has an address for."""

import logging
import re
import threading

from actors.ports import Attempt
from events.alert import Alert
from events.errors import Trouble
from events.text import one_line, plain
from heartbeat.channels.blocking import BlockingChannel
from heartbeat.channels.http import FINAL, attempt_for
from heartbeat.channels.markup import inert
from heartbeat.settings.schema import ChannelSettings

# They log hosts, recipients and tokens, at every level.
_TALKATIVE = ("apprise", "urllib3", "oauthlib", "requests_oauthlib")
_SECOND_ADDRESS = re.compile(r"[\s,;][a-z0-9]+://", re.IGNORECASE)
_STATUS = re.compile(r"\berror=(\d{3})\b")


class _Warnings(logging.Handler):
    """Apprise says why a send failed only in its log. This keeps each thread's own warnings."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.here = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        getattr(self.here, "lines", []).append(record.getMessage())


_WARNINGS = _Warnings()


class Apprise(BlockingChannel):
    def __init__(self, settings: ChannelSettings) -> None:
        super().__init__(self._notify, settings.timeout)
        self._url = settings.url

    def _notify(self, alert: Alert) -> Attempt:
        try:
            url = self._url.reveal("the channel's address").strip()
        except Trouble as trouble:
            return Attempt("failed", str(trouble))
        if _SECOND_ADDRESS.search(url):
            return Attempt("failed", "It has several addresses. Give each a channel of its own.")
        for logger in map(logging.getLogger, _TALKATIVE):
            logger.handlers, logger.propagate = [_WARNINGS], False
            logger.setLevel(logging.WARNING)

        import apprise
        from apprise.plugins.email import NotifyEmail

        asset = apprise.AppriseAsset(
            app_id="Heartbeat",
            app_desc="Heartbeat",
            app_url="",
            image_url_mask="",  # or each reader's client would fetch an icon from a third party
            image_url_logo="",
            http_redirects=False,
        )
        if (service := apprise.Apprise.instantiate(url, asset=asset)) is None:
            return Attempt("failed", "Apprise does not accept the address, or lacks a library.")
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE  # too long would be refused
        body = alert.body or alert.title
        warnings: list[str] = []
        _WARNINGS.here.lines = warnings
        # The service's own call: `Apprise.notify` uses a pool of threads that exit waits for.
        sent = service.notify(
            title=inert(one_line(alert.headline)),
            body=plain(body) if isinstance(service, NotifyEmail) else inert(body),
            notify_type=apprise.NotifyType(_severity(alert)),
            body_format=apprise.NotifyFormat.TEXT,
        )
        return Attempt("delivered") if sent else _failure(str(service.service_name), warnings)


def _severity(alert: Alert) -> str:
    if alert.kind in ("finding", "problem"):
        return {"high": "failure", "medium": "warning", "low": "info"}[alert.priority]
    return "success" if alert.kind == "recovery" else "info"


def _failure(service: str, warnings: list[str]) -> Attempt:
    """Only a status is taken from the warnings. It is final only if nothing else went wrong."""
    statuses = [int(found[1]) if (found := _STATUS.search(line)) else 0 for line in warnings]
    if statuses and all(status in FINAL for status in statuses):
        return attempt_for(statuses[0])
    if passing := [status for status in statuses if status >= 300 and status not in FINAL]:
        return attempt_for(passing[0])
    return Attempt("failed", f"{service} could not be reached, or did not take the message.")
