"""What can go wrong without being a bug. Each message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

from msgspec import Struct

FaultKind = Literal[
    "unreachable",  # no connection, TLS failure, 502 or 503
    "timeout",
    "logon-refused",  # rule 7: stops all logons
    "logon-page",  # a web page came where data was due
    "setup",  # a password, certificate or library is missing on our side
    "forbidden",  # SAP, or rule 10, does not allow this read
    "unavailable",  # this system or transport lacks the service
    "query",  # the SELECT is wrong
    "not-found",  # the watched object does not exist
    "bad-reply",
    "dumped",  # the request ended in a runtime error in SAP
    "invalid-task",
    "model",
    "budget",  # the day's tokens are spent
    "internal",
]


class Fault(Struct, frozen=True, omit_defaults=True):
    """Why something could not be checked. It enters the log, so it holds no secret."""

    kind: FaultKind
    message: str
    part: str = ""  # the part of the system that is to blame, which has a problem of its own


class Trouble(Exception):
    """A `Fault` on its way up from SAP or the model."""

    def __init__(self, kind: FaultKind, message: str, part: str = "") -> None:
        super().__init__(message)
        self.fault = Fault(kind, message, part)


class BadInput(Exception):
    """A wrong command, setting or task. Exit code 2."""


class Question(BadInput):
    """The request can be read in more than one way; the message asks which."""


class CannotServe(BadInput):
    """The check needs something that this connection does not have."""


class Failure(Exception):
    """A sound request that could not be carried out. Exit code 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, with a leading blank; else nothing."""
    by_folded = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_folded, n=1, cutoff=0.75)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""
