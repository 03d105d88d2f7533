"""`heartbeat mcp`. The low-level server is used, as the other ignores unknown arguments."""

import asyncio
import json
import sys
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from events.model.errors import BadInput, Failure, Question, Trouble, suggest
from events.model.text import one_line
from heartbeat import VERSION, operations
from heartbeat.faces.client import Client
from heartbeat.faces.mcp import arguments
from heartbeat.faces.mcp.manage import manage, params_of
from heartbeat.faces.mcp.tools import TOOLS, Json
from heartbeat.workspace.folder import Workspace

LONGEST_RESULT = 50_000  # characters; a model pays for each


def make_server(workspace: Workspace) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool.help,
                    input_schema=tool.schema,
                    annotations=types.ToolAnnotations(read_only_hint=bool(tool.operation)),
                )
                for name, tool in TOOLS.items()
            ]
        )

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await asyncio.to_thread(_call, workspace, call.name, call.arguments or {})
        except (BadInput, Failure, Trouble, OSError) as error:
            lead = "Nothing was changed. Ask the user: " if isinstance(error, Question) else ""
            text = types.TextContent(type="text", text=lead + one_line(str(error), 4000))
            return types.CallToolResult(content=[text], is_error=True)
        text = types.TextContent(type="text", text=_as_text(result))
        return types.CallToolResult(content=[text], structured_content=result)

    return Server("heartbeat", version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve(workspace: Workspace) -> None:
    server = make_server(workspace)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _call(workspace: Workspace, name: str, sent: Json) -> Json:
    if (tool := TOOLS.get(name)) is None:
        raise BadInput(f'There is no tool "{name}".{suggest(name, TOOLS)}')
    read = arguments.read(tool, sent)
    given, warnings = read.arguments, list[str]()
    action = given.pop("action", "")
    client = Client(workspace, "mcp", sys.stderr, warnings.append)
    if tool.operation:
        opens_a_dump = action == "analyze_dump" or (not action and "dumpId" in given)
        operation = operations.find("dump") if opens_a_dump else tool.operation
        result = client.perform(operation, params_of(operation, name, given))
    else:
        result = manage(client, action, given, read.ignored)
    if warnings := list(dict.fromkeys([*result.get("warnings", ()), *warnings])):
        result["warnings"] = warnings
    return _bounded(result)


def _as_text(result: Json) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


def _bounded(result: Json) -> Json:
    """Fewer items and then shorter texts, until it fits. What is left out is counted."""
    sizes = [(items, 4000) for items in (200, 100, 50, 20, 10, 5)] + [(3, 500), (1, 100)]
    for items, characters in sizes:
        if len(_as_text(cut := _cut(result, items, characters))) <= LONGEST_RESULT:
            return dict(cut)
    raise Failure("It was done, but the result is too large to show.")


def _cut(value: Any, items: int, characters: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= characters else value[:characters] + "…"
    if isinstance(value, list):
        return [_cut(item, items, characters) for item in value[:items]]
    if not isinstance(value, dict):
        return value
    long = {key: item for key, item in value.items() if isinstance(item, list) and item[items:]}
    return {key: _cut(item, items, characters) for key, item in value.items()} | {
        f"{key}LeftOut": len(item) - items for key, item in long.items()
    }
