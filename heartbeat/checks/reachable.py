"""That a system answers. It finds nothing: an outage is its connection's own problem."""

from collections.abc import Sequence

from events.model.finding import Reading
from events.model.policy import Capability
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import Ask, Outcome


class Reachable:
    @property
    def needs(self) -> Capability:
        return "dumps"  # as ADT and RFC both have

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        await beat.ask(beat.sap.ping)
        return [Reading(note="An application server answers")] * len(asks)


REACHABLE = Reachable()
