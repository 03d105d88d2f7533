"""From text to a `Select`. The grammar runs once for each shape; values are put in afterwards."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from events.model.errors import BadInput
from heartbeat.sap.port import Select, TableRead
from heartbeat.sap.sql import guard
from heartbeat.sap.sql.dates import across_midnight, filled
from heartbeat.sap.sql.dialect import respell
from heartbeat.sap.sql.tokens import USE_SINGLE_QUOTES, split

if TYPE_CHECKING:
    from heartbeat.sap.sql.grammar import Outline

RFC_LINE = 72
_SHAPES_KEPT = 1000
_ANY_TIME = 1_800_000_000.0  # placeholders are tried out once, to find mistakes early
_BEYOND_RFC = {
    "join": "a join",
    "union": "UNION",
    "subquery": "a subquery",
    "group": "GROUP BY",
    "having": "HAVING",
    "distinct": "DISTINCT",
    "case": "CASE",
    "function": "a function",
    "arithmetic": "arithmetic",
    "bracket": "an expression",
    "order": "ORDER BY",
}


class _Template(NamedTuple):
    select: Select  # with #0, #1 and so on for its values
    why_private: str


_templates: dict[tuple[str, ...], _Template] = {}


def parse(
    text: str, *, allow_tables: Sequence[str] | None = None, for_model: bool = False
) -> Select:
    """One permitted SELECT in SAP's spelling, or `BadInput` with the cause."""
    (select, why_private), values = _template(text)
    if for_model and why_private:
        raise BadInput(why_private)
    guard.check_allowed(select.tables, allow_tables)

    def put_in(tokens: tuple[str, ...]) -> tuple[str, ...]:
        return tuple([values[int(t[1:])] if t[0] == "#" else t for t in tokens])

    longest = max([len(filled(value, _ANY_TIME, "UTC")) for value in values], default=0)
    read = select.over_rfc
    if isinstance(read, TableRead) and longest > RFC_LINE:
        read = f"RFC_READ_TABLE cannot take a value of more than {RFC_LINE - 2} characters."
    elif isinstance(read, TableRead):
        read = TableRead(read.table, read.fields, read.names, put_in(read.where), read.count)
    return Select(put_in(select.tokens), select.tables, select.lone_count, read)


def is_private(text: str) -> bool:
    """The query reads what no model may see."""
    return bool(_template(text)[0].why_private)


def _template(text: str) -> tuple[_Template, list[str]]:
    shape, values = split(across_midnight(text))
    if (template := _templates.get(shape)) is None:
        from heartbeat.sap.sql.grammar import outline

        tokens = respell(shape)
        try:
            found = outline(tokens, values)
        except BadInput as error:
            quoted = re.search(r'".*"', text)
            raise BadInput(f"{error} {USE_SINGLE_QUOTES}" if quoted else str(error)) from None
        if len(_templates) >= _SHAPES_KEPT:
            _templates.clear()
        template = _templates[shape] = _judged(tokens, found)
    return template, values


def _judged(tokens: list[str], found: "Outline") -> _Template:
    guard.check_secrets(found.tables, found.columns)
    counts = [name for name, _ in found.items] == ["count"] and "table_star" not in found.parts
    if counts and found.grouped:
        raise BadInput("SAP cannot group a lone COUNT(*). Select the grouped columns as well.")
    lone_count = counts and "union" not in found.parts
    tables = tuple(dict.fromkeys(name for name, _ in found.tables))
    select = Select(
        tuple(map(str, tokens)), tables, lone_count, _table_read(tokens, found, lone_count)
    )
    return _Template(select, guard.why_private(found.tables, found.columns))


def _table_read(tokens: list[str], found: "Outline", lone_count: bool) -> TableRead | str:
    beyond = [what for part, what in _BEYOND_RFC.items() if part in found.parts]
    if tokens.count("COUNT(") > (lone_count and tokens[2] == "*"):
        beyond.append("any count but a lone COUNT(*)")
    if any(name == "value" for name, _ in found.items):
        beyond.append("a literal as a column")
    if "table_star" in found.parts and found.items:
        beyond.append("* beside other columns")
    if beyond:
        return f"RFC_READ_TABLE reads plain columns of one table, and cannot do {beyond[0]}."
    where: tuple[str, ...] = ()
    with suppress(ValueError):
        where = tuple(token.rpartition("~")[2] for token in tokens[tokens.index("WHERE") + 1 :])
    fields = () if lone_count else tuple(name for name, _ in found.items)
    names = tuple(alias or name.upper() for name, alias in found.items)
    return TableRead(found.tables[0][0], fields, names, where, lone_count)
