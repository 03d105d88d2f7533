"""A backlog: the many conditions of one cause, as one finding with a count, and their ids."""

from collections.abc import Container
from dataclasses import dataclass

from events.model.finding import BACKLOG, Backlogs, Finding, packed
from events.model.state import State, Watch
from events.model.times import say_time
from events.model.types import Event, Gathered
from events.rules.zones import display_zone

ONE_BY_ONE = 1000  # conditions that one check may bring and still tell singly
KEPT_SINGLY = 2 * ONE_BY_ONE  # of those that a task has reported


@dataclass
class _Cause:
    oldest: Finding
    ids: list[str]


class Gathering:
    """Takes conditions one at a time, and keeps no more of them than it must."""

    def __init__(self) -> None:
        self._named: list[Finding] = []
        self._others: list[Finding] = []
        self._causes: dict[str, _Cause] = {}

    def add(self, condition: Finding) -> None:
        if not _may_gather(condition):
            self._named.append(condition)
            return
        if len(self._others) <= ONE_BY_ONE:
            self._others.append(condition)
        cause = self._causes.setdefault(condition.its_cause, _Cause(condition, []))
        cause.ids.append(condition.id)
        if _age(condition) < _age(cause.oldest):
            cause.oldest = condition

    def result(self, taken: Container[str], zone: str) -> tuple[list[Finding], Backlogs]:
        """The findings, and the ids in those that are backlogs. No new id is among `taken`."""
        if len(self._others) <= ONE_BY_ONE:
            return self._named + self._others, {}
        findings, backlogs = list(self._named), {}
        for cause in self._causes.values():
            finding = cause.oldest
            if len(cause.ids) > 1:
                finding = _backlog(cause, taken, zone)
                backlogs[finding.id] = packed(cause.ids)
            findings.append(finding)
        return findings, backlogs


def _may_gather(condition: Finding) -> bool:
    """A thing with a name, such as a job or a queue, is always told by it."""
    is_nameless = bool(condition.group) and not (condition.title or condition.kin)
    return is_nameless and not condition.id.startswith(BACKLOG)


def _age(condition: Finding) -> tuple[float, str]:
    return condition.since or 0, condition.id


def _backlog(cause: _Cause, taken: Container[str], zone: str) -> Finding:
    oldest = cause.oldest
    id = BACKLOG + oldest.id
    while id in taken:  # its oldest row has been in another
        id += "+"
    summary = f"{len(cause.ids)} x {oldest.group}"
    if oldest.since:
        summary += f", the oldest since {say_time(oldest.since, zone)}"
    return Finding(
        id,
        summary,
        oldest.noun,
        since=oldest.since,
        group=oldest.group,
        cause=oldest.cause,
        count=len(cause.ids),
    )


def gather(state: State, watch: Watch, now: float) -> list[Event]:
    """What was told singly becomes a backlog once there is much of it. Nobody is told."""
    if len(watch.conditions) <= KEPT_SINGLY:
        return []
    gathering = Gathering()
    for condition in watch.reported_conditions():
        gathering.add(condition)
    findings, backlogs = gathering.result(watch.conditions, display_zone(state, watch.connection))
    if not backlogs:
        return []
    return [Gathered(now, watch.id, tuple(f for f in findings if f.id in backlogs), backlogs)]
