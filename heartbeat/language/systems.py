"""Which configured system a word means."""

import re
from collections.abc import Collection

from events.model.errors import Question, suggest
from heartbeat.sap.requests import REQUEST

ROLES = {
    **dict.fromkeys(("prod", "production", "productive"), ("prd", "prod", "production")),
    "development": ("dev",),
    **dict.fromkeys(("qa", "quality"), ("qa", "qas", "quality")),
    "sandbox": ("sbx",),
}


def matching(word: str, systems: Collection[str]) -> list[str]:
    """The system with that id, else those whose id is the word and a client or other suffix."""
    if (word := word.lower()) in systems:
        return [word]
    for stems in ((word,), ROLES.get(word, ())):
        suffixed = [re.escape(stem) + r"(?:\d{3}|[-_. ].+)?" for stem in stems]
        if found := sorted(s for s in systems if any(re.fullmatch(p, s) for p in suffixed)):
            return found
    return []


def find_system(word: str | None, systems: Collection[str]) -> str:
    """The id for a system's name, for a request number, or for no word at all; else `Question`."""
    if not systems:
        raise Question("Which system? None is configured yet: add one with `heartbeat init`.")
    found = matching(word, systems) if word else list(systems)
    if word and not found and re.fullmatch(REQUEST, word.lower()):
        found = matching(word[:-7], systems) or list(systems)
    if len(found) == 1:
        return found[0]
    choices = ", ".join(sorted(found or systems))
    if found:
        raise Question(f"Which system do you mean: {choices}?")
    hint = suggest(word or "", systems) or f" Which do you mean: {choices}?"
    raise Question(f'No system is called "{word}".{hint}')
