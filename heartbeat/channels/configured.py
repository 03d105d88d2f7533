"""A channel of heartbeat.toml. Its address is read for each attempt, and says how to send."""

import asyncio
import re
from functools import partial

from actors.ports import Clock
from events.model.alert import Alert, Attempt
from events.model.errors import Trouble
from heartbeat.channels import address, alertmanager, chat, webhook
from heartbeat.channels.blocking import BlockingChannel, Sending
from heartbeat.channels.http import Poster
from heartbeat.channels.replies import no_answer
from heartbeat.net.quoting import secrets_of
from heartbeat.workspace.settings.schema import ChannelSettings


class ConfiguredChannel:
    """Making one does no I/O, and imports no heavy library."""

    def __init__(self, settings: ChannelSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._poster = Poster(clock)
        self._apprise = BlockingChannel(self._notify, settings.timeout)

    async def send(self, alert: Alert, reached: tuple[str, ...] = ()) -> Attempt:
        settings = self._settings
        try:
            url = address.reveal(settings)
            service = address.service_of(settings, url)
            if service == "apprise":
                return await self._apprise.send(alert, reached)
            address.require_sound(settings, url)
            async with asyncio.timeout(settings.timeout):
                return await self._post(service, url, alert)
        except Trouble as trouble:
            return Attempt("failed", str(trouble))
        except TimeoutError:
            return no_answer(settings.timeout)

    async def _post(self, service: str, url: str, alert: Alert) -> Attempt:
        key = self._settings.signing_key
        signing_key = key.reveal("the channel's signing key") if key else ""
        post = partial(self._poster.post, secrets={signing_key, *_secrets(url, alert)})
        if service == "json":
            return await webhook.send(post, url, alert, signing_key, self._clock.now())
        if service == "alertmanager":
            return await alertmanager.send(post, url, alert, self._clock.now())
        return await chat.send(post, url, alert, service)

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
        secrets.update(re.findall(r"\w+", f"{alert.title} {alert.body}"))
    return secrets
