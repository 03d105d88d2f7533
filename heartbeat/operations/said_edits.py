"""The edit that a sentence comes to, given the task as it is."""

import re
from contextlib import suppress

from events.model.errors import BadInput, Question
from events.model.task import Document, tidy
from events.rules import blocks, documents
from events.rules.assignment import check_for
from heartbeat.checks.assignment import watched_requests
from heartbeat.checks.catalog import CATALOG
from heartbeat.language.request import Request, Selector
from heartbeat.operations.call import Call
from heartbeat.operations.echo import IN_THE_HEAD


def as_an_edit(call: Call, request: Request) -> Request | None:
    """A second task for "dumps on DEV at most once an hour" would make it more, and not fewer."""
    task, state = request.task or {}, call.state
    if request.action != "add_task" or request.twins or "cooldownMinutes" not in task:
        return None
    with suppress(BadInput):
        new = documents.validate(state, {"id": "new"} | documents.complete(state, tidy(task)))
        key = check_for(state, call.assign, new).assignment.key
        for watch in filter(blocks.is_checked, state.tasks.values()):
            if (watch.connection, watch.assignment.key) == (new.connection_id, key):
                changes = {name: value for name, value in task.items() if name not in IN_THE_HEAD}
                return Request(action="update_task", select=Selector(id=watch.id), task=changes)
    return None


def fitted(call: Call, task: Document, changes: Document, excluded: list[str]) -> Document:
    """The changes as this task takes them. Its other filters and labels stay."""
    changes = dict(changes)
    type = call.state.tasks[task["id"]].assignment.type
    check = task.get("check") or {"type": type}
    if excluded:
        if type not in CATALOG or all(field.name != "exclude" for field in CATALOG[type].fields):
            raise Question(f"{task['id']} cannot leave a name out. Should it be removed?")
        before = check.get("exclude") or []
        before = before if isinstance(before, list) else [before]
        changes["check"] = changes.get("check", {}) | {"exclude": [*before, *excluded]}
    if "check" in changes:
        changes["check"] = {"type": check.get("type", type)} | changes["check"]
    if "labels" in changes:
        changes["labels"] = (task.get("labels") or {}) | changes["labels"]
    for new, old in (("schedule", "every"), ("schedule", "activeHours"), ("every", "schedule")):
        if changes.get(new) and task.get(old):
            changes.setdefault(old, None)
    return changes


def without(call: Call, task: Document, text: str) -> Document:
    """The edit that takes out what the sentence names, if the task watches that among others."""
    words = {word.strip(".-") for word in re.findall(r"[\w/*.-]+", text.upper())}
    if task["id"].upper() in words:
        return {}
    check = task.get("check")
    changes: Document = {}
    if not isinstance(check, dict):
        watch = call.state.tasks[task["id"]]
        if watch.task is None or watch.assignment.type != "transport-released":
            return {}
        # The extension's kind, which names its requests in its text or its query.
        check = {"type": "transport-released", "transport": watched_requests(watch.task)}
        changes = {"sampleQuery": None, "category": "transport"}
    for key, value in check.items():
        texts = value if isinstance(value, list) else [value]
        entries = [entry.strip() for text in texts for entry in str(text).split(",")]
        left = [entry for entry in entries if not _is_named(entry.upper(), key, words)]
        if key not in ("type", "exclude", "keys", "sql") and 0 < len(left) < len(entries):
            return changes | {"check": check | {key: left}}
    return {}


def _is_named(entry: str, key: str, words: set[str]) -> bool:
    if key == "transport":  # a request may be named without its system
        return entry in words or entry[-7:] in words or entry in {word[-7:] for word in words}
    return entry in words
