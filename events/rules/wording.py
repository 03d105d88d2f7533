"""How findings read to someone who was asleep a minute ago: what, how many, since when."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from urllib.parse import quote

from events.model.finding import Finding, total
from events.model.incident import Incident, Mention
from events.model.state import State, Watch
from events.model.text import counted, one_line
from events.model.times import say_time, show_duration
from events.rules.zones import display_zone

LINES = 10
CHURN = 2  # checks in a row that replace a query's rows, after which keys are suggested
KEYS_HINT = (
    "Its rows change on each check, and so each counts as new. Name the columns that identify a"
    ' row in "keys": heartbeat edit {} --key COLUMN'
)

_NAMES_LIMIT = 70  # characters of a title that go to its causes
_PAST = {" is ": " was ", " has ": " had ", " runs ": " ran "}


def findings_title(watch: Watch, findings: Sequence[Finding]) -> str:
    present = [finding for finding in findings if not watch.has_cleared(finding)]
    if not present:
        return _title_in_the_past(watch, findings)
    first = present[0]
    if first.title and not watch.partial and all(f.title == first.title for f in present):
        if len(present) == 1:
            return first.title
        return f"{first.title} {len(present)} times" if first.occurred else _with_count(present)
    title = f"{_counts(present, 'new ')} found{_naming(watch, present)}"
    return f"At least {title}" if watch.partial else title


def _with_count(findings: Sequence[Finding]) -> str:
    return f"{findings[0].title} ({len(findings)})"


def _tally(findings: Sequence[Finding], by: Callable[[Finding], str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for finding in findings:
        counts[by(finding)] += finding.count
    return counts


def _counts(findings: Sequence[Finding], adjective: str = "") -> str:
    nouns = _tally(findings, lambda finding: finding.noun)
    return " and ".join(counted(count, adjective + noun) for noun, count in nouns.items())


def _naming(watch: Watch, findings: Sequence[Finding]) -> str:
    """A mere count says nothing, but for the spec's own "5 new dumps found"."""
    if watch.assignment.type in ("query", "agent"):
        return f": {watch.name}"
    if watch.assignment.type == "dumps":
        return ""
    causes = _tally(findings, lambda finding: finding.title or finding.group)
    names = [name for name, _ in causes.most_common() if name]
    shown = names[:1]
    while len(shown) < len(names) and len(", ".join(names[: len(shown) + 1])) <= _NAMES_LIMIT:
        shown = names[: len(shown) + 1]
    if not shown:
        return ""
    return f": {', '.join(shown)}{', …' if len(shown) < len(names) else ''}"


def _title_in_the_past(watch: Watch, findings: Sequence[Finding]) -> str:
    if len(findings) == 1 and findings[0].title:
        return f"{_in_the_past(findings[0].title)}, for a while"
    return f"{_counts(findings)} came and went{_in_the_past(_naming(watch, findings))}"


def _in_the_past(text: str) -> str:
    return re.sub("|".join(_PAST), lambda verb: _PAST[verb[0]], text, count=1)


def findings_body(state: State, watch: Watch, findings: Sequence[Finding], notes: list[str]) -> str:
    zone = display_zone(state, watch.connection)
    present = [finding for finding in findings if not watch.has_cleared(finding)]
    past = [finding for finding in findings if watch.has_cleared(finding)]
    lines = _listed(present)
    if len(present) == 1 and present[0].summary.startswith(f"{findings_title(watch, present)} "):
        rest = present[0].summary.removeprefix(f"{present[0].title} ")
        lines = [one_line(rest[0].upper() + rest[1:])]  # the title has said the start of it
    times = [finding.time for finding in present if finding.time]
    if times and _is_a_storm(present):  # else each line has its time
        lines.append(f"Since {say_time(min(times), zone)}")
    lines += _cut_short([_gone(watch, finding, zone) for finding in past[:LINES]], len(past))
    lines += _whys(findings)
    lines += _not_applied(watch, findings)
    if watch.task and watch.task.reason:
        lines.append(f"Watched because: {one_line(watch.task.reason)}")
    if watch.churn >= CHURN:
        lines.append(KEYS_HINT.format(watch.id))
    return "\n".join([*lines, *notes, *_where_to_look(state, watch, findings)])


def _whys(findings: Sequence[Finding]) -> list[str]:
    """One for each cause, which is named where there are several."""
    causes = {finding.its_cause for finding in findings}
    explained = {finding.its_cause: finding for finding in findings if finding.why}
    if len(causes) == 1:
        return [f"Why: {finding.why}" for finding in explained.values()]
    return [f"Why {f.group or f.title}: {f.why}" for f in explained.values()][:LINES]


def _where_to_look(state: State, watch: Watch, findings: Sequence[Finding]) -> list[str]:
    code = watch.assignment.transaction
    system = state.policy.connections.get(watch.connection or "")
    if not code or all(finding.welcome for finding in findings):
        return []
    if not (system and system.web_gui):
        return [f"Open {code}"]
    jobs = {finding.job for finding in findings}
    start = code
    if code == "SM37" and len(jobs) == 1 and re.fullmatch("[^;=]+", job := jobs.pop()):
        start = f"SM37 BTCH2170-JOBNAME={job};BTCH2170-USERNAME=*"
    return [f"Open {code}: {system.web_gui}~transaction={quote(start, safe='')}"]


def standing(incident: Incident, mention: Mention, zone: str, now: float) -> str:
    """How an alert stands to the one incident that it adds to."""
    if mention.news == "returned":
        return f"It is back after {show_duration(max(now - (incident.resolved_at or now), 0))}."
    story = (
        f"Open since {say_time(incident.opened_at, zone)}, {incident.count + mention.count} in all."
    )
    if mention.news == "faster":
        return f"{story} They now come ten times as fast, or more."
    return story


def _is_a_storm(findings: Sequence[Finding]) -> bool:
    return total(findings) > LINES and all(finding.group for finding in findings)


def _listed(findings: Sequence[Finding]) -> list[str]:
    """A storm is listed by its causes."""
    if _is_a_storm(findings):
        shown = _tally(findings, lambda finding: finding.group).most_common(LINES)
    else:
        shown = list(_tally(findings, _text_of).items())[:LINES]
    lines = [
        f"- {count} x {one_line(text)}" if count > 1 else f"- {one_line(text)}"
        for text, count in shown
    ]
    return _cut_short(lines, len(lines) + total(findings) - sum(count for _, count in shown))


def _text_of(finding: Finding) -> str:
    return finding.group if finding.count > 1 else finding.summary


def _cut_short(lines: list[str], of: int) -> list[str]:
    return [*lines, f"- and {of - len(lines)} more"] if of > len(lines) else lines


def _gone(watch: Watch, finding: Finding, zone: str) -> str:
    summary = one_line(finding.summary)
    if finding.group or finding.title:  # our own sentence, and not a query's cells
        summary = _in_the_past(summary)
    span = watch.held_spans.get(finding.id)
    if span is None or span.gone_at is None:
        return f"- {summary}. It was gone by the time that it could be told."
    seen, gone = say_time(span.seen_at, zone), say_time(span.gone_at, zone)
    return f"- {summary}. Seen at {seen}, {span.became or 'cleared'} at {gone}."


def _not_applied(watch: Watch, findings: Sequence[Finding]) -> list[str]:
    reasons = [watch.unapplied[finding.id] for finding in findings if finding.id in watch.unapplied]
    if not reasons:
        return []
    note = "Note: instructions not applied"
    if len(reasons) < len(findings):
        note += f" to {len(reasons)} of these"
    return [f"{note}. {' '.join(sorted(set(reasons)))}".strip()]
