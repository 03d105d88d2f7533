"""Commands for getting started."""

import json
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from events.model.errors import BadInput, Trouble
from heartbeat.faces.cli.app import folder, say, workspace
from heartbeat.faces.cli.commands import command
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.workspace.settings.schema import ChannelSettings

ADDRESS_FILE = ".heartbeat/webhook.url"
MCP_SERVER = {"type": "stdio", "command": "heartbeat", "args": ["-C", "${workspaceFolder}", "mcp"]}
_WEBHOOK_QUESTION = "A webhook for alerts: Slack, Teams, Google Chat, Discord, other (empty: none)"


@dataclass
class _System:
    """As the user describes it. What is not given is empty."""

    id: str
    url: str
    rfc_host: str
    sysnr: str
    client: str
    user: str
    password_env: str
    password_file: str
    sapcontrol: str
    password: str = ""


@command()
def demo() -> None:
    """See it at work against a simulated SAP. Needs no set-up, and leaves nothing behind."""
    import asyncio

    from heartbeat.simulator.demo import run_demo

    asyncio.run(run_demo(sys.stdout))


@command()
def simulator(
    port: Annotated[int, typer.Option(min=0, max=65535, help="For ADT; 0 is any.")] = 8000,
    rfc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve RFC, on this port.")
    ] = None,
    sapcontrol_port: Annotated[
        int | None,
        typer.Option(min=0, max=65435, help="Else 50013 beside port 8000, and any beside another."),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    backlog: Annotated[
        float,
        typer.Option(
            min=0,
            max=25,
            metavar="TIMES",
            help="Be an old and busy system. 1 is 40,000 IDocs in error, and more of that kind.",
        ),
    ] = 0,
) -> None:
    """Run a simulated SAP system to try things on, until Ctrl+C."""
    import asyncio

    from heartbeat.simulator.serve import serve

    if sapcontrol_port is None:
        sapcontrol_port = 50013 if port == 8000 else 0
    asyncio.run(serve(port, rfc_port, host, backlog=backlog, sapcontrol_port=sapcontrol_port))


def _text(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, show_default=False)


@command()
def init(
    id: Annotated[str, _text("ID", "The connection's id, such as dev100.", "--id")] = "",
    url: Annotated[str, _text("URL", "Its ADT address, as https://host:44300.", "--url")] = "",
    rfc_host: Annotated[str, _text("HOST", "Or its application server, for RFC.")] = "",
    sysnr: Annotated[str, _text("NN", "The instance number, for RFC; else 00.")] = "",
    client: Annotated[str, _text("NNN", "The SAP client.")] = "",
    user: Annotated[str, _text("NAME", "The SAP user.", "--user", "--username")] = "",
    password_env: Annotated[str, _text("NAME", "The variable that holds the password.")] = "",
    password_file: Annotated[str, _text("FILE", "Or the file that holds it.")] = "",
    sapcontrol: Annotated[
        str, _text("URL", "Its sapcontrol, or none. Else it is sought on the system's host.")
    ] = "",
    webhook: Annotated[str, _text("URL", "Where alerts go: a chat's address, or any other.")] = "",
    mcp: Annotated[
        bool | None, typer.Option("--mcp/--no-mcp", help="Write .vscode/mcp.json, for Copilot.")
    ] = None,
) -> None:
    """Write heartbeat.toml, or add a system to it. In a terminal it asks for what it needs."""
    from heartbeat.workspace.settings.load import load_settings
    from heartbeat.workspace.settings.write import write_settings

    folder().mkdir(parents=True, exist_ok=True)
    space = workspace()
    known = load_settings(space)
    system = _System(
        id, url, rfc_host, sysnr, client, user, password_env, password_file, sapcontrol
    )
    is_alone = id and "://" in sapcontrol and not user  # a connection with sapcontrol alone
    is_told = url or rfc_host or is_alone or webhook or mcp is not None
    asks = sys.stdin.isatty() and not is_told
    if asks:
        _ask_for_system(system, known.connections)
        webhook = "" if known.channels else _prompt(_WEBHOOK_QUESTION, _webhook, "")

    changes = _connection_table(system, known.connections) | _channel_table(webhook, known.channels)
    said = [line for table in changes.get("connections", {}).values() for line in _seek(table)]
    write_settings(space, changes)
    say("\n".join([f"Wrote {space.settings}", *said]))
    if webhook:
        _keep_address(space, webhook)
    if system.password:
        space.write_private(space.data / f"{system.id.lower()}.password", system.password)
    if mcp or (asks and typer.confirm("Let Copilot manage it (write .vscode/mcp.json)?")):
        _write_mcp(space)
    _next_steps(space, offer_mcp=mcp is None and not asks)


def _new_id(text: str, taken: Collection[str]) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", text):
        raise BadInput("Use letters, digits, - and _ in the name, as in prd100.")
    if text.lower() in taken:
        raise BadInput(f"There is a connection {text} already. Give this one another name.")
    return text.lower()


def _ask_for_system(system: _System, taken: Collection[str]) -> None:
    from heartbeat.workspace.settings.values import CONNECTION

    if taken and not typer.confirm("Add another SAP system?"):
        return
    system.url = _prompt("The SAP system's address, like https://host:44300", CONNECTION["url"])
    system.client = system.client or _prompt("Client", CONNECTION["client"], "100")
    system.user = system.user or _prompt("User", CONNECTION["username"])
    if not system.id:
        offer = None if taken else f"dev{system.client}"
        system.id = _prompt("A short name for the system", partial(_new_id, taken=taken), offer)
    if not (system.password_env or system.password_file):
        question = "Password, to keep in a private file (empty: use an environment variable)"
        system.password = typer.prompt(question, "", hide_input=True, show_default=False)


def _connection_table(system: _System, taken: Collection[str]) -> dict[str, Any]:
    if system.sysnr and not system.rfc_host:
        raise BadInput("--sysnr goes with --rfc-host.")
    if not any(value for value in astuple(system) if value != "none"):
        return {}
    has_abap = system.url or system.rfc_host
    if not (system.id and (system.user if has_abap else "://" in system.sapcontrol)):
        raise BadInput("A system needs --id, --user, and --url or --rfc-host.")
    id = _new_id(system.id, taken)
    table = {
        "url": system.url,
        "rfc": system.rfc_host and {"ashost": system.rfc_host, "sysnr": system.sysnr or "00"},
        "client": system.client,
        "username": system.user,
        "passwordEnv": system.password_env,
        "passwordFile": f".heartbeat/{id}.password" if system.password else system.password_file,
    }
    given: dict[str, Any] = {key: value for key, value in table.items() if value}
    if system.sapcontrol:
        given["sapcontrol"] = system.sapcontrol != "none" and {"url": system.sapcontrol}
    return {"connections": {id: given}}


def _seek(table: dict[str, Any]) -> list[str]:
    """Puts the system's sapcontrol into its table, and says what that gives. It sends no logon."""
    import asyncio

    from heartbeat.sap.control import survey
    from heartbeat.service.clock import SystemClock
    from heartbeat.workspace.settings.schema import ConnectionSettings
    from heartbeat.workspace.settings.values import CONNECTION

    def read(key: str, values: dict[str, Any]) -> Any:
        return CONNECTION[key](values[key]) if key in values else None

    given = table.get("sapcontrol")
    if given is False:
        return []
    try:
        settings = ConnectionSettings(id="", url=read("url", table), rfc=read("rfc", table))
        if given:
            found = asyncio.run(survey.look_at(read("url", given), settings, SystemClock()))
        elif not (sought := asyncio.run(survey.find(settings, SystemClock()))):
            return ["No sapcontrol answered on its host. That is for instances and work processes."]
        else:
            found = sought
    except BadInput:
        return []  # writing the settings says what is wrong
    except Trouble as trouble:
        return [str(trouble)]
    table["sapcontrol"] = {"url": found.url}
    lines = [f"The sapcontrol of {found.sid or 'it'} is at {found.url}. {found}"]
    return lines + ([found.how_to_open] if found.protected else [])


def _channel_table(webhook: str, taken: Collection[str]) -> dict[str, Any]:
    if not webhook:
        return {}
    if "webhook" in taken:
        raise BadInput("There is a channel webhook already. Change it in heartbeat.toml.")
    # Whoever has the address can post there, and people commit heartbeat.toml.
    return {"channels": {"webhook": {"type": _channel(webhook).type, "urlFile": ADDRESS_FILE}}}


def _keep_address(space: Workspace, webhook: str) -> None:
    from heartbeat.channels import address

    channel = _channel(webhook)
    url = address.reveal(channel)
    space.write_private(space.root / ADDRESS_FILE, f"{url}\n")
    service = address.described(channel, url)
    say(f"The channel webhook is for {service}. Its address is in {ADDRESS_FILE}")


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
        if connection.username and not (
            secret.value or secret.file or os.environ.get(secret.env or "")
        ):
            steps.append(f"Set {secret.variable} to the password")
    on = f" --on {list(connections)[-1]}" if len(connections) > 1 else ""
    doctor = "heartbeat doctor --send" if settings.channels else "heartbeat doctor"
    has_abap = all(each.has_abap for each in list(settings.policy.connections.values())[-1:])
    steps += [
        f"heartbeat add --check {'dumps' if has_abap else 'instances'}{on}",
        doctor,
        "heartbeat start",
    ]
    steps += ["For Copilot: heartbeat init --mcp"] if offer_mcp else []
    say("\n  ".join(["Next:", *steps]))
