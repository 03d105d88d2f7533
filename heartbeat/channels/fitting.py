"""Making a body fit a service's limit, in whole lines, and saying what is left out."""

import re
from collections.abc import Callable

Fits = Callable[[str], bool]

_MORE = re.compile(r"- and (\d+) more")
_GROUP = re.compile(r"- (\d+) x ")


def fitted(body: str, fits: Fits) -> str:
    """The list is shortened first, as the notes under it may matter more."""
    if fits(body):
        return body
    lines = body.splitlines()
    left_out = 0
    while listed := [place for place, line in enumerate(lines) if line.startswith("- ")]:
        last = listed[-1]
        left_out += _findings_in(lines.pop(last))
        shorter = [*lines[:last], f"- and {left_out} more", *lines[last:]]
        if fits("\n".join(shorter)):
            return "\n".join(shorter)
    while len(lines) > 1:
        lines.pop()
        ending = f"- and {left_out} more" if left_out else "…"
        if fits(shorter_body := "\n".join([*lines, ending])):
            return shorter_body
    words = "".join(lines).split()
    while words and not fits(" ".join([*words, "…"])):
        del words[-max(len(words) // 20, 1) :]
    return " ".join([*words, "…"])


def _findings_in(line: str) -> int:
    counted = _MORE.fullmatch(line) or _GROUP.match(line)
    return int(counted[1]) if counted else 1
