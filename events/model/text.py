"""Small helpers for text that people will read."""

import re

# Control characters, and the marks that reorder text or break lines in some viewers.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """The text without anything that a terminal would obey. Line feeds and tabs stay."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 500) -> str:
    line = plain(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    """The noun marks its plural: counted(2, "IDoc(s) in error") is "2 IDocs in error"."""
    return f"{count} {noun.replace('(s)', '' if count == 1 else 's')}"


def with_system(title: str, connection: str | None) -> str:
    system = (connection or "").upper()
    return title if title.startswith(system) else f"{system}: {title}"
