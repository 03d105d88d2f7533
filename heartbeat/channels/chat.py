"""Slack, Teams, Google Chat and Discord, at the address that each hands out."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from events.model.alert import Alert, Attempt
from events.model.text import one_line
from heartbeat.channels.fitting import fitted
from heartbeat.channels.http import Confirms, Post
from heartbeat.channels.markup import inert

Json = dict[str, Any]


class Chat(NamedTuple):
    message: Callable[[str, str], Json]  # from a title and a body
    size: Callable[[Json], int]
    limit: int
    confirms: Confirms


def _slack(title: str, body: str) -> Json:
    return {"text": html.escape(f"*{title}*\n{body}", quote=False)}


def _slack_confirms(body: bytes) -> bool:
    """An incoming webhook answers "ok", and a workflow's trigger a JSON object that says so."""
    return body.strip() == b"ok" or bool(re.search(rb'"(ok|success)":\s*true', body))


def _json_confirms(body: bytes) -> bool:
    """The message as it was saved, or nothing."""
    is_an_error = re.match(rb'\s*\{\s*"errors?"\s*:', body)
    return not body.strip() or (body.lstrip().startswith(b"{") and not is_an_error)


def _teams(title: str, body: str) -> Json:
    # A block for each line, as Teams runs the lines of one block together.
    blocks = [{"type": "TextBlock", "text": title, "wrap": True, "weight": "Bolder"}]
    for line in filter(None, body.splitlines()):
        blocks.append({"type": "TextBlock", "text": line, "wrap": True, "spacing": "None"})
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": blocks,
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "summary": title, "attachments": [attachment]}


def _teams_confirms(body: bytes) -> bool:
    """A workflow answers nothing. A connector answers "1", or an error's text with HTTP 200."""
    return body.strip() in (b"", b"1") or _json_confirms(body)


def _google_chat(title: str, body: str) -> Json:
    return {"text": f"*{title}*\n{body}"}


def _discord(title: str, body: str) -> Json:
    return {"content": f"**{title}**\n{body}", "allowed_mentions": {"parse": []}}


def _length_of(field: str) -> Callable[[Json], int]:
    return lambda message: len(message[field].encode("utf-16-le")) // 2


def _bytes_of(message: Json) -> int:
    return len(msgspec.json.encode(message))


CHATS = {
    "slack": Chat(_slack, _length_of("text"), 40_000, _slack_confirms),
    # Of its 28 KB, some go to what Teams puts around the card.
    "teams": Chat(_teams, _bytes_of, 24_000, _teams_confirms),
    "google-chat": Chat(_google_chat, _length_of("text"), 4096, _json_confirms),
    "discord": Chat(_discord, _length_of("content"), 2000, _json_confirms),
}


async def send(post: Post, url: str, alert: Alert, service: str) -> Attempt:
    chat = CHATS[service]
    title = inert(one_line(alert.headline))
    body = fitted(
        inert(alert.text), lambda text: chat.size(chat.message(title, text)) <= chat.limit
    )
    if service == "discord":
        url = _waiting(url)
    return await post(url, msgspec.json.encode(chat.message(title, body)), chat.confirms)


def _waiting(url: str) -> str:
    """Unless it is told to wait, Discord answers before it knows that the message is saved."""
    parts = urlsplit(url)
    others = [item for item in parts.query.split("&") if item and not item.startswith("wait=")]
    return parts._replace(query="&".join([*others, "wait=true"])).geturl()
