"""What the actors share: the ledger, the ports, and each other's current addresses."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from actors.ledger import Ledger
from actors.ports import Clock, Observer, Outside
from actors.runtime import LoopActor, Ref, Runtime
from events.model.types import Event
from events.store.log import Log


@dataclass
class Context:
    """Lives as long as one opening of the log. Only the Supervisor changes the addresses."""

    runtime: Runtime
    clock: Clock
    outside: Outside
    observer: Observer
    log: Log
    ledger: Ledger
    journal: Ref | None = None
    scheduler: Ref | None = None
    notifier: Ref | None = None
    agent: Ref | None = None
    connections: dict[str, Ref] = field(default_factory=dict)
    watchers: dict[str, Ref] = field(default_factory=dict)
    # For /healthz and status; the times are monotonic.
    ticked_at: float = 0
    committing_since: float | None = None
    beats: int = 0


class Actor(LoopActor):
    """It keeps nothing that it cannot rebuild from the state."""

    def __init__(self, context: Context, name: str = "") -> None:
        super().__init__(context.runtime)
        self.context = context
        self.name = name
        self.state = context.ledger.state

    @property
    def now(self) -> float:
        return self.context.clock.now()

    def record(self, events: Iterable[Event]) -> None:
        self.context.ledger.record(events)
