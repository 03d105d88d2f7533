"""Replies recorded from real systems mean what their notes say."""

import pytest

from events.errors import Trouble
from heartbeat.sap.adt import replies
from heartbeat.sap.dumps import header_items, identify
from tests.clock import at
from tests.shared import SHARED, needs_shared


def reply(name, status=200):
    return replies.Reply("/sap/bc/adt/x", status, (SHARED / "sap/captures" / name).read_bytes())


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
        key, first = next(iter(page.entries.items()))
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
        assert replies.feed(reply("dumps-empty.xml")).entries == {}

    def test_german_labels_odd_keys_and_no_titles(self):
        first, second = identify(replies.feed(reply("dumps-german-labels.xml")).entries.values(), 0)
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
            ("union-total-zero", 40, 1, [("BA",)]),
        ],
    )
    def test_rows_are_counted_by_their_cells(self, name, rows, columns, first):
        table = replies.table(reply(f"sql-{name}.xml"), 100)
        assert (len(table.rows), len(table.columns), table.cut) == (rows, columns, False)
        assert table.rows[:1] == first

    def test_empty_cells_keep_their_place(self):
        table = replies.table(reply("sql-t000-empty-cells.xml"), 100)
        columns = dict(zip(table.columns, zip(*table.rows, strict=True), strict=True))
        assert (len(columns), columns["ORT01"][0]) == (17, "Walldorf & Brno < London")
        assert columns["LOGSYS"] == ("", "NPLCLNT001")
        assert columns["CHANGEDATE"] == ("20171218", "00000000")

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
            ("500-dump.html", "bad-reply", "Division by 0"),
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
