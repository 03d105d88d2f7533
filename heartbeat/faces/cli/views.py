"""Results as people read them. Each takes what an operation returns."""

from collections.abc import Callable
from functools import partial
from typing import Any

from events.model import subjects
from events.model.text import counted, one_line
from heartbeat.faces.cli.app import print_table, say, warn, when

Json = dict[str, Any]

HEARTS = {"active": "❤️", "beating": "❤️ beat...", "paused": "❤️ zzz", "stopped": ""}


def status_line(status: Json) -> str:
    line = HEARTS[status["state"]]
    if status["state"] == "paused":
        line += f" ({status['reason']})"
    if line and status.get("openIncidents"):
        line += f" {status['openIncidents']} open"
    return line


def show_status(status: Json) -> None:
    state, hours = status["state"], status["activeHours"]
    head = status_line(status | {"openIncidents": 0})
    head = f"{head} {'' if state in ('paused', 'beating') else state}".strip()
    if status.get("openIncidents"):
        head += f", {counted(status['openIncidents'], 'incident(s)')} open. See: heartbeat open"
    say(head)
    if state == "stopped" and status["reason"]:
        say(f"When started it will rest: {status['reason']}")
    say(
        f"{counted(status['tasks'], 'task(s)')} ({status['enabledTasks']} enabled),"
        f" every {status['every']}, {f'active {hours}' if hours else 'at all hours'}"
        + (f", {status['findingsHeld']} findings held" if status["findingsHeld"] else "")
    )
    if status["connections"]:
        print()
        print_table(
            ("system", "state", "tasks", "last success", "error"),
            (
                (
                    c["id"].upper(),
                    _system_state(c),
                    c["tasks"],
                    when(c["lastSuccessAt"]),
                    c["error"],
                )
                for c in status["connections"]
            ),
        )
    lines = [f"Silence {describe_silence(silence)}" for silence in status["silences"]]
    for window in status.get("maintenance", ()):
        systems = ", ".join(window["connections"]).upper()
        lines.append(f"Maintenance {window['name']} on {systems}, for {window['length']},")
        lines[-1] += f" {_in_words(window)}"
    lines += [
        f"Channel {channel['name']} is owed {counted(channel['pending'], 'alert(s)')}"
        for channel in status["channels"]
        if channel["pending"]
    ]
    lines += [
        f"Channel {channel['name']} has {counted(channel['waiting'], 'repeat(s)')} waiting"
        for channel in status["channels"]
        if "waiting" in channel
    ]
    if unheard := status.get("alertsWithNoChannel"):
        lines.append(f"{counted(unheard, 'alert(s)')} reached nobody: no channel is there for that")
    if model := status["model"]:
        tokens = f"{model['tokensToday']:,} of {model['tokensPerDay']:,} tokens today"
        lines.append(f"Model {model['name']}: {model['state']}, {tokens}")
    problems = [
        p for p in status["problems"] if p["subject"] != subjects.FILES
    ]  # those were warnings
    lines += [
        one_line(f"Problem with {_named(p['subject'])}: {p['message']}") for p in problems[:20]
    ]
    lines += [f"And {len(problems) - 20} more problems"] if problems[20:] else []
    if lines:
        say("\n" + "\n".join(lines))
    for warning in status.get("warnings", ()):
        warn(warning)


def _system_state(system: Json) -> str:
    """Never "ok" while something is open."""
    words = [system["state"]]
    if system.get("sapcontrol", system["state"]) not in (system["state"], "not-checked"):
        words.append(f"sapcontrol {system['sapcontrol']}")
    if system.get("openIncidents"):
        words.append(f"{system['openIncidents']} open")
    return ", ".join(word for word in words if word != "ok") or "ok"


def _named(subject: subjects.Subject) -> str:
    about = subjects.about(subject)
    if about.kind == "recipient":
        return f"{about.detail} on channel {about.channel}"
    if about.kind in ("part", "connection"):
        return f"{about.detail} on {about.name.upper()}"
    return f"task {about.task}" if about.task else subjects.in_words(subject)


def describe_silence(silence: Json) -> str:
    what = silence["taskId"] or ", ".join(silence["connections"]).upper()
    start = f" from {when(silence['startAt'])}" if "startAt" in silence else ""
    return f"{silence['id']} on {what}{start} until {when(silence['until'])}: {silence['reason']}"


def _in_words(echo: Json) -> str:
    times = ", ".join(map(when, echo["next"]))
    return f"{echo['words']}. Next: {times}" if times else echo["words"]


def calendar_lines(task: Json) -> list[str]:
    verbs = {"repeats": "Repeats", "deadlines": "Due"}
    return [f"{verb} {_in_words(task[key])}" for key, verb in verbs.items() if key in task]


def show_tasks(tasks: list[Json]) -> None:
    if not tasks:
        say("The watchlist is empty. See: heartbeat add --help")
        return
    print_table(
        ("id", "system", "check", "state", "description"),
        (
            (
                t["id"],
                str(t.get("connectionId", "-")).upper(),
                t["checkType"] or "-",
                t["state"],
                _about(t),
            )
            for t in tasks
        ),
    )
    for task in tasks:
        warn_about(task)


def _about(task: Json) -> str:
    is_ahead = task["state"] == "scheduled" and "nextAt" in task
    due = f" ({when(task['nextAt'])})" if is_ahead else ""
    return f"{task.get('description', '')}{due}"


def warn_about(task: Json) -> None:
    for text in filter(None, [task.get("problem"), *task.get("warnings", ())]):
        warn(one_line(f"{task['id']}: {text}"))


def show_change(verb: str, task: Json) -> None:
    check = task["checkLabel"] or "invalid"
    system = f" on {task['connectionId'].upper()}" if task.get("connectionId") else ""
    say(one_line(f"{verb} {task['id']}: {task.get('description', '')} [{check}{system}]"))
    for key, word in (("startAt", "From"), ("expiresAt", "Until")):
        if key in task and not task.get("problem") and task["state"] != "removed":
            is_once = task["checkType"] == "reminder" and "repeats" not in task
            word = "At" if is_once and key == "startAt" else word
            say(f"{word} {when(task[key])} ({task[key]})")
    for line in calendar_lines(task) if task["state"] not in ("removed", "disabled") else ():
        say(line)
    if task.get("held") and task["state"] in ("removed", "disabled"):
        warn(f"{counted(task['held'], 'held finding(s)')} will go out only if the task returns.")
    warn_about(task)


def rule_lines(rules: list[Json]) -> list[str]:
    return [f'"{rule["instruction"]}" {rule["effect"]}' for rule in rules]


def show_task(task: Json) -> None:
    findings, plan, rules = task.pop("findings"), task.pop("plan"), task.pop("appliedByCode")
    width = max(map(len, task)) + 2
    for key, value in task.items():
        if key in ("repeats", "deadlines"):
            value = _in_words(value)
        elif isinstance(value, dict):
            value = ", ".join(f"{name}={item}" for name, item in value.items())
        for place, item in enumerate(value if isinstance(value, list) else [value]):
            shown = str(item).lower() if isinstance(item, bool) else one_line(str(item), 20_000)
            say(f"{'' if place else one_line(key):{width}}{'-' if item is None else shown}")
    sections = {
        "Applied by code": rule_lines(rules),
        "Plan": [read["sql"] or read["tool"] for read in plan],
        "Holds now": [row["summary"] for row in findings["conditions"]],
        "Below the threshold": [row["summary"] for row in findings["belowThreshold"]],
        "Held": [row["summary"] for row in findings["held"]],
        "Dismissed": [
            f'{row["summary"]} (under "{row["instruction"]}": {row["reason"]})'
            for row in findings["dismissed"]
        ],
    }
    for heading, lines in sections.items():
        if lines:
            say("\n".join([f"\n{heading}:", *(f"- {one_line(line, 5000)}" for line in lines)]))


def show_preview(preview: Json) -> None:
    system = preview["task"].get("connectionId", "").upper()
    found = f"{'at least ' if preview['cut'] else ''}{preview['count']} found"
    result = preview["error"] or preview["note"] or found
    say(one_line(f"{f'{system}, ' if system else ''}{preview['checkLabel']}: {result}"))
    for line in calendar_lines(preview):
        say(line)
    for finding in preview["findings"][:20]:
        say(f"- {one_line(finding['summary'])}")
    if len(preview["findings"]) > 20:
        say(f"- and {preview['count'] - 20} more")


def show_alert(alert: Json) -> None:
    label = alert["priority"] if alert["kind"] == "finding" else alert["kind"]
    say(one_line(f"{when(alert['raisedAt'])} [{label}] {alert['title']}"))
    say("\n".join(f"    {line}" for line in alert["body"].splitlines()))


def show_trigger(result: Json, *, with_alerts: bool) -> None:
    for alert in result["alerts"] if with_alerts else ():
        show_alert(alert)
    for error in result["errors"][:20]:
        warn(one_line(f"{error['taskId']} could not be checked: {error['error']}"))
    alerts = counted(len(result["alerts"]), "alert(s)")
    say(f"{result['checked']} checked, {result['failed']} failed, {alerts}.")
    if result["undelivered"]:
        warn(f"Not yet delivered: {counted(result['undelivered'], 'alert(s)')}.")


def show_pause(status: Json) -> None:
    until = f" until {when(status['pausedUntil'])}" if "pausedUntil" in status else ""
    say(f"Paused{until}. Lift it with: heartbeat resume")


# For the operations that are commands as they stand. One that is not here prints its JSON.
OF_OPERATION: dict[str, Callable[[Any], None]] = {
    "list": show_tasks,
    "show": show_task,
    "remove": partial(show_change, "Removed"),
    "enable": partial(show_change, "Enabled"),
    "disable": partial(show_change, "Disabled"),
    "pause": show_pause,
}
