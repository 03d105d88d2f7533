"""The comments of heartbeat.json: where each stands, and putting it back there.

A comment belongs to a member, known by its path: ("tasks", "dumps", "check", "error"). So it moves
with its task. Where its member has gone, it goes to the end of what held that member.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

Path = tuple[str | int, ...]
# "opening" is after a bracket on its line, "after" after a whole member on its line.
Side = Literal["before", "opening", "end", "after"]

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n\u2028\u2029]*|/\*.*?\*/)"""
    r"""|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[{}\[\],:]|[^\s{}\[\],:/"']++""",
    re.DOTALL,
)


@dataclass
class Comments:
    at: dict[Path, dict[Side, list[str]]] = field(default_factory=dict)
    # Lists and objects with a comma before their last comment, which may be a member in waiting.
    trailing_commas: set[Path] = field(default_factory=set)

    def add(self, path: Path, side: Side, texts: list[str]) -> None:
        if texts:
            self.at.setdefault(path, {}).setdefault(side, []).extend(texts)

    def get(self, path: Path, side: Side) -> list[str]:
        return self.at.get(path, {}).get(side, [])


def find_comments(text: str, root: Path, ids: Sequence[str | None]) -> Comments:
    """`text` is known to parse. `root` is what its value stands for, and `ids` its tasks'."""
    if "//" not in text and "/*" not in text:
        return Comments()
    return _Finder(text, root, ids).find()


def _folded(key: str) -> str:
    """Keys are written back in our spelling."""
    return re.sub(r"""[\s"'_-]""", "", key.lower())


@dataclass
class _Container:
    path: Path
    is_object: bool
    members: int = 0
    member: Path | None = None  # whose key has been read


class _Finder:
    def __init__(self, text: str, root: Path, ids: Sequence[str | None]) -> None:
        self._text, self._root, self._ids = text, root, ids
        self._comments = Comments()
        self._open: list[_Container] = []
        self._waiting: list[re.Match[str]] = []  # comments since the last token
        self._last: re.Match[str] | None = None
        self._last_place: tuple[Path, Side] | None = None  # of a comment that ends the last line

    def find(self) -> Comments:
        for token in _TOKEN.finditer(self._text):
            if token["comment"]:
                self._waiting.append(token)
                continue
            self._read(token[0], self._comments_before(token.start()))
            self._last = token
        rest = self._comments_before(len(self._text))
        self._comments.add((), "after" if self._last else "before", rest)
        return self._comments

    def _comments_before(self, place: int) -> list[str]:
        """Those that lead up to the next token. The others end the line of the last one."""
        if not self._waiting:
            return []
        leading = []
        for comment in self._waiting:
            text = re.sub(r"\r\n?", "\n", comment[0]).rstrip()
            on_last_line = self._last and "\n" not in self._text[self._last.end() : comment.start()]
            if self._last_place and on_last_line and "\n" in self._text[comment.end() : place]:
                self._comments.add(*self._last_place, [text])
            else:
                leading.append(text)
        self._waiting = []
        return leading

    def _read(self, token: str, comments: list[str]) -> None:
        if token in ("}", "]"):
            path = self._open.pop().path
            self._comments.add(path, "end", comments)
            if comments and self._last and self._last[0] == ",":
                self._comments.trailing_commas.add(path)
            self._last_place = (path, "after")
        elif token == ",":
            self._comments.add(*self._last_place or ((), "before"), comments)
        elif token == ":":
            self._comments.add(self._open[-1].member or (), "before", comments)
        elif self._open and self._open[-1].is_object and self._open[-1].member is None:
            container = self._open[-1]
            container.member = (*container.path, _folded(token))
            self._comments.add(container.member, "before", comments)
            self._last_place = None
        else:
            path = self._next_value(token)
            self._comments.add(path if self._open else (), "before", comments)
            self._last_place = (path, "after")
            if token in ("{", "["):
                self._open.append(_Container(path, is_object=token == "{"))
                self._last_place = (path, "opening")

    def _next_value(self, token: str) -> Path:
        if not self._open:
            path = self._root
        elif self._open[-1].is_object:
            path = self._open[-1].member or ()
            self._open[-1].member = None
        else:
            path = (*self._open[-1].path, self._open[-1].members)
            self._open[-1].members += 1
        if path == ("tasks",) and token == "{":  # one task, in place of a list
            path = ("tasks", 0)
        if len(path) == 2 and path[0] == "tasks" and isinstance(path[1], int):
            return ("tasks", self._ids[path[1]] or path[1]) if path[1] < len(self._ids) else path
        return path


def with_comments(content: dict[str, Any], tasks: dict[str, bytes], comments: Comments) -> bytes:
    """`content` and then the encoded `tasks`, as indented JSON."""
    writer = _Writer(comments)
    lines = [*comments.get((), "before")]
    lines += writer.lines((), {**content, "tasks": _Tasks(tasks)})
    lines += comments.get((), "after")
    return "\n".join([*lines, ""]).encode()


@dataclass
class _Tasks:
    encoded: dict[str, bytes]


class _Writer:
    def __init__(self, comments: Comments) -> None:
        self._comments = comments
        # For each path, the next steps that lead to a comment.
        self._below: dict[Path, dict[str | int, None]] = defaultdict(dict)
        for path in comments.at:
            for length in range(len(path)):
                self._below[path[:length]][path[length]] = None

    def lines(self, path: Path, value: Any) -> list[str]:
        """A comment of several lines stays one item, so that its own indentation is kept."""
        comments = self._comments
        inside = comments.get(path, "opening"), comments.get(path, "end"), self._below.get(path)
        if not (any(inside) or isinstance(value, _Tasks) or not path):
            encoded = value if isinstance(value, bytes) else msgspec.json.encode(value)
            return msgspec.json.format(encoded, indent=2).decode().split("\n")
        if isinstance(value, bytes):
            value = msgspec.json.decode(value)
        if not isinstance(value, dict | list | _Tasks):  # a list has become a single value
            return [msgspec.json.encode(value).decode()]
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        first = _ending_in([opening], comments.get(path, "opening"))
        return [*first, *(f"  {line}" for line in self._members(path, value)), closing]

    def _members(self, path: Path, container: Any) -> Iterator[str]:
        comments = self._comments
        members = _members_of(container)
        steps = {step for step, _, _ in members}
        ending = [*comments.get(path, "end")]
        for step in self._below.get(path, ()):
            if step not in steps:
                ending += self._all_from((*path, step))
        for place, (step, label, value) in enumerate(members, 1):
            member = (*path, step)
            yield from comments.get(member, "before")
            if not isinstance(value, dict | list | bytes | _Tasks):
                yield from self._all_inside(member)
            lines = self.lines(member, value)
            lines[0] = label + lines[0]
            if place < len(members) or (ending and path in comments.trailing_commas):
                lines[-1] += ","
            yield from _ending_in(lines, comments.get(member, "after"))
        yield from ending

    def _all_from(self, path: Path) -> list[str]:
        get = self._comments.get
        return [*get(path, "before"), *self._all_inside(path), *get(path, "after")]

    def _all_inside(self, path: Path) -> list[str]:
        texts = [*self._comments.get(path, "opening")]
        for step in self._below.get(path, ()):
            texts += self._all_from((*path, step))
        return [*texts, *self._comments.get(path, "end")]


def _members_of(container: Any) -> list[tuple[str | int, str, Any]]:
    """Each with its step in a path, and what stands before its value."""
    if isinstance(container, _Tasks):
        return [(id, "", task) for id, task in container.encoded.items()]
    if isinstance(container, list):
        return [(place, "", item) for place, item in enumerate(container)]
    members: dict[str | int, tuple[str, Any]] = {}
    for key, item in container.items():
        step = _folded(key) if _folded(key) not in members else len(members)  # two spellings
        members[step] = (f"{msgspec.json.encode(key).decode()}: ", item)
    return [(step, label, item) for step, (label, item) in members.items()]


def _ending_in(lines: list[str], comments: list[str]) -> list[str]:
    """Only the first goes on the line, as a // would swallow the next."""
    if not comments:
        return lines
    return [*lines[:-1], f"{lines[-1]} {comments[0]}", *comments[1:]]
