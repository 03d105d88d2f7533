"""One beat's way to sapcontrol. Each method is called once on each instance, whoever asks."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from events.model.errors import Fault, Trouble
from events.model.finding import Finding, Reading, Window
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import MINUTE, local, moments, say_time
from heartbeat.checks.beat import attempt, together
from heartbeat.checks.filters import Filters
from heartbeat.sap.control import replies
from heartbeat.sap.control.replies import GRAY, Instance, Item

if TYPE_CHECKING:
    from heartbeat.sap.control.client import Control

T = TypeVar("T")

SEE_INSTANCES = "To see which are stopped: heartbeat look instances"
ZONE_STEP = 15 * MINUTE


class Visit:
    def __init__(
        self, control: "Control", instances: list[Instance], now: float, zone: str
    ) -> None:
        self.control, self.instances, self.now, self.zone = control, instances, now, zone
        self._calls: dict[tuple[Instance, str], asyncio.Task[list[Item] | Fault]] = {}

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()

    def say(self, at: float, *, seconds: bool = False) -> str:
        return say_time(at, self.zone, seconds=seconds)

    async def ask(self, instance: Instance, method: str) -> list[Item]:
        if (instance, method) not in self._calls:
            call = attempt(self.control.call(instance, method))
            self._calls[instance, method] = asyncio.create_task(call)
        found = await self._calls[instance, method]
        if isinstance(found, Fault):
            raise Trouble(found.kind, found.message, found.part)
        return found

    def running(self, feature: str) -> list[Instance]:
        return [each for each in self.instances if feature in each.features and each.colour != GRAY]

    async def of_each(
        self, feature: str, read: Callable[[Instance], Awaitable[T]]
    ) -> dict[str, T | Fault]:
        """By name. One instance that fails must not blind the check to the others."""
        instances = self.running(feature)
        if not instances:
            raise Trouble("unavailable", f"No instance with {feature} is running. {SEE_INSTANCES}")
        results = await together(attempt(read(instance)) for instance in instances)
        return require_some(
            {each.name: found for each, found in zip(instances, results, strict=True)}
        )

    async def clock_of(self, instance: Instance) -> Callable[[datetime], float]:
        """From the host's local time to a moment. A process's start and age give its offset."""
        processes = await self.ask(instance, "GetProcessList")
        for process in sorted(processes, key=lambda p: p.get("starttime", ""), reverse=True):
            wall = replies.wall_clock(process.get("starttime", ""))
            age = replies.seconds(process.get("elapsedtime", ""))
            if wall and age is not None:
                return self._clock(wall, self.now - age)
        raise Trouble("bad-reply", f"No process of {instance.name} shows its host's time.")

    def _clock(self, wall: datetime, moment: float) -> Callable[[datetime], float]:
        offset = wall.replace(tzinfo=UTC).timestamp() - moment
        in_zone = (local(moment, self.zone).utcoffset() or timedelta()).total_seconds()
        if abs(offset - in_zone) < ZONE_STEP / 2:  # then it also follows that zone's changes
            return lambda wall: moments(wall, self.zone)[0]
        return lambda wall: wall.replace(tzinfo=UTC).timestamp() - round(offset / MINUTE) * MINUTE


def require_some(results: dict[str, T | Fault]) -> dict[str, T | Fault]:
    faults = [found for found in results.values() if isinstance(found, Fault)]
    shared = [fault for fault in faults if fault.part]
    if shared or len(faults) == len(results):
        fault = (shared or faults)[0]
        raise Trouble(fault.kind, fault.message, fault.part)
    return results


def unread(
    prefix: str, what: str, results: Mapping[str, object]
) -> tuple[list[Finding], tuple[str, ...]]:
    """A finding for each instance that failed, and the ids whose absence then proves nothing."""
    failed = {name: found for name, found in results.items() if isinstance(found, Fault)}
    findings = [
        Finding(
            f"unread:{name}",
            one_line(fault.message),
            "instance(s) that cannot be read",
            title=f"Cannot read the {what} of {name}",
            cause=f"unread:{name}",
        )
        for name, fault in failed.items()
    ]
    return findings, tuple(f"{prefix}:{name}|" for name in failed)


def succeeded(results: Mapping[str, T | Fault]) -> Iterable[tuple[str, T]]:
    return ((name, found) for name, found in results.items() if not isinstance(found, Fault))


class ControlSource(ABC):
    methods: tuple[str, ...] = ()  # beyond those that are open by default
    tells_facts = True

    @property
    def needs(self) -> Capability:
        return "sapcontrol"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    @abstractmethod
    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading: ...
