"""The morning routine, with priorities that follow what each system is for."""

import re
from typing import TYPE_CHECKING, Literal

from events.model.errors import BadInput, Trouble
from events.model.task import Document, tidy
from heartbeat.checks.catalog import MORNING
from heartbeat.sap import sql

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
