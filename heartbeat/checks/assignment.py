"""Which check a task gets."""

import re
import sys
from typing import Any

from msgspec.structs import replace

from events.model.errors import BadInput, CannotServe, suggest
from events.model.finding import PlannedRead
from events.model.lines import SAPCONTROL
from events.model.policy import ConnectionPolicy, Policy
from events.model.task import Task
from events.model.text import one_line
from events.model.types import Assignment
from events.model.values import one_of
from heartbeat.checks.basis.visit import ControlSource
from heartbeat.checks.catalog import CATALOG, Builtin
from heartbeat.checks.check import Check, Source
from heartbeat.checks.dumps import DUMPS
from heartbeat.checks.filters import NO_FILTERS, Filters, filters_of, read_fields
from heartbeat.checks.query import Query
from heartbeat.checks.rows import digest
from heartbeat.checks.scan import Scan, named
from heartbeat.sap import sql
from heartbeat.sap.port import Select
from heartbeat.sap.requests import REQUEST

_REMINDER = Check(Assignment("reminder", "reminder", category="reminder", key="reminder"))
_FREE_FORM = Assignment(
    "agent", "free-form, planned by the model", judged=True, category="custom", key="agent"
)
_BY_CATEGORY = {"job": "jobs", "idoc": "idocs-error"}
_TO_SET_UP = {
    **dict.fromkeys(("sql", "dumps"), "a url or rfc"),
    **dict.fromkeys(("full-sql", "adt"), "a url, for ADT"),
    "functions": "rfc",
    "https": "a url that starts with https://",
    SAPCONTROL: 'sapcontrol = { url = "https://HOST:5NN14" }',
}
_IMPORT = re.compile(r"import(?!an)", re.IGNORECASE)
_REQUEST = re.compile(rf"\b{REQUEST}\b", re.IGNORECASE)
_NAME = r"'[\w/-]{1,20}'"
_BY_REQUEST_ALONE = re.compile(
    rf"(?:(?:\w+~)?TRKORR (?:= {_NAME}|IN \( {_NAME}(?: , {_NAME})* \)|LIKE '%K\w{{6}}')( OR )?)+"
)


def assign(task: Task, policy: Policy, plan: tuple[PlannedRead, ...] = ()) -> Check:
    """The first check that fits, or `BadInput` that says why none does."""
    if task.is_reminder:
        return _REMINDER
    system = policy.connections.get(task.connection_id or "") or ConnectionPolicy()
    field = "check" if task.check is not None else "sampleQuery"
    try:
        check = _by_code(task, system, has_model=bool(policy.model))
        if check:
            return _served(check, system)
    except BadInput as error:
        if task.check is None and not task.sample_query:
            raise
        raise type(error)(f"{field}: {error}") from None
    if not policy.model:
        raise BadInput(
            "No built-in check fits this task, and no model is configured to work it out. Give it"
            ' a "check" (see: heartbeat checks) or a "sampleQuery", or set "model".'
            " For a reminder, set reminderOnly (--reminder)."
        )
    return _served(
        Check(_FREE_FORM, tuple(_planned(read, system) for read in plan), system.allow_tables),
        system,
    )


def _by_code(task: Task, system: ConnectionPolicy, *, has_model: bool) -> Check | None:
    """None for a task that is the model's to plan."""
    if task.check is not None:
        return _builtin(task, system, task.check)
    requests = watched_requests(task) if task.category == "transport" else []
    if requests:
        return _builtin(task, system, {"type": "transport-released", "transport": requests})
    if task.sample_query:
        return _query(task, system, task.sample_query, NO_FILTERS)
    if task.category == "dump":
        return _builtin(task, system, {"type": "dumps"})
    if task.category in _BY_CATEGORY and not (task.instructions and has_model):
        return _builtin(task, system, {"type": _BY_CATEGORY[task.category]})
    return None


def _served(check: Check, system: ConnectionPolicy) -> Check:
    """The check, if the connection can do all that it needs."""
    for source, _ in check.parts:
        if source.needs in system.capabilities:
            continue
        if isinstance(source, Query) and "sql" in system.capabilities:
            raise BadInput(f"This connection uses RFC. {source.select.over_rfc}")
        builtin = CATALOG.get(check.assignment.type)
        advice = _TO_SET_UP[source.needs]
        if builtin and builtin.otherwise and source.needs == SAPCONTROL:
            advice += ", or rfc"
        raise CannotServe(f"this connection cannot serve it. In heartbeat.toml, give it {advice}.")
    return check


def probes(check: Check) -> dict[str, Select]:
    """For each table that the check queries, a SELECT to run with a limit of 1."""
    found = {}
    for source, _ in check.parts:
        for table, columns in source.tables.items():
            names = ", ".join(columns) or ("BNAME" if table == "USR02" else "*")
            # SAP counts all matches, whatever the limit. A built-in's first column is its key.
            where = "" if isinstance(source, Query) else f" WHERE {columns[0]} = '0'"
            found[table] = sql.parse(f"SELECT {names} FROM {table}{where}")
    return found


def watched_requests(task: Task) -> list[str]:
    if not task.sample_query:
        words = " ".join(task.instructions)
        if _IMPORT.search(f"{task.description} {words}"):
            return []
        return _REQUEST.findall(task.description) or _REQUEST.findall(words)
    select = sql.parse(task.sample_query)
    where = " ".join(select.tokens).partition(" WHERE ")[2].partition(" ORDER BY ")[0]
    # E07T adds only the request's text.
    if {*select.tables} - {"E07T"} == {"E070"} and _BY_REQUEST_ALONE.fullmatch(where):
        return re.findall(r"'%?([^']+)'", where)
    return []


def _builtin(task: Task, system: ConnectionPolicy, written: dict[str, Any]) -> Check:
    fields = dict(written)
    typed = one_line(str(fields.pop("type", "")), 40)
    builtin = CATALOG.get(typed.lower().replace("_", "-").replace(" ", "-"))
    if builtin is None:
        problem = f'"{typed}" is not a type of check' if typed else 'it needs a "type"'
        raise BadInput(f"{problem}.{suggest(typed, CATALOG)} To list them: heartbeat checks")
    values = read_fields(fields, builtin.fields)
    filters = filters_of(values)
    if builtin.type == "query":
        if not (text := values.get("sql") or task.sample_query):
            raise BadInput('a query needs its SELECT, in "sql" or in the task\'s "sampleQuery".')
        return _query(task, system, text, filters)
    is_a_release = builtin.type == "transport-released"
    if is_a_release and task.alert_threshold >= len(filters.get("transport")):
        raise BadInput("it would never alert: alertThreshold is not below its number of requests.")
    sql.check_allowed(builtin.tables, system.allow_tables)
    sources = _best(builtin, system, values.get("source"))
    via = SAPCONTROL if isinstance(sources[0], ControlSource) else ""
    in_words = str(filters)
    assignment = Assignment(
        builtin.type,
        one_line(_label(builtin, filters, in_words), 200),
        judged=bool(task.instructions) and builtin.type != "transport-released",
        private=builtin.private,
        cross_client=builtin.cross_client,
        category=builtin.category,
        key=_key(builtin.type + via, in_words),
        deadline=filters.by,
        via=via,
        slower=builtin.slower,
        transaction=next(iter(builtin.transactions), ""),
    )
    parts = tuple(
        (_narrowed(each, filters), filters) for each in sources if _applies(each, filters)
    )
    return Check(assignment, parts, system.allow_tables)


def _best(builtin: Builtin, system: ConnectionPolicy, wish: str | None) -> tuple[Source, ...]:
    """Without a logon sapcontrol protects what RFC can read too, unless a site has opened it."""
    first, other = builtin.sources, builtin.otherwise
    if wish:
        return other if one_of((SAPCONTROL, "rfc"))(wish) == "rfc" else first
    if not other or other[0].needs not in system.capabilities:
        return first
    if first[0].needs not in system.capabilities:
        return other
    is_protected = first[0].needs == SAPCONTROL and "sapcontrol-logon" not in system.capabilities
    return other if is_protected else first


def _narrowed(source: Source, filters: Filters) -> Source:
    if isinstance(source, Scan) and source.by_name:
        return named(source, filters.get("name"))
    return source


def _label(builtin: Builtin, filters: Filters, in_words: str) -> str:
    requests = filters.get("transport")
    if requests:
        return f"{builtin.label} {', '.join(requests)}"
    if filters == NO_FILTERS:
        return builtin.label
    return f"{builtin.label} ({in_words})"


def _key(what: str, filters: str) -> str:
    return sys.intern(digest(f"{what} {filters}")[:12])


def _applies(source: Source, filters: Filters) -> bool:
    return not (isinstance(source, Scan) and source.needs_age and filters.older_than is None)


def _query(task: Task, system: ConnectionPolicy, text: str, filters: Filters) -> Check:
    query = _parsed(text, system)
    if task.metric:
        filters = replace(filters, metric=task.metric)
    assignment = Assignment(
        "query",
        f"{CATALOG['query'].label} {', '.join(query.select.tables)}",
        judged=bool(task.instructions),
        private=sql.is_private(text),
        category=CATALOG["query"].category,
        key=_key(" ".join(query.select.tokens), str(filters)),
    )
    return Check(assignment, ((query, filters),))


def _planned(read: PlannedRead, system: ConnectionPolicy) -> tuple[Source, Filters]:
    if read.tool == "analyze_abap_dumps":
        return DUMPS, NO_FILTERS
    keys = tuple(key.strip().upper().replace(".", "~").rpartition("~")[2] for key in read.keys)
    filters = Filters((("keys", keys),), planned=True)
    return _parsed(read.sql, system, for_model=True), filters


def _parsed(text: str, system: ConnectionPolicy, *, for_model: bool = False) -> Query:
    select = sql.parse(text, allow_tables=system.allow_tables, for_model=for_model)
    return Query(select, sql.is_dated(select))
