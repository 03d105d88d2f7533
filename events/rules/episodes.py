"""Which incidents an alert opens or adds to, and when that is news."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from events.model import subjects
from events.model.alert import Alert
from events.model.finding import BACKLOG, Finding, total
from events.model.incident import PROBLEM, Episode, Incident, IncidentKind, Mention, News
from events.model.state import State, Watch
from events.model.text import one_line
from events.model.times import HOUR, elapsed
from events.rules import recurrence

REOPENS_FOR = HOUR
LULL = HOUR  # without a finding, after which the next one is news
SURGE = 10  # times as fast, and at least so many findings in one alert


def of_findings(state: State, watch: Watch, alert: Alert) -> tuple[Mention, ...]:
    mentions = []
    for findings in by_cause(alert.findings).values():
        mention = _mention(state, watch, alert, findings)
        if mention:
            mentions.append(mention)
    return tuple(mentions)


def of_problem(state: State, alert: Alert, detail: str, *, is_worse: bool = False) -> Mention:
    known = state.incident(alert.subject, PROBLEM)
    news: News | None = None
    if known is None or not known.is_open:
        news = how_it_opens(known, alert.at)
    elif is_worse:
        news = "worse"
    if known and not news:
        episode = known.episode
    else:
        name = Name(PROBLEM, "problem", alert.title)
        episode = begin(state, alert, name, is_new=news == "opened")
    return Mention(episode=episode, count=1, size=1, detail=one_line(detail), news=news)


def has_returned(state: State, watch: Watch, findings: Iterable[Finding], now: float) -> bool:
    """Whether one of these reopens an incident. An all-clear must not stand through a cooldown."""
    of_task = state.incidents.get(subjects.task(watch.id))
    if not of_task:
        return False
    present = (f for f in findings if not (f.welcome or watch.has_cleared(f)))
    return any(_may_reopen(of_task.get(finding.its_cause), now) for finding in present)


def by_cause(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        if not finding.welcome:
            groups[finding.its_cause].append(finding)
    return groups


def _may_reopen(incident: Incident | None, now: float) -> bool:
    if incident is None or incident.resolved_at is None:
        return False
    if incident.resolution in ("closed", "unwatched"):
        return False
    return elapsed(incident.resolved_at, now) <= REOPENS_FOR


def _mention(state: State, watch: Watch, alert: Alert, findings: list[Finding]) -> Mention | None:
    known = state.incident(alert.subject, findings[0].its_cause)
    present = [finding for finding in findings if not watch.has_cleared(finding)]
    is_open = known is not None and known.is_open
    if not (present or is_open):
        return None
    rate = _rate(state, watch, known if is_open else None, findings, alert.at)
    news = _news(watch, known, findings, rate, alert.at) if present else None
    if known and not news:
        episode = known.episode
    else:
        episode = begin(state, alert, name_of(watch, present), is_new=news == "opened")
    # What opens an incident may be a backlog, whose pace says little. The next alert's does.
    sets_the_pace = news or (known and known.alerts == 1)
    return Mention(
        episode=episode,
        count=total(findings),
        size=_size(None if news == "opened" else known, episode, findings, present),
        detail=_detail(findings),
        news=news,
        rate=rate if sets_the_pace else 0,
    )


def _detail(findings: list[Finding]) -> str:
    """The latest, or the latest whose cause is known."""
    explained = [finding for finding in findings if finding.why]
    if explained:
        return one_line(f"{explained[-1].summary}. Why: {explained[-1].why}", 1000)
    return one_line(findings[-1].summary)


def how_it_opens(known: Incident | None, now: float) -> News:
    return "returned" if _may_reopen(known, now) else "opened"


def _news(
    watch: Watch, known: Incident | None, findings: list[Finding], rate: float, now: float
) -> News | None:
    if known is None or not known.is_open:
        return how_it_opens(known, now)
    if known.alerts == 0:  # nobody has been told of it as an incident
        return "after-a-lull"
    is_a_flap = known.flaps and known.clear_since is not None
    fresh = [finding for finding in findings if finding.id not in watch.held]
    lull = known.lull_until(now, fresh) if fresh else known.lull
    if lull >= LULL and not is_a_flap:
        return "after-a-lull"
    if total(findings) >= SURGE and rate >= SURGE * known.rate * 0.9:  # beats are not quite even
        return "faster"
    return None


def _rate(
    state: State, watch: Watch, known: Incident | None, findings: list[Finding], now: float
) -> float:
    interval = recurrence.interval(state, watch.task) if watch.task else state.policy.every
    if known:
        since = known.grown_at
    else:
        since = min((finding.time for finding in findings if finding.time), default=now)
    return float(f"{total(findings) * HOUR / max(now - since, interval):.3g}")


def _size(
    known: Incident | None, episode: Episode, findings: list[Finding], present: list[Finding]
) -> int:
    if episode.kind == "conditions":
        return total(present) + (known.left if known else 0)
    return total(findings) + (known.count if known else 0)


class Name(NamedTuple):
    cause: str
    kind: IncidentKind
    title: str
    noun: str = ""
    first: str = ""


def name_of(watch: Watch, findings: Sequence[Finding]) -> Name:
    """For findings that share a cause."""
    first = _first(findings)
    kind: IncidentKind = "conditions"
    if first.occurred is not None:
        kind = "job" if first.job else "occurrences"
    title, noun = first.title, ""
    if not title and first.cause:
        title = first.summary
    elif not title:
        title, noun = first.group or watch.name, first.noun
    return Name(first.its_cause, kind, one_line(title, 160), noun, first.id.removeprefix(BACKLOG))


def _first(findings: Sequence[Finding]) -> Finding:
    """An instance that reads a day at once must agree on it with one that saw each as it came."""
    newest_first = sorted(
        findings, key=lambda f: (f.time or 0, f.id.removeprefix(BACKLOG)), reverse=True
    )
    for later, earlier in pairwise(newest_first):
        if later.occurred and earlier.occurred and later.occurred - earlier.occurred >= LULL:
            return later
    return newest_first[-1]


def begin(state: State, alert: Alert, name: Name, *, is_new: bool) -> Episode:
    before = state.incident(alert.subject, name.cause)
    number = 0
    if before and before.episode.first == name.first:
        number = before.episode.number + 1
    # Nothing of this log is in the key, so two instances that watch one system agree on it.
    about = (alert.subject, alert.connection, name.cause, name.first, number)
    incident = _short_id(f"{state.log_id} {alert.at} {about} {before and before.id}")
    if before and not is_new:
        incident = before.id
    return Episode(
        incident=incident,
        cause=name.cause,
        kind=name.kind,
        title=name.title,
        noun=name.noun,
        began=alert.at,
        first=name.first,
        number=number,
        key=hashlib.sha256(repr(about).encode()).hexdigest()[:20],
        priority=alert.priority,
        category=alert.category,
        labels=alert.labels,
    )


def _short_id(seed: str) -> str:
    """Eight signs, with no l or o to be taken for a digit."""
    text = base64.b32encode(hashlib.sha256(seed.encode()).digest()[:5]).decode()
    return text.lower().replace("l", "8").replace("o", "9")
