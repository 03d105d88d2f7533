"""The faults that both transports share."""

from events.model.errors import Trouble
from heartbeat.workspace.settings.schema import ConnectionSettings

NO_LOGON = ("logon-refused", "setup")  # nothing else is worth trying
NO_ANSWER = ("unreachable", "timeout", "logon-page")
_OF_THE_SYSTEM = (*NO_LOGON, *NO_ANSWER)


class Refusal(Trouble):
    """SAP works, and named this one read's table or column as what is wrong."""


def reraise_if_systemic(trouble: Trouble) -> None:
    """Another source is worth trying only if the fault was in this one read."""
    if trouble.fault.kind in _OF_THE_SYSTEM:
        raise trouble


def neither(first: Trouble, second: Trouble) -> Trouble:
    """Both sources of dumps have failed."""
    reraise_if_systemic(second)
    message = f"Dumps cannot be read in either way. {first} {second}"
    return Trouble(second.fault.kind, message, first.fault.part or second.fault.part)


def timed_out(settings: ConnectionSettings) -> Trouble:
    return Trouble(
        "timeout",
        f"{settings.id} did not answer within {settings.timeout:g}s. "
        "If it is only slow, raise the connection's timeout.",
    )
