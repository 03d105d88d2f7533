"""Posts to Alertmanager, under labels on which two instances that watch one system agree."""

from typing import Any
from urllib.parse import urlsplit

import msgspec

from events.model.alert import Alert, Attempt
from events.model.times import DAY, HOUR, MINUTE, iso
from heartbeat.channels.http import Post, is_no_web_page
from heartbeat.channels.markup import inert

PATH = "/api/v2/alerts"
BATCH = 200
# How long an alert fires. Long enough for a second instance's copy to merge with it, and short
# enough that a condition which clears and returns is news again.
FIRES_FOR = {"problem": DAY, "recovery": 10 * MINUTE}


async def send(post: Post, url: str, alert: Alert, now: float) -> Attempt:
    parts = urlsplit(url)
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(PATH) + PATH).geturl()
    entries = _entries(alert, now)
    result = Attempt("delivered")
    for start in range(0, len(entries), BATCH):
        body = msgspec.json.encode(entries[start : start + BATCH])
        attempt = await post(url, body, is_no_web_page)
        if attempt.outcome == "failed":
            return attempt
        if attempt.outcome == "refused":  # which must not hold up the rest
            result = attempt
    return result


def _entries(alert: Alert, now: float) -> list[dict[str, Any]]:
    summary, body = inert(alert.headline), inert(alert.body)
    # Counted from the attempt: an alert that arrives already ended is told to nobody.
    end = now + FIRES_FOR.get(alert.kind, HOUR)

    def entry(kind: str, description: str, end: float, **identity: str) -> dict[str, Any]:
        labels = {
            "alertname": f"Heartbeat{kind.title()}",
            "kind": kind,
            "priority": alert.priority,
            "connection": alert.connection,
            "category": alert.category,
            "task": alert.task,
            **identity,
        }
        return {
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {"summary": summary, "description": description, "body": body},
            "startsAt": iso(min(alert.at, now)),
            "endsAt": iso(end),
        }

    if alert.kind == "finding" and alert.findings:
        return [entry("finding", inert(f.summary), end, finding=f.id) for f in alert.findings]
    entries = [entry(alert.kind, body, end, subject=alert.subject)]
    if alert.kind == "recovery":
        entries.append(entry("problem", body, now, subject=alert.subject))
    return entries
