"""Replies recorded from real systems mean what their notes say."""

import json

import pytest
from aiohttp import web

from events.model.errors import Trouble
from events.model.times import HOUR, local
from heartbeat.sap.adt import replies
from heartbeat.sap.dumps import header_items, identify
from heartbeat.sap.sql import parse
from tests.clock import at
from tests.shared import SHARED, needs_shared


@pytest.fixture
def transport():
    return "adt"


def capture(name):
    return (SHARED / "sap/captures" / name).read_bytes()


def reply(name, status=200):
    return replies.Reply("/sap/bc/adt/x", status, capture(name))


def replaying(name, path):
    return lambda request: request.path.endswith(path) and web.Response(body=capture(name))


def test_a_cut_dump_header_gives_what_it_holds():
    assert header_items("FC008TIME_OUTAP005ZDEMOAI040ZDE") == {
        "FC": "TIME_OUT",
        "AP": "ZDEMO",
        "AI": "ZDE",
    }


@needs_shared
class TestDumps:
    def test_a_page_with_a_next_link(self):
        page = replies.feed(reply("dumps-paged-next.xml"))
        (key, _), first = next(iter(page.entries.items()))
        assert (page.sid, len(page.entries), page.has_next, len(key)) == ("A4H", 2, True, 70)
        assert first[:5] == ("20260924182816", "DEVELOPER", "COMPUTE_INT_ZERODIVIDE", "001", 1)
        assert first.at == at("2026-09-24T18:28:16Z")

    def test_an_old_release_two_hours_east(self):
        page = replies.feed(reply("dumps-750-utc-plus-2.xml"))
        first, second = page.entries.values()
        assert (page.sid, page.has_next, second.client) == ("NPL", False, "001")
        assert first[:5] == ("20261024100647", "DEVELOPER", "DDIC_TYPE_INCONSISTENCY", "002", 24)
        assert first.at == at("2026-10-24T08:06:47Z")

    def test_an_empty_feed(self):
        page = replies.feed(reply("dumps-empty.xml"))
        assert (page.entries, page.updated) == ({}, at("2026-08-11T12:35:06Z"))

    def test_german_labels_odd_keys_and_no_titles(self):
        first, second = identify(
            replies.feed(reply("dumps-german-labels.xml")).entries.values(), 0, "feed"
        )
        assert (first.error, first.program) == ("STRING_OFFSET_TOO_LARGE", "SAPLSUSR_CERTRULE")
        assert (first.user, first.text, second.user) == ("DEVELOPER", "", "ADMIN")


@needs_shared
class TestTables:
    @pytest.mark.parametrize(
        ("name", "rows", "columns", "first"),
        [
            ("dates-amounts-truncated", 3, 5, [("AA", "0017", "20161115", "422.94", "USD")]),
            ("no-totalrows", 4, 1, [("000",)]),
            ("empty", 0, 1, []),
            ("count", 1, 1, [("250",)]),
            ("count-zero", 1, 1, [("0",)]),
            ("distinct-blank-row", 2, 1, [("",)]),
            ("union-total-zero", 40, 1, [("BA",)]),
        ],
    )
    def test_rows_are_counted_by_their_cells(self, name, rows, columns, first):
        table, _ = replies.table(reply(f"sql-{name}.xml"), 100)
        assert (len(table.rows), len(table.columns), table.cut) == (rows, columns, False)
        assert table.rows[:1] == first

    def test_empty_cells_keep_their_place(self):
        table, _ = replies.table(reply("sql-t000-empty-cells.xml"), 100)
        columns = dict(zip(table.columns, zip(*table.rows, strict=True), strict=True))
        assert (len(columns), columns["ORT01"][0]) == (17, "Walldorf & Brno < London")
        assert columns["LOGSYS"] == ("", "NPLCLNT001")
        assert columns["CHANGEDATE"] == ("20171218", "00000000")

    def test_times_and_digits_keep_their_zeros(self):
        table, _ = replies.table(reply("sql-times-numc.xml"), 100)
        cells = {cell for row in table.rows for cell in row}
        assert len(table.rows) == 4 and {"151846", "085604", "0000"} <= cells

    def test_a_refusal_with_status_200_is_not_an_empty_result(self):
        with pytest.raises(Trouble, match="not supported for view with parameters"):
            replies.table(reply("sql-refused-with-200.xml"), 100)


@needs_shared
class TestErrors:
    @pytest.mark.parametrize(
        ("name", "kind", "said"),
        [
            ("400-sql-unknown-table.xml", "query", "Cannot find 'DOES_NOT_EXIST'"),
            ("400-dumps-bad-query.xml", "query", "Data is invalid"),
            ("404-750.xml", "unavailable", "does not exist"),
            ("406.xml", "unavailable", "not acceptable"),
            ("500-dump.html", "dumped", "Division by 0"),
        ],
    )
    def test_an_error_gives_saps_own_words(self, name, kind, said):
        error = reply(f"error-{name}", int(name[:3]))
        fault = replies.fault(error).fault
        assert fault.kind == kind and said in fault.message and not error.ends_session

    def test_the_logon_page_is_known_even_with_status_200(self):
        assert reply("error-401-logon.html", 401).ends_session
        assert replies.fault(reply("error-401-logon.html")).fault.kind == "logon-page"

    @pytest.mark.parametrize("name", ["dump-detail.xml", "discovery-excerpt.xml"])
    def test_another_document_is_not_an_empty_feed(self, name):
        with pytest.raises(Trouble, match="another kind of document"):
            replies.feed(reply(name))


@needs_shared
class TestThroughTheClient:
    @pytest.mark.parametrize("denied", [set(), {"SNAP_BEG"}])
    async def test_the_sixteen_rows_of_one_dump_are_one_dump(self, clock, sim, sap, denied):
        date, time = sim.date_time(clock.now())
        for seqno, flist in json.loads(capture("snap-752-one-dump.json"))["rows"]:
            sim.insert("SNAP", DATUM=date, UZEIT=time, UNAME="ANNA", SEQNO=seqno, FLIST=flist)
        sim.feed, sim.denied_tables = None, denied
        (dump,) = (await sap.dumps(clock.now() - HOUR, 100)).dumps
        assert (dump.error, dump.program) == ("ITAB_LINE_NOT_FOUND", "ZTEST")

    async def test_a_feed_shows_its_dump_its_clock_and_its_zone(self, clock, sim, client, in_front):
        sim.old_sql = True
        sap = client(url=await in_front(replaying("dumps-752-utc-minus-6.xml", "dumps")))
        zone = await sap.row_zone()
        assert clock.now() + sap.skew == at("2026-10-31T03:47:30Z")
        (dump,) = (await sap.dumps(clock.now() + sap.skew - HOUR, 100)).dumps
        assert (dump.error, dump.at) == ("ASSERTION_FAILED", at("2026-10-31T03:45:08Z"))
        assert dump.id == "20261030214508/USUARIO_1/ASSERTION_FAILED/100-HOST_1_DEST_10-5"
        assert local(dump.at, zone).utcoffset().total_seconds() == -6 * HOUR

    @pytest.mark.parametrize(
        ("name", "sql", "cut"),
        [
            ("dates-amounts-truncated", "SELECT carrid FROM sflight", True),
            ("distinct-blank-row", "SELECT DISTINCT xegld FROM t005", False),
            ("count", "SELECT COUNT(*) AS n FROM t005", False),
        ],
    )
    async def test_total_rows_cuts_only_a_plain_select(self, client, in_front, name, sql, cut):
        sap = client(url=await in_front(replaying(f"sql-{name}.xml", "freestyle")))
        assert (await sap.select(parse(sql), 1000)).cut == cut

    async def test_the_recorded_stale_token_costs_one_logon(self, sim, client, in_front):
        stale = json.loads(capture("headers-no-date.json"))["csrf-required-403"]
        answers = [web.Response(status=403, headers=stale["headers"], body=stale["body"].encode())]
        sap = client(url=await in_front(lambda r: r.method == "POST" and answers and answers.pop()))
        assert (await sap.select(parse("SELECT version FROM svers"), 1)).rows == [("758",)]
        assert (sim.logons, sap.knows_clock) == (2, False)
