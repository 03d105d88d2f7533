"""What sapcontrol's replies mean. One that is not understood is a fault, never an empty list."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.sap.dumps import number

if TYPE_CHECKING:
    from lxml import etree

Item = dict[str, str]

# The only methods that can be sent. Each only reads.
OPEN_BY_DEFAULT = ("GetSystemInstanceList", "GetProcessList", "GetInstanceProperties")
METHODS = (
    *OPEN_BY_DEFAULT,
    *("ABAPGetWPTable", "GetQueueStatistic", "EnqGetLockTable", "EnqGetStatistic"),
    *("ABAPReadSyslog", "GetAlertTree"),
)
GREEN, YELLOW, RED, GRAY = "GREEN", "YELLOW", "RED", "GRAY"

_MAY_BE_EMPTY = ("EnqGetLockTable",)
_ANSWERS = {"EnqGetStatistic": "EnqStatistic"}
# A lock's argument may hold NUL and U+FFFF, which XML forbids.
_FORBIDDEN = re.compile(
    rb"[\0-\10\13\14\16-\37]|\xef\xbf[\xbe\xbf]|&#(?:x0+|0+|6553[45]|x(?i:fff[ef]));"
)


class Fault(Trouble):
    """A SOAP fault, with SAP's own text."""

    def __init__(self, method: str, text: str) -> None:
        self.text = one_line(text, 200)
        super().__init__("bad-reply", f"sapcontrol answered {method} with: {self.text}.")


class Instance(NamedTuple):
    host: str
    number: int
    http_port: int
    https_port: int
    features: tuple[str, ...]
    colour: str

    @property
    def name(self) -> str:
        return f"{self.host}_{self.number:02}"


def request(method: str) -> bytes:
    if method not in METHODS:
        raise ValueError(f"{method} is not one of the methods that only read")
    arguments = "<timeout>0</timeout>" if method == "GetSystemInstanceList" else ""
    return (
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">'
        f'<s:Body><c:{method} xmlns:c="urn:SAPControl">{arguments}</c:{method}></s:Body>'
        "</s:Envelope>"
    ).encode()


def items(method: str, body: bytes) -> list[Item]:
    from heartbeat.sap.xml import root_of  # lxml is slow to load, and most commands need none

    root = root_of(_FORBIDDEN.sub(b"#", body), "sapcontrol")
    for fault in root.iter("{*}Fault"):
        raise Fault(method, fault.findtext("{*}faultstring", "no reason"))
    answer = next(root.iter(f"{{*}}{_ANSWERS.get(method, method + 'Response')}"), None)
    if answer is None:
        raise Trouble("bad-reply", f"The reply from sapcontrol is no answer to {method}.")
    elements = [answer] if method in _ANSWERS else answer.iterfind("*/{*}item")
    found = [_item(element) for element in elements]
    if not any(found) and method not in _MAY_BE_EMPTY:
        raise Trouble("bad-reply", f"sapcontrol answered {method} with nothing, as SAP never does.")
    return found


def _item(element: "etree._Element") -> Item:
    return {str(child.tag).rpartition("}")[2]: (child.text or "").strip() for child in element}


def colour(text: str) -> str:
    """One that is not known is not green."""
    word = text.removeprefix("SAPControl-")
    return word if word in (GREEN, YELLOW, RED) else GRAY


def instance(item: Item) -> Instance:
    host, nr = item.get("hostname", ""), number(item.get("instanceNr", ""))
    if not re.fullmatch(r"[\w.-]{1,253}", host, re.ASCII):
        raise Trouble("bad-reply", "sapcontrol lists an instance whose host is no name.")
    return Instance(
        host,
        nr,
        number(item.get("httpPort", "")),
        number(item.get("httpsPort", "")),
        tuple(item.get("features", "").split("|")),
        colour(item.get("dispstatus", "")),
    )


def wall_clock(text: str) -> datetime | None:
    """From "2023 05 10 05:27:05", or the start of a lock's owner. It is the host's local time."""
    digits = re.sub(r"\D", "", text[:19])[:14]
    try:
        wall = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    except ValueError:
        return None
    return wall if len(digits) == 14 and 1971 <= wall.year < 3000 else None


def seconds(text: str) -> int | None:
    """From "847:25:31"."""
    found = re.fullmatch(r"(\d{1,6}):(\d\d):(\d\d)", text)
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3]) if found else None
