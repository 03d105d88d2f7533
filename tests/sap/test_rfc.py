"""What is particular to RFC. erpl-pyrfc stands in for SAP's pyrfc."""

import asyncio
import sys
import types

import pytest

from events.model.times import HOUR
from heartbeat.sap.connect import connect
from heartbeat.sap.port import TableRead
from heartbeat.sap.rfc import read_table
from heartbeat.sap.rfc.library import Raised
from heartbeat.sap.sql import parse
from heartbeat.workspace.settings.schema import ConnectionSettings, Secret
from tests.sap.helpers import REQUESTS, fault_of, many, rows, until

WIDE = "CREATE TABLE ZWIDE (A CHAR(300), B CHAR(300), DAY CHAR_D(8), CLOCK CHAR_T(6))"


@pytest.fixture
def transport():
    return "rfc"


async def test_what_rfc_cannot_express_is_refused_with_the_reason(sim, sap):
    select = parse("SELECT a~trkorr FROM e070 AS a INNER JOIN e07t AS b ON a~trkorr = b~trkorr")
    fault = await fault_of(sap.select(select, 1))
    assert (fault.kind, fault.message, sim.requests) == ("unavailable", select.over_rfc, 0)


async def test_a_value_may_fill_a_whole_line(sim, sap):
    sim.execute(WIDE)
    sim.insert("ZWIDE", A="x" * 70, DAY="20270326")
    assert await rows(sap, f"SELECT day FROM zwide WHERE a = '{'x' * 70}'") == [("20270326",)]


async def test_a_misspelt_column_gets_a_suggestion(sap):
    assert '"TRSTATUS"' in (await fault_of(rows(sap, "SELECT trstatos FROM e070"))).message


async def test_a_column_that_was_dropped_is_not_taken_for_no_rows(sim, sap):
    await rows(sap, "SELECT strkorr FROM e070")
    sim.execute("ALTER TABLE E070 DROP COLUMN STRKORR")
    assert (await fault_of(rows(sap, "SELECT strkorr FROM e070"))).kind == "query"


async def test_wide_rows_come_whole_from_a_newer_system(sim, sap):
    sim.execute(WIDE)
    sim.insert("ZWIDE", A="a" * 300, B="b|b", DAY="20270326", CLOCK="150000")
    assert await rows(sap, "SELECT * FROM zwide") == [("a" * 300, "b|b", "20270326", "150000")]


async def test_a_system_that_fills_only_et_data_does_not_look_empty(clock, sim, sap):
    sim.only_et_data = True
    assert (await sap.select(REQUESTS, 1)).rows == []
    sim.add_dumps(3)
    assert len((await sap.dumps(clock.now(), 10)).dumps) == 3


async def test_a_count_past_the_limit_is_cut(sim, sap, monkeypatch):
    monkeypatch.setattr(read_table, "MAX_COUNTED", 2)
    sim.add_dumps(3)
    table = await sap.select(parse("SELECT COUNT(*) FROM snap_beg"), 10)
    assert (table.rows, table.cut) == ([("2",)], True)


class KeyedError(Exception):
    def __init__(self, key):
        self.key = key


def reader(lines, kind="C", width=3):
    """Reads two columns from an older system that answers with these lines, or this error."""
    fields = [
        {"FIELDNAME": "A", "OFFSET": "0", "LENGTH": "3", "TYPE": "C"},
        {"FIELDNAME": "B", "OFFSET": "4", "LENGTH": width, "TYPE": kind},
    ]

    async def call(function, NO_DATA="", **arguments):
        if "USE_ET_DATA_4_RETURN" in arguments:
            raise Raised(function, KeyedError("RFC_INVALID_PARAMETER"))
        if isinstance(lines, Exception) and not NO_DATA:
            raise Raised(function, lines)
        return {"FIELDS": fields, "DATA": [] if NO_DATA else [{"WA": line} for line in lines]}

    return read_table.TableReader(call).read(TableRead("Z", (), (), ()), 10)


async def test_offsets_are_used_only_where_the_delimiters_confirm_them():
    table = await reader(["a|b|c", "ab |", "abcd |ef"])
    assert table.rows == [("a|b", "c"), ("ab", ""), ("abcd", "ef")]
    assert (await fault_of(reader(["a|bc|d"]))).kind == "bad-reply"


async def test_table_without_data_means_no_rows_once_the_names_are_checked():
    assert (await reader(KeyedError("TABLE_WITHOUT_DATA"))).rows == []


async def test_an_older_system_refuses_wide_rows_and_may_have_none():
    assert "Name fewer columns" in (await fault_of(reader([], width=509))).message
    assert (await reader([], width=508)).rows == []


async def test_an_argument_that_sap_lacks_costs_no_logon(sim, sap):
    with pytest.raises(Raised, match="RFC_INVALID_PARAMETER"):
        await sap.call("RFC_SYSTEM_INFO", NEWER="X")
    await sap.ping()
    assert sim.logons == 1


@pytest.mark.parametrize(
    ("kind", "named"), [("P", "cut the number"), ("g", "STRING"), ("X", "RAW")]
)
async def test_values_that_rfc_garbles_are_refused(kind, named):
    assert named in (await fault_of(reader(["abc|*12"], kind))).message


async def test_every_source_agrees_on_what_a_dump_is(clock, sim, sap):
    sim.add_dumps(40, user="BATCH_100", at=clock.now() - 20 * HOUR)
    sim.add_dumps(2, error="TIME_OUT", user="")
    sim.add_dumps(at=clock.now() - 22 * HOUR)
    settings = ConnectionSettings(id="a", url=sim.url, username="MONITOR", password=Secret("demo"))
    adt = connect(settings, clock)

    async def seen(by):
        found = await by.dumps(clock.now() - 21 * HOUR, 100)
        return sorted((d.kin, d.at, d.error, d.program, d.user, d.client) for d in found.dumps)

    from_feed, from_table = await seen(adt), await seen(sap)
    await adt.close()
    sim.denied_tables = {"SNAP_BEG"}
    assert len(from_feed) == 42 and from_feed == from_table == await seen(sap)


async def test_an_empty_dump_log_is_no_dumps_and_a_missing_one_is_a_fault(clock, sim, client):
    sim.denied_tables = {"SNAP_BEG"}
    assert (await client().dumps(clock.now(), 10)).dumps == []
    sim.missing_functions = {"/SDF/GET_DUMP_LOG"}
    message = (await fault_of(client().dumps(clock.now(), 10))).message
    assert "SNAP_BEG" in message and "/SDF/GET_DUMP_LOG" in message


async def test_a_system_that_will_not_tell_the_time_still_works(sim, sap):
    sim.missing_functions = {"BDL_GET_CENTRAL_TIMESTAMP"}
    assert await many(sap) == {"ok"} and (sap.skew, sap.knows_clock) == (0, False)


async def test_a_refusal_that_comes_after_the_deadline_still_stops_logons(sim, client):
    sim.password, sim.outage = "changed", "hang"
    sap = client(timeout=0.1)
    for _ in range(3):
        assert (await fault_of(sap.ping())).kind == "timeout"
    sim.outage = None
    await until(lambda: sim.refused_logons)
    while (fault := await fault_of(sap.ping())).kind == "timeout":
        pass
    assert (fault.kind, sim.refused_logons) == ("logon-refused", 1)


async def test_a_logon_that_hangs_for_good_is_given_up(clock, sim, client):
    sim.outage = "hang"
    sap = client(timeout=0.1)
    await fault_of(sap.ping())
    clock.advance(HOUR)
    await fault_of(sap.ping())
    await until(lambda: sim.requests == 2)


async def test_a_stuck_call_does_not_hold_up_the_exit(sim, sap):
    sim.outage = "hang"
    script = f"""
import asyncio
from heartbeat.sap.connect import connect
from heartbeat.workspace.settings.schema import ConnectionSettings, Secret
from tests.clock import FakeClock

async def main():
    who = dict(id="a", client="100", username="MONITOR", password=Secret("demo"))
    sap = connect(ConnectionSettings(rfc={sim.rfc!r}, timeout=0.2, **who), FakeClock())
    (error,) = await asyncio.gather(sap.ping(), return_exceptions=True)
    await sap.close()
    print(error.fault.kind)

asyncio.run(main())
"""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stdout=pipe)
    output, _ = await asyncio.wait_for(process.communicate(), 30)
    assert (process.returncode, output.strip()) == (0, b"timeout")


@pytest.mark.parametrize("module", [None, types.ModuleType("pyrfc")])
async def test_without_pyrfc_or_its_sdk_it_says_what_to_install(sap, monkeypatch, module):
    monkeypatch.setitem(sys.modules, "pyrfc", module)
    fault = await fault_of(sap.ping())
    assert fault.kind == "setup" and "sap-heartbeat[rfc]" in fault.message


async def test_a_wrong_parameter_is_named(sim, client):
    fault = await fault_of(client(rfc=sim.rfc | {"sysno": "00"}).ping())
    assert fault.kind == "setup" and "sysno" in fault.message
