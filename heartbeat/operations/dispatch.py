"""From an operation's name and JSON parameters to its result."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from events.model.errors import Failure, Trouble
from events.model.types import Origin
from heartbeat import operations
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.service.host import Service


def perform_audit(workspace: Workspace, name: str, params: Any, now: float) -> Any:
    """An audit operation is a plain function of the workspace and the time."""
    operation = operations.find(name)
    return operation.function(workspace, now, **operation.bind(params))


async def perform(service: "Service", name: str, params: Any, origin: Origin) -> Any:
    """Returns once the result is in the log. Raises only `BadInput` and `Failure`."""
    import asyncio

    from heartbeat.operations.call import Call

    operation = operations.find(name)
    if operation.kind == "audit":
        now = service.clock.now()
        return await asyncio.to_thread(perform_audit, service.workspace, name, params, now)
    arguments = operation.bind(params)
    if name == "stop":  # which must work even while the log does not
        return operation.function(service)
    await service.refresh()
    call = Call(service, service.context, origin)
    try:
        return await operation.function(call, **arguments)
    except Trouble as trouble:
        raise Failure(str(trouble)) from None
    finally:
        await call.context.ledger.synced()
        if operation.kind == "changes":
            with suppress(Failure):  # the change is in the log, and must not be reported as lost
                await service.refresh()
