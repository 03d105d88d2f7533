import socket

import pytest

from heartbeat.sap.control import survey
from tests.fakes.chats import HOSTS, FakeChats
from tests.fakes.internet import Authority, FakeInternet, on_loopback_only
from tests.rig import Rig


@pytest.fixture(autouse=True)
def no_desktop_and_no_keys(monkeypatch):
    """Tests pop nothing up, and never reach a real model."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def sapcontrol_is_sought_at(monkeypatch):
    """`init` and `doctor` try no port that a test has not opened."""
    urls = []
    monkeypatch.setattr(survey, "candidates", lambda settings: urls)
    return urls


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def authority(tmp_path_factory, monkeypatch):
    """A company's own, which SSL_CERT_FILE names."""
    on_loopback_only(monkeypatch)
    authority = Authority(tmp_path_factory.mktemp("authority"))
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    return authority


@pytest.fixture
async def chats(authority, monkeypatch):
    chats = FakeChats()
    async with FakeInternet(authority.serving(*HOSTS), chats.handle) as internet:
        monkeypatch.setenv("HTTPS_PROXY", internet.proxy)
        yield chats


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
