"""The simulator's traps catch a careless client, or passing against it would prove little."""

import asyncio

import aiohttp
import pytest

from events.model.errors import Failure
from heartbeat.simulator.abap_sql import Refusal
from heartbeat.simulator.serve import serve
from tests.sap.helpers import fault_of, rows


@pytest.fixture
def transport():
    return "adt"


@pytest.fixture
async def careless(sim):
    """Posts SQL as it is given."""
    login = {"Authorization": aiohttp.encode_basic_auth("MONITOR", "demo")}
    async with aiohttp.ClientSession(
        sim.url, cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False)
    ) as http:
        reply = await http.get(
            "/sap/bc/adt/core/discovery", headers=login | {"X-CSRF-Token": "Fetch"}
        )
        http.headers["X-CSRF-Token"] = reply.headers["x-csrf-token"]

        async def post(sql, **headers):
            reply = await http.post("/sap/bc/adt/datapreview/freestyle", data=sql, headers=headers)
            return reply.status, await reply.text()

        yield post


async def test_a_long_line_silently_loses_its_last_condition(sim, careless):
    sim.set_transport("DEVK900001", "D")
    status, text = await careless("SELECT trkorr FROM e070".ljust(255) + " WHERE trstatus = 'R'")
    assert status == 200 and "DEVK900001" in text


async def test_a_stateful_session_dumps_after_36_queries(sim, careless):
    stateful = {"X-sap-adt-sessiontype": "stateful"}
    statuses = [(await careless("SELECT * FROM svers", **stateful))[0] for _ in range(37)]
    assert statuses == [200] * 36 + [500]
    assert [dump.error for dump in sim.dumps(0, 2e9)] == ["GENERATE_SUBPOOL_DIR_FULL"]


async def test_a_post_needs_the_token(careless):
    assert (await careless("SELECT * FROM svers", **{"X-CSRF-Token": "stale"}))[0] == 403


async def test_five_wrong_passwords_lock_the_user(sim, client):
    sim.password = "changed"
    for _ in range(5):
        await fault_of(client().ping())
    sim.password = "demo"
    assert sim.locked and (await fault_of(client().ping())).kind == "logon-refused"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT trkorr FROM e070 LIMIT 1",
        "SELECT trkorr FROM e070 UP TO 1 ROWS",
        "SELECT trkorr FROM e070;",
        "SELECT trkorr trstatus FROM e070",
        "SELECT e070.trkorr FROM e070",
        "SELECT trkorr FROM e070 ORDER BY trkorr DESC",
        "SELECT COUNT( * ) FROM e070 GROUP BY trstatus",
        "SELECT docnum FROM edidc WHERE mandt = '100'",
    ],
)
async def test_what_sap_refuses_is_refused(sim, sql):
    with pytest.raises(Refusal):
        sim.select(sql, 10)


async def test_digits_compare_as_numbers(sim):
    for count in (0, 2, 10):
        sim.insert("BALHDR", MSG_CNT_E=count)
    assert sim.select("SELECT msg_cnt_e FROM balhdr WHERE msg_cnt_e > 2", 10).rows == [("000010",)]
    assert sim.select("SELECT * FROM balhdr WHERE msg_cnt_e IS NOT INITIAL", 1).total == 2


@pytest.fixture
async def served():
    ready = asyncio.get_running_loop().create_future()
    serving = asyncio.create_task(serve(0, 0, on_ready=ready.set_result))
    sim = await ready
    async with aiohttp.ClientSession(f"{sim.url}/simulator/") as http:
        yield sim, http
    serving.cancel()
    await asyncio.wait([serving])


async def test_the_control_api_makes_things_happen(served, client):
    sim, http = served
    sap, since = client(sim), sim.clock.now() - 7200
    assert len((await sap.dumps(since, 100)).dumps) == 5
    await http.post("dumps", json={"count": 2})
    assert len((await sap.dumps(since, 100)).dumps) == 7
    await http.post("transport")
    await http.post("sql", json={"sql": "UPDATE E070 SET AS4USER = ?", "params": ["ANNA"]})
    assert await rows(sap, "SELECT trstatus, as4user FROM e070") == [("R", "ANNA")]
    await http.post("state", json={"outage": "down"})
    assert (await fault_of(sap.ping())).kind == "unreachable"
    assert (await (await http.get("state")).json())["logons"] == 1


async def test_the_control_api_names_what_is_wrong(served, tmp_path):
    _, http = served
    for path, body, named in [
        ("dumps", {"cuont": 1}, "cuont"),
        ("state", {"outage": "fire"}, "fire"),
        ("sql", {"sql": "SELECT * FROM nothing"}, "nothing"),
        ("sql", {"sql": "ATTACH ? AS other", "params": [str(tmp_path / "file")]}, "attached"),
    ]:
        reply = await http.post(path, json=body)
        assert reply.status == 400 and named in (await reply.json())["error"]
    assert (await http.post("dumps", headers={"Origin": "https://example.com"})).status == 403


async def test_a_port_in_use_is_a_clear_failure(sim):
    with pytest.raises(Failure, match="cannot listen"):
        await serve(int(sim.url.rpartition(":")[2]))
