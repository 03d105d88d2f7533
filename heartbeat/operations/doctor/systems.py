"""Whether each check on a connection can really see."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from actors.runtime import deadline
from events.model import subjects
from events.model.errors import Trouble
from events.model.text import counted
from events.model.times import HOUR, MINUTE
from heartbeat.checks.check import Check
from heartbeat.checks.system import SapSystem
from heartbeat.operations.call import Call
from heartbeat.operations.doctor import Grade, Result, clocks, costs
from heartbeat.operations.sap import use_sap
from heartbeat.sap.faults import reraise_if_systemic
from heartbeat.sap.port import Sap, Select
from heartbeat.sap.statements import fixed

LONGEST = 2 * MINUTE  # for one connection, however slowly it answers
LONGEST_READS = 10 * MINUTE

_DUMP_RIGHTS = "S_ABAPDUMP (ACTVT 03, DUMP_INFO FULL, DUMP_CCLNT ALL, DUMP_CUSER ALL)"
_FIXES = {
    "logon-refused": "Correct the logon, or unlock the user. Then run: heartbeat resume {}",
    "logon-page": "Set url to a host that takes a password or a certificate.",
    "setup": "Supply that on this machine, for the user that runs Heartbeat.",
    "timeout": "Check the network and the system's load, or raise the connection's timeout.",
}
_NO_SYSTEM_ID = (
    "Grant S_ADT_RES for /sap/bc/adt/core/http/systeminformation, or S_RFC for RFC_SYSTEM_INFO."
    " Without the system id, a new address counts as another system."
)
_UNREACHABLE = "Check the address, the network and that the system is up."


@dataclass
class Needs:
    """What a connection's tasks read, and the ids of the tasks that do."""

    tasks: int = 0
    dumps: bool = False
    tables: dict[str, tuple[Select, list[str]]] = field(default_factory=dict)
    checks: dict[str, list[Check]] = field(default_factory=dict)  # by type, or a query's task
    through_control: dict[str, list[Check]] = field(default_factory=dict)  # the same


async def examine(call: Call, id: str, needs: Needs) -> list[Result]:
    """One visit, which the first fault of the system itself ends: so at most one refused logon."""
    if not call.state.policy.connections[id].has_abap:
        return []
    exam = _Exam(call, id, needs)
    try:
        await use_sap(call, id, exam.run)
    except Trouble as trouble:
        fix = _FIXES.get(trouble.fault.kind, _UNREACHABLE).format(id)
        exam.note(
            exam.at, "failed", f"{str(trouble).rstrip('.')}. The other tests were left out.", fix
        )
    return exam.results


class _Exam:
    def __init__(self, call: Call, id: str, needs: Needs) -> None:
        self._call, self._id, self._needs = call, id, needs
        self._settings = call.service.outside.settings.connections[id]
        self._way = "ADT" if self._settings.rfc is None else "RFC"
        self.results: list[Result] = []
        self.at = "logon"  # the test under way

    def note(self, test: str, outcome: Grade, detail: str, fix: str | None = None) -> None:
        self.results.append(Result(subjects.connection(self._id), test, outcome, detail, fix))

    def _gravity(self, needed: object) -> Grade:
        """What no task needs may stay closed. Before the first task, anything may be needed."""
        return "failed" if needed or not self._needs.tasks else "warning"

    async def run(self, sap: Sap) -> None:
        settings, needs = self._settings, self._needs
        async with deadline(self._call.context.clock, max(LONGEST, settings.timeout + 1)):
            await sap.ping()
            self.note("logon", "ok", f"{settings.username or 'By certificate'}, over {self._way}")
            sap.forget()  # all is measured now, and nothing remembered
            await self._release(sap)
            self.at = "clock"
            for test, outcome, detail, fix in await clocks.examine(sap, settings, self._call.now):
                self.note(test, outcome, detail, fix)
            fix = (
                f"Grant {_DUMP_RIGHTS}, and S_ADT_RES for /sap/bc/adt/runtime/dumps."
                if self._way == "ADT"
                else "Grant S_TABU_NAM for SNAP_BEG, or S_RFC for /SDF/GET_DUMP_LOG."
            )
            if await self._try("dumps", self._dumps(sap), self._gravity(needs.dumps), fix):
                await self._cross_check(sap)
            await self._tables(sap)
        self.at = "cost"
        clock = self._call.context.clock
        async with deadline(clock, LONGEST_READS):
            system = SapSystem(sap, clock)  # which remembers nothing of the service's own reads
            self.results += await costs.examine(system, self._id, needs.checks)

    async def _try(self, test: str, work: Awaitable[str], outcome: Grade, fix: str) -> bool:
        self.at = test
        try:
            self.note(test, "ok", await work)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            self.note(test, outcome, str(trouble), fix)
        return self.results[-1].outcome == "ok"

    async def _release(self, sap: Sap) -> None:
        self.at = test = "release"
        fix = "Grant S_TABU_NAM (ACTVT 03) for SVERS. No check needs the release."
        try:
            identity = await sap.identity()
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return self.note(test, "warning", str(trouble), _NO_SYSTEM_ID)
        detail = f"{identity.sid or 'System id not told'}, release {identity.release or 'not told'}"
        if not identity.sid:
            return self.note(test, "warning", detail, _NO_SYSTEM_ID)
        if not identity.release:
            return self.note(test, "warning", detail, fix)
        return self.note(test, "ok", detail)

    async def _dumps(self, sap: Sap) -> str:
        await sap.dumps(self._call.now + sap.skew - HOUR, 1)
        return "The source of dumps answers"

    async def _cross_check(self, sap: Sap) -> None:
        """Without the right to see dumps, the feed is empty and says that all is well."""
        self.at = test = "dump rights"
        if self._way == "RFC":
            return None  # its sources refuse outright
        try:
            hidden = await sap.cross_check_dumps()
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            detail = f"A feed that hides dumps would go unnoticed. {trouble}"
            return self.note(test, "warning", detail, "Grant S_TABU_NAM (ACTVT 03) for SNAP_BEG.")
        if hidden:
            return self.note(
                test, self._gravity(self._needs.dumps), hidden, f"Grant {_DUMP_RIGHTS}."
            )
        if hidden is None:
            detail = "Not measured: that needs the feed, and a dump of the last day to look for."
            fix = f"Make sure that the user has {_DUMP_RIGHTS}. The service compares them daily."
            return self.note(test, "warning", detail, fix)
        return self.note(test, "ok", "The feed shows what the table holds")

    async def _tables(self, sap: Sap) -> None:
        self.at, tables = "SQL", dict(sorted(self._needs.tables.items()))

        async def refusal(select: Select) -> Trouble | None:
            try:
                await sap.select(select, 1)
            except Trouble as trouble:
                return trouble
            return None

        refusals = await asyncio.gather(*(refusal(select) for select, _ in tables.values()))
        for trouble in filter(None, refusals):
            reraise_if_systemic(trouble)
        # The least role opens only the tables that tasks need, so any one that answers will do.
        no_sql = await refusal(fixed("SVERS", "VERSION")) if all(refusals) else None
        if no_sql:
            reraise_if_systemic(no_sql)
            right = (
                "S_ADT_RES for /sap/bc/adt/datapreview"
                if self._way == "ADT"
                else "S_RFC for RFC_READ_TABLE"
            )
            fix = f"Grant {right}, and S_TABU_NAM (ACTVT 03) for each table."
            self.note("SQL", self._gravity(tables), str(no_sql), fix)
        else:
            self.note("SQL", "ok", "Queries run")
        for (table, (_, ids)), refused in zip(tables.items(), refusals, strict=True):
            users = ", ".join(ids) if len(ids) <= 3 else counted(len(ids), "task(s)")
            if refused is None:
                self.note(f"table {table}", "ok", f"For {users}")
                continue
            if refused.fault.part:
                fix = f"Correct that, then run: heartbeat resume {self._id}"
            elif refused.fault.kind == "forbidden":
                fix = f"Grant S_TABU_NAM (ACTVT 03) for {table}."
            else:
                fix = "Check that this system has that table, and those columns."
            self.note(f"table {table}", "failed", f"{refused} It is needed by {users}.", fix)
