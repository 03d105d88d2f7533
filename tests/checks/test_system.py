"""Merging reads, and telling a failed read from a failed system."""

import asyncio

import pytest

from actors.ports import Read
from events.model.errors import Fault, Trouble
from events.model.finding import PlannedRead, Reading, Window
from events.model.times import DAY, HOUR, MINUTE
from heartbeat.checks.system import SapSystem
from heartbeat.sap.port import Dumps, Table
from tests.checks.landscape import builtin, check_for, landscape
from tests.clock import NOW, FakeClock
from tests.fakes.sap import PlainSap


async def cost(dev, *reads):
    """The round, and how many requests it took once logon, zone and metadata are known."""
    await dev.round(*reads)
    before = dev.system.requests
    return await dev.round(*reads), dev.system.requests - before


def counts(round):
    return [len(outcome.findings) for outcome in round.outcomes]


async def test_a_thousand_release_watches_are_at_most_ten_requests(dev):
    names = [f"DEVK9{n:05}" for n in range(1000)]
    for name in names:
        dev.simulator.set_transport(name, "R" if name.endswith("777") else "D")
    round, requests = await cost(dev, *(builtin("transport-released", transport=n) for n in names))
    assert requests <= 10
    assert counts(round) == [n == 777 for n in range(1000)]


async def test_release_watches_that_the_cap_cuts_are_read_again_in_halves(transport):
    async with landscape(transport, cap=2) as dev:
        names = [f"DEVK90000{n}" for n in range(7)]
        for name in names:
            dev.simulator.set_transport(name, "R")
        round = await dev.round(*(builtin("transport-released", transport=n) for n in names))
        assert counts(round) == [1] * 7


async def test_checks_of_one_type_share_a_select_whatever_their_filters_and_windows(dev, transport):
    for n in range(20):
        dev.add_job(f"Z{n}", "A", n * DAY + HOUR)
    by_name = [builtin("jobs-failed", name=f"Z{n}") for n in range(20)]
    by_window = [Read(builtin("jobs-failed"), Window(NOW - n * DAY)) for n in range(20)]
    round, requests = await cost(dev, *by_name, *by_window)
    assert counts(round) == [1] + [0] * 19 + list(range(1, 21))
    assert requests == {"adt": 2, "rfc": 1}[transport]  # over ADT, a count goes first


async def test_dump_tasks_share_their_reads_and_each_gets_its_own_window(dev):
    for n in range(5):
        dev.simulator.add_dumps(at=NOW - n * HOUR - 16 * HOUR - 30 * MINUTE)
    reads = [Read(builtin("dumps"), Window(NOW - n * HOUR)) for n in range(6)]
    round, requests = await cost(dev, *reads)
    assert (requests, counts(round)) == (2, [0, 1, 2, 3, 4, 5])  # a sweep, and the last minutes


async def test_identical_queries_run_once_however_they_are_spelt(dev):
    spellings = ("SELECT status FROM tbtco", "select STATUS\nfrom TBTCO;")
    _, requests = await cost(dev, *(check_for(sampleQuery=sql) for sql in spellings))
    assert requests == 1


async def test_a_storm_in_one_tasks_window_does_not_cut_anothers(transport):
    async with landscape(transport, cap=5) as dev:
        dev.simulator.add_dumps(9, at=NOW - 23 * HOUR)
        dev.simulator.add_dumps(1)
        for n in range(9):
            dev.add_job("ZOLD", "A", 23 * HOUR, count=str(n))
        dev.add_job("ZNEW", "A", 0)
        for type in ("dumps", "jobs-failed"):
            round = await dev.round(builtin(type), Read(builtin(type), Window(NOW - MINUTE)))
            wide, narrow = round.outcomes
            assert (wide.cut, narrow.cut, len(narrow.findings)) == (True, False, 1)


async def test_a_backlog_beyond_the_cap_does_not_hide_a_new_idoc(transport):
    async with landscape(transport, cap=3) as dev:
        for number, age in enumerate([90 * DAY] * 99 + [MINUTE]):
            stamp = dev.ago(age, "UPDDAT", "UPDTIM")
            dev.simulator.insert("EDIDC", DOCNUM=number, STATUS="51", **stamp)
        reading = await dev.outcome(builtin("idocs-error"), NOW - 5 * MINUTE)
        assert reading.cut
        assert "idoc:0000000000000099|51" in [finding.id for finding in reading.findings]


async def test_an_underscore_in_an_exclusion_is_no_wildcard_in_sql(transport):
    async with landscape(transport, cap=2) as dev:
        for count, name in enumerate(("Z_A", "Z_A", "Z_A", "ZXA", "Z'A")):
            dev.add_job(name, "A", 0, count=str(count))
        found = await dev.findings(builtin("jobs-failed", exclude=["Z_A", "Z'A"]))
        assert [finding.kin for finding in found] == ["job-failed:ZXA|3"]


async def test_a_table_that_is_refused_fails_only_the_checks_that_read_it(dev):
    dev.simulator.denied_tables = {"EDIDC"}
    refused, fine = (await dev.round(builtin("idocs-error"), builtin("jobs"))).outcomes
    assert (refused.kind, fine) == ("forbidden", Reading())


async def test_a_plan_makes_all_its_reads_and_fails_if_one_does(dev):
    queries = ("SELECT COUNT(*) AS n FROM tbtco", "SELECT COUNT(*) AS n FROM edidc")
    plan = (
        *(PlannedRead("execute_data_query", q) for q in queries),
        PlannedRead("analyze_abap_dumps"),
    )
    check = check_for(plan=plan, model="any")
    dev.simulator.add_dumps()
    reading = await dev.outcome(check)
    assert reading.value is None
    assert sorted(f.summary for f in reading.findings if not f.occurred) == [
        "EDIDC: N=0",
        "TBTCO: N=0",
    ]
    assert len({finding.id for finding in reading.findings}) == 3
    dev.simulator.denied_tables = {"EDIDC"}
    assert (await dev.outcome(check)).kind == "forbidden"


async def test_a_blind_dump_feed_is_noticed_and_so_is_its_recovery():
    async with landscape() as dev:
        dev.simulator.add_dumps(at=NOW - HOUR)
        dev.simulator.dump_rights = False
        later = Read(builtin("dumps"), Window(NOW))
        assert "S_ABAPDUMP" in (await dev.round(builtin("dumps"))).blind
        assert "S_ABAPDUMP" in (await dev.round(later)).blind
        dev.simulator.dump_rights = True
        round = await dev.round(later)
        assert (round.blind, counts(round)) == ("", [1])
        assert (await dev.round(later)).blind is None


class ScriptedSap(PlainSap):
    """Each table answers with no rows, with an exception, or when a coroutine function ends."""

    def __init__(self, **script):
        super().__init__(FakeClock())
        self.script, self.calls = script, []

    async def _play(self, name, result):
        self.calls.append(name)
        await asyncio.sleep(0)
        if isinstance(step := self.script.get(name), Exception):
            raise step
        if step:
            await step()
        return result

    async def ping(self):
        await self._play("ping", None)

    async def zone(self):
        return await self._play("zone", "Europe/Berlin")

    async def select(self, select, limit):
        return await self._play(select.tables[0], Table(("A",), []))

    async def try_sql(self):
        await self._play("try_sql", None)

    async def dumps(self, since, limit, back_to=None):
        return await self._play("dumps", Dumps([]))

    async def cross_check_dumps(self):
        return await self._play("cross_check", "")


def query(table, number=0):
    return check_for(sampleQuery=f"SELECT a FROM {table} WHERE a = {number}")


async def beat(sap, *checks):
    return await SapSystem(sap, FakeClock()).read([Read(check, Window()) for check in checks])


@pytest.mark.parametrize("kind", ["unreachable", "timeout", "logon-page"])
async def test_a_read_that_gets_no_answer_fails_alone_if_the_system_answers_a_ping(kind):
    round = await beat(ScriptedSap(SLOW=Trouble(kind, "No.")), query("slow"), query("fine"))
    assert round.outcomes == [Fault(kind, "No."), Reading()]


async def test_a_system_that_fails_the_ping_fails_the_beat_at_once():
    silence = Trouble("timeout", "No answer.")
    sap = ScriptedSap(HANGS=asyncio.Event().wait, SLOW=silence, ping=silence)
    running = len(asyncio.all_tasks())
    with pytest.raises(Trouble, match="No answer"):
        await beat(sap, query("hangs"), *(query("slow", n) for n in range(100)))
    assert (sap.calls.count("SLOW"), sap.calls.count("ping")) == (3, 1)
    assert len(asyncio.all_tasks()) == running


@pytest.mark.parametrize("kind", ["logon-refused", "setup"])
@pytest.mark.parametrize("call", ["zone", "cross_check", "dumps", "E070"])
async def test_a_refused_logon_or_a_missing_password_fails_the_beat_without_a_ping(kind, call):
    sap = ScriptedSap(**{call: Trouble(kind, "Stop.")})
    with pytest.raises(Trouble, match="Stop"):
        await beat(sap, builtin("dumps"), builtin("transport-released", transport="DEVK900001"))
    assert "ping" not in sap.calls


async def test_a_beat_with_no_reads_still_proves_that_the_system_answers():
    assert (await beat(ScriptedSap())).zone == "Europe/Berlin"
    with pytest.raises(Trouble):
        await beat(ScriptedSap(ping=Trouble("unreachable", "Down.")))


async def test_a_bug_fails_one_read_and_gives_nothing_away():
    round = await beat(ScriptedSap(ODD=KeyError("secret")), query("odd"), query("fine"))
    assert (round.outcomes[0].kind, round.outcomes[1]) == ("internal", Reading())
    assert "secret" not in round.outcomes[0].message


async def test_a_zone_that_cannot_be_read_fails_only_the_checks_that_need_it():
    needs = [
        builtin("jobs-failed"),
        builtin("idocs-error", olderThan="1h"),
        check_for(sampleQuery="SELECT a FROM t WHERE a = '{today}'"),
    ]
    others = [builtin("idocs-error"), builtin("dumps"), builtin("client-open"), query("t")]
    round = await beat(ScriptedSap(zone=Trouble("forbidden", "No TTZCU.")), *needs, *others)
    assert round.zone is None
    assert all("needs the system's time zone" in fault.message for fault in round.outcomes[:3])
    assert round.outcomes[3:] == [Reading()] * 4


async def test_reads_are_made_again_when_saps_clock_turns_out_to_differ():
    async def learn_skew():
        sap.skew = -HOUR

    sap = ScriptedSap(dumps=learn_skew)
    round = await beat(sap, builtin("dumps"))
    assert (round.read_at, sap.calls.count("dumps")) == (NOW - HOUR, 2)


@pytest.mark.parametrize("fault", [None, Trouble("forbidden", "No SNAP.")])
async def test_the_dump_feed_is_cross_checked_once_a_day_and_that_fails_no_check(fault):
    sap, clock = ScriptedSap(cross_check=fault), FakeClock()
    system = SapSystem(sap, clock)
    await system.read([Read(query("t"), Window())])
    assert "cross_check" not in sap.calls
    for _ in range(25):
        assert (await system.read([Read(builtin("dumps"), Window())])).outcomes == [Reading()]
        clock.advance(HOUR)
    assert sap.calls.count("cross_check") == 2
