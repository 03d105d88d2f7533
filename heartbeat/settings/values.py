"""Each setting's key, and how its value is read. A reader raises `BadInput`."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args
from urllib.parse import urlsplit

import tzlocal

from events.alert import AlertKind, Priority
from events.errors import BadInput, suggest
from events.policy import ActiveHours
from events.task import CATEGORIES
from events.times import duration, interval, zone_of
from events.values import as_count, as_flag, as_text, as_texts, one_of

Reader = Callable[[Any], Any]

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASH = r"\s*(?:-|\u2013|\u2014|\bto\b)\s*"


def host_zone() -> str:
    with suppress(LookupError, ValueError, OSError, BadInput):
        zone_of(name := tzlocal.get_localzone_name() or "UTC")
        return name
    return "UTC"


def _zone(value: Any) -> str:
    name = as_text(value)
    name = {"local": None, "utc": "UTC"}.get(name.lower(), name) or host_zone()
    zone_of(name)
    return name


def _time_of_day(value: Any) -> int:
    found = re.fullmatch(r"(\d\d?)(?::([0-5]\d)(?::00)?)?\s*([ap]m)?", str(value).strip().lower())
    if found and (not found[3] or 1 <= int(found[1]) <= 12):
        hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])
        if (minutes := hour * 60 + int(found[2] or 0)) <= 24 * 60:
            return minutes
    raise BadInput(f'"{value}" is not a time of day. Write it like 08:00.')


def _day(word: str) -> int:
    days = [n for n, name in enumerate(DAYS) if len(word) >= 2 and name.startswith(word.lower())]
    if not days:
        raise BadInput(f'"{word}" is not a day. Write days like ["mon", "tue"] or "mon-fri".')
    return days[0]


def _days(value: Any) -> tuple[int, ...]:
    days: set[int] = set()
    for span in _list(value):
        first, last = (_day(re.split(_DASH, span)[end]) for end in (0, -1))
        days.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    if not days:
        raise BadInput("days is empty, so nothing would ever be checked.")
    return tuple(sorted(days))


def _active_hours(value: Any) -> ActiveHours | None:
    if isinstance(value, str):
        if value.strip().lower() == "always":
            return None
        if len(ends := re.split(_DASH, value)) != 2:
            raise BadInput(f'"{value}" is not a window. Write it like 08:00-18:00.')
        value = dict(zip(("start", "end"), ends, strict=True))
    if not isinstance(value, dict):
        raise BadInput('expected "08:00-18:00", or a table with start and end.')
    parts = {key: item for key, item in value.items() if item not in (None, "")}
    for key in parts.keys() - (known := ("start", "end", "timezone", "days")):
        raise BadInput(f'"{key}" is none of {", ".join(known)}.{suggest(key, known)}')
    if ("start" in parts) != ("end" in parts):
        raise BadInput("it needs both start and end.")
    return ActiveHours(
        _time_of_day(parts.get("start", 0)) % (24 * 60),
        _time_of_day(parts.get("end", 24)),
        _zone(parts["timezone"]) if "timezone" in parts else None,
        _days(parts.get("days", "mon-sun")),
    )


def _listen(value: Any) -> tuple[str, int]:
    host, _, port = as_text(value).rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536):
        raise BadInput(f'"{value}" is not an address. Write it like 127.0.0.1:9871.')
    return host.strip("[]") or "127.0.0.1", int(port)


def _url(value: Any) -> str:
    """Never quotes the value, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(text := as_text(value))
        if url.username or url.password:
            raise BadInput("it must not hold a user or password.")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in text:
            return text.rstrip("/")
    raise BadInput("expected an address like https://host.example.com:44300.")


def _digits(width: int) -> Reader:
    def read(value: Any) -> str:
        if not re.fullmatch(f"[0-9]{{1,{width}}}", text := as_text(value)):
            raise BadInput(f'"{value}" is not a number of up to {width} digits.')
        return text.zfill(width)

    return read


def _rfc(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise BadInput('expected a table like { ashost = "prd.example.com", sysnr = "00" }.')
    params = {key.lower(): as_text(item) for key, item in value.items()}
    if misplaced := params.keys() & {"user", "passwd", "client", "lang"}:
        raise BadInput(
            f"{min(misplaced)} belongs beside it: username, passwordEnv, client, language."
        )
    return params | ({"sysnr": _digits(2)(params["sysnr"])} if "sysnr" in params else {})


def _secret(value: Any) -> str:
    return value if isinstance(value, str) else as_text(value)  # blanks may be part of it


def _variable(value: Any) -> str:
    """Never quotes the value: a secret may have been put where its variable's name belongs."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name := as_text(value)):
        raise BadInput("expected the name of an environment variable, not its value.")
    return name


def _cert_auth(value: Any) -> dict[str, str]:
    known = ("certPath", "keyPath", "caPath")
    if not isinstance(value, dict) or value.keys() - known:
        raise BadInput(f"expected a table with {', '.join(known)}.")
    return {key: as_text(item) for key, item in value.items() if item}


def _timeout(value: Any) -> float:
    if not isinstance(value, str) or value.strip().replace(".", "").isdigit():
        raise BadInput(f'give a unit, like "{value}s".')
    if not 0 < (seconds := duration(value)) <= 240:
        raise BadInput("it must be above 0 and at most 4 minutes.")
    return seconds


def _list(value: Any) -> list[str]:
    return [word.strip() for text in as_texts(value) for word in text.split(",") if word.strip()]


def _each(read: Reader) -> Reader:
    return lambda value: tuple(map(read, _list(value)))


def _secrets(name: str) -> dict[str, Reader]:
    return {name: _secret, f"{name}Env": _variable, f"{name}File": as_text}


TOP: dict[str, Reader] = {
    "enabled": as_flag,
    "every": interval,
    "activeHours": _active_hours,
    "timezone": _zone,
    "maxConsecutiveErrors": as_count,
    "listen": _listen,
    "logFormat": one_of(("text", "json")),
    "digest": lambda value: None if value is False else _time_of_day(value) % (24 * 60),
    "model": as_text,
    "modelUrl": _url,
    "modelApiVersion": lambda value: as_text(str(value)),
    "modelKeyEnv": _variable,
    "modelKeyFile": as_text,
    "modelTimeout": _timeout,
    "modelMaxRounds": as_count,
    "modelMaxRows": as_count,
    "modelTokensPerDay": as_count,
}

CONNECTION: dict[str, Reader] = {
    "url": _url,
    "rfc": _rfc,
    "client": _digits(3),
    "language": lambda value: as_text(value).upper(),
    "username": as_text,
    **_secrets("password"),
    "authMethod": one_of(("basic", "cert", "kerberos", "browser_sso", "oauth_onprem", "oauth")),
    "certAuth": _cert_auth,
    "customCA": as_text,
    "allowSelfSigned": as_flag,
    "timezone": _zone,
    "timeout": _timeout,
    "maxConcurrent": as_count,
    "shareWithModel": as_flag,
    "allowTables": _each(str.upper),
}

CHANNEL: dict[str, Reader] = {
    "type": one_of(("webhook", "apprise", "alertmanager")),
    **_secrets("url"),
    **_secrets("signingKey"),
    "timeout": _timeout,
    "priorities": _each(one_of(get_args(Priority))),
    "connections": _each(str.lower),
    "categories": _each(one_of(CATEGORIES)),
    "kinds": _each(one_of(get_args(AlertKind))),
}
