"""Jobs that did not run. The finding is a row that is missing, so a cut read proves nothing."""

from collections.abc import Sequence
from functools import partial

from events.model.finding import Finding, Reading
from events.model.patterns import matcher
from events.model.policy import Capability
from events.model.times import moments, show_duration
from heartbeat.checks.beat import BeatReader, batches, together
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import like
from heartbeat.checks.rows import rows_of, since, wall_clock

BATCH = 50
_ENDED = ("ENDDATE", "ENDTIME")
_COLUMNS = ("JOBNAME", *_ENDED)

Due = tuple[str, float]  # a name pattern, and the period in which such a job must have finished


class MissingJobs:
    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {"TBTCO": _COLUMNS}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        wanted = [[(name, f.within or 0) for name in f.get("name")] for f, _ in asks]
        dues = list(dict.fromkeys(due for some in wanted for due in some))
        found = await together(map(partial(_missing, beat), batches(dues, BATCH)))
        missing = {due: _finding(*due) for some in found for due in some}
        return [Reading(tuple(missing[due] for due in some if due in missing)) for some in wanted]


async def _missing(beat: BeatReader, dues: Sequence[Due]) -> list[Due]:
    zone, start = beat.need_zone(), beat.now - max(period for _, period in dues)
    table = await beat.select(
        f"SELECT {', '.join(_COLUMNS)} FROM TBTCO WHERE STATUS = 'F'"
        f" AND {since(_ENDED, start, zone)} AND {like(['JOBNAME'], [name for name, _ in dues])}"
    )
    last: dict[str, float] = {}
    for row in rows_of(table, _COLUMNS):
        if wall := wall_clock(row, _ENDED):
            last[row["JOBNAME"]] = max(last.get(row["JOBNAME"], 0), moments(wall, zone)[1])
    unseen = [
        (name, period)
        for name, period in dues
        if not any(at >= beat.now - period and matcher((name,))(job) for job, at in last.items())
    ]
    if table.cut and len(dues) > 1:
        return [due for one in await together(_missing(beat, [d]) for d in unseen) for due in one]
    return unseen


def _finding(name: str, period: float) -> Finding:
    summary = f"No job named {name} has finished in the last {show_duration(period)}"
    title = f"Job {name} did not run"
    id = f"not-run:{name.upper()}"
    return Finding(id, summary, "missing job(s)", title=title, cause=id)


MISSING_JOBS = MissingJobs()
