"""The ABAP SELECT, over the tokens that `dialect` gives. Importing this builds the parser."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Lark, UnexpectedInput

from events.model.errors import BadInput
from heartbeat.sap.sql.dialect import explain

_PARSER = Lark(
    r"""
    start: select union* order?
    union: "UNION" ("ALL" | "DISTINCT")? select
    select: "SELECT" distinct? (star | _item ("," _item)*) "FROM" _source where? group? having?
    distinct: "DISTINCT"
    _item: item | table_star
    item: _sum ("AS" NAME)?
    star: "*"
    table_star: TABLE_STAR
    where: "WHERE" _or
    group: "GROUP" "BY" _sum ("," _sum)*
    having: "HAVING" _or
    order: "ORDER" "BY" (PRIMARY_KEY | _sort ("," _sort)*)
    _sort: (sort_name | qualified | count | function) ("ASCENDING" | "DESCENDING")?
    sort_name: NAME

    _source: _joined | join
    _joined: table | "(" join ")"
    join: _source ("INNER" | ("LEFT" | "RIGHT") "OUTER"?)? "JOIN" _joined "ON" _or
        | _source "CROSS" "JOIN" _joined
    table: NAME ("AS" NAME)?

    _or: _and | _or "OR" _and
    _and: _not | _and "AND" _not
    _not: "NOT" _not | "(" _or ")" | "EXISTS" subquery | test
    test: _sum COMPARE (_sum | ("ALL" | "ANY" | "SOME")? subquery)
        | _sum "NOT"? "BETWEEN" _sum "AND" _sum
        | _sum "NOT"? "LIKE" VALUE ("ESCAPE" VALUE)?
        | _sum "NOT"? "IN" ("(" VALUE ("," VALUE)* ")" | subquery)
        | _sum "IS" "NOT"? ("NULL" | "INITIAL")
    subquery: "(" select union* ")"

    _sum: _term | arithmetic
    arithmetic: _sum ("+" | "-" | "*" | "/" | "&&") _term | "-" _term
    _term: VALUE | column | qualified | count | function | case | bracket
    bracket: "(" _sum ")"
    column: NAME
    qualified: QUALIFIED
    count: _COUNT ("*" | distinct? _sum) ")"
    function: FUNCTION (distinct? _sum ("," _sum)* | _sum "AS" _type) ")"
    _type: NAME | FUNCTION VALUE ("," VALUE)? ")"
    case: "CASE" (("WHEN" _or "THEN" _sum)+ | _sum ("WHEN" _sum "THEN" _sum)+) ("ELSE" _sum)? "END"

    _COUNT.3: "COUNT("
    PRIMARY_KEY.3: /PRIMARY KEY\b/
    FUNCTION.2: /\w+\(/
    TABLE_STAR.2: /[\w\/]+~\*/
    QUALIFIED.2: /[\w\/]+~[\w\/]+/
    NAME: /(\/\w+\/)?\w+/
    VALUE: /#\d+/
    COMPARE: /<>|<=|>=|[=<>]/
    %ignore " "
    """,
    parser="lalr",
    lexer="basic",
)


class Outline(NamedTuple):
    """What a statement is made of, subqueries included."""

    parts: frozenset[str]  # the names of the grammar's rules that it uses
    tables: list[tuple[str, str]]  # each with what the statement calls it
    columns: list[tuple[str, str]]  # each after its qualifier, or ""; "*" is all
    items: list[tuple[str, str]]  # of the first SELECT: a column or a rule's name, and its alias
    grouped: bool  # the first SELECT has a GROUP BY


def outline(tokens: Sequence[str], values: Sequence[str]) -> Outline:
    """The values are only for the message that says where a statement goes wrong."""
    text = " ".join(tokens)
    try:
        tree: Any = _PARSER.parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = len(tokens) if ended else text.count(" ", 0, error.pos_in_stream)
        raise BadInput(explain(tokens, values, at)) from None

    first = tree.children[0]
    items = []
    for node in first.children:
        if node.data == "item":
            inner, alias = node.children[0], "".join(node.children[1:])
            kind = getattr(inner, "data", "value")
            name = inner.children[0] if kind in ("column", "qualified") else kind
            items.append((str(name).rpartition("~")[2], alias))
    aliases = {alias for _, alias in items}

    parts, tables, columns = set(), [], []
    for node in tree.iter_subtrees_topdown():
        parts.add(rule := str(node.data))
        if rule == "table":
            tables.append((str(node.children[0]), str(node.children[-1])))
        elif rule == "star":
            columns.append(("", "*"))
        elif rule in ("column", "qualified", "table_star") or (
            rule == "sort_name" and node.children[0] not in aliases
        ):
            qualifier, _, name = str(node.children[0]).rpartition("~")
            columns.append((qualifier, name))
    grouped = any(node.data == "group" for node in first.children)
    return Outline(frozenset(parts), tables, columns, items, grouped)
