"""Questions through the command line and MCP."""

import json

import pytest

from events.model import types as e
from tests.faces.test_mcp import PRIVATE, Assistant, Refused
from tests.incidents.night import run_job
from tests.rig import DUMPS, check


def dump(sap, ago, program):
    sap.add_dumps(1, program=program, at=sap.now() - ago)


async def test_the_command_looks_at_every_system_and_says_which_it_could_not(rig, heartbeat):
    (await rig.add_system("prd100")).outage = "down"
    run_job(rig.sap, "ZBILL")
    run_job(rig.sap, "ZOTHER")
    ran = await heartbeat("look", "jobs-failed", "--name", "zb*")
    assert ran.code == 1
    assert "DEV100, failed jobs (name zb*): 1 found\n- Job ZBILL" in ran.out
    assert "PRD100, failed jobs (name zb*): could not look" in ran.out


async def test_ask_answers_a_question_and_names_the_word_that_it_does_not_know(rig, heartbeat):
    dump(rig.sap, 60, "ZNOW")
    ran = await heartbeat("ask", "any dumps today in DEV?")
    assert ran.code == 0 and "1 found" in ran.out and "ZNOW" in ran.out
    assert not rig.events(e.TaskAdded)
    ran = await heartbeat("ask", "any dumsp in DEV?")
    assert ran.code == 2
    assert ran.out == 'I did not understand "dumsp". Do you mean "any dump in DEV"?\n'
    ran = await heartbeat("ask", "alert me if there are no dumps in DEV")
    assert '"no"' in ran.out and "heartbeat add --check dumps" in ran.out


async def test_a_dry_run_shows_a_task_that_the_connection_cannot_serve(rig, heartbeat):
    plan = json.loads((await heartbeat("ask", "--dry-run", "--json", "watch SM12 on DEV")).out)
    assert plan["task"]["check"] == {"type": "locks"} and "sapcontrol" in plan["task"]["problem"]
    ran = await heartbeat("ask", "watch SM12 on DEV")
    assert ran.code == 2 and not rig.events(e.TaskAdded)


async def test_an_incident_is_taken_and_a_name_left_out_by_what_they_are_about(rig, heartbeat):
    dump(rig.sap, 60, "ZDEMO_REPORT")
    run_job(rig.sap, "ZBILL")
    rig.write([DUMPS, check("jobs-failed")])
    await heartbeat("trigger")
    ran = await heartbeat("ask", "acknowledge the dump alert on DEV")
    assert "ZDEMO_REPORT" in ran.out and "ZBILL" not in ran.out
    assert (await heartbeat("ask", "stop alerting me about ZDEMO_REPORT dumps on DEV")).code == 0
    assert rig.file()["tasks"][0]["check"] == {"type": "dumps", "exclude": ["ZDEMO_REPORT"]}


async def test_an_assistant_may_look_only_at_what_is_shared(rig):
    manage = Assistant(rig.workspace)
    dump(rig.sap, 60, "ZNOW")
    (found,) = (await manage("look", check="dumps", since="today"))["systems"]
    assert found["count"] == 1
    for private in ({"type": "users-locked"}, {"type": "query", "sql": "SELECT nachn FROM pa0002"}):
        with pytest.raises(Refused):
            await manage("look", check=private)
    rig.configure(connection=PRIVATE)
    for named_or_not in ({}, {"connectionId": "dev100"}):
        with pytest.raises(Refused, match="shareWithModel"):
            await manage("look", check="dumps", **named_or_not)


async def test_help_lists_the_commands_by_job_with_the_first_steps_first(heartbeat):
    said = (await heartbeat("--help")).out
    assert said.index("First steps:") < said.index("  demo") < said.index("On call:")
    assert "More:" not in said
