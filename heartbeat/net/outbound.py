"""What all connections to channels and the model share: whom they trust, and which proxy."""

import ipaddress
import math
import os
import socket
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from urllib.parse import urlsplit

import certifi
import truststore

from events.model.errors import Trouble

# Each library has its own name for the same thing. All count, and for every connection.
_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def trusted() -> ssl.SSLContext:
    """The operating system's authorities, Mozilla's, and those that a variable names."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate will do
    # OpenSSL leaves its own store out where a variable names another.
    system = ssl.get_default_verify_paths()
    places = [system.openssl_cafile, system.openssl_capath, certifi.where()]
    places += [os.environ[name] for name in _AUTHORITY_VARIABLES if os.environ.get(name)]
    for place in dict.fromkeys(Path(place).resolve() for place in places):
        with suppress(OSError):  # it is named if a certificate is then not trusted
            _load(context, place)
    return context


def _load(context: ssl.SSLContext, place: Path) -> None:
    if place.is_dir():
        context.load_verify_locations(capath=place)
    else:
        context.load_verify_locations(cafile=place)


def proxy_for(url: str) -> str | None:
    """The proxy's address, if this one is reached through a proxy. Raises `Trouble`."""
    parts = urlsplit(url)
    if not urllib.request.getproxies() or _is_loopback(parts.hostname or ""):
        return None
    from requests.utils import get_environ_proxies  # which knows every form of NO_PROXY

    proxies = get_environ_proxies(url)
    for_all = proxies.get("all", "")
    proxy = proxies.get(parts.scheme) or ("" if for_all.startswith("socks") else for_all)
    proxy = proxy.strip()
    if not proxy:
        return None
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    with suppress(ValueError):
        address = urlsplit(proxy)
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return proxy
    variable = f"{parts.scheme.upper()}_PROXY"
    raise Trouble("setup", f"{variable} must be like proxy.example.com:8080, or http:// and that.")


def _is_loopback(host: str) -> bool:
    if f".{host.rstrip('.')}".endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def why_unreachable(error: BaseException, *, proxied: bool = False) -> str:
    """The cause in our own words, as a library's text holds the address."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _not_trusted(cause)
    if any(isinstance(cause, ssl.SSLError) for cause in causes):
        return "TLS failed. Does it speak TLS on that port?"
    whose = "proxy" if proxied else "server"
    for cause in reversed(causes):
        if isinstance(cause, socket.gaierror):
            return f"The {whose}'s host name was not found."
        if isinstance(cause, OSError) and cause.errno:
            return f"The connection to the {whose} failed: {os.strerror(cause.errno)}."
        if isinstance(cause, TimeoutError):
            return f"The {whose} did not answer in time."
    if proxied and (status := _tunnel_status(causes)):
        return f"The proxy answered HTTP {status}."
    return f"The connection to the {whose} failed ({type(causes[-1]).__name__})."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _tunnel_status(causes: list[BaseException]) -> str | None:
    """Every client gives a proxy's refusal as text that starts with the status, or nearly."""
    for cause in causes:
        text = str(cause).removeprefix("Tunnel connection failed: ")
        if text[:3].isdecimal():
            return text[:3]
    return None


def _not_trusted(error: ssl.SSLCertVerificationError) -> str:
    reason = getattr(error, "verify_message", "") or ""
    if "mismatch" in reason:  # its text names the host
        return "Its certificate is for another host name."
    if "expired" in reason or "not yet valid" in reason:
        return f"Its {reason}."
    for name in _AUTHORITY_VARIABLES:
        try:
            if place := os.environ.get(name):
                _load(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), Path(place))
        except OSError:
            return f"Its certificate is not trusted, and {name} names no file of PEM certificates."
    return (
        "Its certificate is not trusted. Add its authority to the operating system's, or name a"
        " PEM file in SSL_CERT_FILE."
    )


def retry_after(header: str, now: float) -> float:
    """Seconds to wait. The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - now if date else float(header)
        if 0 < seconds < math.inf:
            return seconds
    return 0
