"""The actions of MCP and `ask`, and the operation behind each."""

from typing import Any

from heartbeat.faces.client import Client

ACTIONS = {
    "status": "status",
    "start": "start",  # the client's own: no service is there yet to carry it out
    "stop": "stop",
    "pause": "pause",
    "resume": "resume",
    "trigger": "trigger",
    "history": "alerts",
    "add_task": "add",
    "remove_task": "remove",
    "update_task": "edit",
    "enable_task": "enable",
    "disable_task": "disable",
    "list_tasks": "list",
    "get_watchlist": "list",
    "configure": "configure",
    "silence": "silence",
    "end_silence": "end-silence",
    "why": "why",
}
_EXPECTS_A_SERVICE = ("add_task", "update_task", "enable_task", "resume")


def carry_out(client: Client, action: str, params: dict[str, Any]) -> Any:
    """`params` are the operation's. Blocks, and raises `BadInput` or `Failure`."""
    if action in ("start", "stop"):
        return client.start() if action == "start" else client.stop()
    result = client.call(ACTIONS[action], **params)
    if action == "configure" and result["changed"].get("enabled"):
        return client.start() | {"changed": result["changed"]}
    return result


def is_in_vain(client: Client, action: str) -> bool:
    """Whether the user now expects alerts that a stopped service will not send."""
    return action in _EXPECTS_A_SERVICE and not client.is_running()
