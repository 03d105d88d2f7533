"""The faults that both transports share."""

from events.errors import Trouble
from heartbeat.settings.schema import ConnectionSettings

_OF_THE_SYSTEM = ("unreachable", "timeout", "logon-refused", "logon-page", "setup")


def reraise_if_systemic(trouble: Trouble) -> None:
    """Another source is worth trying only if the fault was in this one read."""
    if trouble.fault.kind in _OF_THE_SYSTEM:
        raise trouble


def neither(first: Trouble, second: Trouble) -> Trouble:
    """Both sources of dumps have failed."""
    reraise_if_systemic(second)
    return Trouble(second.fault.kind, f"Dumps cannot be read in either way. {first} {second}")


def timed_out(settings: ConnectionSettings) -> Trouble:
    return Trouble(
        "timeout",
        f"{settings.id} did not answer within {settings.timeout:g}s. "
        "If it is only slow, raise the connection's timeout.",
    )


class LogonGuard:
    """Rule 7: after one refused logon there is no other until a person allows it."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        self.refused = False

    def check(self) -> None:
        if self.refused:
            raise self.refuse()

    def refuse(self) -> Trouble:
        self.refused = True
        settings = self._settings
        secret = "certificate" if settings.auth_method == "cert" else "password"
        return Trouble(
            "logon-refused",
            f"{settings.id} refused the logon of {settings.username or 'the certificate'}. "
            f"No more are tried, so that the user is not locked. Check the {secret}, the client "
            f"and the user's lock (SU01), then run: heartbeat resume {settings.id}",
        )
