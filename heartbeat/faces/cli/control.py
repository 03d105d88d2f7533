"""Commands for the service as a whole."""

import sys
import time
from typing import Annotated

import typer

from events.model.errors import BadInput
from heartbeat.faces.cli import views
from heartbeat.faces.cli.app import AsJson, app, client, print_json, say, warn, workspace


@app.command()
def run() -> None:
    """Run the service in the foreground, until Ctrl+C or SIGTERM."""
    from heartbeat.faces import serve

    serve.run(workspace())


@app.command()
def start(as_json: AsJson = False) -> None:
    """Start the service in the background."""
    result = client().start()
    if as_json:
        return print_json(result)
    word = "Already running" if result["wasRunning"] else "Started"
    say(f"{word}, as process {result['pid']}. It prints to {workspace().output}")
    return views.show_status(result)


@app.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the service, and wait until it has."""
    result = client().stop()
    print_json(result) if as_json else say("Stopped." if result["wasRunning"] else "Not running.")


@app.command()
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


@app.command()
def pause(as_json: AsJson = False) -> None:
    """Hold all checks until `resume`. Reminders still fire."""
    result = client().call("pause")
    print_json(result) if as_json else say("Paused. Lift it with: heartbeat resume")


@app.command()
def resume(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A connection, a task, or `model`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Lift a pause. A refused logon is lifted only by its connection's id."""
    result = client().call("resume", id=id)
    if as_json:
        return print_json(result)
    resumed = ", ".join(result["resumed"]).replace(":", " ")
    say(f"Resumed {resumed}." if resumed else "Nothing to resume.")
    for system in result["connections"]:
        if system["state"] == "logon-refused" or (id is None and system.get("logonInDoubt")):
            warn(f"Once its password is right, run: heartbeat resume {system['id']}")
    return warn(f"Checks still rest: {result['reason']}.") if result["reason"] else None


@app.command()
def trigger(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Else all tasks.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check now, whatever the hour or an auto-pause. Exit 1 if a check failed."""
    asker = client(as_json)
    result = asker.call("trigger", taskId=task)
    print_json(result) if as_json else views.show_trigger(result, with_alerts=asker.served)
    if result["failed"]:
        raise typer.Exit(1)


@app.command()
def silence(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Or use --on.")] = None,
    on: Annotated[
        list[str] | None, typer.Option(metavar="SYSTEM", help="A system, or a pattern: 'prd*'.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option("--until", "--for", metavar="WHEN", help="2h, 'tomorrow 6am' or an ISO time."),
    ] = None,
    reason: Annotated[str, typer.Option(help="Why, for the audit.")] = "",
    end: Annotated[str | None, typer.Option(metavar="ID", help="End a silence early.")] = None,
    as_json: AsJson = False,
) -> None:
    """Hold findings during maintenance. They go out when it ends.

    Example: heartbeat silence --on 'prd*' --for 2h --reason "kernel patch"
    """
    if end and (task or on or until or reason):
        raise BadInput("--end takes only the id of the silence.")
    if end:
        result = client().call("end-silence", id=end)
    elif until:
        result = client().call(
            "silence", until=until, reason=reason, taskId=task, connections=on or []
        )
    else:
        raise BadInput("A silence needs an end: give --for or --until.")
    word = "Ended silence" if end else "Silence"
    print_json(result) if as_json else say(f"{word} {views.describe_silence(result)}")
