import pytest

from heartbeat.model import open_model
from heartbeat.workspace.settings.schema import ModelSettings
from tests.fakes.model import FakeModel
from tests.model.briefs import Meter


@pytest.fixture
async def fake():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
def meter():
    return Meter()


@pytest.fixture
async def model_with(fake, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    opened = []

    def model_with(**settings):
        defaults = {"name": "gpt-4o-mini", "url": fake.url}
        opened.append(open_model(ModelSettings(**defaults | settings)))
        return opened[-1]

    yield model_with
    for model in opened:
        await model.close()


@pytest.fixture
def model(model_with):
    return model_with()
