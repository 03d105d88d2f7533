"""What each table-based check looks for, and how it reads. `scan.Scan` explains the fields."""

from functools import partial

from msgspec.structs import replace

from heartbeat.checks import lookups
from heartbeat.checks.filters import Filters
from heartbeat.checks.rows import Row
from heartbeat.checks.scan import Scan


def _one_of(column: str, values: str) -> str:
    return f"{column} IN ( {', '.join(map(repr, values.split()))} )"


FAILED_JOBS = Scan(
    id="job-failed",
    table="TBTCO",
    where="STATUS = 'A'",
    key="JOBNAME JOBCOUNT",
    time="ENDDATE ENDTIME",
    occurs=True,
    reuses_keys=True,  # JOBCOUNT is only a time of day and a counter
    match={"name": "JOBNAME", "user": "SDLUNAME"},
    mixed_case="JOBNAME",
    noun="failed job(s)",
    summary="Job {JOBNAME} ({JOBCOUNT}) aborted at {when}[, scheduled by {SDLUNAME}]",
    group="{JOBNAME} aborted",
    title="Job {JOBNAME} failed",
    job="JOBNAME",
    started="STRTDATE STRTTIME",
)
ABORTED_RUNS = replace(
    FAILED_JOBS,
    by_name=True,
    summary="Job {JOBNAME} ({JOBCOUNT}) aborted at {when}[, after {took}]",
)
FINISHED_RUNS = replace(
    ABORTED_RUNS,
    id="job-finished",
    where="STATUS = 'F'",
    noun="finished run(s)",
    summary="Job {JOBNAME} ({JOBCOUNT}) finished at {when}[, after {took}]",
    group="{JOBNAME} finished",
    title="Job {JOBNAME} finished",
    welcome=True,
    job="",
)
RUNNING_JOBS = replace(
    FAILED_JOBS,
    id="job-running",
    where="STATUS = 'R'",
    time="STRTDATE STRTTIME",
    occurs=False,
    noun="long-running job(s)",
    summary="Job {JOBNAME} ({JOBCOUNT}) has run for over {limit}, since {when}"
    "[, scheduled by {SDLUNAME}]",
    group="{JOBNAME} still running",
    title="Job {JOBNAME} has run for over {limit}",
    job="",
    started="",
)
DELAYED_JOBS = replace(
    RUNNING_JOBS,
    id="job-delayed",
    # A job that waits for an event, or for another job, is never overdue.
    where=_one_of("STATUS", "S Y") + " AND SDLSTRTDT > '00000000' AND EVENTID = ' '",
    time="SDLSTRTDT SDLSTRTTM",
    noun="delayed job(s)",
    summary="Job {JOBNAME} ({JOBCOUNT}) was due at {when} and has not started"
    "[, scheduled by {SDLUNAME}]",
    group="{JOBNAME} not started",
    title="Job {JOBNAME} has not started",
)


def _idoc(row: Row) -> Row:
    way = f"to {row['RCVPRN']}" if row["DIRECT"] == "1" else f"from {row['SNDPRN']}"
    return {"number": row["DOCNUM"].lstrip("0"), "way": "" if way.endswith(" ") else way}


IDOC_ERRORS = Scan(
    id="idoc",
    table="EDIDC",
    where=_one_of("STATUS", "02 04 05 07 09 11 20 23 26 27 29 34 37 40 51 54 56 60 63 65"),
    key="DOCNUM STATUS",
    status="STATUS",
    show="DIRECT",
    time="UPDDAT UPDTIM",
    match={"name": "MESTYP", "partner": "SNDPRN RCVPRN", "status": "STATUS"},
    derive=_idoc,
    noun="IDoc(s) in error",
    summary="IDoc {number}[ {MESTYP}][ {way}] is in error with status {STATUS} since {when}",
    group="{MESTYP} {way} in status {STATUS}",
)
WAITING_IDOCS = replace(
    IDOC_ERRORS,
    where=_one_of("STATUS", "30 64 66 75"),
    noun="stuck IDoc(s)",
    summary="IDoc {number}[ {MESTYP}][ {way}] has waited in status {STATUS} since {when}",
)

UNPOSTED_UPDATES = Scan(
    id="update",
    table="VBHDR",
    where="VBKEY <> ' '",
    key="VBKEY",
    show="VBMANDT VBRC",
    time="VBDATE",
    needs_age=True,
    match={"name": "VBTCODE", "program": "VBREPORT", "user": "VBUSR"},
    noun="failed update(s)",
    summary="Update[ of {VBTCODE}][ ({VBREPORT})][ by {VBUSR}][ in client {VBMANDT}] from {when}"
    " is not posted[, return code {VBRC}]",
    group="Update[ of {VBTCODE}][ ({VBREPORT})]",
)
FAILED_UPDATES = replace(
    UNPOSTED_UPDATES,
    ages=False,
    needs_age=False,
    # A posted update stays in VBHDR until its collective run. Only VBERROR marks a failure.
    subquery="VBKEY IN ( SELECT VBKEY FROM VBERROR )",
    lookup=lookups.failed_updates,
    also_reads={"VBERROR": ("VBKEY",)},
    summary=UNPOSTED_UPDATES.summary.replace("is not posted", "has failed"),
)

_FAILED_CALL = "SYSFAIL CPICERR ANORETRY"
_NOT_QUEUED = "ARFCRETURN = ' '"  # the table also holds the entries of qRFC queues
TRFC_ERRORS = Scan(
    id="trfc",
    table="ARFCSSTATE",
    where=f"{_one_of('ARFCSTATE', _FAILED_CALL)} AND {_NOT_QUEUED}",
    key="ARFCIPID ARFCPID ARFCTIME ARFCTIDCNT ARFCDEST ARFCLUWCNT",
    show="ARFCSTATE",
    time="ARFCDATUM ARFCUZEIT",
    ages=False,
    match={"name": "ARFCDEST", "function": "ARFCFNAM", "error": "ARFCMSG"},
    mixed_case="ARFCDEST ARFCMSG",
    noun="tRFC error(s)",
    summary="tRFC[ {ARFCFNAM}] to {ARFCDEST} is in {ARFCSTATE} since {when}[: {ARFCMSG}]",
    group="{ARFCSTATE} to {ARFCDEST}",
)
TRFC_UNSENT = replace(TRFC_ERRORS, where=f"ARFCSTATE = 'RECORDED' AND {_NOT_QUEUED}", ages=True)


def _queues(way: str, table: str) -> tuple[Scan, Scan]:
    """A queue is one finding, however many entries it holds and whichever way it is stuck."""
    queue = f"{way} queue {{QNAME}}[ ({{DEST}})]"
    failed = Scan(
        id=f"queue-{way.lower()}",
        table=table,
        where=_one_of("QSTATE", _FAILED_CALL),
        key="QNAME DEST",
        entry="ARFCIPID ARFCPID ARFCTIME ARFCTIDCNT",
        show="QSTATE ERRMESS",
        time="QRFCDATUM QRFCUZEIT",
        ages=False,
        match={"name": "QNAME", "destination": "DEST"},
        mixed_case="QNAME DEST",
        noun="blocked queue(s)",
        summary=queue + " is blocked in {QSTATE} by an entry of {when}[: {ERRMESS}]",
        group=way + " queue[ ({DEST})][ in {QSTATE}]",
        title=queue + " is blocked",
        cause=queue,
    )
    still = replace(
        failed,
        # MCEX queues collect changes for BW, and wait for a job to take them.
        where=f"NOT {failed.where} AND NOT {lookups.PARKED} AND QNAME NOT LIKE 'MCEX%'",
        ages=True,
        # Entries behind a parked one have an ordinary status, and wait on purpose too.
        subquery=f"NOT EXISTS ( SELECT P~QNAME FROM {table} AS P WHERE P~{lookups.PARKED}"
        f" AND P~QNAME = {table}~QNAME AND P~DEST = {table}~DEST )",
        lookup=partial(lookups.unparked_queues, table),
        summary=queue + " has not moved since {when}[, status {QSTATE}]",
        title=queue + " has not moved",
    )
    return failed, still


QUEUES = (*_queues("Outbound", "TRFCQOUT"), *_queues("Inbound", "TRFCQIN"))

LOG_ERRORS = Scan(
    id="log",
    table="BALHDR",
    where="MSG_CNT_A > 0 OR MSG_CNT_E > 0",
    key="LOGNUMBER",
    time="ALDATE ALTIME",
    occurs=True,
    match={"name": "OBJECT", "subobject": "SUBOBJECT", "user": "ALUSER"},
    derive=lambda row: {"number": row["LOGNUMBER"].lstrip("0")},
    noun="application log(s) with errors",
    summary="Log {number} of {OBJECT}[/{SUBOBJECT}] from {when} has errors[, user {ALUSER}]",
    group="{OBJECT}[/{SUBOBJECT}]",
)


def _open_for(row: Row) -> Row:
    closed = {"client-specific": row["CCCORACTIV"] == "2", "cross-client": row["CCNOCLIIND"] == "3"}
    return {"changes": " and ".join(kind for kind in closed if not closed[kind])}


OPEN_CLIENTS = Scan(
    id="client",
    table="T000",
    where="CCCATEGORY = 'P' AND ( CCCORACTIV <> '2' OR CCNOCLIIND <> '3' )",
    key="MANDT CCCORACTIV CCNOCLIIND",
    match={"name": "MANDT"},
    derive=_open_for,
    noun="open production client(s)",
    summary="Production client {MANDT} is open for {changes} changes (SCC4)",
    title="Production client {MANDT} is open for changes",
    cause="client {MANDT}",
)


def _used(row: Row) -> float:
    """The percentage of an interval that is used up; 0 if it is not made of numbers."""
    cells = [row["FROMNUMBER"], row["TONUMBER"], row["NRLEVEL"]]
    if not all(cell.isdecimal() for cell in cells):
        return 0
    first, last, level = map(int, cells)
    return 100 * (level - first + 1) / (last - first + 1) if last >= first else 0


def _is_filling(row: Row, filters: Filters) -> bool:
    return _used(row) >= filters.percent


NUMBER_RANGES = Scan(
    id="range",
    table="NRIV",
    where="EXTERNIND <> 'X' AND NRLEVEL > 0",
    key="OBJECT SUBOBJECT NRRANGENR TOYEAR",
    show="FROMNUMBER TONUMBER NRLEVEL",
    match={"name": "OBJECT"},
    derive=lambda row: {"used": str(int(_used(row))), "year": row["TOYEAR"].lstrip("0")},
    keep=_is_filling,
    also=lookups.of_current_years,
    sift=lookups.current_ranges,
    is_slow=True,
    noun="nearly full number range(s)",
    summary="Number range {OBJECT}[/{SUBOBJECT}] {NRRANGENR}[ of {year}] is {used}% used",
    group="{OBJECT}",
    title="Number range {OBJECT} is nearly full",
)


def _locked_by(row: Row) -> Row:
    flags = int(row["UFLAG"]) if row["UFLAG"].isdecimal() else 0
    causes = {32 | 64: "by an administrator", 128: "after failed logons"}
    return {"cause": " and ".join(cause for bits, cause in causes.items() if flags & bits)}


LOCKED_USERS = Scan(
    id="user",
    table="USR02",
    where="UFLAG <> 0",
    key="BNAME UFLAG",
    status="UFLAG",
    match={"user": "BNAME", "userType": "USTYP"},
    derive=_locked_by,
    noun="locked user(s)",
    summary="User {BNAME} is locked[ {cause}]",
    group="Locked[ {cause}]",
)

FAILED_IMPORTS = Scan(
    id="import-failed",
    table="TPALOG",
    # The log also has the steps of the export, and of a test import.
    where=f"RETCODE >= '0008' AND NOT {_one_of('TRSTEP', 'E e P X f')}",
    key="TRKORR TARSYSTEM TRSTEP TRCLI TRTIME",
    show="RETCODE",
    time="TRTIME",
    in_utc=True,
    occurs=True,
    match={"name": "TRKORR"},
    derive=lambda row: {"code": row["RETCODE"].lstrip("0")},
    noun="failed import(s)",
    summary="Import of {TRKORR} into {TARSYSTEM}[ {TRCLI}] failed at {when} in step {TRSTEP}",
    group="Import of {TRKORR} into {TARSYSTEM}",
    title="Import of {TRKORR} failed with code {code}",
)
SPOOL_ERRORS = Scan(
    id="spool",
    table="TSP01",
    where="RQPJSERR > 0 OR RQPJHERR > 0",
    key="RQIDENT RQCRETIME",
    time="RQCRETIME",
    in_utc=True,
    occurs=True,
    match={"user": "RQOWNER"},
    noun="failed print request(s)",
    summary="Spool request {RQIDENT}[ of {RQOWNER}] from {when} could not be printed",
    group="Printing",
)
MAIL_ERRORS = Scan(
    id="mail",
    table="SOST",
    where=_one_of("MSGTY", "E A"),
    key="OBJTP OBJYR OBJNO",  # so further attempts are no news
    show="MSGID MSGNO",
    time="STAT_DATE STAT_TIME",
    occurs=True,
    match={"name": "SNDART"},
    derive=lambda row: {"number": row["OBJNO"].lstrip("0")},
    noun="failed send request(s)",
    summary="Send request {number}[ ({SNDART})] failed at {when}[ with message {MSGID} {MSGNO}]",
    group="Sending[ by {SNDART}][, message {MSGID} {MSGNO}]",
)
