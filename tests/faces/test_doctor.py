import asyncio
import re

import pytest

from heartbeat.service.clock import SystemClock
from heartbeat.simulator.backlog import OldSystem
from tests.clock import FakeClock
from tests.fakes.model import error, say
from tests.rig import DUMPS, query

JOBS = {"id": "jobs", "description": "Jobs", "connectionId": "dev100", "check": "jobs-failed"}


@pytest.fixture
def doctor(heartbeat, rig):
    """Returns what is not ok, by test, apart from the service being stopped."""
    rig.write([DUMPS, JOBS])
    rig.sap.add_dumps()  # to look for in the feed

    async def doctor(*args):
        ran = await heartbeat("doctor", "--json", *args)
        doctor.results, doctor.said = ran.json["results"], ran.out + ran.err
        bad = [r for r in doctor.results if r["outcome"] != "ok" and r["subject"] != "service"]
        assert ran.code == any(r["outcome"] == "failed" for r in bad) != ran.json["ok"]
        assert all(r["fix"] for r in bad)
        return {r["test"]: f"{r['outcome']}: {r['detail']} {r['fix']}" for r in bad}

    return doctor


def start_job(sap, seconds_ago):
    date, time = sap.date_time(sap.now() - seconds_ago)
    sap.insert("TBTCO", JOBNAME="ZANY", STATUS="F", STRTDATE=date, STRTTIME=time)


@pytest.mark.parametrize("transport", ["adt", "rfc"])
async def test_a_healthy_system_passes_every_test(doctor, rig, transport):
    if transport == "rfc":
        await rig.use_rfc()
    start_job(rig.sap, 30)
    assert await doctor() == {}
    rights = ["dump rights"] if transport == "adt" else []
    assert [r["test"] for r in doctor.results if r["subject"] == "connection:dev100"] == [
        *("logon", "release", "time zone", "clock", "row times", "dumps", *rights),
        *("SQL", "table TBTCO", "cost of dumps", "cost of jobs-failed", "cost of all"),
    ]
    assert (rig.sap.logons, rig.hook.attempts) == (1, [])


@pytest.mark.parametrize("transport", ["adt", "rfc"])
async def test_the_morning_routine_has_each_of_its_tables_tried(doctor, heartbeat, rig, transport):
    if transport == "rfc":
        await rig.use_rfc()
    await heartbeat("add", "--preset", "morning")
    rig.sap.denied_tables = {"EDIDC", "NRIV"}
    bad = await doctor()
    assert list(bad) == ["table EDIDC", "table NRIV"]
    assert "morning-dev100-idocs-error" in bad["table EDIDC"]
    assert bad["table NRIV"].endswith("Grant S_TABU_NAM (ACTVT 03) for NRIV.")


async def test_it_goes_through_a_running_service(doctor, running):
    assert await doctor() == {}
    assert doctor.results[-1]["detail"] == "It is running"


async def test_a_wrong_password_is_tried_once_however_often_doctor_runs(doctor, heartbeat, rig):
    rig.sap.password = "changed"
    for _ in range(3):
        assert "heartbeat resume dev100" in (await doctor())["logon"]
    assert rig.sap.refused_logons == 1
    rig.sap.password = "demo"
    await heartbeat("resume", "dev100")
    assert await doctor() == {}


@pytest.mark.parametrize(
    ("outage", "advice"), [("down", "is up"), ("sso", "takes a password"), ("hang", "timeout")]
)
async def test_a_system_that_does_not_answer_hides_no_other(doctor, rig, outage, advice):
    (await rig.add_system("qa100")).add_dumps()
    rig.configure(connection='timeout = "1s"')
    rig.sap.outage = outage
    bad = await doctor()
    assert list(bad) == ["logon"] and advice in bad["logon"]
    tested = [r["test"] for r in doctor.results if r["subject"] == "connection:qa100"]
    assert {"logon", "dumps", "SQL", "cost of all"} <= set(tested)


async def test_a_slow_system_is_given_two_minutes_in_all(rig):
    rig.clock = FakeClock()
    await rig.start()
    rig.sap.latency = 0.2
    doctor = asyncio.create_task(rig.call("doctor"))
    while not rig.sap.logons:
        await asyncio.sleep(0.01)
    rig.clock.advance(121)
    failed = [r["detail"] for r in (await doctor)["results"] if r["outcome"] == "failed"]
    assert failed == ["DEV100 did not answer in time. The other tests were left out."]


async def test_a_missing_password_names_its_variable(doctor, rig):
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().replace('password = "demo"', ""))
    assert "HEARTBEAT_PASSWORD_DEV100" in (await doctor())["logon"]


async def test_a_feed_that_hides_dumps_fails_only_where_a_task_reads_dumps(doctor, rig):
    rig.sap.add_dumps(2)
    rig.sap.dump_rights = False
    assert (await doctor())["dump rights"].startswith("failed: The dump feed hides 3 dumps")
    rig.write([JOBS])
    assert (await doctor())["dump rights"].startswith("warning")


async def test_a_cross_check_that_cannot_run_is_a_warning(doctor, rig):
    rig.sap.denied_tables = {"SNAP", "SNAP_BEG"}
    assert (await doctor())["dump rights"].startswith("warning: A feed that hides dumps")
    rig.sap.feed = None
    assert (await doctor())["dumps"].startswith("failed")


async def test_an_unknown_zone_fails_and_a_drifting_clock_warns(doctor, rig):
    rig.sap.denied_tables = {"TTZCU"}
    rig.sap.clock = FakeClock(rig.clock.now() + 3630)
    bad = await doctor()
    assert bad["time zone"].startswith("failed") and "timezone" in bad["time zone"]
    assert bad["clock"].startswith("warning: SAP's clock is 1h") and "ahead" in bad["clock"]


@pytest.mark.parametrize(
    ("switches", "job_age", "test", "said"),
    [
        ({"clock_offset": -1800}, 0, "clock", "clock is 30m( .s)? behind"),
        ({"row_zone": "Asia/Kolkata"}, 0, "time zone", r"UTC\+5:30: [34]h 30m ahead"),
        ({}, 660, "row times", "start is 11m"),
        ({}, -660, "row times", "ahead of SAP's clock"),
        ({"feed": None, "old_sql": True}, 0, "clock", "SAP's clock is unknown"),
    ],
)
async def test_a_clock_that_is_off_or_unknown_is_named(doctor, rig, switches, job_age, test, said):
    rig.sap.clock = SystemClock()  # as the command's is
    vars(rig.sap).update(switches)
    start_job(rig.sap, job_age)
    assert re.search(f"^warning: .*{said}", (await doctor())[test])


async def test_a_proxys_date_is_not_saps_clock(doctor, rig):
    rig.sap.proxy_clock_offset = 3600
    assert await doctor() == {}


async def test_dump_rights_are_not_ok_while_there_is_no_dump_to_look_for(doctor, rig):
    rig.sap.execute("DELETE FROM SNAP")
    rig.sap.dump_rights = False
    assert (await doctor())["dump rights"].startswith("warning: Not measured")


async def test_invalid_and_failing_tasks_are_named_up_to_a_limit(doctor, heartbeat, rig):
    wrong = query("SELECT mandt FROM t000 WHERE mandt = '1' AND nothing = 'X'")
    rig.write([wrong, DUMPS | {"cooldownMinuets": 5}, JOBS | {"connectionId": "gone"}])
    await heartbeat("trigger")
    bad = await doctor()
    assert 'no connection "gone"' in bad["valid"] and "NOTHING" in bad["last check"].upper()
    assert 'Did you mean "cooldownMinutes"' in bad["fields"]
    rig.write([JOBS | {"id": f"t{n}", "check": "nonsense"} for n in range(100)])
    assert (await doctor())["others"].startswith("failed: There are 80 more.")


async def test_broken_files_are_failures_like_any_other(doctor, heartbeat, rig, tmp_path_factory):
    rig.write('{"tasks": [')
    assert "heartbeat.json" in (await doctor())["read"]
    rig.configure("evrey = 5")
    assert 'Did you mean "every"' in (await doctor())["read"]
    empty = tmp_path_factory.mktemp("empty")
    ran = await heartbeat("doctor", folder=empty)
    assert (ran.code, "heartbeat init" in ran.out, list(empty.iterdir())) == (1, True, [])


async def test_the_model_is_tried_on_an_answer_a_verdict_and_a_tool_call(doctor, model, rig):
    assert await doctor() == {}
    asked = [("response_format" in request, "tools" in request) for request in model.requests]
    assert asked == [(False, False), (True, False), (False, True)]
    model.always = say("OK")
    rig.write([{"id": "free", "description": "Tell me of open clients"}])
    found = await doctor()
    assert "not a verdict" in found["verdict"] and "called none" in found["tool call"]
    model.always = error(401)
    assert "API key" in (await doctor())["answer"]


async def test_send_delivers_a_test_message_and_reports_a_refusal(doctor, rig):
    assert await doctor("--send") == {}
    assert rig.titles() == ["Test message from Heartbeat"]
    rig.hook.status = 404
    assert "HTTP 404" in (await doctor("--send"))["test message"]
    assert rig.hook.url not in doctor.said


@pytest.mark.parametrize(
    ("type", "address"),
    [
        ("webhook", ""),
        ("webhook", "127.0.0.1/hunter2"),
        ("alertmanager", "http://127.0.0.1:hunter2/"),
        ("apprise", "nonsense://hunter2@127.0.0.1"),
        ("apprise", "json://127.0.0.1/hunter2 json://127.0.0.1/other"),
    ],
)
async def test_a_bad_address_fails_and_is_not_repeated(doctor, rig, monkeypatch, type, address):
    monkeypatch.setenv("PAGER_URL", address)
    rig.configure(tables=f'[channels.pager]\ntype = "{type}"\nurlEnv = "PAGER_URL"')
    assert list(await doctor()) == ["address"]
    assert "hunter2" not in doctor.said and "demo" not in doctor.said


async def test_it_says_when_nobody_is_being_told(doctor, rig, monkeypatch):
    monkeypatch.setattr("heartbeat.operations.doctor.channels.has_desktop", lambda: False)
    rig.configure(tables='categories = ["job"]')
    assert (await doctor())["routes"].startswith("warning: Nobody is being told of dumps:")
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().partition("[channels")[0])
    assert (await doctor())["any"].startswith("warning: Nobody is being told")


async def test_people_get_each_failure_with_its_fix(heartbeat, rig):
    rig.write([JOBS])
    rig.sap.add_dumps()
    rig.sap.denied_tables = {"TBTCO"}
    ran = await heartbeat("doctor")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert "Fix: Grant S_TABU_NAM (ACTVT 03) for TBTCO." in lines
    assert (ran.code, lines[-1]) == (1, "1 failure, 1 warning.")


async def test_checks_lists_the_catalog_and_explains_one(heartbeat):
    listed = (await heartbeat("checks", "--json")).json
    table = (await heartbeat("checks")).out
    assert all(check["type"] in table and check["rights"] for check in listed)
    one = (await heartbeat("checks", "jobs-long-running")).out
    assert "--older-than" in one and "TBTCO" in one
    wrong = await heartbeat("checks", "dumsp")
    assert wrong.code == 2 and 'Did you mean "dumps"?' in wrong.err


@pytest.mark.parametrize("transport", ["adt", "rfc"])
async def test_it_shows_what_the_morning_routine_would_cost_a_system_with_no_task(
    doctor, rig, transport
):
    if transport == "rfc":
        await rig.use_rfc()
    rig.write([])
    OldSystem(rig.sap, 0.02)
    before = rig.sap.sent
    await doctor()
    costs = {r["test"].removeprefix("cost of "): r for r in doctor.results if "beat" in r}
    idocs = costs["idocs-error"]
    assert idocs["firstRead"]["rows"] >= 800 and idocs["beat"]["rows"] < 100
    assert re.fullmatch(
        r"A beat: .* rows, [\d.]+ KB, [\d.]+ s\. Its first read: .* every \d+h", idocs["detail"]
    )
    measured = sum(
        r[part]["bytes"] for r in costs.values() for part in r.keys() & {"beat", "firstRead"}
    )
    assert measured == pytest.approx(rig.sap.sent - before, rel=0.15)
