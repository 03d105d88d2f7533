"""Rule 10 and `shareWithModel = false`, for the model at the other end of MCP.

It may manage a private task, and is told that there was an alert. It is never told what SAP said.
"""

from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple, NotRequired, get_args, get_origin, is_typeddict

from events.model import exposure, subjects
from events.model.errors import BadInput
from events.model.policy import Policy
from events.model.task import FIELDS, KNOWN, Document, Task
from events.projections.tasks import ListedTask, ShownTask
from heartbeat import operations
from heartbeat.checks.assignment import assign
from heartbeat.faces.client import Client
from heartbeat.faces.mcp.tools import Json
from heartbeat.language.systems import matching
from heartbeat.sap import sql
from heartbeat.workspace.settings.load import load_settings

WITHHELD = "(Withheld: this data is not shared with a model. The heartbeat command shows it.)"

# A task on another system starts afresh, and so brings nothing with it.
_WHAT_IT_READS = {name for name, field in FIELDS.items() if field.selects} - {"connectionId"}


class _Marked(NamedTuple):
    type: Any = Any
    marks: tuple[object, ...] = ()


@cache
def _fields(result_type: Any) -> dict[str, _Marked]:
    fields = {}
    if result_type in (ListedTask, ShownTask):  # what users have typed
        fields = dict.fromkeys(KNOWN, _Marked(Any, (exposure.OPEN,)))
    for name, annotation in result_type.__annotations__.items():
        if get_origin(annotation) is NotRequired:
            annotation = get_args(annotation)[0]
        if get_origin(annotation) is Annotated:
            fields[name] = _Marked(get_args(annotation)[0], annotation.__metadata__)
        else:
            fields[name] = _Marked(annotation)
    return fields


def _result_type_in(annotation: Any) -> Any:
    """That of the value or of its items, if it is one."""
    if is_typeddict(annotation):
        return annotation
    return next(filter(None, map(_result_type_in, get_args(annotation))), None)


def _bare(value: Json, fields: dict[str, _Marked]) -> Json:
    bare = {}
    for name, item in value.items():
        marks = fields.get(name, _Marked()).marks
        if exposure.OPEN in marks:
            bare[name] = item
        elif exposure.NOTICE in marks:
            bare[name] = WITHHELD if item else item
    if "private" in fields:
        bare["private"] = True
    return bare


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
            private = assign(typed, Policy()).assignment.private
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
        if self._client.perform(operations.find("why"), {"id": id, "shared": True}).get("private"):
            raise BadInput(f'The id "{id}" is taken. Leave it out, and one is made up.')

    def shown(self, value: Any, annotation: Any) -> Any:
        """A result, of which each private part has only the fields that its type marks."""
        result_type = _result_type_in(annotation)
        if result_type is None or value is None:
            return value
        if isinstance(value, list):
            return [self.shown(item, result_type) for item in value]
        fields = _fields(result_type)
        parts = {name: self.shown(value[name], fields[name].type) for name in value.keys() & fields}
        has_a_private_part = any(isinstance(p, dict) and p.get("private") for p in parts.values())
        if self._is_private(value, fields) or ("private" in fields and has_a_private_part):
            return _bare(value | parts, fields)
        return value | parts

    def _is_private(self, value: Json, fields: dict[str, _Marked]) -> bool:
        """Its system may have been closed since it was marked."""
        if value.get("private"):
            return True
        if value.get("kind") == "digest":
            return self._hides(None)
        for name, field in fields.items():
            if exposure.SYSTEM in field.marks and value.get(name):
                return self._hides(value[name])
            if exposure.SUBJECT in field.marks:
                return self._hides_subject(subjects.about(value[name]))
        return False

    def _hides_subject(self, about: subjects.About) -> bool:
        if about.kind in ("task", "cut"):
            return about.task not in self._shared_tasks
        return about.kind in ("dumps", "part") and self._hides(about.connection)
