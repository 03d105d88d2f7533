"""Runs a send that may block for ever, out of the way of the loop and of the process's exit."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from events.model.alert import Alert, Attempt
from heartbeat.channels.replies import no_answer

Deliver = Callable[[Alert, tuple[str, ...]], Attempt]


class BlockingChannel:
    """Sends in a daemon thread: those of an executor are joined at exit, and shared.

    A thread cannot be stopped, so one that outlives its attempt may yet deliver. The next attempt
    at that alert waits for the same thread, and so repeats nothing.
    """

    def __init__(self, deliver: Deliver, timeout: float) -> None:
        self._deliver, self._timeout = deliver, timeout
        self._sends: dict[str, asyncio.Future[Attempt]] = {}  # by alert id, until reported

    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        try:
            async with asyncio.timeout(self._timeout):
                if alert.id not in self._sends:
                    if running := [send for send in self._sends.values() if not send.done()]:
                        await asyncio.wait(running)  # or a dead receiver would pile up threads
                    self._sends[alert.id] = self._start(alert, reached)
                attempt = await asyncio.shield(self._sends[alert.id])
        except TimeoutError:
            return no_answer(self._timeout)
        self._sends.pop(alert.id, None)
        return attempt

    def _start(self, alert: Alert, reached: tuple[str, ...]) -> asyncio.Future[Attempt]:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Attempt] = loop.create_future()

        def run() -> None:
            try:
                attempt = self._deliver(alert, reached)
            except Exception as error:  # only its type, as its text may hold the address
                attempt = Attempt("failed", f"The attempt ended in {type(error).__name__}.")
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set_result, attempt)

        threading.Thread(target=run, name="heartbeat-channel", daemon=True).start()
        return done

    async def close(self) -> None:
        self._sends.clear()
