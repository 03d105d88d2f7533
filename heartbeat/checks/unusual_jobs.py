"""Running jobs that take far longer than their own recent runs."""

from collections.abc import Sequence

from msgspec.structs import replace

from events.model.finding import Finding, Reading
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import MINUTE, show_duration
from heartbeat.checks import job_history, scans
from heartbeat.checks.beat import BeatReader, together
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import NO_FILTERS, Filters
from heartbeat.checks.job_history import LEAST_EXCESS, Usual
from heartbeat.checks.rows import cells_of
from heartbeat.checks.scan_rows import ScanRows
from heartbeat.checks.scope import Want
from heartbeat.sap.port import Select
from heartbeat.sap.sql import literal
from heartbeat.sap.statements import trusted

_RUNNING = replace(
    scans.RUNNING_JOBS,
    job="JOBNAME",
    summary="Job {JOBNAME} ({JOBCOUNT}) has run since {when}[, scheduled by {SDLUNAME}]",
)


class UnusualJobs:
    tells_facts = True

    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {"TBTCO": (*_RUNNING.columns, *job_history.ENDED)}

    def query_for_the_gate(self, beat: BeatReader, asks: Sequence[Ask]) -> Select:
        return trusted("TBTCO", "JOBNAME", _RUNNING.tests(_old_enough(beat, asks), beat))

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        if await beat.is_empty(self):
            return [QUIET] * len(asks)
        table = await _RUNNING.select(beat, _old_enough(beat, asks), _RUNNING.columns, None)
        beat.gate.note(self, is_empty=not table.rows)
        rows = ScanRows(_RUNNING, beat, cells_of(table, _RUNNING.columns), table.cut)
        running = {filters: rows.findings(Want(filters)) for filters, _ in asks}
        usuals = await _usuals(beat, [job for jobs in running.values() for job in jobs])
        readings = {}
        for filters, jobs in running.items():
            judged = (_judged(job, usuals[job.id], filters, beat.now) for job in jobs)
            readings[filters] = Reading(tuple(filter(None, judged)), table.cut)
        return [readings[filters] for filters, _ in asks]


def _old_enough(beat: BeatReader, asks: Sequence[Ask]) -> Want:
    fixed = [filters.older_than for filters, _ in asks if filters.older_than is not None]
    return Want(NO_FILTERS, end=beat.now - min([LEAST_EXCESS, *fixed]))


async def _usuals(beat: BeatReader, jobs: list[Finding]) -> dict[str, Usual | None]:
    """A run keeps its limit, or a newer history could clear it while it still runs."""
    known = beat.memory.usuals
    names = list({job.job for job in jobs if job.id not in known})
    reads = (job_history.recent_runs(beat, f"JOBNAME = {literal(name)}") for name in names)
    histories = dict(zip(names, await together(reads), strict=True))
    usuals = {}
    for job in jobs:
        if job.id in known:
            usuals[job.id] = known[job.id]
        else:
            usuals[job.id] = job_history.usual(histories[job.job], job.since or 0, beat.need_zone())
    beat.memory.usuals = usuals
    return usuals


def _judged(job: Finding, usual: Usual | None, filters: Filters, now: float) -> Finding | None:
    limit = usual.limit if usual else filters.older_than
    if limit is None or job.since is None or now - job.since < limit:
        return None
    so_far = show_duration((now - job.since) // MINUTE * MINUTE)
    title = f"Job {job.job} has run for over {so_far}"
    verdict = "It has too few past runs to go by"
    if usual:
        title += f", and usually takes {show_duration(usual.seconds)}"
        verdict = f"It usually takes {show_duration(usual.seconds)}"
    summary = one_line(f"{job.summary}, for over {so_far}. {verdict}")
    return replace(job, title=one_line(title), summary=summary, job="")


UNUSUAL_JOBS = UnusualJobs()
