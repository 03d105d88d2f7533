"""What an operation has to work with."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, TypeVar

from actors import messages as m
from actors.context import Context
from actors.ports import Meter, Read
from actors.runtime import request
from events.model import lines
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Reading, Window
from events.model.state import State
from events.model.types import Event, Origin
from events.rules import blocks, health, zones
from events.rules.assignment import Assign
from heartbeat.language.systems import find_system
from heartbeat.service.host import Service

if TYPE_CHECKING:
    from heartbeat.checks.basis.system import ControlSystem
    from heartbeat.checks.check import Check
    from heartbeat.checks.system import SapSystem
    from heartbeat.model.chat import Chat

T = TypeVar("T")
Zone = Callable[[str | None], str]


class _Unasked(Exception):
    def __init__(self, systems: list[str]) -> None:
        self.systems = systems


@dataclass
class Call:
    service: Service
    context: Context
    origin: Origin

    @property
    def state(self) -> State:
        return self.context.ledger.state

    @property
    def now(self) -> float:
        return self.context.clock.now()

    @property
    def assign(self) -> Assign["Check"]:
        return self.service.outside.assign

    def record(self, events: Iterable[Event]) -> None:
        self.context.ledger.record(events)

    def system(self, word: str | None) -> str:
        """The connection that a word such as "DEV" names. None names the only one."""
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

    async def use_system(self, connection: str, use: Callable[["SapSystem"], Awaitable[T]]) -> T:
        """Under rule 7. Raises `Trouble`."""

        def work() -> Awaitable[T]:
            return use(self.service.outside.system(connection))

        ref = self.context.connections.get(connection)
        result: T = await request(ref, lambda done: m.UseSystem(work, done))
        return result

    async def use_control(
        self, connection: str, use: Callable[["ControlSystem"], Awaitable[T]]
    ) -> T:
        def work() -> Awaitable[T]:
            return use(self.service.outside.control(connection))

        ref = self.context.connections.get(lines.line(connection, lines.SAPCONTROL))
        result: T = await request(ref, lambda done: m.UseSystem(work, done))
        return result

    async def read(
        self, connection: str, check: "Check", window: Window | None = None
    ) -> Reading | Fault:
        """What the check finds now. Nothing is remembered."""
        reads = [Read(check, window or Window(), occurrences={})]
        zone = zones.display_zone(self.state, connection)
        try:
            if check.assignment.via:
                result = await self.use_control(connection, lambda each: each.read(reads, zone))
            else:
                result = await self.use_system(connection, lambda system: system.read(reads))
        except Trouble as trouble:
            return trouble.fault
        return result.outcomes[0]

    async def use_model(self, use: Callable[["Chat", Meter], Awaitable[T]]) -> T:
        """Within the budget and in the log. Raises `Trouble`."""

        def work(meter: Meter) -> Awaitable[T]:
            return use(self.service.outside.model().chat, meter)

        result: T = await request(self.context.agent, lambda done: m.UseModel(work, done))
        return result

    async def check_now(self, ids: list[str]) -> dict[str, m.Triggered]:
        """Wait for the checks, and for one attempt at each delivery."""
        state, context, service = self.state, self.context, self.service
        waiting = [w for w in state.tasks.values() if w.enabled and blocks.awaits_zone(state, w)]
        await self._learn_zones(
            {id for w in waiting for id in zones.still_to_ask(state, w.connection)}
        )
        await context.ledger.synced()
        await service.start("checks" if service.duty == "commands" else service.duty)
        await service.refresh()
        ids = [id for id in ids if id in state.tasks and state.policy.enabled]
        outcomes = await asyncio.gather(*map(self._trigger, ids))
        await request(context.notifier, lambda done: m.Deliver(done=done))
        await context.ledger.synced()
        return dict(zip(ids, outcomes, strict=True))

    async def _trigger(self, id: str) -> m.Triggered:
        try:
            return await request(self.context.watchers.get(id), m.Trigger)
        except Failure as error:
            has_ended = id not in self.state.tasks  # and so has no Watcher left to answer
            return m.Triggered(error=None if has_ended else str(error))

    async def _learn_zones(self, systems: Iterable[str]) -> None:
        reachable = [id for id in systems if not health.is_blocked(self.state, id)]
        refs = [self.context.connections.get(id) for id in reachable]
        now = self.now
        await asyncio.gather(*(request(ref, lambda d: m.JoinBeat(now, done=d)) for ref in refs))

    async def with_zone(self, work: Callable[[Zone], T]) -> T:
        """Rule 12. If `work` needs a zone that a system has yet to tell, ask and do it again."""

        def first_try(connection: str | None) -> str:
            unknown = zones.still_to_ask(self.state, connection)
            if unknown:
                raise _Unasked(unknown)
            return zones.zone_for(self.state, connection)

        try:
            return work(first_try)
        except _Unasked as unasked:
            await self._learn_zones(unasked.systems)
        return work(lambda connection: zones.zone_for(self.state, connection))

    async def future_time(self, words: str, connection: str | None) -> float:
        from heartbeat.language.when import future_time

        now = self.now
        return await self.with_zone(lambda zone: future_time(words, now, lambda: zone(connection)))

    async def end_time(self, words: str, start: float | None, connection: str | None) -> float:
        from heartbeat.language.when import end_time

        now = self.now
        begins = start or now
        return await self.with_zone(
            lambda zone: end_time(words, begins, now, lambda: zone(connection))
        )
