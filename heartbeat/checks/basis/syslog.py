"""New red lines of each instance's system log. sapcontrol can only give all of it."""

from collections import Counter

from msgspec.structs import replace

from events.model.finding import LATENESS, Finding, Reading, Window
from events.model.text import one_line
from heartbeat.checks.basis.visit import ControlSource, Visit, succeeded, unread
from heartbeat.checks.filters import Filters, passes
from heartbeat.checks.rows import digest
from heartbeat.sap.control import replies
from heartbeat.sap.control.replies import RED, Instance, Item


class SystemLog(ControlSource):
    methods = ("ABAPReadSyslog",)

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        since = window.start(visit.now, LATENESS)

        async def new_lines(instance: Instance) -> list[Finding]:
            lines = await visit.ask(instance, "ABAPReadSyslog")
            moment_of = await visit.clock_of(instance)
            twins: Counter[str] = Counter()  # lines have no id
            findings = []
            for line in lines:
                if replies.colour(line.get("Severity", "")) != RED:
                    continue
                wall = replies.wall_clock(line.get("Time", ""))
                at = moment_of(wall) if wall else visit.now
                code, user, text = (line.get(key, "") for key in ("MNo", "User", "Text"))
                if at >= since and passes(filters, name=(code, text), user=user):
                    key = digest("|".join(line.values()))
                    twins[key] += 1
                    finding = _finding(visit, instance, line, at, f"{key}-{twins[key]}")
                    facts = filters.facts(name=(code, text), user=user)
                    findings.append(replace(finding, facts=facts))
            return findings

        found = await visit.of_each("ABAP", new_lines)
        limits, _ = unread("syslog", "system log", found)
        findings = (finding for _, some in succeeded(found) for finding in some)
        return Reading(tuple(findings), limits=tuple(limits))


def _finding(visit: Visit, instance: Instance, line: Item, at: float, key: str) -> Finding:
    group = f"{line.get('MNo') or 'A line'} on {instance.name}"
    who = "".join(f", {word} {line[key]}" for key, word in _WHO.items() if line.get(key))
    return Finding(
        f"syslog:{instance.name}|{key}",
        one_line(f"{group} at {visit.say(at, seconds=True)}{who}: {line.get('Text', '')}"),
        "red system log line(s)",
        at,
        group=one_line(group),
    )


_WHO = {"User": "user", "Tcode": "transaction"}
SYSTEM_LOG = SystemLog()
