"""Reading what is stored. This is the one place that knows older formats.

A body says by itself which format it has, so the two can stand in one log, and in one archive.
"""

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from events.model import format1
from events.model import types as e
from events.model.finding import Finding
from events.model.format1 import Json
from events.model.state import STATE_VERSION, State
from events.model.task import Task

SNAPSHOT_VERSIONS = range(1, STATE_VERSION + 1)

_decode = msgspec.json.Decoder(e.AnyEvent).decode


def decode(body: bytes) -> e.Event:
    """The event as today's code takes it. Raises `msgspec.DecodeError`."""
    event: e.Event = _decode(body)
    if type(event) is e.Beat:  # nearly all of a log
        return event
    match event:
        case e.SettingsChanged():
            stored = msgspec.json.decode(body)
            stored["policy"] = _policy(stored["policy"])
            return msgspec.convert(stored, e.SettingsChanged)
        case e.TaskAdded() | e.TaskEdited() if event.understood is UNSET:
            task = msgspec.convert(format1.task(event.document), Task | None)
            return replace(event, understood=task)
        case e.Checked():
            appeared = tuple(map(_finding, event.appeared))
            return replace(event, appeared=appeared, changed=tuple(map(_finding, event.changed)))
    return event


def decode_state(snapshot: bytes, version: int) -> State:
    """An old snapshot is still needed: the events before it may be in archives that are away."""
    if version == STATE_VERSION:
        return msgspec.json.decode(snapshot, type=State)
    stored = msgspec.json.decode(snapshot, type=Json)
    stored["policy"] = _policy(stored.get("policy", {}))
    state = msgspec.convert(stored, State, str_keys=True)
    for watch in (*state.tasks.values(), *state.gone.values()):
        for found in (
            watch.conditions,
            watch.occurrences,
            watch.unjudged,
            watch.waiting,
            watch.held,
        ):
            found.update({id: _finding(finding) for id, finding in found.items()})
    return state


def _finding(finding: Finding) -> Finding:
    """Its id stays, and is recognised by its kin. Format 1 knows nothing of incidents."""
    if not finding.cause and finding.id.startswith(("queue-", "not-run:")):
        return replace(finding, cause=finding.id)
    if finding.id.startswith(("released:", "import:")) and "failed" not in finding.title:
        return replace(finding, welcome=True)
    if finding.naming:
        return finding
    kin = format1.kin(finding.id, finding.noun)
    return replace(finding, kin=kin, naming="format-1") if kin else finding


def _policy(stored: Json) -> Json:
    policy: Json = format1.POLICY | {"maintenance": {}} | stored
    if policy["activeHours"]:
        policy["activeHours"] = format1.ACTIVE_HOURS | policy["activeHours"]
    connections = policy["connections"].items()
    policy["connections"] = {id: _connection(fields) for id, fields in connections}
    return policy


def _connection(stored: Json) -> Json:
    connection = format1.CONNECTION | stored
    # Format 1 says only which way a system is reached.
    over_rfc = connection.pop("rfc")
    capabilities = ["sql", "dumps", "functions"] if over_rfc else ["sql", "full-sql", "dumps"]
    return {"capabilities": capabilities, "labels": {}, "webGui": ""} | connection
