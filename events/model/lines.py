"""A line is one way into a system: ADT or RFC, or sapcontrol. Each fails and pauses by itself."""

from events.model.policy import Policy

SAPCONTROL = "sapcontrol"
OS_LOGON = "the logon to sapcontrol"  # as a part of the system


def line(connection: str, via: str = "") -> str:
    return f"{connection}/{via}" if via else connection


def system_of(line: str) -> str:
    return line.partition("/")[0]


def via_of(line: str) -> str:
    return line.partition("/")[2]


def lines_of(policy: Policy) -> list[str]:
    systems = policy.connections.items()
    further = (line(id, SAPCONTROL) for id, system in systems if SAPCONTROL in system.capabilities)
    return [*policy.connections, *further]
