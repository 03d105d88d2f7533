"""Jobs that must have finished by a time. A deadline's warning and its miss are one finding."""

from collections.abc import Sequence
from itertools import islice, pairwise, takewhile
from statistics import median
from typing import NamedTuple

from events.model.errors import Trouble
from events.model.finding import Finding, Reading, Run, Window
from events.model.patterns import matcher
from events.model.policy import Capability
from events.model.schedule import Schedule
from events.model.text import one_line
from events.model.times import DAY, HOUR, MINUTE, iso, local, moments, show_duration
from heartbeat.checks import job_history
from heartbeat.checks.beat import BeatReader, batches, together
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import like
from heartbeat.checks.job_history import ENDED, STARTED
from heartbeat.checks.rows import Row, rows_of, since, wall_clock

BATCH = 50
FEWEST_RUNS = 3  # to warn by
ALWAYS_LATE_FOR = 6 * HOUR  # after a deadline, or a quarter of the time to the next
OFTEN = 2 * HOUR  # between deadlines, up to which no run counts as late
CATCHES_UP_FOR = 7 * DAY  # as SAP deletes the rows of old jobs
MOST_CAUGHT_UP = 50
_COLUMNS = ("JOBNAME", "STATUS", *STARTED, *ENDED)


class Duty(NamedTuple):
    """What one task asks of one job."""

    name: str  # a pattern
    zone: str
    times: tuple[float, ...]  # two for the periods before, those to judge, and the next
    judged_until: float  # by an earlier check
    reach: float  # how long before a deadline a run may start, and count for it


class Runs(NamedTuple):
    finished: list[Run]
    aborted: list[Run]
    running: list[float]  # their starts
    cut: bool


class Standing(NamedTuple):
    """What the job has done for one deadline that it has not met."""

    deadline: float
    started: float | None  # the run that is under way
    aborted: Run | None
    last_good: Run | None


class Deadlines:
    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {"TBTCO": _COLUMNS}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        wanted = [
            [_duty(beat, name, filters.by, window) for name in filters.get("name")]
            for filters, window in asks
            if filters.by
        ]
        # By time, so that one monthly deadline does not widen the reads for all others.
        duties = sorted({duty for some in wanted for duty in some}, key=lambda duty: duty.times)
        runs: dict[Duty, Runs] = {}
        for found in await together(_runs(beat, some) for some in batches(duties, BATCH)):
            runs |= found
        judged = await together(_findings(beat, duty, runs[duty]) for duty in duties)
        findings = dict(zip(duties, judged, strict=True))
        return [
            Reading(
                tuple(finding for duty in some for finding in findings[duty]),
                cut=any(runs[duty].cut for duty in some),
            )
            for some in wanted
        ]


def _duty(beat: BeatReader, name: str, by: Schedule, window: Window) -> Duty:
    """A first check judges the latest deadline, and a later one all that have passed since."""
    zone = by.zone or beat.shown_in or beat.system_zone or beat.need_zone()
    judged_until = 0.0 if window.capped or window.widened else window.read_until or 0
    start = max(judged_until, beat.now - CATCHES_UP_FOR) if judged_until else beat.now
    passed = takewhile(lambda time: time <= beat.now, by.after(start, zone))
    times = [*islice(passed, MOST_CAUGHT_UP)]
    latest, following = by.latest(beat.now, zone), next(by.after(beat.now, zone), None)
    if latest is None or following is None:
        raise Trouble("setup", "Its deadline comes too seldom to be judged.")
    if latest not in times:
        times = [latest]
    for _ in range(2):
        times.insert(0, by.latest(times[0] - 1, zone) or 0)
    # Saturday's run does not meet Monday's deadline, where there is one on each weekday.
    coming = islice(by.after(beat.now, zone), 8)
    shortest = min((later - time for time, later in pairwise(coming)), default=DAY)
    return Duty(name, zone, (*times, following), judged_until, max(shortest, DAY) + HOUR)


async def _runs(beat: BeatReader, duties: Sequence[Duty]) -> dict[Duty, Runs]:
    zone = beat.need_zone()
    ended = since(ENDED, min(duty.times[0] for duty in duties), zone)
    table = await beat.select(
        f"SELECT {', '.join(_COLUMNS)} FROM TBTCO"
        f" WHERE ( STATUS = 'R' OR ( STATUS IN ( 'F', 'A' ) AND {ended} ) )"
        f" AND {like(['JOBNAME'], [duty.name for duty in duties])}"
    )
    if table.cut and len(duties) > 1:
        alone = await together(_runs(beat, [duty]) for duty in duties)
        return {duty: runs for one in alone for duty, runs in one.items()}
    rows = rows_of(table, _COLUMNS)
    return {duty: _runs_among(rows, duty.name, zone, table.cut) for duty in duties}


def _runs_among(rows: list[Row], name: str, zone: str, cut: bool) -> Runs:
    runs = Runs([], [], [], cut)
    fits = matcher((name,))
    for row in (row for row in rows if fits(row["JOBNAME"])):
        if row["STATUS"] != "R" and (run := job_history.run_of(row, zone)):
            (runs.finished if row["STATUS"] == "F" else runs.aborted).append(run)
        elif row["STATUS"] == "R" and (started := wall_clock(row, STARTED)):
            runs.running.append(moments(started, zone)[0])
    runs.finished.sort()
    return runs


def _opens(finished: list[Run], earlier: float, last: float, deadline: float) -> float:
    """A run that starts before this is late for the last deadline, and not early for this one."""
    period = deadline - last
    if period <= OFTEN:
        return last
    opens = last + min(period / 4, ALWAYS_LATE_FOR)
    if any(earlier < run.ended <= last for run in finished):
        return opens
    # The last one had no run at all, so the first since then makes up for it.
    rerun = next((run for run in finished if run.ended > last), None)
    if rerun and rerun.started < last + period / 2:
        return max(opens, rerun.started + 1)
    return opens


async def _findings(beat: BeatReader, duty: Duty, runs: Runs) -> list[Finding]:
    if runs.cut:  # a row that is missing proves nothing then
        return []
    findings = []
    for earlier, (last, deadline) in zip(duty.times, pairwise(duty.times[1:]), strict=False):
        opens = max(_opens(runs.finished, earlier, last, deadline), deadline - duty.reach)
        if _is_met(runs, opens, deadline):
            continue
        standing = _standing(runs, opens, deadline)
        late = next((run for run in runs.finished if run.ended > deadline), None)
        if deadline > beat.now:
            findings += await _warning(beat, duty, standing)
        elif late is None:
            findings.append(_missed(beat, duty, standing))
        elif deadline > duty.judged_until:
            findings.append(_was_late(beat, duty, deadline, late))
    return findings


def _is_met(runs: Runs, opens: float, deadline: float) -> bool:
    """The last run to end before it decides, as a good one before that may be a stray."""
    in_time = (run for run in runs.finished if run.started >= opens and run.ended <= deadline)
    good = max(in_time, default=None)
    if good is None:
        return False
    return not any(run.started >= good.ended and run.ended <= deadline for run in runs.aborted)


def _standing(runs: Runs, opens: float, deadline: float) -> Standing:
    last_good = max((run for run in runs.finished if run.ended <= deadline), default=None)
    since_good = max(opens, last_good.ended) if last_good else opens
    aborted = (
        run for run in runs.aborted if since_good <= run.started < deadline + ALWAYS_LATE_FOR
    )
    started = min((start for start in runs.running if start >= opens), default=None)
    return Standing(deadline, started, max(aborted, default=None), last_good)


async def _warning(beat: BeatReader, duty: Duty, standing: Standing) -> list[Finding]:
    history = await job_history.recent_runs(beat, like(["JOBNAME"], [duty.name]))
    if len(history) < FEWEST_RUNS:
        return []
    usual = median(map(job_history.length, history))
    if (standing.started or beat.now) + usual <= standing.deadline:
        return []
    how = "has not started"
    if standing.started:
        how = f"started only at {_clock(standing.started, duty)}"
    elif standing.aborted:
        how = f"aborted at {_clock(standing.aborted.ended, duty)}"
    clock = _clock(standing.deadline, duty)
    title = f"{duty.name} {how}. It usually takes {_about(usual)}, so it will miss {clock}"
    summary = f"It is due by {beat.say(standing.deadline)}. {_story(beat, standing)}"
    return [_finding(duty, standing.deadline, title, summary, aborted=bool(standing.aborted))]


def _missed(beat: BeatReader, duty: Duty, standing: Standing) -> Finding:
    summary = f"It was due by {beat.say(standing.deadline)}. {_story(beat, standing)}"
    title = _missed_title(duty, standing.deadline)
    return _finding(duty, standing.deadline, title, summary, aborted=bool(standing.aborted))


def _missed_title(duty: Duty, deadline: float) -> str:
    return f"Job {duty.name} missed its deadline of {local(deadline, duty.zone):%a %H:%M}"


def _story(beat: BeatReader, standing: Standing) -> str:
    sentences = []
    if standing.aborted:
        sentences.append(f"A run aborted at {beat.say(standing.aborted.ended)}")
    if standing.started:
        sentences.append(f"One has run since {beat.say(standing.started)}")
    if not (sentences or standing.last_good):
        return "No job of that name has run lately"
    sentences = sentences or ["No run has started"]
    if standing.last_good:
        sentences.append(f"The last good one ended at {beat.say(standing.last_good.ended)}")
    return ". ".join(sentences)


def _was_late(beat: BeatReader, duty: Duty, deadline: float, run: Run) -> Finding:
    """It is over by now, and so opens no incident."""
    title = f"{_missed_title(duty, deadline)}, and has finished"
    summary = f"It was due by {beat.say(deadline)}, and finished at {beat.say(run.ended)}"
    return _finding(duty, deadline, title, summary, welcome=True)


def _finding(
    duty: Duty,
    deadline: float,
    title: str,
    summary: str,
    *,
    welcome: bool = False,
    aborted: bool = False,
) -> Finding:
    """An abort after a warning is told too, as somebody must now start the job again."""
    cause = f"deadline:{duty.name.upper()}"
    return Finding(
        f"{cause}|{iso(deadline)}{'|aborted' if aborted else ''}",
        one_line(summary),
        "missed deadline(s)",
        title=one_line(title),
        cause=cause,
        welcome=welcome,
    )


def _clock(at: float, duty: Duty) -> str:
    return f"{local(at, duty.zone):%H:%M}"


def _about(seconds: float) -> str:
    minutes = round(seconds / MINUTE)
    return f"{minutes} minutes" if 2 <= minutes < 120 else show_duration(seconds)


DEADLINES = Deadlines()
