"""No input crashes the grammar, and nothing but a permitted SELECT gets through it."""

import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from events.model.errors import BadInput
from heartbeat.sap.sql import fill, literal, parse

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)

PIECES = """SELECT FROM WHERE AND OR NOT IN LIKE JOIN ON AS UNION GROUP ORDER BY CASE WHEN THEN END
    EXISTS FIELDS SINGLE INTO DELETE COUNT( SUM( ( ) , * = - . ; ~ ' ` " -- /* */ @ # #0 1 -1 1.5
    'x' '{now-1h}' '{today+9999}' a t u~a u.* /x/y usr02 rfcdes bcode sy-datum é"""
pieces = st.sampled_from([*PIECES.split(), "\n", "\n*", "\r", "\x00"])
gaps = st.sampled_from([" ", " ", "\n", "\t", " /* usr02 */ ", ' " x\n', " -- x\r\n", "\n* x\n"])


@st.composite
def selects(draw, depth=2):
    """The words of a well-formed SELECT, and whether it names what is forbidden."""
    tables = draw(
        st.lists(st.sampled_from(["t", "u", "usr02", "usr02", "RfcDes"]), min_size=1, max_size=2)
    )
    aliases = ["x", "y"][: len(tables)]
    forbidden = "RfcDes" in tables

    def column(star=False):
        nonlocal forbidden
        name = draw(st.sampled_from(["bname"] * 6 + ["uflag", "gltgb", "BCode"] + ["*"] * star))
        alias = draw(st.sampled_from(["", *aliases]))
        owners = [tables[aliases.index(alias)]] if alias else tables
        forbidden |= name == "BCode" or (name in ("gltgb", "*") and "usr02" in owners)
        return f"{alias}{draw(st.sampled_from('~.'))}{name}" if alias else f" {name}"

    words = ["SELECT", column(star=True), "FROM", tables[0], "x"]
    if tables[1:]:
        words += ["JOIN", tables[1], "AS", "y", "ON", column(), "=", "'a'"]
    words += ["WHERE", "length(", column(), ")", "> 1"]
    if depth and (link := draw(st.sampled_from(["", "AND EXISTS (", "OR 1 IN (", "UNION"]))):
        inner, inner_forbidden = draw(selects(depth - 1))
        words += [link, *inner, *[")"] * link.count("(")]
        forbidden |= inner_forbidden
    return words, forbidden


def assert_harmless(text):
    with suppress(BadInput):
        select = fill(parse(text), 1.8e9, "Europe/Berlin")
        sent = " ".join(select.tokens)
        bare = re.sub(r"'[^'\r\n]*'", "", sent)
        assert re.fullmatch(r"SELECT [A-Z0-9_ /~*(),=<>+&-]+", bare), sent
        assert not re.search(r"\bINTO\b|(FROM|JOIN)[ (]+RFCDES\b|(?<!AS )\bBCODE\b.* FROM", bare)
        assert not re.search(r"SELECT \* FROM USR02\b", bare)
        assert set(re.findall(r"(?:FROM|JOIN)[ (]+([\w/]+)", bare)) == set(select.tables)
        try:
            assert parse(sent).tokens == select.tokens
        except BadInput as error:
            raise AssertionError(f"{sent} does not parse again") from error


@seeded
@given(st.text() | st.lists(pieces).map(" ".join) | st.lists(pieces).map("".join))
def test_any_text_is_a_select_or_bad_input(text):
    assert_harmless(f"SELECT {text}")
    assert_harmless(f"SELECT a FROM t WHERE {text}")


@seeded
@given(selects(), st.data())
def test_a_damaged_select_is_a_select_or_bad_input(select, data):
    words = list(select[0])
    place = data.draw(st.integers(0, len(words)))
    words[place : place + data.draw(st.integers(0, 2))] = data.draw(st.lists(pieces, max_size=2))
    assert_harmless(" ".join(words))


@seeded
@given(selects(), gaps)
def test_no_alias_join_subquery_or_comment_gets_a_secret_through(select, gap):
    words, forbidden = select
    try:
        parse(gap.join(words))
    except BadInput as error:
        assert "password hashes" in str(error)
        assert forbidden or "usr02" in words  # beside USR02, a column in doubt is refused
    else:
        assert not forbidden


@seeded
@given(st.text() | st.lists(pieces).map("".join))
def test_a_literal_stays_one_value(value):
    with suppress(BadInput):
        assert parse(f"SELECT a FROM t WHERE a = {literal(value)}").tokens[7:] == (literal(value),)
