"""Runs a send that may block for ever, out of the way of the loop and of the process's exit."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from actors.ports import Attempt
from events.alert import Alert
from heartbeat.channels.http import no_answer


class BlockingChannel:
    """Sends in a daemon thread: those of an executor are joined at exit, and shared.

    A thread cannot be stopped, so one that outlives its attempt may yet deliver. The next attempt
    at that alert waits for the same thread, and so repeats nothing.
    """

    def __init__(self, deliver: Callable[[Alert], Attempt], timeout: float) -> None:
        self._deliver, self._timeout = deliver, timeout
        self._sends: dict[str, asyncio.Future[Attempt]] = {}  # by alert id, until reported

    async def send(self, alert: Alert) -> Attempt:
        try:
            async with asyncio.timeout(self._timeout):
                if alert.id not in self._sends:
                    if running := [send for send in self._sends.values() if not send.done()]:
                        await asyncio.wait(running)  # or a dead receiver would pile up threads
                    self._sends[alert.id] = self._start(alert)
                attempt = await asyncio.shield(self._sends[alert.id])
        except TimeoutError:
            return no_answer(self._timeout)
        self._sends.pop(alert.id, None)
        return attempt

    def _start(self, alert: Alert) -> asyncio.Future[Attempt]:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Attempt] = loop.create_future()

        def run() -> None:
            try:
                attempt = self._deliver(alert)
            except Exception as error:  # only its type, as its text may hold the address
                attempt = Attempt("failed", f"The attempt ended in {type(error).__name__}.")
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set_result, attempt)

        threading.Thread(target=run, name="heartbeat-channel", daemon=True).start()
        return done

    async def close(self) -> None:
        self._sends.clear()
