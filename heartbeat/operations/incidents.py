"""Operations for whoever is on call."""

from typing import TYPE_CHECKING, Annotated

from events.model.errors import BadInput
from events.model.incident import Incident
from events.model.text import one_line
from events.projections.incidents import IncidentJson, incident_json
from events.rules import incidents
from heartbeat.operations.declaration import About, OnlySystem, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

MAX_NOTE = 2000

Ids = Annotated[
    tuple[str, ...] | str,
    About(
        "An incident's id, or its start.", flags=None, metavar="ID...", arguments=("incidentId",)
    ),
]
AllOn = Annotated[
    str | None,
    About(
        "Or all that is open on this system, or on a pattern such as 'prd*'.",
        flags="--on --system --connection",
        metavar="SYSTEM",
        arguments=("connectionId",),
        said="systems",
    ),
]
Note = Annotated[str, About("For the others, and for the audit.")]


@operation("reads")
async def open_(call: "Call", *, connection: OnlySystem = None) -> list[IncidentJson]:
    """Show what is wrong now, worst first."""
    found = _on(call, connection) if connection else list(call.state.open_incidents())
    return _listed(call, incidents.worst_first(call.state, found))


@operation("changes")
async def ack(
    call: "Call", *, ids: Ids = (), connection: AllOn = None, note: Note = ""
) -> list[IncidentJson]:
    """Say that you have an incident. It does not escalate, and its repeats are few."""
    note = as_note(note)
    chosen = _chosen(call, ids, connection)
    for incident in chosen:
        call.record(incidents.acknowledge(incident, call.origin, note, call.now))
    return _listed(call, chosen)


@operation("changes")
async def close(
    call: "Call", *, ids: Ids = (), connection: AllOn = None, note: Note = ""
) -> list[IncidentJson]:
    """End an incident. Its conditions stay quiet until they clear and return."""
    note = as_note(note)
    chosen = _chosen(call, ids, connection)
    call.record(incidents.resolve(each, "closed", call.now, call.origin, note) for each in chosen)
    return _listed(call, chosen)


def as_note(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise BadInput(f"note: it is longer than {MAX_NOTE:,} characters.")
    return one_line(text, MAX_NOTE)


def _chosen(call: "Call", ids: tuple[str, ...] | str, connection: str | None) -> list[Incident]:
    """One id that is wrong changes nothing at all."""
    typed = " ".join([ids] if isinstance(ids, str) else ids).replace(",", " ").split()
    if bool(typed) == bool(connection):
        raise BadInput("Name either incidents, by the ids in `heartbeat open`, or a system.")
    if connection:
        return incidents.worst_first(call.state, _on(call, connection))
    return incidents.find(call.state, typed)


def _on(call: "Call", connection: str) -> list[Incident]:
    systems = call.systems([connection])
    return [incident for incident in call.state.open_incidents() if incident.connection in systems]


def _listed(call: "Call", found: list[Incident]) -> list[IncidentJson]:
    return [incident_json(call.state, incident) for incident in found]
