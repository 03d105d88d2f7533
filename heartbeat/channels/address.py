"""Which service a channel's address belongs to, and what may be said of it."""

import hashlib
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from events.model.errors import Trouble
from events.model.policy import Policy
from heartbeat.workspace.settings.schema import ChannelSettings, Settings

NAMES = {
    "json": "a JSON webhook",
    "alertmanager": "Alertmanager",
    "pagerduty": "PagerDuty",
    "slack": "Slack",
    "teams": "Microsoft Teams",
    "google-chat": "Google Chat",
    "discord": "Discord",
}
# By host and path. Each of Microsoft's clouds has its own endings.
_CHATS = {
    "slack": r"hooks\.slack(-gov)?\.com/",
    "teams": (
        r"[^/]+\.(logic\.azure|(power|apps)platform)(\.[\w-]+)+/(.+/)?workflows/"
        r"|([^/]+\.webhook|outlook)\.office(365)?\.(com|us)/webhook"
    ),
    "google-chat": r"chat\.googleapis\.com/v\d+/spaces/",
    "discord": r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/\d+/[\w-]+/?$",
}
_PASSWORDS = re.compile(r"(?<=://)([^/?#:]*):[^/?#]*(?=@)|(?<=[?&])pass(?:word)?=[^&]*")
_MAIL_ADDRESS = re.compile(r"[^\s,;<>/=]+@[\w.-]+")


def reveal(settings: ChannelSettings) -> str:
    return settings.url.reveal("the channel's address").strip()


def reveal_key(settings: ChannelSettings) -> str:
    """That with which a webhook signs, or PagerDuty routes. Empty if there is none."""
    if settings.routing_key:
        return settings.routing_key.reveal("PagerDuty's integration key").strip()
    return settings.signing_key.reveal("the channel's signing key") if settings.signing_key else ""


def service_of(settings: ChannelSettings, url: str) -> str:
    """A key of `NAMES`, or "apprise"."""
    if settings.type in ("alertmanager", "pagerduty"):
        return settings.type
    if settings.service:
        return settings.service
    if settings.signing_key:  # only a receiver of our JSON checks a signature
        return "json"
    return _chat_of(url) or ("json" if settings.type == "webhook" else "apprise")


def _chat_of(url: str) -> str | None:
    if not is_web_address(url):
        return None
    parts = urlsplit(url)
    for service, pattern in _CHATS.items():
        if re.match(pattern, f"{parts.hostname}{parts.path}"):
            return service
    return None


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        whole = parts.hostname and parts.port != 0 and len(parts.netloc.split()) == 1
    except ValueError:
        return False
    return bool(whole) and parts.scheme in ("http", "https")


def require_sound(settings: ChannelSettings, url: str) -> None:
    """Raises `Trouble` for an address that no attempt could use."""
    if service_of(settings, url) == "apprise":
        from heartbeat.channels import apprise

        apprise.require_sound(url)
    elif not is_web_address(url):
        raise Trouble("setup", "The address is not a valid http:// or https:// URL.")


def described(settings: ChannelSettings, url: str) -> str:
    """Such as "Slack", or "mail to basis@example.com"."""
    service = service_of(settings, url)
    if service != "apprise":
        return NAMES[service]
    scheme = re.match(r"\w{1,20}(?=://)", url.lower())
    if not scheme:
        return "Apprise"
    if scheme[0] in ("mailto", "mailtos"):
        return f"mail to {', '.join(_recipients(url)) or 'its sender'}"
    return f"Apprise ({scheme[0]})"


def _recipients(url: str) -> list[str]:
    path, _, query = url.partition("://")[2].partition("?")
    places = [re.sub(r"^.*:[^@]*@", "", path).partition("/")[2]]  # less any logon
    places += re.findall(r"(?:^|&)(?:to|cc|bcc)=([^&]*)", query)
    return _MAIL_ADDRESS.findall(unquote(" ".join(places)))


def policy_of(settings: Settings, logged: Policy) -> Policy:
    """The settings' policy, with where each channel leads, so that the log shows a change."""
    channels = dict(settings.policy.channels)
    for name, channel in settings.channels.items():
        # A command may lack a variable that the service has, which is no change.
        route = channels[name]
        if known := logged.channels.get(name):
            route = replace(route, to=known.to, address=known.address, pace=known.pace)
        with suppress(Trouble):
            url = reveal(channel)
            is_for_people = service_of(channel, url) not in ("json", "alertmanager", "pagerduty")
            where = f"{url} {reveal_key(channel)}" if channel.routing_key else url
            route = replace(
                route, to=described(channel, url), address=_digest(where), pace=is_for_people
            )
        if channel.pace is not None:
            route = replace(route, pace=channel.pace)
        channels[name] = route
    return replace(settings.policy, channels=channels)


def _digest(url: str) -> str:
    """Without the password, which could be guessed from a digest."""
    return hashlib.sha256(_PASSWORDS.sub(r"\1", url).encode(errors="replace")).hexdigest()[:8]
