import pytest

from tests.basis.servers import use_sapcontrol


@pytest.fixture
async def rig(rig):
    """With sapcontrol, all of whose methods are open."""
    await use_sapcontrol(rig)
    return rig
