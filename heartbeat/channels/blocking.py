"""Runs a send that may block for ever, out of the way of the loop and of the process's exit."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from events.model.alert import Alert, Attempt
from heartbeat.channels.replies import no_answer

REMEMBERED = 100  # sends that outlived their attempt


@dataclass
class Sending:
    alert: Alert
    reached: tuple[str, ...]
    timeout: float
    so_far: Attempt | None = None  # set by the thread as it reaches one recipient after another


class BlockingChannel:
    """Sends in a daemon thread: those of an executor are joined at exit, and shared.

    A thread cannot be stopped, so one that outlives its attempt may yet deliver. The next attempt
    at that alert waits for the same thread, and so repeats nothing.
    """

    def __init__(self, deliver: Callable[[Sending], Attempt], timeout: float) -> None:
        self._deliver, self._timeout = deliver, timeout
        self._sends: dict[str, asyncio.Future[Attempt]] = {}  # by alert id, until reported
        self._latest: Sending | None = None

    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        try:
            async with asyncio.timeout(self._timeout):
                if alert.id not in self._sends:
                    if running := [send for send in self._sends.values() if not send.done()]:
                        await asyncio.wait(running)  # or a dead receiver would pile up threads
                    self._sends[alert.id] = self._start(Sending(alert, reached, self._timeout))
                attempt = await asyncio.shield(self._sends[alert.id])
        except TimeoutError:
            latest = self._latest
            if latest and latest.alert.id == alert.id and latest.so_far:
                return latest.so_far  # for the log, as a command may exit before the thread ends
            return no_answer(self._timeout)
        self._sends.pop(alert.id, None)
        return attempt

    async def refresh(self, still_open: Sequence[Alert]) -> Attempt:
        return Attempt("delivered")

    def _start(self, sending: Sending) -> asyncio.Future[Attempt]:
        self._latest = sending
        if len(self._sends) > REMEMBERED:  # a message may never be tried again in that form
            del self._sends[next(iter(self._sends))]
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Attempt] = loop.create_future()

        def run() -> None:
            try:
                attempt = self._deliver(sending)
            except Exception as error:  # only its type, as its text may hold the address
                attempt = Attempt("failed", f"The attempt ended in {type(error).__name__}.")
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set_result, attempt)

        threading.Thread(target=run, name="heartbeat-channel", daemon=True).start()
        return done

    async def close(self) -> None:
        self._sends.clear()
