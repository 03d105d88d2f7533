"""Many rows in little memory, in shelves that SAP can count and read one by one."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from heartbeat.checks.paging import has_at, is_plain
from heartbeat.checks.rows import Cells
from heartbeat.sap.sql import literal

SIGNS = 2  # of a key, by which rows are shelved

Place = tuple[str, str]  # a status, and signs. With fewer signs it stands for several shelves

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Cells)


class Shelf:
    """It never changes, so whoever has seen one knows it again."""

    __slots__ = ("_packed", "count", "highest", "times")

    def __init__(self, rows: list[Cells], highest: str) -> None:
        self._packed = zlib.compress(_encoder.encode_lines(sorted(rows)), 1)
        self.count = len(rows)
        self.highest = highest  # of the keys that spread the rows
        self.times: tuple[str, Sequence[float]] | None = None  # in a zone, once they were needed

    @property
    def rows(self) -> list[Cells]:
        return _decoder.decode_lines(zlib.decompress(self._packed))

    def holds_the_same(self, other: "Shelf") -> bool:
        return self._packed == other._packed


Figures = dict[Place, tuple[int, str]]  # the number of rows, and the highest key


class Shelves(dict[Place, Shelf]):
    """Once it is handed out, it does not change either."""

    @cached_property
    def size(self) -> int:
        return sum(shelf.count for shelf in self.values())

    @cached_property
    def _figures(self) -> dict[int, Figures]:
        return {}

    def figures(self, signs: int) -> Figures:
        """By status, and so many signs."""
        if signs not in self._figures:
            figures = self._figures[signs] = {}
            for (status, all_signs), shelf in self.items():
                place = (status, all_signs[:signs])
                count, highest = figures.get(place, (0, ""))
                figures[place] = (count + shelf.count, max(highest, shelf.highest))
        return self._figures[signs]


class Spread(NamedTuple):
    """Two characters of a key that differ much from row to row, such as a number's last."""

    column: str
    offset: int
    length: int  # of each value

    @classmethod
    def of(cls, columns: Sequence[str], keys: Iterable[str], rows: list[Cells]) -> "Spread | None":
        best, most = None, 1
        for column in keys:
            values = [row[columns.index(column)] for row in rows]
            lengths = set(map(len, values))
            if len(lengths) != 1 or not all(map(is_plain, values)):
                continue
            (length,) = lengths
            for offset in reversed(range(length - SIGNS + 1)):
                different = len({value[offset : offset + SIGNS] for value in values})
                if different > most:
                    best, most = cls(column, offset, length), different
        return best


class Layout:
    """Which shelf a row belongs on. It goes by the row's key alone."""

    def __init__(self, keys: Sequence[str], status: str, spread: Spread | None) -> None:
        self.keys = keys
        self.status = status  # a column, if any
        self.spread = spread
        # Whether SAP sees the same signs as we do. It may not, where a value is short or odd.
        self.is_regular = spread is not None

    def placer(self, columns: Sequence[str]) -> Callable[[Cells], Place]:
        """For rows of these columns."""
        status_at = columns.index(self.status) if self.status else None
        spread = self.spread
        key_at = columns.index(spread.column if spread else self.keys[0])

        def place(row: Cells) -> Place:
            status, key = "" if status_at is None else row[status_at], row[key_at]
            if spread is None:
                return status, f"{zlib.crc32(key.encode(errors='replace')) % 100:02}"
            if len(key) != spread.length or not is_plain(key):
                self.is_regular = False
            return status, key[spread.offset : spread.offset + SIGNS]

        return place

    def shelf(self, columns: Sequence[str], rows: list[Cells]) -> Shelf:
        if self.spread is None:
            return Shelf(rows, "")
        key_at = columns.index(self.spread.column)
        return Shelf(rows, max(row[key_at] for row in rows))

    def test(self, places: Iterable[Place]) -> str:
        """SQL for the rows in these places."""
        signs_by_status = defaultdict(list)
        for status, signs in sorted(places):
            signs_by_status[status].append(signs)
        tests = []
        for status, all_signs in signs_by_status.items():
            parts = [f"{self.status} = {literal(status)}"] if self.status else []
            if self.spread and all(all_signs):
                column, offset, _ = self.spread
                parts.append(f"( {' OR '.join(has_at(column, offset, s) for s in all_signs)} )")
            if not parts:
                return ""
            tests.append(f"( {' AND '.join(parts)} )")
        return f"( {' OR '.join(tests)} )"


class Pile:
    """Rows on their way to the shelves, as text, which takes a fifth of the memory."""

    def __init__(self, place: Callable[[Cells], Place]) -> None:
        self._place = place
        self._lines: dict[Place, bytearray] = defaultdict(bytearray)

    def add(self, rows: Iterable[Cells]) -> None:
        by_place = defaultdict(list)
        for row in rows:
            by_place[self._place(row)].append(row)
        for place, alike in by_place.items():
            self._lines[place] += _encoder.encode_lines(alike)

    def places(self) -> Iterator[Place]:
        return iter(list(self._lines))

    def pop(self, place: Place) -> list[Cells]:
        return _decoder.decode_lines(self._lines.pop(place, b""))
