import pytest

from heartbeat.service.clock import SystemClock


@pytest.fixture
def real(rig):
    """The rig for a service in another process: the real clock, and a beat each second."""
    rig.sap.clock = SystemClock()
    rig.configure('every = "1s"')
    return rig
