"""What an operation has to work with."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeVar

from actors import messages as m
from actors.crew import Crew
from actors.ports import Meter, Model, System
from actors.runtime import request
from events.model.errors import BadInput
from events.model.state import State
from events.model.types import Event, Origin
from events.rules import health, zones
from heartbeat.language.systems import find_system
from heartbeat.service.host import Service

T = TypeVar("T")
Zone = Callable[[str | None], str]


class _Unasked(Exception):
    def __init__(self, systems: list[str]) -> None:
        self.systems = systems


@dataclass
class Call:
    service: Service
    crew: Crew
    origin: Origin

    @property
    def state(self) -> State:
        return self.crew.ledger.state

    @property
    def now(self) -> float:
        return self.crew.clock.now()

    def record(self, events: Iterable[Event]) -> None:
        self.crew.ledger.record(events)

    def system(self, word: str) -> str:
        """The connection that a word such as "DEV" names."""
        return find_system(word, list(self.state.policy.connections))

    def systems(self, patterns: Iterable[str]) -> list[str]:
        """The connections that names, or patterns such as "prd*", stand for."""
        known = self.state.policy.connections
        found: dict[str, None] = {}
        for pattern in patterns:
            if not any(wildcard in pattern for wildcard in "*?["):
                found[self.system(pattern)] = None
            elif matches := [id for id in known if fnmatchcase(id, pattern.lower())]:
                found |= dict.fromkeys(matches)
            else:
                raise BadInput(f'No connection matches "{pattern}". There are: {", ".join(known)}.')
        return list(found)

    async def visit(self, connection: str, use: Callable[[System], Awaitable[T]]) -> T:
        """Use an SAP system, under rule 7. Raises `Trouble`."""
        ref = self.crew.connections.get(connection)
        result: T = await request(ref, lambda done: m.Visit(use, done))
        return result

    async def consult(self, use: Callable[[Model, Meter], Awaitable[T]]) -> T:
        """Use the model, within the budget and in the log. Raises `Trouble`."""
        result: T = await request(self.crew.agent, lambda done: m.Consult(use, done))
        return result

    async def learn_zones(self, systems: Iterable[str]) -> None:
        reachable = [id for id in systems if not health.is_blocked(self.state, id)]
        refs, now = [self.crew.connections.get(id) for id in reachable], self.now
        await asyncio.gather(*(request(ref, lambda d: m.Request(now, done=d)) for ref in refs))

    async def with_zone(self, work: Callable[[Zone], T]) -> T:
        """Rule 12. If `work` needs a zone that a system has yet to tell, ask and do it again."""

        def first_try(connection: str | None) -> str:
            deciding = zones.deciding_systems(self.state, connection)
            if unknown := [id for id in deciding if not zones.system_zone(self.state, id)]:
                raise _Unasked(unknown)
            return zones.zone_for(self.state, connection)

        try:
            return work(first_try)
        except _Unasked as unasked:
            await self.learn_zones(unasked.systems)
        return work(lambda connection: zones.zone_for(self.state, connection))

    async def future_time(self, words: str, connection: str | None) -> float:
        from heartbeat.language.when import future_time

        now = self.now
        return await self.with_zone(lambda zone: future_time(words, now, lambda: zone(connection)))
