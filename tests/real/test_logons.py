"""No reply leads to a third wrong password, and the monitor causes no repeated dump."""

import pytest
from aiohttp import web

from events.model.times import DAY, HOUR
from heartbeat.sap.rfc import library
from heartbeat.simulator import documents
from tests.processes import command
from tests.real.helpers import FAILED_JOBS, fail_job, system_state
from tests.rig import DUMPS, check, query

FORM = documents.page("Logon", form=documents.LOGON_FORM)
SHAPES = {
    "form": {"text": FORM, "content_type": "text/html"},
    "page": {"text": documents.page("Not you"), "content_type": "text/html"},
    "form and cookie": {"text": FORM, "headers": {"Set-Cookie": "SAP_SESSIONID_DEV_100=x"}},
    "redirect": {"status": 302, "headers": {"Location": "/logon?try=1"}},
    "header": {"text": "", "headers": {"sap-err-id": "ICFLOGONREQUIRED"}},
    "empty": {},
    "json": {"text": '{"error": "no"}'},
    **{str(status): {"status": status, "text": "No"} for status in (400, 403, 404, 500)},
    "hang-up": None,
}


def refuse_with(rig, shape, *, anonymous_too):
    def refuse(request):
        if not anonymous_too and "Authorization" not in request.headers:
            return web.Response(status=401)
        if SHAPES[shape] is None:
            request.transport.abort()
        return web.Response(**SHAPES[shape] or {})

    rig.sap.adt._refuse = refuse


def own_dumps(sap):
    return sap.execute("SELECT count(*) FROM _DUMPS WHERE PROGRAM LIKE 'SAPM%'")[0][0]


@pytest.mark.parametrize("cookies", [True, False])
@pytest.mark.parametrize("anonymous_too", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
async def test_a_wrong_password_is_sent_twice_at_most(rig, shape, anonymous_too, cookies):
    rig.sap.adt.cookies = cookies
    await rig.start(DUMPS, FAILED_JOBS, query("SELECT mandt FROM t000"))
    refuse_with(rig, shape, anonymous_too=anonymous_too)
    rig.sap.password = "changed"
    for _ in range(3):
        await rig.wait(900)
        await rig.call("doctor")
        await rig.call("resume")
        await rig.restart()
    assert 1 <= rig.sap.refused_logons <= 2
    problem = rig.alerts()[0]["body"]
    if (shape, anonymous_too) != ("hang-up", True):  # which is a plain outage
        assert "heartbeat resume dev100" in problem
    assert await system_state(rig) in ("logon-refused", "failing")

    rig.sap.password = "demo"
    await rig.call("resume", id="dev100")
    assert await rig.beat() == ["DEV100 can be checked again"]


async def test_the_second_doubtful_logon_is_a_refusal_and_each_resume_allows_one_more(rig):
    rig.sap.wrong_password, rig.sap.password = "403", "changed"
    await rig.start(DUMPS)
    assert (await rig.beat(5), rig.sap.refused_logons) == (["DEV100 refused the logon"], 2)
    await rig.call("resume", id="dev100")
    assert (await rig.beat(5), rig.sap.refused_logons) == (["DEV100 refused the logon"], 3)


@pytest.mark.parametrize(
    ("key", "number", "tries", "said"),
    [
        ("WRONG", "152", 2, "DEV100 refused the logon"),
        ("RFC_NO_AUTHORITY", "341", 1, "DEV100: RFCPING is failing"),
        ("DBSQL_SQL_ERROR", "341", 6, "DEV100 could not be checked"),
    ],
)
async def test_an_rfc_logon_that_ends_in_an_abap_error(rig, monkeypatch, key, number, tries, said):
    """No client here gives these errors at a logon, so one stands in for pyrfc's `Connection`."""
    await rig.use_rfc()
    pyrfc, tried = library.load(), []

    def refuse(**parameters):
        tried.append(error := pyrfc.ABAPRuntimeError("No."))
        error.key, error.msg_class, error.msg_number = key, "00", number
        raise error

    monkeypatch.setattr(pyrfc, "Connection", refuse)
    await rig.start(DUMPS, FAILED_JOBS)
    await rig.restart()
    assert (await rig.beat(4), len(tried)) == ([said], tries)


@pytest.mark.parametrize("asks_with", ["401", "form", "redirect"])
@pytest.mark.parametrize("outages", [["maintenance"], ["maintenance", "down", "sso"]])
async def test_a_maintenance_page_ends_by_itself(rig, outages, asks_with):
    rig.sap.wrong_password = asks_with
    await rig.start(DUMPS)
    for _ in range(3):
        for rig.sap.outage in outages:
            await rig.wait(900)
            await rig.restart()
        rig.sap.outage = None
        assert await rig.beat() == ["DEV100 could not be checked", "DEV100 can be checked again"]


@pytest.mark.parametrize("cookies", [True, False])
@pytest.mark.parametrize("discovery", ["missing", "no-token"])
async def test_the_other_discovery_serves_where_the_first_does_not(rig, discovery, cookies):
    rig.sap.discovery, rig.sap.adt.cookies = discovery, cookies
    await rig.start(FAILED_JOBS)
    for number in range(2):
        fail_job(rig.sap, f"Z{number}")
        assert await rig.beat() == [f"Job Z{number} failed"]
        rig.sap.expire_sessions()


@pytest.mark.parametrize(
    "function", ["RFC_READ_TABLE", "BDL_GET_CENTRAL_TIMESTAMP", "RFC_SYSTEM_INFO"]
)
async def test_a_function_without_s_rfc_is_called_once_a_day_and_said_once(rig, function):
    await rig.use_rfc()
    rig.sap.denied_functions = {function}
    await rig.start(FAILED_JOBS, check("idocs-error"), check("client-open"))
    await rig.wait(2 * HOUR)
    await rig.call("doctor")
    await rig.restart()
    assert (await rig.beat(3), own_dumps(rig.sap)) == ([f"DEV100: {function} is failing"], 1)
    optional = function in ("BDL_GET_CENTRAL_TIMESTAMP", "RFC_SYSTEM_INFO")
    assert await system_state(rig) == ("ok" if optional else "failing")
    await rig.wait(DAY, HOUR)
    assert (rig.titles(), own_dumps(rig.sap)) == ([], 2)

    rig.sap.denied_functions = set()
    assert (await rig.call("resume"))["resumed"] == [f"part:dev100/{function}"]
    assert await rig.beat() == [f"DEV100: {function} works again"]


async def test_so_is_one_that_the_client_calls_for_every_other(rig):
    """In new processes, as the client keeps metadata for as long as its process lives."""
    await rig.use_rfc()
    rig.sap.denied_functions = {"RFC_GET_FUNCTION_INTERFACE"}
    rig.write([DUMPS, FAILED_JOBS])
    for _ in range(2):
        assert (await command(rig, "trigger")).code == 1
    assert rig.titles() == ["DEV100: RFC_GET_FUNCTION_INTERFACE is failing"]
    assert own_dumps(rig.sap) == 1


async def test_a_query_that_dumps_is_left_alone_for_longer_each_time(rig, transport):
    rig.sap.dumping_tables = {"TBTCO"}
    await rig.start(FAILED_JOBS, check("jobs-failed", "twin", name="Z*"), check("client-open"))
    await rig.wait(4 * HOUR)
    await rig.restart()
    ((title,), dumps) = rig.titles(), own_dumps(rig.sap)
    assert title.endswith("on TBTCO is failing") and dumps == 2
    rig.sap.insert("T000", MANDT="100", CCCATEGORY="P")
    assert await rig.beat() == ["Production client 100 is open for changes"]

    fail_job(rig.sap, "BILLING")
    rig.sap.dumping_tables = set()
    await rig.call("resume", id="jobs-failed")
    recovery, finding = await rig.beat()
    assert recovery.endswith("works again") and finding.startswith("Job ")


async def test_reads_that_no_task_needs_stop_once_every_query_dumps(rig):
    rig.sap.dumping_tables = {""}
    await rig.start(DUMPS)
    await rig.wait(6 * HOUR)
    assert own_dumps(rig.sap) == 2  # the query, and the one that showed that all of them dump
