"""pyrfc: loading it, what it is told, and what its errors mean."""

import io
import re
from contextlib import redirect_stdout
from typing import Any

from events.model.errors import FaultKind, Trouble
from events.model.text import one_line
from heartbeat.sap.faults import Refusal
from heartbeat.workspace.settings.schema import ConnectionSettings

_INSTALL = "RFC needs SAP's NW RFC SDK and pyrfc: install the SDK, then sap-heartbeat[rfc]."
_ROUTER_PASSWORD = re.compile(r"/[PW]/[^/\s'\"]+", re.IGNORECASE)

# Clients call these themselves, before any other function.
_HELPERS = ("RFCPING", "RFC_GET_FUNCTION_INTERFACE", "DDIF_FIELDINFO_GET", "RFC_METADATA_GET")
_NO_S_RFC = re.compile("RFC_NO_AUTHORITY|RFC_AUTHORIZATION_FAILURE|No RFC authorization", re.I)

_BY_KEY: dict[str, tuple[FaultKind, str]] = {
    "FU_NOT_FOUND": ("unavailable", "The system does not have this function."),
    "NOT_AUTHORIZED": ("forbidden", "The user may not display it. For a table, grant S_TABU_NAM."),
    "TABLE_NOT_AVAILABLE": ("query", "The table does not exist, or RFC may not read it."),
    "TABLE_WITHOUT_DATA": ("query", "It is not a table, or a column is misspelt."),
    "FIELD_NOT_VALID": ("query", "A column does not exist."),
    "OPTION_NOT_VALID": ("query", "The WHERE condition is not valid."),
    "DATA_BUFFER_EXCEEDED": (
        "query",
        "Its rows are wider than 512 characters: name fewer columns.",
    ),
}


class Raised(Trouble):
    """A call that SAP answered with an error. `key` names it in any language."""

    def __init__(self, what: str, error: BaseException, *, dumped: bool = False) -> None:
        self.key = getattr(error, "key", None) or type(error).__name__
        kind, advice = _BY_KEY.get(self.key, ("dumped" if dumped else "bad-reply", cause(error)))
        super().__init__(kind, f"{what} failed with {one_line(self.key)}. {advice}")


class RaisedRefusal(Raised, Refusal):
    pass


def raised(what: str, error: BaseException, *, dumped: bool = False) -> Raised:
    kind = RaisedRefusal if getattr(error, "key", None) in _BY_KEY else Raised
    return kind(what, error, dumped=dumped)


def lacking_right(function: str, error: BaseException) -> str | None:
    """The function that the user may not call, if that is what the error says."""
    said = f"{getattr(error, 'key', '')} {cause(error)} {getattr(error, 'msg_v1', '')}"
    if not _NO_S_RFC.search(said):
        return None
    return next((helper for helper in _HELPERS if helper in said), function)


def needed_for(function: str) -> tuple[str, ...]:
    return (*_HELPERS, function)


def load() -> Any:
    try:
        # Without the SDK the import succeeds, prints why, and lacks `Connection`.
        with redirect_stdout(io.StringIO()) as printed:
            import pyrfc
    except ImportError as error:
        raise Trouble("setup", f"{_INSTALL} ({cause(error)})") from None
    if not hasattr(pyrfc, "Connection"):
        said = one_line(printed.getvalue(), 200) or "pyrfc cannot find the SDK"
        raise Trouble("setup", f"{_INSTALL} ({said})")
    return pyrfc


def parameters(settings: ConnectionSettings) -> dict[str, str]:
    own = settings.rfc or {}
    found = {"client": settings.client, "user": settings.username, "lang": settings.language, **own}
    if "passwd" not in own:
        try:
            found["passwd"] = settings.password.reveal(f"the password for {settings.id}")
        except Trouble:
            if "snc_partnername" not in own:  # SNC can log on without one
                raise
    return {name: value for name, value in found.items() if value}


def cause(error: BaseException) -> str:
    text = getattr(error, "message", None) or str(error)
    return one_line(_ROUTER_PASSWORD.sub("/W/…", text), 300)
