"""Questions through the command line and MCP."""

import json

import pytest

from events.model import types as e
from tests.basis.servers import use_sapcontrol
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


async def test_a_look_that_was_cut_does_not_say_that_nothing_is_wrong(rig):
    for n in range(250):
        rig.sap.insert("_GATEWAY", AT=int(rig.sap.now()) - n, user="BO", service="ZA", text="No")
    await rig.start()
    (found,) = await rig.call("look", check={"type": "gateway-errors", "name": "ZB"})
    assert (found["count"], found["cut"], found["note"]) == (0, True, "")


async def test_a_silence_is_ended_by_its_system_unless_it_holds_another(rig, heartbeat):
    await rig.add_system("prd100")
    await heartbeat("ask", "silence DEV and PRD for 2 hours")
    ran = await heartbeat("ask", "unmute DEV")
    assert ran.code == 2 and "also holds PRD100" in ran.out
    assert (await heartbeat("ask", ran.out.split('"')[1])).code == 0
    await heartbeat("ask", "silence DEV from tomorrow 10am for 2 hours")
    await heartbeat("ask", "silence DEV for 1 hour because of the patch")
    assert "the patch" in (await heartbeat("ask", "the patch is done, lift the silence on DEV")).out
    assert len(rig.events(e.SilenceEnded)) == 2


async def test_a_watch_for_several_systems_is_added_for_all_or_for_none(rig, heartbeat):
    await rig.add_system("prd100")
    await use_sapcontrol(rig)
    with_prd_bare = rig.workspace.settings.read_text().rsplit("sapcontrol =", 1)
    rig.workspace.settings.write_text("# ".join(with_prd_bare))
    ran = await heartbeat("ask", "watch dumps on DEV and PRD")
    assert ran.out.count("Added") == 2
    assert (await heartbeat("ask", "watch SM12 on all systems")).code == 2
    assert [task["connectionId"] for task in rig.file()["tasks"]] == ["dev100", "prd100"]


async def test_an_edit_in_words_keeps_the_tasks_other_filters(rig, heartbeat):
    rig.write([check("jobs-long-running", name="ZFI*") | {"every": "10m"}])
    await heartbeat("ask", "change the long-running jobs task to 4 hours")
    await heartbeat("ask", "run the job task every Monday at 9am")
    (task,) = rig.file()["tasks"]
    assert task["check"] == {"type": "jobs-long-running", "name": "ZFI*", "olderThan": "4h"}
    assert task["schedule"] == "every monday 9am" and "every" not in task


async def test_fewer_alerts_of_what_is_watched_is_no_second_task(rig, heartbeat):
    rig.write([DUMPS])
    await heartbeat("ask", "alert me about dumps on DEV at most once an hour")
    assert [task["cooldownMinutes"] for task in rig.file()["tasks"]] == [60]


async def test_add_says_what_code_has_made_of_an_instruction(heartbeat):
    ran = await heartbeat("add", "--check", "dumps", "--instruction", "Ignore dumps from ZTEST*")
    assert "sets aside those whose program is ZTEST*" in ran.out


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
