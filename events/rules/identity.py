"""Whether a finding is one that is known, and a system the one that was watched before."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from events.model.finding import LATENESS, Finding, Reading
from events.model.state import State, Watch
from events.model.types import SystemId

# From the surest sign that two findings of one kin are the same, to the weakest.
_LIKENESS: tuple[Callable[[Finding], object], ...] = (
    lambda finding: finding.summary,
    lambda finding: (finding.group, finding.time),
    lambda finding: None,
)


def recognise(watch: Watch, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """The findings, each under the id that the task first knew it by.

    Not every source gives SAP's whole key, and nor did format 1. A stranger is a known finding if
    that is of its kin, was named in another way, and is not in the reading itself.
    """
    strangers = [finding for finding in findings if finding.kin and not watch.seen(finding.id)]
    if not strangers:
        return findings
    absent = _absent_by_kin(watch, findings)
    renamed: dict[str, Finding] = {}
    for likeness in _LIKENESS:
        for stranger in strangers:
            if stranger.id in renamed:
                continue
            known = _take_alike(stranger, absent[stranger.kin], likeness)
            if known:
                renamed[stranger.id] = replace(stranger, id=known.id, naming=known.naming)
    return tuple(renamed.get(finding.id, finding) for finding in findings)


def _absent_by_kin(watch: Watch, findings: tuple[Finding, ...]) -> dict[str, list[Finding]]:
    present = {finding.id for finding in findings}
    absent: dict[str, list[Finding]] = defaultdict(list)
    for known in (*watch.conditions.values(), *watch.occurrences.values()):
        if known.kin and known.id not in present:
            absent[known.kin].append(known)
    return absent


def _take_alike(
    stranger: Finding, kin: list[Finding], likeness: Callable[[Finding], object]
) -> Finding | None:
    for known in kin:
        if may_be_one(stranger, known) and likeness(stranger) == likeness(known):
            kin.remove(known)
            return known
    return None


def may_be_one(stranger: Finding, known: Finding) -> bool:
    if stranger.naming == known.naming:
        return False
    if stranger.time is None or known.time is None:
        return True
    return abs(stranger.time - known.time) <= LATENESS


def what_changed(
    known: SystemId | None, seen: SystemId, readings: Iterable[tuple[Watch, Reading]]
) -> str:
    """What is behind a connection that was not before: "system", "client", or nothing."""
    if known is None:
        return ""
    if known.sid and seen.sid:
        if known.sid != seen.sid:
            return "system"
        return "client" if _is_another_client(known, seen) else ""
    if known.address == seen.address:
        return ""
    # With no system id to go by, only a finding that is seen again proves it to be the same.
    if any(_sees_again(watch, reading) for watch, reading in readings):
        return ""
    return "system"


def _is_another_client(known: SystemId, seen: SystemId) -> bool:
    # Where the settings name no client, SAP may tell it at one logon and not at the next.
    if known.address == seen.address and not (known.client and seen.client):
        return False
    return known.client != seen.client


def _sees_again(watch: Watch, reading: Reading) -> bool:
    for finding in recognise(watch, reading.findings):
        known = watch.seen(finding.id)
        if known and known.time is not None and known.time == finding.time:
            return True
    return False


def affected(state: State, connection: str, changed: str) -> list[Watch]:
    """The tasks whose memory is of something else now. Removed ones may come back."""
    if not changed:
        return []
    watches = (*state.tasks.values(), *state.gone.values())
    on_it = [w for w in watches if w.connection == connection and w.read_until is not None]
    if changed == "client":
        return [watch for watch in on_it if not watch.assignment.cross_client]
    return on_it
