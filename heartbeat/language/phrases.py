"""Reads a sentence about a check as phrases in any order. At each place the longest one wins."""

import re
from collections.abc import Iterator
from functools import cache

from heartbeat.language import lexicon
from heartbeat.language.marking import MARK, Slots
from heartbeat.language.phrasebook import A_SYSTEM, NAME, PHRASES, PREFIX

UNKNOWN = "unknown"  # the slot of words that are in no phrase
_PROCESS_TYPES = {"di": "DIA", "ba": "BTC", "bt": "BTC", "up": "UPD", "sp": "SPO"}
_LINK = re.compile(rf"(?:(?:{PREFIX}|named|called|like|matching|=) )?", re.I)  # label to value


@cache
def _readers() -> list[re.Pattern[str]]:
    nouns = (f"(?P<thing>{lexicon.nouns_of(check)})" for check in lexicon.spoken_checks())
    states = (f"(?P<state>{pattern})" for pattern in lexicon.STATES.values())
    last = (
        r"(?P<system>[a-z][a-z0-9]{2}\d{3}(?<![zy]\w{5}))",
        rf"(?:in|on|into|monitor|watch) (?P<system>{A_SYSTEM})",
        f"(?P<name>{NAME})",
        r"(?P<number>\d{1,3})",
    )
    return [_compiled(pattern) for pattern in dict.fromkeys((*PHRASES, *nouns, *states, *last))]


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern})", re.IGNORECASE | re.ASCII)


@cache
def _label() -> list[re.Pattern[str]]:
    return [_compiled(f"(?P<label>{words})") for words in dict.fromkeys(lexicon.all_labels())]


def _longest(readers: list[re.Pattern[str]], text: str, at: int) -> re.Match[str] | None:
    """A pattern's own alternatives come in any order, so each end of a word is tried."""
    ends = [gap.start() for gap in re.finditer(" ", text[at:])][:14]
    for end in reversed(ends):
        for reader in readers:
            found = reader.fullmatch(text, at, at + end) or _peeking(reader, text, at, at + end)
            if found:
                return found
    return None


def _peeking(reader: re.Pattern[str], text: str, start: int, end: int) -> re.Match[str] | None:
    """For a phrase that depends on the words after it."""
    found = reader.match(text, start)
    return found if found and found.end() == end else None


def _phrases(text: str) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        label = _longest(_label(), text, at)
        found = _longest(_readers(), text, at)
        link = _LINK.match(text, label.end() + 1) if label else None
        value = _value(text, link.end()) if link else ""
        if label and link and value and (not found or found.end() <= label.end()):
            yield "label", label[0]
            if link["prefix"]:
                yield "prefix", link["prefix"]
            yield "name", value
            at = link.end() + len(value) + 1
        elif found:
            if found.lastgroup == "name" and (label := _label_after(text, found.end() + 1)):
                yield from (("label", label[0]), ("name", found[0]))
                at = label.end() + 1
                continue
            yield from (
                (slot.rstrip("_"), said) for slot, said in found.groupdict().items() if said
            )
            at = found.end() + 1
        else:
            word = text[at : text.index(" ", at)]
            yield UNKNOWN, word
            at += len(word) + 1


def _label_after(text: str, at: int) -> re.Match[str] | None:
    """As in "ZWM* programs"."""
    label = _longest(_label(), text, at)
    is_its_own = label and not _longest(_readers(), text, at) and not _value(text, label.end() + 1)
    return label if is_its_own else None


def _value(text: str, at: int) -> str:
    """After a label such as "user", a word that is in no phrase is a name too."""
    if at >= len(text):
        return ""
    found = _longest(_readers(), text, at)
    if found is None:
        word = text[at : text.index(" ", at)]
        following = _longest(_readers(), text, at + len(word) + 1)
        describes_it = following and following.lastgroup == "thing"  # as in "user facing dumps"
        may_be_one = re.fullmatch(r"(?!not?$|never$)[\w*/-]+(?<!ly)", word, re.ASCII)
        return word if may_be_one and not describes_it else ""
    # As in "subobject IMPORT", but not in "queue SYSFAIL"
    is_in_capitals = found[0].isupper() and found[0].isalpha() and found.lastgroup != "state"
    is_an_id = found.lastgroup == "system" and re.fullmatch(r"\w+", found[0])
    is_a_name = found.lastgroup in ("name", "number", "doer") or is_in_capitals or is_an_id
    return found[0] if is_a_name else ""


def _shape(words: str) -> str:
    """The pattern that "starting with", "ending with" or "containing" makes of a name."""
    if "contain" in words:
        return "*{}*"
    return "*{}" if "end" in words else "{}*"


def read(text: str) -> Slots:
    """Of a marked text. Each name is in the slot of what introduced it, such as "label user"."""
    slots: Slots = {}
    introducer = "name"
    shape = "{}"
    for slot, said in _phrases(f"{text} "):
        said = said.replace(MARK, "").strip('"')
        is_open_exception = introducer == "except" and "except" not in slots
        if slot == "process":
            slot, said = "name", _PROCESS_TYPES[said.lower()[:2]]
        if slot == "name":
            slot, said = introducer, shape.format(said)
        elif slot == "label":
            introducer = f"{'except ' if is_open_exception else ''}label {said.lower()}"
            continue
        elif slot == "doer":
            slot = "by_user"
        elif slot in ("for", "in", "from"):
            introducer = introducer if is_open_exception else slot
            continue
        elif slot in ("except", "by_user"):
            introducer = slot
            slots.setdefault(f"said {slot}", []).append(said)
            continue
        elif slot == "prefix":
            shape = _shape(said.lower())
            continue
        elif slot != "and" and not is_open_exception:
            introducer, shape = "name", "{}"
        elif slot in ("state", "system"):  # "except failed ones"
            slot = UNKNOWN
        slots.setdefault(slot, []).append(said)
    return slots
