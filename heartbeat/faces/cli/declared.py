"""The command for teams that keep their tasks in git."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from events.model.errors import BadInput
from events.model.text import one_line
from events.model.values import as_json as shown
from heartbeat.faces.cli.app import AsJson, client, print_json, say, warn, workspace
from heartbeat.faces.cli.commands import command, options_of
from heartbeat.faces.cli.views import calendar_lines

WARNINGS_SHOWN = 20


@command(options_of("apply", but=["watchlist", "check"]))
def apply(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Tasks, as in heartbeat.json; - is the input.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing. Exit 1 if there is a difference.")
    ] = False,
    as_json: AsJson = False,
    **params: Any,
) -> None:
    """Make the watchlist match a file, which is never written. Exit 2 if it is invalid."""
    content = _read(file)
    if check:
        from heartbeat.operations.drift import check_offline

        result: Any = check_offline(workspace(), content, params.get("prune", False), time.time())
    else:
        _refuse_our_own(file)
        result = client().call("apply", watchlist=content, **params)
    if as_json:
        print_json(result)
    else:
        _show(result, check)
    if check and result["drift"]:
        raise typer.Exit(1)


def _read(file: Path) -> Any:
    from heartbeat.workspace import files

    if str(file) == "-":
        name, content = "The input", files.read_input(sys.stdin.buffer)
    elif file.exists():
        name, content = file.name, files.read_bytes(file)
    else:
        raise BadInput(f"There is no file {file}.")
    parsed = files.parse_json(name, files.decode(name, content))
    if parsed is None:  # a failed download must not prune everything
        raise BadInput(f'{name} is empty. For no tasks, write {{"tasks": []}}.')
    return parsed


def _refuse_our_own(file: Path) -> None:
    own = workspace().watchlist
    if file.exists() and own.exists() and file.samefile(own):
        raise BadInput(
            f"{file} is this workspace's own heartbeat.json, which is written as tasks change."
            " Keep the file that you apply under another name."
        )


def _show(result: dict[str, Any], check: bool) -> None:
    lines = [f"+ {id}" for id in result["added"]]
    for change in result["changed"]:
        lines.append(f"~ {change['id']}")
        for key, field in change["fields"].items():
            lines.append(f"    {key}: {shown(field['from'])} -> {shown(field['to'])}")
    lines += [f"- {id}" for id in result["removed"]]
    lines += [f"  {id} is no longer in the file. --prune removes it." for id in result["kept"]]
    lines += [f"  {id} has ended, and is not added again." for id in result["ended"]]
    for id, echoes in result.get("calendar", {}).items():
        lines += [f"  {id}: {line}" for line in calendar_lines(echoes)]
    added, changed, removed = (len(result[key]) for key in ("added", "changed", "removed"))
    if not result["drift"]:
        lines.append("No changes: the watchlist matches the file.")
    elif check:
        lines.append(f"{added} to add, {changed} to change, {removed} to remove.")
    else:
        lines.append(f"{added} added, {changed} changed, {removed} removed.")
    say("\n".join(line.replace("\n", " ") for line in lines))
    for warning in result["warnings"][:WARNINGS_SHOWN]:
        warn(one_line(warning))
    if more := result["warnings"][WARNINGS_SHOWN:]:
        warn(f"And {len(more):,} more.")
