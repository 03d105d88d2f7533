"""Posts an alert's public JSON form."""

import hmac

import msgspec

from actors.ports import Attempt
from events.alert import Alert, alert_json
from heartbeat.channels.http import HttpChannel


class Webhook(HttpChannel):
    async def _deliver(self, url: str, alert: Alert) -> Attempt:
        body = msgspec.json.encode(alert_json(alert))
        headers = {"Idempotency-Key": alert.id}
        if self._settings.signing_key:
            key = self._settings.signing_key.reveal("the channel's signing key")
            # The attempt's time, not the alert's, so that a late retry does not look replayed.
            timestamp = str(int(self._clock.now()))
            digest = hmac.digest(key.encode(), f"{timestamp}.".encode() + body, "sha256")
            headers["X-Heartbeat-Timestamp"] = timestamp
            headers["X-Heartbeat-Signature"] = f"sha256={digest.hex()}"
        return await self._post(url, body, headers)
