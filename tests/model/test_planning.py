import asyncio
import json
from datetime import date

import pytest

from events.model.errors import Trouble
from events.model.finding import PlannedRead, Reading
from heartbeat.model.dates import with_placeholders
from tests.fakes.model import call, calls, query, raw, say
from tests.model.briefs import brief, dumps

JOBS = "SELECT jobname, jobcount FROM tbtco WHERE status = 'A'"
CLIENTS = "SELECT mandt FROM t000"
WRONG = "SELECT nonsense FROM tbtco"


class Sap:
    def __init__(self):
        self.reads, self.reading = [], Reading(tuple(dumps("ZBILL")))
        self.faults = {WRONG: Trouble("query", "Unknown column NONSENSE.")}

    async def __call__(self, read):
        self.reads.append(read)
        if read.sql in self.faults:
            raise self.faults[read.sql]
        return self.reading


@pytest.fixture
def sap():
    return Sap()


@pytest.fixture
def plan(model, sap, meter):
    async def plan():
        return [read.sql for read in await model.plan(brief(), sap, meter)]

    return plan


def results(fake):
    messages = fake.requests[-1]["messages"]
    return [json.loads(message["content"]) for message in messages if message["role"] == "tool"]


async def test_the_reads_that_the_model_made_are_the_plan(fake, model, sap, meter):
    fake.plan = [
        call("get_sap_system_info"),
        call("analyze_abap_dumps", action="list_dumps"),
        query(JOBS + " AND enddate >= '20270325'", keys=["jobname", "jobcount"]),
    ]
    sql = JOBS + " AND enddate >= '{today-1}'"
    expected = [
        PlannedRead("analyze_abap_dumps"),
        PlannedRead("execute_data_query", sql, ("JOBNAME", "JOBCOUNT")),
    ]
    assert list(await model.plan(brief(), sap, meter)) == sap.reads == expected
    info, _, jobs = results(fake)
    assert info == {"system": "dev100", "today": "2027-03-26", "timezone": "Europe/Berlin"}
    assert "ZBILL" in jobs["sample"][0]


async def test_the_model_may_pick_among_the_reads_that_it_has_seen(fake, plan):
    fake.script += [
        calls(query(CLIENTS), query(JOBS), call("keep_reads", reads=[1])),
        calls(call("keep_reads", reads=[3])),
        calls(call("keep_reads", reads=[2])),
    ]
    assert await plan() == [JOBS]


async def test_a_model_that_repeats_one_call_for_ever_is_capped(fake, plan, sap):
    fake.always = calls(query(JOBS))
    with pytest.raises(Trouble, match="8 rounds") as caught:
        await plan()
    assert (caught.value.fault.kind, len(fake.requests), len(sap.reads)) == ("model", 8, 1)


async def test_the_reads_of_one_plan_are_capped(fake, plan, sap):
    fake.script += [calls(*(query(f"{JOBS} {a} {b}") for b in range(5))) for a in range(8)]
    with pytest.raises(Trouble, match="10 reads"):
        await plan()
    assert len(sap.reads) == 10


@pytest.mark.parametrize(
    "script",
    [
        [calls(query(WRONG)), say("The transport is released.")],
        [calls(query(WRONG), query(JOBS)), calls(call("keep_reads"))],
        [calls(query(JOBS)), calls(query(WRONG)), calls(query(JOBS))],
        [calls(query(WRONG)), calls(call("analyze_abap_dumps"))],
    ],
)
async def test_a_failed_query_fails_the_plan_whatever_the_model_says(fake, plan, sap, script):
    fake.script += script
    with pytest.raises(Trouble) as caught:
        await plan()
    assert caught.value is sap.faults[WRONG]


async def test_a_wrong_query_may_be_mended(fake, plan):
    fake.script += [calls(query(WRONG)), calls(query(JOBS))]
    assert await plan() == [JOBS]
    assert results(fake)[0] == {"error": "Unknown column NONSENSE."}


@pytest.mark.parametrize("kind", ["forbidden", "unreachable", "logon-refused"])
async def test_any_other_failed_read_ends_the_plan_at_once(fake, plan, sap, kind):
    sap.faults[JOBS], fake.plan = Trouble(kind, "No."), [query(JOBS), query(CLIENTS)]
    with pytest.raises(Trouble) as caught:
        await plan()
    assert (caught.value.fault.kind, len(fake.requests), len(sap.reads)) == (kind, 1, 1)


@pytest.mark.parametrize(
    "script",
    [
        [say("All is well.")],
        [calls(call("keep_reads"))],
        [calls(call("get_sap_system_info"), call("manage_heartbeat", action="stop"))],
        [calls(query(JOBS), call("execute_data_query", '{"sql": "SEL'))],
        [calls(*[query(JOBS)] * 6)],
        [calls(query(JOBS)), raw({"choices": [{"message": {}, "finish_reason": "length"}]})],
    ],
)
async def test_no_read_or_a_broken_one_is_the_models_failure(fake, plan, script):
    fake.script += script
    with pytest.raises(Trouble) as caught:
        await plan()
    assert caught.value.fault.kind == "model"


async def test_broken_arguments_may_be_mended(fake, plan):
    fake.script += [calls(call("execute_data_query", "{sql")), calls(query(JOBS))]
    assert await plan() == [JOBS]


async def test_a_read_that_hangs_is_not_the_models_failure(model_with, meter):
    with pytest.raises(Trouble) as caught:
        await model_with(timeout=1).plan(brief(), lambda read: asyncio.Future(), meter)
    assert caught.value.fault.kind == "timeout"


async def test_no_request_holds_more_rows_than_the_cap(fake, model_with, sap, meter):
    sap.reading, fake.plan = Reading(tuple(dumps(*range(500)))), [query(JOBS), query(CLIENTS)]
    await model_with(max_rows=12).plan(brief(), sap, meter)
    assert [(r["rows"], len(r["sample"])) for r in results(fake)] == [("500", 10), ("500", 2)]


async def test_the_model_hears_of_the_limits_of_rfc_and_sees_a_count(fake, model, sap, meter):
    sap.reading = Reading(value=0)
    await model.plan(brief(full_sql=False), sap, meter)
    assert "one table at a time" in fake.requests[0]["messages"][0]["content"]
    assert results(fake) == [{"read": 1, "count": 0}]


@pytest.mark.parametrize(
    ("literal", "words", "expected"),
    [
        ("'20270326'", "", "'{today}'"),
        ("'20270228'", "over 28 days, on the 2 systems", "'{today-26}'"),
        ("'20270402'", "", "'{today+7}'"),
        ("'20270325000000'", "", "'{today-1}000000'"),
        ("'20260101'", "", None),
        ("'0020270326'", "", None),
        ("'it''s ''20270326'''", "", None),
        *(
            ("'20270320'", f"since {day}", None)
            for day in ("2027-03-20", "20270320", "20.03.2027", "3/20", "20th March", "Mar 20")
        ),
    ],
)
def test_a_recent_date_moves_with_the_clock_unless_the_user_named_it(literal, words, expected):
    sql = with_placeholders(f"d >= {literal}", date(2027, 3, 26), words)
    assert sql == f"d >= {expected or literal}"
