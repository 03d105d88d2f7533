"""SELECTs on their way to SAP, and cells on their way back, for either transport."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.sap.port import Select, Table, TableRead

Reader = Callable[[Select, int], Awaitable[Table]]

TEXT_TYPES = frozenset("CNDTgXy")  # every other ABAP type is a number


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
