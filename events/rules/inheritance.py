"""What was reported while it had no incident, as in format 1, gets one. Nobody is told."""

from collections.abc import Iterator

from msgspec.structs import replace

from events.model.incident import PROBLEM, Mention
from events.model.state import State, Watch
from events.model.text import one_line
from events.model.types import IncidentsInherited
from events.rules import episodes, health
from events.rules.alerts import make_alert


def everything(state: State, now: float) -> Iterator[IncidentsInherited]:
    for watch in state.tasks.values():
        if watch.has_orphans:
            yield conditions(state, watch, now)
    for subject, failing in state.health.items():
        if failing.told and state.incident(subject, PROBLEM) is None:
            untold = replace(health.problem(state, subject, now), at=min(failing.since, now))
            mention = episodes.of_problem(state, untold, failing.fault.message)
            yield IncidentsInherited(now, replace(untold, mentions=(mention,)))


def conditions(state: State, watch: Watch, now: float) -> IncidentsInherited:
    untold = make_alert(state, min(watch.notified_at or now, now), "finding", "", "", watch=watch)
    mentions = []
    for cause, findings in episodes.by_cause(watch.reported_conditions()).items():
        known = state.incident(untold.subject, cause)
        if known and known.is_open:
            episode = known.episode
        else:
            episode = episodes.begin(state, untold, episodes.name_of(watch, findings), is_new=True)
        detail = one_line(findings[-1].summary)
        mentions.append(Mention(episode=episode, count=len(findings), detail=detail))
    return IncidentsInherited(now, replace(untold, mentions=tuple(mentions)))
