"""New dumps. All tasks share one read of the feed, and each takes its own window from it."""

import math
from collections.abc import Sequence

from events.errors import Fault
from events.finding import LOOK_BACK, Finding, Reading
from events.text import one_line
from events.times import show_time
from heartbeat.checks.beat import Beat, attempt
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters, matcher
from heartbeat.sap.port import Dump, Dumps


class DumpFeed:
    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: Beat, asks: Sequence[Ask]) -> list[Outcome]:
        # What a blind feed hid is looked for again, as far back as repeats are recognised.
        latest = beat.now - LOOK_BACK if beat.blind else math.inf
        wants = [(filters, math.floor(min(w.start(beat.now), latest))) for filters, w in asks]
        feeds = await _feeds(beat, sorted({start for _, start in wants}))
        findings: dict[str, Finding] = {}
        outcomes: dict[tuple[Filters, int], Outcome] = {}
        for filters, start in dict.fromkeys(wants):
            if isinstance(feed := feeds[start], Fault):
                outcomes[filters, start] = feed
                continue
            dumps = _matching([dump for dump in feed.dumps if dump.at >= start], filters)
            findings |= {d.id: _finding(d, beat) for d in dumps if d.id not in findings}
            outcomes[filters, start] = Reading(tuple([findings[d.id] for d in dumps]), feed.cut)
        return [outcomes[want] for want in wants]


async def _feeds(beat: Beat, starts: list[int]) -> dict[int, Dumps | Fault]:
    """The earliest read serves all later starts, unless it is cut or fails."""

    async def read(since: int) -> Dumps | Fault:
        return await attempt(beat.ask(lambda: beat.sap.dumps(since, beat.cap)))

    feeds: dict[int, Dumps | Fault] = {}
    feed = None
    for start in starts:
        if not isinstance(feed, Dumps) or feed.cut:
            feed = await read(start)
        feeds[start] = feed
    return feeds


def _matching(dumps: list[Dump], filters: Filters) -> list[Dump]:
    for field, patterns in filters.lists if dumps else ():
        fits = matcher(patterns)
        if field == "exclude":
            dumps = [dump for dump in dumps if not (fits(dump.error) or fits(dump.program))]
        else:
            dumps = [dump for dump in dumps if fits(getattr(dump, field))]
    return dumps


def _finding(dump: Dump, beat: Beat) -> Finding:
    group = f"{dump.error or 'Unknown error'} in {dump.program or 'an unknown program'}"
    who = f", user {dump.user}" if dump.user else ""
    client = f", client {dump.client}" if dump.client else ""
    when = show_time(dump.at, beat.zone_if_known or "UTC", seconds=True)
    summary = f"{group} at {when}{who}{client}{f': {dump.text}' if dump.text else ''}"
    return Finding(dump.id, one_line(summary), "dump(s)", dump.at, group=one_line(group))


DUMPS = DumpFeed()
