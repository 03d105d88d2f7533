"""SELECTs on their way to SAP, and cells on their way back, for either transport."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence

from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.sap.port import Select, Table, TableRead

Reader = Callable[[Select, int], Awaitable[Table]]

TEXT_TYPES = frozenset("CNDTgXy")  # every other ABAP type is a number
_PIECE = 180  # characters that are never broken over lines
_WORD = re.compile(r"(?:'[^']*'|[^\s'])+")


def fixed(table: str, fields: str, where: Sequence[str] = (), newest_by: str = "") -> Select:
    """One of the client's own queries. They need no parser, so it stays unloaded.

    RFC cannot sort, so there `newest_by` is only a wish.
    """
    names = tuple(fields.split())
    tokens = ["SELECT", *" , ".join(names).split(), "FROM", table]
    if where:
        tokens += ["WHERE", *where]
    if newest_by:
        order = " , ".join(f"{name} DESCENDING" for name in newest_by.split())
        tokens += ["ORDER", "BY", *order.split()]
    return Select(tuple(tokens), (table,), False, TableRead(table, names, names, tuple(where)))


def none_of(selects: Iterable[Select], outer: Select) -> Select:
    """It has the rows of `outer` if none of the others has any."""
    tokens = [*outer.tokens]
    for select in selects:
        tokens += ["AND NOT EXISTS (", *select.tokens, ")"]
    tokens[len(outer.tokens)] = "WHERE NOT EXISTS ("
    return Select(tuple(tokens), outer.tables, False, "RFC has no subqueries.")


def trusted(table: str, column: str, tests: Iterable[str]) -> Select:
    """A subquery of our own, for `none_of`. It is made on each beat, and so is not parsed."""
    tokens = [f"SELECT {column} FROM {table} WHERE"]
    for test in tests:
        tokens += [*([test] if len(test) <= _PIECE else _WORD.findall(test)), "AND"]
    return Select(tuple(tokens[:-1]), (table,), False, "It is a subquery.")


def equals(field: str, value: str) -> tuple[str, ...]:
    return field, "=", "'" + one_line(value).replace("'", "''") + "'"


def wrap(tokens: Iterable[str], width: int, longest: int) -> list[str]:
    """Lines of at most `width`, broken between tokens: SAP cuts a long line without a word.

    A token of up to `longest` gets a line to itself.
    """
    lines: list[list[str]] = []
    room = 0
    for token in tokens:
        # ABAP counts a character outside the basic plane as two.
        size = len(token) if token.isascii() else len(token.encode("utf-16-le", "replace")) // 2
        if size > longest:
            raise Trouble(
                "query",
                f"{one_line(token, 30)} is too long: over this connection a value takes at most "
                f"{longest} characters with its quotes. Shorten it, or use LIKE.",
            )
        if size >= room:
            lines.append([])
            room = width + 1
        lines[-1].append(token)
        room -= size + 1
    return [" ".join(line) for line in lines]


def cell(text: str, kind: str) -> str:
    """Without padding, and with a number's sign moved to the front."""
    text = text.strip()
    return f"-{text[:-1].rstrip()}" if kind not in TEXT_TYPES and text.endswith("-") else text
