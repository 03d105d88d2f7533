"""Why a new finding came about, for its alert. If that fails or is slow, the alert goes without."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from actors.ports import Read
from events.model.errors import BadInput, Trouble
from events.model.finding import Finding, Reading
from events.model.text import one_line
from events.model.times import DAY, HOUR, MINUTE, local
from heartbeat.checks.beat import BeatReader, SystemFailed
from heartbeat.checks.check import Check, Outcome
from heartbeat.checks.rows import Row, rows_of
from heartbeat.sap import sql
from heartbeat.sap.dumps import number
from heartbeat.sap.port import Analysis
from heartbeat.sap.sql import literal

MOST = 4  # in one beat
PATIENCE = 5.0  # seconds, for all of them
LONGEST = 300  # characters
DUMP_AGAIN_AFTER = HOUR  # for one cause, as the text of a dump is some 200 KB
MOST_ROWS = 200
TABLES = {
    "jobs": ("TBTCP", *(f"TBTCJOBLOG{digit}" for digit in range(10)), "T100"),
    "idocs": ("EDIDS",),
    "updates": ("T100",),
}

_DUMPED = ("00", "671")
_ONLY_SAYS_THAT_IT_ENDED = (("00", "564"), ("00", "518"))
_PREAMBLE = re.compile(r"The reason for the exception[^:]*:")


class _Lookups:
    """A task's `allowTables` holds here too, and what SAP has refused is not asked again soon."""

    def __init__(self, beat: BeatReader, check: Check) -> None:
        self.beat, self._allowed = beat, check.allow_tables

    async def rows(self, columns: str, table: str, where: str) -> list[Row]:
        beat, names = self.beat, columns.split()
        if 0 <= beat.now - beat.memory.closed_at.get(table, -DAY) < DAY:
            return []
        try:
            query = f"SELECT {', '.join(names)} FROM {table} WHERE {where}"
            select = sql.parse(query, allow_tables=self._allowed)
            return rows_of(await beat.sap.select(select, MOST_ROWS), names)
        except BadInput:
            return []
        except Trouble as trouble:
            if trouble.fault.kind not in ("forbidden", "query", "dumped"):
                raise
            beat.memory.closed_at[table] = beat.now
            return []

    async def message(self, area: str, code: str, values: Sequence[str]) -> str:
        where = f"SPRSL = 'E' AND ARBGB = {literal(area)} AND MSGNR = {literal(code)}"
        for row in await self.rows("TEXT", "T100", where):
            return f"{_filled(row['TEXT'], values)} ({area} {code})"
        return " ".join([f"Message {area} {code}", *filter(None, values)])


def _filled(text: str, values: Sequence[str]) -> str:
    """&1 to &4 go by number, and each bare & takes the next."""
    by_number, in_turn = dict(zip("1234", values, strict=False)), iter(values)

    def value(mark: re.Match[str]) -> str:
        return by_number.get(mark[1], "") if mark[1] else next(in_turn, "")

    return " ".join(re.sub("&([1-4])?", value, text).split())


def in_short(analysis: Analysis) -> str:
    """What an uncaught exception is comes first and is always the same, so it is left out."""
    reason = _PREAMBLE.split(analysis.chapters.get("errorAnalysis", ""))[-1].strip()
    where = f"At {analysis.stack[0]}" if analysis.stack else ""
    return " ".join(filter(None, [one_line(reason, LONGEST), where]))


async def _of_a_dump(lookups: _Lookups, finding: Finding) -> str:
    return in_short(await lookups.beat.sap.dump_analysis(finding.id))


async def _of_a_job(lookups: _Lookups, finding: Finding) -> str:
    count = finding.kin.rpartition("|")[2]
    job = f"JOBNAME = {literal(finding.job)} AND JOBCOUNT = {literal(count)}"
    errors = await _errors_in_log(lookups, job, finding)
    dumped = next((row["MSGV1"] for row in errors if _code(row) == _DUMPED), None)
    telling = [row for row in errors if _code(row) not in (*_ONLY_SAYS_THAT_IT_ENDED, _DUMPED)]
    said = []
    if telling and not dumped:
        values = [telling[-1][f"MSGV{n}"] for n in range(1, 5)]
        said.append(await lookups.message(*_code(telling[-1]), values))
    if dumped or not errors:
        said.append(await _its_dump(lookups, job, finding, dumped))
    return " ".join(filter(None, said))


def _code(row: Row) -> tuple[str, str]:
    return row["MSGID"], row["MSGNO"]


async def _errors_in_log(lookups: _Lookups, job: str, finding: Finding) -> list[Row]:
    """Older systems keep the log in a file, which SQL cannot read."""
    logs = await lookups.rows("JOBLOG", "TBTCO", f"{job} AND STATUS = 'A'")
    digit = next((row["JOBLOG"][2] for row in logs if re.match(r"DB\d", row["JOBLOG"])), None)
    if digit is None:
        return []
    began = local((finding.since or finding.occurred or 0) - DAY, "UTC")  # SAP uses a count again
    where = f"{job} AND MSGTYPE IN ( 'E', 'A', 'X' ) AND ENTERDATE >= '{began:%Y%m%d}'"
    columns = "LINENUMBER MSGID MSGNO MSGV1 MSGV2 MSGV3 MSGV4"
    rows = await lookups.rows(columns, f"TBTCJOBLOG{digit}", where)
    return sorted(rows, key=lambda row: number(row["LINENUMBER"]))


async def _its_dump(lookups: _Lookups, job: str, finding: Finding, error: str | None) -> str:
    """One of the job's user at its end. Where the log names the error, it must be that."""
    sap, ended = lookups.beat.sap, finding.occurred or 0
    named = f"It ended in the dump {error}." if error else ""
    users = {row["AUTHCKNAM"] for row in await lookups.rows("AUTHCKNAM", "TBTCP", job)}
    if not (error or users):
        return ""
    try:
        found = await sap.stored_dumps(ended - MINUTE, MOST_ROWS, ended + 2)
        fitting = (d for d in found.dumps if d.error == (error or d.error))
        dump = next((d for d in fitting if d.user in users or not users), None)
        if dump is None:
            return named
        named = named or f"Its user had the dump {dump.error} as it ended."
        return f"{named} {in_short(await sap.dump_analysis(dump.id))}"
    except Trouble as trouble:
        if trouble.fault.kind == "logon-refused":
            raise
        return named


async def _of_an_idoc(lookups: _Lookups, finding: Finding) -> str:
    docnum, _, status = finding.id.removeprefix("idoc:").partition("|")
    columns = "LOGDAT LOGTIM COUNTR STATXT STAPA1 STAPA2 STAPA3 STAPA4"
    where = f"DOCNUM = {literal(docnum)} AND STATUS = {literal(status)}"
    rows = [row for row in await lookups.rows(columns, "EDIDS", where) if row["STATXT"]]
    if not rows:
        return ""
    last = max(rows, key=lambda row: (row["LOGDAT"], row["LOGTIM"], number(row["COUNTR"])))
    text = _filled(last["STATXT"], [last[f"STAPA{n}"] for n in range(1, 5)])
    return f"{text} (IDoc {docnum.lstrip('0')})"


async def _of_an_update(lookups: _Lookups, finding: Finding) -> str:
    where = f"VBKEY = {literal(finding.id.removeprefix('update:'))}"
    for row in await lookups.rows("VBFUNC ARBGB MSGNR VARMSGVAL", "VBERROR", where):
        if not row["ARBGB"]:
            return f"In {row['VBFUNC']}" if row["VBFUNC"] else ""
        # How several values share that column is not known, so they all go in the first place.
        message = await lookups.message(row["ARBGB"], row["MSGNR"], [row["VARMSGVAL"]])
        return f"{message}, in {row['VBFUNC']}"
    return ""


_Explain = Callable[[_Lookups, Finding], Awaitable[str]]
_BY_PREFIX: dict[str, _Explain] = {
    "job-failed": _of_a_job,
    "idoc": _of_an_idoc,
    "update": _of_an_update,
}


def _explainer(finding: Finding) -> _Explain | None:
    if finding.noun == "dump(s)":
        return _of_a_dump
    return _BY_PREFIX.get(finding.id.partition(":")[0])


def _unexplained(
    reads: Sequence[Read[Check]], outcomes: Sequence[Outcome]
) -> Iterator[tuple[Check, Finding]]:
    """The latest new finding of each cause."""
    for read, outcome in zip(reads, outcomes, strict=True):
        if isinstance(outcome, Reading) and outcome.findings and read.occurrences is not None:
            known = read.conditions or {}
            new = (
                f for f in outcome.findings if f.id not in known and f.id not in read.occurrences
            )
            in_order = sorted(filter(_explainer, new), key=lambda finding: finding.time or 0)
            by_cause = {finding.its_cause: finding for finding in in_order}
            yield from ((read.check, finding) for finding in reversed(by_cause.values()))


async def explain(beat: BeatReader, reads: Sequence[Read[Check]], outcomes: list[Outcome]) -> None:
    """Puts the causes into the outcomes."""
    # A look must not use up the turn of an alert.
    opened = beat.memory.dump_opened_at if any(read.task for read in reads) else {}
    wanted = _in_turns(list(_unexplained(reads, outcomes)), opened, beat.now)
    if not wanted:
        return
    whys: dict[str, str] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            for check, finding in wanted:
                whys[finding.id] = await _why(_Lookups(beat, check), finding)
    for place, outcome in enumerate(outcomes):
        if isinstance(outcome, Reading) and any(whys.get(f.id) for f in outcome.findings):
            told = (replace(f, why=whys[f.id]) if f.id in whys else f for f in outcome.findings)
            outcomes[place] = replace(outcome, findings=tuple(told))


def _in_turns(
    found: list[tuple[Check, Finding]], opened: dict[str, float], now: float
) -> list[tuple[Check, Finding]]:
    """A storm of one kind must not use up the beat's few."""
    if not found:
        return []
    for cause in [cause for cause, at in opened.items() if abs(now - at) >= DUMP_AGAIN_AFTER]:
        del opened[cause]
    by_kind: dict[object, dict[str, tuple[Check, Finding]]] = {}
    for check, finding in found:
        if finding.its_cause not in opened:
            by_kind.setdefault(_explainer(finding), {}).setdefault(finding.id, (check, finding))
    ranked = [(n, each) for kind in by_kind.values() for n, each in enumerate(kind.values())]
    chosen = [each for _, each in sorted(ranked, key=lambda pair: pair[0])[:MOST]]
    opened |= {f.its_cause: now for _, f in chosen if _explainer(f) is _of_a_dump}
    return chosen


async def _why(lookups: _Lookups, finding: Finding) -> str:
    explainer = _explainer(finding)
    assert explainer
    try:
        return one_line(await explainer(lookups, finding), 2 * LONGEST)
    except Trouble as trouble:
        if trouble.fault.kind == "logon-refused":  # which must be in the log before any restart
            raise SystemFailed(trouble) from None
        return ""
