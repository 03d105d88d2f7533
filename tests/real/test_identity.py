"""Two different things never share an id, and one thing never has two."""

import pytest

from events.model.times import DAY, HOUR
from heartbeat.simulator import Simulator
from tests.clock import at
from tests.real.helpers import FAILED_JOBS, fail_job, found, stamp
from tests.rig import DUMPS, check

OPEN_CLIENT = check("client-open")


def ids(rig):
    return [finding["id"] for alert in rig.alerts() for finding in alert["findings"]]


async def test_a_job_that_fails_again_under_the_same_count_is_another_failure(rig, transport):
    fail_job(rig.sap, "ZBILLING")
    await rig.start(FAILED_JOBS)
    rig.sap.execute("DELETE FROM TBTCO")
    await rig.wait(30 * DAY, 10 * DAY)
    fail_job(rig.sap, "ZBILLING")
    await rig.wait(900)
    first, second = ids(rig)
    assert first != second


async def test_a_long_job_whose_count_is_used_again_between_two_checks_is_another_job(rig):
    def run():
        started = stamp(rig.sap, 3 * HOUR, "STRTDATE", "STRTTIME")
        rig.sap.execute("DELETE FROM TBTCO")
        rig.sap.insert("TBTCO", JOBNAME="ZSLOW", JOBCOUNT="1", STATUS="R", **started)

    run()
    await rig.start(check("jobs-long-running"))
    await rig.stop()
    rig.clock.advance(30 * DAY)
    run()
    await rig.start()
    assert len(set(ids(rig))) == 2


@pytest.mark.parametrize("feed", [24, None])
async def test_an_hourly_dump_is_reported_each_time_while_the_clocks_go_back(rig, transport, feed):
    rig.sap.feed = feed
    rig.clock.jump(at("2027-10-30T23:00:03Z") - rig.clock.now())
    await rig.start(DUMPS)
    seen = []
    for _ in range(4):
        rig.sap.add_dumps()
        await rig.wait(300)
        (new,) = ids(rig)
        seen.append(new)
        assert await rig.beat(11) == []
    assert len(set(seen)) == 4


async def test_so_it_is_if_the_feed_gives_both_the_same_key(rig):
    rig.clock.jump(at("2027-10-31T00:00:03Z") - rig.clock.now())
    dumps = rig.sap.dumps
    rig.sap.dumps = lambda *span: [dump._replace(number="7") for dump in dumps(*span)]
    await rig.start(DUMPS)
    for _ in range(2):
        rig.sap.add_dumps()
        assert await rig.beat() == ["1 new dump found"]
        assert await rig.beat(11) == []


@pytest.mark.parametrize("denied", [set(), {"SNAP_BEG"}])
async def test_twins_with_a_check_between_are_each_told_under_their_own_name(
    rig, transport, denied
):
    rig.sap.denied_tables = denied
    moment = rig.sap.now()
    rig.sap.add_dumps(program="ZLAST", at=moment)
    rig.sap.execute("UPDATE SNAP SET MODNO = '99'")
    rig.sap.execute("UPDATE _DUMPS SET MODNO = '99'")
    await rig.start(DUMPS)
    rig.sap.add_dumps(program="ZFIRST", at=moment)  # in a lower work process
    await rig.wait(2 * HOUR)
    assert [summary.split()[2] for summary in found(rig)] == ["ZLAST", "ZFIRST"]


async def test_a_dump_is_not_told_again_when_its_source_changes(rig):
    rig.sap.add_dumps(3)
    await rig.start(DUMPS)
    assert rig.titles() == ["3 new dumps found"]
    await rig.use_rfc()
    await rig.reload()
    assert await rig.beat() == []
    rig.sap.denied_tables = {"SNAP_BEG"}
    rig.sap.add_dumps(program="ZTWIN", at=rig.sap.now() - 300)
    await rig.wait(HOUR)
    assert [summary.split()[2] for summary in found(rig)] == ["ZTWIN"]


async def test_a_feed_that_spells_keys_unlike_the_table_repeats_nothing(rig):
    dumps = rig.sap.dumps
    rig.sap.dumps = lambda *span: [dump._replace(host="other") for dump in dumps(*span)]
    await rig.start(DUMPS)
    rig.sap.add_dumps(3)
    assert await rig.beat(30) == ["3 new dumps found"]


@pytest.fixture
async def move(rig):
    """Points the connection at a new simulator, whose production client is open too."""
    left = []

    def open_client(sap):
        sap.insert("T000", MANDT="100", CCCATEGORY="P")
        sap.insert("EDIDC", DOCNUM=1, STATUS="51")

    async def move(*, same_address=False, **options):
        left.append(old := rig.sap)
        rig.sap = rig.systems["dev100"] = Simulator(rig.clock, **options)
        open_client(rig.sap)
        if same_address:
            await old.stop()
        await rig.sap.start(int(old.url.rpartition(":")[2]) if same_address else 0)
        if old.rfc:
            await rig.sap.start_rfc()
        rig.configure()
        await rig.reload()

    open_client(rig.sap)
    yield move
    if rig.service:
        await rig.stop()
    for sap in left:
        await sap.stop()


@pytest.mark.parametrize("same_address", [False, True])
async def test_another_system_is_said_and_reported_afresh(rig, transport, move, same_address):
    await rig.start(OPEN_CLIENT)
    assert rig.titles() == ["Production client 100 is open for changes"]
    await move(sid="QAS", same_address=same_address)
    assert await rig.beat(3) == [
        "DEV100 is now system QAS, client 100",
        "Production client 100 is open for changes",
    ]


async def test_another_address_of_the_same_system_repeats_nothing(rig, transport, move):
    await rig.start(OPEN_CLIENT)
    rig.alerts()
    await move()
    assert await rig.beat(2) == []


async def test_another_client_starts_afresh_only_what_depends_on_the_client(rig, move):
    await rig.start(OPEN_CLIENT, check("idocs-error"))
    rig.alerts()
    await move(client="200")
    assert await rig.beat(2) == [
        "DEV100 is now system DEV, client 200",
        "1 new IDoc in error found: in status 51",
    ]


async def test_what_was_held_for_the_old_system_goes_out_at_the_move(rig, move):
    await rig.start(check("idocs-error") | {"cooldownMinutes": 60})
    rig.sap.insert("EDIDC", DOCNUM=2, STATUS="51")
    assert len(await rig.beat()) == 1
    await move(sid="QAS")
    await rig.wait(2 * HOUR)
    assert [summary.split()[1] for summary in found(rig)] == ["2", "1"]
