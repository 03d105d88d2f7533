"""Quoting the reason that a server gave, less any secret that it repeats."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from events.model.text import one_line

LONGEST_BODY = 2**16  # bytes that are worth reading
LONGEST_REASON = 300
_REASON_KEYS = ("error", "message", "detail", "description", "errors", "msg")
_TAGS = re.compile(r"<(head|style|script)\b.*?</\1>|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def reason_in(body: bytes) -> str:
    """The message of a JSON error, the words of a web page, or else the text as it is."""
    text = body[:LONGEST_BODY].decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        return (_message(json.loads(text)) or text).encode(errors="replace").decode()
    if text.startswith("<"):
        return html.unescape(_TAGS.sub(" ", text))
    return text


def _message(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(filter(None, map(_message, value)))
    if isinstance(value, dict):
        return _message([value.get(key) for key in _REASON_KEYS])
    return ""


def secrets_of(url: str) -> set[str]:
    """Any piece of an address may be what lets a sender in."""
    scheme, _, rest = url.partition("://")
    pieces = set(re.split(r"[/:@?&=#,]", rest or scheme))
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username:
            logon = unquote(f"{parts.username}:{parts.password or ''}")
            pieces.add(b64encode(logon.encode(errors="replace")).decode())
    plain = {unquote(piece) for piece in pieces}
    return pieces | plain | {quote(piece, safe="", errors="replace") for piece in plain}


def quoted_reason(reason: str, secrets: Iterable[str]) -> str:
    """A short secret counts only as a whole word, or it would blank out ordinary text."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 8:
            reason = reason.replace(secret, "…")
        elif len(secret) >= 3 and secret in reason:
            reason = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "…", reason)
    return one_line(reason, LONGEST_REASON)
