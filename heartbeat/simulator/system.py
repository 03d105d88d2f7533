"""What a simulated system holds and decides, whichever protocol asks."""

import asyncio
import itertools
import sqlite3
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol
from zoneinfo import ZoneInfo

from heartbeat.simulator import servers
from heartbeat.simulator.abap_sql import Refusal, translate
from heartbeat.simulator.tables import Column, schema, zone_rows
from heartbeat.simulator.traps import healthy_rows

FAILS_TO_USER_LOCK = 5
Outage = Literal["down", "hang", "sso", "maintenance", "errors", "empty"]
WrongPassword = Literal["401", "form", "redirect", "403"]
Discovery = Literal["works", "missing", "no-token"]
PAYLOAD_ROWS = 3  # of a dump, after its header


class Dumped(Exception):
    """The request ended in a runtime error, which is now in ST22."""


class Clock(Protocol):
    def now(self) -> float: ...


class Result(NamedTuple):
    columns: list[tuple[str, Column]]
    rows: list[tuple[Any, ...]]
    total: int  # as the data preview counts


class StoredDump(NamedTuple):
    at: int
    date: str
    time: str
    host: str
    user: str
    client: str
    number: str
    error: str
    program: str
    title: str


class System:
    def __init__(
        self,
        clock: Clock,
        *,
        sid: str = "DEV",
        client: str = "100",
        zone: str = "Europe/Berlin",
        username: str = "MONITOR",
        password: str = "demo",
    ) -> None:
        self.clock, self.sid, self.client, self.zone = clock, sid, client, ZoneInfo(zone)
        self.username, self.password = username, password

        # The switches. Setting the password through the control API also ends open sessions.
        # "down": 503, or RFC hangs up. "hang": no answer. "sso", "maintenance": such a page, with
        # status 200. "errors", "empty": the logon works, and all else fails or is an empty 200.
        self.outage: Outage | None = None
        self.latency = 0.0  # real seconds before each reply
        self.dump_rights = True  # else the feed is empty, with status 200
        self.feed: float | None = 8 * 24  # the hours that the dump feed covers; None if missing
        self.denied_tables: set[str] = set()
        self.missing_functions: set[str] = set()
        self.denied_functions: set[str] = set()  # for lack of S_RFC; each call leaves a dump
        self.dumping_tables: set[str] = set()  # a query on one ends in a dump
        self.clock_offset = 0.0  # of SAP's clock, from `clock`
        self.proxy_clock_offset: float | None = None  # a proxy adds the header Date
        self.row_zone = zone  # the operating system's, whatever TTZCU says
        self.wrong_password: WrongPassword = "401"  # how ADT answers one
        self.discovery: Discovery = "works"  # at /core/discovery
        self.row_cap = 0  # the data preview gives no more rows, however many are asked for
        self.old_sql = False  # as on 7.40: no SUBSTRING; also no system fields
        self.only_et_data = False  # RFC_READ_TABLE leaves DATA empty, as on some S/4 systems
        self.dump_details = True  # 7.50 has only the feed's summary
        self.gateway_log = True
        self.admin_rights = True  # else TH_WPINFO is empty
        self.sapcontrol_down = False  # it answers 503
        self.opened_methods: set[str] = set()  # of sapcontrol, beyond its default
        self.os_user, self.os_password = f"{sid.lower()}adm", password
        self.lock_table_size = 60_000

        self.refused_os_logons = 0
        self.requests = self.logons = self.refused_logons = 0
        self.sent = 0  # bytes of replies. Over RFC that is their text, without its padding
        self.locked = False  # a switch too; five wrong passwords in a row set it
        self.queries: deque[str] = deque(maxlen=1000)  # as they were run, each on one line

        self._failed_in_a_row = 0
        self._dump_numbers = itertools.count(1)
        self._described: dict[str, dict[str, Column]] = {}
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.executescript(schema(client) + servers.schema())
        self._db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # raw SQL reaches no file
        for table, row in zone_rows(self.zone, datetime.fromtimestamp(clock.now(), self.zone).year):
            self.insert(table, **row)
        self.insert("SVERS", VERSION="758")
        self.insert("CVERS", COMPONENT="SAP_BASIS", RELEASE="758", EXTRELEASE="0002")
        now = clock.now()
        for table, row in (*healthy_rows(now, self.date_time), *servers.healthy_servers(now)):
            self.insert(table, **row)

    def now(self) -> float:
        return self.clock.now() + self.clock_offset

    def execute(self, sql: str, params: Sequence[object] | Mapping[str, object] = ()) -> list[Any]:
        """Run raw SQLite, and return its rows."""
        self._described.clear()
        return self._db.execute(sql, params).fetchall()

    def insert(self, table: str, /, **columns: object) -> None:
        """Add a row. Columns left out are initial; a client column holds the logon client."""
        known = self.describe(table.upper())
        values = [known[name.upper()].convert(value) for name, value in columns.items()]
        names, marks = ", ".join(f"[{name}]" for name in columns), ", ".join("?" * len(values))
        self._db.execute(f"INSERT INTO [{table}] ({names}) VALUES ({marks})", values)

    def rows(self, table: str) -> list[dict[str, Any]]:
        cursor = self._db.execute(f"SELECT * FROM [{table}]")
        names = [name for name, *_ in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def date_time(self, at: float) -> tuple[str, str]:
        wall = datetime.fromtimestamp(at, ZoneInfo(self.row_zone))
        return f"{wall:%Y%m%d}", f"{wall:%H%M%S}"

    def add_dumps(
        self,
        count: int = 1,
        *,
        error: str = "COMPUTE_INT_ZERODIVIDE",
        program: str = "ZDEMO_REPORT",
        user: str = "DEVELOPER",
        at: float | None = None,
        text: str | None = None,
        per_second: int = 25,
    ) -> None:
        """Dumps that end at `at`, or now. An empty user or text is left out of the feed."""
        end = int(self.now() if at is None else at)
        title = error.replace("_", " ").capitalize() if text is None else text
        items = (("FC", error), ("AP", program), ("AI", program), ("AL", "42"))
        flist = "".join(f"{tag}{len(value):03}{value}" for tag, value in items)
        for left in reversed(range(count)):
            moment, number = end - left // per_second, str(next(self._dump_numbers))
            key = (*self.date_time(moment), f"saphost_{self.sid}_00", user, self.client, number)
            rows = [(*key, "000", flist[:200], flist[200:])]
            rows += [(*key, f"{n + 1:03}", "V1009(payload)", "") for n in range(PAYLOAD_ROWS)]
            self._db.executemany(
                "INSERT INTO SNAP VALUES (?, ?, ?, ?, ?, ?, ?, '', ?, ?, '')", rows
            )
            self._db.execute(
                "INSERT INTO _DUMPS VALUES (?, ?, ?, ?, ?)", (number, moment, error, program, title)
            )

    def set_instance(self, colour: str, nr: int = servers.ABAP) -> None:
        """GRAY stops it, and GREEN starts it anew."""
        state, text = f"SAPControl-{colour}", "Running" if colour == "GREEN" else "Stopped"
        self._db.execute("UPDATE _INSTANCES SET dispstatus = ? WHERE NR = ?", (state, nr))
        self._db.execute(
            "UPDATE _PROCESSES SET dispstatus = ?, textstatus = ?, AT = ? WHERE NR = ?",
            (state, text, int(self.now()), nr),
        )

    def set_transport(self, trkorr: str, status: str) -> None:
        """Create the request, or change its status."""
        if not self._db.execute("SELECT 1 FROM E070 WHERE TRKORR = ?", (trkorr,)).fetchone():
            self.insert("E070", TRKORR=trkorr, TRFUNCTION="K", AS4USER="DEVELOPER")
            self.insert("E07T", TRKORR=trkorr, LANGU="E", AS4TEXT="Demo change")
        self._db.execute(
            "UPDATE E070 SET TRSTATUS = ?, AS4DATE = ?, AS4TIME = ? WHERE TRKORR = ?",
            (status, *self.date_time(self.now()), trkorr),
        )

    # What follows is for the protocols.

    async def receive(self) -> None:
        """Count a request, and hold it for as long as the system is slow or hangs."""
        self.requests += 1
        if self.latency:
            await asyncio.sleep(self.latency)
        while self.outage == "hang":
            await asyncio.sleep(0.05)

    def dump(self, error: str, program: str) -> Dumped:
        """A careless client's request ends in ST22."""
        self.add_dumps(error=error, program=program, user=self.username)
        return Dumped(error)

    def log_on(self, username: str, password: str, client: str) -> bool:
        known = (username.upper(), client) == (self.username.upper(), self.client)
        if known and password == self.password and not self.locked:
            self.logons += 1
            self._failed_in_a_row = 0
            return True
        self.refused_logons += 1
        self._failed_in_a_row += known
        self.locked |= self._failed_in_a_row >= FAILS_TO_USER_LOCK
        return False

    def describe(self, table: str) -> dict[str, Column]:
        if table not in self._described:
            found = self._db.execute("SELECT name, type FROM pragma_table_info(?)", (table,))
            if not (columns := {name.upper(): Column.declared(kind) for name, kind in found}):
                raise Refusal(f"Cannot find '{table}'", "022")
            self._described[table] = columns
        return self._described[table]

    def readable(self, table: str) -> dict[str, Column]:
        if table in map(str.upper, self.denied_tables):
            raise Refusal(f"You are not authorized to display table {table}", "023")
        return self.describe(table)

    def select(self, text: str, limit: int) -> Result:
        """Run ABAP SQL, or raise `Refusal` or `Dumped`. A limit of 0 is none."""
        self.queries.append(text.replace("\n", " "))
        if self.old_sql and ("SUBSTRING(" in text or "@" in text):
            raise Refusal("This release does not know that expression")
        if any(f"FROM {table}" in text for table in self.dumping_tables):
            raise self.dump("DBSQL_SQL_ERROR", "SAPMHTTP")
        fields = {}
        if "@" in text:
            fields["@SY-DATUM"], fields["@SY-UZEIT"] = self.date_time(self.now())
        query = translate(text, self.client, self.readable, fields)
        try:
            cursor = self._db.execute(query.sql)
            rows = cursor.fetchall()
        except sqlite3.Error as error:
            unknown = str(error).partition("no such column: ")[2]
            if unknown:
                raise Refusal(f'Unknown column name "{unknown}"', "004") from None
            raise Refusal(f"The statement is invalid: {error}") from None
        columns = []
        for index, (name, *_) in enumerate(cursor.description):
            kind = {int: "I", float: "P"}.get(type(rows[0][index]) if rows else str, "C")
            name = name.partition("(")[0].strip()
            columns.append((name, query.columns.get(name, Column(kind, 40))))
        if query.union:
            return Result(columns, rows, 0)
        return Result(columns, rows[: limit or None], rows[0][0] if query.lone_count else len(rows))

    def stored_dump(self, number: str) -> StoredDump | None:
        for (at,) in self._db.execute(
            "SELECT AT FROM _DUMPS WHERE MODNO = ?", (number,)
        ).fetchall():
            return next((dump for dump in self.dumps(at, at) if dump.number == number), None)
        return None

    def dumps(self, start: float, end: float, limit: int = -1) -> list[StoredDump]:
        """Newest first, both ends included."""
        found = self._db.execute(
            "SELECT AT, DATUM, UZEIT, AHOST, UNAME, MANDT, MODNO, ERROR, PROGRAM, TITLE"
            " FROM _DUMPS CROSS JOIN SNAP USING (MODNO) WHERE SEQNO = '000' AND AT BETWEEN ? AND ?"
            " ORDER BY AT DESC, _DUMPS.rowid DESC LIMIT ?",
            (start, end, limit),
        )
        return [StoredDump(*row) for row in found]


def abap_text(value: object) -> str:
    """A cell as ABAP writes it: a number ends in its sign, which is a blank or a minus."""
    if isinstance(value, int | float):
        return f"{abs(value)}{'-' if value < 0 else ' '}"
    return "" if value is None else str(value)
