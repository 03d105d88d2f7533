"""Rule 10 and `shareWithModel = false`, for the model at the other end of MCP.

It may manage a private task, and is told that there was an alert. It is never told what SAP said.
"""

from functools import cached_property

from events.model.errors import BadInput
from events.model.policy import Policy
from events.model.task import Document, Task
from heartbeat.checks import assign
from heartbeat.faces.client import Client
from heartbeat.faces.mcp.tools import Json
from heartbeat.language.systems import matching
from heartbeat.sap import sql
from heartbeat.workspace.settings.load import load_settings

WITHHELD = "(Withheld: this data is not shared with a model. The heartbeat command shows it.)"

_FROM_SAP = ("lastResult", "lastNotifiedFindings", "findings", "plan", "held")
_OF_ANY_ALERT = ("id", "kind", "taskId", "connectionId", "priority", "raisedAt")
_OF_ANY_STORY = ("reason", "rule", "at", "taskId", "changes")
_WHAT_IT_READS = {"sampleQuery", "check", "category", "reminderOnly"}


def refuse_private_queries(fields: Document) -> None:
    """Whether a query alerts at all says something, as its filter can test any value."""
    for text in (fields.get("sampleQuery"), *fields.get("check", {}).values()):
        if isinstance(text, str) and _is_private_query(text):
            sql.parse(text, for_model=True)  # which says why not


def _is_private_query(text: str) -> bool:
    try:
        return sql.is_private(text)
    except BadInput:
        return False  # a filter, or a query that nobody can run


class Privacy:
    """For one call. What it cannot tell to be shared, it withholds."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @cached_property
    def _systems(self) -> dict[str, bool] | None:
        """Whether each is private. None while the settings cannot be read."""
        try:
            systems = load_settings(self._client.workspace).policy.connections
        except BadInput:
            return None
        return {id: not system.share_with_model for id, system in systems.items()}

    @cached_property
    def _shared_tasks(self) -> set[str]:
        return {task["id"] for task in self._client.call("list") if not task.get("private")}

    def _hides(self, connection: str | None) -> bool:
        """None stands for any system."""
        if (systems := self._systems) is None:
            return True
        return systems.get(connection, False) if connection else any(systems.values())

    def require_dry_run(self, task: Document) -> None:
        named = matching(task.get("connectionId", "").strip(), self._systems or ())
        private = any(map(self._hides, named)) if named else self._hides(None)
        if not private and "check" in task:
            typed = Task(id="", check=task["check"], sample_query=task.get("sampleQuery"))
            private = assign(typed, Policy()).private
        if private:
            raise BadInput(
                "A dry run could show data that is not shared with a model. Name a system that is"
                " shared, or have the user run: heartbeat add --dry-run"
            )

    def require_edit(self, id: str, changes: Document) -> None:
        """A task keeps what it has found, so it must not be turned into a shared one."""
        if changes.keys() & _WHAT_IT_READS:
            task = self._client.call("show", taskId=id)
            if task.get("private") and not self._hides(task.get("connectionId")):
                raise BadInput(
                    f'"{id}" reads data that is not shared with a model, so only the user can'
                    f" change what it reads: heartbeat edit {id}"
                )

    def require_new_id(self, id: str) -> None:
        """A task that is added again under its id gets back what it had found."""
        if self._client.call("why", id=id).get("private"):
            raise BadInput(f'The id "{id}" is taken. Leave it out, and one is made up.')

    def task(self, task: Document) -> Document:
        if not task.get("private"):
            return task
        return task | {key: WITHHELD for key in _FROM_SAP if task.get(key)}

    def alert(self, alert: Json) -> Json:
        """`alert` is from the history, which marks it. Its system may have been closed since."""
        system = alert["connectionId"]
        closed = (system or alert["kind"] == "digest") and self._hides(system)
        return _bare(alert) if alert.get("private") or closed else alert

    def trigger(self, result: Json) -> Json:
        """Its alerts carry no mark, so they are looked up in the history."""
        raised, shared = result["alerts"], set()
        if raised:
            since = min(alert["raisedAt"][:19] for alert in raised) + "Z"
            marked = self._client.call("alerts", since=since, limit=len(raised) + 1000)
            shared = {alert["id"] for alert in map(self.alert, marked) if not alert.get("private")}
        return result | {
            "alerts": [alert if alert["id"] in shared else _bare(alert) for alert in raised],
            "errors": [
                error if error["taskId"] in self._shared_tasks else error | {"error": WITHHELD}
                for error in result["errors"]
            ],
        }

    def status(self, status: Json) -> Json:
        return status | {
            "connections": [
                system | {"error": WITHHELD}
                if system["error"] and self._hides(system["id"])
                else system
                for system in status["connections"]
            ],
            "problems": [
                problem | {"message": WITHHELD}
                if self._hides_subject(problem["subject"])
                else problem
                for problem in status["problems"]
            ],
        }

    def _hides_subject(self, subject: str) -> bool:
        kind, _, name = subject.partition(":")
        if kind in ("task", "cut"):
            return name not in self._shared_tasks
        return kind in ("dumps", "part") and self._hides(name.partition("/")[0])

    def why(self, story: Json) -> Json:
        alerts = filter(None, [story.get("alert"), story.get("nextAlert")])
        if not (story.get("private") or any(self.alert(a).get("private") for a in alerts)):
            return story
        kept = {key: story[key] for key in _OF_ANY_STORY}
        return kept | {"private": True, "explanation": WITHHELD}


def _bare(alert: Json) -> Json:
    return {key: alert[key] for key in _OF_ANY_ALERT} | {"private": True, "title": WITHHELD}
