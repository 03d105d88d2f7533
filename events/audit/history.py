"""Finding one's way in the log by time, which is not its order: a clock may be set either way."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isinf
from typing import NamedTuple

import msgspec

from events.apply import apply
from events.model import types as e
from events.model.state import State
from events.store.chain import BrokenChain, Row, encode, verified
from events.store.reader import END, NEWS, Reader
from events.store.upgrade import decode

SLACK = 60.0  # how late a timer or a check may be before that means something
NEAR = 360.0  # a time that is this soon after an event was really passed through


class Period(NamedTuple):
    """From `since` up to, but without, `until`."""

    since: float = -inf
    until: float = inf

    def holds(self, at: float) -> bool:
        return self.since <= at < self.until


class _Stamp(msgspec.Struct, gc=False):
    at: float


_stamp = msgspec.json.Decoder(_Stamp).decode


def time_of(row: Row) -> float:
    try:
        return _stamp(row[1]).at
    except msgspec.DecodeError:
        raise BrokenChain(row[0], "it is no event") from None


def event_of(row: Row) -> e.Event:
    try:
        return decode(row[1])
    except msgspec.DecodeError as error:
        raise BrokenChain(row[0], f"it is no event ({error})") from None


def field(name: str, value: str) -> bytes:
    """What the body of an event with this field holds, to search by."""
    return encode({name: value.encode(errors="replace").decode()})[1:-1]


def quoted(value: str) -> bytes:
    """The same for a value in any field."""
    return field("", value).removeprefix(b'"":')


def tagged(*types: str) -> list[bytes]:
    """What the bodies of events of these types start with."""
    return [b"{" + field("type", name) for name in types]


def was_down(state: State, following: e.Event) -> bool:
    """Whether the service was not at work between the state's last event and the next."""
    if isinstance(following, e.ServiceStopped) and following.crashed_after is not None:
        return True
    return not state.running or following.at - state.at > state.terms.alive_every + SLACK


class History:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    @cached_property
    def latest(self) -> State:
        return self.reader.state()[0]

    def events(
        self, after: int = 0, until: int = END, *, news: bool = False, having: Sequence[bytes] = ()
    ) -> Iterator[tuple[int, e.Event]]:
        for row in self.reader.rows(after, until, news=news, having=having):
            yield row[0], event_of(row)

    def following(self, position: int) -> e.Event | None:
        return next((event for _, event in self.events(position, position + 1)), None)

    def is_down(self, state: State, at: float) -> bool:
        """`state` is the one at that time."""
        following = self.following(state.position) or e.Alive(at)
        return not state.running or (at > state.at and was_down(state, following))

    def replay(self, after: int, until: int) -> tuple[State, Iterator[e.Event]]:
        """The state at `after`, and the events from there. Each is applied after it is yielded."""
        state, head, _ = self.reader.state(after)

        def events() -> Iterator[e.Event]:
            for event, _ in verified(self.reader.rows(after, until), after, head):
                yield event
                apply(state, event)

        return state, events()

    @cached_property
    def _marks(self) -> list[tuple[int, float]]:
        """Positions whose time is known without a search: the two ends, and each snapshot."""
        reader = self.reader
        snapshots = reader.query(
            "SELECT position, at FROM snapshots WHERE position < ? ORDER BY position", reader.last
        )
        last = [(row[0], time_of(row)) for row in reader.rows(reader.last - 1)]
        return [(0, -inf), *snapshots, *last]

    @property
    def ends_at(self) -> float:
        return self._marks[-1][1]

    def position_at(self, at: float) -> int:
        """The last event up to a time; 0 for none.

        Where the clock showed that time twice, it is the later pass. A pass in which the clock
        merely leapt over that time counts only if there is no better.
        """
        last, ended = self._marks[-1]
        if isinf(at):
            return last if at > 0 else 0
        best = (at - ended if last and ended <= at else inf, last if ended <= at else 0)
        for (after, before), (until, end) in reversed(list(pairwise(self._marks))):
            if best[0] <= NEAR:
                break
            if before <= at < end or end < before or until == last:
                for row in self.reader.rows(after, until):
                    time = time_of(row)
                    if before <= at < time and time - before < max(best[0], NEAR):
                        best = (time - before, row[0] - 1)
                    before = time
        return best[1]

    def span(self, period: Period) -> tuple[int, int]:
        """Positions, after one and up to another, between which the period's events lie."""
        reader, (since, until) = self.reader, period
        if period == Period():
            return 0, reader.last
        ranges = [
            (after, last)
            for (after, one), (last, other) in pairwise(self._marks)
            if min(one, other) <= until and since <= max(one, other)
        ]
        ranges += [(a.first - 1, a.last) for a in reader.archives if a.overlaps(since, until)]
        # The clock may have leapt and returned between two marks.
        ranges += reader.query(
            f"SELECT min(position) - 1, max(position) FROM {NEWS}"
            """ CAST(substr(body, instr(body, '"at":') + 5, 24) AS REAL) BETWEEN ? AND ?""",
            since,
            until,
        )
        ranges = [found for found in ranges if found[1]] or [(reader.last, reader.last)]
        return min(after for after, _ in ranges), max(last for _, last in ranges)

    def rows(self, period: Period, after: int = 0, types: Sequence[str] = ()) -> Iterator[Row]:
        """The raw log, or some of it."""
        first, until = self.span(period)
        news = bool(types) and "beat" not in types
        rows = self.reader.rows(max(first, after), until, news=news, having=tagged(*types))
        return rows if period == Period() else (r for r in rows if period.holds(time_of(r)))
