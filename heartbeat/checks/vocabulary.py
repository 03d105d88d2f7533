"""The names that filters have in every check. The command line makes its options of these.

They stand apart from the catalog, which a command need not load.
"""

from typing import Literal, NamedTuple

Kind = Literal["patterns", "names", "duration", "percent", "count", "schedule", "text"]


class Filter(NamedTuple):
    help: str
    kind: Kind = "patterns"
    flag: str | None = ""  # "" is its name, and None is none


FILTERS = {
    "transport": Filter("a request, as DEVK900001", "names"),
    "name": Filter("the name of a job, queue, and so on"),
    "user": Filter("the SAP user"),
    "error": Filter("the runtime error"),
    "program": Filter("the program"),
    "partner": Filter("an IDoc's partner"),
    "status": Filter("an IDoc's status"),
    "function": Filter("a tRFC's function module"),
    "destination": Filter("a queue's destination"),
    "subobject": Filter("a log's subobject"),
    "userType": Filter("a locked user's type"),
    "exclude": Filter("what to leave out"),
    "olderThan": Filter("the least age, such as 2h", "duration"),
    "within": Filter("the period, such as 24h", "duration"),
    "by": Filter("a job's deadline, such as 06:00 or 'mon 06:00'", "schedule"),
    "percent": Filter("how full or busy it may be", "percent"),
    "moreThan": Filter("how many may wait", "count"),
    "for": Filter("for how long a limit must hold", "duration"),
    "source": Filter("sapcontrol or rfc", "text"),
    "keys": Filter("the columns that identify a query's row", "names", "--key"),
    "sql": Filter("a query's SELECT", "text", None),
}
