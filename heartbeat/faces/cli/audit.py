"""Commands that read the log. They need no service and no settings, and contact nothing."""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from events.model.errors import BadInput, Failure
from events.model.text import counted, one_line, plain
from heartbeat.faces.cli import views
from heartbeat.faces.cli.app import (
    AsJson,
    app,
    print_json,
    print_table,
    say,
    use_zone,
    when,
    workspace,
)
from heartbeat.workspace.folder import Workspace

Json = dict[str, Any]

_TIMES = "Such as '2 hours ago', 'yesterday 14:00', '3 March' or an ISO time."
Log = Annotated[
    Path | None, typer.Option("--log", metavar="FILE", help="Read this copy of a log instead.")
]
At = Annotated[str | None, typer.Option("--at", metavar="TIME", help=f"Else now. {_TIMES}")]
Since = Annotated[str | None, typer.Option("--from", "--since", metavar="TIME", help=_TIMES)]
Until = Annotated[
    str | None, typer.Option("--to", "--until", metavar="TIME", help="A day is included whole.")
]
Task = Annotated[str | None, typer.Option("--task", metavar="TASK", help="Only this task.")]
System = Annotated[
    str | None,
    typer.Option("--on", "--system", "--connection", metavar="SYSTEM", help="Only this system."),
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
    from heartbeat.operations import audit

    token = audit.progress.set(progress := _Progress())
    try:
        yield progress
    finally:
        audit.progress.reset(token)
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


@app.command()
def alerts(
    since: Since = None,
    until: Until = None,
    task: Task = None,
    system: System = None,
    kind: Annotated[
        str | None, typer.Option(help="finding, reminder, done, problem, recovery or digest.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Words in the alert or its findings.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="Only the newest so many.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print a report for an auditor.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write a .json, .csv or .html file."),
    ] = None,
    log: Log = None,
) -> None:
    """List past alerts with their deliveries, oldest first.

    Example: heartbeat alerts --from "1 March" --to "31 March" -o march.html
    """
    from events.audit.alerts import Filter, find_alerts
    from heartbeat.operations import audit
    from heartbeat.reports.report import Report
    from heartbeat.reports.spreadsheet import write_csv

    asked = [name for name, on in (("json", as_json), ("csv", as_csv), ("html", as_html)) if on]
    form = asked[0] if asked else output.suffix[1:].lower() if output else None
    if asked[1:] or form not in (None, "json", "csv", "html"):
        raise BadInput("Give one of --json, --csv and --html, or a file with such an ending.")
    content = io.StringIO(newline="")
    with _working(), audit.inquiry(_place(log), time.time()) as found:
        period, wanted = audit.alert_filters(
            found, since, until, Filter(task, system, kind, text, limit)
        )
        stories = find_alerts(found, period, wanted)
        use_zone(found.zone)
        table = [_row(story.json()) for story in stories if form is None]
        if form == "html":
            content.write(Report(found, period, wanted, stories, found.now).html())
    listed = (story.json() for story in stories)
    if form is None:
        headings = ("raised", "id", "kind", "system", "task", "title")
        return print_table(headings, table) if table else say("No alerts.")
    if form == "json" and not output:
        return print_json(list(listed))
    if form == "json":
        json.dump(list(listed), content)
    elif form == "csv":
        write_csv(listed, content)
    if output:  # Excel reads UTF-8 only after a byte order mark
        output.write_bytes(content.getvalue().encode("utf-8-sig" if form == "csv" else "utf-8"))
        return say(f"Wrote {counted(len(stories), 'alert(s)')} to {output}")
    return _print_raw([content.getvalue().encode()])


def _row(alert: Json) -> tuple[str, ...]:
    bad = [d for d in alert["deliveries"] if d["outcome"] in ("pending", "refused")]
    title = alert["title"] + "".join(f" [{d['channel']}: {d['outcome']}]" for d in bad)
    system, task = (alert["connectionId"] or "-").upper(), alert["taskId"] or "-"
    return when(alert["raisedAt"]), alert["id"], alert["kind"], system, task, title


@app.command()
def events(
    since: Since = None,
    until: Until = None,
    type: Annotated[
        str | None, typer.Option(metavar="TYPES", help="Such as checked,alert-raised.")
    ] = None,
    after: Annotated[
        int, typer.Option(min=0, max=2**62, metavar="N", help="Only those after this position.")
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="It is JSON Lines either way.")] = False,
    log: Log = None,
) -> None:
    """Print the raw log as JSON Lines, each event with its position and hash."""
    from heartbeat.operations import audit

    with audit.inquiry(_place(log), time.time()) as found:
        lines = audit.event_lines(found, since, until, after, type)
        _print_raw(lines)


def _print_raw(chunks: Iterable[bytes]) -> None:
    """Byte for byte to a pipe or a file. A terminal gets nothing that it would obey."""
    if sys.stdout.isatty():
        chunks = (plain(chunk.decode(errors="replace")).encode() for chunk in chunks)
    sys.stdout.buffer.writelines(chunks)


@app.command()
def why(
    id: Annotated[str, typer.Argument(metavar="TASK|ALERT", help="A task's or an alert's id.")],
    at: At = None,
    as_json: AsJson = False,
    log: Log = None,
) -> None:
    """Say why a task did or did not alert, or tell an alert's whole story.

    Example: heartbeat why task-st22-dumps --at "3 March 14:00"
    """
    result = _ask("why", log, id=id, at=at)
    print_json(result) if as_json else say(result["explanation"])


@app.command()
def replay(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Only this task.")] = None,
    at: At = None,
    since: Since = None,
    until: Until = None,
    only_task: Annotated[str | None, typer.Option("--task", hidden=True)] = None,
    system: System = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=N", help="Try a cooldownMinutes or alertThreshold."),
    ] = None,
    as_json: AsJson = False,
    log: Log = None,
) -> None:
    """Show things as they were (--at), a timeline (--from, --to), or a what-if (--set).

    Example: heartbeat replay --set cooldownMinutes=60 task-st22-dumps
    """
    task = task or only_task
    if at and (since or until or changes or task or system):
        raise BadInput("--at shows the whole watchlist at one time, and takes no other filter.")
    if changes:
        if not task or system or not all("=" in change for change in changes):
            raise BadInput("Write it like: heartbeat replay --set cooldownMinutes=60 TASK")
        fields = dict(change.split("=", 1) for change in changes)
        result = _ask("what-if", log, taskId=task, changes=fields, since=since, until=until)
        return print_json(result) if as_json else _show_what_if(result)
    if since or until or task or system:
        from heartbeat.operations import audit

        with audit.inquiry(_place(log), time.time()) as found:
            entries = audit.timeline_entries(found, since, until, task, system)
            use_zone(found.zone)
            return _print_array(entries) if as_json else _show_timeline(entries)
    result = _ask("replay", log, at=at)
    if as_json:
        return print_json(result)
    say(f"As it was at {when(result['at'])}\n")
    views.show_status(result["status"])
    if result["tasks"]:
        print()
        views.show_tasks(result["tasks"])
    return None


def _print_array(values: Iterable[Json]) -> None:
    print("[", end="")
    for place, value in enumerate(values):
        print("," if place else "", json.dumps(value), sep="\n", end="")
    print("]")


def _show_timeline(entries: Iterable[Json]) -> None:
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


@app.command()
def verify(
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="A hash kept elsewhere, to find in the chain."),
    ] = None,
    as_json: AsJson = False,
    log: Log = None,
) -> None:
    """Check the hash chain and the snapshots, and print the head hash. Exit 1 if damaged."""
    result = _ask("verify", log, head=head)
    if as_json:
        print_json(result)
    elif result["ok"]:
        say(
            f"The log is intact: {result['events']:,} events,"
            f" {counted(result['snapshots'], 'snapshot(s)')},"
            f" {counted(result['archives'], 'archive(s)')}."
            f" It ends at {result['lastEventAt']}."
        )
        if head:
            say(
                f"That is the hash of event {result['headPosition']}. Nothing up to it has changed."
            )
        say(f"Head: {result['head']}")
    else:
        say("\n".join(result["problems"]))
        say(f"The chain holds up to event {result['events']}, whose hash is {result['head']}")
    if not result["ok"]:
        raise typer.Exit(1)


@app.command()
def backup(
    to: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, or a folder.")],
    as_json: AsJson = False,
    log: Log = None,
) -> None:
    """Copy the log and its archives, even while the service runs."""
    from heartbeat.operations import storage
    from heartbeat.operations.audit import require_log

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


@app.command()
def archive(
    before: Annotated[str, typer.Option(metavar="DATE", help=_TIMES)], as_json: AsJson = False
) -> None:
    """Move old events to compressed files beside the log. Every audit command still reads them."""
    from heartbeat.operations import audit, storage

    audit.require_log(place := workspace())
    with audit.inquiry(place, time.time()) as found:
        cutoff = found.time(before)
    with place.lock("archive") as ours, _working() as progress:
        if not ours:
            raise Failure("Another `heartbeat archive` is at work here.")
        result = storage.archive(place.log, cutoff, progress)
    if as_json:
        return print_json(result)
    if not result["events"]:
        return say("The log holds no event before then that is still to be archived.")
    keys = ("archiveBytes", "logBytesBefore", "logBytes")
    packed, was, now = (f"{result[key] / 1e6:,.1f} MB" for key in keys)
    return say(
        f"Moved {result['events']:,} events to {counted(len(result['files']), 'file(s)')}"
        f" of {packed} in {place.data}. The log went from {was} to {now}."
    )
