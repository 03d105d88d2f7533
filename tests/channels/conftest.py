import socket

import pytest

from tests.fakes.webhook import FakeWebhook


@pytest.fixture
async def hook():
    async with FakeWebhook() as hook:
        yield hook


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
