"""Appends to the log. What is recorded during one commit goes into the next, together."""

from collections.abc import Callable, Sequence

from actors.context import Actor, Context
from actors.messages import Message
from actors.runtime import tell
from events.model.types import Beat, Event
from events.store.chain import pack

# A snapshot is due after this many events and checks, or 50 for each task if that is more. It
# bounds a replay to a fraction of a second, and keeps snapshots a small share of the disk.
SNAPSHOT_EVERY = 100_000


class Flush(Message, frozen=True):
    pass


class Journal(Actor):
    """If it fails, the state is ahead of the log for good, so all actors are restarted."""

    def __init__(self, context: Context, publish: Callable[[Sequence[Event]], None]) -> None:
        super().__init__(context)
        self._publish = publish
        self._busy = False
        self._work = (context.log.position - context.log.snapshot_position) * 5  # a guess at checks
        context.ledger.on_record = lambda: tell(self.actor_ref, Flush())

    def on_receive(self, message: Flush) -> None:
        if not self._busy:
            self._busy = True
            self.spawn(self._commit())

    async def _commit(self) -> None:
        context, ledger = self.context, self.context.ledger
        while ledger.unwritten:
            if ledger.error:
                raise ledger.error
            events = ledger.unwritten
            ledger.unwritten = []
            context.committing_since = context.clock.monotonic()
            await context.log.append(events, self._snapshot(events))
            context.committing_since = None
            self._publish(events)
            ledger.confirm(context.log.position, context.log.head)
        self._busy = False

    def _snapshot(self, events: list[Event]) -> bytes | None:
        self._work += len(events) + sum(len(e.tasks) for e in events if type(e) is Beat)
        if self._work < max(SNAPSHOT_EVERY, 50 * len(self.state.tasks)):
            return None
        self._work = 0
        return pack(self.state)
