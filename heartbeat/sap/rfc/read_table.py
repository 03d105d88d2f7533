"""A single-table SELECT as RFC_READ_TABLE."""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from events.model.errors import Trouble, suggest
from heartbeat.sap.faults import Refusal
from heartbeat.sap.port import Table, TableRead
from heartbeat.sap.rfc.library import Raised
from heartbeat.sap.statements import cell, wrap

Row = dict[str, str]

LINE = 72
ROW_WIDTH = 512
MAX_COUNTED = 20_000  # each counted row crosses the network

_UNREADABLE = {"F": "FLTP", "X": "RAW", "y": "RAWSTRING", "g": "STRING"}
_NAME = re.compile(r"[A-Za-z_/][\w/]+|[A-Za-z]")
_KEYWORDS = re.compile("AND|OR|NOT|IN|LIKE|ESCAPE|BETWEEN|IS|NULL|INITIAL|EQ|NE|LT|LE|GT|GE|SPACE")
_DELIMITER = "|"
_UNPADDED_DELIMITER = "¦"  # with no offsets to go by, it had better not be in the data


class Field(NamedTuple):
    name: str
    offset: int
    length: int
    kind: str


class TableReader:
    def __init__(self, call: Callable[..., Awaitable[dict[str, Any]]]) -> None:
        self._call = call
        self._dictionary: dict[str, dict[str, Field]] = {}
        # Newer systems can return rows of any width in ET_DATA. Some fill nothing else, which
        # looks like an empty table: we know only once rows have come one way or the other.
        self._fills_data: bool | None = None

    async def read(self, read: TableRead, limit: int) -> Table:
        options = [{"TEXT": line} for line in wrap(read.where, LINE, LINE)]
        known = await self._columns(read)
        names = read.fields or tuple(known)
        if read.count:
            narrowest = min(known.values(), key=lambda f: (f.kind not in "CNDT", f.length))
            names, limit = (narrowest.name,), MAX_COUNTED
        fields = [known[name] for name in dict.fromkeys(names)]
        if odd := [f"{f.name} ({_UNREADABLE[f.kind]})" for f in fields if f.kind in _UNREADABLE]:
            raise Trouble("query", f"RFC cannot read {', '.join(odd)}. Name the other columns.")
        try:
            rows = await self._rows(
                fields, QUERY_TABLE=read.table, OPTIONS=options, ROWCOUNT=limit + 1
            )
        except Raised as raised:
            if raised.key != "TABLE_WITHOUT_DATA":
                raise
            self._dictionary.pop(read.table, None)
            await self._columns(read)  # it means no rows only if the names still hold
            rows = []
        cells = [tuple(row[name] for name in names) for row in rows[:limit]]
        if read.count:
            cells = [(str(len(cells)),)]
        return Table(read.names or names, cells, len(rows) > limit)

    async def _columns(self, read: TableRead) -> dict[str, Field]:
        """Names are checked first: SAP may answer a misspelt one as it does an empty table."""
        if not (known := self._dictionary.get(read.table)):
            reply = await self._call("RFC_READ_TABLE", QUERY_TABLE=read.table, NO_DATA="X")
            if not (known := {field.name: field for field in _fields(reply)}):
                raise Trouble("bad-reply", f"SAP named no columns for {read.table}.")
            self._dictionary[read.table] = known
        words = (token.upper() for token in read.where if _NAME.fullmatch(token))
        for name in (*read.fields, *(word for word in words if not _KEYWORDS.fullmatch(word))):
            if name not in known:
                self._dictionary.pop(read.table, None)  # the table may gain it
                raise Refusal("query", f"{read.table} has no column {name}.{suggest(name, known)}")
        return known

    async def _rows(self, fields: list[Field], **query: object) -> list[Row]:
        width = sum(field.length + 1 for field in fields) - 1
        fits = width <= ROW_WIDTH
        if fits and self._fills_data is not False:
            if rows := await self._padded(fields, query):
                self._fills_data = True
            if self._fills_data:
                return rows
        try:
            rows = await self._unpadded(fields, query)
        except Raised as raised:
            if raised.key != "RFC_INVALID_PARAMETER":
                raise
            self._fills_data = True  # an older system, which has nothing else
            if fits:
                return []
            raise Trouble(
                "query",
                f"These columns are {width} characters wide, and this system's RFC_READ_TABLE "
                f"returns {ROW_WIDTH} at most. Name fewer columns.",
            ) from None
        if rows and fits and self._fills_data is None:
            # Unless these rows came between the two calls, this system never fills DATA.
            self._fills_data = bool(await self._padded(fields, query))
        return rows

    async def _padded(self, fields: list[Field], query: dict[str, object]) -> list[Row]:
        layout, reply = await self._fetch(fields, **query, DELIMITER=_DELIMITER)
        return [_by_offset(row["WA"], layout) for row in reply.get("DATA", ())]

    async def _unpadded(self, fields: list[Field], query: dict[str, object]) -> list[Row]:
        mark = _UNPADDED_DELIMITER
        layout, reply = await self._fetch(fields, **query, DELIMITER=mark, USE_ET_DATA_4_RETURN="X")
        return [_cells(row["LINE"].split(mark), layout) for row in reply.get("ET_DATA", ())]

    async def _fetch(
        self, fields: list[Field], **query: object
    ) -> tuple[list[Field], dict[str, Any]]:
        wanted = [{"FIELDNAME": field.name} for field in fields]
        reply = await self._call("RFC_READ_TABLE", FIELDS=wanted, **query)
        layout = _fields(reply)  # perhaps in another order than was asked for
        if not {field.name for field in fields} <= {field.name for field in layout}:
            raise Trouble("bad-reply", "RFC_READ_TABLE left out a column.")
        return layout, reply


def _fields(reply: dict[str, Any]) -> list[Field]:
    try:
        found = [
            Field(row["FIELDNAME"], int(row["OFFSET"]), int(row["LENGTH"]), row["TYPE"])
            for row in reply["FIELDS"]
        ]
    except (KeyError, ValueError):
        raise Trouble("bad-reply", "RFC_READ_TABLE did not describe its columns.") from None
    return sorted(found, key=lambda field: field.offset)


def _by_offset(line: str, layout: list[Field]) -> Row:
    """Offsets drift on some systems: they hold only if each delimiter is where they say."""
    fits = len(line) <= layout[-1].offset + layout[-1].length
    if fits and all(line[field.offset - 1 : field.offset] == _DELIMITER for field in layout[1:]):
        return _cells((line[f.offset : f.offset + f.length] for f in layout), layout)
    return _cells(line.split(_DELIMITER), layout)


def _cells(texts: Iterable[str], layout: list[Field]) -> Row:
    try:
        return {field.name: _cell(text, field) for text, field in zip(texts, layout, strict=True)}
    except ValueError:
        raise Trouble("bad-reply", "RFC_READ_TABLE sent a row that fits no columns.") from None


def _cell(text: str, field: Field) -> str:
    if field.kind == "P" and "*" in text:
        raise Trouble("bad-reply", f"RFC cut the number in {field.name}. Leave that column out.")
    if field.kind in "DT" and not text.strip().isdecimal():
        # ET_DATA writes these as the user likes to read them: 26.03.2027, 03/26/2027, 2027-03-26.
        parts = re.findall(r"\d+", text)
        if len(parts) == 3 and len(parts[2]) == 4:
            parts = parts[::-1] if "." in text else [parts[2], *parts[:2]]
        return "".join(parts)
    return cell(text, field.kind)
