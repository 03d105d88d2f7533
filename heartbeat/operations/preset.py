"""The morning routine, with priorities that follow what each system is for."""

import re
from typing import TYPE_CHECKING, Literal

from events.model.errors import BadInput, Trouble
from events.model.lines import SAPCONTROL
from events.model.task import Document, tidy
from heartbeat.checks.basis.visit import ControlSource
from heartbeat.checks.catalog import CATALOG, MORNING
from heartbeat.sap import sql
from heartbeat.sap.control.replies import METHODS, OPEN_BY_DEFAULT
from heartbeat.sap.control.survey import survey

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

Role = Literal["production", "test", "development"]

_BY_NAME: dict[Role, str] = {
    "production": "prd|prod|production",
    "test": "qa|qas|quality|tst|test|uat",
    "development": "dev|development|sbx|sandbox|trn|training",
}
# By the client's role in SCC4: test; customizing, demo, training and SAP's reference.
_BY_CLIENT: dict[str, Role] = {"T": "test", **dict.fromkeys("CDES", "development")}
_PRIORITIES: dict[Role, dict[str, str]] = {
    "production": {"high": "high", "medium": "medium", "low": "low"},
    "test": {"high": "medium", "medium": "low", "low": "low"},
    "development": {"high": "low", "medium": "low", "low": "low"},
}


def morning(system: str, role: Role) -> list[Document]:
    return [
        tidy(
            {"id": f"morning-{system}-{task['check']['type']}", "connectionId": system}
            | task
            | {"priority": _PRIORITIES[role][task["priority"]]}
        )
        for task in MORNING
    ]


async def what_it_can_do(call: "Call", system: str, role: Role) -> tuple[list[Document], list[str]]:
    """The routine's tasks that the connection can serve, and the types of the others."""
    policy = call.state.policy
    has = policy.connections[system].capabilities
    closed = await _protected_methods(call, system) if SAPCONTROL in has else set()
    tasks, others = [], []
    for task in morning(system, role):
        builtin = CATALOG[task["check"]["type"]]
        first = builtin.sources[0]
        is_closed = isinstance(first, ControlSource) and not closed.isdisjoint(first.methods)
        has_first = first.needs in has and not is_closed
        has_other = any(source.needs in has for source in builtin.otherwise)
        if has_first and builtin.type == "gateway-errors":
            has_first = await _has_gateway_log(call, system)
        if has_first and has_other and first.needs == SAPCONTROL:
            task["check"] = task["check"] | {"source": SAPCONTROL}
        if has_first or has_other:
            tasks.append(task)
        else:
            others.append(builtin.type)
    return tasks, others


async def _protected_methods(call: "Call", system: str) -> set[str]:
    """Those that it cannot call. In doubt, all that are protected by default."""
    if "sapcontrol-logon" in call.state.policy.connections[system].capabilities:
        return set()
    try:
        found = await call.use_control(system, lambda reached: survey(reached.control))
    except Trouble:
        return set(METHODS).difference(OPEN_BY_DEFAULT)
    return set(found.protected)


async def _has_gateway_log(call: "Call", system: str) -> bool:
    try:
        await call.use_system(system, lambda reached: reached.sap.gateway_errors(1))
    except Trouble:
        return False
    return True


async def role_of(call: "Call", system: str) -> Role:
    """By the connection's name, else by SAP's word. In doubt it is production."""
    for role, words in _BY_NAME.items():
        if re.search(rf"(?<![a-z])({words})(?![a-z])", system):
            return role
    client = call.service.outside.settings.connections[system].client
    allowed = call.state.policy.connections[system].allow_tables
    if client is None:
        return "production"
    query = f"SELECT CCCATEGORY FROM T000 WHERE MANDT = {sql.literal(client)}"
    try:
        select = sql.parse(query, allow_tables=allowed)
        table = await call.use_system(system, lambda reached: reached.sap.select(select, 1))
    except (BadInput, Trouble):
        return "production"
    return _BY_CLIENT.get(table.rows[0][0], "production") if table.rows else "production"
