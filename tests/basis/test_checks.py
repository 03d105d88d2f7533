"""Each check of the Basis round is quiet, fires and clears, in the real service."""

import ssl
from datetime import UTC, datetime

import pytest
import trustme

from events.model.times import DAY, HOUR
from tests.basis.servers import RED, configure, log_line, occupy, take_lock
from tests.incidents.night import open_titles
from tests.rig import DUMPS, check

STOPPED = "Instance saphost_00 is stopped"


@pytest.fixture(params=["sapcontrol", "rfc"])
async def source(rig, request):
    if request.param == "rfc":
        await rig.use_rfc()
    return request.param


async def test_the_whole_round_is_silent_on_a_healthy_system(rig):
    await rig.start(check("system-log"), check("ccms"), check("spool-errors"), check("mail-errors"))
    result = await rig.call("add-preset", preset="morning")
    assert result["cannot"] == {"dev100": ["certificates"]}
    assert await rig.beat(12) == []
    assert {task["lastResult"] for task in await rig.call("list")} == {"Nothing found"}


async def test_the_preset_takes_only_methods_that_it_can_call(rig):
    rig.sap.opened_methods = {"ABAPGetWPTable"}
    rig.sap.gateway_log = False
    await rig.start()
    added = (await rig.call("add-preset", preset="morning"))["added"]
    types = {task["check"]["type"] for task in added}
    assert {"instances", "work-processes", "imports-failed"} <= types
    assert not types & {"locks", "dispatcher-queues", "gateway-errors", "ccms", "system-log"}


async def test_an_instance_stops_and_is_started_again(rig):
    await rig.start(check("instances"))
    rig.sap.set_instance("GRAY")
    assert await rig.beat(3) == [STOPPED]
    rig.sap.set_instance("GREEN")
    assert await rig.beat(3) == ["Instance saphost_00 has restarted", f"Resolved: {STOPPED}"]


async def test_a_check_that_has_no_instance_to_read_points_at_the_instances(rig):
    await rig.start(check("work-processes"))
    for number in (0, 1):
        rig.sap.set_instance("GRAY", number)
    await rig.wait(HOUR / 2)
    (alert,) = rig.alerts()
    assert "heartbeat look instances" in alert["body"] and "rights" not in alert["body"]


async def test_a_restart_while_the_service_was_down_is_told_once(rig):
    await rig.start(check("instances"))
    await rig.stop()
    rig.clock.advance(HOUR)
    rig.sap.set_instance("GREEN", 1)
    await rig.start()
    await rig.restart(down_for=60)
    assert await rig.beat(2) == ["Instance saphost_01 has restarted"]


async def test_an_instance_that_leaves_the_list_is_missed_across_a_restart(rig):
    await rig.start(check("instances"))
    await rig.stop()
    rig.sap.execute("DELETE FROM _INSTANCES WHERE NR = 1")
    await rig.start()
    assert await rig.beat(2) == ["Instance saphost_01 has left the system"]


async def test_a_limit_counts_once_it_has_held_for_two_beats(rig, source):
    await rig.start(check("work-processes"))
    occupy(rig.sap, 9)
    assert await rig.beat() == []
    occupy(rig.sap, 2)
    assert await rig.beat() == []
    occupy(rig.sap, 10)
    assert await rig.beat() == []
    await rig.restart()
    (title,) = await rig.beat()
    assert title.endswith("has too few free DIA work processes")
    occupy(rig.sap, 2)
    assert await rig.beat() == [f"Resolved: {title}"]


async def test_for_says_how_long_a_limit_must_hold(rig):
    await rig.start(check("dispatcher-queues", **{"for": "20m"}))
    rig.sap.execute("UPDATE _QUEUES SET Now = 30 WHERE Typ = 'ABAP/DIA'")
    assert await rig.beat(4) == []
    assert await rig.beat() == ["Requests wait in the DIA queue of saphost_00"]


@pytest.mark.parametrize(
    ("cells", "state"),
    [
        ({"Status": "Hold", "Reason": "PRIV"}, "is in PRIV mode"),
        ({"Status": "Stop"}, "is stopped"),
        ({"Time": "4000"}, "has run for over 30m"),
    ],
)
async def test_one_work_process_is_stuck(rig, source, cells, state):
    occupy(rig.sap, 1, **cells)
    await rig.start(check("work-processes"))
    (title,) = await rig.beat(3)
    assert title.startswith("A DIA work process of") and title.endswith(state)


async def test_an_empty_list_of_work_processes_is_no_all_clear(rig, source):
    occupy(rig.sap, 10)
    await rig.start(check("work-processes"))
    (title,) = await rig.beat()
    rig.sap.execute("DELETE FROM _WORKPROCESSES")
    await rig.wait(HOUR)
    assert {alert["kind"] for alert in rig.alerts()} == {"problem"}
    assert title in await open_titles(rig)


async def test_an_old_lock_is_told_without_its_key_and_then_released(rig, source):
    configure(rig, connection='timezone = "Europe/Berlin"')
    if source == "rfc":
        rig.configure()
    take_lock(rig.sap, 11.5 * HOUR, argument="SECRET-KEY")
    await rig.start(check("locks"))
    assert await rig.beat(5) == []
    await rig.wait(HOUR)
    (alert,) = rig.alerts()
    assert alert["title"] == "ANNA has held locks for over 12h"
    assert "on VBAK since 2027-03-26 03:30 CET" in alert["body"]
    assert "SECRET-KEY" not in str(rig.events())
    rig.sap.execute("DELETE FROM _LOCKS")
    assert await rig.beat() == [f"Resolved: {alert['title']}"]


async def test_the_lock_table_fills(rig):
    await rig.start(check("locks"))
    rig.sap.lock_table_size = 1
    assert await rig.beat(2) == ["The lock table is filling up"]


async def test_each_red_line_of_the_system_log_is_told_once_and_it_is_read_less_often(rig):
    log_line(rig.sap, "Of last week", ago=7 * DAY)
    await rig.start(check("system-log"))
    for _ in range(2):
        log_line(rig.sap, "Database error 60 at UPD")
    log_line(rig.sap, "Harmless", "SAPControl-YELLOW")
    await rig.wait(HOUR)
    (alert,) = rig.alerts()
    assert alert["count"] == 2 and "Database error 60 at UPD" in alert["body"]
    assert [method for _, method, _ in rig.sap.sapcontrol.calls].count("ABAPReadSyslog") == 5


async def test_of_a_red_branch_only_its_leaf_is_told(rig):
    await rig.start(check("ccms"))
    branch = "name IN ('R3Services', 'Dialog', 'ResponseTime')"
    rig.sap.execute(f"UPDATE _ALERTTREE SET ActualValue = ? WHERE {branch}", [RED])
    assert await rig.beat(6) == ["ResponseTime is red on saphost_00"]


async def test_a_certificate_is_told_again_as_its_end_comes_nearer(rig):
    ends = datetime.fromtimestamp(rig.clock.now() + 31 * DAY, UTC)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1", not_after=ends).configure_cert(tls)
    await rig.sap.start(tls=tls)
    configure(rig, connection="allowSelfSigned = true")
    await rig.start(check("certificates"))
    assert rig.titles() == []
    await rig.wait(32 * DAY, step=12 * HOUR)
    states = ("expires soon", "expires within a week", "expires within a day", "has expired")
    assert rig.titles() == [f"The HTTPS certificate {state}" for state in states]


async def test_odata_errors_are_told_once_however_many_came_since_the_last_look(rig):
    await rig.start(check("gateway-errors", exclude="ZTEST*"))
    for n in range(30):
        service = "ZTEST_SRV" if n % 3 == 0 else "ZSALES_SRV"
        rig.sap.insert("_GATEWAY", AT=int(rig.sap.now()) - n, user="BO", service=service, text="No")
    await rig.wait(HOUR)
    assert [alert["count"] for alert in rig.alerts()] == [20]


async def test_an_outage_says_what_sapcontrol_knows_and_its_checks_go_on(rig):
    await rig.start(DUMPS, check("instances"))
    rig.sap.outage = "down"
    rig.sap.set_instance("GRAY")
    await rig.wait(HOUR)
    stopped, outage, *_ = rig.alerts()
    assert stopped["title"] == STOPPED
    assert "sapcontrol says: instance saphost_00 is stopped." in outage["body"]


async def test_sapcontrol_fails_apart_from_adt(rig):
    await rig.start(DUMPS, check("instances"))
    rig.sap.sapcontrol_down = True
    await rig.wait(HOUR)
    assert {alert["kind"] for alert in rig.alerts()} == {"problem"}
    rig.sap.add_dumps(1)
    assert await rig.beat() == ["1 new dump found"]


async def test_a_connection_may_have_sapcontrol_alone(rig):
    hook = f'[channels.ops]\ntype = "webhook"\nurl = "{rig.hook.url}"'
    alone = f'[connections.dev100]\nsapcontrol = {{ url = "{rig.sap.sapcontrol_url}" }}'
    rig.workspace.settings.write_text(f"{alone}\n{hook}")
    rig.sap.set_instance("GRAY")
    await rig.start(check("instances"))
    assert rig.titles() == [STOPPED]
    with pytest.raises(Exception, match="cannot serve it"):
        await rig.call("add", task=DUMPS)
    assert (await rig.call("doctor"))["ok"]
