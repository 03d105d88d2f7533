"""Posts an alert's public JSON form."""

import hmac

import msgspec

from events.model.alert import Alert, Attempt, alert_json
from heartbeat.channels.http import Post


async def send(post: Post, url: str, alert: Alert, signing_key: str, now: float) -> Attempt:
    body = msgspec.json.encode(alert_json(alert))
    headers = {"Idempotency-Key": alert.id}
    if signing_key:
        # The attempt's time, not the alert's, so that a late retry does not look replayed.
        timestamp = str(int(now))
        digest = hmac.digest(signing_key.encode(), f"{timestamp}.".encode() + body, "sha256")
        headers["X-Heartbeat-Timestamp"] = timestamp
        headers["X-Heartbeat-Signature"] = f"sha256={digest.hex()}"
    return await post(url, body, lambda reply: True, headers)
