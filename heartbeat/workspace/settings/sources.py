"""The two settings files, each read into checked values. An error names file, line and cause."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from events.model.errors import BadInput, suggest
from events.model.values import meant, respell
from heartbeat.workspace.files import MAX_DEPTH, decode, parse_json, read_bytes
from heartbeat.workspace.settings.values import (
    CHANNEL,
    CONNECTION,
    MAINTENANCE,
    SAPCONTROL,
    TOP,
    Reader,
)

Values = dict[str, Any]

MAX_BYTES = 4 * 2**20
# tomllib's memory grows with the square of the number of parts in a dotted key.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(f"(?:{_KEY_PART}){{{MAX_DEPTH}}}")
_PREFIX = "abapfs.heartbeat."
_TABLES = ("connections", "channels", "maintenance")
_FROM_VSCODE = ("enabled", "every", "activeHours", "maxConsecutiveErrors", "model")


@dataclass
class Source:
    name: str
    text: str
    top: Values = field(default_factory=dict)
    connections: dict[str, Values] = field(default_factory=dict)
    channels: dict[str, Values] = field(default_factory=dict)
    maintenance: dict[str, Values] = field(default_factory=dict)

    def error(self, path: tuple[str, ...], cause: object) -> BadInput:
        """Parsers keep no positions, so the line is found by following the keys in the text."""
        text = re.sub(r"(?m)^[ \t]*(#|//).*", "", self.text)
        place, path = 0, tuple(key[:100] for key in path)
        for key in path:
            spelt = "[_-]?".join(map(re.escape, key))
            pattern = rf"""(?<![\w-]){spelt}["']?\s*[=:.\]]"""
            found = re.compile(pattern, re.IGNORECASE).search(text, place)
            place = found.start() if found else place
        line = text.count("\n", 0, place) + 1
        return BadInput(f"{self.name}, line {line}: {'.'.join(path)}: {cause}")

    def read(self, path: tuple[str, ...], table: Any, readers: dict[str, Reader]) -> Values:
        if not isinstance(table, dict):
            raise self.error(path, "expected a table of settings.")
        values = {}
        for key, value in respell(table, readers).items():
            if key not in readers:
                if name := meant(key, [*readers, *(() if path else _TABLES)]):
                    raise self.error((*path, key), f"{name} is given twice. Keep one.")
                hint = suggest(key, [*readers, *(() if path else _TABLES)])
                if path and key in TOP:
                    hint = " It belongs at the top of the file, above every [table]."
                raise self.error((*path, key), f"there is no such setting.{hint}")
            try:
                if value not in (None, ""):
                    values[key] = readers[key](value)
            except BadInput as error:
                raise self.error((*path, key), error) from None
        if isinstance(values.get("sapcontrol"), dict):
            values["sapcontrol"] = self.read(
                (*path, "sapcontrol"), values["sapcontrol"], SAPCONTROL
            )
        for secret in ("password", "url", "signingKey", "key", "modelKey"):
            if (ways := [secret + end for end in ("", "Env", "File") if secret + end in values])[
                1:
            ]:
                raise self.error((*path, ways[1]), f"{ways[0]} is given too. Keep one.")
        return values

    def read_named(self, key: str, tables: Any, readers: dict[str, Reader]) -> dict[str, Values]:
        if not isinstance(tables, dict):
            raise self.error((key,), f"expected a table for each, like [{key}.NAME].")
        named = {}
        for name, table in tables.items():
            if not re.fullmatch(r"\w[\w .-]{0,63}", name):
                raise self.error((key, name), "use up to 64 letters, digits, - and _ in a name.")
            if name.lower() in named:
                raise self.error((key, name), "it is there twice, as names ignore case.")
            named[name.lower()] = self.read((key, name), table, readers)
        return named


def read_text(path: Path) -> str:
    return decode(path.name, read_bytes(path, MAX_BYTES))


def from_toml(text: str) -> Source:
    source = Source("heartbeat.toml", text)
    if _LONG_KEY.search(text):
        raise BadInput(f"{source.name} is nested too deeply.")
    try:
        content = respell(tomllib.loads(text), _TABLES)
    except RecursionError:
        raise BadInput(f"{source.name} is nested too deeply.") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        hint = ' Text needs quotes, as in every = "5m" and client = "001".'
        hint = hint if cause.startswith(("Invalid value", "Expected newline")) else ""
        if cause.startswith(("Invalid hex", "Unescaped")):
            hint = " Put a path with backslashes in single quotes."
        raise BadInput(f"{source.name}, {place.rstrip(')')}: {cause}.{hint}") from None
    source.connections = source.read_named(
        "connections", content.pop("connections", {}), CONNECTION
    )
    source.channels = source.read_named("channels", content.pop("channels", {}), CHANNEL)
    windows = content.pop("maintenance", {})
    source.maintenance = source.read_named("maintenance", windows, MAINTENANCE)
    source.top = source.read((), content, TOP)
    return source


def from_vscode(text: str) -> Source:
    """The file is the extension's and the editor's, so keys that we do not know are passed over."""
    source = Source(".vscode/settings.json", text)
    content = parse_json(source.name, text, ours="abapfs") or {}
    if not isinstance(content, dict):
        raise BadInput(f"{source.name} must hold an object in braces.")
    for prefix in ("abapfs", "abapfs.heartbeat"):
        if isinstance(nested := content.get(prefix), dict):
            content |= {f"{prefix}.{key}": value for key, value in nested.items()}
    ours = {
        key[len(_PREFIX) :]: value
        for key, value in content.items()
        if key.lower().startswith(_PREFIX)
    }
    source.top = source.read((), {k: v for k, v in ours.items() if meant(k, _FROM_VSCODE)}, TOP)
    remote = respell(content, ["abapfs.remote"]).get("abapfs.remote") or {}
    if isinstance(remote, dict):
        remote = {name: _known_keys(table) for name, table in remote.items()}
    source.connections = source.read_named("abapfs.remote", remote, CONNECTION)
    return source


def _known_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    known = {key: value for key, value in table.items() if meant(key, CONNECTION)}
    return known | ({"authMethod": "oauth"} if table.get("oauth") else {})
