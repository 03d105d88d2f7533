"""Where alerts go. A channel makes one attempt; routing and retries are the Notifier's."""

from actors.ports import Channel, Clock
from heartbeat.channels.alertmanager import Alertmanager
from heartbeat.channels.apprise import Apprise
from heartbeat.channels.webhook import Webhook
from heartbeat.settings.schema import ChannelSettings

__all__ = ["open_channel"]


def open_channel(settings: ChannelSettings, clock: Clock) -> Channel:
    """Does no I/O: the address is looked up, and libraries are imported, when an alert is sent."""
    match settings.type:
        case "webhook":
            return Webhook(settings, clock)
        case "alertmanager":
            return Alertmanager(settings, clock)
        case "apprise":
            return Apprise(settings)
