"""Instances and their processes that are not green, or have restarted."""

from collections.abc import Iterator

from msgspec.structs import replace

from events.model.errors import Fault
from events.model.finding import Finding, Measure, Reading, Window
from events.model.text import one_line
from events.model.times import MINUTE
from heartbeat.checks.basis.visit import ControlSource, Visit
from heartbeat.checks.beat import attempt, together
from heartbeat.checks.filters import Filters, passes
from heartbeat.sap.control import replies
from heartbeat.sap.control.replies import GRAY, GREEN, RED, YELLOW, Instance, Item

STARTS_WITHIN = 5 * MINUTE  # the processes of an instance that starts
LEVELS = {GRAY: 0, RED: 1, YELLOW: 2, GREEN: 3}
_STATES = {GRAY: "stopped", RED: "failing", YELLOW: "not fully up", GREEN: "not fully up"}


class Instances(ControlSource):
    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        wanted = [each for each in visit.instances if passes(filters, name=each.name)]
        lists = await together(attempt(visit.ask(each, "GetProcessList")) for each in wanted)
        findings: list[Finding] = []
        unread = []
        for instance, found in zip(wanted, lists, strict=True):
            processes = [] if isinstance(found, Fault) else found
            if isinstance(found, Fault):  # the list still has its colour
                unread.append(instance.name)
            seen = _trouble(instance, processes)
            seen += _restarts(visit, instance, processes, window.start(visit.now))
            findings += (replace(each, facts=filters.facts(name=instance.name)) for each in seen)
        return Reading(
            tuple(findings),
            note=one_line(f"The processes of {', '.join(unread)} cannot be read") if unread else "",
            instances=tuple(each.name for each in wanted),
            measures=tuple(
                Measure("instance_state", LEVELS[each.colour], (each.name,)) for each in wanted
            ),
        )


def _colour(process: Item) -> str:
    return replies.colour(process.get("dispstatus", ""))


def in_words(instance: Instance, processes: list[Item]) -> str:
    state = f"instance {instance.name} is {_STATES[instance.colour]}"
    unwell = [process for process in processes if _colour(process) != GREEN]
    if not unwell or (instance.colour == GRAY and len(unwell) == len(processes)):
        return state
    each = (f"{p.get('name')}: {p.get('textstatus') or _colour(p).lower()}" for p in unwell)
    return one_line(f"{state} ({', '.join(each)})", 300)


def _trouble(instance: Instance, processes: list[Item]) -> list[Finding]:
    """One that changes its colour, or loses another process, is a new finding of one incident."""
    unwell = sorted(p.get("name", "") for p in processes if _colour(p) != GREEN)
    if instance.colour == GREEN and not unwell:
        return []
    summary = in_words(instance, processes)
    which = "" if instance.colour == GRAY else ",".join(unwell)
    finding = Finding(
        one_line(f"instance:{instance.name}|{instance.colour}|{which}", 200),
        f"{summary[0].upper()}{summary[1:]}. It has {', '.join(instance.features)}",
        "instance(s) in trouble",
        title=f"Instance {instance.name} is {_STATES[instance.colour]}",
        cause=f"instance:{instance.name}",
    )
    return [finding]


def _restarts(
    visit: Visit, instance: Instance, processes: list[Item], since: float
) -> Iterator[Finding]:
    """A process's age tells when it started, so none is missed while nothing looks."""
    ages = ((replies.seconds(p.get("elapsedtime", "")), p) for p in processes)
    starts = [(visit.now - age, p) for age, p in ages if age is not None and p.get("starttime")]
    starts.sort(key=lambda start: (start[1]["starttime"], start[1].get("name", "")))
    first = min((at for at, _ in starts), default=0)
    for place, (at, process) in enumerate(starts):
        if at < since or (place and at - first < STARTS_WITHIN):
            continue
        what = f"{process.get('name')} of {instance.name}" if place else f"Instance {instance.name}"
        title = one_line(f"{what} has restarted", 200)
        yield Finding(
            one_line(f"restart:{instance.name}|{process.get('name')}|{process['starttime']}", 200),
            f"{title} at {visit.say(at)}",
            "restart(s)",
            occurred=round(at),
            title=title,
            cause=f"restart:{instance.name}",
        )


INSTANCES = Instances()
