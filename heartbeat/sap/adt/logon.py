"""What the answer to a logon says of the password. Not every system refuses one with a 401."""

import re
from zlib import crc32

from heartbeat.sap.adt.replies import Reply

_TITLE = re.compile(rb"<title[^>]*>([^<]*)", re.IGNORECASE)
_FORM = re.compile(rb"<form\b", re.IGNORECASE)


def proves(reply: Reply, has_session: bool, *, mid_session: bool) -> bool:
    """Whether the password was accepted, whatever else went wrong."""
    if reply.authenticated:
        return True
    if reply.is_logon_page or reply.status == 403:
        return False
    if mid_session:
        return reply.is_from_adt
    return has_session or (reply.status == 200 and (reply.is_from_adt or bool(reply.token)))


def invites(reply: Reply) -> bool:
    """Whether a request without a password met a system that is up, and would take one."""
    if reply.status in (401, 403) or 300 <= reply.status < 400:
        return True
    return reply.status == 200 and bool(reply.token or _FORM.search(reply.body))


def shape(reply: Reply) -> str:
    """The same for the same kind of page, whatever times and tokens are in it."""
    title = _TITLE.search(reply.body[:20_000])
    marks = [
        re.sub(rb"\d", b"", title[1]) if title else b"",
        reply.location.partition("?")[0].encode(errors="replace"),
        b"form" if _FORM.search(reply.body) else b"",
    ]
    return f"{reply.status} {crc32(b' '.join(marks)):08x}"
