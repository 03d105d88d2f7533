"""Findings that take more than one check to see: a limit that holds, an instance that has gone."""

from events.model.finding import Finding, Reading
from events.model.state import Watch

SLACK = 0.95  # beats are not quite even


def sustained(
    watch: Watch, reading: Reading, read_at: float
) -> tuple[list[Finding], dict[str, float]]:
    """The limits that count, and since when each of the others is crossed."""
    counting, crossed = [], {}
    for finding in reading.limits:
        since = min(watch.crossed.get(finding.id, read_at), read_at)
        if reading.holds_for is None:
            has_held = finding.id in watch.crossed
        else:
            has_held = read_at - since >= reading.holds_for * SLACK
        if has_held or finding.id in watch.conditions:
            counting.append(finding)
        else:
            crossed[finding.id] = since
    return counting, crossed


def roll_call(watch: Watch, reading: Reading) -> tuple[list[Finding], tuple[str, ...]]:
    """The instances that have left the list, and all that were ever in it."""
    known = {*reading.instances, *(() if watch.widened else watch.instances)}
    missing = [
        Finding(
            f"instance:{name}|gone",
            "It was in sapcontrol's list of instances, and no longer is. If it was taken out of"
            " service, close this incident",
            "instance(s) in trouble",
            title=f"Instance {name} has left the system",
            cause=f"instance:{name}",
        )
        for name in sorted(known.difference(reading.instances))
    ]
    return missing, tuple(sorted(known))
