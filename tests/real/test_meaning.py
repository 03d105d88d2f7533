"""Each check means what a Basis admin means by it."""

import pytest

from events.model.times import DAY, HOUR
from tests.real.helpers import found, stamp
from tests.rig import check

DONE = {"removeWhenDone": True}
TWO = ["DEVK900001", "DEVK900002"]


def log_step(rig, step, code, client="100", request="DEVK900001"):
    rig.clock.advance(1)
    time = "".join(rig.sap.date_time(rig.sap.now()))
    row = {"TARSYSTEM": "QAS", "TRCLI": client, "TRSTEP": step, "RETCODE": code}
    rig.sap.insert("TPALOG", TRKORR=request, TRTIME=time, **row)


@pytest.fixture
def two_requests(rig):
    for request in TWO:
        rig.sap.set_transport(request, "D")


async def test_the_morning_preset_is_silent_on_a_healthy_busy_system(rig, transport):
    waits = stamp(rig.sap, DAY, "SDLSTRTDT", "SDLSTRTTM") | {"EVENTID": "SAP_END_OF_JOB"}
    rig.sap.insert("TBTCO", JOBNAME="ZAFTER", STATUS="S", **waits)
    rig.sap.execute("UPDATE ARFCSSTATE SET ARFCSTATE = 'SYSFAIL' WHERE rowid = 1")
    await rig.start()
    assert len((await rig.call("add-preset", preset="morning"))["added"]) >= 14
    assert await rig.beat(24) == []
    assert {task["lastResult"] for task in await rig.call("list")} == {"Nothing found"}

    just_now = stamp(rig.sap, 0, "QRFCDATUM", "QRFCUZEIT")
    rig.sap.insert("TRFCQIN", QNAME="CRM", QSTATE="ANORETRY", **just_now)
    rig.sap.execute("INSERT INTO VBERROR (VBKEY) SELECT VBKEY FROM VBHDR LIMIT 1")
    update, queue = sorted(await rig.beat())
    assert (
        update.startswith("1 new failed update found") and queue == "Inbound queue CRM is blocked"
    )


async def test_an_update_that_only_waits_counts_where_an_age_is_asked_for(rig, transport):
    await rig.start(check("updates-failed", olderThan="1d"))
    assert rig.titles() == ["20 new failed updates found: Update of VA01 (SAPMV45A)"]


async def test_last_years_number_range_counts_only_while_it_is_still_drawn_from(rig, transport):
    full = {"FROMNUMBER": "001", "TONUMBER": "100", "NRLEVEL": 95}
    rig.sap.insert("NRIV", OBJECT="ZFISCAL", TOYEAR=2026, **full)
    await rig.start(check("number-ranges"))
    assert await rig.beat(2) == []
    rig.sap.execute("UPDATE NRIV SET NRLEVEL = '00000000000000000096' WHERE OBJECT = 'ZFISCAL'")
    assert await rig.beat(3) == ["Number range ZFISCAL is nearly full"]


async def test_a_watch_on_two_releases_ends_with_the_last(rig, two_requests):
    await rig.start(check("transport-released", transport=TWO) | DONE)
    rig.sap.set_transport(TWO[0], "R")
    assert await rig.beat(2) == ["Transport DEVK900001 released"]
    await rig.restart()
    rig.sap.set_transport(TWO[1], "R")
    assert (await rig.beat(), await rig.task_ids()) == (["Transport DEVK900002 released"], [])


async def test_it_ends_too_when_the_last_is_edited_out(rig, two_requests):
    rig.sap.set_transport(TWO[0], "R")
    await rig.start(check("transport-released", "both", transport=TWO) | DONE)
    rig.alerts()
    await rig.call("edit", taskId="both", changes={"check": {"transport": TWO[0]}})
    assert (rig.titles(), await rig.task_ids()) == (["Task ended: both"], [])


async def test_a_request_that_was_deleted_hides_no_others_release(rig, two_requests):
    await rig.start(check("transport-released", "both", transport=TWO) | DONE)
    rig.sap.execute("DELETE FROM E070 WHERE TRKORR = ?", [TWO[0]])
    rig.sap.set_transport(TWO[1], "R")
    await rig.wait(HOUR)
    missing, released = found(rig)
    assert "no transport DEVK900001" in missing and "DEVK900002 of DEVELOPER was" in released
    assert await rig.task_ids() == ["both"]


async def test_a_watch_on_two_imports_ends_with_the_last(rig):
    await rig.start(check("transport-imported", transport=TWO) | DONE)
    for request, left in zip(TWO, (["transport-imported"], []), strict=True):
        log_step(rig, "I", "0000", request=request)
        assert (len(await rig.beat()), await rig.task_ids()) == (1, left)


@pytest.mark.parametrize("request_", ["D01K9B0F72", "d01k9zzzzz", "K9B0F72"])
async def test_a_number_with_letters_is_a_request(rig, request_):
    rig.sap.set_transport("D01" + request_[-7:].upper(), "D")
    await rig.start({"description": f"Watch {request_}, please", "category": "transport"})
    (task,) = await rig.call("list")
    assert (task["checkLabel"], task["state"]) == (f"release of {request_.upper()}", "active")


async def test_an_import_that_failed_in_one_client_is_not_mended_by_another(rig, transport):
    log_step(rig, "I", "0008")
    log_step(rig, "I", "0000", client="200")
    await rig.start(check("transport-imported", transport="DEVK900001"))
    assert found(rig) == [
        "Transport DEVK900001 failed to import into QAS: return code 8 in step I, client 100"
    ]
    log_step(rig, "I", "0000")
    assert await rig.beat() == [
        "Transport DEVK900001 imported (return code 0)",
        "Resolved: Import of DEVK900001 failed with code 8",
    ]


async def test_a_failed_export_or_an_import_under_way_is_no_import_yet(rig):
    log_step(rig, "E", "0008")
    log_step(rig, "I", "")
    await rig.start(check("transport-imported", transport="DEVK900001"))
    (task,) = await rig.call("list")
    assert (rig.titles(), task["lastResult"]) == ([], "DEVK900001 is not imported yet")
