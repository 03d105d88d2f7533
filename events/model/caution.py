"""What must not be sent to a system for now, as it could lock the user or cause a dump."""

from msgspec import Struct

from events.model.errors import Fault


class Bar(Struct, frozen=True):
    """One part of a system that fails: a function, a query that dumps, or SQL as a whole."""

    fault: Fault
    since: float
    until: float  # it is left alone until then
    failures: int  # in a row


class Caution(Struct, frozen=True, omit_defaults=True):
    """It is in the log, so that a restart is no fresh start."""

    # Rule 7: logons in a row that may have counted as a wrong password.
    doubtful_logons: int = 0
    # How the last of them was answered. No password is sent while a request without one is
    # answered in the same way.
    answer: str = ""
    barred: dict[str, Bar] = {}  # by part
    refused: str = ""  # how sapcontrol refused its logon, after which no password is sent


NO_CAUTION = Caution()
