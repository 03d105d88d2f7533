import pytest

from tests.fakes.pagerduty import KEY, FakePagerDuty
from tests.fakes.webhook import FakeWebhook
from tests.incidents.night import hook_table


@pytest.fixture
async def other():
    async with FakeWebhook() as other:
        yield other


@pytest.fixture
async def chat(rig):
    """Paced, as a chat is by default. The rig's own webhook is not."""
    async with FakeWebhook() as chat:
        chat.table = hook_table("chat", chat, "pace = true")
        rig.configure(tables=chat.table)
        yield chat


@pytest.fixture
async def boss(rig):
    async with FakeWebhook() as boss:
        boss.table = hook_table("boss", boss, 'after = "20m"')
        rig.configure(tables=boss.table)
        yield boss


@pytest.fixture
async def duty(rig, monkeypatch):
    monkeypatch.setenv("PAGERDUTY_KEY", KEY)
    async with FakePagerDuty() as duty:
        duty.table = (
            f'[channels.duty]\ntype = "pagerduty"\nurl = "{duty.url}"\nkeyEnv = "PAGERDUTY_KEY"\n'
        )
        rig.configure(tables=duty.table)
        yield duty
