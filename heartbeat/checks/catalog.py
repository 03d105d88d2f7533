"""The built-in checks. Commands, validation and the reference page all come from this list."""

from functools import cached_property

from msgspec import Struct

from events.model.task import Document
from heartbeat.checks import scans
from heartbeat.checks.check import Source
from heartbeat.checks.deadlines import DEADLINES
from heartbeat.checks.dumps import DUMPS
from heartbeat.checks.filters import FilterField
from heartbeat.checks.missing_jobs import MISSING_JOBS
from heartbeat.checks.transports import IMPORTS, RELEASES
from heartbeat.checks.unusual_jobs import UNUSUAL_JOBS

__all__ = ["CATALOG", "MORNING", "Builtin", "FilterField"]

# These hold the same rows in whichever client they are read, and so do dumps.
_CROSS_CLIENT = frozenset(("E070", "TPALOG", "TBTCO", "VBHDR", "VBERROR", "ARFCSSTATE", "T000"))


class Builtin(Struct, frozen=True, dict=True):
    type: str
    description: str  # one line
    label: str  # what `list` calls it, before its filters
    category: str
    sources: tuple[Source, ...]
    fields: tuple[FilterField, ...]
    private: bool = False  # its findings never reach a model
    other_rights: tuple[str, ...] = ()

    @cached_property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(table for source in self.sources for table in source.tables))

    @cached_property
    def cross_client(self) -> bool:
        return _CROSS_CLIENT.issuperset(self.tables) and bool(self.sources)

    @property
    def rights(self) -> tuple[str, ...]:
        """The least that the SAP user needs, beyond what every check does."""
        tables = [f"S_TABU_NAM: ACTVT 03, TABLE {', '.join(self.tables)}"] if self.tables else []
        return (*tables, *self.other_rights)


def _named(what: str, field: str = "name") -> tuple[FilterField, FilterField]:
    return FilterField(field, f"Only these {what}"), FilterField("exclude", f"Not these {what}")


def _older_than(what: str, default: str | None = None) -> FilterField:
    return FilterField("olderThan", f"Only once {what} for this long", default)


_TRANSPORT = FilterField(
    "transport", "The requests to watch, such as DEVK900001 or K900001", required=True
)
_WITHIN = FilterField("within", "Leave out those that are older than this")
_JOBS = (*_named("job names"), FilterField("user", "Only jobs that these users scheduled"))
_LONG_JOBS = (*_JOBS, _older_than("a job has run", "2h"))
_IDOCS = (
    *_named("message types"),
    FilterField("partner", "Only from or to these partners"),
    FilterField("status", "Only these statuses, such as 51"),
)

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
    ),
    Builtin(
        "transport-released",
        "A transport request is released (status R or N)",
        "release of",
        "transport",
        (RELEASES,),
        (_TRANSPORT,),
    ),
    Builtin(
        "transport-imported",
        "A transport request is imported into this system, with its return code",
        "import of",
        "transport",
        (IMPORTS,),
        (_TRANSPORT,),
    ),
    Builtin(
        "jobs",
        "Background jobs that failed or run too long (SM37)",
        "failed and long-running jobs",
        "job",
        (scans.FAILED_JOBS, scans.RUNNING_JOBS),
        _LONG_JOBS,
    ),
    Builtin(
        "jobs-failed",
        "Background jobs that were aborted (SM37)",
        "failed jobs",
        "job",
        (scans.FAILED_JOBS,),
        _JOBS,
    ),
    Builtin(
        "jobs-long-running",
        "Background jobs that run too long (SM37)",
        "long-running jobs",
        "job",
        (scans.RUNNING_JOBS,),
        _LONG_JOBS,
    ),
    Builtin(
        "jobs-unusual",
        "Background jobs that run far longer than they usually do (SM37)",
        "unusually long jobs",
        "job",
        (UNUSUAL_JOBS,),
        (*_JOBS, FilterField("olderThan", "A job with too little history counts after this long")),
    ),
    Builtin(
        "jobs-delayed",
        "Released jobs that are past their planned start (SM37)",
        "delayed jobs",
        "job",
        (scans.DELAYED_JOBS,),
        (*_JOBS, _older_than("a job has been overdue", "15m")),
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
    ),
    Builtin(
        "job-deadline",
        "A job has not finished by its deadline, or no longer can (SM37)",
        "job deadline",
        "job",
        (DEADLINES,),
        (
            FilterField("name", "The job names, each of which must finish in time", required=True),
            FilterField("by", "A time of day or a schedule, such as 06:00", required=True),
        ),
    ),
    Builtin(
        "job-finished",
        "A run of a job ends, with its result and duration (SM37)",
        "ended runs",
        "job",
        (scans.FINISHED_RUNS, scans.ABORTED_RUNS),
        (FilterField("name", "The job names", required=True),),
    ),
    Builtin(
        "idocs-error",
        "IDocs in an error status (WE02)",
        "IDocs in error",
        "idoc",
        (scans.IDOC_ERRORS,),
        (*_IDOCS, _older_than("an IDoc has been in error"), _WITHIN),
    ),
    Builtin(
        "idocs-stuck",
        "IDocs that wait in status 30, 64, 66 or 75 (WE02)",
        "stuck IDocs",
        "idoc",
        (scans.WAITING_IDOCS,),
        (*_IDOCS, _older_than("an IDoc has waited", "30m"), _WITHIN),
    ),
    Builtin(
        "updates-failed",
        "Update requests that failed (SM13)",
        "failed updates",
        "custom",
        (scans.FAILED_UPDATES, scans.UNPOSTED_UPDATES),
        (
            *_named("transactions"),
            FilterField("program", "Only from these programs"),
            FilterField("user", "Only of these users"),
            FilterField("olderThan", "An update that is unposted this long counts too"),
            _WITHIN,
        ),
    ),
    Builtin(
        "trfc-errors",
        "Transactional RFC calls that failed or were never sent (SM58)",
        "tRFC errors",
        "custom",
        (scans.TRFC_ERRORS, scans.TRFC_UNSENT),
        (
            *_named("destinations"),
            FilterField("function", "Only these function modules"),
            FilterField("error", "Only these error texts"),
            FilterField("olderThan", "A call that is unsent this long counts too", "30m"),
            _WITHIN,
        ),
    ),
    Builtin(
        "queues-blocked",
        "qRFC queues that are in error or do not move (SMQ1, SMQ2)",
        "blocked queues",
        "custom",
        scans.QUEUES,
        (
            *_named("queue names"),
            FilterField("destination", "Only queues for these destinations"),
            FilterField("olderThan", "A queue with an entry this old counts too", "1h"),
        ),
    ),
    Builtin(
        "application-log",
        "New application logs with errors or aborts (SLG1)",
        "application log errors",
        "custom",
        (scans.LOG_ERRORS,),
        (
            *_named("log objects"),
            FilterField("subobject", "Only these subobjects"),
            FilterField("user", "Only of these users"),
        ),
    ),
    Builtin(
        "client-open",
        "A production client is open for changes (SCC4)",
        "open production clients",
        "custom",
        (scans.OPEN_CLIENTS,),
        _named("clients"),
    ),
    Builtin(
        "number-ranges",
        "Number ranges that are filling up (SNRO)",
        "number ranges",
        "custom",
        (scans.NUMBER_RANGES,),
        (*_named("objects"), FilterField("percent", "Only once this share is used", "90")),
    ),
    Builtin(
        "users-locked",
        "Users that are locked (SU01)",
        "locked users",
        "custom",
        (scans.LOCKED_USERS,),
        (*_named("users", "user"), FilterField("userType", "Only these user types, such as B")),
        private=True,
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
    ),
)
CATALOG = {builtin.type: builtin for builtin in _BUILTINS}

# Locked users are left out: the right to read USR02 also exposes its password hashes.
_MORNING = {
    "high": "dumps jobs-failed updates-failed client-open",
    "medium": "jobs-unusual jobs-delayed idocs-error idocs-stuck trfc-errors queues-blocked",
    "low": "application-log number-ranges",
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
