"""One RFC connection, on a thread of its own, taking one call at a time.

pyrfc's own timeout is not used. It covers neither the logon nor the lookup of metadata, and when
it strikes pyrfc logs on again unasked, which could be a second refused logon. The deadline is
ours, and a connection that misses it is abandoned, to be closed once its call returns.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from actors.ports import Clock
from events.model.errors import Fault, Trouble
from events.model.times import DAY, MINUTE
from heartbeat.sap import cost
from heartbeat.sap.faults import timed_out
from heartbeat.sap.guard import Guard
from heartbeat.sap.rfc import library
from heartbeat.workspace.settings.schema import ConnectionSettings

# A logon that hangs may yet be refused, so no other starts beside it until it is this old.
LOGON_PATIENCE = 5 * MINUTE
CLOSE_SECONDS = 2.0

Job = Callable[[Any], Any]


class Worker:
    """Owns a pyrfc connection. Its thread is a daemon, so a stuck call never holds up an exit."""

    def __init__(self, log_on: Callable[[], Any], started: float) -> None:
        self.started = started
        self.logon: Future[None] = _uncancellable()
        self._jobs: SimpleQueue[tuple[Job | None, Future[Any]]] = SimpleQueue()
        threading.Thread(target=self._run, args=(log_on,), name="rfc", daemon=True).start()

    def submit(self, job: Job | None) -> Future[Any]:
        """With no job, the connection is closed and the thread ends."""
        self._jobs.put((job, outcome := _uncancellable()))
        return outcome

    def _run(self, log_on: Callable[[], Any]) -> None:
        try:
            connection = log_on()
        except Exception as error:
            self.logon.set_exception(error)
            return
        self.logon.set_result(None)
        while True:
            job, outcome = self._jobs.get()
            if job is None:
                with suppress(Exception):
                    connection.close()
                outcome.set_result(None)
                return
            try:
                outcome.set_result(job(connection))
            except Exception as error:
                outcome.set_exception(error)


def _uncancellable() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def _note_cost(reply: dict[str, Any]) -> None:
    """The library does not tell what crossed the network. This is the text, at 2 bytes a sign."""
    tables = {name: rows for name, rows in reply.items() if isinstance(rows, list)}
    signs = sum(len(str(cell)) for rows in tables.values() for row in rows for cell in row.values())
    rows = sum(
        len(tables.get(name, ())) for name in ("DATA", "ET_DATA", "ET_E2E_LOG", "ENQ", "WPLIST")
    )
    cost.note(requests=1, rows=rows, bytes=2 * signs)


class Link:
    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        self.requests = 0
        self._settings, self._clock = settings, clock
        self.logons = 0
        self.guard = Guard(settings, clock)
        self._turn = asyncio.Lock()
        self._worker: Worker | None = None
        self._logon_failure: Trouble | None = None
        self._closed = False
        self._pyrfc: Any = None

    async def ping(self) -> None:
        try:
            await self._run("RFC_PING", "RFC_PING", lambda connection: connection.ping())
        except Trouble as trouble:
            if trouble.fault.part != "RFC_PING":  # else other calls must show whether it is up
                raise

    async def call(self, function: str, **arguments: object) -> dict[str, Any]:
        what = f"{function} on {table}" if (table := arguments.get("QUERY_TABLE")) else function
        reply = dict(await self._run(function, what, lambda link: link.call(function, **arguments)))
        if cost.is_measured():
            _note_cost(reply)
        return reply

    async def close(self) -> None:
        self._closed = True
        if closing := self._abandon():
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(closing), CLOSE_SECONDS)

    async def _run(self, function: str, what: str, job: Job) -> Any:
        earlier_failure = self._logon_failure
        async with self._turn:
            if self._logon_failure and self._logon_failure is not earlier_failure:
                raise self._logon_failure  # all who waited for a logon share its failure
            for needed in library.needed_for(function):
                self.guard.check_part(needed)
            result = await self._with_spare_try(function, what, job)
            self._lift(function)
            return result

    async def _with_spare_try(self, function: str, what: str, job: Job) -> Any:
        # The gateway may have dropped an idle connection, so an old one gets a second try.
        spare_try = self._worker is not None
        while True:
            worker = await self._logged_on()
            self.requests += 1
            try:
                return await self._wait(worker.submit(self._guarded(job)))
            except self._pyrfc.CommunicationError as error:
                self._abandon()
                if not spare_try:
                    raise self._unreachable(error) from None
                spare_try = False
            except (Trouble, asyncio.CancelledError):
                self._abandon()  # stuck, or busy with a call that nobody awaits
                raise
            except Exception as error:
                raise self._call_failed(function, what, error) from None

    def _call_failed(self, function: str, what: str, error: Exception) -> Trouble:
        answered = isinstance(error, self._pyrfc.ABAPApplicationError)
        if not answered and getattr(error, "key", "") != "RFC_INVALID_PARAMETER":
            self._abandon()
        if lacking := library.lacking_right(function, error):
            return self._bar(lacking)
        if answered:
            self._lift(function)  # it ran, to raise an exception of its own
        return library.raised(what, error, dumped=isinstance(error, self._pyrfc.ABAPRuntimeError))

    def _bar(self, function: str) -> Trouble:
        message = f"The user needs S_RFC for {function}. Each call without it leaves a dump in SAP."
        return self.guard.bar(function, Fault("forbidden", message), DAY)

    def _lift(self, function: str) -> None:
        for needed in library.needed_for(function):
            if function != "RFC_PING" or needed == function:  # a ping needs no metadata
                self.guard.lift(needed)

    async def _logged_on(self) -> Worker:
        self.guard.check_logon()
        if self._closed:
            raise Trouble("unreachable", f"The connection to {self._settings.id} was closed.")
        now = self._clock.monotonic()
        if (worker := self._worker) and not worker.logon.done():
            if now - worker.started > LOGON_PATIENCE:
                self._abandon()
        elif worker and worker.logon.exception():
            self._worker = None
        elif worker:
            return worker
        try:
            if self._worker is None:
                self._pyrfc = library.load()
                parameters = library.parameters(self._settings)
                self.requests += 1
                self._worker = Worker(lambda: self._log_on(parameters), now)
            worker = self._worker
            await self._await_logon(worker)
        except Trouble as trouble:
            self._logon_failure = trouble
            raise
        return await self._logged_on()

    async def _await_logon(self, worker: Worker) -> None:
        try:
            await self._wait(worker.logon)
        except Trouble:
            raise
        except Exception as error:
            raise self._logon_failed(error) from None
        self.logons += 1
        self.guard.trust_logon()

    def _log_on(self, parameters: dict[str, str]) -> Any:
        """Runs on the worker's thread."""
        return self._guarded(lambda _: self._pyrfc.Connection(**parameters))(None)

    def _logon_failed(self, error: Exception) -> Trouble:
        if isinstance(error, self._pyrfc.CommunicationError):
            return self._unreachable(error)
        if lacking := library.lacking_right("RFCPING", error):
            return self._bar(lacking)
        message = f"Cannot log on to {self._settings.id} over RFC: {library.cause(error)}"
        trouble = Trouble("setup", f"{message.rstrip('.')}. Check its rfc parameters.")
        # The kernel's messages about users and passwords are of class 00. Its 341 is any dump.
        of_kernel = getattr(error, "msg_class", "") == "00"
        about_user = of_kernel and getattr(error, "msg_number", "") != "341"
        if about_user or isinstance(error, self._pyrfc.ABAPApplicationError):
            self.guard.doubt_logon("", trouble)
        return trouble

    def _guarded(self, job: Job) -> Job:
        """Notes a refusal on the worker's thread, so that it counts even if nobody waits any more.

        A call can be refused too: after a broken one, pyrfc logs on again by itself.
        """

        def run(connection: Any) -> Any:
            try:
                return job(connection)
            except self._pyrfc.LogonError:
                raise self.guard.refuse() from None

        return run

    async def _wait(self, outcome: Future[Any]) -> Any:
        try:
            return await asyncio.wait_for(asyncio.wrap_future(outcome), self._settings.timeout)
        except TimeoutError:
            raise timed_out(self._settings) from None

    def _abandon(self) -> Future[None] | None:
        """The close, where there is a connection to close by now."""
        worker, self._worker = self._worker, None
        if worker is None:
            return None
        closing = worker.submit(None)
        return closing if worker.logon.done() and not worker.logon.exception() else None

    def _unreachable(self, error: Exception) -> Trouble:
        return Trouble(
            "unreachable",
            f"Cannot reach {self._settings.id} over RFC: {library.cause(error).rstrip('.')}. "
            "Check its rfc parameters, the network and that the system is up.",
        )
