"""Commands for the watchlist."""

import sys
from typing import Annotated, Any

import typer

from events.model.errors import BadInput
from events.model.text import counted, one_line
from heartbeat.faces.cli import fields, views
from heartbeat.faces.cli.app import AsJson, TaskId, client, print_json, say, warn
from heartbeat.faces.cli.commands import command


@command(fields.options)
def add(
    description: Annotated[str, typer.Argument(metavar="[DESCRIPTION]", show_default=False)] = "",
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Else one is made up.")
    ] = None,
    written: Annotated[
        str, typer.Option("--task", metavar="JSON", help="The task as JSON; - reads it from input.")
    ] = "",
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="morning: the routine, for each system of --on.")
    ] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what it would find now, and add nothing.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Add a task.

    \b
    heartbeat add --check dumps --on prd100 --cooldown 30
    heartbeat add --transport DEVK900001
    heartbeat add "Review the batch job" --at "tomorrow 10am"
    heartbeat add "Check the backups" --schedule "mon 09:00"
    heartbeat add --check job-deadline --name ZBACKUP --by 06:00
    heartbeat add "Open orders" --query "SELECT COUNT(*) FROM zorders" --threshold 100
    heartbeat add --preset morning --on 'prd*'
    """
    if id is not None and not id.strip():
        raise BadInput("--id is empty. Give it a value, or leave it out.")
    named = {key: value for key, value in (("id", id), ("description", description)) if value}
    task = fields.document(options, _written(written), unsets=False) | named
    if preset:
        return _add_preset(preset, task, dry_run, as_json)
    if "," in str(task.get("connectionId")):
        raise BadInput("A task is for one system. Add it once for each.")
    if not task:
        raise BadInput("Say what to watch. See: heartbeat add --help")
    result = client().call(
        "preview" if dry_run else "add", task=task if written else _implied(task)
    )
    if as_json:
        return print_json(result)
    return views.show_preview(result) if dry_run else _show_saved("Added", result, task)


def _show_saved(verb: str, task: dict[str, Any], given: dict[str, Any]) -> None:
    """With what code has made of the instructions, so that a misreading shows at once."""
    views.show_change(verb, task)
    if given.get("checkInstructions") or given.get("condition"):
        rules = client().call("show", taskId=task["id"])["appliedByCode"]
        for line in views.rule_lines(rules):
            say(one_line(f"Applied by code: {line}", 5000))


def _written(text: str) -> dict[str, Any]:
    if not text:
        return {}
    from heartbeat.workspace.files import decode, parse_json, read_input

    if text == "-":
        text = decode("--task", read_input(sys.stdin.buffer))
    task = parse_json("--task", text)
    if not isinstance(task, dict):
        raise BadInput("--task takes one task, as an object in braces.")
    return task


def _implied(task: dict[str, Any]) -> dict[str, Any]:
    """What the options leave unsaid because it is obvious."""
    check = task.get("check")
    if isinstance(check, dict) and "type" not in check:
        if "sampleQuery" in task:
            check["type"] = "query"
        elif "transport" in check:
            check["type"] = "transport-released"
            task.setdefault("removeWhenDone", True)
        else:
            raise BadInput("A filter needs --check TYPE. See: heartbeat checks")
    watches = {"check", "sampleQuery", "category", "checkInstructions", "condition", "every"}
    if task.keys() & {"startAt", "schedule"} and not watches & task.keys():
        return task | {"category": "reminder", "reminderOnly": True}
    return task


def _add_preset(preset: str, task: dict[str, Any], dry_run: bool, as_json: bool) -> None:
    systems = [word.strip() for word in (task.pop("connectionId", None) or "").split(",")]
    if task:
        raise BadInput("--preset takes only --on and --dry-run. Edit its tasks afterwards.")
    result = client().call(
        "add-preset", preset=preset, connections=list(filter(None, systems)), dryRun=dry_run
    )
    if as_json:
        print_json(result)
    elif dry_run:
        for preview in result["previews"]:
            views.show_preview(preview)
    else:
        if result["added"]:
            views.show_tasks(result["added"])
        say(f"Added {counted(len(result['added']), 'task(s)')}; {result['unchanged']} were there.")
        for system, role in result["roles"].items():
            say(f"{system.upper()} is taken for a {role} system, and the priorities follow that.")
    for system, types in result["cannot"].items():
        say(f"{system.upper()}'s connection cannot serve {', '.join(types)}.")
        say(f"To see what one needs: heartbeat look {types[0]} --on {system}")
    for id, why in result["refused"].items():
        warn(f"{id} was left out: {why}")
    if any(preview["error"] for preview in result.get("previews", ())):
        raise typer.Exit(1)


@command(fields.options)
def edit(
    task: TaskId,
    description: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A new description.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Change a task. What it has reported stays reported. An empty value unsets a field."""
    changes = fields.document(options, {}, unsets=True)
    if description is not None:
        changes["description"] = description or None
    result = client().call("edit", taskId=task, changes=changes)
    print_json(result) if as_json else _show_saved("Changed", result, changes)
