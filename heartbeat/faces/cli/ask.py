"""Commands for plain language: from a shell, and from an assistant over MCP."""

from typing import Annotated, Any

import typer

from events.model.errors import BadInput, Question
from heartbeat.faces.actions import carry_out, is_in_vain
from heartbeat.faces.cli import incidents, look, views
from heartbeat.faces.cli.app import AsJson, client, print_json, say, warn, workspace
from heartbeat.faces.cli.commands import command
from heartbeat.faces.client import Client

Json = dict[str, Any]

ALERTS_SHOWN = 50
_VERBS = {
    "add_task": "Added",
    "update_task": "Changed",
    "remove_task": "Removed",
    "enable_task": "Enabled",
    "disable_task": "Disabled",
}


@command()
def mcp() -> None:
    """Serve MCP on standard input and output, for Copilot, Claude or any other client."""
    import asyncio

    from heartbeat.faces.mcp.server import serve

    asyncio.run(serve(workspace()))


@command()
def ask(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what was understood, and change nothing.")
    ] = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --dry-run: as if asked at this time.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what you want, in plain English. Exit 2 if it has a question.

    \b
    heartbeat ask "Any dumps today in DEV?"
    heartbeat ask "Monitor DEV for new dumps"
    heartbeat ask "Remind me tomorrow at 10am to review the batch job"
    heartbeat ask "Silence PRD for 2 hours because of the upgrade"
    """
    if now is not None and not dry_run:
        raise BadInput("--now goes with --dry-run.")
    asker = client(as_json, "ask")
    plan = asker.call("understand", text=" ".join(words), now=now)
    steps, only = plan.pop("steps", ()), plan.pop("only", None)
    if steps and not as_json:
        by = " by the model" if plan["by"] == "model" else ""
        say(f"Understood{by}: " + "\n  ".join(plan["understood"]))
    if steps and not dry_run:
        try:
            plan |= _carried_out(asker, plan["action"], steps, only)
        except Question as question:
            plan = {"action": "clarify", "question": str(question)}

    action, result = plan["action"], plan.get("result")
    if as_json:
        print_json(plan)
    elif action == "clarify" or dry_run:
        if "problem" in plan:
            say(f"It cannot be added: {plan['problem']}")
        say(plan.get("question", "Nothing was changed."))
    else:
        for each in plan.get("tasks", [result]):
            _show(action, each, asker)
    if result is not None and is_in_vain(asker, action):
        warn("The service is stopped, so nothing is checked or sent. Run: heartbeat start")
    if action == "look" and any(each["error"] for each in result or ()):
        raise typer.Exit(1)
    if action == "clarify" or (action == "trigger" and result and result["failed"]):
        raise typer.Exit(2 if action == "clarify" else 1)


def _carried_out(asker: Client, action: str, steps: list[Json], only: list[str] | None) -> Json:
    """Several steps give one result, as if there had been one."""
    limit = {"limit": ALERTS_SHOWN} if action == "history" else {}
    results = [carry_out(asker, action, step | limit) for step in steps]
    result = results[-1]
    if action == "history":
        result = sorted((a for alerts in results for a in alerts), key=lambda a: a["raisedAt"])
    elif action in ("open", "ack", "close"):
        result = [incident for some in results for incident in some]
    elif only is not None:
        wanted = set(only)
        result = [task for task in result if task["id"] in wanted]
    elif action in ("trigger", "resume"):
        for earlier in reversed(results[:-1]):
            for key in earlier.keys() & {"checked", "failed", "alerts", "errors", "resumed"}:
                result[key] = earlier[key] + result[key]
    several = {"tasks": results} if action == "add_task" and len(results) > 1 else {}
    return {"result": result} | ({"task": result} if action in _VERBS else {}) | several


def _show(action: str, result: Any, asker: Client) -> None:
    match action:
        case "remove_task" | "enable_task" | "disable_task":
            views.show_change(_VERBS[action], result)
        case "add_task" | "update_task":  # the echo has said the rest
            say(f"{_VERBS[action]} {result['id']}.")
            views.warn_about(result)
        case "list_tasks":
            views.show_tasks(result) if result else say("No such task is on the watchlist.")
        case "trigger":
            views.show_trigger(result, with_alerts=asker.served)
        case "history":
            for alert in result:
                views.show_alert(alert)
            if not result or len(result) >= ALERTS_SHOWN:
                say("For earlier ones: heartbeat alerts" if result else "No alerts.")
        case "silence":
            say(f"Silence {views.describe_silence(result)}")
        case "end_silence":
            say(f"Ended silence {views.describe_silence(result)}")
        case "stop":
            say("Stopped." if result["wasRunning"] else "Not running.")
        case "why":
            say(result["explanation"])
        case "look":
            look.show_looks(result)
        case "open":
            incidents.show_open(result)
        case "ack" | "close":
            incidents.show_changed("Acknowledged" if action == "ack" else "Closed", result)
        case "report":
            incidents.show_report(result)
        case _:
            views.show_status(result)
