"""An alert and a channel for the tests of channels."""

from events.model.alert import Alert
from events.model.finding import Finding
from heartbeat.channels.configured import ConfiguredChannel
from heartbeat.workspace.settings.schema import ChannelSettings, Secret
from tests.clock import NOW, FakeClock


def dumps(*ids):
    return tuple(Finding(str(id), f"TIME_OUT in ZREPORT_{id}", "dump(s)", NOW) for id in ids)


def alert(**changes):
    fields = {
        "id": "a1",
        "at": NOW,
        "kind": "finding",
        "priority": "high",
        "title": "2 new dumps found",
        "body": "DEV100: Dumps\n- TIME_OUT in ZREPORT_1",
        "subject": "task:dumps",
        "task": "dumps",
        "connection": "dev100",
        "category": "dump",
        "count": 2,
        "findings": dumps(1, 2),
    }
    return Alert(**fields | changes)


def channel(type, url, clock=None, **settings):
    url = url if isinstance(url, Secret) else Secret(url)
    settings = ChannelSettings(name="ops", type=type, url=url, **settings)
    return ConfiguredChannel(settings, clock or FakeClock())


async def send(type, url, message=None, clock=None, **settings):
    opened = channel(type, url, clock, **settings)
    try:
        return await opened.send(message or alert())
    finally:
        await opened.close()
