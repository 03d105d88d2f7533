"""Reading the files that people edit, and replacing them atomically."""

import asyncio
import ctypes
import json
import math
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyjson5

from events.model.errors import BadInput
from events.model.values import quoted

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 3_000_000  # an empty object is two bytes in a file, and seventy in memory
# A file that was just emptied is probably about to be filled, by an editor that is saving it.
EMPTY_GRACE = 2.0

_TOKEN = re.compile(
    r"""//[^\r\n\u2028\u2029]*|/\*.*?\*/|("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$]++)(\s*+:)?|[{}]""",
    re.DOTALL,
)
_replacing = threading.Lock()  # a write whose caller was cancelled still goes on in its thread


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The file's content; nothing where it is missing."""
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"{path.name} is larger than {limit // 2**20} MB.")
        if not path.is_file() and path.exists():  # a pipe or a device may never end
            raise BadInput(f"Cannot read {path.name}: it is not a file.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise BadInput(f"Cannot read {path.name}: {error.strerror}.") from None


def read_input(stream: BinaryIO) -> bytes:
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadInput(f"The input is larger than {MAX_BYTES // 2**20} MB.")
    return content


async def filled(path: Path) -> bool:
    """Whether the file has any content, once a save that may be under way has had its time."""
    give_up = time.monotonic() + EMPTY_GRACE
    while True:
        with suppress(OSError):
            if (stat := path.stat()).st_size or time.time() - stat.st_mtime > EMPTY_GRACE:
                return bool(stat.st_size)
        if time.monotonic() > give_up:
            return False
        await asyncio.sleep(0.02)


def decode(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def parse_json(name: str, text: str, ours: str = "") -> Any:
    """JSON that may have comments and trailing commas. None where it holds no value.

    A key given twice is refused, in those parts whose top key starts with `ours`.
    """
    if sum(map(text.count, ",[{")) > MAX_VALUES:
        raise BadInput(f"{name} holds more than {MAX_VALUES:,} values.")
    try:
        # The round trip leaves only what the log can hold.
        value = pyjson5.decode(text, MAX_DEPTH)
        plain = msgspec.json.encode(value)
        if b"null" in plain:  # which is also what NaN would become
            plain = msgspec.json.encode(_finite(value))
        del value
        if plain.count(b":") != text.count(":"):  # else no key can have been dropped
            _refuse_repeated_keys(name, text, ours)
        return msgspec.json.decode(plain)
    except pyjson5.Json5NestingTooDeep:
        raise BadInput(f"{name} is nested more than {MAX_DEPTH} levels deep.") from None
    except pyjson5.Json5DecoderException as error:
        if str(error.message).startswith("No JSON data"):
            return None
        raise BadInput(f"{name}, {_explain(text, str(error.message))}") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise BadInput(f"{name} holds a value that cannot be stored: {error}.") from None


def _finite(value: Any) -> Any:
    """NaN and Infinity as words, so that whoever reads the field can name them."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def _refuse_repeated_keys(name: str, text: str, ours: str) -> None:
    """The parser lets the last one win, so an "enabled": false typed above ours would be lost."""
    objects: list[dict[str, int]] = []
    top = ""
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            key = token[1].strip("\"'")
            top = key if len(objects) == 1 else top
            if key in objects[-1] and top.startswith(ours):
                first, line = (
                    text.count("\n", 0, at) + 1 for at in (objects[-1][key], token.start())
                )
                raise BadInput(
                    f"{name}, line {line}: {quoted(key)} is given twice, first in line {first}."
                    " Keep one."
                )
            objects[-1][key] = token.start()


def _explain(text: str, message: str) -> str:
    near = re.search(r" (?:starting )?near (\d+)", message)
    place = max(int(near[1]) - 1, 0) if near else len(text)
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    cause = re.sub(r"b'(.*?)'|b\"(.*?)\"", r"\1\2", message.replace(near[0] if near else "", ""))
    cause = re.sub(r"U\+([0-9a-fA-F]{4,6})", lambda code: repr(chr(int(code[1], 16))), cause)
    return f"line {line}, column {column}: {cause[0].lower()}{cause[1:]}."


def replace(path: Path, content: bytes, edited: Callable[[Path], bool]) -> bool:
    """Write through a link, keeping the file's mode, unless it was `edited` in the meantime."""
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.new")
    with _replacing:
        try:
            temporary.unlink(missing_ok=True)  # left by a crash
            with temporary.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, temporary)
                    _keep_owner(path, file.fileno())
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if edited(path):
                return False
            if not _exchange(temporary, path):
                temporary.replace(path)
            elif edited(temporary):  # a save came between that look and the exchange
                if path.read_bytes() == content:  # and none since
                    temporary.replace(path)
                return False
            return True
        finally:
            temporary.unlink(missing_ok=True)


def _keep_owner(path: Path, new_file: int) -> None:
    """Only root may, and only root's files would lock their owner out."""
    if sys.platform != "win32":
        owner = path.stat()
        with suppress(OSError):
            os.fchown(new_file, owner.st_uid, owner.st_gid)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step, where the system can. A rename would destroy the other."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return swap is not None and swap(here, bytes(one), here, bytes(other), exchange) == 0
