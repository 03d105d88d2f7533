"""Applies the instructions that code understands. A finding that it cannot tell about is kept."""

from events.model.finding import Dismissal, Finding, Rule, Verdict
from events.model.patterns import matcher
from events.model.state import Watch
from events.model.task import Task
from events.model.times import show_duration
from events.model.types import Event, Judged


def sift(watch: Watch, task: Task, now: float) -> list[Event]:
    """What is left goes to the model, if that has instructions of its own."""
    rules = [rule for rule in watch.assignment.rules if rule.instruction in task.instructions]
    if not any(rule.sifts for rule in rules):
        return []
    dismissed, kept = [], []
    for id, finding in watch.unjudged.items():
        found = [each for rule in rules if (each := _dismissal(rule, finding, now))]
        if found:
            dismissed.append(max(found, key=lambda each: each.again_at or float("inf")))
        elif not watch.assignment.judged:
            kept.append(id)
    ids = (*kept, *(each.finding for each in dismissed))
    verdict = Verdict(tuple(kept), tuple(dismissed))
    return [Judged(now, watch.id, ids, verdict, by="code")] if ids else []


def _dismissal(rule: Rule, finding: Finding, now: float) -> Dismissal | None:
    if not rule.sifts or finding.count > 1:  # a backlog's rows differ
        return None
    if rule.tests:
        facts = finding.facts or {}
        if not all(field in facts for fields, _ in rule.tests for field in fields):
            return None
        if _fits(rule, facts) != rule.keeps:
            reason = "It fits" if not rule.keeps else "It does not fit"
            return Dismissal(finding.id, rule.instruction, reason)
    if rule.least_age and finding.since and finding.occurred is None:
        old_at = finding.since + rule.least_age
        if now < old_at:
            reason = f"It has not yet lasted {show_duration(rule.least_age)}"
            return Dismissal(finding.id, rule.instruction, reason, again_at=old_at)
    return None


def _fits(rule: Rule, facts: dict[str, tuple[str, ...]]) -> bool:
    for fields, patterns in rule.tests:
        texts = (text for field in fields for text in facts[field])
        if not any(map(matcher(patterns), texts)):
            return False
    return True
