import pytest

from tests.rig import Rig


@pytest.fixture(autouse=True)
def no_desktop_and_no_keys(monkeypatch):
    """Tests pop nothing up, and never reach a real model."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path) as rig:
        yield rig
