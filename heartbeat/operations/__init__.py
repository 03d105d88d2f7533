"""Each thing that a user can do, written once. CLI, HTTP, MCP and plain language are faces on it.

A function with `@operation` in one of these modules is in every face. Keep their imports light: a
command loads them in this order until it has found its own, and `--help` loads them all.
"""

from collections.abc import Iterator
from importlib import import_module

from events.model.errors import BadInput, suggest
from heartbeat.operations.declaration import DECLARED, Operation

_MODULES = (
    "tasks",
    "control",
    "incidents",
    "report",
    "ask",
    "look",
    "declared",
    "audit",
    "sap",
    "doctor",
)


def _as_they_load() -> Iterator[Operation]:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
        yield from [found for found in DECLARED.values() if found.module == module]


def lookup(name: str) -> Operation | None:
    return DECLARED.get(name) or next((each for each in _as_they_load() if each.name == name), None)


def find(name: str) -> Operation:
    operation = lookup(name)
    if operation is None:
        raise BadInput(f'There is no operation "{name}".{suggest(name, DECLARED)}')
    return operation


def for_action(action: str) -> Operation:
    for operation in _as_they_load():
        if action in operation.actions:
            return operation
    raise BadInput(f'There is no action "{action}".')


def everything() -> dict[str, Operation]:
    """By name, in the same order whichever was loaded first."""
    return {operation.name: operation for operation in _as_they_load()}


def actions() -> dict[str, Operation]:
    """Those that MCP and plain language offer, by their names there."""
    return {action: found for found in everything().values() for action in found.actions}
