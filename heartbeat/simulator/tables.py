"""The simulated dictionary, and the rows that every system starts with."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

# NAME:TYPE, where C is text, N digits, D a date, T a time, I an integer and P a decimal. A table
# whose first column has the type "client" shows only the rows of the logon client.
TABLES = {
    "SNAP": "DATUM:D UZEIT:T AHOST:C32 UNAME:C12 MANDT:C3 MODNO:C10 SEQNO:C3 XHOLD:C1 FLIST:C200 "
    "FLIST02:C200 FLIST03:C200",
    "E070": "TRKORR:C20 TRFUNCTION:C1 TRSTATUS:C1 TARSYSTEM:C10 KORRDEV:C4 AS4USER:C12 AS4DATE:D "
    "AS4TIME:T STRKORR:C20",
    "E07T": "TRKORR:C20 LANGU:C1 AS4TEXT:C60",
    "TPALOG": "TRTIME:C14 TRKORR:C20 TARSYSTEM:C10 TRCLI:C3 TRSTEP:C1 TRUSER:C12 RETCODE:C4",
    "TMSBUFFER": "SYSNAM:C10 TRKORR:C20 MAXRC:C4 IMPFLG:C1",
    "TBTCO": "JOBNAME:C32 JOBCOUNT:C8 JOBCLASS:C1 STATUS:C1 SDLSTRTDT:D SDLSTRTTM:T SDLUNAME:C12 "
    "STRTDATE:D STRTTIME:T ENDDATE:D ENDTIME:T PERIODIC:C1 EVENTID:C32 AUTHCKMAN:C3 "
    "JOBLOG:C20",
    "TBTCP": "JOBNAME:C32 JOBCOUNT:C8 STEPCOUNT:I10 PROGNAME:C40 AUTHCKNAM:C12",
    "TBTCJOBLOG0": "JOBNAME:C32 JOBCOUNT:C8 LINENUMBER:I10 ENTERDATE:D ENTERTIME:T MSGID:C20 "
    "MSGNO:N3 MSGTYPE:C1 MSGV1:C50 MSGV2:C50 MSGV3:C50 MSGV4:C50",
    "T100": "SPRSL:C1 ARBGB:C20 MSGNR:C3 TEXT:C73",
    "TSP01": "RQIDENT:I10 RQOWNER:C12 RQCRETIME:C16 RQPJSERR:I5 RQPJHERR:I5",
    "SOST": "MANDT:client OBJTP:C3 OBJYR:C2 OBJNO:C12 COUNTER:N4 SNDART:C4 STAT_DATE:D STAT_TIME:T "
    "MSGTY:C1 MSGID:C20 MSGNO:N3",
    "EDIDC": "MANDT:client DOCNUM:N16 STATUS:C2 DIRECT:C1 MESTYP:C30 IDOCTP:C30 SNDPRN:C10 "
    "RCVPRN:C10 CREDAT:D CRETIM:T UPDDAT:D UPDTIM:T",
    "EDIDS": "MANDT:client DOCNUM:N16 LOGDAT:D LOGTIM:T STATUS:C2 STATXT:C70 STATYP:C1 "
    "COUNTR:N16 STAPA1:C50 STAPA2:C50 STAPA3:C50 STAPA4:C50",
    "VBHDR": "VBKEY:C32 VBMANDT:C3 VBUSR:C12 VBTCODE:C20 VBREPORT:C40 VBDATE:C14 VBRC:I10 "
    "VBSTATE:I3",
    "VBERROR": "VBKEY:C32 VBMODCNT:I10 VBFUNC:C30 ARBGB:C20 MSGNR:C3 VARMSGVAL:C200",
    "ARFCSSTATE": "ARFCIPID:C8 ARFCPID:C4 ARFCTIME:C8 ARFCTIDCNT:C4 ARFCDEST:C32 ARFCLUWCNT:N8 "
    "ARFCSTATE:C8 ARFCFNAM:C30 ARFCUZEIT:T ARFCDATUM:D ARFCUSER:C12 ARFCMSG:C50 "
    "ARFCRETURN:C1",
    **dict.fromkeys(
        ("TRFCQOUT", "TRFCQIN"),
        "MANDT:client ARFCIPID:C8 ARFCPID:C4 ARFCTIME:C8 ARFCTIDCNT:C4 QNAME:C24 DEST:C32 "
        "QCOUNT:N24 QSTATE:C8 QRFCUSER:C12 QRFCFNAM:C30 QRFCDATUM:D QRFCUZEIT:T ERRMESS:C73",
    ),
    "BALHDR": "MANDANT:client LOGNUMBER:C20 OBJECT:C20 SUBOBJECT:C20 EXTNUMBER:C100 ALDATE:D "
    "ALTIME:T ALUSER:C12 ALTCODE:C20 ALPROG:C40 MSG_CNT_A:N6 MSG_CNT_E:N6 MSG_CNT_W:N6",
    "T000": "MANDT:C3 MTEXT:C25 LOGSYS:C10 CCCATEGORY:C1 CCCORACTIV:C1 CCNOCLIIND:C1",
    "NRIV": "CLIENT:client OBJECT:C10 SUBOBJECT:C6 NRRANGENR:C2 TOYEAR:N4 FROMNUMBER:C20 "
    "TONUMBER:C20 NRLEVEL:N20 EXTERNIND:C1",
    "USR02": "MANDT:client BNAME:C12 UFLAG:I3 USTYP:C1 BCODE:C16 PASSCODE:C40 PWDSALTEDHASH:C255",
    "SVERS": "VERSION:C72",
    "CVERS": "COMPONENT:C30 RELEASE:C10 EXTRELEASE:C10",
    "TTZCU": "CLIENT:client TZONESYS:C6",
    "TTZZ": "CLIENT:client TZONE:C6 ZONERULE:C6 DSTRULE:C6",
    "TTZR": "CLIENT:client ZONERULE:C6 UTCDIFF:T UTCSIGN:C1",
    "TTZD": "CLIENT:client DSTRULE:C6 DSTDIFF:T",
    "TTZDF": "CLIENT:client DSTRULE:C6 YEARACT:N4 DATEFROM:D TIMEFROM:T DATETO:D TIMETO:T",
    "TTZDV": "CLIENT:client DSTRULE:C6 YEARFROM:N4 MONTHFROM:N2 WEEKDFROM:N1 WEEKDCFROM:N1 "
    "TIMEFROM:T MONTHTO:N2 WEEKDTO:N1 WEEKDCTO:N1 TIMETO:T",
}
CLIENT_COLUMN = {name: spec.split(":")[0] for name, spec in TABLES.items() if ":client" in spec}

# SQLite keeps leading zeros in any type whose name holds "CHAR".
_DECLARED = {"C": "CHAR", "N": "CHAR_N", "D": "CHAR_D", "T": "CHAR_T", "I": "INT", "P": "DECIMAL"}
_KINDS = {name: kind for kind, name in _DECLARED.items()} | {"INTEGER": "I", "REAL": "P"}


class Column(NamedTuple):
    kind: str
    width: int

    @classmethod
    def declared(cls, declaration: str) -> "Column":
        """From SQLite's own words, so that tables made with raw SQL work too."""
        size = re.search(r"\d+", declaration)
        kind = _KINDS.get(declaration.partition("(")[0].upper(), "C")
        return cls(kind, int(size[0]) if size else 40)

    def convert(self, value: object) -> object:
        """The value as ABAP would hold it in this column."""
        if self.kind in "IP":
            return value
        text = str(value).rstrip()
        return text.zfill(self.width) if self.kind == "N" else text


def schema(client: str) -> str:
    def declare(column: str) -> str:
        name, spec = column.split(":")
        if spec == "client":
            return f"{name} CHAR(3) DEFAULT '{client}'"
        kind, width = spec[0], int(spec[1:] or {"D": 8, "T": 6}[spec])
        initial = "" if kind == "C" else "0" * width
        return f"[{name}] {_DECLARED[kind]}({width}) DEFAULT '{initial}'"

    tables = "".join(
        f"CREATE TABLE {name} ({', '.join(map(declare, spec.split()))});"
        for name, spec in TABLES.items()
    )
    return f"""{tables}
        CREATE VIEW SNAP_BEG AS SELECT * FROM SNAP;
        CREATE TABLE _DUMPS (MODNO TEXT PRIMARY KEY, AT INT, ERROR, PROGRAM, TITLE);
        CREATE INDEX _BY_TIME ON _DUMPS (AT);
        CREATE INDEX _BY_NUMBER ON SNAP (MODNO);
        CREATE INDEX _BY_REQUEST ON E070 (TRKORR);
        PRAGMA case_sensitive_like = ON;"""


def _hhmmss(span: timedelta) -> str:
    minutes = int(abs(span).total_seconds()) // 60
    return f"{minutes // 60:02}{minutes % 60:02}00"


def _offset(moment: datetime, zone: tzinfo) -> timedelta:
    return moment.astimezone(zone).utcoffset() or timedelta()


def _changes(zone: tzinfo, year: int) -> Iterator[tuple[timedelta, datetime]]:
    """The new offset, and the wall clock just before, of each change in the year."""
    step = timedelta(minutes=30)
    for days in range(365):
        moment = datetime(year, 1, 1, tzinfo=UTC) + timedelta(days)
        if (before := _offset(moment, zone)) != _offset(moment + timedelta(1), zone):
            while _offset(moment, zone) == before:
                moment += step
            yield _offset(moment, zone), moment + before


@lru_cache
def zone_rows(zone: tzinfo, year: int) -> list[tuple[str, dict[str, object]]]:
    """The TTZ rows that describe what an IANA zone does in the given year."""
    changes = dict(_changes(zone, year))
    offsets = list(changes) or [_offset(datetime(year, 1, 1, tzinfo=UTC), zone)]
    standard, summer = min(offsets), max(offsets)
    sign, rule = "-" if standard < timedelta() else "+", "NONE" if standard == summer else "SUMMER"
    rows: list[tuple[str, dict[str, object]]] = [
        ("TTZCU", {"TZONESYS": "SYSTEM"}),
        ("TTZZ", {"TZONE": "SYSTEM", "ZONERULE": "OFFSET", "DSTRULE": rule}),
        ("TTZR", {"ZONERULE": "OFFSET", "UTCDIFF": _hhmmss(standard), "UTCSIGN": sign}),
        ("TTZD", {"DSTRULE": rule, "DSTDIFF": _hhmmss(summer - standard)}),
    ]
    if standard != summer:
        dates: dict[str, object] = {"DSTRULE": rule, "YEARFROM": 1996}
        for end, wall in (("FROM", changes[summer]), ("TO", changes[standard])):
            last = wall.day + 7 > monthrange(wall.year, wall.month)[1]
            dates[f"MONTH{end}"] = wall.month
            dates[f"WEEKD{end}"] = wall.isoweekday() % 7 + 1
            dates[f"WEEKDC{end}"] = 5 if last else (wall.day + 6) // 7
            dates[f"TIME{end}"] = f"{wall:%H%M%S}"
        rows.append(("TTZDV", dates))
    return rows
