"""What the service says about itself, on standard error. Alerts go to standard output."""

import json
import logging
import queue
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import TextIO

from events.model.text import plain
from events.model.times import iso, show_time

BACKLOG = 1000  # lines that wait for a reader; later ones are dropped, and counted
LAST_WAIT = 1.0  # for the reader, at exit


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        when = show_time(record.created, "UTC", seconds=True)
        return plain(f"{when} {level}{super().format(record)}")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _Handler(logging.Handler):
    """Writes in a thread of its own, as a write blocks while nobody reads the pipe."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(BACKLOG)
        self._dropped = 0
        threading.Thread(target=self._write, name="heartbeat-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._dropped:
            message = f"{self._dropped} lines are missing here, as nobody read them."
            note = logging.LogRecord("heartbeat", logging.WARNING, "", 0, message, None, None)
            if self._offer(self.format(note)):
                self._dropped = 0
        if not self._offer(self.format(record)):
            self._dropped += 1

    def flush(self) -> None:
        """`logging` calls this at exit."""
        written = threading.Event()
        if self._offer(written):
            written.wait(LAST_WAIT)

    def _offer(self, line: str | threading.Event) -> bool:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            return False
        return True

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            with suppress(OSError, ValueError):  # the reader has gone
                self._stream.write(f"{line}\n")
                self._stream.flush()


@cache
def _handler() -> _Handler:
    return _Handler(own_stream(sys.stderr))


def own_stream(stream: TextIO) -> TextIO:
    """The same file behind another lock. At exit, Python aborts if a thread has that of its own."""
    return open(stream.fileno(), "w", encoding=stream.encoding, errors="replace", closefd=False)


def set_up_logging(format: str, level: int = logging.INFO) -> None:
    handler = _handler()
    handler.setFormatter(_Json() if format == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)  # else a library's warning would be a line that is not JSON
    logging.getLogger("heartbeat").setLevel(level)
