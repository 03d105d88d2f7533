"""Posts to Alertmanager, under labels on which two instances that watch one system agree."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from events.model.alert import Alert, Attempt
from events.model.incident import Labels, Mention
from events.model.times import DAY, HOUR, MINUTE, iso
from heartbeat.channels.http import Post, is_no_web_page
from heartbeat.channels.markup import inert
from heartbeat.channels.series import Request, Series

PATH = "/api/v2/alerts"
BATCH = 200
ONE_BY_ONE = 100  # findings of no incident; more go as their groups
# An open incident outlasts a Heartbeat that is down, which must not pass for an all-clear.
OPEN_FOR = DAY
# What opens no incident fires long enough for a second instance's copy to merge with it.
FIRES_FOR = {"recovery": 10 * MINUTE}
# Alertmanager has passed an alert on within this time, with its default waits.
PASSED_ON_IN = 10 * MINUTE
LATE = MINUTE
SKEW = MINUTE  # between its clock and ours

Entry = dict[str, Any]


class Alertmanager:
    def __init__(self) -> None:
        self._series = Series()
        # Both are of the last few minutes, with the time of their posting.
        self._passing: dict[str, tuple[float, list[Entry]]] = {}  # alerts of no incident
        self._opened_late: dict[str, float] = {}  # episodes

    async def send(self, post: Post, url: str, alert: Alert, now: float) -> Attempt:
        self._forget(now)
        passing = _passing_entries(alert, now)
        entries = [*passing, *self._episode_entries(alert, now)]
        attempt = await self._series.send(post, alert.id, _requests(url, entries), is_no_web_page)
        if passing and attempt.outcome == "delivered":
            self._passing[alert.id] = (now, passing)
        return attempt

    async def refresh(self, post: Post, url: str, alerts: Sequence[Alert], now: float) -> Attempt:
        """It forgets all at a restart, even what it had yet to pass on."""
        self._forget(now)
        entries = [entry for _, some in self._passing.values() for entry in some]
        for alert in alerts:
            self._opened_late.pop(alert.mentions[0].episode.key, None)
            entries.append(_episode_entry(alert, alert.mentions[0], now, now + OPEN_FOR))
        return await Series().send(post, "", _requests(url, entries), is_no_web_page)

    def _episode_entries(self, alert: Alert, now: float) -> list[Entry]:
        if alert.kind == "recovery" and not alert.mentions:  # its problem was closed by hand
            return [_entry(alert, "problem", now, min(alert.at, now), subject=alert.subject)]
        ends = ((mention, self._end_of(alert, mention, now)) for mention in alert.mentions)
        return [_episode_entry(alert, mention, now, end) for mention, end in ends if end]

    def _end_of(self, alert: Alert, mention: Mention, now: float) -> float | None:
        """None where the episode is left to end by itself.

        Out of a backlog, an ending may come right after its beginning, and nobody would hear of
        either. So what begins late fires for a few minutes, unless a refresh finds it still open.
        """
        key = mention.episode.key
        if alert.is_an_ending:
            # Alertmanager ignores an earlier end that is still to come by its own clock.
            past = max(min(mention.episode.began, now), now - SKEW)
            return None if key in self._opened_late else past
        if now - alert.at <= LATE:
            self._opened_late.pop(key, None)
            return now + OPEN_FOR
        if mention.news or alert.notice:
            self._opened_late[key] = now
        return now + PASSED_ON_IN

    def _forget(self, now: float) -> None:
        oldest = now - PASSED_ON_IN
        self._passing = {id: sent for id, sent in self._passing.items() if sent[0] > oldest}
        self._opened_late = {key: at for key, at in self._opened_late.items() if at > oldest}


def _episode_entry(alert: Alert, mention: Mention, now: float, end: float) -> Entry:
    episode = mention.episode
    kind, identity = "finding", {"finding": episode.first}
    if episode.kind == "problem":
        kind, identity = "problem", {"subject": alert.subject}
    if episode.number:
        identity["episode"] = str(episode.number + 1)
    as_it_began = replace(
        alert.about_one(mention),
        at=episode.began,
        priority=episode.priority,
        category=episode.category,
        labels=episode.labels,
    )
    entry = _entry(as_it_began, kind, now, end, **identity)
    entry["annotations"]["incident"] = episode.incident
    return _described(entry, mention.detail)


def _requests(url: str, entries: list[Entry]) -> list[Request]:
    parts = urlsplit(url)
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(PATH) + PATH).geturl()
    starts = range(0, len(entries), BATCH)
    return [Request(url, msgspec.json.encode(entries[start : start + BATCH])) for start in starts]


def _passing_entries(alert: Alert, now: float) -> list[Entry]:
    """For what opens no incident. Their time counts from the attempt, so a late one still fires."""
    end = now + FIRES_FOR.get(alert.kind, HOUR)
    if alert.kind == "finding" and alert.findings:
        return [
            _described(_entry(alert, "finding", now, end, finding=id), text)
            for id, text in _findings_of_no_incident(alert).items()
        ]
    if alert.kind == "resolved" or (alert.mentions and alert.kind != "recovery"):
        return []
    entry = _entry(alert, alert.kind, now, end, subject=alert.subject)
    for mention in alert.mentions:
        if mention.episode.number:
            entry["labels"]["episode"] = str(mention.episode.number + 1)
    return [entry]


def _findings_of_no_incident(alert: Alert) -> dict[str, str]:
    causes = {mention.episode.cause for mention in alert.mentions}
    findings = [f for f in alert.findings if f.welcome or f.its_cause not in causes]
    if len(findings) <= ONE_BY_ONE:
        return {finding.id: finding.summary for finding in findings}
    sizes = Counter(finding.group for finding in findings)
    firsts = {finding.group: finding for finding in reversed(findings)}
    return {f.id: f"{sizes[group]} x {group or f.summary}" for group, f in firsts.items()}


def _described(entry: Entry, description: str) -> Entry:
    entry["annotations"]["description"] = inert(description)
    return entry


def _entry(alert: Alert, kind: str, now: float, end: float, **identity: str) -> Entry:
    labels = {
        "alertname": f"Heartbeat{kind.title()}",
        "kind": kind,
        "priority": alert.priority,
        "connection": alert.connection,
        "category": alert.category,
        "task": alert.task,
        **identity,
    }
    body = inert(alert.text)
    annotations = {
        "summary": inert(alert.headline),
        "description": body,
        "body": body,
    }
    if alert.runbook:
        annotations["runbook"] = alert.runbook
    return {
        "labels": _own_labels(alert.labels) | {name: text for name, text in labels.items() if text},
        "annotations": annotations,
        "startsAt": iso(min(alert.at, now)),
        "endsAt": iso(end),
    }


def _own_labels(labels: Labels) -> Labels:
    """The user's, under names that Alertmanager takes."""
    return {re.sub(r"\W", "_", name): value for name, value in labels.items()}
