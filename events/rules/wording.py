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
    return one_line(f"{watch.connection.upper()}: {watch.name}" if watch.connection else watch.name)


def findings_title(watch: Watch, findings: Sequence[Finding]) -> str:
    if len(findings) == 1 and findings[0].title and not watch.partial:
        return findings[0].title
    nouns = Counter(finding.noun for finding in findings)
    what = " and ".join(counted(count, f"new {noun}") for noun, count in nouns.items())
    title = f"{'At least ' if watch.partial else ''}{what} found"
    # "2 new rows found" says nothing by itself.
    return f"{title}: {watch.name}" if watch.assignment.type in ("query", "agent") else title


def findings_body(state: State, watch: Watch, findings: Sequence[Finding], notes: list[str]) -> str:
    lines = [heading(watch)]
    if times := [at for finding in findings if (at := finding.time)]:
        lines.append(f"Since {show_time(min(times), display_zone(state, watch.connection))}")
    groups = Counter(finding.group for finding in findings)
    if len(findings) > LINES and "" not in groups:
        shown = groups.most_common(LINES)
        lines += [f"- {count} x {one_line(group)}" for group, count in shown]
        left = len(findings) - sum(count for _, count in shown)
    else:
        lines += [f"- {one_line(finding.summary)}" for finding in findings[:LINES]]
        left = len(findings[LINES:])
    if left:
        lines.append(f"- and {left} more")
    if reasons := {why for f in findings if (why := watch.unapplied.get(f.id)) is not None}:
        some = sum(finding.id in watch.unapplied for finding in findings)
        which = "" if some == len(findings) else f" to {some} of these"
        lines.append(f"Note: instructions not applied{which}. {' '.join(sorted(reasons))}".strip())
    if watch.task and watch.task.reason:
        lines.append(f"Watched because: {one_line(watch.task.reason)}")
    return "\n".join([*lines, *notes])
