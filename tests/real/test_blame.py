"""When a system fails as a whole, that is one outage."""

import pytest
from aiohttp import web

from heartbeat.simulator import documents
from tests.real.helpers import FAILED_JOBS, system_state
from tests.rig import DUMPS, query

TASKS = [
    DUMPS,
    FAILED_JOBS,
    *(query(f"SELECT mandt FROM t000 WHERE mtext = '{n}'", f"q{n}") for n in range(198)),
]
OUTAGE = ["DEV100 could not be checked"]
RECOVERY = ["DEV100 can be checked again"]
DUMP_PAGE = documents.page("Application Server Error", "DBSQL_SQL_ERROR")


def answer(rig, status, text, paths=("dumps", "freestyle", "systeminformation")):
    """Until the returned function is called. The logon still works."""
    serve = rig.sap.adt._serve

    def broken(request, body, session):
        if request.path.endswith(paths):
            return web.Response(status=status, text=text)
        return serve(request, body, session)

    rig.sap.adt._serve = broken
    return lambda: setattr(rig.sap.adt, "_serve", serve)


@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize(
    ("status", "text"), [(200, ""), (500, DUMP_PAGE), *((s, "No") for s in (400, 403, 404, 503))]
)
async def test_whatever_the_status_it_is_one_outage(rig, status, text, from_the_start):
    if not from_the_start:
        await rig.start(*TASKS)
    mend = answer(rig, status, text)
    if from_the_start:
        await rig.start(*TASKS)
    await rig.wait(300)
    before = rig.sap.requests
    outage = ["DEV100 is unreachable"] if status == 503 else OUTAGE
    assert (await rig.beat(4), await system_state(rig)) == (outage, "failing")
    assert rig.sap.requests - before <= 4 * 5
    mend()
    assert (await rig.beat(), await system_state(rig)) == (RECOVERY, "ok")
    assert await rig.beat(4) == []


@pytest.mark.parametrize("tasks", [TASKS[:1], TASKS[1:2], TASKS[:20]])
async def test_so_it_is_for_one_task_and_over_rfc(rig, transport, tasks):
    await rig.start(*tasks)
    rig.sap.outage = "errors"
    assert await rig.beat(5) == OUTAGE
    rig.sap.outage = None
    assert await rig.beat() == RECOVERY


@pytest.mark.parametrize("from_the_start", [False, True])
async def test_sql_that_fails_alone_is_one_problem_and_dumps_go_on(rig, from_the_start):
    if not from_the_start:
        await rig.start(*TASKS)
    mend = answer(rig, 500, "No", ("freestyle",))
    if from_the_start:
        await rig.start(*TASKS)
    assert await rig.beat(25) == ["DEV100: SQL is failing"]
    status = await rig.call("status")
    assert (await system_state(rig), len(status["problems"])) == ("failing", 1)
    rig.sap.add_dumps()
    assert await rig.beat() == ["1 new dump found"]
    mend()
    assert (await rig.beat(), await system_state(rig)) == (["DEV100: SQL works again"], "ok")
    assert await rig.beat(4) == []


async def test_sql_that_fails_for_one_beat_or_in_a_silence_is_not_told(rig):
    await rig.start(*TASKS[:5])
    for beats in (1, 6):
        mend = answer(rig, 500, "No", ("freestyle",))
        await rig.wait(300 * beats)
        mend()
        assert await rig.beat() == []
        await rig.call("silence", connections="dev100", until="1h", reason="Patching")


async def test_a_user_who_may_read_only_the_feed_has_no_problem(rig):
    answer(rig, 403, "No", ("freestyle",))
    await rig.start(DUMPS)
    rig.sap.add_dumps()
    assert (await rig.beat(30), await system_state(rig)) == (["1 new dump found"], "ok")


async def test_a_wrong_query_is_still_its_own_tasks_problem(rig, transport):
    rig.sap.denied_tables = {"SVERS"}
    await rig.start(query("SELECT mandt FROM t000 WHERE nothing = 'X'"))
    assert (await rig.beat(3), await system_state(rig)) == (["Could not check: Rows"], "ok")
