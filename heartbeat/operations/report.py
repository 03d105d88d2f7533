"""The morning check, and signing it."""

from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from events.model import types as e
from events.model.errors import BadInput
from events.model.exposure import Notice, Open, SystemName
from events.model.times import DAY, iso
from events.projections.incidents import IncidentJson, incident_json
from events.projections.round import SystemRow, systems_by_checks
from events.rules import incidents
from heartbeat.operations.declaration import About, operation
from heartbeat.operations.incidents import as_note
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.operations.call import Call


class Signature(TypedDict):
    at: str
    by: str
    head: str
    note: str


class Gap(TypedDict):
    connectionId: SystemName[str]
    state: Open[str]
    seconds: Open[float]
    cause: Notice[str]


class Happened(TypedDict):
    resolved: list[IncidentJson]
    opened: int
    alerts: int
    notDelivered: int
    gaps: list[Gap]


class Report(TypedDict):
    at: str
    since: str
    head: str
    systems: list[SystemRow]
    open: list[IncidentJson]
    happened: Happened
    lastSigned: Signature | None
    signed: NotRequired[Signature]


@operation("changes")
async def report(
    call: "Call",
    *,
    sign: Annotated[bool, About("Log that you have seen it, with the log's head hash.")] = False,
    note: Annotated[str, About("To go with the signature.")] = "",
) -> Report:
    """The morning check: systems by checks, what is open, and what happened since the last one."""
    import asyncio

    note = as_note(note)
    if note and not sign:
        raise BadInput("A note goes with a signature. Add --sign.")
    state, ledger, now = call.state, call.context.ledger, call.now
    last = state.signed
    since = min(last.until, now) if last else now - DAY
    systems = systems_by_checks(state, now)
    worst_first = incidents.worst_first(state, state.open_incidents())
    still_open = [incident_json(state, incident) for incident in worst_first]
    await ledger.synced()
    head, position = ledger.head.hex(), ledger.committed
    happened = await asyncio.to_thread(_happened, call.service.workspace, since, now)
    result: Report = {
        "at": iso(now),
        "since": iso(since),
        "head": head,
        "systems": systems,
        "open": still_open,
        "lastSigned": _signature(last) if last else None,
        "happened": happened,
    }
    if sign:
        signed = e.ReportSigned(call.now, head, position, now, call.origin, note)
        call.record([signed])
        result["signed"] = _signature(signed)
    return result


def _signature(signed: e.ReportSigned) -> Signature:
    return {"at": iso(signed.at), "by": signed.origin.by, "head": signed.head, "note": signed.note}


def _happened(workspace: Workspace, since: float, now: float) -> Happened:
    from events.audit.alerts import Filter, find_alerts
    from events.audit.coverage import MEANINGS, Coverage
    from events.audit.history import Period
    from events.audit.incidents import find_incidents
    from heartbeat.operations.inquiry import inquiry

    with inquiry(workspace, now) as log:
        period = Period(since, now + 0.0005)
        stories = find_alerts(log, period, Filter())
        chronicles = find_incidents(log, period)
        first = log.following(0)
        watched = Period(max(since, first.at if first else now) // 1, now // 1)
        gaps: dict[tuple[str, str], Gap] = {}
        for id, strip in Coverage(log, watched).strips.items():
            for stretch in strip.stretches:
                if stretch.kind in ("checked", "resting"):
                    continue
                gap = Gap(connectionId=id, state=MEANINGS[stretch.kind], seconds=0, cause="")
                gap = gaps.setdefault((id, stretch.kind), gap)
                gap["seconds"] += round(stretch.end - stretch.start)
                gap["cause"] = stretch.cause
        ended = [chronicle for chronicle in chronicles if not chronicle.incident.is_open]
        return {
            "resolved": [chronicle.json(log.latest) for chronicle in ended],
            "opened": sum(chronicle.incident.opened_at >= since for chronicle in chronicles),
            "alerts": len(stories),
            "notDelivered": sum(not story.is_delivered for story in stories),
            "gaps": list(gaps.values()),
        }
