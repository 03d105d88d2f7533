"""When the incidents of a task's findings resolve, and how that reads."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from events.model import subjects
from events.model import types as e
from events.model.finding import Run
from events.model.incident import Incident, Resolution
from events.model.state import State, Watch
from events.model.task import Task
from events.model.text import counted
from events.model.times import HOUR, MINUTE, elapsed, say_time, show_duration
from events.rules import escalation, findings, incidents
from events.rules.alerts import make_alert, raised
from events.rules.wording import LINES
from events.rules.zones import display_zone

QUIET_FOR = HOUR
CLEAR_FOR = 30 * MINUTE  # once it has flapped

_HOW: dict[str, Resolution] = {"conditions": "cleared", "job": "mended", "occurrences": "quiet"}


def settle(state: State, watch: Watch, task: Task, now: float) -> list[e.Event]:
    """Only a check that saw everything, with the task as it is now, resolves anything."""
    if watch.fault or watch.cut or watch.widened or watch.capped or watch.unjudged:
        return []
    if subjects.task(watch.id) not in state.incidents:
        return []
    is_silenced = state.silence(watch.connection, watch.id, now) is not None
    held = {f.its_cause for f in watch.held.values() if not watch.has_cleared(f)}
    is_too_few = findings.is_too_few(watch, task)

    marks: list[e.Event] = []
    due = []
    for incident in state.open_incidents(subjects.task(watch.id)):
        cause = incident.episode.cause
        is_clear = cause not in held and _is_clear(state, watch, incident, is_too_few, now)
        if is_clear and not is_silenced and _has_stayed_clear(watch, incident):
            due.append(incident)
        elif incident.episode.kind == "conditions" and is_clear != bool(incident.clear_since):
            marks.append(e.IncidentClear(now, incident.id, incident.subject, cause, is_clear))
    ends = [incidents.resolve(incident, _HOW[incident.episode.kind], now) for incident in due]
    return [*marks, *_all_clears(state, watch, due, now), *ends]


def may_follow_a_quiet_check(state: State, watch: Watch, task: Task) -> bool:
    if watch.notified_at is None:
        return False
    for incident in state.open_incidents(subjects.task(watch.id)):
        if task.alert_threshold or incident.clear_since or not incident.members:
            return True
    return False


def failed_jobs(state: State, watch: Watch) -> dict[str, Run] | None:
    """Those for which a later run is awaited."""
    if watch.notified_at is None:  # as for nearly every check
        return None
    return {
        incident.job: incident.failed_run
        for incident in state.open_incidents(subjects.task(watch.id))
        if incident.failed_run and incident.clear_since is None
    }


def _is_clear(state: State, watch: Watch, incident: Incident, is_too_few: bool, now: float) -> bool:
    match incident.episode.kind:
        case "conditions":
            return is_too_few or not incident.members
        case "job":
            return incident.clear_since is not None
        case "occurrences":
            is_quiet = elapsed(incident.last_seen_at, watch.tried_at or 0) >= QUIET_FOR
            return is_quiet and not escalation.is_waiting(state, incident, now)
    return False


def _has_stayed_clear(watch: Watch, incident: Incident) -> bool:
    if not incident.flaps or incident.episode.kind == "occurrences":
        return True
    if incident.clear_since is None:
        return False
    return elapsed(incident.clear_since, watch.tried_at or 0) >= CLEAR_FOR


def _all_clears(state: State, watch: Watch, due: list[Incident], now: float) -> list[e.Event]:
    """One alert for all that end in the same way."""
    by_verdict = defaultdict(list)
    for incident in due:
        if incident.episode.kind != "occurrences" and incident.alerts:
            by_verdict[_verdict(incident)].append(incident)
    return [_all_clear(state, watch, *alike, now) for alike in by_verdict.items()]


def _verdict(incident: Incident) -> str:
    """Leaving view is no mending."""
    if incident.members:
        return "Within the threshold"
    if not incident.became:
        return "Resolved"
    became, count = max(incident.became.items(), key=lambda item: item[1])
    if count < incident.count:
        return "Not all mended"
    return became[0].upper() + became[1:]


def _all_clear(
    state: State, watch: Watch, verdict: str, ended: Sequence[Incident], now: float
) -> e.AlertRaised:
    zone = display_zone(state, watch.connection)
    names = [incident.episode.named(incident.total) for incident in ended]
    if len(ended) == 1:
        title = f"{verdict}: {names[0]}"
        lines = _story(ended[0], zone, now)
    else:
        title = f"{verdict}: {names[0]}, and {len(ended) - 1} more"
        lines = [
            f"- {name}, for {show_duration(_length(incident, now))}"
            + "".join(f", {count} {became}" for became, count in incident.became.items())
            for name, incident in zip(names[:LINES], ended, strict=False)
        ]
        if len(ended) > LINES:
            lines.append(f"- and {len(ended) - LINES} more")
    alert = make_alert(state, now, "resolved", title, "\n".join(lines), watch=watch)
    mentions = [
        replace(incident.mention, size=incident.total, detail=_summed_up(verdict, incident, now))
        for incident in ended
    ]
    return raised(state, replace(alert, mentions=tuple(mentions)))


def _length(incident: Incident, now: float) -> float:
    return max((incident.clear_since or now) - incident.opened_at, 0)


def _summed_up(verdict: str, incident: Incident, now: float) -> str:
    name = incident.episode.named(incident.total)
    return f"{verdict}: {name}, for {show_duration(_length(incident, now))}"


def _story(incident: Incident, zone: str, now: float) -> list[str]:
    lines = []
    if incident.episode.kind == "job":
        lines.append("A later run has finished.")
    elif incident.members:
        lines.append(f"Still there: {incident.left}.")
    elif _verdict(incident) == "Not all mended":
        lines += [f"- {count} {became}" for became, count in incident.became.items()]
    length = show_duration(_length(incident, now))
    total = counted(incident.count, "finding(s)")
    return [
        *lines,
        f"It was open for {length} from {say_time(incident.opened_at, zone)}, with {total}.",
    ]
