import asyncio

import pytest

from events.model.errors import Trouble
from heartbeat.sap.sql import parse

REQUESTS = parse("SELECT trkorr, trstatus FROM e070")


async def rows(sap, sql, limit=100):
    return (await sap.select(parse(sql), limit)).rows


async def fault_of(call):
    with pytest.raises(Trouble) as caught:
        await call
    return caught.value.fault


async def many(sap, count=20):
    """The outcomes of many calls at once: "ok", or the kind of fault."""
    calls = [sap.select(REQUESTS, 10) if n % 2 else sap.dumps(2e9, 10) for n in range(count)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    return {o.fault.kind if isinstance(o, Exception) else "ok" for o in outcomes}


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)
