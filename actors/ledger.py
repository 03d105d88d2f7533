"""The live state, and the events on their way to the log."""

import asyncio
from collections.abc import Callable, Iterable

from actors.runtime import reject, resolve
from events.apply import apply
from events.model.errors import Failure
from events.model.state import State
from events.model.types import Event


class Ledger:
    """Deciding and applying are one step, so no decision is ever made on stale state.

    The state thus runs a moment ahead of the log. Whatever leaves the process (an alert, a reply,
    heartbeat.json, a question to the model) first waits for `synced`. If a commit fails, this
    ledger is thrown away.
    """

    def __init__(self, state: State, head: bytes) -> None:
        self.state = state
        self.head = head  # of the last commit
        self.committed = state.position
        self.unwritten: list[Event] = []
        self.error: BaseException | None = None
        self.on_record: Callable[[], object] = lambda: None
        self._waiters: list[tuple[int, asyncio.Future[None]]] = []

    def record(self, events: Iterable[Event]) -> None:
        """All that is recorded in one step of the loop is committed together.

        Each event is applied before the next is taken, so a rule that yields sees its own effects.
        """
        for event in events:
            if self.error:
                raise self._failure()
            if not self.unwritten:
                self.on_record()
            self.unwritten.append(event)
            try:
                apply(self.state, event)
            except Exception as error:
                self.close(error)  # the state is half changed, and only a replay can mend it
                raise

    async def synced(self) -> None:
        """Wait until all that has been recorded so far is on disk."""
        if self.error:
            raise self._failure()
        if self.committed < self.state.position:
            waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._waiters.append((self.state.position, waiter))
            await waiter

    def confirm(self, position: int, head: bytes) -> None:
        self.committed = position
        self.head = head
        for wanted, waiter in self._waiters:
            if wanted <= position:
                resolve(waiter, None)
        self._waiters = [entry for entry in self._waiters if entry[0] > position]

    def close(self, error: BaseException) -> None:
        self.error = self.error or error
        for _, waiter in self._waiters:
            reject(waiter, self._failure())

    def _failure(self) -> Failure:
        return Failure(f"{self.error} Nothing was changed or sent.")
