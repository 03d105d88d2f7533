"""Where each instance is reached, and whether a password may go there."""

from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address

from yarl import URL

from heartbeat.sap.control.replies import Instance
from heartbeat.workspace.settings.schema import ControlSettings


def address_of(settings: ControlSettings, instance: Instance, home: tuple[str, int]) -> URL:
    """`home` is the host and number that the instance at the configured url gives itself."""
    url = URL(settings.url or "")
    name = instance.host.lower()
    if (name, instance.number) == home:
        return url
    is_secure = url.scheme == "https" and instance.https_port > 0
    port = instance.https_port if is_secure else instance.http_port
    scheme = "https" if is_secure else "http"
    host = _host_of(settings, name, home[0], url.host or "")
    return URL.build(scheme=scheme, host=host, port=port or 50013 + 100 * instance.number)


def _host_of(settings: ControlSettings, name: str, home: str, configured: str) -> str:
    short = name.partition(".")[0]
    if name in settings.hosts or short in settings.hosts:
        return settings.hosts.get(name) or settings.hosts[short]
    if short in (home, configured.partition(".")[0]):
        return configured
    domain = settings.domain or ("" if _is_an_ip(configured) else configured.partition(".")[2])
    return f"{name}.{domain}" if domain and name == short else name


def why_no_password(settings: ControlSettings, url: URL) -> str:
    """The list of hosts comes from the server, so being in it proves nothing."""
    host = url.host or ""
    configured = {URL(settings.url or "").host, *settings.hosts.values()}
    if host not in configured:
        return f"No password goes to {host}, as that is not among sapcontrol's hosts."
    if url.scheme != "https" and not _is_loopback(host):
        return f"No password goes to {host} over plain HTTP."
    return ""


def _is_an_ip(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_an_ip(host) and ip_address(host).is_loopback)


def profile_line(methods: Collection[str]) -> str:
    return " ".join(["service/protectedwebmethods = SDEFAULT", *(f"-{name}" for name in methods)])
