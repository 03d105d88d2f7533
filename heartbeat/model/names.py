"""From the name that an editor shows, such as "GPT-4o mini (copilot)", to a server's model id."""

import re
from collections.abc import Sequence

from events.model.errors import Trouble, suggest
from events.model.text import one_line


def may_be_display_name(name: str) -> bool:
    """Some ids have capitals too, as "GPT-4o" does, so only the server's list can tell."""
    return " " in name or (name != name.lower() and not re.search("[/:]", name))


def guess(name: str) -> str:
    """The likely id, where the server has no list to ask."""
    return "-".join(re.sub(r"\(.*?\)", " ", name).lower().split()) if " " in name else name


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", guess(name).rpartition("/")[2].lower())


def resolve(name: str, offered: Sequence[str]) -> str:
    """An id may add a maker in front and a version behind; "GPT-4o" never becomes gpt-4o-mini."""
    if name in offered or not offered:
        return name if offered else guess(name)
    wanted = _words(name)
    matches = [
        (len(words), id)
        for id in sorted(offered, reverse=True)  # of two dated versions, the newer
        if (words := _words(id))[: len(wanted)] == wanted
        and all(word.isdigit() or word == "latest" for word in words[len(wanted) :])
    ]
    if matches:
        return min(matches, key=lambda match: match[0])[1]
    hint = suggest(guess(name), offered) or f" It offers: {', '.join(sorted(offered))}"
    raise Trouble("model", f'The server has no model "{name}". {one_line(hint, 300)}')
