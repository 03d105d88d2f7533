"""Parses a sentence by sentences.lark, into its action and its named slots."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from lark import Lark, ParseTree, Token, UnexpectedInput
from lark.lexer import PatternRE, TerminalDef

from heartbeat.language import lexicon
from heartbeat.language.amounts import LENGTH, NUMBER
from heartbeat.language.marking import MARK, Slots
from heartbeat.language.timewords import TIME
from heartbeat.sap.requests import REQUEST

_SOFT = re.compile(
    r" (?:(?:right |for )?now|immediately|right away)$| (?:currently|again(?= \S)"
    r"|from there)(?= |$)",
    re.I,
)
_SYSTEM = re.compile(
    rf"(?<=\S) (?:(?:in|on|of|for|from) )?(?:the )?({MARK}\S+)(?: system)?(?= |$)", re.I
)
_ENDING = re.compile(r" (?=(?:for|until|till?|from|since) )|$", re.I)


def parse(text: str) -> tuple[str, Slots] | None:
    """Of a marked text. None unless the grammar accounts for every word."""
    return next(filter(None, map(_parse, dict.fromkeys(_wordings(text)))), None)


def _wordings(text: str) -> Iterator[str]:
    """People put the system anywhere, and the grammar has it after what is spoken of."""
    yield text
    yield (text := _SOFT.sub("", text))
    systems = _SYSTEM.findall(text)
    if len(systems) == 1:
        rest = _SYSTEM.sub("", text)
        for place in islice(_ENDING.finditer(rest), 3):  # each costs a parse
            yield f"{rest[: place.start()]} on {systems[0]}{rest[place.start() :]}"


def _parse(text: str) -> tuple[str, Slots] | None:
    try:
        tree = _parser().parse(f"{text} ")
    except UnexpectedInput:
        return None
    slots: Slots = {}
    for slot in _branches(tree):
        tokens = (child for child in slot.children if isinstance(child, Token))
        value = "".join(tokens).replace(MARK, "").strip().strip('"')
        slots.setdefault(str(slot.data), []).append(value)
    return str(tree.data).rstrip("_"), slots


def _branches(tree: ParseTree) -> Iterator[ParseTree]:
    for child in tree.children:
        if not isinstance(child, Token):
            yield child
            yield from _branches(child)


@cache
def _parser() -> Lark:
    # Earley, because what a word is ("stop", "check", "for") depends on where it stands.
    return Lark.open("sentences.lark", rel_to=__file__, parser="earley", edit_terminals=_as_words)


def _as_words(terminal: TerminalDef) -> None:
    shared = {
        "NUMBER": NUMBER,
        "LENGTH": LENGTH,
        "TIME": TIME,
        "REQUEST": REQUEST,
        "THING": lexicon.any_of(map(lexicon.nouns_of, lexicon.spoken_checks())),
        "STATE": lexicon.any_of(lexicon.STATES.values()),
    }
    pattern = shared.get(terminal.name) or terminal.pattern.to_regexp()
    terminal.pattern = PatternRE(f"(?ai:{pattern}) ")
