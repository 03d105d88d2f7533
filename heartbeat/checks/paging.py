"""Reading any number of rows, a few thousand at a time.

RFC cannot sort, so there is no "next page". A read that is cut is split by one character of a key.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from heartbeat.checks.rows import Cells, cells_of
from heartbeat.sap.port import Table
from heartbeat.sap.turns import wait_for_turn

PAGE = 5000  # rows
DEEPEST = 5  # splits within splits
_SAMPLE = 500


def has_at(column: str, offset: int, signs: str) -> str:
    """SQL for letters or digits at a place in a column."""
    return f"{column} LIKE '{'_' * offset}{signs}%'"


def is_plain(text: str) -> bool:
    return text.isascii() and text.isalnum()


class Split(NamedTuple):
    column: str
    offset: int
    signs: str

    @property
    def parts(self) -> list[str]:
        return [has_at(self.column, self.offset, sign) for sign in self.signs]

    @property
    def rest(self) -> str:
        return f"NOT ( {' OR '.join(self.parts)} )"


Splits = dict[tuple[str, ...], Split]  # by the tests that lead to the rows that were too many


class Paging:
    """`fetch` reads the rows that pass some further tests, and `take` gets them in `columns`."""

    def __init__(
        self,
        fetch: Callable[[Sequence[str]], Awaitable[Table]],
        take: Callable[[list[Cells]], None],
        columns: Sequence[str],
        keys: Sequence[str],
        most: int,
        splits: Splits,
    ) -> None:
        self._fetch, self._take = fetch, take
        self._columns, self._keys = columns, keys
        self._room = most
        self._splits = splits

    async def read(self, tests: tuple[str, ...] = (), hint: Split | None = None) -> bool:
        """False if there are more rows than were read."""
        if self._room <= 0:
            return False
        split = self._splits.get(tests) or hint or await self._read_or_split(tests)
        if isinstance(split, bool):
            return split
        self._splits[tests] = split
        is_whole, hint = True, None
        for part in split.parts:
            is_whole &= await self.read((*tests, part), hint)
            hint = self._splits.get((*tests, part))  # the next is likely to be as large
        return await self.read((*tests, split.rest)) and is_whole

    async def _read_or_split(self, tests: tuple[str, ...]) -> Split | bool:
        table = await self._fetch(tests)
        rows = cells_of(table, self._columns)
        split = self._evenest(rows) if table.cut and len(tests) < DEEPEST else None
        if split:
            return split
        is_whole = not table.cut
        self._room -= len(rows)
        self._take(rows)
        if len(rows) > _SAMPLE:
            del table, rows  # or each system that waits would hold a page
            await wait_for_turn()
        return is_whole

    def _evenest(self, rows: list[Cells]) -> Split | None:
        rows = rows[: _SAMPLE // 2] + rows[_SAMPLE // 2 :][-_SAMPLE // 2 :]
        best, largest_part = None, len(rows)
        for column in self._keys:
            values = [row[self._columns.index(column)] for row in rows]
            for offset in reversed(range(max(map(len, values), default=0))):
                signs = Counter(value[offset : offset + 1] for value in values)
                plain = {sign: count for sign, count in signs.items() if is_plain(sign)}
                largest = max([*plain.values(), len(rows) - sum(plain.values())])
                if largest < largest_part:
                    best, largest_part = Split(column, offset, "".join(sorted(plain))), largest
        return best
