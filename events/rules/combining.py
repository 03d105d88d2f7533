"""Several alerts as one message, worst first. Each incident is in it once, as it now stands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from events.model.alert import FINDINGS_SHOWN, RANKS, Alert, how_to_acknowledge
from events.model.incident import Mention
from events.model.text import counted, one_line, with_system
from events.model.times import say_time
from events.rules.routing import is_about_channel

IN_FULL = 5  # sections; with more, all but the first are one line
LISTED = 50


@dataclass
class _Section:
    alert: Alert  # the latest in it
    title: str
    lines: list[str]
    is_news: bool
    incidents: list[str] = field(default_factory=list)


def combined(id: str, alerts: Sequence[Alert], zone: str) -> Alert:
    """`alerts` are oldest first."""
    sections = _worst_first(_sections(alerts, zone))
    lead = sections[0].alert
    one_system = len({alert.connection for alert in alerts}) == 1
    titles = [section.title if one_system else _with_system(section) for section in sections]
    more = f" (+{len(sections) - 1} more)" if sections[1:] else ""
    mentions = {m.episode.incident: m for alert in alerts for m in alert.mentions}
    findings = (finding for alert in alerts for finding in alert.findings)
    return replace(
        lead,
        id=id,
        at=alerts[-1].at,
        priority=min((alert.priority for alert in alerts), key=RANKS.__getitem__),
        title=one_line(titles[0], 180) + more,
        body="\n".join(_body(alerts, sections, titles)).strip(),
        task=lead.task if len({alert.task for alert in alerts}) == 1 else None,
        connection=lead.connection if one_system else None,
        count=_findings_in(alerts),
        findings=tuple(islice(findings, FINDINGS_SHOWN)),
        private=any(alert.private for alert in alerts),
        mentions=tuple(mentions.values()),
        task_name="",
        notice=None if sections[1:] else lead.notice,
        parts=tuple(alert.id for alert in alerts),
    )


def _findings_in(alerts: Sequence[Alert]) -> int:
    return sum(alert.count for alert in alerts if not alert.notice)


def _with_system(section: _Section) -> str:
    return with_system(section.title, section.alert.connection)


def _sections(alerts: Sequence[Alert], zone: str) -> list[_Section]:
    """An alert stands as it is, unless another is about one of its incidents."""
    times_mentioned = Counter(id for alert in alerts for id in alert.incidents)
    sections = []
    histories: dict[str, list[tuple[Alert, Mention]]] = {}
    for alert in alerts:
        if all(times_mentioned[id] == 1 for id in alert.incidents):
            lines = alert.details.splitlines()
            sections.append(_Section(alert, alert.title, lines, alert.is_news, alert.incidents))
            continue
        for mention in alert.mentions:
            histories.setdefault(mention.episode.incident, []).append((alert, mention))
        if not alert.notice and alert.count > sum(m.count for m in alert.mentions):
            # It also holds findings of no incident, such as a release.
            sections.append(_Section(alert, alert.title, alert.details.splitlines(), True))
    return sections + [_folded(history, zone) for history in histories.values()]


def _folded(history: list[tuple[Alert, Mention]], zone: str) -> _Section:
    last, mention = history[-1]
    growth = [(alert, m) for alert, m in history if alert.kind == "finding" and not alert.notice]
    escalations = [alert for alert, _ in history if alert.notice == "escalation"]
    is_news = bool(escalations) or any(m.news for _, m in history)
    count = sum(m.count for _, m in growth)

    if last.kind == "resolved":
        lines = [f"Not told before: {counted(count, 'finding(s)')}."] if growth else []
        return _Section(last, mention.detail, lines, is_news=True)
    if escalations and not last.is_an_ending:  # this channel knows of nothing before
        notice = escalations[-1]
        return _Section(notice, mention.title, notice.details.splitlines(), True, notice.incidents)
    if last.notice or not growth:
        return _Section(last, last.title, last.details.splitlines(), is_news, last.incidents)
    lines = [mention.detail]
    if last.runbook:
        lines.append(f"Runbook: {last.runbook}")
    first, its_mention = growth[0]
    since = say_time(first.at, zone)
    title = mention.episode.named_since(count, since, more=its_mention.news != "opened")
    return _Section(last, title, lines, is_news, [mention.episode.incident])


def _worst_first(sections: list[_Section]) -> list[_Section]:
    """An all-clear leads only where there is no bad news. A channel's own trouble is last."""
    has_bad_news = any(s.is_news and not s.alert.is_an_ending for s in sections)

    def rank(section: _Section) -> tuple[int, ...]:
        alert = section.alert
        return (
            is_about_channel(alert),
            alert.is_an_ending == has_bad_news,
            RANKS[alert.priority],
            alert.kind == "finding" and not section.incidents,  # it is over, or good news
            not section.is_news,
            alert.kind != "problem",
        )

    return sorted(sections, key=rank)


def _body(alerts: Sequence[Alert], sections: list[_Section], titles: list[str]) -> list[str]:
    lines = list(sections[0].lines)
    if len(sections) <= IN_FULL:
        for section, title in zip(sections[1:], titles[1:], strict=True):
            lines += ["", title, *(line for line in section.lines if line not in lines)]
    else:
        lines += ["", *_listed(titles[1:])]
    lines.append("")
    if len(sections) > LISTED:
        findings = counted(_findings_in(alerts), "finding(s)")
        lines.append(f"That is {len(alerts)} alerts with {findings}. See: heartbeat alerts")
    still_open = [id for s in sections if not s.alert.is_an_ending for id in s.incidents]
    if still_open:
        lines.append(how_to_acknowledge(still_open))
    return lines


def _listed(titles: list[str]) -> list[str]:
    alike = list(Counter(titles).items())
    lines = [f"- {count} x {title}" if count > 1 else f"- {title}" for title, count in alike]
    left = sum(count for _, count in alike[LISTED:])
    return lines[:LISTED] + ([f"- and {left} more"] if left else [])
