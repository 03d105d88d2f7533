"""From the two files to `Settings`: heartbeat.toml over .vscode/settings.json over the defaults."""

import os
import re
from collections.abc import Collection, Container
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zlib import crc32

from events.model.errors import BadInput, suggest
from events.model.policy import (
    CONSOLE,
    DESKTOP,
    OVER_ADT,
    OVER_RFC,
    Capability,
    ConnectionPolicy,
    Maintenance,
    Policy,
    Route,
)
from events.model.text import one_line
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.effect import MIRRORS, without_effect
from heartbeat.workspace.settings.schema import (
    ChannelSettings,
    ConnectionSettings,
    ControlSettings,
    ModelSettings,
    Secret,
    Settings,
)
from heartbeat.workspace.settings.sources import Source, Values, from_toml, from_vscode, read_text
from heartbeat.workspace.settings.values import host_zone

_SHARED = ("allowSelfSigned", "timeout", "maxConcurrent")  # by a connection with its sapcontrol
PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"


class Emptied(BadInput):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} is missing or empty.")
        self.path = path


def password_variable(connection: str) -> str:
    return "HEARTBEAT_PASSWORD_" + re.sub(r"\W", "_", connection.upper())


def load_settings(
    workspace: Workspace, toml_text: str | None = None, needed: Container[Path] = ()
) -> Settings:
    """Raises `BadInput`. `toml_text` stands in for heartbeat.toml, to try an edit first."""
    toml = from_toml(read_text(workspace.settings) if toml_text is None else toml_text)
    vscode = from_vscode(read_text(workspace.vscode_settings))
    sources = {workspace.settings: toml, workspace.vscode_settings: vscode}
    for path, source in sources.items():
        if path in needed and not source.text:
            raise Emptied(path)
    root, top = workspace.root, vscode.top | toml.top
    ids = {**vscode.connections, **toml.connections}
    systems = {
        id: _over(vscode.connections.get(id, {}), toml.connections.get(id, {})) for id in ids
    }

    model, notes = _model_in_use(root, top, toml)
    notes += _for_no_system("Channel", toml.channels, ids)
    notes += _for_no_system("Maintenance", toml.maintenance, ids)
    notes += without_effect(top, systems, toml.channels)

    policy = Policy(
        host_zone=host_zone(),
        model=model.name if model else None,
        connections={id: _connection_policy(values) for id, values in systems.items()},
        channels={name: _route(values) for name, values in toml.channels.items()},
        maintenance={name: _maintenance(toml, name) for name in toml.maintenance},
        **_take(top, "enabled", "every", "activeHours", "timezone", "maxConsecutiveErrors"),
        **_take(top, "digest"),
        **_take(top, "tokensPerDay", prefix="model"),
    )
    return Settings(
        policy=policy,
        connections={
            id: _connection(root, toml if id in toml.connections else vscode, id, values)
            for id, values in systems.items()
        },
        channels={name: _channel(root, toml, name) for name in toml.channels},
        model=model,
        notes=tuple(notes),
        files=frozenset(path for path, s in sources.items() if s.connections or s.channels),
        **_take(top, "listen", "logFormat"),
    )


def _connection_policy(values: Values) -> ConnectionPolicy:
    place = _take(values, "url", "rfc", "client")
    if not place.keys() & {"url", "rfc"}:
        place = _take(values.get("sapcontrol") or {}, "url")
    return ConnectionPolicy(
        address=f"{crc32(repr(place).encode()):08x}",
        capabilities=_capabilities(values),
        web_gui=_web_gui(values),
        **_take(values, "timezone", "shareWithModel", "allowTables", "labels"),
    )


def _capabilities(values: Values) -> tuple[Capability, ...]:
    control = values.get("sapcontrol") or {}
    further: dict[Capability, object] = {
        "https": _is_https(values),
        "sapcontrol": control,
        "sapcontrol-logon": control.get("username"),
        "sapcontrol-https": _is_https(control),
    }
    abap = OVER_RFC if "rfc" in values else OVER_ADT if "url" in values else ()
    return (*abap, *(name for name, has_it in further.items() if has_it))


def _is_https(values: Values) -> bool:
    return str(values.get("url")).lower().startswith("https")


def _web_gui(values: Values) -> str:
    if "webGui" not in values:
        return ""
    url = values["webGui"]
    if not urlsplit(url).path:
        url += "/sap/bc/gui/sap/its/webgui"
    return f"{url}?sap-client={values['client']}&" if "client" in values else f"{url}?"


def _route(values: Values) -> Route:
    filters = _take(values, "priorities", "connections", "categories", "kinds", "labels")
    if values.get("type") in MIRRORS:
        return Route(mirror=values["type"], **filters, **_take(values, "after"))
    return Route(**filters, **_take(values, "after", "repeatEvery"))


def _maintenance(source: Source, name: str) -> Maintenance:
    values, place = source.maintenance[name], ("maintenance", name)
    examples = {"schedule": '"sat 22:00"', "for": '"4h"', "connections": '["prd*"]'}
    for key, example in examples.items():
        if not values.get(key):
            raise source.error(place, f"it needs {key}, as in {key} = {example}.")
    starts = islice(values["schedule"].after(0, "UTC"), 100)
    if all(later - start <= values["for"] for start, later in pairwise(starts)):
        raise source.error((*place, "for"), "each window would reach the next, and so never end.")
    reason = one_line(values.get("reason", ""))
    return Maintenance(values["schedule"], values["for"], values["connections"], reason)


def _model_in_use(root: Path, top: Values, toml: Source) -> tuple[ModelSettings | None, list[str]]:
    """The model, and a note if it cannot be reached."""
    model = _model(root, top)
    if model is None or model.url or model.key.file or os.environ.get(model.key.env or ""):
        return model, []
    note = f'The model "{model.name}" is not used, as {model.key.variable} is not set.'
    # The extension's model is Copilot's. Without a key of our own, code does what it can.
    return model if "model" in toml.top else None, [note]


def _for_no_system(what: str, tables: dict[str, Values], ids: Collection[str]) -> list[str]:
    notes = []
    for name, values in tables.items():
        for pattern in values.get("connections", ()):
            if not any(fnmatchcase(id, pattern) for id in ids):
                hint = suggest(pattern, ids)
                notes.append(f'{what} {name} is for "{pattern}", which is no connection.{hint}')
    return notes


def _over(under: Values, over: Values) -> Values:
    """Keys that are alternatives to each other are replaced as one."""
    for alternatives in ({"url", "rfc"}, {"password", "passwordEnv", "passwordFile"}):
        if alternatives & over.keys():
            under = {key: value for key, value in under.items() if key not in alternatives}
    return under | over


def _take(values: Values, *keys: str, prefix: str = "") -> dict[str, Any]:
    """Those keys that are set, as keyword arguments: the structs hold the defaults."""
    written = {key: prefix + key[0].upper() + key[1:] if prefix else key for key in keys}
    return {
        re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key): values[name]
        for key, name in written.items()
        if name in values
    }


def _path(root: Path, text: str | None) -> Path | None:
    return root / os.path.expanduser(text) if text else None  # noqa: PTH111 (it never raises)


def _secret(root: Path, values: Values, name: str, env: str | None = None) -> Secret:
    file = _path(root, values.get(f"{name}File"))
    return Secret(values.get(name), file, values.get(f"{name}Env", env))


def _connection(root: Path, source: Source, id: str, values: Values) -> ConnectionSettings:
    place = ("connections" if source.name.endswith("toml") else "abapfs.remote", id)
    has_abap = "url" in values or "rfc" in values
    if ("url" in values and "rfc" in values) or not (has_abap or values.get("sapcontrol")):
        raise source.error(place, "it needs either url (for ADT) or rfc, or sapcontrol alone.")
    cert = values.get("certAuth", {})
    method = values.get("authMethod", "cert" if cert.get("certPath") else "basic")
    if has_abap and method == "basic" and "username" not in values:
        raise source.error(place, "it needs a username.")
    if "rfc" in values and "client" not in values:
        raise source.error(place, "it needs a client.")
    ca = values.get("customCA") or cert.get("caPath")
    control = None
    if isinstance(values.get("sapcontrol"), dict):
        inherited = {key: values[key] for key in _SHARED if key in values} | {"customCA": ca}
        control = _control(root, source, (*place, "sapcontrol"), inherited | values["sapcontrol"])
    return ConnectionSettings(
        id=id,
        password=_secret(root, values, "password", password_variable(id)),
        auth_method=method,
        cert_path=_path(root, cert.get("certPath")),
        key_path=_path(root, cert.get("keyPath")),
        custom_ca=_authority(root, ca),
        sapcontrol=control,
        seeks_sapcontrol=values.get("sapcontrol") is not False,
        **_take(values, "url", "rfc", "client", "language", "username", "allowSelfSigned"),
        **_take(values, "timezone", "timeout", "maxConcurrent"),
    )


def _authority(root: Path, ca: str | None) -> str | None:
    return ca if not ca or "-----BEGIN" in ca else str(_path(root, ca))


def _control(root: Path, source: Source, place: tuple[str, ...], values: Values) -> ControlSettings:
    id = place[1]
    if "url" not in values:
        raise source.error(place, 'it needs a url, such as "https://prd.example.com:50014".')
    if "username" not in values and _secret(root, values, "password") != Secret():
        raise source.error(place, "its password needs a username, such as prdadm.")
    return ControlSettings(
        id=id,
        password=_secret(root, values, "password", password_variable(f"{id}_sapcontrol")),
        custom_ca=_authority(root, values["customCA"]),
        **_take(values, "url", "username", "hosts", "domain", *_SHARED),
    )


def _channel(root: Path, source: Source, name: str) -> ChannelSettings:
    values, place = source.channels[name], ("channels", name)
    if name in (CONSOLE, DESKTOP):
        raise source.error(place, "that name belongs to a built-in channel. Choose another.")
    if "type" not in values:
        raise source.error(place, "it needs a type: webhook, apprise, pagerduty or alertmanager.")
    url = _secret(root, values, "url")
    routing_key = None
    if values["type"] == "pagerduty":
        routing_key = _secret(root, values, "key")
        if routing_key == Secret():
            raise source.error(place, "it needs keyEnv or keyFile, for its integration key.")
        url = Secret(PAGERDUTY) if url == Secret() else url
    if url == Secret():
        raise source.error(place, "it needs url, urlEnv or urlFile.")
    web = ("http://", "https://")
    if url.value and values["type"] != "apprise" and not url.value.strip().lower().startswith(web):
        raise source.error((*place, "url"), "expected an address that starts with https://.")
    key = _secret(root, values, "signingKey")
    if values["type"] != "webhook":  # `without_effect` says so
        key = Secret()
        values = {name: value for name, value in values.items() if name != "service"}
    return ChannelSettings(
        name=name,
        url=url,
        signing_key=None if key == Secret() else key,
        routing_key=routing_key,
        pace=None if values["type"] in MIRRORS else values.get("pace"),
        **_take(values, "type", "service", "timeout"),
    )


def _model(root: Path, top: Values) -> ModelSettings | None:
    if "model" not in top:
        return None
    return ModelSettings(
        name=top["model"],
        key=_secret(root, top, "modelKey", "OPENAI_API_KEY"),
        **_take(top, "url", "apiVersion", "timeout", "maxRounds", "maxRows", prefix="model"),
    )
