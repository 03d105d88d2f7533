"""One look at SAP with a built-in check. Nothing is added, remembered or sent."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from msgspec import Meta

from events.model.errors import BadInput, CannotServe, Failure, Fault
from events.model.finding import LOOK_BACK, OVERLAP, Finding, Window, total
from events.model.task import Document
from events.model.times import iso
from heartbeat.operations import drafts
from heartbeat.operations.declaration import About, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call


class Seen(TypedDict):
    id: str
    title: str
    summary: str
    at: str | None
    why: str


class Looked(TypedDict):
    connectionId: str
    checkType: str
    checkLabel: str
    since: str | None  # unless what it finds is as it is now, whenever that began
    until: str | None
    count: int
    cut: bool
    findings: list[Seen]  # newest first
    note: str
    error: str | None


@operation("changes")
async def look(
    call: "Call",
    *,
    check: Annotated[Document, About("As a task has it: its type and its filters.", said=None)],
    connections: Annotated[
        tuple[str, ...],
        About(
            "Names or patterns of systems. Else all that can serve it.",
            flags="--on --system --connection",
            metavar="SYSTEM",
            arguments=("connectionId",),
        ),
    ] = (),
    since: Annotated[
        str | None, About('Such as "2h" or "today". Else 24 hours.', metavar="TIME")
    ] = None,
    until: Annotated[str | None, About("Else now.", metavar="TIME")] = None,
    limit: Annotated[int, Meta(ge=1), About("How many findings of each system.", metavar="N")] = 20,
    shared: Annotated[bool, About("Only what a model may see.", arguments=(), said=None)] = False,
) -> list[Looked]:
    """Show what a check finds in SAP right now, and change nothing."""
    import asyncio

    named = call.systems(word.strip() for each in connections for word in each.split(","))
    systems = named or list(call.state.policy.connections) or [call.system(None)]
    if not named and check.get("type") == "transport-released" and len(systems) > 1:
        systems = [(await drafts.new(call, {"check": check}))["connectionId"]]
    if shared:
        systems = _shared(call, systems)
    looks = (_look(call, check, system, (since, until), shared) for system in systems)
    results = await asyncio.gather(*looks, return_exceptions=True)
    found = [result for result in results if not isinstance(result, BaseException)]
    for result in results:
        may_be_left_out = isinstance(result, CannotServe) and found and not named
        if isinstance(result, BaseException) and not may_be_left_out:
            raise result
    if len(found) == 1 and found[0]["error"]:
        raise Failure(found[0]["error"])
    return [{**each, "findings": each["findings"][:limit]} for each in found]


def _shared(call: "Call", systems: list[str]) -> list[str]:
    allowed = [system for system in systems if not call.state.is_private(None, system)]
    if not allowed:
        raise BadInput(f"{systems[0].upper()} has shareWithModel = false, so no model may read it.")
    return allowed


async def _moment(call: "Call", words: str | None, system: str, *, end: bool) -> float | None:
    from heartbeat.language.when import past_time

    now = call.now
    if not words:
        return None
    return await call.with_zone(lambda zone: past_time(words, now, lambda: zone(system), end=end))


async def _look(
    call: "Call",
    written: Document,
    system: str,
    period: tuple[str | None, str | None],
    shared: bool,
) -> Looked:
    from heartbeat.checks.catalog import CATALOG

    since = await _moment(call, period[0], system, end=False)
    until = await _moment(call, period[1], system, end=True)
    if until and until <= (since or call.now - LOOK_BACK):
        raise BadInput("until must be after since, which is 24 hours ago unless it is given.")
    document = await drafts.new(call, {"connectionId": system, "check": written})
    _, check = drafts.runnable(call, document)
    assignment = check.assignment
    if shared and assignment.private:
        raise BadInput(f"What {assignment.type} finds is not shared with a model.")
    # Rows in error have a time, and a backlog of them must be cut down before it is counted.
    fields = CATALOG[assignment.type].fields
    is_dated = any(field.name == "within" and not field.default for field in fields)
    if since and is_dated and not written.get("within"):
        within = {"within": f"{max(round(call.now - since), 1)}s"}
        _, check = drafts.runnable(call, document | {"check": document["check"] | within})

    window = Window(min(since + OVERLAP, call.now)) if since else Window()
    reading = await call.read(system, check, window)
    result = Looked(
        connectionId=system,
        checkType=assignment.type,
        checkLabel=assignment.label,
        since=iso(since) if since else None,
        until=iso(until) if until and until < call.now else None,
        count=0,
        cut=False,
        findings=[],
        note="",
        error=None,
    )
    if isinstance(reading, Fault):
        return {**result, "error": reading.message}

    def is_wanted(finding: Finding) -> bool:
        at = finding.occurred or (finding.since if is_dated else None)
        is_early = since and finding.occurred and finding.occurred < since
        return not (is_early or (until and at and at >= until))

    found = [finding for finding in (*reading.findings, *reading.limits) if is_wanted(finding)]
    found.sort(key=lambda finding: -(finding.time or 0))
    if not is_dated and any(finding.occurred is None for finding in found):
        result.update({"since": None, "until": None})
    # "0 found" would read as no instances, or no free work processes.
    is_a_state = "shown" in CATALOG[assignment.type].states.split()
    is_all_well = is_a_state and not (found or reading.cut)
    return {
        **result,
        "count": total(found) if reading.value is None else reading.value,
        "cut": reading.cut,
        "findings": list(map(_seen, found)),
        "note": reading.note or ("Nothing is wrong" if is_all_well else ""),
    }


def _seen(finding: Finding) -> Seen:
    return {
        "id": finding.id,
        "title": finding.title,
        "summary": finding.summary,
        "at": iso(finding.time) if finding.time else None,
        "why": finding.why,
    }
