"""The channel that is always there."""

from typing import TextIO

from events.model.alert import Alert, Attempt
from events.model.text import one_line, plain
from events.model.times import say_time
from heartbeat.channels.blocking import BlockingChannel, Sending

TIMEOUT = 20.0


def render(alert: Alert) -> str:
    """Only its first line starts at the margin, so no text can pass for another alert."""
    label = alert.priority if alert.kind == "finding" else alert.kind
    when = say_time(alert.at, alert.zone or "UTC", seconds=True)
    head = f"{when} [{label}] {one_line(alert.headline)}"
    return "\n".join([head, *(f"    {line}" for line in plain(alert.text).splitlines())])


class Console(BlockingChannel):
    """A write blocks while a pipe is full, or text is selected in a Windows console."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(self._write, TIMEOUT)
        self._stream = stream

    def _write(self, sending: Sending) -> Attempt:
        alert = sending.alert
        encoding = self._stream.encoding or "utf-8"
        self._stream.write(render(alert).encode(encoding, "replace").decode(encoding) + "\n")
        self._stream.flush()
        return Attempt("delivered")
