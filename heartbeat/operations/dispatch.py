"""From an operation's name and JSON parameters to its result."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec

from events.model.errors import BadInput, Failure, Trouble, suggest
from events.model.types import Origin
from heartbeat.operations import OPERATIONS
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.service.host import Service


@cache
def _operation(name: str) -> tuple[Callable[..., Any], type[msgspec.Struct]]:
    """The function, and a struct of its keyword-only parameters that checks what is sent."""
    module = import_module(f"heartbeat.operations.{OPERATIONS[name][0]}")
    word = name.replace("-", "_")
    function = getattr(module, word, None) or getattr(module, f"{word}_")
    fields = [
        (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
        for p in inspect.signature(function).parameters.values()
        if p.kind is p.KEYWORD_ONLY
    ]
    return function, msgspec.defstruct(word, fields, kw_only=True, rename="camel")


def _bind(name: str, params: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
    if name not in OPERATIONS:
        raise BadInput(f'There is no operation "{name}".{suggest(name, OPERATIONS)}')
    function, struct = _operation(name)
    known = struct.__struct_encode_fields__
    for key in params.keys() - known if isinstance(params, dict) else ():
        raise BadInput(f'{name} has no parameter "{key}".{suggest(key, known)}')
    try:
        return function, msgspec.structs.asdict(msgspec.convert(params, struct, strict=False))
    except msgspec.ValidationError as error:
        raise BadInput(f"{name}: {error}.") from None


def perform_audit(workspace: Workspace, name: str, params: Any, now: float) -> Any:
    """An audit operation is a plain function of the workspace and the time."""
    function, arguments = _bind(name, params)
    return function(workspace, now, **arguments)


async def perform(service: "Service", name: str, params: Any, origin: Origin) -> Any:
    """Returns once the result is in the log. Raises only `BadInput` and `Failure`."""
    import asyncio

    from heartbeat.operations.call import Call

    function, arguments = _bind(name, params)
    if (kind := OPERATIONS[name][1]) == "audit":
        return await asyncio.to_thread(
            function, service.workspace, service.clock.now(), **arguments
        )
    if name == "stop":  # which must work even while the log does not
        return function(service)
    await service.refresh()
    call = Call(service, service.crew, origin)
    try:
        return await function(call, **arguments)
    except Trouble as trouble:
        raise Failure(str(trouble)) from None
    finally:
        await call.crew.ledger.synced()
        if kind == "changes":
            with suppress(Failure):  # the change is in the log, and must not be reported as lost
                await service.refresh()
