"""Each thing that a user can do, written once. CLI, HTTP, MCP and plain language are faces on it.

A function with `@operation` in one of these modules is in every face. Keep their imports light: a
command loads them in this order until it has found its own, and `--help` loads them all.
"""

from importlib import import_module

from events.model.errors import BadInput, suggest
from heartbeat.operations.declaration import DECLARED, Operation

_MODULES = ("tasks", "control", "ask", "declared", "audit", "sap", "doctor")


def lookup(name: str) -> Operation | None:
    for module in _MODULES:
        if name in DECLARED:
            break
        import_module(f"{__name__}.{module}")
    return DECLARED.get(name)


def find(name: str) -> Operation:
    operation = lookup(name)
    if operation is None:
        raise BadInput(f'There is no operation "{name}".{suggest(name, DECLARED)}')
    return operation


def for_action(action: str) -> Operation:
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
        for operation in DECLARED.values():
            if action in operation.actions:
                return operation
    raise BadInput(f'There is no action "{action}".')


def everything() -> dict[str, Operation]:
    """By name, in the same order whichever was loaded first."""
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
    return dict(sorted(DECLARED.items(), key=lambda item: _MODULES.index(item[1].module)))


def actions() -> dict[str, Operation]:
    """Those that MCP and plain language offer, by their names there."""
    return {action: found for found in everything().values() for action in found.actions}
