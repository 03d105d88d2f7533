"""`heartbeat run`: the service, its API and its files, until it is asked to stop."""

import asyncio
import ctypes
import gc
import logging
import signal
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TextIO

from actors.ports import Clock
from events.model import subjects
from events.model import types as e
from events.model.effect import extras_without_effect, without_effect
from events.model.errors import Failure
from events.model.text import counted
from events.rules import blocks
from heartbeat import VERSION
from heartbeat.faces.api import Api
from heartbeat.faces.client import PATIENCE
from heartbeat.faces.logs import own_stream, set_up_logging
from heartbeat.operations.warnings import standing_warnings
from heartbeat.service.clock import SystemClock
from heartbeat.service.host import Service
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import load_settings

LOCK_WAIT = 600.0  # for a command that has the log open
logger = logging.getLogger("heartbeat")


@asynccontextmanager
async def serving(workspace: Workspace, clock: Clock, console: TextIO) -> AsyncIterator[Service]:
    """The whole service. It is ready on entry, and has stopped cleanly on exit."""
    async with AsyncExitStack() as stack:
        # Whoever has the lock and no address is starting, stopping, or only looking at the lock.
        give_up = time.monotonic() + PATIENCE
        while not stack.enter_context(workspace.lock("service", wait=0.5)):
            if workspace.address.exists() or time.monotonic() > give_up:
                raise Failure(f"Heartbeat is already running in {workspace.root}.")
        if not await asyncio.to_thread(stack.enter_context, workspace.lock("log", LOCK_WAIT)):
            raise Failure("A command has had the log open for ten minutes.")
        workspace.address.unlink(missing_ok=True)
        service = Service(workspace, clock, console)
        stack.push_async_callback(service.stop)
        api = Api(service)
        stack.push_async_callback(api.close)
        address = await api.listen(*service.outside.settings.listen)
        await service.start("service")
        stack.callback(workspace.address.unlink, missing_ok=True)
        workspace.publish(address)
        stack.callback(asyncio.create_task(_follow(service, api, address)).cancel)
        yield service


async def _follow(service: Service, api: Api, address: str) -> None:
    """Keep up with the files. Two settings are the process's own, and not the actors'."""
    workspace, settings = service.workspace, service.outside.settings
    while True:
        try:
            await service.follow_files()
            before, settings = settings, service.outside.settings
            if settings.log_format != before.log_format:
                set_up_logging(settings.log_format)
            if settings.listen != before.listen:
                workspace.publish(address := await api.listen(*settings.listen))
            if (
                not (workspace.address.exists() and workspace.token.exists())
                and workspace.keep_locks()
            ):
                api.renew_token()
                workspace.publish(address)
        except (Failure, OSError) as error:
            logger.error("%s", error)
        except Exception:
            logger.exception("The files could not be followed.")


def _narrate(events: Sequence[e.Event]) -> None:
    """The first failure of anything is worth a line, before it is worth an alert."""
    for event in events:
        match event:
            case e.Beat(fault=fault) if fault:
                logger.warning(
                    "%s could not be checked: %s", event.connection.upper(), fault.message
                )
            case e.CheckFailed():
                logger.warning("Task %s could not be checked: %s", event.task, event.fault.message)
            case e.TaskAdded() | e.TaskEdited():
                for warning in without_effect(event.document).values():
                    logger.warning("Task %s: %s", event.task, warning)
            case e.FileSaved():
                for warning in (*event.declined.values(), *extras_without_effect(event.extras)):
                    logger.warning("%s", warning)
            case e.Failed(subject=subjects.MODEL):
                logger.warning("The model failed: %s", event.fault.message)


def run(workspace: Workspace) -> None:
    # The state lives long and has no cycles. By default it is searched for them far too often.
    gc.set_threshold(10_000)
    # By default glibc learns to keep big buffers in the heap, which then grows with each write
    # of a large heartbeat.json. -3 is M_MMAP_THRESHOLD.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(-3, 2**17)
    if sys.platform == "win32":
        asyncio.run(_run(workspace))
    else:
        import uvloop

        uvloop.run(_run(workspace))


async def _run(workspace: Workspace) -> None:
    set_up_logging(load_settings(workspace).log_format)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):  # the last is Windows' own
        if number := getattr(signal, name, None):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with serving(workspace, SystemClock(), own_stream(sys.stdout)) as service:
        service.stop_asked = stop
        service.listeners.append(_narrate)
        state = service.context.ledger.state
        logger.info(
            "Heartbeat %s is running in %s: %s, %s. API at %s",
            VERSION,
            workspace.root,
            counted(len(state.tasks), "task(s)"),
            counted(len(state.policy.connections), "connection(s)"),
            workspace.address.read_text(),
        )
        if blocks.of_service(state, state.at):
            why = "it is paused" if state.policy.enabled else "enabled is false in the settings"
            logger.warning("Nothing is checked, as %s.", why)
        for warning in standing_warnings(service, state, state.at):
            logger.warning("%s", warning)
        await stop.wait()
    logger.info("Heartbeat has stopped.")
