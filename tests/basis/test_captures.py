"""Recorded replies mean what their notes say, and the simulator's fit SAP's own schema."""

import asyncio
import json
from datetime import datetime

import aiohttp
import pytest
from lxml import etree

from events.model.errors import Trouble
from heartbeat.checks.basis import ccms, instances, locks, processes
from heartbeat.checks.causes import in_short
from heartbeat.sap.adt import analysis
from heartbeat.sap.adt import replies as adt
from heartbeat.sap.control import replies
from tests.basis.servers import log_line, take_lock
from tests.clock import at
from tests.sap.test_captures import capture, reply
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared


def items(method, name):
    return replies.items(method, capture(f"sapcontrol-{name}.xml"))


def test_a_process_list():
    first, *others = items("GetProcessList", "process-list-hana")
    assert (len(others), first["name"], first["pid"]) == (6, "hdbdaemon", "9609")
    assert replies.colour(first["dispstatus"]) == "GREEN"
    assert replies.seconds(first["elapsedtime"]) == 847 * 3600 + 25 * 60 + 31


def test_a_table_of_work_processes():
    table = list(map(processes.of_sapcontrol, items("ABAPGetWPTable", "wp-table")))
    assert sorted(each.type for each in table) == [*["BTC"] * 2, *["DIA"] * 3, "SPO", "UP2", "UPD"]
    assert [(each.type, each.seconds) for each in table if not each.is_free] == [("DIA", 4)]


def test_queues():
    queues = {each["Typ"]: each for each in items("GetQueueStatistic", "queues")}
    assert (len(queues), queues["ABAP/NOWP"]["Now"], queues["ABAP/NOWP"]["Max"]) == (
        8,
        "7",
        "14000",
    )


def test_a_lock():
    (lock,) = map(locks.of_sapcontrol, items("EnqGetLockTable", "lock-table"))
    assert (lock.table, lock.transaction) == ("USR04", "SU01")
    assert lock.taken == datetime.fromisoformat("2023-07-27T06:41:38")


def test_a_fault_is_no_empty_list():
    with pytest.raises(Trouble, match="DpAttachStartService failed"):
        items("ABAPGetWPTable", "fault")


def test_the_values_of_a_system_of_four_instances():
    system = json.loads(capture("sapcontrol-decoded-ha-system.json"))
    system = system.get("SAPControl", system)
    as_sent = [{key: str(value) for key, value in each.items()} for each in system["Instances"]]
    assert [replies.instance(each).colour for each in as_sent] == ["GREEN"] * 4
    assert [replies.colour(each["dispstatus"]) for each in system["Processes"]] == ["GREEN"] * 4
    said = {each["property"]: each["value"].split(",") for each in system["Properties"]}
    is_open = set(said["Webmethods"]) - set(said["Protected Webmethods"])
    assert len(is_open) == 7
    assert is_open.intersection(replies.METHODS) == set(replies.OPEN_BY_DEFAULT)


def test_instances_that_are_starting():
    listed = list(
        map(replies.instance, items("GetSystemInstanceList", "reencoded-instances-starting"))
    )
    assert sorted(each.colour for each in listed) == ["GREEN"] * 2 + ["YELLOW"] * 3
    assert (len({each.name for each in listed}), len({each.host for each in listed})) == (5, 4)
    starting = next(each for each in listed if each.colour == "YELLOW")
    said = instances.in_words(starting, items("GetProcessList", "reencoded-process-list-starting"))
    assert said.endswith("is not fully up (disp+work: Server in state STARTING)")


def test_the_work_processes_of_a_whole_system():
    found = items("ABAPGetSystemWPTable", "reencoded-system-wp-table")
    assert (len(found), len({each["Instance"] for each in found})) == (64, 4)
    assert all(processes.of_sapcontrol(each).is_free for each in found)


def test_a_hand_made_alert_tree():
    tree = items("GetAlertTree", "handmade-alert-tree")
    assert (len(tree), list(ccms.red_leaves(tree))) == (35, [])
    values = {node["name"]: node.get("description") for node in tree}
    assert values["ResponseTimeDialog"] == "15 msec"


def test_the_text_of_a_dump_gives_its_cause_and_none_of_its_variables():
    text = capture("dump-formatted.txt").decode()
    found = analysis.from_text(etree.fromstring(capture("dump-detail.xml")), text)
    assert len(found.stack) == 12
    assert "line 3 of ZCL_ADTPY_83D6E6_ERR==========CM001" in in_short(found)
    assert "CX_SY_ZERODIVIDE" in found.chapters["errorAnalysis"]
    variables = {line.strip("| ") for line in text.splitlines()[283:]}
    assert not [line for line in variables if len(line) > 8 and line in str(found.chapters)]


def test_the_gateway_log():
    (error,) = adt.gateway_errors(reply("gateway-errors-one.xml"))
    assert (error.user, error.service) == ("USER1", "SUI_FLP_APS_UI_USERNEWS")
    assert (error.kind.lower(), error.at) == ("frontend error", at("2026-11-22T15:37:36Z"))
    assert adt.gateway_errors(reply("gateway-errors-empty.xml")) == []


def schema_of_the_wsdl():
    """Less its import of SOAP's encoding, which is on the web and which no reply uses."""
    schema = next(etree.fromstring(capture("sapcontrol.wsdl")).iter("{*}schema"))
    etree.strip_elements(schema, "{*}import")
    return etree.XMLSchema(etree.fromstring(etree.tostring(schema)))


@pytest.mark.parametrize("method", replies.METHODS)
async def test_the_request_and_the_simulators_reply_are_valid_by_the_schema(rig, method):
    rig.sap.execute("DELETE FROM _LOCKS")  # its own has what XML forbids, as real ones may
    take_lock(rig.sap, 60)
    log_line(rig.sap, "Database error <4711> & more")
    async with aiohttp.ClientSession() as http:
        sent = replies.request(method)
        got = await (await http.post(rig.sap.sapcontrol_url, data=sent)).read()
    for envelope in (sent, got):
        schema_of_the_wsdl().assertValid(etree.fromstring(envelope).find("{*}Body")[0])


async def test_zeep_reads_the_simulator_as_we_do(rig):
    import zeep

    class Offline(zeep.Transport):
        def _load_remote_data(self, url):
            raise OSError(f"{url} is not fetched")

    def ask_all():
        transport = Offline()
        transport.session.trust_env = False
        client = zeep.Client(str(SHARED / "sap/captures/sapcontrol.wsdl"), transport=transport)
        service = client.create_service("{urn:SAPControl}SAPControl", rig.sap.sapcontrol_url)
        with transport.session:
            return {method: service[method]() for method in replies.METHODS}

    rig.sap.execute("DELETE FROM _LOCKS")
    take_lock(rig.sap, 60)
    said = await asyncio.to_thread(ask_all)
    assert [each.instanceNr for each in said["GetSystemInstanceList"]] == [0, 1]
    assert [each.Typ for each in said["ABAPGetWPTable"]].count("DIA") == 10
    assert said["EnqGetLockTable"][0]["lock-name"] == "VBAK"
    assert said["EnqGetStatistic"]["locks-now"] == 1
    assert all(said.values())
