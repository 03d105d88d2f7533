"""Parses a sentence by sentences.lark, into its action and its named slots."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache

from lark import Lark, ParseTree, Token, UnexpectedInput
from lark.lexer import PatternRE, TerminalDef

from heartbeat.language.amounts import LENGTH, NUMBER
from heartbeat.language.systems import ROLES, matching
from heartbeat.language.timewords import TIME
from heartbeat.sap.requests import REQUEST

Slots = dict[str, list[str]]  # in the order of the sentence

MAX_WORDS = 50
_MARK = "§"
_SHARED = {"NUMBER": NUMBER, "LENGTH": LENGTH, "TIME": TIME, "REQUEST": REQUEST}
_SPELT_OUT = (
    (r"n't\b", " not"),
    (r"\b(what|it|there|that|how)'s\b|\b(what)s\b", r"\1\2 is"),
    (r"'re\b", " are"),
    (r"'s\b", ""),
    (r"[,;]|:(?= )| -(?= \D)|\.(?= (?:alert|notify|tell|let|check) )", " "),
    (r"(?<=\d)%|(?<=>)(?=\d)", r" \g<0>"),
    (r"\bplease\b", ""),
)


def parse(sentence: str, systems: Collection[str]) -> tuple[str, Slots] | None:
    """None unless the grammar accounts for every word."""
    text = sentence.lower() if sentence.isupper() else sentence
    text = re.sub(r"(?<!\w)['`]([^'`]+)['`](?!\w)", r'"\1"', text)
    for pattern, spelt in _SPELT_OUT:
        text = re.sub(rf'"[^"]*"|{pattern}', _outside_quotes(spelt), text, flags=re.I)
    words = re.findall(r'"[^"]*"|\S+', text)
    if len(words) > MAX_WORDS or _MARK in text:
        return None
    marked = (_MARK + w if w.lower() in ROLES or matching(w, systems) else w for w in words)
    try:
        tree = _parser().parse(" ".join(marked) + " ")
    except UnexpectedInput:
        return None
    slots: Slots = {}
    for slot in _branches(tree):
        tokens = (child for child in slot.children if isinstance(child, Token))
        value = "".join(tokens).replace(_MARK, "").strip().strip('"')
        slots.setdefault(str(slot.data), []).append(value)
    return str(tree.data).rstrip("_"), slots


def _branches(tree: ParseTree) -> Iterator[ParseTree]:
    for child in tree.children:
        if not isinstance(child, Token):
            yield child
            yield from _branches(child)


def _outside_quotes(spelt: str) -> Callable[[re.Match[str]], str]:
    return lambda found: found[0] if found[0].startswith('"') else found.expand(spelt)


@cache
def _parser() -> Lark:
    # Earley, because what a word is ("stop", "check", "for") depends on where it stands.
    return Lark.open("sentences.lark", rel_to=__file__, parser="earley", edit_terminals=_as_words)


def _as_words(terminal: TerminalDef) -> None:
    pattern = _SHARED.get(terminal.name) or terminal.pattern.to_regexp()
    terminal.pattern = PatternRE(f"(?ai:{pattern}) ")
