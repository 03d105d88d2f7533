"""Settings that are sound, and that the others leave without effect."""

from collections.abc import Iterator

from heartbeat.workspace.settings.sources import Values

MIRRORS = ("pagerduty", "alertmanager")
_SIGNING = ("signingKey", "signingKeyEnv", "signingKeyFile")


def without_effect(
    top: Values, systems: dict[str, Values], channels: dict[str, Values]
) -> list[str]:
    """A warning for each. To refuse one would stop a service that ran with it until now."""
    notes = []
    if "model" not in top:
        notes += [f"{key} has no effect without model." for key in top if key.startswith("model")]
    for id, values in systems.items():
        notes += [f"Connection {id}: {note}" for note in _of_connection(values)]
    for name, values in channels.items():
        notes += [f"Channel {name}: {note}" for note in _of_channel(values)]
    return notes


def _of_connection(values: Values) -> Iterator[str]:
    given = [key for key in ("customCA", "allowSelfSigned", "certAuth") if values.get(key)]
    urls = (values.get("url", ""), (values.get("sapcontrol") or {}).get("url", ""))
    if not any(url.lower().startswith("https") for url in urls):
        for key in given:
            yield f"{key} has no effect without a url that starts with https://."
    elif "customCA" in given and "allowSelfSigned" in given:
        yield "customCA has no effect, as allowSelfSigned accepts any certificate."


def _of_channel(values: Values) -> Iterator[str]:
    if values.get("type") in MIRRORS:
        for key in ("pace", "repeatEvery"):
            if values.get(key):
                yield f"{key} has no effect, as {values['type']} does that by its own rules."
    if values.get("type") != "pagerduty":
        for key in ("key", "keyEnv", "keyFile"):
            if key in values:
                yield f'{key} has no effect unless type is "pagerduty".'
    if values.get("type") != "webhook":
        for key in ("service", *_SIGNING):
            if key in values:
                yield f'{key} has no effect unless type is "webhook".'
    elif values.get("service", "json") != "json":
        for key in _SIGNING:
            if key in values:
                yield f"{key} has no effect, as {values['service']} checks no signature."
