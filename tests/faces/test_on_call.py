"""Incidents through the command line, plain language and MCP."""

import json

import mcp
import pytest

from heartbeat.faces.mcp.server import make_server
from tests.incidents.night import QUEUES, block_queue
from tests.rig import check

BLOCKED = "Outbound queue <Q1> (CRM) is blocked"


@pytest.fixture
async def incident(rig, heartbeat):
    block_queue(rig.sap, "<Q1>")
    rig.write({"tasks": [QUEUES]})
    await heartbeat("trigger")
    (incident,) = json.loads((await heartbeat("open", "--json")).out)
    return incident


async def test_open_ack_and_close_need_no_service(heartbeat, incident):
    id = incident["id"]
    assert set(incident) == {
        *("id", "connectionId", "taskId", "title", "priority", "state", "count"),
        *("openedAt", "lastSeenAt"),
    }
    status = (await heartbeat("status")).out
    assert "1 incident open" in status and " ok " not in status
    acked = await heartbeat("ack", id[:4], "--note", "On it")
    assert acked.out == f"Acknowledged {id}: DEV100: {BLOCKED}\n"
    assert f'{BLOCKED} ("On it")' in (await heartbeat("open", "--on", "dev*")).out
    (closed,) = json.loads((await heartbeat("close", "--on", "DEV", "--json")).out)
    assert closed["state"] == "resolved" and "resolvedAt" in closed
    again = await heartbeat("ack", id)
    assert (again.code, again.err) == (2, f"The incident {id} is resolved already.\n")


async def test_the_pages_show_incidents_with_their_times_and_sap_text_as_text(
    heartbeat, incident, tmp_path
):
    await heartbeat("ack", incident["id"])
    for command in (["alerts"], ["report", "--sign"]):
        assert (await heartbeat(*command, "-o", str(tmp_path / "page.html"))).code == 0
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert "Time to acknowledge" in page and "&lt;Q1&gt;" in page and "<Q1>" not in page
    table = (await heartbeat("report")).out
    assert "queues-blocked  1 open" in table and "The last one was signed by" in table
    assert "ops: delivered" in (await heartbeat("alerts")).out


async def test_labels_and_a_runbook_are_options(heartbeat):
    options = ["--label", "team=billing", "--label", "site=ulm", "--runbook", "Call them"]
    task = json.loads((await heartbeat("add", "--check", "dumps", *options, "--json")).out)
    assert (task["labels"], task["runbook"]) == ({"team": "billing", "site": "ulm"}, "Call them")
    wrong = await heartbeat("add", "--check", "dumps", "--label", "billing")
    assert wrong.code == 2 and "Write it like team=billing" in wrong.err


async def test_they_can_be_said(heartbeat, incident):
    id = incident["id"]
    for sentence, said in (
        ("what's open on DEV?", BLOCKED),
        (f'ack incident {id[:4]} with the note "mine"', f"Acknowledged {id}"),
        ("sign the morning report", "Signed by"),
        (f"close {id}", f"Closed {id}"),
        ("any open incidents?", "Nothing is open."),
    ):
        assert said in (await heartbeat("ask", sentence)).out, sentence


async def test_a_model_can_take_a_private_incident_and_learns_nothing_of_it(rig, heartbeat):
    rig.sap.insert("USR02", BNAME="SECRETUSER", UFLAG=64)
    rig.write({"tasks": [check("users-locked")]})
    await heartbeat("trigger")
    async with mcp.Client(make_server(rig.workspace)) as client:

        async def manage(action, **arguments):
            result = await client.call_tool("manage_heartbeat", {"action": action} | arguments)
            assert not result.is_error, result
            return result.structured_content

        (incident,) = (await manage("open"))["incidents"]
        answers = [
            await manage("ack", incidentId=incident["id"]),
            await manage("why", incidentId=incident["id"]),
            await manage("why", connectionId="dev100"),
            await manage("report"),
            await manage("close", connectionId="dev100"),
            await manage("report"),
        ]
        assert answers[0]["incidents"][0]["state"] == "acknowledged"
        assert "SECRETUSER" not in str(answers) and "administrator" not in str(answers)
        guesses = [await manage("why", text=guess) for guess in ("SECRETUSER", "OTHERUSER")]
        assert [guess["reason"] for guess in guesses] == ["no-such-task"] * 2
