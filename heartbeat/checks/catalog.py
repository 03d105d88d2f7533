"""The built-in checks. Commands, validation and the reference page all come from this list."""

from events.model.task import Document
from heartbeat.checks import scans
from heartbeat.checks.basis.catalog import BASIS
from heartbeat.checks.builtin import Builtin, named
from heartbeat.checks.deadlines import DEADLINES
from heartbeat.checks.dumps import DUMPS
from heartbeat.checks.filters import FilterField
from heartbeat.checks.gateway import GATEWAY_ERRORS
from heartbeat.checks.missing_jobs import MISSING_JOBS
from heartbeat.checks.reachable import REACHABLE
from heartbeat.checks.transports import IMPORTS, RELEASES
from heartbeat.checks.unusual_jobs import UNUSUAL_JOBS

__all__ = ["CATALOG", "MORNING", "Builtin", "FilterField"]


def _older_than(what: str, default: str | None = None) -> FilterField:
    return FilterField("olderThan", f"Only once {what} for this long", default)


_TRANSPORT = FilterField(
    "transport", "The requests to watch, such as DEVK900001 or K900001", required=True
)
_WITHIN = FilterField("within", "Leave out those that are older than this")
_JOBS = (*named("job names"), FilterField("user", "Only jobs that these users scheduled"))
_LONG_JOBS = (*_JOBS, _older_than("a job has run", "2h"))
_IDOCS = (
    *named("message types"),
    FilterField("partner", "Only from or to these partners"),
    FilterField("status", "Only these statuses, such as 51"),
)
_JOB = "(?:(?:background|batch|bg) )?jobs?"
_IDOC = "idocs?|bd87|we05"
_REQUEST = "transports?(?: requests?)?|requests?|trs?"
_IMPORT = _REQUEST + "|imports?"

_BUILTINS = (
    Builtin(
        "dumps",
        "New runtime errors (ST22)",
        "new dumps",
        "dump",
        (DUMPS,),
        (
            FilterField("error", "Only these runtime errors, such as TIME_OUT"),
            FilterField("program", "Only in these programs"),
            FilterField("user", "Only of these users"),
            FilterField("exclude", "Not these runtime errors or programs"),
        ),
        other_rights=(
            "S_ABAPDUMP: ACTVT 03, DUMP_INFO FULL, DUMP_CCLNT ALL, DUMP_CUSER ALL",
            "S_TABU_NAM: ACTVT 03, TABLE SNAP_BEG",
        ),
        rests_on="recorded replies",
        nouns="(?:abap )?(?:short ?|runtime )?dump(?:s|ed|ing)?|(?:abap )?runtime errors?",
        states="plain new failed trouble",
    ),
    Builtin(
        "transport-released",
        "A transport request is released, with status R or N (SE09)",
        "release of",
        "transport",
        (RELEASES,),
        (_TRANSPORT,),
        nouns=_REQUEST + "|se10|se01",
        states="plain released",
    ),
    Builtin(
        "transport-imported",
        "A transport request is imported into this system, with its return code (STMS)",
        "import of",
        "transport",
        (IMPORTS,),
        (_TRANSPORT,),
        nouns=_IMPORT,
        states="plain imported failed finished trouble",
    ),
    Builtin(
        "jobs",
        "Background jobs that failed or run too long (SM37)",
        "failed and long-running jobs",
        "job",
        (scans.FAILED_JOBS, scans.RUNNING_JOBS),
        _LONG_JOBS,
        nouns=_JOB,
        states="plain trouble failed stuck slow",
    ),
    Builtin(
        "jobs-failed",
        "Background jobs that were aborted (SM37)",
        "failed jobs",
        "job",
        (scans.FAILED_JOBS,),
        _JOBS,
        nouns=_JOB,
        states="failed",
    ),
    Builtin(
        "jobs-long-running",
        "Background jobs that run too long (SM37)",
        "long-running jobs",
        "job",
        (scans.RUNNING_JOBS,),
        _LONG_JOBS,
        nouns=_JOB,
        states="stuck slow running",
    ),
    Builtin(
        "jobs-unusual",
        "Background jobs that run far longer than they usually do (SM37)",
        "unusually long jobs",
        "job",
        (UNUSUAL_JOBS,),
        (*_JOBS, FilterField("olderThan", "A job with too little history counts after this long")),
        nouns=_JOB,
        states="unusual stuck slow running",
    ),
    Builtin(
        "jobs-delayed",
        "Released jobs that are past their planned start (SM37)",
        "delayed jobs",
        "job",
        (scans.DELAYED_JOBS,),
        (*_JOBS, _older_than("a job has been overdue", "15m")),
        nouns=_JOB,
        states="delayed waiting",
    ),
    Builtin(
        "jobs-not-run",
        "Jobs that should have finished lately, and have not (SM37)",
        "jobs that did not run",
        "job",
        (MISSING_JOBS,),
        (
            FilterField(
                "name", "The job names, each of which must have a finished run", required=True
            ),
            FilterField("within", "The period in which each must have finished", "26h"),
        ),
        nouns=_JOB,
        states="not_run unfinished",
    ),
    Builtin(
        "job-deadline",
        "A job has not finished by its deadline, or no longer can (SM37)",
        "job deadline",
        "job",
        (DEADLINES,),
        (
            FilterField(
                "name",
                "The job names, each of which must finish in time. A pattern is met by any one job",
                required=True,
            ),
            FilterField("by", "A time of day or a schedule, such as 06:00", required=True),
        ),
        nouns=_JOB,
        states="unfinished not_run delayed",
    ),
    Builtin(
        "job-finished",
        "A run of a job ends, with its result and duration (SM37)",
        "ended runs",
        "job",
        (scans.FINISHED_RUNS, scans.ABORTED_RUNS),
        (FilterField("name", "The job names", required=True),),
        nouns=_JOB,
        states="finished failed",
    ),
    Builtin(
        "idocs-error",
        "IDocs in an error status (WE02)",
        "IDocs in error",
        "idoc",
        (scans.IDOC_ERRORS,),
        (*_IDOCS, _older_than("an IDoc has been in error"), _WITHIN),
        nouns=_IDOC,
        states="plain failed trouble",
    ),
    Builtin(
        "idocs-stuck",
        "IDocs that wait in status 30, 64, 66 or 75 (WE02)",
        "stuck IDocs",
        "idoc",
        (scans.WAITING_IDOCS,),
        (*_IDOCS, _older_than("an IDoc has waited", "30m"), _WITHIN),
        nouns=_IDOC,
        states="stuck waiting",
    ),
    Builtin(
        "updates-failed",
        "Update requests that failed (SM13)",
        "failed updates",
        "custom",
        (scans.FAILED_UPDATES, scans.UNPOSTED_UPDATES),
        (
            *named("transactions"),
            FilterField("program", "Only from these programs"),
            FilterField("user", "Only of these users"),
            FilterField("olderThan", "An update that is unposted this long counts too"),
            _WITHIN,
        ),
        nouns="(?:v[12] )?update(?:s| requests?| records?| tasks?)?",
        states="plain failed trouble stuck waiting",
    ),
    Builtin(
        "trfc-errors",
        "Transactional RFC calls that failed or were never sent (SM58)",
        "tRFC errors",
        "custom",
        (scans.TRFC_ERRORS, scans.TRFC_UNSENT),
        (
            *named("destinations"),
            FilterField("function", "Only these function modules"),
            FilterField("error", "Only these error texts"),
            FilterField("olderThan", "A call that is unsent this long counts too", "30m"),
            _WITHIN,
        ),
        nouns="(?:t-?|transactional )?rfcs?(?: calls?| queues?)?",
        states="plain failed trouble stuck waiting",
    ),
    Builtin(
        "queues-blocked",
        "qRFC queues that are in error or do not move (SMQ1, SMQ2)",
        "blocked queues",
        "custom",
        scans.QUEUES,
        (
            *named("queue names"),
            FilterField("destination", "Only queues for these destinations"),
            FilterField("olderThan", "A queue with an entry this old counts too", "1h"),
        ),
        nouns="(?:(?:in|out)bound )?(?:q?rfc )?queues?|qrfcs?",
        states="plain stuck failed trouble waiting",
    ),
    Builtin(
        "application-log",
        "New application logs with errors or aborts (SLG1)",
        "application log errors",
        "custom",
        (scans.LOG_ERRORS,),
        (
            *named("log objects"),
            FilterField("subobject", "Only these subobjects"),
            FilterField("user", "Only of these users"),
        ),
        nouns="app(?:lication)?[ -]?logs?",
        states="plain shown failed trouble",
    ),
    Builtin(
        "client-open",
        "A production client is open for changes (SCC4)",
        "open production clients",
        "custom",
        (scans.OPEN_CLIENTS,),
        named("clients"),
        nouns="clients?",
        states="plain open",
    ),
    Builtin(
        "number-ranges",
        "Number ranges that are filling up (SNRO)",
        "number ranges",
        "custom",
        (scans.NUMBER_RANGES,),
        (*named("objects"), FilterField("percent", "Only once this share is used", "90")),
        nouns="number ranges?|snum",
        states="plain shown full trouble",
    ),
    Builtin(
        "users-locked",
        "Users that are locked (SU01)",
        "locked users",
        "custom",
        (scans.LOCKED_USERS,),
        (*named("users", "user"), FilterField("userType", "Only these user types, such as B")),
        private=True,
        nouns="users?(?: accounts?)?|accounts?",
        states="locked",
    ),
    Builtin(
        "imports-failed",
        "Any import into this system that ended with code 8 or more (STMS)",
        "failed imports",
        "transport",
        (scans.FAILED_IMPORTS,),
        named("requests"),
        nouns=_IMPORT,
        states="plain failed trouble",
    ),
    Builtin(
        "gateway-errors",
        "New errors of OData services (/IWFND/ERROR_LOG)",
        "OData errors",
        "custom",
        (GATEWAY_ERRORS,),
        (*named("services"), FilterField("user", "Only of these users")),
        other_rights=("S_ADT_RES: /sap/bc/adt/gw/errorlog",),
        rests_on="recorded replies",
        slower=3,
        nouns="(?:odata|gateway|fiori)(?: services?| (?:error )?logs?| calls?)?",
        states="plain shown failed trouble",
    ),
    Builtin(
        "spool-errors",
        "Print requests that failed (SP01)",
        "failed print requests",
        "custom",
        (scans.SPOOL_ERRORS,),
        named("users", "user"),
        nouns="(?:spool|print)(?:s|ing|outs?| requests?| jobs?)?",
        states="plain failed trouble",
    ),
    Builtin(
        "mail-errors",
        "Mails and faxes that could not be sent (SOST)",
        "failed send requests",
        "custom",
        (scans.MAIL_ERRORS,),
        named("ways of sending, such as INT"),
        nouns="(?:outgoing |outbound )?(?:e-?)?mails?|fax(?:es)?|send requests?|scot",
        states="plain failed trouble",
    ),
    *BASIS,
    Builtin(
        "reachable",
        "The system answers. An outage is told as with any task, and this finds nothing else",
        "that it answers",
        "custom",
        (REACHABLE,),
        (),
        other_rights=("None beyond the logon",),
        nouns="availability|uptime|connectivity|connection|outages?",
        states="plain shown down unreachable up failed trouble",
    ),
    Builtin(
        "query",
        "Each row of your own SELECT",
        "query on",
        "custom",
        (),
        (
            FilterField("sql", "The SELECT, if the task has no sampleQuery"),
            FilterField("keys", "The columns that identify a row; else all of them do"),
        ),
        other_rights=("S_TABU_NAM: ACTVT 03, each TABLE of the query",),
        rests_on="recorded replies",
    ),
)
CATALOG = {builtin.type: builtin for builtin in _BUILTINS}

# Locked users are left out: the right to read USR02 also exposes its password hashes. So is each
# check that rests on a schema alone, or on one client's word for a table.
_MORNING = {
    "high": "dumps jobs-failed updates-failed client-open instances work-processes",
    "medium": "jobs-unusual jobs-delayed idocs-error idocs-stuck trfc-errors queues-blocked"
    " imports-failed locks dispatcher-queues certificates",
    "low": "application-log number-ranges gateway-errors",
}
_MORNING_FILTERS = {"jobs-unusual": {"olderThan": "2h"}}
MORNING: tuple[Document, ...] = tuple(
    {
        "description": CATALOG[type].description,
        "category": CATALOG[type].category,
        "priority": priority,
        "check": {"type": type} | _MORNING_FILTERS.get(type, {}),
    }
    for priority, types in _MORNING.items()
    for type in types.split()
)
