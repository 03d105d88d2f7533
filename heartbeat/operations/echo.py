"""What `ask` has understood, in words."""

from datetime import datetime

from events.model.task import Document
from events.model.text import one_line
from events.model.times import show_time
from events.model.values import as_json
from events.projections.tasks import Calendar

_TIMES = {"startAt": "From", "expiresAt": "Until", "since": "From", "until": "Until", "at": "At"}
IN_THE_HEAD = ("description", "connectionId", "check", "category", "reminderOnly", "enabled")


def details(fields: Document, zone: str) -> list[str]:
    lines = []
    for key in fields.keys() & _TIMES.keys():
        at = datetime.fromisoformat(fields[key]).timestamp()
        word = "At" if fields.get("reminderOnly") else _TIMES[key]
        lines.append(f"{word} {show_time(at, zone)} ({fields[key]})")
    is_a_whole_task = "description" in fields and "category" in fields
    said = (*_TIMES, *(IN_THE_HEAD if is_a_whole_task else ["enabled"]))
    rest = [f"{key} = {_shown(value)}" for key, value in fields.items() if key not in said]
    lines.sort()
    if rest:
        lines.append(one_line(", ".join(rest)))
    return lines


def next_times(calendar: Calendar, zone: str) -> list[str]:
    lines = []
    for verb, echo in (("Repeats", calendar.get("repeats")), ("Due", calendar.get("deadlines"))):
        if echo:
            times = (show_time(datetime.fromisoformat(at).timestamp(), zone) for at in echo["next"])
            lines.append(f"{verb} {echo['words']}. Next: {', '.join(times)}")
    return lines


def _shown(value: object) -> str:
    if value is None or isinstance(value, dict | list):
        return as_json(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
