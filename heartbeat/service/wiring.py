"""The one place where settings become adapters. Each is opened, and imported, at first use."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from actors.ports import Channel, Clock
from events.model.errors import Trouble
from events.model.policy import CONSOLE, DESKTOP
from events.rules.assignment import Assign
from heartbeat.workspace.settings.schema import Settings

if TYPE_CHECKING:
    from heartbeat.checks.basis.system import ControlSystem
    from heartbeat.checks.check import Check
    from heartbeat.checks.system import SapSystem
    from heartbeat.model import ChatModel

T = TypeVar("T")

_LINES = ("system", "control")
LINGER = 300.0  # a replaced adapter may still have work in flight


class Adapters:
    """The `Outside` port."""

    def __init__(self, settings: Settings, clock: Clock, console: TextIO) -> None:
        self.settings = settings
        self._clock = clock
        self._console = console
        self._open: dict[tuple[str, str], Any] = {}
        self._retired: list[Any] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._past_requests: Counter[str] = Counter()

    @property
    def assign(self) -> Assign["Check"]:
        from heartbeat.language.instructions import assign

        return assign

    def system(self, connection: str) -> "SapSystem":
        def make() -> "SapSystem":
            from heartbeat.checks.system import SapSystem
            from heartbeat.sap.connect import connect

            if (settings := self.settings.connections.get(connection)) is None:
                raise Trouble("setup", f"The connection {connection} has left the settings.")
            if settings.url is None and settings.rfc is None:
                raise Trouble("setup", f"{connection.upper()} has only sapcontrol. Give it a url.")
            sap = connect(settings, self._clock)
            return SapSystem(sap, self._clock, concurrent=settings.max_concurrent)

        return self._get("system", connection, make)

    def control(self, connection: str) -> "ControlSystem":
        def make() -> "ControlSystem":
            from heartbeat.checks.basis.system import ControlSystem
            from heartbeat.sap.control.client import Control

            settings = self.settings.connections.get(connection)
            if settings is None or settings.sapcontrol is None:
                raise Trouble("setup", f"The connection {connection} has no sapcontrol.")
            return ControlSystem(Control(settings.sapcontrol, self._clock), self._clock)

        return self._get("control", connection, make)

    def channel(self, name: str) -> Channel:
        def make() -> Channel:
            from heartbeat.channels.configured import ConfiguredChannel
            from heartbeat.channels.console import Console
            from heartbeat.channels.desktop import Desktop

            if name in (CONSOLE, DESKTOP):
                return Console(self._console) if name == CONSOLE else Desktop()
            return ConfiguredChannel(self.settings.channels[name], self._clock)

        return self._get("channel", name, make)

    def model(self) -> "ChatModel":
        def make() -> "ChatModel":
            from heartbeat.model import open_model

            if self.settings.model is None:
                raise Trouble("model", "No model is configured.")
            return open_model(self.settings.model)

        return self._get("model", "", make)

    def _get(self, kind: str, name: str, make: Callable[[], T]) -> T:
        adapter: T = self._open.get((kind, name)) or self._open.setdefault((kind, name), make())
        return adapter

    def requests(self, connection: str) -> int:
        lines = filter(None, (self._open.get((kind, connection)) for kind in _LINES))
        return self._past_requests[connection] + sum(int(line.requests) for line in lines)

    def change(self, settings: Settings) -> list[str]:
        """Replace what the new settings change. Returns the connections that were replaced."""
        old, self.settings = self.settings, settings
        replaced = []
        for kind, name in list(self._open):
            if _settings_of(old, kind, name) != _settings_of(settings, kind, name):
                if kind in _LINES:
                    self._past_requests[name] += self._open[kind, name].requests
                    replaced.append(name)
                self._retired.append(self._open.pop((kind, name)))
                self._clock.call_later(LINGER, self._close_oldest)
        return list(dict.fromkeys(replaced))

    def _close_oldest(self) -> None:
        if self._retired:
            closing = asyncio.create_task(self._retired.pop(0).close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        adapters, self._open, self._retired = [*self._open.values(), *self._retired], {}, []
        await asyncio.gather(*(a.close() for a in adapters), *self._closing, return_exceptions=True)


def _settings_of(settings: Settings, kind: str, name: str) -> object:
    if kind == "model":
        return settings.model
    return (settings.connections if kind in _LINES else settings.channels).get(name)
