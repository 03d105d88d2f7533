"""Carrying out an action of MCP or `ask`. `start` is no operation, as no service is there yet."""

from typing import Any

from heartbeat.faces.client import Client

_EXPECTS_A_SERVICE = ("add_task", "update_task", "enable_task", "resume")


def carry_out(client: Client, action: str, params: dict[str, Any]) -> Any:
    """`params` are the operation's. Blocks, and raises `BadInput` or `Failure`."""
    if action in ("start", "stop"):
        return client.start() if action == "start" else client.stop()
    from heartbeat import operations

    result = client.perform(operations.for_action(action), params)
    if action == "configure" and result["changed"].get("enabled"):
        return client.start() | {"changed": result["changed"]}
    return result


def is_in_vain(client: Client, action: str) -> bool:
    """Whether the user now expects alerts that a stopped service will not send."""
    return action in _EXPECTS_A_SERVICE and not client.is_running()
