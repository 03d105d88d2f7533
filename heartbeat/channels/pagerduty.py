"""PagerDuty's Events API v2. Each episode of an incident has one `dedup_key`."""

from typing import Any
from urllib.parse import urlsplit

import msgspec

from events.model import subjects
from events.model.alert import Alert, Attempt
from events.model.text import one_line
from events.model.times import iso
from heartbeat.channels.http import Post, is_no_web_page
from heartbeat.channels.markup import inert
from heartbeat.channels.series import Request, Series

PATH = "/v2/enqueue"
_SEVERITIES = {"high": "critical", "medium": "warning", "low": "info"}

Event = dict[str, Any]


class PagerDuty:
    def __init__(self) -> None:
        self._series = Series()

    async def send(self, post: Post, url: str, key: str, alert: Alert) -> Attempt:
        parts = urlsplit(url)
        if not parts.path.strip("/"):
            url = parts._replace(path=PATH).geturl()
        bodies = (msgspec.json.encode({"routing_key": key} | event) for event in _events(alert))
        requests = [Request(url, body) for body in bodies]
        return await self._series.send(post, alert.id, requests, is_no_web_page)


def _events(alert: Alert) -> list[Event]:
    keys = [mention.episode.key for mention in alert.mentions]
    if alert.is_an_ending:
        return [{"event_action": "resolve", "dedup_key": key} for key in keys]
    if alert.notice == "acknowledged":
        return [{"event_action": "acknowledge", "dedup_key": key} for key in keys]
    if alert.mentions:
        return [_trigger(alert.about_one(m), m.episode.key) for m in alert.mentions]
    if alert.subject == subjects.DOCTOR:  # a test must leave nothing open
        return [_trigger(alert, alert.id), {"event_action": "resolve", "dedup_key": alert.id}]
    return [_trigger(alert, alert.id)]


def _trigger(alert: Alert, key: str) -> Event:
    details = {
        "details": inert(alert.text),
        "incident": " ".join(alert.incidents),
        "labels": alert.labels,
        "runbook": alert.runbook,
    }
    payload = {
        "summary": inert(one_line(alert.headline)),
        "source": (alert.connection or "Heartbeat").upper(),
        "severity": _SEVERITIES[alert.priority],
        "timestamp": iso(alert.at),
        "component": alert.task,
        "class": alert.category or alert.kind,
        "custom_details": {name: value for name, value in details.items() if value},
    }
    event = {
        "event_action": "trigger",
        "dedup_key": key,
        "client": "Heartbeat",
        "payload": {name: value for name, value in payload.items() if value},
    }
    if alert.runbook.startswith(("https://", "http://")) and " " not in alert.runbook:
        return event | {"links": [{"href": alert.runbook, "text": "Runbook"}]}
    return event
