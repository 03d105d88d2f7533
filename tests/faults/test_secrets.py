"""A marker stands for each secret, and is found nowhere that it was not meant to go."""

import gzip
import json
import logging
import sqlite3
import ssl
import zlib
from base64 import b64encode
from contextlib import closing, suppress

import aiohttp
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from actors import journal
from events.model.times import DAY
from heartbeat import operations
from heartbeat.faces.serve import serving
from heartbeat.operations import storage
from heartbeat.simulator.dump_text import VARIABLE
from tests.basis.servers import take_lock
from tests.faces.test_mcp import Assistant, Refused
from tests.fakes.model import FakeModel, error
from tests.rig import DUMPS, check, query

MARKER = "xyzzy"
PASSWORD, KEY = f"{MARKER}-password", f"sk-{MARKER}-key"
ENCODED = [b64encode(f"{user}:{PASSWORD}".encode()).decode() for user in ("MONITOR", "devadm")]
JUDGED = DUMPS | {"checkInstructions": ["Skip tests"]}
PARAMS = {
    "show": {"taskId": "dumps"},
    "preview": {"task": DUMPS},
    "understand": {"text": "please keep an eye on whatever looks odd"},
    "query": {"sql": "SELECT trkorr FROM e070", "connection": "dev100"},
    "dumps": {"connection": "dev100"},
    "system-info": {"connection": "dev100"},
    "doctor": {"send": True},
    "why": {"id": "dumps"},
    "configure": {"every": "5m"},
    "resume": {"id": "dev100"},
}


def settings(sap, hook, model, sapcontrol=None):
    os_logon = f'username = "devadm", password = "{PASSWORD}"'
    host = hook.removesuffix("/hook").partition("://")[2]
    scheme = hook.partition(":")[0]
    return f"""
listen = "127.0.0.1:0"
model = "gpt-4o-mini"
modelUrl = "{model}"
[connections.dev100]
url = "{sap}"
client = "100"
username = "MONITOR"
password = "{PASSWORD}"
sapcontrol = {f'{{ url = "{sapcontrol}", {os_logon} }}' if sapcontrol else "false"}
[connections.misplaced]
url = "{sap}"
username = "MONITOR"
passwordEnv = "{MARKER}1"
[channels.ops]
type = "webhook"
url = "{scheme}://me:{MARKER}@{host}/{MARKER}?key={MARKER}"
signingKey = "{MARKER}-signing"
[channels.chat]
type = "apprise"
url = "{scheme.replace("http", "json")}://me:{MARKER}@{host}/{MARKER}"
[channels.pager]
type = "alertmanager"
url = "{scheme}://me:{MARKER}@{host}/{MARKER}"
"""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


async def test_no_secret_is_in_any_answer_log_file_metric_or_model_request(
    rig, monkeypatch, caplog, capfd
):
    monkeypatch.setattr(journal, "SNAPSHOT_EVERY", 1)
    caplog.set_level(logging.DEBUG)
    rig.sap.password, rig.sap.os_password, said = PASSWORD, PASSWORD, []
    await rig.sap.start_sapcontrol()
    take_lock(rig.sap, DAY, argument=f"{MARKER}-order")
    assistant = Assistant(rig.workspace)
    free_form = {"id": "free", "description": "Anything odd", "connectionId": "dev100"}
    misplaced = DUMPS | {"connectionId": "misplaced"}
    rig.write([JUDGED, free_form, query("SELECT a FROM b"), misplaced, check("locks")])

    async def use_everything():
        rig.sap.add_dumps()
        await rig.wait(900)
        for name in operations.everything():
            if name not in ("stop", "pause"):
                said.append(
                    await (await api.post(f"/api/{name}", json=PARAMS.get(name, {}))).text()
                )
        said.extend([await (await api.get(path)).text() for path in ("/metrics", "/healthz")])
        await assistant.look_everywhere("locks")
        with suppress(Refused):
            listed = await assistant.use("analyze_abap_dumps", connectionId="dev100")
            newest = listed["dumps"][0]["id"]
            await assistant.use("analyze_abap_dumps", connectionId="dev100", dumpId=newest)

    async with FakeModel() as model:
        good = settings(rig.sap.url, rig.hook.url, model.url, rig.sap.sapcontrol_url)
        rig.workspace.settings.write_text(good)
        async with serving(rig.workspace, rig.clock, rig.console) as rig.service:
            headers = {"Authorization": f"Bearer {rig.workspace.token.read_text()}"}
            address = rig.workspace.address.read_text()
            async with aiohttp.ClientSession(address, headers=headers) as api:
                await use_everything()
                rig.hook.status, model.always = 400, error(500, f"Bad key {KEY}")
                await use_everything()
                rig.hook.status, model.always, rig.sap.password = 503, error(401, KEY), "changed"
                rig.sap.os_password = "changed"
                rig.sap.expire_sessions()
                await use_everything()
                for server in (rig.hook, rig.sap, model):
                    await server.stop()
                await use_everything()
                for slip in (('password = "', "password = "), ("signingKey", "key"), ("e = ", "")):
                    rig.workspace.settings.write_text(good.replace(*slip))
                    said.append(await (await api.post("/api/status")).text())
        rig.service = None

    # Each secret did reach its own server, and the troubles were met.
    assert any(MARKER in posted.path for posted in rig.hook.attempts) and rig.sap.logons
    assert KEY in model.heads[0][1]["Authorization"]
    assert "refused the logon of devadm" in rig.console.getvalue()
    assert "has held locks" in rig.console.getvalue() and "callStack" in assistant.heard

    with closing(sqlite3.connect(rig.workspace.log)) as db:
        snapshots = [zlib.decompress(row[0]) for row in db.execute("SELECT state FROM snapshots")]
    storage.archive(rig.workspace.log, rig.clock.now(), lambda *_: None)
    rig.workspace.settings.unlink()
    files = [path.read_bytes() for path in rig.workspace.root.rglob("*") if path.is_file()]
    places = {
        "answers": said,
        "MCP": assistant.heard,
        "archives": [
            gzip.decompress(path.read_bytes()) for path in rig.workspace.root.rglob("*.gz")
        ],
        "snapshots": snapshots,
        "files": files,
        "logging": caplog.text,
        "output": [rig.console.getvalue(), capfd.readouterr()],
        "model requests": json.dumps(model.requests),
        "alerts": [posted.raw for posted in rig.hook.attempts],
    }
    for place, content in places.items():
        assert content, place
        assert not any(secret in str(content) for secret in (MARKER, *ENCODED, VARIABLE)), place


async def test_a_server_with_an_unknown_certificate_is_sent_nothing_by_anyone(rig):
    async def accept(request):
        heard.append(request)
        return web.Response()

    heard, context = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    server = RawTestServer(accept, host="127.0.0.1")
    await server.start_server(ssl=context)
    url = f"https://127.0.0.1:{server.port}"
    rig.workspace.settings.write_text(settings(url, f"{url}/hook", f"{url}/v1"))
    await rig.start(JUDGED)
    report = await rig.call("doctor", send=True)
    await server.close()
    failed = {r["subject"]: r["detail"] for r in report["results"] if r["outcome"] == "failed"}
    for subject in ("connection:dev100", "model", "channel:ops", "channel:pager"):
        assert "certificate" in failed[subject]
    assert "channel:chat" in failed and heard == []
