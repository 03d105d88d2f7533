"""Commands and views for whoever is on call."""

from pathlib import Path
from typing import Annotated, Any

import typer

from events.model.errors import BadInput
from events.model.text import counted, one_line, with_system
from events.model.times import show_duration
from heartbeat.faces.cli.app import AsJson, client, print_json, print_table, say, warn, when
from heartbeat.faces.cli.commands import command, options_of

Json = dict[str, Any]

SYSTEMS_ABREAST = 6
LISTED = 50


@command(options_of("open"))
def open(as_json: AsJson = False, **params: Any) -> None:
    """Show what is wrong now, worst first."""
    asker = client()
    result = asker.call("open", **params)
    if as_json:
        return print_json(result)
    show_open(result)
    if not asker.served:
        warn("The service is stopped, so this is as it last was. Run: heartbeat start")
    return None


@command(options_of("ack"))
def ack(as_json: AsJson = False, **params: Any) -> None:
    """Say that you have an incident. It does not escalate, and its repeats are few.

    Example: heartbeat ack k3x9 --note "restarting the queue"
    """
    _change("ack", "Acknowledged", params, as_json)


@command(options_of("close"))
def close(as_json: AsJson = False, **params: Any) -> None:
    """End an incident. Its conditions stay quiet until they clear and return."""
    _change("close", "Closed", params, as_json)


def _change(operation: str, verb: str, params: Json, as_json: bool) -> None:
    asker = client()
    result = asker.call(operation, **params)
    if as_json:
        return print_json(result)
    show_changed(verb, result)
    if result and not asker.served:
        warn("The service is stopped, so no pager hears of this before the next start or trigger.")
    return None


@command(options_of("report"))
def report(
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write an .html file.")
    ] = None,
    as_json: AsJson = False,
    **params: Any,
) -> None:
    """The morning check: systems by checks, what is open, and what happened since the last one."""
    from heartbeat.reports import morning

    if output:
        if output.suffix.lower() not in (".html", ".htm"):
            raise BadInput("The file's name must end in .html. For JSON, use --json.")
        output.touch()  # before anything is signed
    result = client().call("report", **params)
    if output:
        output.write_text(morning.html(result, when), encoding="utf-8")
    if as_json:
        print_json(result)
    elif output:
        say(f"Wrote {output}. {morning.signatures(result, when)}")
    else:
        show_report(result)


def show_open(incidents: list[Json]) -> None:
    if not incidents:
        say("Nothing is open.")
        return
    print_table(("id", "system", "priority", "since", "who", "incident"), map(_row, incidents))


def _row(incident: Json) -> tuple[str, ...]:
    note = f' ("{incident["note"]}")' if "note" in incident else ""
    return (
        incident["id"],
        (incident["connectionId"] or "-").upper(),
        incident["priority"],
        when(incident["openedAt"]),
        incident.get("acknowledgedBy", "-"),
        incident["title"] + note,
    )


def show_changed(verb: str, incidents: list[Json]) -> None:
    for incident in incidents:
        title = with_system(incident["title"], incident["connectionId"])
        say(one_line(f"{verb} {incident['id']}: {title}"))
    if not incidents:
        say("Nothing is open there.")


def show_report(result: Json) -> None:
    from heartbeat.reports import morning

    say(f"Morning check at {when(result['at'])}, since {when(result['since'])}")
    results = morning.results_by_check(result["systems"])
    for start in range(0, len(result["systems"]), SYSTEMS_ABREAST):
        ids = [system["id"] for system in result["systems"][start : start + SYSTEMS_ABREAST]]
        print()
        rows = ([check, *(of.get(id, "-") for id in ids)] for check, of in results.items())
        print_table(("check", *ids), rows)
    print()
    show_open(result["open"][:LISTED])
    if result["open"][LISTED:]:
        say(f"And {len(result['open']) - LISTED:,} more. See: heartbeat open")
    say("\n".join(["", *map(one_line, _happened(result["happened"])), ""]))
    say(f"{morning.signatures(result, when)}\nHead: {result['head']}")


def _happened(result: Json) -> list[str]:
    resolved = result["resolved"]
    lines = [
        f"Since then: {counted(result['opened'], 'incident(s)')} opened, {len(resolved)} resolved,"
        f" {counted(result['alerts'], 'alert(s)')}, {result['notDelivered']} not delivered."
    ]
    for incident in resolved[-LISTED:]:
        title = with_system(incident["title"], incident["connectionId"])
        length = show_duration(incident["secondsToResolve"])
        lines.append(f"- {title} ({incident['id']}, {incident['resolution']} after {length})")
    for gap in result["gaps"]:
        system, length = gap["connectionId"].upper(), show_duration(gap["seconds"])
        lines.append(f"- {system}: {gap['state']} for {length}. {gap['cause']}")
    return lines
