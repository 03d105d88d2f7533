"""The one way to get an `Sap`."""

from actors.ports import Clock
from heartbeat.sap.port import Sap
from heartbeat.workspace.settings.schema import ConnectionSettings


def connect(settings: ConnectionSettings, clock: Clock) -> Sap:
    """Does no I/O: the first call logs on, and reports whatever is wrong with the settings."""
    if settings.rfc is not None:
        from heartbeat.sap.rfc.client import RfcClient

        return RfcClient(settings, clock)
    from heartbeat.sap.adt.client import AdtClient

    return AdtClient(settings, clock)
