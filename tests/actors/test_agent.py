"""Rule 11, free-form tasks, and what the model costs."""

import asyncio

import pytest

from events.model import types as e
from events.model.finding import PlannedRead
from events.model.times import DAY, HOUR
from events.model.types import Planned
from tests.fakes import model as says
from tests.rig import DUMPS, query

SKIP = "Ignore test programs"
JUDGED = DUMPS | {"checkInstructions": [SKIP]}
FREE = {"id": "free", "description": "Tell me of cancelled jobs", "connectionId": "dev100"}
CANCELLED = "SELECT jobname FROM tbtco WHERE status = 'A'"
UNAPPLIED = "instructions not applied"


@pytest.fixture
async def model(rig):
    async with says.FakeModel() as model:
        model.settings = f'model = "gpt-4o-mini"\nmodelUrl = "{model.url}"\n'
        rig.configure(model.settings)
        model.dismiss("ZTEST", SKIP)
        yield model


async def test_the_model_sees_only_what_is_new_and_what_it_dismisses_stays_visible(rig, model):
    rig.sap.add_dumps(program="ZTEST")
    rig.sap.add_dumps(program="ZREAL")
    await rig.start(JUDGED)
    (alert,) = rig.alerts()
    assert "ZREAL" in alert["body"] and "ZTEST" not in alert["body"]
    assert UNAPPLIED not in alert["body"]
    rig.sap.add_dumps(program="ZTEST")
    assert await rig.beat(3) == []
    assert list(map(len, model.judged)) == [2, 1]
    dismissed = (await rig.call("show", taskId="dumps"))["findings"]["dismissed"]
    assert [row["instruction"] for row in dismissed] == [SKIP, SKIP]
    assert len(rig.events(e.ModelAsked)) == 2


async def test_a_quiet_day_costs_no_tokens_and_ten_incidents_under_eleven_thousand(rig, model):
    rig.sap.set_transport("DEVK900001", "D")
    release = {"id": "release", "description": "Watch DEVK900001", "category": "transport"}
    await rig.start(JUDGED, release, query(CANCELLED, condition="Only billing jobs"))
    await rig.beat(288)
    assert model.requests == []
    for beat in range(288):
        if beat % 29 == 0:
            rig.sap.add_dumps(3)
        await rig.wait(300)
    assert len(rig.alerts()) == len(model.requests) == 10
    assert 0 < model.tokens < 11_000


@pytest.mark.parametrize(
    "reply",
    [
        says.say("HEARTBEAT_OK, all clear. Although: ALERT, there is a new dump."),
        says.say({"verdicts": [{"n": 1, "action": "dismiss", "instruction": "I felt like it"}]}),
        says.error(500),
        says.raw("<html>Sign in</html>"),
    ],
)
async def test_a_model_that_fails_loses_no_finding_and_ends_no_task(rig, model, reply):
    model.always = reply
    rig.sap.add_dumps(program="ZTEST")
    await rig.start(JUDGED | {"removeWhenDone": True})
    (alert,) = rig.alerts()
    assert alert["count"] == 1 and UNAPPLIED in alert["body"]
    assert await rig.task_ids() == ["dumps"]


async def test_a_task_with_instructions_ends_when_the_model_finds_them_met(rig, model):
    rig.sap.add_dumps()
    await rig.start(JUDGED | {"removeWhenDone": True})
    assert await rig.task_ids() == ["dumps"]
    model.done = True
    rig.sap.add_dumps()
    await rig.beat()
    assert await rig.task_ids() == []


async def test_a_verdict_that_depends_on_the_clock_is_asked_again_in_time(rig, model):
    rule = "Only if it drags on for over 3 hours"
    model.dismiss("ZSLOW", rule, under_minutes=180)
    date, time = rig.sap.date_time(rig.clock.now() - 2.5 * HOUR)
    rig.sap.insert("TBTCO", JOBNAME="ZSLOW", JOBCOUNT="1", STATUS="R", STRTDATE=date, STRTTIME=time)
    await rig.start({"id": "jobs", "check": {"type": "jobs-long-running"}, "condition": rule})
    assert await rig.beat(6) == []
    assert len(await rig.beat(2)) == 1
    assert len(model.requests) == 2


async def test_what_was_dismissed_goes_out_once_its_instruction_is_gone(rig, model):
    rig.sap.add_dumps(program="ZTEST")
    await rig.start(JUDGED)
    await rig.call("edit", taskId="dumps", changes={"checkInstructions": None})
    assert rig.titles() == ["1 new dump found"]


@pytest.mark.parametrize("how", ["killed", "agent fails", "model hangs"])
async def test_a_finding_survives_whatever_happens_while_it_is_judged(rig, model, how):
    model.answering.clear()
    rig.sap.add_dumps()
    await rig.start(JUDGED, settle=False)
    await model.wait_for(1)
    if how == "killed":
        await rig.service.context.ledger.synced()
        await rig.kill()
        model.answering.set()
        await rig.start()
    elif how == "agent fails":
        rig.break_actor(rig.service.context.agent)
    assert await rig.beat() == ["1 new dump found"]


async def test_a_failing_model_pauses_alone_and_recovers(rig, model):
    rig.configure(model.settings + "maxConsecutiveErrors = 3")
    model.always = says.error(400)
    await rig.start(JUDGED)
    titles = []
    for _ in range(4):
        rig.sap.add_dumps()
        titles += await rig.beat()
    assert (titles.count("1 new dump found"), len(model.requests)) == (4, 3)
    assert "The model is auto-paused" in titles
    model.always = None
    await rig.beat(3)
    rig.sap.add_dumps()
    assert await rig.beat() == ["The model is answering again", "1 new dump found"]


async def test_past_the_days_budget_findings_go_out_unjudged(rig, model):
    rig.configure(model.settings + "modelTokensPerDay = 2500")
    await rig.start(JUDGED)
    for _ in range(5):
        rig.sap.add_dumps(program="ZTEST")
        await rig.wait(300)
    assert "modelTokensPerDay" in rig.alerts()[0]["body"]
    assert model.tokens <= 2500
    asked = len(model.requests)
    await rig.wait(DAY, step=DAY)
    rig.sap.add_dumps(program="ZTEST")
    await rig.wait(300)
    assert len(model.requests) == asked + 1


async def test_a_connection_that_is_not_shared_never_reaches_the_model(rig, model):
    rig.configure(model.settings, connection="shareWithModel = false")
    rig.sap.add_dumps()
    await rig.start(JUDGED, FREE)
    problem, finding = rig.alerts()
    assert "shareWithModel" in problem["body"] and UNAPPLIED in finding["body"]
    assert model.requests == []


async def test_a_free_form_task_is_planned_once_and_wakes_the_model_only_on_change(rig, model):
    model.plan = [says.query(CANCELLED)]
    await rig.start(FREE)
    planning = len(model.requests)
    assert [read["sql"] for read in (await rig.call("show", taskId="free"))["plan"]] == [CANCELLED]
    await rig.restart()
    assert (await rig.beat(5), len(model.requests)) == ([], planning)
    rig.sap.insert("TBTCO", JOBNAME="ZBILLING", JOBCOUNT="1", STATUS="A")
    await rig.wait(300)
    assert "ZBILLING" in rig.alerts()[0]["body"]
    assert len(model.requests) == planning + 1


async def test_a_plan_that_is_no_longer_allowed_is_made_again(rig, model):
    model.plan = [says.query(CANCELLED)]
    await rig.start(FREE)
    old = PlannedRead("execute_data_query", "SELECT flist FROM snap_beg")
    rig.service.context.ledger.record([Planned(rig.clock.now(), "free", (old,))])
    await rig.restart()
    assert (rig.titles(), rig.state.tasks["free"].plan[0].sql) == ([], CANCELLED)


async def test_a_free_form_task_can_alert_on_an_absence(rig, model):
    model.plan = [says.query("SELECT COUNT(*) FROM tbtco WHERE jobname = 'ZBACKUP'")]
    await rig.start(FREE | {"description": "Tell me if there is no backup job"})
    assert [alert["kind"] for alert in rig.alerts()] == ["finding"]


async def test_a_model_that_calls_tools_for_ever_is_capped_and_other_tasks_run(rig, model):
    model.always = says.calls(says.query(CANCELLED))
    rig.sap.add_dumps()
    await rig.start(FREE, DUMPS)
    assert rig.titles() == ["1 new dump found"]
    assert len(model.requests) <= 9
    assert (rig.state.health["model"].errors, rig.state.health["task:free"].errors) == (1, 1)


async def test_a_failed_read_is_a_failed_check_whatever_the_model_says(rig, model):
    rig.sap.denied_tables = {"E070"}
    model.script = [
        says.calls(says.query("SELECT trstatus FROM e070")),
        says.say("It is released!"),
    ]
    await rig.start(FREE | {"removeWhenDone": True})
    (task,) = await rig.call("list")
    assert (task["state"], rig.alerts()) == ("failing", [])


async def test_no_tokens_are_spent_on_a_plan_while_sap_is_down(rig, model):
    rig.sap.outage = "down"
    await rig.start(FREE)
    assert (await rig.beat(2), model.requests) == (["DEV100 is unreachable"], [])


async def test_a_wait_in_our_own_queue_is_no_failure_of_the_model(rig, model):
    turns = asyncio.Semaphore(0)

    async def slow(request):
        await turns.acquire()
        verdict = '{"verdicts": [{"n": 1, "action": "alert"}]}'
        return await says.raw({"choices": [{"message": {"content": verdict}}]})(request)

    model.always = slow
    rig.sap.add_dumps()
    await rig.start(*(JUDGED | {"id": f"t{n}"} for n in range(100)), settle=False)
    for turn in range(1, 15):  # four at once, and 20 seconds each
        await model.wait_for(4 * turn)
        rig.clock.advance(20)
        for _ in range(4):
            turns.release()
    await model.wait_for(60)
    rig.clock.advance(20)
    await rig.hook.wait_for(received=96)
    for _ in range(4):
        turns.release()
    await rig.settle()
    bodies = [alert["body"] for alert in rig.alerts()]
    assert (len(bodies), sum("busy with other tasks" in body for body in bodies)) == (100, 40)
    assert rig.events(e.Failed) == []


async def test_a_spent_budget_is_one_problem_and_pauses_nothing(rig, model):
    rig.configure(model.settings + "modelTokensPerDay = 10\nmaxConsecutiveErrors = 3")
    await rig.start(JUDGED)
    for _ in range(5):
        rig.sap.add_dumps()
        await rig.wait(300)
    problems = [alert["title"] for alert in rig.alerts() if alert["kind"] == "problem"]
    assert problems == ["The model's tokens for today are spent"]
