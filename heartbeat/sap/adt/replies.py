"""What ADT's replies mean. A reply that is not understood is a fault, never an empty result."""

import html
import re
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from events.model.errors import FaultKind, Trouble
from events.model.text import one_line
from heartbeat.sap.dumps import Sighting, number
from heartbeat.sap.faults import Refusal
from heartbeat.sap.port import GatewayError, Table
from heartbeat.sap.statements import cell
from heartbeat.sap.xml import root_of

_ATOM = "{http://www.w3.org/2005/Atom}"
_PREVIEW = "{http://www.sap.com/adt/dataPreview}"
_EXCEPTION = "{http://www.sap.com/abapxml/types/communicationframework}exception"
_WEB_PAGE = re.compile(rb"<(!doctype )?html", re.IGNORECASE)
_PAGE_MESSAGE = re.compile(r'id="msgText">([^<]+)')
_SESSION_ENDED = re.compile(rb"Session timed out|Session not found|ICMENOSESSION", re.IGNORECASE)
_FROM_ADT = re.compile(
    rb'"systemID"|www\.sap\.com/(adt|abapxml)/|www\.w3\.org/(2007/app|2005/Atom)'
)
_SERVICE = re.compile(r"<b>Service ?[Nn]ame</b></td>\s*<td>([^<]*)")
_KEY_LENGTH = 70
_LOOSE_KEY = re.compile(r"(\d{14})(\S+) +(\S*?) *(\d{3}) +(\d+)")
# The data preview's message numbers for an unknown column, an unknown table and a missing right.
_NAMES_THE_CAUSE = ("004", "022", "023")
OUTAGES = (429, 502, 503, 504)

_ACTIVATE = "Check the url, and that /sap/bc/adt is active in SICF."
_STATUSES: dict[int, tuple[FaultKind, str]] = {
    400: ("query", ""),
    403: ("forbidden", f"The user needs S_ADT_RES for this path. {_ACTIVATE}"),
    **dict.fromkeys((404, 405, 406), ("unavailable", f"The release may be too old. {_ACTIVATE}")),
    **dict.fromkeys(OUTAGES, ("unreachable", "The system is down or overloaded.")),
    500: ("bad-reply", "If the request itself dumped, ST22 has the cause."),
}


class Reply(NamedTuple):
    path: str
    status: int
    body: bytes
    content_type: str = ""
    token: str = ""
    location: str = ""
    authenticated: bool = False  # SAP says that the user is logged on

    @property
    def is_from_adt(self) -> bool:
        return not self.is_logon_page and bool(_FROM_ADT.search(self.body[:1000]))

    @property
    def is_logon_page(self) -> bool:
        if self.status != 200:
            return 300 <= self.status < 400
        # Not by content type alone: a proxy may label anything as HTML, or a page as anything.
        start = self.body[:300]
        return bool(_WEB_PAGE.search(start)) or (
            "html" in self.content_type and b"<?xml" not in start
        )

    @property
    def ends_session(self) -> bool:
        """How SAP answers a cookie or token that it no longer knows."""
        if self.status == 400:
            return bool(_SESSION_ENDED.search(self.body))
        stale_token = self.status == 403 and self.token.lower() == "required"
        return stale_token or self.status == 401 or self.is_logon_page


class FeedPage(NamedTuple):
    sid: str
    entries: dict[tuple[str, float], Sighting]  # by SAP's own key, and the time in UTC
    has_next: bool
    updated: float | None  # the server's clock


def fault(reply: Reply) -> Trouble:
    """Why a reply holds no data."""
    if reply.is_logon_page:
        what = "a web page" if reply.status == 200 else f"a redirect (HTTP {reply.status})"
        return Trouble(
            "logon-page",
            f"SAP answered with {what} where data was due, most likely for single sign-on. "
            "Point url at a host that takes a password or a certificate for /sap/bc/adt.",
        )
    kind, advice = _STATUSES.get(reply.status, ("bad-reply", ""))
    error = Trouble
    try:
        root = _root(reply, _EXCEPTION)
    except Trouble:
        text = reply.body[:20_000].decode("windows-1252", "replace")
        found = _PAGE_MESSAGE.search(text)
        message = html.unescape(found[1]) if found else "" if "<" in text else text
        if reply.status == 500 and (found or "RABAX" in text):
            kind = "dumped"
    else:
        message = root.findtext("message", "")
        keys = {entry.get("key"): entry.text for entry in root.iterfind("properties/entry")}
        code = keys.get("T100KEY-NO") if keys.get("T100KEY-ID") == "ADT_DATAPREVIEW_MSG" else None
        if code in _NAMES_THE_CAUSE:
            error = Refusal
        if code == "023":
            kind, advice = "forbidden", "The user needs S_TABU_NAM (display) for the table."
    message = one_line(message, 300).rstrip(".")
    if message and not advice:
        return error(kind, f"SAP refused the request: {message}.")
    said = f": {message}" if message else ""
    return error(
        kind, f"SAP answered {reply.path} with HTTP {reply.status}{said}. {advice}".strip()
    )


def table(reply: Reply, limit: int) -> tuple[Table, int]:
    """The rows, and `totalRows`. That is the number of matches only for a plain SELECT."""
    root = _root(reply, f"{_PREVIEW}tableData")
    names, columns = [], []
    for column in root.iterchildren(f"{_PREVIEW}columns"):
        metadata = next(column.iterchildren(f"{_PREVIEW}metadata"), column)
        kind = metadata.get(f"{_PREVIEW}type", "C")
        names.append(metadata.get(f"{_PREVIEW}name", "").upper())
        columns.append([cell(data.text or "", kind) for data in column.iter(f"{_PREVIEW}data")])
    if not names:
        note = next(root.iterchildren(f"{_PREVIEW}message"), root)
        reason = note.get(f"{_PREVIEW}text", "it gave no columns and no reason")
        raise Trouble("query", f"SAP refused the query: {one_line(reason, 300)}")
    if not all(names) or len(set(map(len, columns))) > 1:
        raise Trouble("bad-reply", "SAP sent a table whose columns do not line up.")
    rows = list(zip(*columns, strict=True))
    total = number(root.findtext(f"{_PREVIEW}totalRows", ""))
    return Table(tuple(names), rows[:limit], len(rows) > limit), total


def feed(reply: Reply) -> FeedPage:
    root = _root(reply, f"{_ATOM}feed")
    return FeedPage(
        root.findtext(f"{_ATOM}contributor/{_ATOM}name", ""),
        dict(map(_entry, root.iterchildren(f"{_ATOM}entry"))),
        any(link.get("rel") == "next" for link in root.iterchildren(f"{_ATOM}link")),
        _moment(root.findtext(f"{_ATOM}updated", "")),
    )


def summary_of(reply: Reply, key: str) -> str:
    """Of the one entry of the dump feed."""
    for entry in _root(reply, f"{_ATOM}feed").iterchildren(f"{_ATOM}entry"):
        if _entry(entry)[0][0].split() == key.split():
            return entry.findtext(f"{_ATOM}summary", "")
    return ""


def gateway_errors(reply: Reply) -> list[GatewayError]:
    """Of an entry's summary only the service is taken: the rest holds the request's data."""
    errors = []
    for entry in _root(reply, f"{_ATOM}feed").iterchildren(f"{_ATOM}entry"):
        id, title, updated, summary, author = (
            entry.findtext(f"{_ATOM}{name}", "").strip()
            for name in ("id", "title", "updated", "summary", f"author/{_ATOM}name")
        )
        at = _moment(updated)
        if at is None or not id:
            raise Trouble("bad-reply", "The gateway's log has an entry without an id or a time.")
        kind, _, text = title.partition(":")
        service = _SERVICE.search(summary)
        name = html.unescape(service[1]).strip() if service else ""
        errors.append(GatewayError(id, at, kind, text.strip(), author.partition(" (")[0], name))
    return errors


def _moment(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1970 else None


def _entry(entry: etree._Element) -> tuple[tuple[str, float], Sighting]:
    # Labels are translated, so the categories go by position.
    terms = [category.get("term", "") for category in entry.iterchildren(f"{_ATOM}category")]
    error, program, *_ = *terms, "", ""
    key = unquote(entry.findtext(f"{_ATOM}id", "").strip().rpartition("/")[2])
    published = entry.findtext(f"{_ATOM}published") or entry.findtext(f"{_ATOM}updated", "")
    if (at := _moment(published)) is None:
        raise Trouble("bad-reply", "The dump feed has an entry without a valid time.")
    if len(key) == _KEY_LENGTH and key[:14].isdecimal():
        stamp, host, user = key[:14], key[14:46].strip(), key[46:58].strip()
        client, process = key[58:61], key[61:]
    elif parts := _LOOSE_KEY.fullmatch(key):
        stamp, host, user, client, process = parts.groups()
    else:  # a layout that we do not know still tells dumps apart
        host, client, process = " ".join(key.split()), "", ""
        stamp = key[:14] if key[:14].isdecimal() else host or published
        user = entry.findtext(f"{_ATOM}author/{_ATOM}name", "")
    title = entry.findtext(f"{_ATOM}title", "").strip()
    return (key, at), Sighting(
        stamp, user, error, client, number(process), at, program, title, host
    )


def _root(reply: Reply, tag: str) -> etree._Element:
    return root_of(reply.body, reply.path, tag)
