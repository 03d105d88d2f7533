"""`manage_heartbeat`: from flat arguments to an action, and from its result to an answer."""

from collections.abc import Collection
from typing import Any

from events.model.errors import BadInput, suggest
from events.model.task import Document
from heartbeat.faces.actions import carry_out, is_in_vain
from heartbeat.faces.client import Client
from heartbeat.faces.mcp.privacy import Privacy, refuse_private_queries
from heartbeat.faces.mcp.tools import SETTINGS, TAKES, TASK_FIELDS, Json
from heartbeat.language.systems import matching

MOST = 200
FINDINGS_SHOWN = 10
_IN_BRIEF = (
    *("id", "description", "connectionId", "category", "priority", "startAt", "enabled"),
    *("state", "checkType", "checkLabel", "lastResult", "problem", "private"),
)
_NEEDS = {
    **dict.fromkeys(("remove_task", "update_task", "enable_task", "disable_task"), ("taskId",)),
    "silence": ("until", "reason"),
    "end_silence": ("silenceId",),
}


def manage(client: Client, action: str, given: Json, ignored: list[str]) -> Json:
    """`ignored` came as 0 or false among blanks, and so may not have been meant."""
    if not (ignored and action in ("update_task", "configure")):
        return _manage(client, action, given)
    note = (
        f"{', '.join(ignored)}: 0 and false were ignored, as unused arguments came blank too."
        " To set one, leave those out. Or use unset, disable_task or pause."
    )
    if not given.keys() - {"taskId"}:
        raise BadInput(f"Nothing to change. {note}")
    result = _manage(client, action, given)
    return result | {"warnings": [*result.get("warnings", ()), note]}


def _manage(client: Client, action: str, given: Json) -> Json:
    if unused := [name for name in given if name not in TAKES[action]]:
        takes = ", ".join(TAKES[action]) or "no other argument"
        raise BadInput(f"{action} does not take {', '.join(unused)}. It takes {takes}.")
    if missing := [name for name in _NEEDS.get(action, ()) if name not in given]:
        raise BadInput(f"{action} needs {' and '.join(missing)}.")
    privacy = Privacy(client)
    if action in ("list_tasks", "get_watchlist"):
        return _list(client, privacy, action, given)
    if action == "history":
        return _history(client, privacy, given)
    if given.pop("dryRun", False):
        task = _new_task(given)
        privacy.require_dry_run(task)
        return dict(client.call("preview", task=task))
    result = _shown(
        privacy, action, carry_out(client, action, _params(client, privacy, action, given))
    )
    if is_in_vain(client, action):
        result["note"] = "The service is stopped, so nothing is checked or sent. Use start."
    return result


def _params(client: Client, privacy: Privacy, action: str, given: Json) -> Json:
    match action:
        case "add_task":
            if "id" in (task := _new_task(given)):
                privacy.require_new_id(task["id"])
            return {"task": task}
        case "update_task":
            id = given.pop("taskId")
            refuse_private_queries(given)
            privacy.require_edit(id, changes := _changes(given, TASK_FIELDS))
            return {"taskId": id, "changes": changes}
        case "configure":
            return _changes(given, SETTINGS)
        case "resume":
            return {"id": _resumable(client, _one(given, "taskId", "connectionId"))}
        case "silence":
            systems = given.pop("connectionId", "").replace(",", " ").split()
            return given | {"connections": systems}
        case "end_silence":
            return {"id": given["silenceId"]}
        case "why":
            if not (id := _one(given, "taskId", "alertId")):
                raise BadInput("why needs taskId or alertId.")
            return {"id": id, "at": given.get("at")}
    return given


def _one(given: Json, *names: str) -> str | None:
    """The value of whichever of these was given. They are taken out."""
    if len(values := {given.pop(name).strip() for name in names if name in given}) > 1:
        raise BadInput(f"Give {' or '.join(names)}, not both.")
    return next(iter(values), None)


def _new_task(given: Json) -> Document:
    if id := _one(given, "id", "taskId"):
        given["id"] = id
    if not given:
        raise BadInput("add_task needs a description, and a check, a sampleQuery or a startAt.")
    refuse_private_queries(given)
    return given


def _changes(given: Json, known: Collection[str]) -> Document:
    for name in (unset := given.pop("unset", [])):
        if name not in known:
            raise BadInput(f'unset: there is no field "{name}".{suggest(name, known)}')
    return dict.fromkeys(unset) | given


def _resumable(client: Client, word: str | None) -> str | None:
    """Rule 7: a model that resumes and retries in a loop would lock the SAP user."""
    if word is None:
        return None
    systems = {system["id"]: system for system in client.call("status")["connections"]}
    id = found[0] if len(found := matching(word, systems)) == 1 else word
    system = systems.get(id.lower(), {})
    if system.get("state") == "logon-refused" or system.get("logonInDoubt"):
        raise BadInput(
            f"{id.upper()} refused a logon, and another try could lock the user. Only a person can"
            f" allow one: once the password is right, they run: heartbeat resume {id}"
        )
    return id


def _shown(privacy: Privacy, action: str, result: Any) -> Json:
    if action.endswith("_task"):
        return {"task": privacy.task(result)}
    if action == "trigger":
        shown = privacy.trigger(result)
        return shown | {"alerts": [_brief(alert) for alert in shown["alerts"]]}
    if action == "why":
        return privacy.why(result)
    return privacy.status(result) if "problems" in result else dict(result)


def _brief(alert: Json) -> Json:
    if "findings" in alert:
        alert["findings"] = alert["findings"][:FINDINGS_SHOWN]
    for delivery in alert.get("deliveries", ()):
        del delivery["attempts"]  # `why` has them
    return alert


def _history(client: Client, privacy: Privacy, given: Json) -> Json:
    """Newest first. A search leaves private alerts out, as a match would tell what they hold."""
    limit, searching = min(given.get("limit", 20), MOST), "text" in given
    given["connection"] = given.pop("connectionId", None)
    found = carry_out(client, "history", given | {"limit": None if searching else limit})
    alerts = [a for a in map(privacy.alert, found[::-1]) if not (searching and a.get("private"))]
    return {"alerts": [_brief(alert) for alert in alerts[:limit]]}


def _list(client: Client, privacy: Privacy, action: str, given: Json) -> Json:
    if "taskId" in given:
        tasks = [client.call("show", taskId=given["taskId"])]
    else:
        tasks = carry_out(client, action, {"connection": given.get("connectionId")})
    if text := given.get("text", "").lower():
        # Not in its results: what matches would tell what they hold.
        searched = ("id", "description", "checkLabel")
        tasks = [t for t in tasks if any(text in str(t.get(key)).lower() for key in searched)]
    offset = given.get("offset", 0)
    page = list(map(privacy.task, tasks[offset : offset + min(given.get("limit", 50), MOST)]))
    if action == "list_tasks" and "taskId" not in given:
        page = [{key: t[key] for key in _IN_BRIEF if key in t} for t in page]
    return {"total": len(tasks), "offset": offset, "tasks": page}
