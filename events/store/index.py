"""Beside each archive: a copy of its events but for the beats, by type, for quick searches.

It adds nothing to the log. Without it a search reads the archive, and `verify` compares the two.
"""

import gzip
import heapq
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from events.store.archive import Archive, from_line, to_line
from events.store.chain import LogError, Row

_TYPE = b'{"type":"'
_BLOCK = 2**20


def path_of(archive: Archive) -> Path:
    return archive.path.with_name(archive.path.name.removesuffix(".jsonl.gz") + ".index.zip")


def write(path: Path, news: Iterable[Row]) -> None:
    packed: dict[bytes, tuple[io.BytesIO, gzip.GzipFile]] = {}
    for row in news:
        type = row[1].removeprefix(_TYPE).partition(b'"')[0]
        if type not in packed:
            buffer = io.BytesIO()
            packed[type] = buffer, gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6)
        packed[type][1].write(to_line(row))
    with zipfile.ZipFile(path, "w") as index:
        for type, (buffer, lines) in packed.items():
            lines.close()
            index.writestr(f"{type.decode()}.jsonl.gz", buffer.getvalue())


def rows(path: Path, after: int, until: int, having: Sequence[bytes]) -> Iterator[Row]:
    """As `Reader.rows` with `news`, or a few more: a part may also fit a line's hash."""
    texts = [part for part in having if not part.startswith(b"{")]
    try:
        with zipfile.ZipFile(path) as index, ExitStack() as opened:
            sources = []
            for name in index.namelist():
                start = _TYPE + name.partition(".")[0].encode() + b'"'
                is_wanted = not having or any(part.startswith(start) for part in having)
                if is_wanted or texts:
                    file = opened.enter_context(gzip.open(index.open(name)))
                    sources.append(map(_row, file if is_wanted else _lines_with(file, texts)))
            for row in heapq.merge(*sources):
                if row[0] > until:
                    return
                if row[0] > after:
                    yield row
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, ValueError, zlib.error):
        raise LogError(damaged(path)) from None


def damaged(path: Path) -> str:
    return f"{path.name} is damaged. Delete it: nothing is lost, and `archive` makes it again."


def _row(line: bytes) -> Row:
    row = from_line(line)
    if row is None:
        raise ValueError(line)
    return row


def _lines_with(file: gzip.GzipFile, texts: Sequence[bytes]) -> Iterator[bytes]:
    """Block by block, as few lines are wanted."""
    while block := file.read(_BLOCK) + file.readline():
        starts = set()
        for text in texts:
            found = block.find(text)
            while found >= 0:
                starts.add(block.rfind(b"\n", 0, found) + 1)
                found = block.find(text, found + 1)
        for start in sorted(starts):
            yield block[start : block.find(b"\n", start) + 1]
