"""An alert says why, where SAP tells it soon enough."""

import asyncio

import pytest
from aiohttp import web

from heartbeat.checks import causes
from heartbeat.simulator.dump_text import VARIABLE
from tests.basis.servers import configure
from tests.incidents.night import add_idoc, run_job
from tests.rig import DUMPS, check

FAILED_JOBS = check("jobs-failed")


@pytest.fixture(params=["adt", "rfc"])
async def transport(rig, request):
    if request.param == "rfc":
        await rig.use_rfc()


def whys(rig):
    lines = (line for alert in rig.alerts() for line in alert["body"].splitlines())
    return [line for line in lines if line.startswith("Why")]


def fail_job(sap, *log):
    run_job(sap, "ZBILLING")
    sap.execute("UPDATE TBTCO SET JOBLOG = 'DB0' WHERE JOBNAME = 'ZBILLING'")
    (job,) = (row for row in sap.rows("TBTCO") if row["JOBNAME"] == "ZBILLING")
    key = {"JOBNAME": "ZBILLING", "JOBCOUNT": job["JOBCOUNT"], "ENTERDATE": job["ENDDATE"]}
    sap.insert("T100", SPRSL="E", ARBGB="ZFI", MSGNR="001", TEXT="Period &1 is not open")
    for number, (area, code, value) in enumerate(log):
        line = {"LINENUMBER": number, "MSGID": area, "MSGNO": code, "MSGV1": value}
        sap.insert("TBTCJOBLOG0", **key, **line, MSGTYPE="E")


def dump_texts_are(rig, answer):
    """Each is `await answer()`."""
    handle = rig.sap.handle

    async def handle_all(request):
        return await (answer() if "runtime/dump/" in request.path else handle(request))

    rig.sap.handle = handle_all


async def test_a_dump_gives_its_analysis_and_position_and_never_a_variable(rig):
    rig.sap.add_dumps(3, error="TIME_OUT", program="ZBILLING")
    await rig.start(DUMPS)
    assert whys(rig) == [
        'Why: The program "ZBILLING" ended with TIME_OUT.'
        " At line 42 of ZBILLING (START-OF-SELECTION)"
    ]
    newest = (await rig.call("dumps"))["dumps"][0]
    opened = await rig.call("dump", id=newest["id"])
    assert "ended with TIME_OUT" in opened["chapters"]["errorAnalysis"]
    assert VARIABLE not in f"{opened} {rig.events()}"


async def test_a_storm_has_a_few_causes_fetched(rig):
    for n in range(12):
        rig.sap.add_dumps(5, program=f"Z{n}")
    await rig.start(DUMPS)
    assert len(whys(rig)) == causes.MOST


async def test_a_failed_job_gives_the_message_that_ended_it(rig, transport):
    fail_job(rig.sap, ("ZFI", 1, "03"), ("00", 564, ""))
    await rig.start(FAILED_JOBS)
    assert whys(rig) == ["Why: Period 03 is not open (ZFI 001)"]


async def test_a_failed_job_gives_its_dump(rig, transport):
    fail_job(rig.sap, ("00", 671, "TIME_OUT"), ("00", 518, ""))
    rig.sap.add_dumps(1, error="TIME_OUT", program="ZBILL")
    await rig.start(FAILED_JOBS)
    (why,) = whys(rig)
    assert why.startswith("Why: It ended in the dump TIME_OUT.")


async def test_an_idoc_gives_its_status_text_and_an_update_its_error(rig, transport):
    add_idoc(rig.sap)
    (idoc,) = (row for row in rig.sap.rows("EDIDC") if row["SNDPRN"] == "SHOP")
    text = {"STATXT": "Material & is not known", "STAPA1": "M-1"}
    rig.sap.insert("EDIDS", DOCNUM=idoc["DOCNUM"], STATUS="51", **text)
    update = rig.sap.rows("VBHDR")[0]["VBKEY"]
    rig.sap.insert("VBERROR", VBKEY=update, VBFUNC="RV_SAVE", ARBGB="V1", MSGNR="007")
    rig.sap.insert("T100", SPRSL="E", ARBGB="V1", MSGNR="007", TEXT="Duplicate key")
    await rig.start(check("idocs-error"), check("updates-failed"))
    assert sorted(whys(rig)) == [
        "Why: Duplicate key (V1 007), in RV_SAVE",
        f"Why: Material M-1 is not known (IDoc {int(idoc['DOCNUM'])})",
    ]


@pytest.mark.parametrize("closed_by", ["SAP", "allowTables"])
async def test_a_table_that_is_closed_is_not_read_and_the_alert_goes_without(rig, closed_by):
    if closed_by == "SAP":
        rig.sap.denied_tables = {"TBTCJOBLOG0"}
    else:
        configure(rig, connection='allowTables = ["TBTCO"]')
    fail_job(rig.sap, ("ZFI", 1, "03"))
    await rig.start(FAILED_JOBS)
    (alert,) = rig.alerts()
    assert alert["title"] == "Job ZBILLING failed" and "Why" not in alert["body"]
    assert sum("TBTCJOBLOG0" in query for query in rig.sap.queries) <= (closed_by == "SAP")


@pytest.mark.parametrize("how", ["fails", "hangs"])
async def test_a_cause_that_does_not_come_holds_up_no_alert(rig, monkeypatch, how):
    async def answer():
        await (released.wait() if how == "hangs" else asyncio.sleep(0))
        return web.Response(status=500)

    released = asyncio.Event()
    monkeypatch.setattr(causes, "PATIENCE", 0.05)
    dump_texts_are(rig, answer)
    await rig.sap.start()
    configure(rig)
    rig.sap.add_dumps(1)
    await rig.start(DUMPS)
    released.set()
    (alert,) = rig.alerts()
    assert alert["title"] == "1 new dump found"
    assert ("Why" in alert["body"]) == (how == "fails")  # as the feed has a summary
    assert await rig.beat(4) == []


async def test_the_transaction_is_a_link_where_there_is_a_web_gui(rig):
    configure(rig, connection='webGui = "https://prd.example.com:44300"')
    run_job(rig.sap, "Z&BILL")
    await rig.start(FAILED_JOBS)
    assert (
        "Open SM37: https://prd.example.com:44300/sap/bc/gui/sap/its/webgui?sap-client=100"
        "&~transaction=SM37%20BTCH2170-JOBNAME%3DZ%26BILL"
    ) in rig.alerts()[0]["body"]
