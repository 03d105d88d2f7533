"""Each setting's key, and how its value is read. A reader raises `BadInput`."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args
from urllib.parse import urlsplit

import tzlocal
from msgspec.structs import replace

from events.model.alert import AlertKind
from events.model.errors import BadInput
from events.model.hours import ALWAYS, HOST, ActiveHours, as_hours, as_time_of_day, as_zone
from events.model.incident import Priority
from events.model.schedule_words import as_schedule
from events.model.task import CATEGORIES
from events.model.times import duration, interval, zone_of
from events.model.values import (
    as_count,
    as_flag,
    as_labels,
    as_list,
    as_name,
    as_text,
    one_of,
    quoted,
    respell,
)

Reader = Callable[[Any], Any]


def host_zone() -> str:
    with suppress(LookupError, ValueError, OSError, BadInput):
        zone_of(name := tzlocal.get_localzone_name() or "UTC")
        return name
    return "UTC"


def _zone(value: Any) -> str:
    name = as_zone(value)
    return host_zone() if name == HOST else name


def _active_hours(value: Any) -> ActiveHours | None:
    hours = as_hours(value)
    if hours is ALWAYS:
        return None
    return replace(hours, timezone=host_zone()) if hours.timezone == HOST else hours


def _length(value: Any) -> float:
    if not isinstance(value, str) or value.strip().isdigit():
        raise BadInput(f'give a unit, like "{value}h".')
    return interval(value)


def _listen(value: Any) -> tuple[str, int]:
    host, _, port = as_name(value).rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise BadInput(f"{quoted(value)} is not an address. Write it like 127.0.0.1:9871.")
    return host.strip("[]") or "127.0.0.1", int(port)


def _url(value: Any) -> str:
    """Never quotes the value, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(text := as_name(value))
        if url.username or url.password:
            raise BadInput("it must not hold a user or password.")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in text:
            return text.rstrip("/")
    raise BadInput("expected an address like https://host.example.com:44300.")


def _sap_url(value: Any) -> str:
    """Paths are added to it, and messages quote it, so a sap-password must not ride along."""
    if re.search("[?#]", url := _url(value)):
        raise BadInput("leave out the part from ? or # on. client and language are settings.")
    return url


def _language(value: Any) -> str:
    if not re.fullmatch("[0-9A-Z]{1,2}", code := as_text(value).upper()):
        raise BadInput(f"{quoted(value)} is not a language code such as EN.")
    return code


def _digits(width: int) -> Reader:
    def read(value: Any) -> str:
        if not re.fullmatch(f"[0-9]{{1,{width}}}", text := as_text(value)):
            raise BadInput(f'"{value}" is not a number of up to {width} digits.')
        return text.zfill(width)

    return read


def _rfc(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise BadInput('expected a table like { ashost = "prd.example.com", sysnr = "00" }.')
    params = {key.lower(): as_name(item) for key, item in value.items()}
    if misplaced := params.keys() & {"user", "passwd", "client", "lang"}:
        raise BadInput(
            f"{min(misplaced)} belongs beside it: username, passwordEnv, client, language."
        )
    return params | ({"sysnr": _digits(2)(params["sysnr"])} if "sysnr" in params else {})


def _secret(value: Any) -> str:
    """As typed: blanks may be part of it, and as a number 1.50 would become another password."""
    if not isinstance(value, str):
        raise BadInput("put it in quotes.")
    return value


def _file(value: Any) -> str:
    """Never quotes the value: a channel's address may have been put here."""
    if "://" in (path := as_name(value)):
        raise BadInput("expected the path of a file, not an address.")
    return path


def _variable(value: Any) -> str:
    """Never quotes the value: a secret may have been put where its variable's name belongs."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name := as_text(value)):
        raise BadInput("expected the name of an environment variable, not its value.")
    return name


def _cert_auth(value: Any) -> dict[str, str]:
    known = ("certPath", "keyPath", "caPath")
    if not isinstance(value, dict) or (value := respell(value, known)).keys() - known:
        raise BadInput(f"expected a table with {', '.join(known)}.")
    return {key: _file(item) for key, item in value.items() if item}


def _timeout(value: Any) -> float:
    if not isinstance(value, str) or value.strip().replace(".", "").isdigit():
        raise BadInput(f'give a unit, like "{value}s".')
    if not 0 < (seconds := duration(value)) <= 240:
        raise BadInput("it must be above 0 and at most 4 minutes.")
    return seconds


def _sapcontrol(value: Any) -> Any:
    """A table, whose keys `Source` then reads; or False."""
    if isinstance(value, str):
        return {"url": value}
    if value is not False and not isinstance(value, dict):
        raise BadInput('expected a table like { url = "https://prd.example.com:50014" }.')
    return value


def _host(value: Any) -> str:
    name = as_name(value).lower().strip(".")
    if not re.fullmatch(r"[a-z0-9_.-]{1,253}", name):
        raise BadInput(f"{quoted(value)} is not a host's name. Write it like app1.example.com.")
    return name


def _hosts(value: Any) -> dict[str, str]:
    if isinstance(value, dict):
        return {_host(name): _host(host) for name, host in value.items()}
    return {host.partition(".")[0]: host for host in map(_host, as_list(value))}


def _each(read: Reader) -> Reader:
    return lambda value: tuple(map(read, as_list(value)))


def _secrets(name: str) -> dict[str, Reader]:
    return {name: _secret, f"{name}Env": _variable, f"{name}File": _file}


TOP: dict[str, Reader] = {
    "enabled": as_flag,
    "every": interval,
    "activeHours": _active_hours,
    "timezone": _zone,
    "maxConsecutiveErrors": as_count,
    "listen": _listen,
    "logFormat": one_of(("text", "json")),
    "digest": lambda value: None if value is False else as_time_of_day(value) % (24 * 60),
    "model": as_text,
    "modelUrl": _url,
    "modelApiVersion": lambda value: as_text(str(value)),
    "modelKeyEnv": _variable,
    "modelKeyFile": _file,
    "modelTimeout": _timeout,
    "modelMaxRounds": as_count,
    "modelMaxRows": as_count,
    "modelTokensPerDay": as_count,
}

CONNECTION: dict[str, Reader] = {
    "url": _sap_url,
    "rfc": _rfc,
    "client": _digits(3),
    "language": _language,
    "username": as_name,
    **_secrets("password"),
    "authMethod": one_of(("basic", "cert", "kerberos", "browser_sso", "oauth_onprem", "oauth")),
    "certAuth": _cert_auth,
    "customCA": lambda value: as_text(value) if "-----BEGIN" in str(value) else _file(value),
    "allowSelfSigned": as_flag,
    "timezone": _zone,
    "timeout": _timeout,
    "maxConcurrent": as_count,
    "shareWithModel": as_flag,
    "allowTables": _each(str.upper),
    "labels": as_labels,
    "webGui": _sap_url,
    "sapcontrol": _sapcontrol,
}

SAPCONTROL: dict[str, Reader] = {
    "url": _sap_url,
    "username": as_name,
    **_secrets("password"),
    "hosts": _hosts,
    "domain": _host,
    "customCA": CONNECTION["customCA"],
    "allowSelfSigned": as_flag,
}

CHANNEL: dict[str, Reader] = {
    "type": one_of(("webhook", "apprise", "alertmanager", "pagerduty")),
    "service": one_of(("json", "slack", "teams", "google-chat", "discord")),
    **_secrets("url"),
    **_secrets("signingKey"),
    **_secrets("key"),
    "timeout": _timeout,
    "priorities": _each(one_of(get_args(Priority))),
    "connections": _each(str.lower),
    "categories": _each(one_of(CATEGORIES)),
    "kinds": _each(one_of(get_args(AlertKind))),
    "labels": as_labels,
    "pace": as_flag,
    "after": duration,
    "repeatEvery": interval,
}

MAINTENANCE: dict[str, Reader] = {
    "schedule": as_schedule,
    "for": _length,
    "connections": _each(str.lower),
    "reason": as_text,
}
