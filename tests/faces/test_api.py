import io

import aiohttp
import pytest

from events.model import types as e
from events.model.errors import Failure
from heartbeat.faces.serve import serving
from tests.clock import FakeClock
from tests.rig import DUMPS


@pytest.fixture
async def api(rig):
    rig.clock = rig.sap.clock = FakeClock()
    async with serving(rig.workspace, rig.clock, rig.console) as rig.service:
        headers = {"Authorization": f"Bearer {rig.workspace.token.read_text()}"}
        async with aiohttp.ClientSession(rig.workspace.address.read_text(), headers=headers) as api:
            yield api
    rig.service = None


@pytest.mark.parametrize("token", ["", "Bearer ", "Bearer wrong"])
async def test_only_metrics_and_health_are_open(api, token):
    statuses = [
        (await api.get(path, headers={"Authorization": token})).status
        for path in ("/healthz", "/metrics", "/api/status", "/api/alerts", "/anything")
    ]
    assert statuses == [200, 200, 401, 401, 401]


async def test_a_task_added_over_http_is_in_the_log_and_the_file_when_the_reply_comes(api, rig):
    reply = await api.post("/api/add", json={"task": DUMPS}, headers={"Heartbeat-User": "ci"})
    assert (await reply.json())["checkType"] == "dumps"
    assert rig.events(e.TaskAdded)[0].origin == e.Origin("ci", "http")
    assert rig.file()["tasks"][0]["id"] == "dumps"
    assert (await (await api.get("/api/show?taskId=dumps")).json())["id"] == "dumps"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/api/pause", b"", 405, "Use POST"),
        ("POST", "/api/nothing", b"", 404, "The operations"),
        ("POST", "/api/show", b'{"taskid": "a"}', 400, 'Did you mean "taskId"?'),
        ("POST", "/api/show", b"{}", 400, "missing required field `taskId`"),
        ("POST", "/api/add", b'{"task": 5}', 400, "Expected `object`"),
        ("POST", "/api/add", b"{", 400, "line 1"),
        ("POST", "/api/add", b"[" * 1000, 400, "nested"),
        ("POST", "/api/add", b" " * 2**21, 413, "larger than 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_request_gets_its_cause(api, method, path, body, status, cause):
    reply = await api.request(method, path, data=io.BytesIO(body))
    assert reply.status == status
    assert cause in (await reply.json())["error"]


async def test_a_malformed_request_is_refused_without_a_line_in_the_log(api, caplog):
    reply = await api.get("/healthz", headers={"Authorization": "x" * 10_000})
    assert (reply.status, caplog.text) == (400, "")


async def test_health_fails_while_the_log_does(api, rig):
    rig.break_actor(rig.service.context.journal)
    assert (await api.get("/healthz")).status == 503
    await rig.wait(1)
    assert (await api.get("/healthz")).status == 200


async def test_a_second_instance_is_refused(api, rig):
    with pytest.raises(Failure, match="already running"):
        async with serving(rig.workspace, rig.clock, rig.console):
            pass
    assert (await api.get("/api/status")).status == 200
