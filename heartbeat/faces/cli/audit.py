"""Commands that read the log. They need no service and no settings, and contact nothing."""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from events.model.errors import BadInput, Failure
from events.model.policy import CONSOLE
from events.model.text import counted, one_line, plain
from heartbeat.faces.cli import views
from heartbeat.faces.cli.app import (
    AsJson,
    print_json,
    print_table,
    say,
    use_zone,
    when,
    workspace,
)
from heartbeat.faces.cli.commands import command, options_of
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from events.audit.alerts import DeliveryJson, StoryJson
    from events.audit.timeline import Entry
    from heartbeat.operations.inquiry import Inquiry

Json = dict[str, Any]

_TIMES = "Such as '2 hours ago', 'yesterday 14:00', '3 March' or an ISO time."
Log = Annotated[
    Path | None, typer.Option("--log", metavar="FILE", help="Read this copy of a log instead.")
]


class _Progress:
    """On a terminal, and only once the work has taken a second."""

    def __init__(self) -> None:
        self._due, self._shown = time.monotonic() + 1, False

    def __call__(self, done: int, total: int) -> None:
        if sys.stderr.isatty() and time.monotonic() >= self._due:
            self._due, self._shown = time.monotonic() + 0.2, True
            print(f"\rWorking: {done / total:4.0%}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._shown:
            print(f"\r{'':14}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def _working() -> Iterator[_Progress]:
    from heartbeat.operations import inquiry

    token = inquiry.progress.set(progress := _Progress())
    try:
        yield progress
    finally:
        inquiry.progress.reset(token)
        progress.clear()


def _place(log: Path | None) -> Workspace:
    place = workspace()
    if log:
        place.log = log / place.log.name if log.is_dir() else log
        if not place.log.is_file():
            raise BadInput(f"There is no log at {place.log}.")
    return place


def _ask(name: str, log: Path | None, **params: Any) -> Any:
    from heartbeat.operations.dispatch import perform_audit

    with _working():
        result = perform_audit(_place(log), name, params, time.time())
    use_zone(result.get("timezone", "UTC"))
    return result


@contextmanager
def _inquiry(log: Path | None) -> Iterator["Inquiry"]:
    """For an answer that is too long to be one result."""
    from heartbeat.operations.inquiry import inquiry

    with inquiry(_place(log), time.time()) as found:
        yield found


def _arguments(operation: str, params: Json) -> Json:
    from heartbeat import operations

    return operations.find(operation).bind(params)


@command(options_of("alerts"))
def alerts(
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print a report for an auditor.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write a .json, .csv or .html file."),
    ] = None,
    log: Log = None,
    **params: Any,
) -> None:
    """List past alerts with their deliveries, oldest first.

    Example: heartbeat alerts --from "1 March" --to "31 March" -o march.html
    """
    from events.audit.alerts import find_alerts
    from heartbeat.operations import audit
    from heartbeat.reports.report import Report

    form = _form({"json": as_json, "csv": as_csv, "html": as_html}, output)
    with _working(), _inquiry(log) as found:
        period, wanted = audit.alert_filters(found, **_arguments("alerts", params))
        stories = find_alerts(found, period, wanted)
        use_zone(found.zone)
        html = Report(found, period, wanted, stories, found.now).html() if form == "html" else ""
    listed = [story.json() for story in stories]
    if form is None:
        headings = ("raised", "id", "kind", "system", "task", "deliveries", "title")
        return print_table(headings, map(_row, listed)) if listed else say("No alerts.")
    if form == "json" and not output:
        return print_json(listed)
    content = html or _as_text(listed, form)
    if output is None:
        return _print_raw([content.encode()])
    # Excel reads UTF-8 only after a byte order mark.
    output.write_bytes(content.encode("utf-8-sig" if form == "csv" else "utf-8"))
    return say(f"Wrote {counted(len(stories), 'alert(s)')} to {output}")


def _form(flags: dict[str, bool], output: Path | None) -> str | None:
    asked = [form for form, is_set in flags.items() if is_set]
    if output and not asked:
        asked = [output.suffix[1:].lower()]
    if len(asked) > 1 or not flags.keys() >= set(asked):
        raise BadInput("Give one of --json, --csv and --html, or a file with such an ending.")
    return asked[0] if asked else None


def _as_text(listed: "list[StoryJson]", form: str) -> str:
    from heartbeat.reports.spreadsheet import write_csv

    if form == "json":
        return json.dumps(listed)
    content = io.StringIO(newline="")
    write_csv(listed, content)
    return content.getvalue()


def _row(alert: "StoryJson") -> tuple[str, ...]:
    channels = [d for d in alert["deliveries"] if d["channel"] != CONSOLE]
    deliveries = ", ".join(map(_delivery, channels)) or "not delivered"
    system, task = (alert["connectionId"] or "-").upper(), alert["taskId"] or "-"
    return (
        when(alert["raisedAt"]),
        alert["id"],
        alert["kind"],
        system,
        task,
        deliveries,
        alert["title"],
    )


def _delivery(delivery: "DeliveryJson") -> str:
    outcome = "waiting" if "waitsFor" in delivery else delivery["outcome"]
    return f"{delivery['channel']}: {outcome}"


@command(options_of("events", but=["limit"]))
def events(
    as_json: Annotated[bool, typer.Option("--json", help="It is JSON Lines either way.")] = False,
    log: Log = None,
    **params: Any,
) -> None:
    """Print the raw log as JSON Lines, each event with its position and hash."""
    from heartbeat.operations import audit

    arguments = _arguments("events", params)
    del arguments["limit"]
    with _inquiry(log) as found:
        _print_raw(audit.event_lines(found, **arguments))


def _print_raw(chunks: Iterable[bytes]) -> None:
    """Byte for byte to a pipe or a file. A terminal gets nothing that it would obey."""
    if sys.stdout.isatty():
        chunks = (plain(chunk.decode(errors="replace")).encode() for chunk in chunks)
    sys.stdout.buffer.writelines(chunks)


@command(options_of("why", but=["shared"]))
def why(as_json: AsJson = False, log: Log = None, **params: Any) -> None:
    """Say why a task did or did not alert, or who was told of something, and when.

    \b
    heartbeat why task-st22-dumps --at "3 March 14:00"
    heartbeat why ZBILLING_RUN
    heartbeat why prd100 --at yesterday
    """
    result = _ask("why", log, **params)
    print_json(result) if as_json else say(result["explanation"])


def _replay_options() -> dict[str, Any]:
    return options_of("replay")() | options_of("timeline", but=["after", "limit"])()


@command(_replay_options)
def replay(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Only this task.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=N", help="Try a cooldownMinutes or alertThreshold."),
    ] = None,
    as_json: AsJson = False,
    log: Log = None,
    **params: Any,
) -> None:
    """Show things as they were (--at), a timeline (--from, --to), or a what-if (--set).

    Example: heartbeat replay --set cooldownMinutes=60 task-st22-dumps
    """
    if task:
        params["taskId"] = task
    is_narrowed = bool(params.keys() - {"at"})
    if "at" in params and (is_narrowed or changes):
        raise BadInput("--at shows the whole watchlist at one time, and takes no other filter.")
    if changes:
        _what_if(changes, params, log, as_json)
    elif is_narrowed:
        _timeline(params, log, as_json)
    else:
        _as_it_was(params, log, as_json)


def _what_if(changes: list[str], params: Json, log: Path | None, as_json: bool) -> None:
    is_sound = all("=" in change for change in changes)
    if not is_sound or "taskId" not in params or "connection" in params:
        raise BadInput("Write it like: heartbeat replay --set cooldownMinutes=60 TASK")
    fields = dict(change.split("=", 1) for change in changes)
    result = _ask("what-if", log, changes=fields, **params)
    print_json(result) if as_json else _show_what_if(result)


def _timeline(params: Json, log: Path | None, as_json: bool) -> None:
    from heartbeat.operations import audit

    arguments = _arguments("timeline", params)
    del arguments["limit"]
    with _inquiry(log) as found:
        entries = audit.timeline_entries(found, **arguments)
        use_zone(found.zone)
        _print_array(entries) if as_json else _show_timeline(entries)


def _as_it_was(params: Json, log: Path | None, as_json: bool) -> None:
    result = _ask("replay", log, **params)
    if as_json:
        return print_json(result)
    say(f"As it was at {when(result['at'])}\n")
    views.show_status(result["status"])
    if result["tasks"]:
        print()
        views.show_tasks(result["tasks"])
    return None


def _print_array(values: Iterable[object]) -> None:
    print("[", end="")
    for place, value in enumerate(values):
        print("," if place else "", json.dumps(value), sep="\n", end="")
    print("]")


def _show_timeline(entries: "Iterable[Entry]") -> None:
    entry = None
    for entry in entries:
        about = " ".join(filter(None, [(entry["connectionId"] or "").upper(), entry["taskId"]]))
        say(f"{when(entry['at'])}  {one_line(about)}{': ' if about else ''}{entry['text']}")
    if entry is None:
        say("Nothing is recorded for that time.")


def _show_what_if(result: Json) -> None:
    recorded, tried = result["recorded"], result["alerts"]
    sides: dict[tuple[str, str], list[str]] = {}
    for side, listed in enumerate((recorded, tried)):
        for alert in listed:
            sides.setdefault((alert["raisedAt"], alert["title"]), ["-", "-"])[side] = "yes"
    if sides:
        keys = sorted(sides, key=lambda key: key[0].rstrip("Z"))
        rows = ((when(at), *sides[at, title], title) for at, title in keys)
        print_table(("raised", "recorded", "what if", "title"), rows)
        print()
    fields = " and ".join(f"{key} = {value}" for key, value in result["changes"].items())
    before, after = (sum(alert["count"] for alert in listed) for listed in (recorded, tried))
    say(
        f"With {fields}, {result['taskId']} would have raised {counted(len(tried), 'alert(s)')}"
        f" with {counted(after, 'finding(s)')}. It did raise {len(recorded)}, with {before}."
    )
    if left := result["unreported"]:
        say(f"{counted(left, 'finding(s)')} would still be held, or below the threshold.")


@command(options_of("verify"))
def verify(as_json: AsJson = False, log: Log = None, **params: Any) -> None:
    """Check the hash chain and the snapshots, and print the head hash. Exit 1 if damaged."""
    result = _ask("verify", log, **params)
    if as_json:
        print_json(result)
    elif result["ok"]:
        say(
            f"The log is intact: {result['events']:,} events,"
            f" {counted(result['snapshots'], 'snapshot(s)')},"
            f" {counted(result['archives'], 'archive(s)')}."
            f" It ends at {result['lastEventAt']}."
        )
        if "head" in params:
            say(
                f"That is the hash of event {result['headPosition']}. Nothing up to it has changed."
            )
        say(f"Head: {result['head']}")
    else:
        say("\n".join(result["problems"]))
        say(f"The chain holds up to event {result['events']}, whose hash is {result['head']}")
    if not result["ok"]:
        raise typer.Exit(1)


@command()
def backup(
    to: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, or a folder.")],
    as_json: AsJson = False,
    log: Log = None,
) -> None:
    """Copy the log and its archives, even while the service runs."""
    from heartbeat.operations import storage
    from heartbeat.operations.inquiry import require_log

    require_log(place := _place(log))
    with _working() as progress:
        result = storage.backup(place.log, to, progress)
    if as_json:
        return print_json(result)
    archives = len(result["archives"])
    beside = f", with {counted(archives, 'archive(s)')} beside it" if archives else ""
    return say(
        f"Copied {result['events']:,} events to {result['file']}{beside}.\nHead: {result['head']}"
    )


@command()
def archive(
    before: Annotated[str, typer.Option(metavar="DATE", help=_TIMES)], as_json: AsJson = False
) -> None:
    """Move old events to compressed files beside the log. Every audit command still reads them."""
    from heartbeat.operations import storage
    from heartbeat.operations.inquiry import require_log

    place = workspace()
    require_log(place)
    with _inquiry(None) as found:
        cutoff = found.time(before)
    with place.lock("archive") as ours, _working() as progress:
        if not ours:
            raise Failure("Another `heartbeat archive` is at work here.")
        result = storage.archive(place.log, cutoff, progress)
    if as_json:
        return print_json(result)
    if not result["events"]:
        return say("The log holds no event before then that is still to be archived.")
    sizes = (result["archiveBytes"], result["logBytesBefore"], result["logBytes"])
    packed, was, now = (f"{size / 1e6:,.1f} MB" for size in sizes)
    return say(
        f"Moved {result['events']:,} events to {counted(len(result['files']), 'file(s)')}"
        f" of {packed} in {place.data}. The log went from {was} to {now}."
    )
