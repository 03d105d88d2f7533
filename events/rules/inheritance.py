"""What was reported before, is still there and has no incident, gets one. No alert is raised."""

from collections.abc import Iterator

from msgspec.structs import replace

from events.model.alert import Alert
from events.model.finding import Finding, total
from events.model.incident import PROBLEM, Mention
from events.model.state import State, Watch
from events.model.text import one_line
from events.model.types import IncidentsInherited
from events.rules import episodes, health
from events.rules.alerts import make_alert


def everything(state: State, now: float) -> Iterator[IncidentsInherited]:
    """From a format 1 log. These reach no channel until they grow."""
    for watch in state.tasks.values():
        if watch.has_orphans:
            yield _conditions(state, watch, min(watch.notified_at or now, now), now, quietly=True)
    for subject, failing in state.health.items():
        if failing.told and state.incident(subject, PROBLEM) is None:
            untold = replace(health.problem(state, subject, now), at=min(failing.since, now))
            mention = episodes.of_problem(state, untold, failing.fault.message)
            quiet = replace(mention, news=None)
            yield IncidentsInherited(now, replace(untold, mentions=(quiet,)))


def revive(state: State, watch: Watch, now: float) -> IncidentsInherited:
    """The task is back, or past its threshold again. These are mirrored, and escalate."""
    return _conditions(state, watch, now, now, quietly=False)


def _conditions(
    state: State, watch: Watch, began: float, now: float, *, quietly: bool
) -> IncidentsInherited:
    untold = make_alert(state, began, "finding", "", "", watch=watch)
    mentions = []
    for cause, findings in episodes.by_cause(watch.reported_conditions()).items():
        if cause not in watch.closed:
            mention = _mention(state, watch, untold, findings)
            mentions.append(replace(mention, news=None) if quietly else mention)
    return IncidentsInherited(now, replace(untold, mentions=tuple(mentions)))


def _mention(state: State, watch: Watch, untold: Alert, findings: list[Finding]) -> Mention:
    known = state.incident(untold.subject, findings[0].its_cause)
    news = None if known and known.is_open else episodes.how_it_opens(known, untold.at)
    counted = known.members if known and news != "opened" else {}
    if known and not news:
        episode = known.episode
    else:
        name = episodes.name_of(watch, findings)
        episode = episodes.begin(state, untold, name, is_new=news == "opened")
    count = total(finding for finding in findings if finding.id not in counted)
    return Mention(episode=episode, count=count, detail=one_line(findings[-1].summary), news=news)
