"""The tools and their arguments, from the declarations. They give the schema and the checking."""

from collections import defaultdict
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET, Meta

from events.model.task import FIELDS
from heartbeat import operations
from heartbeat.checks.catalog import CATALOG
from heartbeat.operations.declaration import Operation, Parameter

Json = dict[str, Any]
Count = Annotated[int, Meta(ge=1)]

MOST = 200  # tasks or alerts in one answer


class Argument(NamedTuple):
    type: Any
    help: str
    choices: tuple[str, ...] = ()

    @property
    def schema(self) -> Json:
        schema = msgspec.json.schema(self.type) | {"description": self.help}
        if self.choices:
            schema["enum"] = list(self.choices)
        return schema


class Tool(NamedTuple):
    help: str
    arguments: dict[str, Argument]
    required: tuple[str, ...] = ()
    operation: Operation | None = None  # of a tool that only reads SAP

    @property
    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": {name: argument.schema for name, argument in self.arguments.items()},
            "required": list(self.required),
            "additionalProperties": False,
        }


def _task_fields() -> dict[str, Argument]:
    fields = {
        name: Argument(field.json_type, field.help, field.choices) for name, field in FIELDS.items()
    }
    del fields["id"]
    checks = "; ".join(
        f"{check.type} ({', '.join(field.name for field in check.fields)})"
        for check in CATALOG.values()
    )
    fields["check"] = fields["check"]._replace(
        help=f"{fields['check'].help} Use one wherever it fits. Names may hold *, and lengths of"
        f" time are like 2h. Types, with their fields: {checks}."
    )
    return fields


TASK_FIELDS = _task_fields()
ACTIONS = operations.actions()

# What this face adds to an operation, since a model pays for each word that it reads.
_UNSET = {"unset": Argument(list[str], "The fields to clear.")}
_LISTING = {
    "taskId": Argument(str, "Only this task."),
    "text": Argument(str, "Only those that hold it."),
    "limit": Argument(Count, f"How many, at most {MOST}."),
    "offset": Argument(Annotated[int, Meta(ge=0)], "How many tasks to skip."),
}
_OWN = {
    "add_task": {
        "taskId": Argument(str, "Leave it out."),
        "id": Argument(str, "An id of your choice. Else one is made up."),
        "dryRun": Argument(bool, "Show what it would find now, and add nothing."),
    },
    "update_task": _UNSET,
    "configure": _UNSET,
    "list_tasks": _LISTING,
    "get_watchlist": _LISTING,
    "history": {"limit": _LISTING["limit"]},
}


def _arguments(operation: Operation) -> dict[str, Argument]:
    found: dict[str, Argument] = {}
    for parameter in operation.parameters.values():
        if parameter.about.holds_fields:
            found |= TASK_FIELDS
        else:
            found |= dict.fromkeys(parameter.arguments, _argument(parameter))
    return found


def _argument(parameter: Parameter) -> Argument:
    about = parameter.about
    if parameter.is_list:
        return Argument(str, f"{about.help} Put commas between several.")
    help = about.help
    if not parameter.is_required and parameter.default not in (None, UNSET):
        help += f" Else {parameter.default}."
    return Argument(parameter.type, help, about.choices)


TAKES: dict[str, dict[str, Argument]] = {"start": {}} | {
    action: _arguments(operation) | _OWN.get(action, {}) for action, operation in ACTIONS.items()
}


def _of_all_actions() -> dict[str, Argument]:
    """An argument's help says what it means to each action."""
    first: dict[str, Argument] = {}
    meanings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for action, takes in TAKES.items():
        for name, argument in takes.items():
            first.setdefault(name, argument)
            meanings[name][argument.help].append(action)
    merged = {"action": Argument(str, "What to do.", tuple(TAKES))}
    for name, argument in first.items():
        helps = [f"{', '.join(actions)}: {help}" for help, actions in meanings[name].items()]
        is_only_a_field = name in TASK_FIELDS and len(helps) == 1
        merged[name] = argument if is_only_a_field else argument._replace(help=" ".join(helps))
    return merged


def _reading(name: str, **more: Argument) -> Tool:
    operation = operations.find(name)
    parameters = operation.parameters.values()
    required = tuple(parameter.arguments[0] for parameter in parameters if parameter.is_required)
    help = " ".join(operation.help.split())
    return Tool(help, _arguments(operation) | more, required, operation)


TOOLS = {
    "manage_heartbeat": Tool(
        "Manages Heartbeat, a background service that watches SAP systems (dumps, jobs, transports,"
        " IDocs, any query) and sends reminders. It alerts only on what is new. Pass times in the"
        ' user\'s own English words, such as "tomorrow at 10am" or "in 2 hours": it knows the time'
        " zones. A reminder is add_task with description, reminderOnly, and startAt or, if"
        " it repeats, schedule. Tell the user the next times that come back. trigger checks"
        " now, history lists alerts, newest first, get_watchlist gives tasks in full, silence holds"
        " the findings of a task or of systems during maintenance, and why tells why a task did or"
        " did not alert, or who was told of an incident, a system or a text. open lists what is"
        " wrong now; ack and close take an incident for the user, and report is the morning check."
        " look answers a question about SAP with a check, at once, and adds no task."
        " Use ack, close and sign only when the user says so.",
        _of_all_actions(),
        ("action",),
    ),
    "analyze_abap_dumps": _reading(
        "dumps",
        action=Argument(str, "Else it goes by dumpId.", ("list_dumps", "analyze_dump")),
        dumpId=Argument(str, "An id from the list: opens that dump's analysis and call stack."),
    ),
    "execute_data_query": _reading("query"),
    "get_sap_system_info": _reading("system-info"),
}
