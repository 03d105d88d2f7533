"""SAP's own figures as gauges."""

from events.model import types as e
from events.model.times import HOUR
from tests.basis.servers import occupy, take_lock
from tests.ops.test_metrics import scrape
from tests.rig import check, query

FREE = 'heartbeat_sap_work_processes_free{connection="dev100",sap_instance="saphost_00",type="DIA"}'
OPEN = query("SELECT COUNT(*) FROM e070", metric="requests", alertThreshold=1000)


def gauges(rig):
    lines = (line for line in scrape(rig).splitlines() if line.startswith("heartbeat_sap_"))
    return dict(line.rsplit(" ", 1) for line in lines if "requests_total" not in line)


async def test_a_figure_is_served_and_only_the_crossing_of_a_limit_is_logged(rig):
    await rig.start(check("work-processes"))
    logged = len(rig.events(e.Checked))
    for busy in (3, 7):
        occupy(rig.sap, busy)
        await rig.beat()
        assert float(gauges(rig)[FREE]) == 10 - busy
    assert len(rig.events(e.Checked)) == logged


async def test_a_query_serves_its_number_under_its_name(rig):
    rig.sap.insert("E070", TRKORR="DEVK900777")
    await rig.start(OPEN)
    served = gauges(rig)['heartbeat_sap_value{connection="dev100",name="requests"}']
    assert float(served) == len(rig.sap.rows("E070"))


async def test_no_label_holds_a_user_or_a_key(rig):
    occupy(rig.sap, 10)
    take_lock(rig.sap, 20 * HOUR)
    await rig.start(*map(check, ("instances", "work-processes", "locks", "ccms")))
    await rig.beat(3)
    assert not any(word in scrape(rig) for word in ("ANNA", "VBAK", "4711", "ZREPORT"))


async def test_a_figure_that_was_not_read_is_absent(rig):
    await rig.start(check("work-processes"), OPEN)
    rig.sap.sapcontrol_down = True
    await rig.beat()
    assert [name.partition("{")[0] for name in gauges(rig)] == ["heartbeat_sap_value"]
    rig.sap.sapcontrol_down = False
    await rig.beat()
    assert FREE in gauges(rig)
    await rig.call("remove", taskId="query")
    await rig.call("pause")
    await rig.beat(3)
    assert gauges(rig) == {}
