"""A receiver on loopback that follows the published schema of PagerDuty's Events API v2.

The rules are those of reference/events-v2/openapiv3.json in the repository PagerDuty/api-schema.
"""

from datetime import datetime

from aiohttp import web

KEY = "0123456789abcdef0123456789SECRET"
_EVENT = {
    **dict.fromkeys(("routing_key", "event_action", "dedup_key", "client", "client_url"), str),
    "payload": dict,
    "links": list,
    "images": list,
}
_PAYLOAD = {
    **dict.fromkeys(("summary", "timestamp", "severity", "source"), str),
    **dict.fromkeys(("component", "group", "class"), str),
    "custom_details": dict,
}


def faults_of(event):
    yield from _misfits(event, _EVENT, ["routing_key", "event_action"])
    action = event.get("event_action")
    if action not in ("trigger", "acknowledge", "resolve"):
        yield "event_action is unknown"
    if action != "trigger":
        yield from [] if event.get("dedup_key") else ["dedup_key is missing"]
        return
    payload = event.get("payload", {})
    yield from _misfits(payload, _PAYLOAD, ["summary", "severity", "source"])
    if payload.get("severity") not in ("critical", "warning", "error", "info"):
        yield "severity is unknown"
    if "timestamp" in payload and not datetime.fromisoformat(payload["timestamp"]).tzinfo:
        yield "timestamp has no zone"
    for link in event.get("links", ()):
        yield from _misfits(link, {"href": str, "text": str}, ["href"])


def _misfits(value, types, required):
    yield from (f"{name} is missing" for name in required if not value.get(name))
    yield from (f"{name} is wrong" for name in value if type(value[name]) is not types.get(name))


class FakePagerDuty:
    def __init__(self):
        self.events = []
        self.alerts = {}  # those that are not resolved, by key
        self.pages = []  # the summary of each alert that was opened
        self.room = None  # events that it takes before it answers 429

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v2/enqueue", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v2/enqueue"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def states(self):
        return sorted(self.alerts.values())

    async def _handle(self, request):
        if self.room == 0:
            return web.Response(status=429)
        event = await request.json()
        errors = list(faults_of(event))
        if event.get("routing_key") != KEY:
            errors.append(f"Invalid routing key {event.get('routing_key')}")
        if errors:
            return web.json_response({"status": "invalid event", "message": errors[0]}, status=400)
        if self.room:
            self.room -= 1
        self.events.append(event)
        self._act(event["event_action"], event["dedup_key"], event)
        return web.json_response({"status": "success", "dedup_key": event["dedup_key"]}, status=202)

    def _act(self, action, key, event):
        if action == "resolve":
            self.alerts.pop(key, None)
        elif action == "acknowledge" and key in self.alerts:
            self.alerts[key] = "acknowledged"
        elif action == "trigger" and key not in self.alerts:
            self.alerts[key] = "triggered"
            self.pages.append(event["payload"]["summary"])
