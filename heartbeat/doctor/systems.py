"""Whether each check on a connection can really see."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from actors.runtime import deadline
from events.errors import Trouble
from events.text import counted
from events.times import HOUR, MINUTE, show_duration, show_time
from heartbeat.doctor import Outcome, Result
from heartbeat.operations.call import Call
from heartbeat.operations.sap import use_sap
from heartbeat.sap.faults import reraise_if_systemic
from heartbeat.sap.port import Sap, Select
from heartbeat.sap.statements import fixed

LONGEST = 2 * MINUTE  # for one connection, however slowly it answers
DRIFT = MINUTE

_DUMP_RIGHTS = "S_ABAPDUMP (ACTVT 03, DUMP_INFO FULL, DUMP_CCLNT ALL, DUMP_CUSER ALL)"
_FIXES = {
    "logon-refused": "Correct the logon, or unlock the user. Then run: heartbeat resume {}",
    "logon-page": "Set url to a host that takes a password or a certificate.",
    "setup": "Supply that on this machine, for the user that runs Heartbeat.",
    "timeout": "Check the network and the system's load, or raise the connection's timeout.",
}
_UNREACHABLE = "Check the address, the network and that the system is up."


@dataclass
class Needs:
    """What a connection's tasks read, and the ids of the tasks that do."""

    tasks: int = 0
    dumps: bool = False
    tables: dict[str, tuple[Select, list[str]]] = field(default_factory=dict)


async def examine(call: Call, id: str, needs: Needs) -> list[Result]:
    """One visit, which the first fault of the system itself ends: so at most one refused logon."""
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

    def note(self, test: str, outcome: Outcome, detail: str, fix: str | None = None) -> None:
        self.results.append(Result(f"connection:{self._id}", test, outcome, detail, fix))

    def _gravity(self, needed: object) -> Outcome:
        """What no task needs may stay closed. Before the first task, anything may be needed."""
        return "failed" if needed or not self._needs.tasks else "warning"

    async def run(self, sap: Sap) -> None:
        settings, needs = self._settings, self._needs
        async with deadline(self._call.crew.clock, max(LONGEST, settings.timeout + 1)):
            await sap.ping()
            self.note("logon", "ok", f"{settings.username or 'By certificate'}, over {self._way}")
            await self._try("release", self._release(sap), "warning", "No check needs it.")
            fix = 'Set timezone = "Europe/Berlin", or the like, on the connection.'
            await self._try("time zone", self._zone(sap), "failed", fix)
            self._clock(sap.skew)
            fix = (
                f"Grant {_DUMP_RIGHTS}, and S_ADT_RES for /sap/bc/adt/runtime/dumps."
                if self._way == "ADT"
                else "Grant S_TABU_NAM for SNAP_BEG, or S_RFC for /SDF/GET_DUMP_LOG."
            )
            if await self._try("dumps", self._dumps(sap), self._gravity(needs.dumps), fix):
                await self._cross_check(sap)
            await self._tables(sap)

    async def _try(self, test: str, work: Awaitable[str], outcome: Outcome, fix: str) -> bool:
        self.at = test
        try:
            self.note(test, "ok", await work)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            self.note(test, outcome, str(trouble), fix)
        return self.results[-1].outcome == "ok"

    async def _release(self, sap: Sap) -> str:
        identity = await sap.identity()
        return f"{identity.sid or 'Unnamed'}, release {identity.release or 'not told'}"

    async def _zone(self, sap: Sap) -> str:
        zone = await sap.zone()
        name = "By the system's own rules" if zone.startswith("<") else zone
        return f"{name}; it is {show_time(self._call.now + sap.skew, zone)} there"

    def _clock(self, skew: float) -> None:
        how = f"{show_duration(abs(skew))} {'ahead of' if skew > 0 else 'behind'} this machine's"
        if abs(skew) <= DRIFT:
            self.note("clock", "ok", f"SAP's clock is {how}" if skew else "No drift seen")
        else:
            fix = "Set both clocks by NTP. Checks go by SAP's clock, and reminders by this one."
            self.note("clock", "warning", f"SAP's clock is {how}.", fix)

    async def _dumps(self, sap: Sap) -> str:
        await sap.dumps(self._call.now + sap.skew - HOUR, 1)
        return "They can be read"

    async def _cross_check(self, sap: Sap) -> None:
        """Without the right to see dumps, the feed is empty and says that all is well."""
        self.at = test = "dump rights"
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
        shown = "Nothing to compare" if hidden is None else "The feed shows what the table holds"
        return self.note(test, "ok", shown)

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
            fix = (
                f"Grant S_TABU_NAM (ACTVT 03) for {table}."
                if refused.fault.kind == "forbidden"
                else "Check that this system has that table, and those columns."
            )
            self.note(f"table {table}", "failed", f"{refused} It is needed by {users}.", fix)
