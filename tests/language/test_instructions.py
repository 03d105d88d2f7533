"""Instructions that are understood whole are applied by code, and only the rest go to a model."""

import pytest

from events.model import types as e
from events.model.times import HOUR
from heartbeat.language.instructions import rule_for
from tests.basis.servers import log_line, occupy, take_lock, use_sapcontrol
from tests.calendar.test_jobs import start_job
from tests.fakes.model import FakeModel
from tests.incidents.night import add_idoc, run_job
from tests.rig import DUMPS, check
from tests.shared import SHARED, needs_shared

ANY = "error or program or user"
IGNORE_TESTS = "Ignore dumps from ZTEST*"


@pytest.mark.parametrize(
    ("type", "instruction", "effect"),
    [
        ("dumps", IGNORE_TESTS, "sets aside those whose program is ZTEST*"),
        ("dumps", "Skip TIME_OUT dumps.", "sets aside those whose error is TIME_OUT"),
        ("dumps", "Only dumps from ZFI*", f"keeps only those whose {ANY} is ZFI*"),
        ("dumps", "Don\u2019t alert on dumps of user DDIC", "sets aside those whose user is DDIC"),
        ("dumps", "ignore programs ZA and ZB", "sets aside those whose program is ZA or ZB"),
        (
            "dumps",
            "Only alert for programs starting with ZFI",
            "keeps only those whose program is ZFI*",
        ),
        (
            "dumps",
            "Ignore program ZA by user BO",
            "sets aside those whose program is ZA and user is BO",
        ),
        ("jobs", "Only if it has run for over 2 hours", "waits until it has lasted 2h"),
        ("jobs", "Ignore jobs running less than 3 hours", "waits until it has lasted 3h"),
        (
            "jobs-failed",
            "Exclude failed jobs scheduled by DDIC",
            "sets aside those whose user is DDIC",
        ),
        ("jobs", "Only ZFI jobs", "keeps only those whose name or user is ZFI*"),
        ("idocs-error", "Only status 51", "keeps only those whose status is 51"),
        ("idocs-error", "Ignore partner SHOP", "sets aside those whose partner is SHOP"),
        ("locks", "Ignore user DDIC", "sets aside those whose user is DDIC"),
        ("locks", "Only if held for over 24 hours", "waits until it has lasted 1d"),
        ("work-processes", "Only dialog work processes", "keeps only those whose name is DIA*"),
        (
            "gateway-errors",
            "Skip services ending with _TEST",
            "sets aside those whose name is *_TEST",
        ),
        ("system-log", 'Ignore lines containing "RFC"', "sets aside those whose name is *RFC*"),
        ("query", "Execute the SQL query", "needs nothing, as every check does that"),
    ],
)
def test_an_instruction_becomes_a_rule(type, instruction, effect):
    assert str(rule_for(instruction, type)) == effect


@pytest.mark.parametrize(
    ("type", "instruction"),
    [
        ("dumps", "Ignore dumps from test programs"),
        ("dumps", "Ignore dumps from ZTEST* unless there are many"),
        ("dumps", "Ignore dumps from ZTEST* except ZTEST_PAY"),
        ("dumps", "Ignore dumps from ZTEST* at night"),
        ("dumps", "Ignore dumps from ZTEST* in DEV"),
        ("dumps", "Ignore user BO or program ZA"),
        ("dumps", "Do not ignore ZTEST*"),
        ("dumps", "Ignore dumps"),
        ("dumps", "Only user facing dumps"),
        ("dumps", "Only alert for user impact"),
        ("dumps", "Only REAL dumps"),
        ("jobs", "Only FI jobs"),
        ("dumps", "Ignore jobs named ZA"),
        ("dumps", "Only if it has run for over 2 hours"),
        ("dumps", "Only if there are more than 5"),
        ("jobs", "Ignore failed ZX jobs"),
        ("jobs", "Ignore jobs running over 2 hours"),
        ("work-processes", "Ignore user DDIC"),
        ("work-processes", "Only if it has run for over 2 hours"),
        ("query", "Ignore ZTEST*"),
    ],
)
def test_one_that_is_not_understood_whole_is_left_to_the_model(type, instruction):
    assert rule_for(instruction, type) is None


@pytest.mark.parametrize(
    ("instruction", "effect"),
    [
        ("Ignore rows where bname is DDIC", "sets aside those whose BNAME is DDIC"),
        ("Only if status = 'A' or 'B'", "keeps only those whose STATUS is A or B"),
        ("Only alert if STATUS <> 'F'", "sets aside those whose STATUS is F"),
        ("Skip rows whose BNAME starts with TEST", "sets aside those whose BNAME is TEST*"),
        ("Only if status is ERROR", "None"),
        ("Only if status = '2027-03-26'", "None"),
        ("Only if bname = 'Z%'", "keeps only those whose BNAME is Z*"),
        ("Only if status is open", "None"),
        ("Only if amount = 5", "None"),
        ("Ignore rows where status = 'A' and bname = 'X'", "None"),
    ],
)
def test_an_instruction_may_test_a_column_of_a_query(instruction, effect):
    assert str(rule_for(instruction, "query", frozenset({"BNAME", "STATUS"}))) == effect


async def test_a_row_that_was_set_aside_is_told_once_it_fits(rig):
    add_idoc(rig.sap, status="02")
    query = {"type": "query", "sql": "SELECT docnum, status FROM edidc", "keys": "docnum"}
    await rig.start({"check": query, "checkInstructions": ["Only if status is 4"]})
    assert rig.alerts() == []
    rig.sap.execute("UPDATE EDIDC SET STATUS = '04'")
    assert await rig.beat() != []
    assert "not applied" not in str(rig.alerts())


async def test_rows_that_share_their_key_and_differ_are_not_set_aside(rig):
    for status in ("02", "04"):
        add_idoc(rig.sap, status=status)
    query = {"type": "query", "sql": "SELECT mestyp, status FROM edidc", "keys": "mestyp"}
    await rig.start({"check": query, "checkInstructions": ["Only if status is 4"]})
    assert len(rig.alerts()) == 1


async def test_a_blank_value_fits_a_blank_cell(rig):
    add_idoc(rig.sap, status=" ")
    query = {"type": "query", "sql": "SELECT docnum, status FROM edidc"}
    await rig.start({"check": query, "checkInstructions": ["Only if status = ' '"]})
    assert len(rig.alerts()) == 1


async def test_a_rule_on_one_table_sets_no_lock_on_another_aside(rig):
    await use_sapcontrol(rig)
    take_lock(rig.sap, 20 * HOUR, name="VBAK")
    await rig.start(check("locks") | {"checkInstructions": ["Ignore table VBAK"]})
    assert rig.alerts() == []
    take_lock(rig.sap, 20 * HOUR, name="MARA")
    assert await rig.beat() == ["ANNA has held locks for over 12h"]


async def test_rules_hold_for_the_other_checks_of_sapcontrol(rig):
    await use_sapcontrol(rig)
    occupy(rig.sap, 10)
    log_line(rig.sap, "Harmless RFC error")
    rig.sap.set_instance("YELLOW", 1)
    rig.sap.execute("UPDATE _QUEUES SET Now = 30 WHERE Typ = 'ABAP/DIA'")
    instructions = {
        "work-processes": "Ignore dialog work processes",
        "dispatcher-queues": "Ignore queue DIA",
        "system-log": 'Ignore lines containing "harmless rfc"',
        "instances": "Ignore instance saphost_01",
    }
    await rig.start(*(check(type) | {"condition": text} for type, text in instructions.items()))
    await rig.wait(HOUR)
    assert rig.alerts() == []
    assert len({event.task for event in rig.events(e.Judged)}) == len(instructions)


async def test_what_a_rule_sets_aside_is_logged_and_shown_and_comes_back_without_it(rig):
    rig.sap.add_dumps(2, program="ZTEST_A")
    rig.sap.add_dumps(1, program="ZREAL", user="ZTESTER")
    await rig.start(DUMPS | {"checkInstructions": [IGNORE_TESTS]})
    (alert,) = rig.alerts()
    assert alert["count"] == 1 and "not applied" not in alert["body"]
    assert [event.by for event in rig.events(e.Judged)] == ["code"]
    shown = await rig.call("show", taskId="dumps")
    assert [rule["instruction"] for rule in shown["appliedByCode"]] == [IGNORE_TESTS]
    assert [row["instruction"] for row in shown["findings"]["dismissed"]] == [IGNORE_TESTS] * 2

    rig.sap.add_dumps(1, program="ZTEST_B")
    assert await rig.beat() == []
    assert "which code dismissed" in (await rig.call("why", id="dumps"))["explanation"]
    await rig.restart()
    await rig.call("edit", taskId="dumps", changes={"checkInstructions": ["Ignore ZTEST_A"]})
    assert await rig.beat() == ["1 new dump found"]
    await rig.call("edit", taskId="dumps", changes={"checkInstructions": None})
    assert await rig.beat() == ["2 new dumps found"]


async def test_a_job_that_is_too_young_is_told_once_it_is_old_enough(rig):
    start_job(rig.sap, "ZSLOW", ago=HOUR)
    rule = {"checkInstructions": ["Only if it has run for over 2 hours"]}
    await rig.start(check("jobs", olderThan="30m") | rule)
    run_job(rig.sap, "ZQUICK")
    assert await rig.beat(11) == ["Job ZQUICK failed"]
    (title,) = await rig.beat(2)
    assert "ZSLOW" in title


async def test_two_onlys_may_be_alternatives_and_so_dismiss_nothing(rig):
    add_idoc(rig.sap, type="ORDERS")
    await rig.start(check("idocs-error") | {"checkInstructions": ["Only ORDERS", "Only INVOIC"]})
    assert [alert["count"] for alert in rig.alerts()] == [1]


async def test_the_model_gets_only_the_other_instructions_and_findings(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    rig.sap.add_dumps(1, program="ZTEST_A")
    rig.sap.add_dumps(1, program="ZREAL")
    async with FakeModel() as model:
        rig.configure(f'model = "gpt-4o-mini"\nmodelUrl = "{model.url}"')
        await rig.start(DUMPS | {"checkInstructions": [IGNORE_TESTS, "Skip what looks harmless"]})
        sent = str(model.requests)
    assert "ZREAL" in sent and "harmless" in sent and "ZTEST" not in sent


@needs_shared
async def test_the_specs_tasks_cost_no_token_on_a_bad_day(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    rig.write((SHARED / "samples/heartbeat-spec-examples.json").read_text(encoding="utf-8"))
    await rig.add_system("qa100")
    for sap in rig.systems.values():
        sap.add_dumps(5)
        sap.execute("UPDATE E070 SET TRSTATUS = 'R'")
    async with FakeModel() as model:
        rig.configure(f'model = "gpt-4o-mini"\nmodelUrl = "{model.url}"')
        await rig.start()
        await rig.wait(HOUR)
        assert not model.requests
    alerts = rig.alerts()
    assert "5 new dumps found" in [alert["title"] for alert in alerts]
    assert "not applied" not in str(alerts)
