"""What holds over ADT and over RFC alike."""

import asyncio

import pytest

from events.model.times import DAY, HOUR
from heartbeat.sap.port import Identity, Table
from heartbeat.sap.sql import parse
from heartbeat.workspace.settings.schema import Secret
from tests.clock import FakeClock, at
from tests.sap.helpers import REQUESTS, fault_of, many, rows, until


async def test_connecting_sends_nothing_until_the_first_call(sim, sap):
    await asyncio.sleep(0)
    assert (sim.requests, sap.requests) == (0, 0)
    await sap.ping()
    assert sim.logons == 1 and sap.requests > 0


async def test_it_knows_the_systems_id_and_release(sap):
    assert await sap.identity() == Identity("DEV", "758")


async def test_columns_come_in_the_order_and_under_the_names_asked_for(sim, sap):
    sim.set_transport("DEVK900001", "D")
    table = await sap.select(parse("SELECT trstatus AS state, trkorr, strkorr FROM e070"), 10)
    assert table == Table(("STATE", "TRKORR", "STRKORR"), [("D", "DEVK900001", "")])


async def test_no_rows_is_an_empty_table_with_its_columns(sap):
    assert await sap.select(REQUESTS, 10) == Table(("TRKORR", "TRSTATUS"), [])


async def test_cells_keep_leading_zeros_and_lose_padding(sim, sap):
    sim.execute(
        "CREATE TABLE ZPAY (ID CHAR_N(6), AMOUNT DECIMAL(12), NOTE CHAR(40), DAY CHAR_D(8))"
    )
    sim.insert("ZPAY", ID=17, AMOUNT=-422.94, NOTE="Müller | <a> & 'b' -", DAY="20270326")
    assert await rows(sap, "SELECT * FROM zpay WHERE note LIKE '%''b''%'") == [
        ("000017", "-422.94", "Müller | <a> & 'b' -", "20270326")
    ]


@pytest.mark.parametrize(("limit", "count", "cut"), [(2, 2, True), (3, 3, False), (4, 3, False)])
async def test_a_result_is_cut_only_if_there_were_more_rows(sim, sap, limit, count, cut):
    for number in range(3):
        sim.set_transport(f"DEVK90000{number}", "D")
    table = await sap.select(REQUESTS, limit)
    assert (len(table.rows), table.cut) == (count, cut)


async def test_a_lone_count_is_one_whole_row_whatever_the_limit(sim, sap):
    for number in range(30):
        sim.insert("EDIDC", DOCNUM=number, STATUS="51")
    sim.insert("EDIDC", MANDT="200", DOCNUM=99, STATUS="51")
    table = await sap.select(parse("SELECT COUNT(*) AS n FROM edidc WHERE status = '51'"), 1)
    assert table == Table(("N",), [("30",)])


@pytest.mark.parametrize("count", [25, 1300])
async def test_the_last_condition_of_a_long_query_still_applies(sim, sap, count):
    sim.set_transport("DEVK900001", "R")
    sim.set_transport("DEVK900002", "D")
    names = ", ".join(f"'DEVK9{number:05}'" for number in range(count))
    found = await rows(sap, f"SELECT trkorr FROM e070 WHERE trkorr IN ({names}) AND trstatus = 'R'")
    assert found == [("DEVK900001",)]


@pytest.mark.parametrize(
    ("sql", "kind", "named"),
    [
        ("SELECT trkorr FROM znothing", "query", "ZNOTHING"),
        ("SELECT trkor FROM e070", "query", "TRKOR"),
        ("SELECT trkorr FROM e070 WHERE trstaus = 'R'", "query", "TRSTAUS"),
        ("SELECT jobname FROM tbtco", "forbidden", "TBTCO"),
    ],
)
async def test_a_wrong_read_names_its_cause_and_spoils_no_other(sim, sap, sql, kind, named):
    sim.denied_tables = {"TBTCO"}
    fault = await fault_of(rows(sap, sql))
    assert fault.kind == kind and named in fault.message
    assert await many(sap) == {"ok"} and sim.logons == 1


async def test_862_dumps_are_all_found_newest_first(clock, sim, sap):
    sim.add_dumps(800, error="TIME_OUT", program="ZSLOW", at=clock.now() - 60)
    sim.add_dumps(62, user="ANNA")
    found = await sap.dumps(clock.now() - HOUR, 5000)
    assert (len({dump.id for dump in found.dumps}), found.cut) == (862, False)
    newest, oldest = found.dumps[0], found.dumps[-1]
    assert (newest.at, newest.user, newest.client) == (clock.now(), "ANNA", "100")
    assert (oldest.error, oldest.program) == ("TIME_OUT", "ZSLOW")


async def test_more_dumps_than_the_limit_are_cut(clock, sim, sap):
    sim.add_dumps(300)
    found = await sap.dumps(clock.now() - HOUR, 150)
    assert (len(found.dumps), found.cut) == (150, True)
    assert not (await sap.dumps(clock.now() - HOUR, 300)).cut


async def test_a_dump_with_no_user_or_text_is_still_counted(clock, sim, sap):
    sim.add_dumps(2, user="", text="")
    assert len({dump.id for dump in (await sap.dumps(clock.now() - 60, 10)).dumps}) == 2


async def test_a_dump_keeps_its_id_when_a_twin_follows_in_the_same_second(clock, sim, sap):
    sim.add_dumps(9, program="ZFIRST")
    before = set((await sap.dumps(clock.now(), 100)).dumps)
    sim.add_dumps(1, program="ZAFTER")
    assert [d.program for d in set((await sap.dumps(clock.now(), 100)).dumps) - before] == [
        "ZAFTER"
    ]


@pytest.mark.parametrize(
    "moment", ["2027-03-26T22:58:00Z", "2027-03-28T00:58:00Z", "2027-10-31T00:58:00Z"]
)
@pytest.mark.parametrize("feed", [24, None])
async def test_no_dump_is_lost_across_midnight_or_a_change_of_clocks(clock, sim, sap, moment, feed):
    sim.feed = feed
    clock.jump(at(moment) - clock.now())
    since = clock.now()
    sim.add_dumps(error="TOO_OLD", at=since - 3 * HOUR)
    clock.advance(180)
    sim.add_dumps(error="NEW")
    assert [(d.error, d.at) for d in (await sap.dumps(since, 10)).dumps] == [("NEW", since + 180)]


async def test_a_long_gap_is_caught_up_on(clock, sim, sap):
    sim.feed = 24
    for hours in (200, 50, 24, 23, 0):
        sim.add_dumps(2, at=clock.now() - hours * HOUR)
    found = await sap.dumps(clock.now() - 3 * DAY, 100)
    assert (len(found.dumps), len({d.id for d in found.dumps}), found.cut) == (8, 8, False)


@pytest.mark.parametrize("mid_session", [False, True])
async def test_a_changed_password_is_refused_once_however_many_call(sim, sap, mid_session):
    if mid_session:
        assert await many(sap) == {"ok"}
    sim.password = "changed"
    assert await many(sap) == {"logon-refused"}
    sent = sim.requests
    assert "heartbeat resume dev100" in (await fault_of(sap.ping())).message
    assert (sim.refused_logons, sim.requests, sim.locked) == (1, sent, False)


async def test_allowing_a_logon_tries_the_password_as_it_is_now(sim, client, tmp_path):
    (file := tmp_path / "password").write_text("old")
    sap = client(password=Secret(file=file))
    assert (await fault_of(sap.ping())).kind == "logon-refused"
    file.write_text("demo")
    sap.allow_logon()
    assert await many(sap) == {"ok"} and sim.refused_logons == 1


async def test_a_caller_that_gives_up_during_a_logon_causes_no_second_one(sim, sap):
    sim.password, sim.outage = "changed", "hang"
    first = asyncio.create_task(sap.ping())
    await until(lambda: sim.requests)
    first.cancel()
    others = asyncio.create_task(many(sap))
    sim.outage = None
    assert await others == {"logon-refused"} and sim.refused_logons == 1


async def test_a_missing_password_is_named_and_nothing_is_sent(sim, client):
    fault = await fault_of(client(password=Secret(env="HEARTBEAT_TEST_UNSET")).ping())
    assert (fault.kind, sim.requests) == ("setup", 0) and "HEARTBEAT_TEST_UNSET" in fault.message


@pytest.mark.parametrize("status", [403, 400])
async def test_an_expired_session_costs_one_logon_and_no_error(sim, sap, status):
    assert await many(sap) == {"ok"}
    sim.expire_sessions(status)
    assert await many(sap) == {"ok"}
    assert (sim.logons, sim.refused_logons) == (2, 0)


@pytest.mark.parametrize("mid_session", [False, True])
@pytest.mark.parametrize(("outage", "kind"), [("down", "unreachable"), ("hang", "timeout")])
async def test_an_outage_is_a_fault_and_then_passes(sim, client, outage, kind, mid_session):
    sap = client(timeout=1)
    if mid_session:
        await sap.ping()
    sim.outage = outage
    assert (await fault_of(sap.select(REQUESTS, 10))).kind == kind
    sim.outage = None
    assert (await sap.select(REQUESTS, 10)).rows == []


async def test_all_who_wait_for_a_logon_share_its_timeout(sim, client):
    sim.outage = "hang"
    assert await many(client(timeout=0.3, timezone="UTC"), 200) == {"timeout"}
    assert sim.requests <= 1


async def test_a_system_that_is_not_there_is_unreachable(sim, sap):
    await sim.stop()
    assert (await fault_of(sap.ping())).kind == "unreachable"


@pytest.mark.parametrize(("ahead", "skew"), [(1.5, 0), (600, 600), (-90, -90)])
async def test_it_sees_how_far_saps_clock_is_from_ours(clock, start, client, ahead, skew):
    sap = client(await start(FakeClock(clock.now() + ahead)))
    await sap.row_zone()
    assert (sap.skew, sap.knows_clock) == (skew, True)


async def test_a_closed_connection_logs_on_no_more(sim, sap):
    await sap.ping()
    await sap.close()
    assert (await fault_of(sap.ping())).kind == "unreachable" and sim.logons == 1
