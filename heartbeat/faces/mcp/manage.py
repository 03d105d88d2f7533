"""`manage_heartbeat`: from flat arguments to an action, and from its result to an answer."""

from collections.abc import Collection
from typing import Any

from events.model.errors import BadInput, suggest
from events.model.task import Document
from events.projections.tasks import ShownTask
from heartbeat.faces.actions import carry_out, is_in_vain
from heartbeat.faces.client import Client
from heartbeat.faces.mcp.privacy import Privacy, refuse_private_queries
from heartbeat.faces.mcp.tools import ACTIONS, MOST, TAKES, TASK_FIELDS, Json
from heartbeat.language.systems import matching
from heartbeat.operations.declaration import Operation

FINDINGS_SHOWN = 10
_IN_BRIEF = (
    *("id", "description", "connectionId", "category", "priority", "startAt", "enabled"),
    *("schedule", "nextAt"),
    *("state", "checkType", "checkLabel", "lastResult", "problem", "private"),
)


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
    unused = [name for name in given if name not in TAKES[action]]
    if unused:
        takes = ", ".join(TAKES[action]) or "no other argument"
        raise BadInput(f"{action} does not take {', '.join(unused)}. It takes {takes}.")
    privacy = Privacy(client)
    if action in ("list_tasks", "get_watchlist"):
        return _list(client, privacy, action, given)
    if action == "history":
        return _history(client, privacy, given)
    if given.pop("dryRun", False):
        task = _new_task(given)
        privacy.require_dry_run(task)
        return dict(client.call("preview", task=task))
    result = carry_out(client, action, _guarded_params(client, privacy, action, given))
    # `start` answers with the status.
    shown = privacy.shown(result, ACTIONS.get(action, ACTIONS["status"]).result)
    answer = _answer(action, shown)
    if is_in_vain(client, action):
        answer["note"] = "The service is stopped, so nothing is checked or sent. Use start."
    return answer


def params_of(operation: Operation, action: str, given: Json) -> Json:
    """Takes the arguments that stand for the operation's parameters out of `given`."""
    params = {}
    missing = []
    for parameter in operation.parameters.values():
        if parameter.about.holds_fields:
            continue
        value = _one(given, *parameter.arguments)
        if value is not None:
            params[parameter.name] = value.replace(",", " ").split() if parameter.is_list else value
        elif parameter.is_required:
            missing.append(" or ".join(parameter.arguments))
    if missing:
        raise BadInput(f"{action} needs {' and '.join(missing)}.")
    return params


def _guarded_params(client: Client, privacy: Privacy, action: str, given: Json) -> Json:
    if action == "start":
        return {}
    params = params_of(ACTIONS[action], action, given)
    if action == "add_task":
        params["task"] = _new_task(given)
        if "id" in params["task"]:
            privacy.require_new_id(params["task"]["id"])
    elif action == "update_task":
        refuse_private_queries(given)
        params["changes"] = _changes(given, TASK_FIELDS)
        privacy.require_edit(params["taskId"], params["changes"])
    elif action == "configure":
        settings = [parameter.name for parameter in ACTIONS[action].parameters.values()]
        params = _changes(given | params, settings)
    elif action == "why":
        params["shared"] = True
    elif action == "look":
        refuse_private_queries(params)
        params |= {"shared": True, "limit": min(params.get("limit", 20), MOST)}
    elif action == "resume":
        params["id"] = _resumable(client, params.get("id"))
    return params


def _one(given: Json, *names: str) -> Any:
    """The value of whichever of these was given. They are taken out."""
    values = [given.pop(name) for name in names if name in given]
    values = [value.strip() if isinstance(value, str) else value for value in values]
    if any(value != values[0] for value in values):
        raise BadInput(f"Give {' or '.join(names)}, not both.")
    return values[0] if values else None


def _new_task(given: Json) -> Document:
    if id := _one(given, "id", "taskId"):
        given["id"] = id
    if not given:
        raise BadInput("add_task needs a description, and a check, a sampleQuery or a time.")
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


def _answer(action: str, shown: Any) -> Json:
    if action.endswith("_task"):
        return {"task": shown}
    if action == "look":
        return {"systems": shown}
    if action in ("open", "ack", "close"):
        return {"total": len(shown), "incidents": shown[:MOST]}
    if action == "report":
        resolved = shown["happened"]["resolved"]
        shown["happened"] |= {"resolved": resolved[-MOST:], "resolvedTotal": len(resolved)}
        shown |= {"open": shown["open"][:MOST], "openTotal": len(shown["open"])}
    if action == "why" and "alerts" in shown:
        shown["alerts"] = [_brief(alert) for alert in shown["alerts"][-FINDINGS_SHOWN:]]
    if action == "trigger":
        shown["alerts"] = [_brief(alert) for alert in shown["alerts"]]
    return shown if isinstance(shown, dict) else {"result": shown}


def _brief(alert: Json) -> Json:
    if "findings" in alert:
        alert["findings"] = alert["findings"][:FINDINGS_SHOWN]
    for delivery in alert.get("deliveries", ()):
        del delivery["attempts"]  # `why` has them
    return alert


def _history(client: Client, privacy: Privacy, given: Json) -> Json:
    """Newest first. A search leaves private alerts out, as a match would tell what they hold."""
    operation = ACTIONS["history"]
    limit = min(given.pop("limit", 20), MOST)
    params = params_of(operation, "history", given)
    is_a_search = "text" in params
    found = carry_out(client, "history", params | {"limit": None if is_a_search else limit})
    alerts = privacy.shown(found[::-1], operation.result)
    if is_a_search:
        alerts = [alert for alert in alerts if not alert.get("private")]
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
    page = privacy.shown(
        tasks[offset : offset + min(given.get("limit", 50), MOST)], list[ShownTask]
    )
    if action == "list_tasks" and "taskId" not in given:
        page = [{key: t[key] for key in _IN_BRIEF if key in t} for t in page]
    return {"total": len(tasks), "offset": offset, "tasks": page}
