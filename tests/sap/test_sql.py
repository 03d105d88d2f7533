"""Rule 10: what a query may be, and how it is respelt."""

import pytest

from events.model.errors import BadInput
from heartbeat.sap.port import TableRead
from heartbeat.sap.sql import fill, is_dated, is_private, literal, parse
from tests.clock import at

# As typed, and as sent.
ACCEPTED = [
    ("select * from e070;", "SELECT * FROM E070"),
    ("SELECT\r\n*\r\nFROM\u00a0e070.", "SELECT * FROM E070"),
    (
        "select a from t where f='R' and g!='it''s'",
        "SELECT A FROM T WHERE F = 'R' AND G <> 'it''s'",
    ),
    ("select count(*) n from t", "SELECT COUNT( * ) AS N FROM T"),
    ("select count(1) from t where a ge 1.5", "SELECT COUNT( * ) FROM T WHERE A >= '1.5'"),
    (
        "select a b from /bic/x order by a desc b asc",
        "SELECT A , B FROM /BIC/X ORDER BY A DESCENDING , B ASCENDING",
    ),
    ("select single a from t where a = `x'y`", "SELECT A FROM T WHERE A = 'x''y'"),
    ("select from t fields a, 'x' as b where c = -1", "SELECT A , 'x' AS B FROM T WHERE C = -1"),
    (
        "select a \"one\n* two\nfrom t -- three\n/* four */ where a = '\"--'",
        "SELECT A FROM T WHERE A = '\"--'",
    ),
    (
        "select a from t where d >= sy-datum - 1 and u < @sy-uzeit",
        "SELECT A FROM T WHERE D >= '{today-1}' AND U < '{now:time}'",
    ),
    (
        "select j.status, p.* from tbtco j left outer join tbtcp p on j.jobname=p.jobname",
        "SELECT J~STATUS , P~* FROM TBTCO AS J LEFT OUTER JOIN TBTCP AS P ON J~JOBNAME = P~JOBNAME",
    ),
    (
        "select a, sum(b*2) as s from t group by a having count(distinct c)>1 order by s",
        "SELECT A , SUM( B * 2 ) AS S FROM T GROUP BY A HAVING COUNT( DISTINCT C ) > 1 ORDER BY S",
    ),
    (
        "select case a when 'x' then 1 else 0 end n, left(b,2) as l from t",
        "SELECT CASE A WHEN 'x' THEN 1 ELSE 0 END AS N , LEFT( B , 2 ) AS L FROM T",
    ),
    (
        "select distinct cast(a as char(8)) as c from t where not (a is null or b<2)",
        "SELECT DISTINCT CAST( A AS CHAR( 8 ) ) AS C FROM T WHERE NOT ( A IS NULL OR B < 2 )",
    ),
    (
        "select a from t where a not in(select b from u) and exists(select * from v)",
        "SELECT A FROM T WHERE A NOT IN ( SELECT B FROM U ) AND EXISTS ( SELECT * FROM V )",
    ),
    (
        "select a from t where a like 'x#_%' escape '#' or b not between 1 and 2",
        "SELECT A FROM T WHERE A LIKE 'x#_%' ESCAPE '#' OR B NOT BETWEEN 1 AND 2",
    ),
    ("select a from t union all select b from u", "SELECT A FROM T UNION ALL SELECT B FROM U"),
    (
        "select bname as n, uflag from usr02 order by n",
        "SELECT BNAME AS N , UFLAG FROM USR02 ORDER BY N",
    ),
]


@pytest.mark.parametrize(("typed", "sent"), ACCEPTED)
def test_what_people_type_becomes_what_sap_takes(typed, sent):
    assert " ".join(parse(typed).tokens) == sent
    assert parse(sent) == parse(typed)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must start with SELECT"),
        ("UPDATE t SET a = 1", "must start with SELECT"),
        ("SELECT a FROM t; DELETE FROM t", "Only one statement"),
        ("SELECT a FROM t. DELETE FROM t.", "Only one statement"),
        ("SELECT a FROM t LIMIT 5", "Leave out LIMIT"),
        ("SELECT TOP 5 a FROM t", "Leave out TOP"),
        ("SELECT a FROM t UP TO 5 ROWS", "Leave out UP TO"),
        ("SELECT a INTO x FROM t", "Leave out INTO"),
        ("SELECT a FROM t INTO TABLE @DATA(r)", "Leave out INTO"),
        ("SELECT a FROM t WHERE a = @lv_a", "'@lv_a' has no value"),
        ("SELECT a FROM t WHERE a = sy-uname", "'sy-uname' has no value"),
        ("SELECT a FROM t FOR UPDATE", "FOR UPDATE"),
        ("SELECT a FROM t CLIENT SPECIFIED", "logon client"),
        ("SELECT a FROM t FULL JOIN u ON a = b", "ABAP joins"),
        ('SELECT a FROM t WHERE a = "A"', "single quotes"),
        ('SELECT a FROM t WHERE a IN ("A")', "single quotes"),
        ("SELECT a FROM t WHERE a = \u2018A\u2019", "straight single quotes"),
        ("SELECT a FROM t WHERE a = 'A", "not closed"),
        ("SELECT a FROM t /* WHERE a = 1", "not closed"),
        ("SELECT a FROM t WHERE a = now()", r"NOW\( \) is not a function"),
        ("SELECT a FROM t WHERE a = {today}", "in quotes"),
        ("SELECT a FROM t WHERE a = '{today:week}'", "not a date placeholder"),
        ("SELECT a FORM t", 'Did you mean "FROM"'),
        ("SELECT a FROM t WHERE", 'ends too early, after "SELECT A FROM T WHERE"'),
        ("SELECT a FROM t WHERE a = 'x' 'y'", """cannot go on with "'y'" """),
        ("SELECT a FROM (name)", "cannot go on"),
        ("SELECT a FROM t WHERE (condition)", "ends too early"),
        ("SELECT COUNT(*) FROM t GROUP BY a", "cannot group a lone COUNT"),
        pytest.param(
            "SELECT a FROM t WHERE a = '" + "x" * 199 + "'", "longer than 198", id="value"
        ),
        pytest.param("SELECT a FROM t WHERE " + "(" * 5000, "nested more than 20", id="depth"),
        pytest.param("SELECT " + "a, " * 10_000, "longer than 20,000", id="length"),
    ],
)
def test_anything_else_is_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse(text)


def test_long_chains_are_no_nesting():
    for chain in ("NOT " * 4000 + "a = 1", "a = " + "1+" * 9000 + "1", "a=1 OR " * 2500 + "a=1"):
        assert parse(f"SELECT a FROM t WHERE {chain}").tables == ("T",)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT * FROM usr02",
        "SELECT u~* FROM usr02 AS u",
        "SELECT gltgb FROM usr02",
        "SELECT bname FROM usr02 WHERE pwdsaltedhash LIKE 'a%'",
        "SELECT bname FROM usr02 ORDER BY ocod1",
        "SELECT uflag AS bcode FROM usr02 ORDER BY usr02~bcode",
        "SELECT length( passcode ) FROM zview_on_users",
        "SELECT * FROM t000 t JOIN usr02 u ON t~mandt = u~mandt",
        "SELECT a FROM t AS x WHERE EXISTS ( SELECT x~gltgb FROM usr02 AS x )",
        "SELECT a FROM t UNION SELECT * FROM UsR02",
        "SELECT a FROM t WHERE a IN ( SELECT rfcoptions FROM rfcdes )",
        "SELECT COUNT(*) FROM /* t */ rsectab",
        'SELECT a FROM " t\n ssf_pse_d',
        "SELECT a FROM ( t CROSS JOIN ush02_arc_tmp )",
        "SELECT FROM dbcon FIELDS password",
    ],
)
def test_password_hashes_and_secret_stores_are_refused_to_everyone(text):
    with pytest.raises(BadInput, match="password hashes"):
        parse(text, allow_tables=("*",))


@pytest.mark.parametrize(
    "source", ["pa0008", "hrp1000", "but000", "kna1", "edid4", "snap", "t CROSS JOIN adrc"]
)
def test_personal_data_and_payloads_are_refused_to_the_model_alone(source):
    text = f"SELECT * FROM {source}"
    assert parse(text) and is_private(text)
    with pytest.raises(BadInput, match="model may read"):
        parse(text, for_model=True)


@pytest.mark.parametrize("table", ["snap", "snap_beg"])
def test_the_model_may_read_the_key_of_a_dump_and_nothing_more(table):
    assert parse(f"SELECT datum, uname FROM {table} WHERE seqno = '000'", for_model=True)
    for text in (f"SELECT flist FROM {table} WHERE seqno = '005'", f"SELECT * FROM {table}"):
        assert is_private(text)
        with pytest.raises(BadInput, match="holds payloads"):
            parse(text, for_model=True)


def test_allow_tables_reaches_into_subqueries():
    text = "SELECT a FROM tbtco WHERE a IN ( SELECT b FROM e070 )"
    assert parse(text, allow_tables=("TBTC*", "E070")).tables == ("TBTCO", "E070")
    with pytest.raises(BadInput, match="E070 is not in"):
        parse(text, allow_tables=("TBTC*",))


def test_a_plain_select_of_one_table_can_go_over_rfc():
    read = parse("SELECT j.a, b AS c FROM t j WHERE j.a IN ('x y', 'a~b')").over_rfc
    where = ("A", "IN", "(", "'x y'", ",", "'a~b'", ")")
    assert read == TableRead("T", ("A", "B"), ("A", "C"), where)
    assert parse("SELECT COUNT(*) FROM t").over_rfc == TableRead("T", (), ("COUNT",), (), True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("SELECT a FROM t CROSS JOIN u", "a join"),
        ("SELECT MAX( a ) FROM t", "a function"),
        ("SELECT COUNT( DISTINCT a ) FROM t", "DISTINCT"),
        ("SELECT a, COUNT(*) FROM t", "any count but"),
        ("SELECT a FROM t ORDER BY a", "ORDER BY"),
        ("SELECT 1 AS a FROM t", "a literal"),
        (f"SELECT a FROM t WHERE a = '{'x' * 71}'", "more than 70 characters"),
    ],
)
def test_what_rfc_cannot_express_has_a_reason(text, reason):
    assert reason in parse(text).over_rfc


@pytest.mark.parametrize(
    ("placeholder", "value"),
    [
        ("{today}", "20270329"),
        ("{TODAY - 1}", "20270328"),
        ("{yesterday}%", "20270328%"),
        ("{today+3d:timestamp}", "20270401000000"),
        ("{now}", "20270329003000"),
        ("{now-2h:date}", "20270328"),
        ("{now-2h:time}", "223000"),
        ("{now-1d:timestamp}", "20270327233000"),  # that day had 23 hours
        ("{now:utc}", "20270328223000"),
    ],
)
def test_placeholders_are_filled_in_the_systems_zone(placeholder, value):
    select = parse(f"SELECT a FROM t WHERE a = '{placeholder}'")
    assert is_dated(select)
    select = fill(select, at("2027-03-29T00:30:00+02:00"), "Europe/Berlin")
    assert select.tokens[-1] == select.over_rfc.where[-1] == f"'{value}'"


def test_other_braces_are_just_text():
    assert not is_dated(parse("SELECT a FROM t WHERE a LIKE '{nowhere}%'"))


def test_a_literal_takes_no_line_break():
    with pytest.raises(BadInput, match="line break"):
        literal("a'\n OR 1 = 1")
