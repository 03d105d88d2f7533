"""Pieces of text that `why` and the timeline share."""

from collections.abc import Sequence

import msgspec

from events.model import types as e
from events.model.finding import Finding
from events.model.policy import ConnectionPolicy, Policy
from events.model.task import Document
from events.model.text import counted, one_line
from events.model.times import show_duration

ENDINGS = {
    "reminded": "it gave its reminder",
    "done": "it alerted, and had removeWhenDone",
    "expired": "it reached its expiresAt",
    "max-checks": "it reached its maxChecks",
}
NEWS = {
    "opened": "opened",
    "returned": "came back, and was reopened",
    "after-a-lull": "a new episode began, after a lull",
    "faster": "a new episode began, as findings came ten times as fast",
    "worse": "a new episode began, as it got worse",
}
RESOLUTIONS = {
    "cleared": "its conditions were gone",
    "mended": "a later run had finished",
    "quiet": "it was quiet for an hour",
    "expired": "it had grown old",
    "recovered": "the trouble was over",
    "closed": "it was closed by hand",
    "unwatched": "it was no longer watched",
}
WAITS = {
    "repeat": "its turn, as a repeat",
    "acknowledged": "its turn, as a repeat of an incident that somebody had taken",
    "silence": "the end of a silence",
    "other-systems": "the problems of other systems to gather",
}
_INTERFACES = {
    "cli": "on the command line",
    "http": "over HTTP",
    "mcp": "over MCP",
    "ask": "in plain language",
    "apply": "with heartbeat apply",
}


def who(origin: e.Origin) -> str:
    if origin.via == "file":
        return "by an edit to the file"
    if origin.via == "service":
        return "by the service itself"
    return f"by {origin.by}, {_INTERFACES[origin.via]}"


def who_silenced(event: e.Silenced) -> str:
    window = event.silence.window
    return f"by the planned maintenance {window}" if window else who(event.origin)


def sentence(text: str) -> str:
    text = one_line(text)
    return text if text.endswith((".", "?", "!", "…")) else f"{text}."


def shown(value: object) -> str:
    return one_line(msgspec.json.encode(value).decode(), 200)


def differences(before: Document, after: Document) -> str:
    """Such as: cooldownMinutes 30 -> 60, enabled unset -> false."""

    def side(document: Document, key: str) -> str:
        return shown(document[key]) if key in document else "unset"

    changed = [key for key in before | after if before.get(key) != after.get(key)]
    return ", ".join(f"{key} {side(before, key)} -> {side(after, key)}" for key in changed)


def settings_json(policy: Policy) -> Document:
    """The settings as users write them, not as they are stored."""
    hours, digest = policy.active_hours, policy.digest
    days = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    window = [str(hours), hours.timezone] if hours else []
    if hours and len(hours.days) < len(days):
        window.append(",".join(days[day] for day in hours.days))
    windows = {
        name: f"{each.schedule}, for {show_duration(each.length)}, on {' '.join(each.connections)}"
        for name, each in policy.maintenance.items()
    }
    return {
        "enabled": policy.enabled,
        "every": show_duration(policy.every),
        "activeHours": " ".join(filter(None, window)) or None,
        "timezone": policy.timezone,
        "maxConsecutiveErrors": policy.max_consecutive_errors,
        "model": policy.model,
        "tokensPerDay": policy.tokens_per_day,
        "digest": None if digest is None else f"{digest // 60:02}:{digest % 60:02}",
        "connections": {id: _unusual(system) for id, system in policy.connections.items()},
        "channels": msgspec.json.decode(msgspec.json.encode(policy.channels)),
        **({"maintenance": windows} if windows else {}),
    }


def _unusual(system: ConnectionPolicy) -> Document:
    usual = msgspec.to_builtins(ConnectionPolicy())
    unusual = {}
    for key, value in msgspec.to_builtins(system).items():
        if key == "capabilities":
            if "functions" in value:
                unusual["rfc"] = True
            if "sapcontrol" in value:
                unusual["sapcontrol"] = True
        elif value != usual[key]:
            unusual[key] = value
    return unusual


def listed(findings: Sequence[Finding], most: int) -> list[str]:
    more = [f"and {len(findings) - most} more"] if findings[most:] else []
    return [one_line(finding.summary) for finding in findings[:most]] + more


def change(event: e.TaskChange, before: Document | None) -> str:
    if isinstance(event, e.TaskEnded):
        return f"ended: {ENDINGS[event.why]}"
    if isinstance(event, e.TaskEdited):
        what = f": {differences(before, event.document)}" if before else ""
        return f"edited {who(event.origin)}{what}"
    return f"{'added' if isinstance(event, e.TaskAdded) else 'removed'} {who(event.origin)}"


def verdict(event: e.Judged) -> str:
    kept, dismissed = len(event.verdict.kept), len(event.verdict.dismissed)
    who = "the model" if event.by == "model" else "the task's rules"
    parts = [f"{who} kept {kept} and dismissed {dismissed}"] if kept or dismissed else []
    if left := len(event.findings) - kept - dismissed:
        parts.append(f"instructions not applied to {counted(left, 'finding(s)')}. {event.why_not}")
    return "; ".join(parts)


def held(event: e.FindingsHeld) -> str:
    by = event.by or ("a silence" if event.reason == "silenced" else "a cooldown")
    return f"{by} held {counted(len(event.findings), 'finding(s)')}"


def of_incident(event: e.IncidentAcknowledged | e.IncidentResolved) -> str:
    note = f': "{event.note}"' if event.note else ""
    if isinstance(event, e.IncidentAcknowledged):
        return f"acknowledged {who(event.origin)}{note}"
    if event.how == "closed":
        return f"closed {who(event.origin)}{note}"
    return f"resolved: {RESOLUTIONS[event.how]}"
