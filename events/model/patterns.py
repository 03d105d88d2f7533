"""Patterns for names, as filters and instructions have them."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache


@lru_cache(maxsize=16384)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    """Whether a name fits any of the patterns, in any letter case. Only * is special."""
    escaped = (re.sub(r"[\[?]", r"[\g<0>]", pattern) for pattern in patterns)
    return re.compile("|".join(map(translate, escaped)) or "(?!)", re.IGNORECASE).match
