"""Brings a sentence into the form that the grammar and the phrases are written for."""

import re
from collections.abc import Callable, Collection

from heartbeat.language.systems import ROLES, matching
from heartbeat.language.wordy import plainer

Slots = dict[str, list[str]]  # in the order of the sentence

MAX_WORDS = 50
MARK = "§"  # before the name of a configured system
_SPELT_OUT = (
    (r"\b(did|does|do|has|have|is|are|was)n'?t\b", r"\1 not"),
    (r"\bcan'?t\b", "cannot"),
    (r"n't\b", " not"),
    (r"\b(what|it|there|that|how|who)'s\b|\b(what)s\b", r"\1\2 is"),
    (r"'re\b", " are"),
    (r"\bi'?m\b", "i am"),
    (r"'ll\b", " will"),
    (r"'ve\b", " have"),
    (r"'d\b", " would"),
    (r"'s\b", ""),
    (r"[-=]+>|\u2192", " "),
    (r"[,;?!()]|:(?= )| -+(?= \D)|\.(?= [a-z])", " "),
    (r"(?<=:\d\d)-(?=\d\d?:)", " - "),
    (r"(?<=\d)%|(?<=[>=])(?=\d)", r" \g<0>"),
    (r"\b(?:please|pls)\b", ""),
)


def marked(sentence: str, systems: Collection[str]) -> str | None:
    """With no commas, and contractions spelt out. None if it is too long to read."""
    text = sentence.lower() if sentence.isupper() else sentence
    text = re.sub(r"(?<!\w)['`]([^'`]+)['`](?!\w)", r'"\1"', text)
    for pattern, spelt in _SPELT_OUT:
        text = re.sub(rf'"[^"]*"|{pattern}', _outside_quotes(spelt), text, flags=re.I)
    text = re.sub(r"\b(\w{3}) (\d{3})\b", lambda found: _joined(found, systems), text)
    words = re.findall(r'"[^"]*"|\S+', plainer(" ".join(text.split())))
    if len(words) > MAX_WORDS or MARK in text:
        return None
    return " ".join(MARK + w if w.lower() in ROLES or matching(w, systems) else w for w in words)


def _joined(found: re.Match[str], systems: Collection[str]) -> str:
    """For "PRD 100"."""
    return found[1] + found[2] if (found[1] + found[2]).lower() in systems else found[0]


def _outside_quotes(spelt: str) -> Callable[[re.Match[str]], str]:
    return lambda found: found[0] if found[0].startswith('"') else found.expand(spelt)
