"""Reads of SAP on a model's behalf, so rule 10 holds here as it does for the model."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar, cast

from msgspec import Meta

from events.model.errors import BadInput, Trouble
from events.model.times import iso, show_time
from heartbeat.checks.system import ROW_CAP, SapSystem
from heartbeat.language.systems import find_system
from heartbeat.language.when import past_time
from heartbeat.operations.call import Call
from heartbeat.sap import sql as rule_10
from heartbeat.sap.faults import reraise_if_systemic
from heartbeat.sap.port import Dumps, Sap, Table

T = TypeVar("T")
Json = dict[str, Any]

MAX_ROWS = 200
DUMPS_COUNTED = 1000
Limit = Annotated[int, Meta(ge=1)]


async def use_sap(call: Call, connection: str, use: Callable[[Sap], Awaitable[T]]) -> T:
    """Under rule 7. Raises `Trouble`."""
    return await call.visit(connection, lambda system: use(cast(SapSystem, system).sap))


async def learn_clock(sap: Sap) -> None:
    try:
        await sap.row_zone()
    except Trouble as trouble:  # the clock may be known without the zone
        reraise_if_systemic(trouble)


def _shared(call: Call, word: str | None) -> str:
    id = find_system(word, list(call.state.policy.connections))
    if call.state.is_private(None, id):
        raise BadInput(f"{id.upper()} has shareWithModel = false, so no model may read it.")
    return id


async def dumps(
    call: Call, *, connection: str | None = None, since: str = "24h", limit: Limit = 20
) -> Json:
    """The newest dumps, and the most frequent kinds among all."""
    id, now = _shared(call, connection), call.now
    start = await call.with_zone(lambda zone: past_time(since, now, lambda: zone(id)))

    async def read(sap: Sap) -> Dumps:
        await learn_clock(sap)
        return await sap.dumps(start + sap.skew, DUMPS_COUNTED)

    found = await use_sap(call, id, read)
    kinds = Counter((dump.error, dump.program) for dump in found.dumps).most_common(10)
    result = {
        "connectionId": id,
        "since": iso(start),
        "count": len(found.dumps),
        "cut": found.cut,
        "mostFrequent": [{"error": e, "program": p, "count": n} for (e, p), n in kinds],
        "dumps": [
            {"id": d.id, "at": iso(d.at), "error": d.error, "program": d.program}
            | {"user": d.user, "client": d.client, "text": d.text}
            for d in found.dumps[: min(limit, MAX_ROWS)]
        ],
    }
    blind = call.state.health.get(f"dumps:{id}")
    return result | ({"warning": blind.fault.message} if blind else {})


async def query(call: Call, *, sql: str, connection: str | None = None, limit: Limit = 50) -> Json:
    id = _shared(call, connection)
    allowed = call.state.policy.connections[id].allow_tables
    select = rule_10.parse(sql, allow_tables=allowed, for_model=True)

    async def read(sap: Sap) -> Table:
        filled = select
        if rule_10.is_dated(select):
            zone = await sap.row_zone()
            filled = rule_10.fill(select, call.now + sap.skew, zone)
        # Over RFC, rows are counted on our side, and a low limit would cut the count short.
        return await sap.select(filled, ROW_CAP if select.lone_count else min(limit, MAX_ROWS))

    table = await use_sap(call, id, read)
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    return {"connectionId": id, "cut": table.cut, "rows": rows}


async def system_info(call: Call, *, connection: str | None = None) -> Json:
    id = _shared(call, connection)

    async def read(sap: Sap) -> Json:
        identity = await sap.identity()
        await learn_clock(sap)
        info = {"systemId": identity.sid, "release": identity.release}
        try:
            zone = await sap.zone()
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return info | {"timezone": None, "warning": str(trouble)}
        now = call.now + sap.skew
        return info | {"timezone": zone, "localTime": show_time(now, zone), "utc": iso(now)}

    client = call.service.outside.settings.connections[id].client
    return {"connectionId": id, "client": client} | await use_sap(call, id, read)
