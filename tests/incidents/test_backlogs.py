"""An old and busy system: what it costs to watch, and how its backlog is told."""

import pytest

from events.model import types as e
from heartbeat.simulator.backlog import OldSystem
from tests.incidents.night import HOURS, IDOCS, QUEUES, add_idoc, beats, start, titles
from tests.rig import check

SIZE = 0.05  # 2,000 IDocs, 500 calls, 200 logs and 200 number ranges
ORDERS = "MESTYP = 'ORDERS' AND SNDPRN = 'WEBSHOP' AND STATUS = '51'"


@pytest.fixture
def old(rig):
    return OldSystem(rig.sap, SIZE)


async def cost_of_a_beat(rig, each=lambda: None):
    requests, sent = rig.sap.requests, rig.sap.sent
    await beats(rig, 1, each)
    return rig.sap.requests - requests, rig.sap.sent - sent


async def still_open(rig):
    return sum(incident["count"] for incident in await rig.call("open"))


def how_many(rig, where):
    return rig.sap.execute(f"SELECT COUNT(*) FROM EDIDC WHERE {where}")[0][0]


def post(rig, where, most=-1):
    chosen = f"SELECT rowid FROM EDIDC WHERE {where} LIMIT {most}"
    rig.sap.execute(f"UPDATE EDIDC SET STATUS = '53' WHERE rowid IN ({chosen})")


async def test_a_backlog_is_told_once_as_counts_by_cause(rig, old):
    await start(rig, IDOCS)
    (alert,) = rig.alerts()
    assert alert["title"].startswith("2000 new IDocs in error found: ORDERS from WEBSHOP")
    assert f"- {how_many(rig, ORDERS)} x ORDERS from WEBSHOP in status 51" in alert["body"]
    assert alert["count"] == await still_open(rig) == 2000
    assert len(rig.state.tasks[IDOCS["id"]].conditions) == len(await rig.call("open")) == 36

    await rig.restart(down_for=600)
    await beats(rig, 2, lambda: old.go_on(300))
    assert rig.alerts() == []


async def test_a_quiet_beat_takes_few_requests_and_no_rows(rig, old):
    await rig.start()
    await rig.call("add-preset", preset="morning")
    await beats(rig, 2)
    requests, sent = await cost_of_a_beat(rig, lambda: old.go_on(300))
    assert requests <= 10 and sent < 50_000
    assert len(rig.alerts()) == 3


async def test_rows_that_come_while_others_go_are_told_singly_and_cost_little(rig, old):
    await start(rig, IDOCS)

    def swap():
        post(rig, ORDERS, most=2)
        for _ in range(2):
            add_idoc(rig.sap)

    _, sent = await cost_of_a_beat(rig, swap)
    assert sent < 100_000
    told = [finding["summary"] for finding in rig.alerts()[-1]["findings"]]
    assert ["ORDERS from SHOP is in error" in summary for summary in told] == [True, True]
    assert await still_open(rig) == 2000


async def test_an_idoc_of_the_backlog_that_is_mended_and_fails_anew_is_told(rig, old):
    await start(rig, IDOCS)
    await beats(rig, 1, lambda: post(rig, "rowid = 7"))
    fail = "UPDATE EDIDC SET STATUS = '51', UPDDAT = ?, UPDTIM = ? WHERE rowid = 7"
    await beats(rig, 1, lambda: rig.sap.execute(fail, rig.sap.date_time(rig.sap.now())))
    assert [alert["count"] for alert in rig.alerts()] == [2000, 1]


async def test_a_cause_resolves_with_its_last_row(rig, old):
    await start(rig, IDOCS)
    count = how_many(rig, ORDERS)
    await beats(rig, 1, lambda: post(rig, ORDERS, most=count - 1))
    assert (len(rig.alerts()), await still_open(rig)) == (1, 2000 - count + 1)
    await beats(rig, 1, lambda: post(rig, ORDERS))
    assert rig.titles()[-1] == f"Resolved: {count} IDocs in error: ORDERS from WEBSHOP in status 51"

    await beats(rig, 2, lambda: post(rig, "STATUS <> '53'"))
    assert await still_open(rig) == 0
    assert not rig.state.tasks[IDOCS["id"]].backlogs


async def test_a_backlog_that_moves_to_another_bad_status_is_not_called_resolved(rig, old):
    await start(rig, IDOCS)
    await beats(rig, 1, lambda: rig.sap.execute(f"UPDATE EDIDC SET STATUS = '65' WHERE {ORDERS}"))
    assert rig.titles()[-1].startswith("Now in status 65: ")


async def test_over_rfc_a_new_row_is_told_at_once_and_one_that_clears_within_an_hour(rig, old):
    await rig.use_rfc()
    await start(rig, IDOCS)
    post(rig, ORDERS, most=5)
    _, sent = await cost_of_a_beat(rig, lambda: add_idoc(rig.sap))
    assert (rig.alerts()[-1]["count"], sent < 5000) == (1, True)
    await beats(rig, HOURS - 1)
    assert await still_open(rig) == 2000 - 5 + 1


async def test_a_threshold_counts_each_row_of_a_backlog(rig, old):
    await start(rig, IDOCS | {"alertThreshold": 2000})
    assert rig.alerts() == []
    await beats(rig, 1, lambda: (post(rig, ORDERS, most=1), add_idoc(rig.sap)))
    assert rig.alerts() == []
    await beats(rig, 1, lambda: add_idoc(rig.sap))
    assert [alert["count"] for alert in rig.alerts()] == [2001]


async def test_a_task_that_returns_repeats_nothing_of_its_backlog(rig, old):
    await start(rig, IDOCS)
    await rig.call("remove", taskId=IDOCS["id"])
    assert not rig.state.gone[IDOCS["id"]].backlogs
    add_idoc(rig.sap)
    await rig.call("add", task=IDOCS)
    await beats(rig)
    assert [alert["count"] for alert in rig.alerts()] == [2000, 1]
    assert await still_open(rig) == 2001


async def test_what_piles_up_under_its_eyes_becomes_a_backlog_without_a_word(rig, chat):
    await start(rig, IDOCS)
    await beats(rig, 3, lambda: [add_idoc(rig.sap) for _ in range(700)])
    assert len(rig.events(e.Gathered)) == len(rig.state.tasks[IDOCS["id"]].conditions) == 1
    assert [alert["count"] for alert in rig.alerts()] == [700] * 3
    assert await still_open(rig) == 2100
    tried = await rig.call("what-if", taskId=IDOCS["id"], changes={"alertThreshold": 1500})
    assert [alert["count"] for alert in tried["alerts"]] == [2100]

    await beats(rig, 1, lambda: post(rig, "STATUS = '51'"))
    assert titles(chat)[-1].startswith("Resolved: 2100 IDocs in error")


async def test_a_lone_tasks_filter_goes_into_its_sql(rig, old):
    await start(rig, check("idocs-error", name="DEBMAS", partner="EDI_HUB"))
    assert rig.alerts()[0]["count"] == how_many(rig, "MESTYP = 'DEBMAS' AND SNDPRN = 'EDI_HUB'")
    assert rig.sap.sent < 100_000


async def test_many_number_ranges_are_read_once_an_hour(rig, old):
    await start(rig, check("number-ranges"))
    rig.sap.execute("UPDATE NRIV SET NRLEVEL = '00000000001999999000' WHERE rowid = 50")
    assert await cost_of_a_beat(rig) == (0, 0)
    await beats(rig, HOURS - 1)
    assert rig.titles() == ["Number range ZOBJ0001 is nearly full"]


@pytest.mark.parametrize("transport", ["adt", "rfc"])
async def test_the_entries_of_a_parked_queue_are_not_read_again_and_again(rig, old, transport):
    if transport == "rfc":
        await rig.use_rfc()
    old.go_on(15 * 800)
    rig.clock.advance(2 * 3600)
    await start(rig, QUEUES)
    _, sent = await cost_of_a_beat(rig)
    assert (rig.alerts(), sent < 20_000) == ([], True)


async def test_a_new_log_in_a_busy_hour_is_read_alone(rig):
    old = OldSystem(rig.sap, 0)
    for _ in range(300):
        old.write_log(rig.sap.now() + 1)
    rig.clock.advance(60)
    await start(rig, check("application-log"))
    _, sent = await cost_of_a_beat(rig, lambda: old.write_log(rig.sap.now()))
    assert (rig.alerts()[-1]["count"], sent < 10_000) == (1, True)
