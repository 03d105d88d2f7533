"""How findings read to someone who was asleep a minute ago: system, what, how many, since when."""

from collections import Counter
from collections.abc import Sequence

from events.model.finding import Finding
from events.model.state import State, Watch
from events.model.text import counted, one_line
from events.model.times import show_time
from events.rules.zones import display_zone

LINES = 10


def heading(watch: Watch) -> str:
    if watch.connection:
        return one_line(f"{watch.connection.upper()}: {watch.name}")
    return one_line(watch.name)


def findings_title(watch: Watch, findings: Sequence[Finding]) -> str:
    if len(findings) == 1 and findings[0].title and not watch.partial:
        return findings[0].title
    nouns = Counter(finding.noun for finding in findings)
    title = " and ".join(counted(count, f"new {noun}") for noun, count in nouns.items()) + " found"
    if watch.partial:
        title = f"At least {title}"
    if watch.assignment.type in ("query", "agent"):  # "2 new rows found" says nothing by itself
        title = f"{title}: {watch.name}"
    return title


def findings_body(state: State, watch: Watch, findings: Sequence[Finding], notes: list[str]) -> str:
    lines = [heading(watch)]
    times = [finding.time for finding in findings if finding.time]
    if times:
        lines.append(f"Since {show_time(min(times), display_zone(state, watch.connection))}")
    lines += _listed(findings)
    lines += _not_applied(watch, findings)
    if watch.task and watch.task.reason:
        lines.append(f"Watched because: {one_line(watch.task.reason)}")
    return "\n".join([*lines, *notes])


def _listed(findings: Sequence[Finding]) -> list[str]:
    """A storm is listed by its causes."""
    groups = Counter(finding.group for finding in findings)
    if len(findings) > LINES and "" not in groups:
        largest = groups.most_common(LINES)
        lines = [f"- {count} x {one_line(group)}" for group, count in largest]
        listed = sum(count for _, count in largest)
    else:
        lines = [f"- {one_line(finding.summary)}" for finding in findings[:LINES]]
        listed = len(lines)
    if listed < len(findings):
        lines.append(f"- and {len(findings) - listed} more")
    return lines


def _not_applied(watch: Watch, findings: Sequence[Finding]) -> list[str]:
    reasons = [watch.unapplied[finding.id] for finding in findings if finding.id in watch.unapplied]
    if not reasons:
        return []
    note = "Note: instructions not applied"
    if len(reasons) < len(findings):
        note += f" to {len(reasons)} of these"
    return [f"{note}. {' '.join(sorted(set(reasons)))}".strip()]
