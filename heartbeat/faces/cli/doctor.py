"""Commands for finding out what can be checked, and what stands in the way."""

import sys
from itertools import groupby
from typing import Annotated, Any

import typer

from events.model import subjects
from events.model.errors import BadInput, Failure, suggest
from events.model.text import counted, one_line
from heartbeat.faces.cli.app import AsJson, print_json, print_table, say, workspace
from heartbeat.faces.cli.commands import command, options_of
from heartbeat.faces.cli.fields import OPTIONS
from heartbeat.faces.client import Client

_MARKS = {"ok": "ok", "warning": "WARN", "failed": "FAIL"}


@command(options_of("doctor"))
def doctor(as_json: AsJson = False, **params: Any) -> None:
    """Test every connection, right, task, model and channel. Exit 1 if one fails."""
    result = _examine(params)
    print_json(result) if as_json else _show(result)
    if not result["ok"]:
        raise typer.Exit(1)


def _examine(params: dict[str, Any]) -> Any:
    """What keeps any command from running is one more thing to report."""
    from heartbeat.operations.doctor import Result, report

    space = workspace()
    if not space.is_set_up():
        detail, fix = f"Nothing is set up in {space.root}.", "Run: heartbeat init"
        return report([Result("files", "read", "failed", detail, fix)])
    try:
        # Its warnings are about the files, which the report covers.
        return Client(space, "cli", sys.stderr, lambda warning: None).call("doctor", **params)
    except (BadInput, Failure) as error:
        fix = "Correct that, and run this again: nothing else could be tested."
        return report([Result("files", "read", "failed", str(error), fix)])


def _show(report: dict[str, Any]) -> None:
    width = max(len(result["test"]) for result in report["results"])
    for subject, results in groupby(report["results"], key=lambda result: result["subject"]):
        about = subjects.about(subject)
        say(
            about.name.upper()
            if about.connection
            else one_line(f"{about.kind.title()} {about.name}")
        )
        for result in results:
            say(f"  {_MARKS[result['outcome']]:5} {result['test']:{width}}  {result['detail']}")
            if result["fix"]:
                say(f"{'':{width + 10}}Fix: {one_line(result['fix'])}")
    say(f"\n{counted(report['failed'], 'failure(s)')}, {counted(report['warned'], 'warning(s)')}.")


@command()
def checks(
    type: Annotated[str | None, typer.Argument(metavar="[TYPE]", help="One, in full.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the built-in checks, with their filters and the SAP rights that they need."""
    from msgspec import to_builtins

    from heartbeat.checks.catalog import CATALOG, MORNING

    if type is not None and type.lower() not in CATALOG:
        raise BadInput(f'"{one_line(type, 60)}" is not a type of check.{suggest(type, CATALOG)}')
    morning = {task["check"]["type"] for task in MORNING}
    listed: list[dict[str, Any]] = [
        {
            "type": check.type,
            "description": check.description,
            "category": check.category,
            "fields": [to_builtins(field) | {"kind": field.kind} for field in check.fields],
            "tables": check.tables,
            "rights": check.rights,
            "morning": check.type in morning,
            "private": check.private,
            "restsOn": check.rests_on,
            "transactions": check.transactions,
        }
        for check in ([CATALOG[type.lower()]] if type else CATALOG.values())
    ]
    if as_json:
        return print_json(listed[0] if type else listed)
    if type:
        return _show_check(listed[0])
    print_table(
        ("type", "morning", "rests on", "finds"),
        (
            (c["type"], "yes" if c["morning"] else "", c["restsOn"], c["description"])
            for c in listed
        ),
    )
    return say("\nFor filters and rights: heartbeat checks TYPE")


def _show_check(check: dict[str, Any]) -> None:
    options = {option.key: option.flags for option in OPTIONS}
    say(f"{check['type']}: {check['description']}\n")
    print_table(
        ("filter", "option", "default", "meaning"),
        (
            (
                field["name"],
                options.get(f"check.{field['name']}", f"--set check.{field['name']}=..."),
                "required" if field["required"] else field["default"],
                field["help"],
            )
            for field in check["fields"]
        ),
    )
    say("\n  ".join(["\nThe SAP user needs:", *check["rights"]]))
    say(f"\nIt rests on {check['restsOn']}, and has never met a real system.")
    say(f"\nAdd it: heartbeat add --check {check['type']} --on SYSTEM")
