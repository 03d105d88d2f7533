"""The names that filters have in every check. The command line makes its options of these.

They stand apart from the catalog, which a command need not load.
"""

from typing import Literal, NamedTuple

Kind = Literal["patterns", "names", "duration", "percent", "count", "schedule", "text"]


class Filter(NamedTuple):
    help: str
    kind: Kind = "patterns"
    flag: str | None = ""  # "" is its name, and None is none
    words: str = ""  # for `ask`: a pattern for what else its value may follow


FILTERS = {
    "transport": Filter("a request, as DEVK900001", "names"),
    "name": Filter("the name of a job, queue, and so on", words="msg type|mestyp|tcode"),
    "user": Filter("the SAP user", words="user ?(?:name|id)|account"),
    "error": Filter("the runtime error", words="runtime error|with error|error (?:text|type)"),
    "program": Filter("the program", words="reports?|prog|class"),
    "partner": Filter("an IDoc's partner", words="sender|receiver"),
    "status": Filter("an IDoc's status"),
    "function": Filter("a tRFC's function module", words="function modules?|fm"),
    "destination": Filter("a queue's destination", words="(?:rfc )?dest(?:ination)?"),
    "subobject": Filter("a log's subobject", words="sub[- ]object"),
    "userType": Filter("a locked user's type", words="type"),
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
