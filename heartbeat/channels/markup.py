"""Keeps text from SAP as text, in chat tools that each have a markup of their own."""

import re

from events.model.text import plain

# No escape works everywhere, so the signs that act are swapped for ones that only look alike.
# Each pattern is narrow, so that TIME_OUT, /BIC/X and "a < b" can still be searched for.
_SWAPS = [
    (re.compile(pattern, re.MULTILINE), swap)
    for pattern, swap in (
        (r"<(?![\s=>])", "\u2039"),  # tags, and Slack's mentions and links
        # Mentions. In a mail address, only the words that call everybody are any.
        (r"(?<![^\W_])@(?=\S)|@(?=all|here|every|channel|room)|@(?=\S)(?![\w-]+\.\w)", "@\u200b"),
        (r"\](?=[(\[:])", "] "),  # links and images
        (r"&(?=#?\w+;)", "&\u200b"),  # entities, which could spell any of these
        (r"=\?", "= ?"),  # a mail header's encoded words
        (r"\*", "\u2217"),
        (r"`", "'"),
        (r"~", "\u223c"),
        (r"(?<![^\W_])_|_(?![^\W_])", "\uff3f"),  # inside a word it is no markup
        (r"\|(?=\|)", "| "),  # spoilers, which hide text
        (r"^([ \t-]*)(?=[#>])", "\\1\u200b"),  # headings and quotes
    )
]

_ADDRESS = re.compile(r"https?://\S+")
_ACTS_IN_AN_ADDRESS = re.compile(r"[~*]|(?<![^\W_])_|_(?![^\W_])")


def _encoded(address: re.Match[str]) -> str:
    """A runbook's address must still lead to it."""
    return _ACTS_IN_AN_ADDRESS.sub(lambda sign: f"%{ord(sign[0]):X}", address[0])


def inert(text: str) -> str:
    text = _ADDRESS.sub(_encoded, plain(text))
    for pattern, swap in _SWAPS:
        text = pattern.sub(swap, text)
    return text
