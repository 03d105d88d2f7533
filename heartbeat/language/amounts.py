"""Numbers and lengths of time in English. Each pattern is for text with single blanks."""

import re
from typing import NamedTuple

from events.model.times import DAY, HOUR, MINUTE

_SMALL = "zero|one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_VALUES = {
    **{word: n for n, word in enumerate(f"{_SMALL}|{_TEENS}".split("|"))},
    **{word: 10 * n for n, word in enumerate(_TENS.split("|"), 2)},
    "a": 1,
    "an": 1,
}
SPELT = rf"(?:(?:{_TENS})(?:[ -](?:{_SMALL}))?|{_TEENS}|{_SMALL})\b"
NUMBER = rf"(?:(?:a|{_SMALL}) (?:hundred|thousand)|{SPELT}|\d{{1,9}})"

UNIT = r"(?:months?|weeks?|wks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?)"
_HALF = "(?: and a half)?"
_PART = (
    r"(?:half (?:an |a )?hour|a half[ -]hour|(?:a )?quarter (?:of an )?hour"
    rf"|(?:\d{{1,6}}\.\d{{1,3}}|{NUMBER}|an?){_HALF}"
    rf"(?:[ -]?{UNIT}|(?<=\d) ?[wdhms])(?![a-z]){_HALF})"
)
LENGTH = rf"{_PART}(?:(?: and | )?{_PART}){{0,3}}"


class Length(NamedTuple):
    """Months and days move the calendar; seconds elapse."""

    months: int = 0
    days: int = 0
    seconds: float = 0


def number(text: str) -> float:
    if text[0].isdigit():
        return float(text)
    total = 0
    for word in re.split("[ -]", text.lower()):
        scale = {"hundred": 100, "thousand": 1000}.get(word)
        total = total * scale if scale else total + _VALUES[word]
    return total


def length(text: str) -> Length:
    """The value of text that matches `LENGTH`."""
    months, days, seconds = 0, 0, 0.0
    for part in re.findall(_PART, text.lower()):
        whole = part.replace(" and a half", "")
        if "half" in whole or "quarter" in whole:
            seconds += HOUR / (2 if "half" in whole else 4)
            continue
        count, unit = re.findall(rf"^(.+?)[ -]?({UNIT}|[wdhms])$", whole)[0]
        amount = number(count) + (0.5 if whole != part else 0)
        if unit.startswith("mo"):
            months, days = months + int(amount), days + round(amount % 1 * 30)
        elif unit[0] in "wd":
            amount *= 7 if unit[0] == "w" else 1
            days, seconds = days + int(amount), seconds + amount % 1 * DAY
        else:
            seconds += amount * {"h": HOUR, "m": MINUTE, "s": 1}[unit[0]]
    return Length(months, days, seconds)
