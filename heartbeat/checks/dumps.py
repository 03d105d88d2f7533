"""New dumps. All tasks share one read of the feed, and each takes its own window from it."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from events.model.errors import Fault
from events.model.finding import LOOK_BACK, OVERLAP, Finding, Reading, Window
from events.model.patterns import matcher
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import HOUR
from heartbeat.checks.beat import BeatReader, attempt
from heartbeat.checks.check import QUIET, Ask, Outcome
from heartbeat.checks.filters import Filters
from heartbeat.checks.trail import Look
from heartbeat.sap.dumps import FEED_COVERS_FROM_754, joined
from heartbeat.sap.port import Dump, Dumps

SWEEP_EVERY = HOUR
NONE = Dumps([])


class DumpFeed:
    tells_facts = True

    @property
    def needs(self) -> Capability:
        return "dumps"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        look = Look(beat.memory.trails[self], asks, beat.now, SWEEP_EVERY)
        look.sweeps |= beat.blind
        windows = look.windows
        recent = {window: _must_cover(window, beat.now) for window in windows}
        wide = recent
        if look.sweeps:
            wide = {window: math.floor(window.start(beat.now, look.reach)) for window in windows}

        stored = NONE
        if swept := [wide[w] for w in windows if beat.blind or wide[w] < recent[w]]:
            stored = await _stored(beat, min(swept))
        # A feed that has lost its right is empty, and gives no error. So it is read from when it
        # last showed anything, which costs nothing if there really was nothing.
        back_to = min(recent.values())
        if not stored.dumps:
            back_to = min(*wide.values(), *(_proven_at(beat, window) for window in windows))
        feeds = await _feeds(beat, sorted(set(recent.values())), back_to)

        readings = _Readings(beat, feeds, stored)
        outcomes = []
        for filters, window in asks:
            start = min(wide[window], max(window.proven_until or math.inf, back_to))
            outcomes.append(readings.of(filters, recent[window], start))
        shown = stored.dumps or any(isinstance(f, Dumps) and f.dumps for f in feeds.values())
        return look.finish(outcomes, proven_at=beat.now - OVERLAP if shown else back_to)


def _must_cover(window: Window, now: float) -> int:
    """A source that cannot go back this far gives a cut result."""
    start = window.start(now)
    if window.waited:  # what came before the task began, and is over a day old, is only a wish
        start = max(start, now - max(window.waited, LOOK_BACK))
    return math.floor(start)


def _proven_at(beat: BeatReader, window: Window) -> int:
    mark = beat.memory.trails[DUMPS].mark_for(window)
    proven_at = mark.proven_at if mark else window.proven_until or beat.now
    return math.floor(max(proven_at, beat.now - FEED_COVERS_FROM_754))


async def _stored(beat: BeatReader, since: float) -> Dumps:
    """Where the table cannot be read, the feed must do."""
    found = await attempt(beat.ask(lambda: beat.sap.stored_dumps(since, beat.cap), optional=True))
    return NONE if isinstance(found, Fault) else found


async def _feeds(beat: BeatReader, starts: list[int], back_to: int) -> dict[int, Dumps | Fault]:
    """The earliest read serves all later starts, unless it is cut or fails."""

    async def read(since: int) -> Dumps | Fault:
        further = back_to if since == starts[0] else since
        return await attempt(beat.ask(lambda: beat.sap.dumps(since, beat.cap, further)))

    feeds: dict[int, Dumps | Fault] = {}
    feed = None
    for start in starts:
        if not isinstance(feed, Dumps) or feed.cut:
            feed = await read(start)
        feeds[start] = feed
    return feeds


class _Readings:
    """Each dump is worded once, and each reading made once, for all tasks."""

    def __init__(self, beat: BeatReader, feeds: dict[int, Dumps | Fault], stored: Dumps) -> None:
        self._beat, self._feeds, self._stored = beat, feeds, stored
        self._joined: dict[int, list[Dump]] = {}  # by the id of the read, which tasks share
        self._findings: dict[str, Finding] = {}
        self._made: dict[tuple[Filters, int, float], Outcome] = {}

    def of(self, filters: Filters, recent: int, start: float) -> Outcome:
        feed = self._feeds[recent]
        if isinstance(feed, Fault):
            return feed
        if not (feed.dumps or feed.cut or self._stored.dumps):
            return QUIET
        if (filters, recent, start) not in self._made:
            self._made[filters, recent, start] = self._reading(filters, feed, start)
        return self._made[filters, recent, start]

    def _reading(self, filters: Filters, feed: Dumps, start: float) -> Reading:
        stored = self._stored
        dumps = feed.dumps
        if stored.dumps:
            if id(feed) not in self._joined:
                self._joined[id(feed)] = joined(feed.dumps, stored.dumps)
            dumps = self._joined[id(feed)]
        dumps = _matching([dump for dump in dumps if dump.at >= start], filters)
        for dump in dumps:
            if dump.id not in self._findings:
                self._findings[dump.id] = _finding(dump, self._beat)
        findings = [self._findings[dump.id] for dump in dumps]
        if filters.with_facts:
            facts = (filters.facts(error=d.error, program=d.program, user=d.user) for d in dumps)
            findings = [replace(f, facts=told) for f, told in zip(findings, facts, strict=True)]
        return Reading(tuple(findings), feed.cut or stored.cut)


def _matching(dumps: list[Dump], filters: Filters) -> list[Dump]:
    for field, patterns in filters.lists if dumps else ():
        fits = matcher(patterns)
        if field == "exclude":
            dumps = [dump for dump in dumps if not (fits(dump.error) or fits(dump.program))]
        else:
            dumps = [dump for dump in dumps if fits(getattr(dump, field))]
    return dumps


def _finding(dump: Dump, beat: BeatReader) -> Finding:
    group = f"{dump.error or 'Unknown error'} in {dump.program or 'an unknown program'}"
    who = f", user {dump.user}" if dump.user else ""
    client = f", client {dump.client}" if dump.client else ""
    when = beat.say(dump.at, seconds=True)
    summary = f"{group} at {when}{who}{client}{f': {dump.text}' if dump.text else ''}"
    return Finding(
        dump.id,
        one_line(summary),
        "dump(s)",
        dump.at,
        group=one_line(group),
        kin=dump.kin,
        naming=dump.naming,
    )


DUMPS = DumpFeed()
