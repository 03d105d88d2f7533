"""Scans that have no rows share one request, and lose nothing by it."""

import pytest

from actors.ports import Read
from events.model.finding import Reading, Window
from events.model.times import MINUTE
from heartbeat.simulator.abap_sql import Refusal
from tests.checks.landscape import builtin, check_for, landscape

CHECKS = [builtin(type) for type in ("idocs-error", "jobs", "queues-blocked")]
CHECKS.append(check_for(sampleQuery="SELECT trkorr FROM e070 WHERE as4date = '{today}'"))


@pytest.fixture
async def dev():
    async with landscape() as dev:
        await dev.round(*CHECKS)
        yield dev


async def beat(dev):
    reads = [Read(check, Window(dev.clock.now())) for check in CHECKS]
    dev.clock.advance(5 * MINUTE)
    before = dev.simulator.requests
    outcomes = (await dev.round(*reads)).outcomes
    return dev.simulator.requests - before, list(outcomes)


async def test_one_request_shows_that_all_are_empty(dev):
    assert await beat(dev) == (2, [Reading()] * 4)  # at first, it makes sure that SAP minds them
    assert await beat(dev) == (1, [Reading()] * 4)


async def test_a_row_is_found_in_the_beat_in_which_it_comes(dev):
    dev.add_job("ZNEW", "A", 0)
    dev.simulator.set_transport("DEVK900001", "D")
    _, outcomes = await beat(dev)
    assert [len(reading.findings) for reading in outcomes] == [0, 1, 0, 1]
    assert (await beat(dev))[0] == 3  # the gate, the count of failed jobs, and the query


async def test_what_has_cleared_shares_the_request_again(dev):
    dev.simulator.set_transport("DEVK900001", "D")
    await beat(dev)
    dev.simulator.execute("DELETE FROM E070")
    assert [(await beat(dev))[0] for _ in range(6)] == [2, 2, 2, 2, 2, 1]


async def test_a_right_that_is_lost_fails_its_own_check_alone(dev):
    dev.simulator.denied_tables = {"EDIDC"}
    _, (refused, *others) = await beat(dev)
    assert (refused.kind, others) == ("forbidden", [Reading()] * 3)


@pytest.mark.parametrize("trouble", ["denied_tables", "dumping_tables"])
async def test_where_it_cannot_run_each_scan_reads_and_it_is_not_tried_again_soon(dev, trouble):
    setattr(dev.simulator, trouble, {"SVERS"})
    dev.simulator.queries.clear()
    for _ in range(5):
        assert (await beat(dev))[1] == [Reading()] * 4
    assert sum("FROM SVERS" in query for query in dev.simulator.queries) == 1


async def test_a_system_that_refuses_subqueries_is_read_with_lookups(dev):
    select = dev.simulator.select

    def without_subqueries(text, limit):
        if text.count("SELECT") > 1:
            raise Refusal("This is invalid here (due to grammar)")
        return select(text, limit)

    dev.simulator.select = without_subqueries
    dev.simulator.insert("TRFCQIN", QNAME="STILL", QSTATE="READY", QRFCDATUM="20200101")
    _, outcomes = await beat(dev)
    assert [finding.title for finding in outcomes[2].findings] == [
        "Inbound queue STILL has not moved"
    ]


async def test_a_system_that_answers_without_minding_the_subqueries_hides_nothing(dev):
    select = dev.simulator.select
    dev.simulator.select = lambda text, limit: select(text.partition(" WHERE NOT EX")[0], limit)
    dev.add_job("ZNEW", "A", 0)
    assert len((await beat(dev))[1][1].findings) == 1


async def test_a_filter_that_sap_refuses_is_applied_here(dev):
    select = dev.simulator.select

    def without_long_patterns(text, limit):
        if "MESTYP LIKE" in text:
            raise Refusal("The pattern is too long")
        return select(text, limit)

    dev.simulator.select = without_long_patterns
    for number in range(150):
        dev.simulator.insert("EDIDC", DOCNUM=number, STATUS="51", MESTYP=f"Z{number % 50}")
    assert len(await dev.findings(builtin("idocs-error", name="Z7"))) == 3
