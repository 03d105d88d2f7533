"""What the actors share: the ledger, the ports, and each other's current addresses."""

from dataclasses import dataclass, field

from actors.ledger import Ledger
from actors.ports import Clock, Observer, Outside
from actors.runtime import LoopActor, Ref, Runtime
from events.store.log import Log


@dataclass
class Crew:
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


class Member(LoopActor):
    """An actor of the crew. It keeps nothing that it cannot rebuild from the state."""

    def __init__(self, crew: Crew, name: str = "") -> None:
        super().__init__(crew.runtime)
        self.crew = crew
        self.name = name
        self.state = crew.ledger.state
