"""What each check takes from a system: in its first read, and in a beat with nothing new."""

import time
from collections.abc import Sequence

from actors.ports import Read, System
from events.model import subjects
from events.model.errors import Fault
from events.model.finding import Reading, Window
from events.model.text import counted
from events.model.times import show_duration
from heartbeat.checks.check import Check
from heartbeat.checks.system import SapSystem
from heartbeat.operations.doctor import CostJson, Result
from heartbeat.sap.cost import measured

MOST = 30  # checks of one system that are measured by themselves


async def examine(
    system: System[Check],
    id: str,
    checks: dict[str, list[Check]],
    zone: str | None = None,
    together: str = "all",
) -> list[Result]:
    """`checks` are by name. Those of one name share their reads, as they do in the service."""
    subject = subjects.connection(id)
    results = []
    all_reads: list[Read[Check]] = []
    for name, alike in list(checks.items())[:MOST]:
        reads = [Read(check, Window(), task=f"{name} {n}") for n, check in enumerate(alike)]
        first, reads, faults = await _beat(system, reads, zone)
        if not reads:  # a missing right has had its own test
            for fault in [fault for fault in faults if fault.kind == "query"][:1]:
                fix = "Correct or remove the task. This release may lack a column."
                results.append(Result(subject, f"read of {name}", "warning", fault.message, fix))
            continue
        quiet, reads, _ = await _beat(system, reads, zone)
        all_reads += reads
        detail = f"A beat: {_in_words(quiet)}. Its first read: {_in_words(first)}"
        sweeps_every = isinstance(system, SapSystem) and system.sweeps_every(alike[0])
        if sweeps_every:
            detail += f", and up to that again every {show_duration(sweeps_every)}"
        if alike[0].assignment.slower > 1:
            detail += f". By default it is read in one beat of {alike[0].assignment.slower}"
        results.append(Result(subject, f"cost of {name}", "ok", detail, None, quiet, first))
    measured_ones = [result for result in results if result.outcome == "ok"]
    if len(measured_ones) > 1:
        quiet, _, _ = await _beat(system, all_reads, zone)
        detail = f"A beat of these {len(measured_ones)} together: {_in_words(quiet)}"
        if len(checks) > MOST:
            detail += f". {len(checks) - MOST:,} more were not measured"
        results.append(Result(subject, f"cost of {together}", "ok", detail, None, quiet))
    return results


async def _beat(
    system: System[Check], reads: Sequence[Read[Check]], zone: str | None
) -> tuple[CostJson, list[Read[Check]], list[Fault]]:
    """Its cost, the next reads of those that have succeeded, and why the others have not."""
    began = time.perf_counter()
    with measured() as cost:
        beat = await system.read(reads, zone)
    seconds = round(time.perf_counter() - began, 3)
    following = []
    for read, found in zip(reads, beat.outcomes, strict=True):
        if isinstance(found, Reading):
            conditions = {f.id: f for f in found.findings if f.occurred is None}
            backlogs = {**(read.backlogs or {}), **(found.backlogs or {})}
            backlogs = {id: rows for id, rows in backlogs.items() if id in conditions}
            following.append(
                Read(read.check, Window(beat.read_at), conditions, None, read.task, backlogs)
            )
    figures: CostJson = {
        "requests": cost.requests,
        "rows": cost.rows,
        "bytes": cost.bytes,
        "seconds": seconds,
    }
    return figures, following, [found for found in beat.outcomes if isinstance(found, Fault)]


def _in_words(cost: CostJson) -> str:
    size = f"{cost['bytes'] / 1e6:.1f} MB"
    if cost["bytes"] < 1e6:
        size = f"{cost['bytes'] / 1e3:.1f} KB"
    rows = f"{cost['rows']:,} {'row' if cost['rows'] == 1 else 'rows'}"
    return f"{counted(cost['requests'], 'request(s)')}, {rows}, {size}, {cost['seconds']:.2f} s"
