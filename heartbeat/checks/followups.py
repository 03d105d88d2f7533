"""Questions that end incidents: what became of a condition, and whether a failed job ran again.

They are asked only when a condition has gone, or while a failed job is open.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from actors.ports import Read
from events.model.errors import Fault
from events.model.finding import NO_LONGER_WATCHED, Finding, Reading, Run
from heartbeat.checks import lookups, scans
from heartbeat.checks.beat import BeatReader, attempt, batches, together
from heartbeat.checks.check import Check, Outcome
from heartbeat.checks.job_history import ENDED, STARTED, run_of
from heartbeat.checks.rows import rows_of, since
from heartbeat.sap.sql import literal

UNKNOWN = "out of view"
MOST_OF_A_BACKLOG = 1000  # rows that are followed up in one beat
_JOB = re.compile(r"job-(?:running|delayed):(.+)\|(\w+)(?:/\d+)?")
_IDOC = re.compile(r"idoc:(\d+)\|(\w+)")


async def follow_up(
    beat: BeatReader, reads: Sequence[Read[Check]], outcomes: list[Outcome]
) -> list[Outcome]:
    """The outcomes, with the answers. All tasks share the lookups."""
    gone: dict[int, list[Finding]] = {}
    failed: dict[int, dict[str, Run]] = {}
    for place, (read, outcome) in enumerate(zip(reads, outcomes, strict=True)):
        if not (read.conditions or read.failed_jobs):
            continue
        if isinstance(outcome, Reading) and not outcome.cut:
            gone[place] = _gone(read.conditions or {}, outcome)
            failed[place] = _latest_failures(read.failed_jobs or {}, outcome)
    fates = await _fates(beat, {finding.id for some in gone.values() for finding in some})
    finished = await _finished_runs(beat, failed.values())
    for place in gone:
        outcome = outcomes[place]
        became = _became(beat, reads[place].check, gone[place], fates)
        mended = tuple(job for job, run in failed[place].items() if _is_mended(run, finished[job]))
        if isinstance(outcome, Reading) and (became or mended):
            outcomes[place] = replace(outcome, became=became, mended=mended)
    return outcomes


# Conditions


def _gone(conditions: Mapping[str, Finding], reading: Reading) -> list[Finding]:
    present = {finding.id for finding in reading.findings}
    gone = [finding for id, finding in conditions.items() if id not in present]
    for backlog, ids in (reading.left or {}).items():
        # Of a backlog's rows only the oldest one's time is known.
        gone += [replace(conditions[backlog], id=id) for id in ids[:MOST_OF_A_BACKLOG]]
    return gone


def _became(
    beat: BeatReader, check: Check, gone: list[Finding], fates: dict[str, str]
) -> dict[str, tuple[str, ...]]:
    within = max((filters.within or 0 for _, filters in check.parts), default=0)
    became = defaultdict(list)
    for finding in gone:
        if within and finding.since and finding.since < beat.now - within:
            became[NO_LONGER_WATCHED].append(finding.id)
        elif finding.id in fates:
            became[fates[finding.id]].append(finding.id)
    return {fate: tuple(ids) for fate, ids in became.items()}


async def _fates(beat: BeatReader, ids: set[str]) -> dict[str, str]:
    """Those that are not mended. Where SAP will not say, none counts as mended."""
    fates: dict[str, str] = {}
    for pattern, look_up in ((_JOB, _aborted_jobs), (_IDOC, _bad_idocs)):
        matches = filter(None, map(pattern.fullmatch, ids))
        keys = {match.string: (match[1], match[2]) for match in matches}
        if keys:
            found = await attempt(look_up(beat, keys))
            fates |= dict.fromkeys(keys, UNKNOWN) if isinstance(found, Fault) else found
    return fates


async def _aborted_jobs(beat: BeatReader, keys: dict[str, tuple[str, str]]) -> dict[str, str]:
    query = "SELECT JOBNAME, JOBCOUNT FROM TBTCO WHERE STATUS = 'A'"
    table = await lookups.where_in(beat, query, "JOBNAME", {name for name, _ in keys.values()})
    aborted = {(row["JOBNAME"], row["JOBCOUNT"]) for row in rows_of(table, ("JOBNAME", "JOBCOUNT"))}
    fates = dict.fromkeys(keys, UNKNOWN) if table.cut else {}
    return fates | {id: "aborted" for id, key in keys.items() if key in aborted}


async def _bad_idocs(beat: BeatReader, keys: dict[str, tuple[str, str]]) -> dict[str, str]:
    bad = f"( {scans.IDOC_ERRORS.where} OR {scans.WAITING_IDOCS.where} )"
    query = f"SELECT DOCNUM, STATUS FROM EDIDC WHERE {bad}"
    table = await lookups.where_in(beat, query, "DOCNUM", {number for number, _ in keys.values()})
    statuses = {row["DOCNUM"]: row["STATUS"] for row in rows_of(table, ("DOCNUM", "STATUS"))}
    return {
        id: f"{'still' if statuses[number] == was else 'now'} in status {statuses[number]}"
        for id, (number, was) in keys.items()
        if number in statuses
    }


# Failed jobs


def _latest_failures(known: Mapping[str, Run], reading: Reading) -> dict[str, Run]:
    latest = dict(known)
    for finding in reading.findings if known else ():
        if finding.job in latest:
            latest[finding.job] = max(latest[finding.job], Run.of(finding))
    return latest


def _is_mended(failed: Run, finished: list[Run]) -> bool:
    return any(run.started > failed.started and run.ended >= failed.ended for run in finished)


async def _finished_runs(
    beat: BeatReader, failures: Iterable[dict[str, Run]]
) -> dict[str, list[Run]]:
    """By job. Where they cannot be read there are none, and the incidents stay open."""
    earliest: dict[str, float] = {}
    for of_task in failures:
        for job, run in of_task.items():
            earliest[job] = min(run.ended, earliest.get(job, run.ended))
    # By time, so that one old failure does not widen the reads for all others.
    jobs = sorted(earliest, key=earliest.__getitem__)
    reads = (_read_runs(beat, some, earliest[some[0]]) for some in batches(jobs, lookups.BATCH))
    finished = defaultdict(list)
    for found in await together(map(attempt, reads)):
        for job, run in () if isinstance(found, Fault) else found:
            finished[job].append(run)
    return finished


async def _read_runs(beat: BeatReader, jobs: Sequence[str], start: float) -> list[tuple[str, Run]]:
    zone = beat.need_zone()
    columns = ("JOBNAME", *STARTED, *ENDED)
    table = await beat.select(
        f"SELECT {', '.join(columns)} FROM TBTCO WHERE STATUS = 'F'"
        f" AND {since(ENDED, start, zone)} AND JOBNAME IN ( {', '.join(map(literal, jobs))} )"
    )
    rows = rows_of(table, columns)
    return [(row["JOBNAME"], run) for row in rows if (run := run_of(row, zone))]
