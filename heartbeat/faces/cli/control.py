"""Commands for the service as a whole."""

import sys
import time
from typing import Annotated, Any

import typer

from events.model import subjects
from events.model.errors import BadInput
from heartbeat.faces.cli import views
from heartbeat.faces.cli.app import AsJson, client, print_json, say, warn, workspace
from heartbeat.faces.cli.commands import command, options_of
from heartbeat.workspace.folder import Workspace


@command()
def run() -> None:
    """Run the service in the foreground, until Ctrl+C or SIGTERM."""
    serve_in(workspace())


def serve_in(space: Workspace) -> None:
    from heartbeat.faces import serve

    serve.run(space)


@command()
def start(as_json: AsJson = False) -> None:
    """Start the service in the background."""
    result = client().start()
    if as_json:
        return print_json(result)
    word = "Already running" if result["wasRunning"] else "Started"
    say(f"{word}, as process {result['pid']}. It prints to {workspace().output}")
    return views.show_status(result)


@command()
def stop(as_json: AsJson = False) -> None:
    """Stop the service, and wait until it has."""
    result = client().stop()
    print_json(result) if as_json else say("Stopped." if result["wasRunning"] else "Not running.")


@command()
def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, until Ctrl+C.")] = False,
    line: Annotated[
        bool, typer.Option("--line", help="One line for a prompt or bar; empty when stopped.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show how the service and each system are doing."""
    asker, shown = client(), None
    while True:
        quick = line and not as_json and not asker.is_running()
        result = {"state": "stopped"} if quick else asker.call("status")
        if (view := views.status_line(result) if line and not as_json else result) != shown:
            shown = view
            if as_json:
                print_json(result)
            elif line:
                print(view, end="\n" if view or watch else "")
            else:
                if watch:
                    print("\x1b[H\x1b[2J" if sys.stdout.isatty() else "", end="")
                views.show_status(result)
            sys.stdout.flush()
        if not watch:
            return
        time.sleep(1)


@command(options_of("resume"))
def resume(as_json: AsJson = False, **params: Any) -> None:
    """Lift a pause. A refused logon is lifted only by its connection's id."""
    result = client().call("resume", **params)
    if as_json:
        return print_json(result)
    resumed = ", ".join(map(subjects.in_words, result["resumed"]))
    say(f"Resumed {resumed}." if resumed else "Nothing to resume.")
    for system in result["connections"]:
        if system["state"] == "logon-refused" or (not params and system.get("logonInDoubt")):
            warn(f"Once its password is right, run: heartbeat resume {system['id']}")
    return warn(f"Checks still rest: {result['reason']}.") if result["reason"] else None


@command(options_of("trigger"))
def trigger(as_json: AsJson = False, **params: Any) -> None:
    """Check now, whatever the hour or an auto-pause. Exit 1 if a check failed."""
    asker = client(as_json)
    result = asker.call("trigger", **params)
    print_json(result) if as_json else views.show_trigger(result, with_alerts=asker.served)
    if result["failed"]:
        raise typer.Exit(1)


@command(options_of("silence"))
def silence(
    end: Annotated[str | None, typer.Option(metavar="ID", help="End or call off one.")] = None,
    as_json: AsJson = False,
    **params: Any,
) -> None:
    """Hold findings during maintenance. They go out when it ends.

    \b
    heartbeat silence --on 'prd*' --for 2h --reason "kernel patch"
    heartbeat silence --on prd100 --from "saturday 22:00" --until 06:00 --reason upgrade
    """
    if end and params:
        raise BadInput("--end takes only the id of the silence.")
    if end:
        result = client().call("end-silence", id=end)
    elif "until" in params:
        result = client().call("silence", **{"reason": ""} | params)
    else:
        raise BadInput("A silence needs an end: give --for or --until.")
    word = "Ended silence" if end else "Silence"
    print_json(result) if as_json else say(f"{word} {views.describe_silence(result)}")
