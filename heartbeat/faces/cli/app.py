"""What all commands share: the workspace, the client, and how results are printed."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from events.model.text import one_line, plain
from events.model.times import show_time
from heartbeat import VERSION
from heartbeat.faces.client import Client
from heartbeat.workspace.folder import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="The task's id.")]

_folder = Path()
_zone = "UTC"
_warned: set[str] = set()


def _version(asked: bool) -> None:
    if asked:
        print(f"heartbeat {VERSION}")
        raise typer.Exit


def options(
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="The workspace; else the current folder.")
    ] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Watches SAP systems, sends reminders, and speaks only when something is new.

    New here? `heartbeat demo` shows it at work, and `heartbeat init` sets it up.

    Exit codes: 0 done, 1 something failed, 2 bad input or settings.
    """
    global _folder
    _folder = folder
    _warned.clear()


def folder() -> Path:
    return _folder


def workspace() -> Workspace:
    return Workspace(_folder)


def client(as_json: bool = False, via: Literal["cli", "mcp", "ask"] = "cli") -> Client:
    return Client(workspace(), via, sys.stderr if as_json else sys.stdout, warn, use_zone)


def use_zone(zone: str) -> None:
    global _zone
    _zone = zone


def when(iso: str | None) -> str:
    """In the zone that typed times are read in, so that a time can be copied into a command."""
    return show_time(datetime.fromisoformat(iso).timestamp(), _zone, seconds=True) if iso else "-"


def say(text: str) -> None:
    print(plain(text))


def warn(text: str) -> None:
    if text not in _warned:  # a result may repeat what its command has said
        _warned.add(text)
        print(f"Warning: {plain(text)}", file=sys.stderr)


def print_json(value: Any) -> None:
    # ASCII, so that it is the same in every code page and holds nothing that a terminal obeys.
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is never cut or padded."""
    lines = [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]
    lines.insert(0, [heading.upper() for heading in headings])
    widths = [min(max(map(len, column)), 48) for column in zip(*lines, strict=True)]
    print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
