"""Events as JSON Lines, and the compressed files of such lines that hold a log's oldest part."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from events.model.times import DAY
from events.store.chain import BrokenChain, LogError, Row

_LINE = re.compile(rb'\{"position":(\d{1,18}),"hash":"([0-9a-f]{64})",')
_NAME = re.compile(r"-days-(\d+)-(\d+)\.jsonl\.gz$")
# In a line, quotes inside text are escaped, and only the event's own tag follows the hash.
_BEAT = b'","type":"beat","at":'


def to_line(row: Row) -> bytes:
    """The stored body, byte for byte, with its position and hash put in front of its fields."""
    position, body, hash = row
    return b'{"position":%d,"hash":"%s",%s\n' % (position, hash.hex().encode(), body[1:])


def from_line(line: bytes) -> Row | None:
    if not (match := _LINE.match(line)):
        return None
    return int(match[1]), b"{" + line[match.end() :].rstrip(), bytes.fromhex(match[2].decode())


def file_name(log_id: str, first: int, last: int, earliest: float, latest: float) -> str:
    """It holds the days since 1970 that the events fall in, so a search can pass the file by."""
    return f"events-{log_id}-{first}-{last}-days-{earliest // DAY:.0f}-{latest // DAY:.0f}.jsonl.gz"


class Archive(NamedTuple):
    first: int
    last: int
    hash: bytes  # of the last event
    path: Path

    def overlaps(self, since: float, until: float) -> bool:
        days = _NAME.search(self.path.name)
        return not days or (int(days[1]) * DAY <= until and since < (int(days[2]) + 1) * DAY)

    def missing(self) -> LogError:
        return LogError(
            f"Events {self.first} to {self.last} are in {self.path.name}, which is missing."
            f" Put it back in {self.path.parent}."
        )

    def rows(self, after: int, until: int, *, news: bool = False) -> Iterator[Row]:
        position, until = max(after, self.first - 1), min(until, self.last)
        try:
            with io.BufferedReader(gzip.open(self.path), 2**16) as lines:
                # To the very end where that is wanted, as only there does gzip check its sum.
                stop = None if until == self.last else until - self.first + 1
                for line in islice(lines, position - self.first + 1, stop):
                    position += 1
                    if news and _BEAT in line:
                        continue
                    if position > until or not (row := from_line(line)):
                        raise BrokenChain(position, f"its line in {self.path.name} is no event")
                    yield row
        except FileNotFoundError:
            raise self.missing() from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise BrokenChain(position + 1, f"{self.path.name} cannot be unpacked") from None
        if position < until:
            raise BrokenChain(position + 1, f"it is missing from {self.path.name}")
