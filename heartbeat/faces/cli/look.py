"""The command that asks SAP once."""

from typing import Annotated, Any

import typer

from events.model.text import one_line
from heartbeat.faces.cli import fields
from heartbeat.faces.cli.app import AsJson, client, print_json, say, when
from heartbeat.faces.cli.commands import command, options_of

_OWN = ("connections", "since", "until", "limit")


def _options() -> dict[str, Any]:
    return options_of("look", but=("check", "shared"))() | fields.filter_options()


@command(_options)
def look(
    check: Annotated[str, typer.Argument(metavar="CHECK", help="See: heartbeat checks")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show what a check finds in SAP right now, and change nothing.

    \b
    heartbeat look dumps --on prd100 --since today
    heartbeat look jobs-failed --name 'ZFI*'
    heartbeat look transport-released --transport DEVK900001
    """
    params = {name: options.pop(name) for name in _OWN if name in options}
    written = fields.document(options, {"check": {"type": check}}, unsets=False)
    results = client(as_json).call("look", check=written["check"], **params)
    print_json(results) if as_json else show_looks(results)
    if any(result["error"] for result in results):
        raise typer.Exit(1)


def show_looks(results: list[dict[str, Any]]) -> None:
    for result in results:
        period = f" since {when(result['since'])}" if result["since"] else ""
        period += f" until {when(result['until'])}" if result["until"] else ""
        found = f"{'at least ' if result['cut'] else ''}{result['count']:,} found"
        outcome = result["note"] if result["note"] and not result["count"] else found
        if result["error"]:
            outcome = f"could not look. {result['error']}"
        say(
            one_line(f"{result['connectionId'].upper()}, {result['checkLabel']}{period}: {outcome}")
        )
        for finding in result["findings"]:
            say(f"- {one_line(_line(finding))}")
            if finding["why"]:
                say(f"  Why: {one_line(finding['why'], 1000)}")
        if result["findings"] and result["count"] > len(result["findings"]):
            say("For more, give --limit or --json.")


def _line(finding: dict[str, Any]) -> str:
    """Some summaries go on from their title."""
    title, summary = finding["title"], str(finding["summary"])
    names = [word for word in title.split() if not word.islower()]
    is_whole = all(word.rstrip(".,") in summary for word in names)
    return summary if is_whole else f"{title}: {summary}"
