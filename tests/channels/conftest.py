import pytest

from tests.fakes.webhook import FakeWebhook


@pytest.fixture
async def hook():
    async with FakeWebhook() as hook:
        yield hook
