"""Commands for getting started."""

import json
import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from events.model.errors import BadInput, Trouble
from heartbeat.faces.cli.app import app, folder, say, workspace
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.workspace.settings.schema import ChannelSettings

ADDRESS_FILE = ".heartbeat/webhook.url"
MCP_SERVER = {"type": "stdio", "command": "heartbeat", "args": ["-C", "${workspaceFolder}", "mcp"]}


@app.command()
def demo() -> None:
    """See it at work against a simulated SAP. Needs no set-up, and leaves nothing behind."""
    import asyncio

    from heartbeat.simulator.demo import run_demo

    asyncio.run(run_demo(sys.stdout))


@app.command()
def simulator(
    port: Annotated[int, typer.Option(min=0, max=65535, help="For ADT; 0 is any.")] = 8000,
    rfc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve RFC, on this port.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run a simulated SAP system to try things on, until Ctrl+C."""
    import asyncio

    from heartbeat.simulator.serve import serve

    asyncio.run(serve(port, rfc_port, host))


def _text(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, show_default=False)


@app.command()
def init(
    id: Annotated[str, _text("ID", "The connection's id, such as dev100.", "--id")] = "",
    url: Annotated[str, _text("URL", "Its ADT address, as https://host:44300.", "--url")] = "",
    rfc_host: Annotated[str, _text("HOST", "Or its application server, for RFC.")] = "",
    sysnr: Annotated[str, _text("NN", "The instance number, for RFC; else 00.")] = "",
    client: Annotated[str, _text("NNN", "The SAP client.")] = "",
    user: Annotated[str, _text("NAME", "The SAP user.", "--user", "--username")] = "",
    password_env: Annotated[str, _text("NAME", "The variable that holds the password.")] = "",
    password_file: Annotated[str, _text("FILE", "Or the file that holds it.")] = "",
    webhook: Annotated[str, _text("URL", "Where alerts go: a chat's address, or any other.")] = "",
    mcp: Annotated[
        bool | None, typer.Option("--mcp/--no-mcp", help="Write .vscode/mcp.json, for Copilot.")
    ] = None,
) -> None:
    """Write heartbeat.toml, or add a system to it. In a terminal it asks for what it needs."""
    from heartbeat.channels import address
    from heartbeat.workspace.settings.load import load_settings
    from heartbeat.workspace.settings.values import CONNECTION
    from heartbeat.workspace.settings.write import write_settings

    folder().mkdir(parents=True, exist_ok=True)
    space = workspace()
    known, password = load_settings(space), ""

    def new_id(text: str) -> str:
        if not re.fullmatch(r"[\w-]{1,64}", text):
            raise BadInput("Use letters, digits, - and _ in the name, as in prd100.")
        if text.lower() in known.connections:
            raise BadInput(f"There is a connection {text} already. Give this one another name.")
        return text.lower()

    asks = sys.stdin.isatty() and not (url or rfc_host or webhook or mcp is not None)
    if asks and (not known.connections or typer.confirm("Add another SAP system?")):
        url = _prompt("The SAP system's address, like https://host:44300", CONNECTION["url"])
        client = client or _prompt("Client", CONNECTION["client"], "100")
        user = user or _prompt("User", CONNECTION["username"])
        offer = None if known.connections else f"dev{client}"
        id = id or _prompt("A short name for the system", new_id, offer)
        if not (password_env or password_file):
            question = "Password, to keep in a private file (empty: use an environment variable)"
            password = typer.prompt(question, "", hide_input=True, show_default=False)
    if asks and not known.channels:
        question = "A webhook for alerts: Slack, Teams, Google Chat, Discord, other (empty: none)"
        webhook = _prompt(question, _webhook, "")

    changes: dict[str, Any] = {}
    if sysnr and not rfc_host:
        raise BadInput("--sysnr goes with --rfc-host.")
    if url or rfc_host or user or id or client or password_env or password_file:
        if not (id and user and (url or rfc_host)):
            raise BadInput("A system needs --id, --user, and --url or --rfc-host.")
        id = new_id(id)
        table = {
            "url": url,
            "rfc": rfc_host and {"ashost": rfc_host, "sysnr": sysnr or "00"},
            "client": client,
            "username": user,
            "passwordEnv": password_env,
            "passwordFile": f".heartbeat/{id}.password" if password else password_file,
        }
        changes["connections"] = {id: {key: value for key, value in table.items() if value}}
    if webhook:
        if "webhook" in known.channels:
            raise BadInput("There is a channel webhook already. Change it in heartbeat.toml.")
        channel = _channel(webhook)
        # Whoever has the address can post there, and people commit heartbeat.toml.
        changes["channels"] = {"webhook": {"type": channel.type, "urlFile": ADDRESS_FILE}}
    write_settings(space, changes)
    say(f"Wrote {space.settings}")
    if webhook:
        space.write_private(space.root / ADDRESS_FILE, f"{address.reveal(channel)}\n")
        service = address.described(channel, address.reveal(channel))
        say(f"The channel webhook is for {service}. Its address is in {ADDRESS_FILE}")
    if password:
        space.write_private(space.data / f"{id}.password", password)
    if mcp or (asks and typer.confirm("Let Copilot manage it (write .vscode/mcp.json)?")):
        _write_mcp(space)
    _next_steps(space, offer_mcp=mcp is None and not asks)


def _prompt(question: str, read: Callable[[str], str], default: str | None = None) -> str:
    while True:
        try:
            return read(typer.prompt(question, default, show_default=bool(default)).strip())
        except BadInput as error:
            say(f"That will not do: {error}")


def _webhook(text: str) -> str:
    if text:
        _channel(text)
    return text


def _channel(url: str) -> "ChannelSettings":
    from heartbeat.channels import address
    from heartbeat.workspace.settings.schema import ChannelSettings, Secret

    url = url.strip().strip("<>\"'")  # as a chat or a shell's history wraps it
    is_web = url.lower().startswith(("http://", "https://"))
    if "://" not in url:
        raise BadInput("The webhook's address must start with https://, or be one of Apprise's.")
    channel = ChannelSettings(
        name="webhook", type="webhook" if is_web else "apprise", url=Secret(url)
    )
    try:
        address.require_sound(channel, url)
    except Trouble as trouble:
        raise BadInput(str(trouble)) from None
    return channel


def _write_mcp(space: Workspace) -> None:
    path = space.root / ".vscode" / "mcp.json"
    try:
        content = json.loads(path.read_bytes() or b"{}") if path.exists() else {}
        content.setdefault("servers", {})["heartbeat"] = MCP_SERVER
    except (ValueError, AttributeError, TypeError):  # comments, which a rewrite would lose
        say(f'{path} was left alone. Add this to its "servers":')
        say(f'  "heartbeat": {json.dumps(MCP_SERVER)}')
        return
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n")
    say(f"Wrote {path}")


def _next_steps(space: Workspace, *, offer_mcp: bool) -> None:
    from heartbeat.workspace.settings.load import load_settings

    settings = load_settings(space)
    connections = settings.connections
    steps = [] if connections else ["heartbeat init --id dev100 --url URL --client 100 --user NAME"]
    for connection in connections.values():
        secret = connection.password
        if not (secret.value or secret.file or os.environ.get(secret.env or "")):
            steps.append(f"Set {secret.variable} to the password")
    on = f" --on {list(connections)[-1]}" if len(connections) > 1 else ""
    doctor = "heartbeat doctor --send" if settings.channels else "heartbeat doctor"
    steps += [f"heartbeat add --check dumps{on}", doctor, "heartbeat start"]
    steps += ["For Copilot: heartbeat init --mcp"] if offer_mcp else []
    say("\n  ".join(["Next:", *steps]))
