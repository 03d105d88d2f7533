"""Reading the files that people edit, and replacing them atomically."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import pyjson5

from events.errors import BadInput

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 32


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The file's content; nothing where it is missing."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise BadInput(f"{path.name} is larger than {limit // 2**20} MB.")
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise BadInput(f"Cannot read {path.name}: {error.strerror}.") from None


def decode(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def parse_json(name: str, text: str) -> Any:
    """JSON that may have comments and trailing commas. None where it holds no value."""
    try:
        # The round trip leaves only what the log can hold: NaN becomes null.
        return msgspec.json.decode(msgspec.json.encode(pyjson5.decode(text, MAX_DEPTH)))
    except pyjson5.Json5NestingTooDeep:
        raise BadInput(f"{name} is nested more than {MAX_DEPTH} levels deep.") from None
    except pyjson5.Json5DecoderException as error:
        if str(error.message).startswith("No JSON data"):
            return None
        raise BadInput(f"{name}, {_explain(text, str(error.message))}") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise BadInput(f"{name} holds a value that cannot be stored: {error}.") from None


def _explain(text: str, message: str) -> str:
    near = re.search(r" (?:starting )?near (\d+)", message)
    place = max(int(near[1]) - 1, 0) if near else len(text)
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    cause = re.sub(r"b'(.*?)'|b\"(.*?)\"", r"\1\2", message.replace(near[0] if near else "", ""))
    cause = re.sub(r"U\+([0-9a-fA-F]{4,6})", lambda code: repr(chr(int(code[1], 16))), cause)
    return f"line {line}, column {column}: {cause[0].lower()}{cause[1:]}."


def replace(path: Path, content: bytes, unless: Callable[[], bool] = lambda: False) -> bool:
    """Write through a link, keeping the file's mode. `unless` is asked at the last moment."""
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.new")
    try:
        with temporary.open("wb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if unless():
            return False
        temporary.replace(path)
        return True
    finally:
        temporary.unlink(missing_ok=True)
