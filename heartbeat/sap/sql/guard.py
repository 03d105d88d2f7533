"""Rule 10's lists. A view can get round any list, so the SAP role is the real limit."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from events.model.errors import BadInput

Pairs = Sequence[tuple[str, str]]

_HASH_COLUMNS = re.compile(r"BCODE|PASSCODE|PWDSALTEDHASH|OCOD[1-5]")
_SECRETS = re.compile(
    r"USH02.*|USRPWDHISTORY|VUSER001|VPWD_USR02|RSECTAB|RSECACTB|RFCDES|SSF_PSE.*|ICFSERVLOC"
    r"|DBCON|DBTABLOG"
)
_PRIVATE = {
    "user master data": re.compile(r"USR02"),
    "HR data": re.compile(r"P[AB]\d{4}|HRP.*|PCL[1-5]|PTRV.*|PPOIX|PPOPX"),
    "card, bank or personal data": re.compile(r"VCNUM|CCARDEC|REGU[HP]|PAYR|BUT.*|ADR.*|KNA1|LFA1"),
    "payloads": re.compile(r"EDID4|ARFCSDATA|VBDATA|SOFFCONT1|TST03"),
}
_USR02 = ("BNAME", "UFLAG", "USTYP", "MANDT")
_SNAP = ("DATUM", "UZEIT", "AHOST", "UNAME", "MANDT", "MODNO", "SEQNO")


def check_secrets(tables: Pairs, columns: Pairs) -> None:
    """Refuse what nobody may read. A filter leaks values too, so the clause does not matter."""
    for table, _ in tables:
        if _SECRETS.fullmatch(table):
            raise BadInput(f"{table} holds password hashes or secrets, and is never read.")
    for _, column in columns:
        if _HASH_COLUMNS.fullmatch(column):
            raise BadInput(f"{column} holds password hashes, and is never read.")
    if column := _beyond("USR02", _USR02, tables, columns):
        raise BadInput(
            f"USR02 holds password hashes, so only {', '.join(_USR02)} are read, not {column}."
            + (" Write the other tables' columns as table~column." if len(tables) > 1 else "")
        )


def why_private(tables: Pairs, columns: Pairs) -> str:
    """Why no model may see the result; "" if one may."""
    for table, _ in tables:
        for what, names in _PRIVATE.items():
            if names.fullmatch(table):
                return f"{table} holds {what}, which no model may read."
    for table in ("SNAP", "SNAP_BEG"):  # the view has every row too
        if _beyond(table, _SNAP, tables, columns):
            return f"{table} holds payloads, so a model may read only {', '.join(_SNAP)}."
    return ""


def _beyond(table: str, harmless: Sequence[str], tables: Pairs, columns: Pairs) -> str:
    """A column that is not harmless and that may be the table's, whatever the scope of aliases."""
    if not (own := {alias for name, alias in tables if name == table}):
        return ""
    others = {alias for _, alias in tables} - own - {table}
    return next((c for owner, c in columns if owner not in others and c not in harmless), "")


def check_allowed(tables: Iterable[str], allow_tables: Sequence[str] | None) -> None:
    """Hold upper-case table names to a connection's `allowTables`."""
    for table in tables if allow_tables is not None else ():
        if not any(fnmatchcase(table, pattern.upper()) for pattern in allow_tables or ()):
            raise BadInput(f"The table {table} is not in this connection's allowTables.")
