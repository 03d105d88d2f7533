"""Slack, Teams, Google Chat and Discord, each answering by its published rules."""

import html
import json

from aiohttp import web

TEAMS_QUERY = "api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=SECRET-sig_1"
ADDRESSES = {
    "Slack": "https://hooks.slack.com/services/T0001/B0002/SECRETtoken",
    "Microsoft Teams": (
        "https://default0a.1b.environment.api.powerplatform.com:443/powerautomate/automations"
        f"/direct/workflows/0a1b2c/triggers/manual/paths/invoke?{TEAMS_QUERY}"
    ),
    "Google Chat": "https://chat.googleapis.com/v1/spaces/AAQA1/messages?key=SECRETk&token=SECRETt%3D",
    "Discord": "https://discord.com/api/webhooks/1234567890/SECRET-token_1",
}
OTHER_FORMS = [
    "https://hooks.slack.com/triggers/T0001/123/SECRETtoken",
    f"https://prod-1.westeurope.logic.azure.com:443/workflows/0a/triggers/manual/paths/invoke?{TEAMS_QUERY}",
    "https://acme.webhook.office.com/webhookb2/0a@1b/IncomingWebhook/SECRET/2c",
    "https://ptb.discord.com/api/v10/webhooks/1234567890/SECRET-token_1?thread_id=7",
]
HOSTS = [
    *("hooks.slack.com", "default0a.1b.environment.api.powerplatform.com", "chat.googleapis.com"),
    *("discord.com", "ptb.discord.com", "prod-1.westeurope.logic.azure.com"),
    "acme.webhook.office.com",
]


class FakeChats:
    def __init__(self):
        self.shown = []  # each message as its readers see it
        self.targets = []  # the path and query of each request, as sent
        self.answer = None  # a status and a text, in place of the rules

    async def handle(self, request):
        raw = await request.read()
        self.targets.append(request.raw_path)
        if self.answer:
            return web.Response(status=self.answer[0], text=self.answer[1])
        for word in ("slack", "google", "discord"):
            if word in request.host:
                return getattr(self, f"_{word}")(request, json.loads(raw))
        return self._teams(request, raw)

    def _slack(self, request, message):
        if not message.get("text"):
            return web.Response(status=400, text="no_text")
        assert "<" not in message["text"], "Slack reads that as a mention or a link"
        self.shown.append(html.unescape(message["text"][:40_000]))
        if request.path.startswith("/triggers"):
            return web.json_response({"ok": True})
        return web.Response(text="ok")

    def _teams(self, request, raw):
        """A workflow answers before it runs, and posts nothing of what it cannot read."""
        message = json.loads(raw)
        is_card = message.get("type") == "message" and len(raw) <= 28_000
        for attachment in message.get("attachments", ()) if is_card else ():
            card = attachment["content"]
            assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
            assert card["type"] == "AdaptiveCard" and float(card["version"]) <= 1.5
            paragraphs = (text for block in card["body"] for text in block["text"].split("\n\n"))
            self.shown.append("\n".join(text.replace("\n", " ") for text in paragraphs))
        return web.Response(text="1") if "office" in request.host else web.Response(status=202)

    def _google(self, request, message):
        if message.keys() - {"text", "cardsV2", "thread"} or not 0 < len(message["text"]) <= 4096:
            error = {"code": 400, "message": "Invalid JSON payload", "status": "INVALID_ARGUMENT"}
            return web.json_response({"error": error}, status=400)
        self.shown.append(message["text"])
        return web.json_response({"name": "spaces/AAQA1/messages/1"})

    def _discord(self, request, message):
        if not 0 < len(message.get("content", "")) <= 2000:
            return web.json_response({"message": "Invalid Form Body", "code": 50035}, status=400)
        assert message["allowed_mentions"] == {"parse": []}
        self.shown.append(message["content"])
        if request.query.get("wait") == "true":
            return web.json_response({"id": "1"})
        return web.Response(status=204)
