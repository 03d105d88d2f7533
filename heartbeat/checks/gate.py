"""Most reads find no row, beat after beat. One request asks whether that holds for many of them."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from events.model.errors import Trouble
from events.model.times import DAY, HOUR
from heartbeat.checks.check import Source
from heartbeat.sap.port import Select

if TYPE_CHECKING:
    from heartbeat.checks.beat import BeatReader

MOST = 20  # reads in one request; ABAP SQL takes 50 tables, and some reads name two
READ_ALONE = 3  # with so few in doubt, halving saves nothing
MOST_SIGNS = 8000
# Empty reads before a source that had rows is expected to have none. Finding it out by halves
# takes about as many requests, so waiting longer would cost more than being wrong.
EMPTY_READS = 5
REMEMBERED = 10_000  # sources

Answers = dict[Source, asyncio.Task[set[Source]]]  # each tells which of a group are empty


class Gate:
    """Only a row in its reply shows that reads are empty. Whatever it does not show is read."""

    def __init__(self) -> None:
        self._empty: set[Source] = set()
        self._in_doubt: dict[Source, int] = {}  # with the empty reads that it has yet to make
        self._rests_until = -math.inf

    def note(self, source: Source, *, is_empty: bool) -> None:
        """What a read of its own has found."""
        if len(self._empty) + len(self._in_doubt) > REMEMBERED:  # most are of removed tasks
            self._empty, self._in_doubt = set(), {}
        if not is_empty:
            self._in_doubt[source] = EMPTY_READS
            self._empty.discard(source)
        elif self._in_doubt.get(source, 0) > 1:
            self._in_doubt[source] -= 1
        else:
            self._in_doubt.pop(source, None)
            self._empty.add(source)

    def expects_empty(self, source: Source, now: float) -> bool:
        return source in self._empty and not 0 < self._rests_until - now <= DAY

    def ask(self, beat: "BeatReader", queries: Mapping[Source, Select]) -> Answers:
        answers: Answers = {}
        for group in _groups(queries):
            if len(group) > 1:
                answer = asyncio.create_task(self._empty_ones(beat, group))
                answers |= dict.fromkeys(group, answer)
        return answers

    async def _empty_ones(self, beat: "BeatReader", group: Mapping[Source, Select]) -> set[Source]:
        async def are_empty(sources: list[Source]) -> bool:
            request = partial(beat.sap.finds_nothing, [group[source] for source in sources])
            return await beat.ask(request, optional=True)

        try:
            empty = await _by_halves(list(group), are_empty)
        except Trouble as trouble:
            self._rests_until = beat.now + (DAY if trouble.fault.kind == "dumped" else HOUR)
            empty = set()
        beat.sql_works |= bool(empty)
        self._empty -= group.keys() - empty
        return empty


async def _by_halves(
    sources: list[Source],
    are_empty: Callable[[list[Source]], Awaitable[bool]],
    *,
    has_rows: bool = False,
) -> set[Source]:
    """Those that are shown to be empty. Mostly it is one that has rows, and it is soon found."""
    if not has_rows and await are_empty(sources):
        return set(sources)
    if len(sources) <= READ_ALONE:
        return set()
    first, second = sources[: len(sources) // 2], sources[len(sources) // 2 :]
    empty = await _by_halves(first, are_empty)
    return empty | await _by_halves(second, are_empty, has_rows=len(empty) == len(first))


def _groups(queries: Mapping[Source, Select]) -> Sequence[dict[Source, Select]]:
    groups: list[dict[Source, Select]] = []
    room = 0
    for source, query in queries.items():
        signs = sum(map(len, query.tokens)) + len(query.tokens)
        if signs > room or len(groups[-1]) == MOST:
            groups.append({})
            room = MOST_SIGNS
        groups[-1][source] = query
        room -= signs
    return groups
