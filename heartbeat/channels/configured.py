"""A channel of heartbeat.toml. Its address is read for each attempt, and says how to send."""

import re
from collections.abc import Sequence
from functools import partial

from actors.ports import Clock
from events.model.alert import Alert, Attempt
from events.model.errors import Trouble
from heartbeat.channels import address, chat, webhook
from heartbeat.channels.alertmanager import Alertmanager
from heartbeat.channels.blocking import BlockingChannel, Sending
from heartbeat.channels.http import Post, Poster
from heartbeat.channels.pagerduty import PagerDuty
from heartbeat.net.quoting import secrets_of
from heartbeat.workspace.settings.schema import ChannelSettings


class ConfiguredChannel:
    """Making one does no I/O, and imports no heavy library."""

    def __init__(self, settings: ChannelSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._poster = Poster(clock)
        self._apprise = BlockingChannel(self._notify, settings.timeout)
        self._alertmanager = Alertmanager()
        self._pagerduty = PagerDuty()

    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        try:
            url = address.reveal(self._settings)
            service = address.service_of(self._settings, url)
            if service == "apprise":
                return await self._apprise.send(alert, reached)
            address.require_sound(self._settings, url)
            return await self._post(service, url, alert)
        except Trouble as trouble:
            return Attempt("failed", str(trouble))

    async def refresh(self, still_open: Sequence[Alert]) -> Attempt:
        if self._settings.type != "alertmanager":
            return Attempt("delivered")
        try:
            url = address.reveal(self._settings)
            address.require_sound(self._settings, url)
            post = self._poster_without(secrets_of(url))
            return await self._alertmanager.refresh(post, url, still_open, self._clock.now())
        except Trouble as trouble:
            return Attempt("failed", str(trouble))

    async def _post(self, service: str, url: str, alert: Alert) -> Attempt:
        key = address.reveal_key(self._settings)
        post = self._poster_without({key, *_secrets(url, alert)})
        if service == "json":
            return await webhook.send(post, url, alert, key, self._clock.now())
        if service == "alertmanager":
            return await self._alertmanager.send(post, url, alert, self._clock.now())
        if service == "pagerduty":
            return await self._pagerduty.send(post, url, key, alert)
        return await chat.send(post, url, alert, service)

    def _poster_without(self, secrets: set[str]) -> Post:
        return partial(self._poster.post, secrets=secrets, timeout=self._settings.timeout)

    def _notify(self, sending: Sending) -> Attempt:
        from heartbeat.channels import apprise

        try:
            url = address.reveal(self._settings)
            return apprise.send(sending, url, _secrets(url, sending.alert), self._clock)
        except Trouble as trouble:
            return Attempt("failed", str(trouble))

    async def close(self) -> None:
        await self._poster.close()
        await self._apprise.close()


def _secrets(url: str, alert: Alert) -> set[str]:
    """What a receiver's reason must not repeat: a model may read the problem that quotes it."""
    secrets = secrets_of(url)
    if alert.private:
        for finding in alert.findings:
            secrets.update(re.findall(r"\w+", f"{finding.id} {finding.summary}"))
        for mention in alert.mentions:
            secrets.update(re.findall(r"\w+", f"{mention.title} {mention.detail}"))
        secrets.update(re.findall(r"\w+", f"{alert.title} {alert.body}"))
    return secrets
