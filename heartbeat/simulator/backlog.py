"""A production system of ten years: what has piled up in it, and its ordinary traffic."""

import itertools
import random

from events.model.times import DAY, HOUR, MINUTE
from heartbeat.simulator.system import System

IDOCS, CALLS, LOGS, RANGES = 40_000, 10_000, 4000, 4000
YEARS = 10
JOB_EVERY, JOB_TAKES, JOB_DAYS = 30 * MINUTE, 40 * MINUTE, 40

# Message type, direction, partner and status. The first of each list are the most frequent.
_IDOC_CAUSES = [
    (type, direction, partner, status)
    for type, direction, statuses in (
        ("ORDERS", "2", ("51", "56")),
        ("INVOIC", "1", ("02", "26")),
        ("MATMAS", "2", ("51", "63")),
        ("DESADV", "1", ("02", "29")),
        ("DEBMAS", "2", ("51",)),
    )
    for status in statuses
    for partner in ("WEBSHOP", "EDI_HUB", "CRMCLNT100", "PLANT_0021")
]
_CALL_CAUSES = [
    (destination, function, state, message)
    for destination, function in (
        ("CRMCLNT100", "IDOC_INBOUND_ASYNCHRONOUS"),
        ("WORKFLOW_LOCAL_100", "SWW_WI_EXECUTE_INTERNAL_RFC"),
        ("OLD_BW", "RSAR_TRFC_DATA_RECEIVED"),
    )
    for state, message in (
        ("SYSFAIL", "Name or password is incorrect (repeat logon)"),
        ("CPICERR", "Error when opening an RFC connection"),
    )
]
_LOG_OBJECTS = ["ZINTERFACE", "CIF", "FICA", "WF", "ZPRICING", "SLT"]


class OldSystem:
    """Fills a system, to `times` the usual size. It is the same each time."""

    def __init__(self, system: System, times: float = 1) -> None:
        self._system = system
        self._dice = random.Random(1)
        self._serial = itertools.count(1)
        self._idoc_number = 1_000_000
        now = system.now()
        for age in self._ages(IDOCS * times, YEARS * 365 * DAY, least=HOUR):
            self.fail_idoc(now - age)
        for age in self._ages(CALLS * times, YEARS * 365 * DAY, least=HOUR):
            self.fail_call(now - age)
        for age in self._ages(LOGS * times, 12 * HOUR, least=0):
            self.write_log(now - age)
        for number in range(round(RANGES * times)):
            self._number_range(number)
        self._next_job = (now - JOB_DAYS * DAY) // JOB_EVERY * JOB_EVERY
        self._running: list[float] = []
        self._run_daily_jobs()
        # As in SAP's own schema, so that a benchmark does not wait for the simulator.
        system.execute("CREATE INDEX IF NOT EXISTS _BY_STATUS ON EDIDC (STATUS)")

    def _ages(self, count: float, span: float, least: float) -> list[float]:
        return sorted((self._dice.uniform(least, span) for _ in range(round(count))), reverse=True)

    def _often_the_first(self, of: int) -> int:
        return int(of * self._dice.random() ** 2)

    def fail_idoc(self, at: float) -> None:
        self._idoc(at, *_IDOC_CAUSES[self._often_the_first(len(_IDOC_CAUSES))])

    def _idoc(self, at: float, type: str, direction: str, partner: str, status: str) -> None:
        self._idoc_number += self._dice.randint(1, 200)  # most went through
        date, time = self._system.date_time(at)
        ends = {"RCVPRN": partner} if direction == "1" else {"SNDPRN": partner}
        stamps = {"CREDAT": date, "CRETIM": time, "UPDDAT": date, "UPDTIM": time}
        what = {"MESTYP": type, "DIRECT": direction, "STATUS": status}
        self._system.insert("EDIDC", DOCNUM=self._idoc_number, **what, **ends, **stamps)

    def fail_call(self, at: float) -> None:
        self._call(at, *_CALL_CAUSES[self._often_the_first(len(_CALL_CAUSES))])

    def _call(self, at: float, destination: str, function: str, state: str, message: str) -> None:
        date, time = self._system.date_time(at)
        self._system.insert(
            "ARFCSSTATE",
            ARFCIPID="0A000002",
            ARFCPID=f"{self._dice.randrange(0x1000, 0x1040):04X}",
            ARFCTIME=f"{int(at):08X}",
            ARFCTIDCNT=f"{next(self._serial) % 0x10000:04X}",
            ARFCDEST=destination,
            ARFCLUWCNT=1,
            ARFCSTATE=state,
            ARFCFNAM=function,
            ARFCMSG=message,
            ARFCDATUM=date,
            ARFCUZEIT=time,
        )

    def write_log(self, at: float, errors: int = 1) -> None:
        date, time = self._system.date_time(at)
        self._system.insert(
            "BALHDR",
            LOGNUMBER=f"{50_000_000 + next(self._serial):020}",
            OBJECT=_LOG_OBJECTS[self._often_the_first(len(_LOG_OBJECTS))],
            ALUSER="BATCH",
            ALDATE=date,
            ALTIME=time,
            MSG_CNT_E=errors,
        )

    def _number_range(self, number: int) -> None:
        self._system.insert(
            "NRIV",
            OBJECT=f"ZOBJ{number // 40:04}",
            SUBOBJECT=f"{number % 40 // 4:04}",
            NRRANGENR=f"{number % 4 + 1:02}",
            FROMNUMBER="1000000000",
            TONUMBER="1999999999",
            NRLEVEL=1_000_000_000 + self._dice.randrange(500_000_000),
        )

    def _run_daily_jobs(self) -> None:
        system, now = self._system, self._system.now()
        system.execute("DELETE FROM TBTCO WHERE STATUS = 'R' AND JOBNAME LIKE 'ZDAILY%'")
        while self._next_job <= now:
            self._running.append(self._next_job)
            self._next_job += JOB_EVERY
        for start in self._running:
            date, time = system.date_time(start)
            job = {"JOBNAME": f"ZDAILY{start % DAY // JOB_EVERY:02.0f}", "JOBCOUNT": f"{time}00"}
            job |= {"STATUS": "R", "STRTDATE": date, "STRTTIME": time}
            if start + JOB_TAKES <= now:
                date, time = system.date_time(start + JOB_TAKES)
                job |= {"STATUS": "F", "ENDDATE": date, "ENDTIME": time}
            system.insert("TBTCO", **job)
        self._running = [start for start in self._running if start + JOB_TAKES > now]

    def swap(self, count: int) -> None:
        """So many IDocs and calls of any age are mended, and as many fail."""
        for table, failed in (("EDIDC", "STATUS = '51'"), ("ARFCSSTATE", "ARFCSTATE = 'SYSFAIL'")):
            rows = self._system.execute(f"SELECT rowid FROM {table} WHERE {failed}")
            for row in self._dice.sample(rows, count):
                self._system.execute(f"DELETE FROM {table} WHERE rowid = ?", row)
        for _ in range(count):
            self.fail_idoc(self._system.now())
            self.fail_call(self._system.now())

    def go_on(self, seconds: float) -> None:
        """The traffic of so many seconds until now. None of it is a fault."""
        system, now = self._system, self._system.now()
        date, time = system.date_time(now)
        posted = "UPDATE EDIDC SET STATUS = '53', UPDDAT = ?, UPDTIM = ? WHERE STATUS = '64'"
        system.execute(f"{posted} AND MESTYP = 'ORDCHG'", (date, time))
        system.execute("DELETE FROM ARFCSSTATE WHERE ARFCDEST = 'PORTAL'")
        finished = "UPDATE TBTCO SET STATUS = 'F', ENDDATE = ?, ENDTIME = ? WHERE STATUS = 'R'"
        system.execute(f"{finished} AND JOBNAME = 'ZROUTINE'", (date, time))
        system.execute("UPDATE NRIV SET NRLEVEL = printf('%020d', NRLEVEL + 1) WHERE rowid % 9 = 0")
        self._run_daily_jobs()
        for _ in range(max(round(seconds / 15), 1)):
            self._idoc(now, "ORDCHG", "2", "WEBSHOP", "64")
            self._call(now, "PORTAL", "Z_NOTIFY", "RECORDED", "")
            self.write_log(now, errors=0)
            job = {"JOBNAME": "ZROUTINE", "JOBCOUNT": f"{next(self._serial):08}", "STATUS": "R"}
            system.insert("TBTCO", **job, STRTDATE=date, STRTTIME=time)
            parked = {"QNAME": "BW1000FI_GL_4", "DEST": "BWPCLNT100", "QSTATE": "READY"}
            entry = {"ARFCTIDCNT": f"{next(self._serial) % 0x10000:04X}"}
            system.insert("TRFCQOUT", **parked, **entry, QRFCDATUM=date, QRFCUZEIT=time)
